#include "collect/push/expiry.h"

#include <math.h>

#include "collect/push/cells.h"
#include "collect/push/groups.h"
#include "collect/push/records.h"

static void tell_changed(struct jm_gateway *gateway, struct jm_gw_job *job)
{
    if (job->started && gateway->hooks.changed)
        gateway->hooks.changed(gateway->hooks.context, &job->shown);
}

void jm_gw_group_delete(struct jm_gateway *gateway, struct jm_gw_group *group)
{
    struct jm_gw_job *job = group->job;
    if (!jm_gw_group_remove(gateway, group))
        tell_changed(gateway, job);
}

/* A client whose pushes fail is still there, and its failure time is worth showing. */
static double last_heard(const struct jm_gw_group *group)
{
    return group->push_time > group->failure_time ? group->push_time : group->failure_time;
}

/* Also brings `oldest` up to date, so that the next call has nothing to do. */
static int count_in_job(struct jm_gw_job *job, double time)
{
    if (!(job->oldest < time))
        return 0;
    int count = 0;
    job->oldest = INFINITY;
    for (const struct jm_gw_group *group = job->groups.first; group; group = group->next) {
        count += last_heard(group) < time;
        if (last_heard(group) < job->oldest)
            job->oldest = last_heard(group);
    }
    return count;
}

static int count_in_all(struct jm_gateway *gateway, double time)
{
    if (!(gateway->oldest < time))
        return 0;
    int count = 0;
    gateway->oldest = INFINITY;
    for (struct jm_gw_job *job = gateway->running.first; job; job = job->next) {
        count += count_in_job(job, time);
        if (job->oldest < gateway->oldest)
            gateway->oldest = job->oldest;
    }
    return count;
}

static void expire_in_job(struct jm_gateway *gateway, struct jm_gw_job *job, double time)
{
    if (count_in_job(job, time) == 0)
        return;
    for (struct jm_gw_group *group = job->groups.first, *next; group; group = next) {
        next = group->next;
        if (last_heard(group) < time && jm_gw_group_remove(gateway, group))
            return;
    }
    tell_changed(gateway, job);
}

void jm_gw_expire(struct jm_gateway *gateway, struct jm_gw_job *job, double time)
{
    for (struct jm_gw_job *at = job ? job : gateway->running.first, *next; at; at = next) {
        next = job ? NULL : at->next;
        expire_in_job(gateway, at, time);
    }
}

int jm_gateway_expire(struct jm_gateway *gateway, const char *job_id, double time)
{
    struct jm_gw_job *job = job_id ? jm_gw_job_find(gateway, job_id) : NULL;
    int count = job ? count_in_job(job, time) : job_id ? 0 : count_in_all(gateway, time);
    if (count == 0)
        return 0;
    struct jm_buffer *record = jm_gw_record_begin(gateway, JM_GW_EXPIRE);
    jm_gw_put_text(record, job_id);
    jm_gw_put_doubles(record, &time, 1);
    int rc = jm_gw_record_log(gateway, NULL);
    if (rc < 0)
        return rc;
    jm_gw_expire(gateway, job, time);
    return count;
}

void jm_gw_job_forget(struct jm_gateway *gateway, struct jm_gw_job *job)
{
    if (gateway->hooks.forgotten)
        gateway->hooks.forgotten(gateway->hooks.context, &job->shown);
    jm_gw_retain(gateway, &job->cells);
    jm_gw_job_free(gateway, job);
}

int jm_gateway_forget(struct jm_gateway *gateway, struct jm_pushed_job *job)
{
    jm_gw_put_word(jm_gw_record_begin(gateway, JM_GW_FORGET), jm_gw_job_of(job)->launch);
    int rc = jm_gw_record_log(gateway, NULL);
    if (rc == 0)
        jm_gw_job_forget(gateway, jm_gw_job_of(job));
    return rc;
}
