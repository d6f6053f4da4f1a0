#include "metrics/watched.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"

const char *const jm_watched_states[] = {
    [JM_WATCHED_NOT] = "",
    [JM_WATCHED_PENDING] = "pending",
    [JM_WATCHED_RUNNING] = "running",
    [JM_WATCHED_RESTARTING] = "restarting",
    [JM_WATCHED_SUSPENDED] = "suspended",
    [JM_WATCHED_COMPLETED] = "completed",
    [JM_WATCHED_FAILED] = "failed",
    [JM_WATCHED_DELETED] = "deleted",
    NULL,
};

void jm_watched_free(struct jm_watched *job)
{
    for (size_t i = 0; i < job->stay_count; i++) {
        free(job->stays[i].host);
        free(job->stays[i].hosts);
    }
    free(job->stays);
    *job = JM_NOT_WATCHED;
}

int jm_watched_copy(struct jm_watched *to, const struct jm_watched *from)
{
    *to = *from;
    to->stays = NULL;
    to->stay_count = 0;
    for (size_t i = 0; i < from->stay_count; i++) {
        struct jm_stay *stay = JM_ARRAY_PUSH(to->stays, to->stay_count);
        if (!stay)
            return -ENOMEM;
        *stay = from->stays[i];
        stay->host = stay->hosts = NULL;
        if (jm_set_text(&stay->host, from->stays[i].host) < 0 ||
            jm_set_text(&stay->hosts, from->stays[i].hosts) < 0)
            return -ENOMEM;
    }
    return 0;
}

double jm_stay_grant_time(const struct jm_stay *stay, double now)
{
    double time = stay->whole_time > 0    ? stay->whole_time
                  : !(stay->end_time > 0) ? now
                  : stay->start_time > 0  ? stay->start_time
                                          : stay->end_time;
    return fmax(time, stay->submit_time);
}

double jm_watched_seconds(const struct jm_watched *job)
{
    return fmax((job->end_time > 0 ? job->end_time : job->time) - job->creation_time, 0);
}

double jm_watched_pending_seconds(const struct jm_watched *job)
{
    double seconds = job->earlier_pending_seconds;
    for (size_t i = 0; i < job->stay_count; i++)
        seconds += jm_stay_grant_time(&job->stays[i], job->time) - job->stays[i].submit_time;
    return seconds;
}

double jm_watched_share(const struct jm_watched *job, double seconds)
{
    double all = jm_watched_seconds(job);
    return isnan(seconds) ? NAN : all > 0 ? fmin(seconds / all, 1) : 0;
}

double jm_watched_interruptions(const struct jm_watched *job)
{
    const struct jm_stay *last = job->stay_count ? &job->stays[job->stay_count - 1] : NULL;
    return last ? (double)last->number - 1 + last->cut_short : 0;
}
