#include "agent/daemon/catalogue/retention.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "loop/log.h"
#include "store/archive_prune.h"
#include "store/event_archive.h"

struct pass {
    struct jm_retention *retention;
    const char *state_dir;
    struct jm_map running;
    double now;
};

/* The index may be a moment old, so the job's own files have the last word. */
static bool remove_job(const struct pass *pass, const char *id, double last_time_max)
{
    struct jm_archive_entry *entry;
    size_t count;
    struct jm_job_standing standing;
    struct jm_error err;
    uint64_t bytes = 0;
    bool due = jm_archive_find(pass->state_dir, id, &entry, &count) == 0 && count > 0 &&
               jm_archive_standing(pass->state_dir, entry, pass->now, &standing, NULL) == 0 &&
               !standing.running && !standing.newer && standing.last_time <= last_time_max;
    int rc = due ? jm_archive_remove(pass->state_dir, entry, false, &bytes, &err) : 0;
    if (rc < 0)
        jm_log_rarely("retention: job %.200s: %s", id, err.message);
    jm_archive_list_free(entry, count);
    return due && rc == 0;
}

static int consider(void *context, const struct jm_aged_job *job)
{
    struct pass *pass = context;
    struct jm_retention *retention = pass->retention;
    if (isnan(retention->archive_bytes))
        retention->archive_bytes = job->archive_bytes;
    double last_time_max = retention->archive_bytes > retention->max_bytes
                               ? INFINITY
                               : pass->now - retention->max_age_seconds;
    if (!(job->last_time <= last_time_max))
        return -ECANCELED;
    if (!jm_map_get(&pass->running, job->id, strlen(job->id)) &&
        remove_job(pass, job->id, last_time_max)) {
        retention->archive_bytes -= job->bytes;
        retention->removed++;
    }
    return 0;
}

int jm_retention_apply(struct jm_retention *retention, struct jm_job_index *index,
                       const char *state_dir, const struct jm_job_news *news, struct jm_error *err)
{
    struct pass pass = {.retention = retention, .state_dir = state_dir, .now = jm_unix_seconds()};
    retention->archive_bytes = NAN;
    int rc = 0;
    for (size_t i = 0; i < news->count && rc == 0; i++) {
        struct jm_known_job *job = &news->jobs[i];
        if (job->running && jm_map_put(&pass.running, job->id, strlen(job->id), job) < 0)
            rc = jm_fail(err, -ENOMEM, "no memory");
    }
    if (rc == 0)
        rc = jm_job_index_each_oldest(index, consider, &pass, err);
    jm_map_free(&pass.running);
    if (retention->removed > 0) {
        uint64_t bytes = 0;
        jm_archive_sweep(state_dir, false, &bytes, NULL);
        jm_job_names_sweep(state_dir);
    }
    return rc == -ECANCELED ? 0 : rc;
}
