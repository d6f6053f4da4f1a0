/* Objects of the jobs' kinds. The topmost of a chain is a job, and the rest only lead to it. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/kube/state.h"

/* What a deleted owner had may still be on its way. */
#define LINGER_SECONDS 120.0
#define SLOTS_MAX 100000

struct owner {
    struct jm_kube_item item;
    bool is_top, is_unseen;
    bool is_done; /* Its end has been counted. */
    bool restarting;
    int32_t restarts;
    double gone_time; /* 0 while it exists. */
};

static struct jm_kube_job *create_job(struct jm_kube *kube, const struct jm_kube_news *news)
{
    const struct jm_kube_object *object = news->object;
    const char *kind = kube->schema->resources.items[news->resource].kind;
    size_t size = strlen(object->namespace) + strlen(object->name) + 2;
    struct jm_kube_tally *tally = jm_kube_tally(kube, object->namespace, kind, news->now);
    struct jm_kube_job *job = tally ? calloc(1, sizeof *job + size) : NULL;
    if (!job)
        return NULL;
    snprintf(job->id, size, "%s/%s", object->namespace, object->name);
    job->name = job->id + strlen(object->namespace) + 1;
    job->tally = tally;
    job->holders = 1;
    tally->jobs++;
    jm_copy_text(job->watched.kind, sizeof job->watched.kind, kind);
    jm_copy_text(job->watched.uid, sizeof job->watched.uid, object->uid);
    LIST_INSERT_HEAD(&kube->jobs, job, link);
    return job;
}

static void unname(struct jm_kube *kube, const struct jm_kube_job *job)
{
    if (jm_map_get(&kube->jobs_by_id, job->id, strlen(job->id)) == job)
        jm_map_remove(&kube->jobs_by_id, job->id, strlen(job->id));
}

void jm_kube_job_release(struct jm_kube *kube, struct jm_kube_job *job)
{
    if (!job || --job->holders > 0)
        return;
    unname(kube, job);
    LIST_REMOVE(job, link);
    if (job->is_unjudged)
        LIST_REMOVE(job, unjudged_link);
    job->tally->jobs--;
    jm_watched_free(&job->watched);
    free(job->slots);
    free(job);
}

bool jm_kube_job_fill_slot(struct jm_kube_job *job, uint64_t slot)
{
    size_t low = 0;
    for (size_t high = job->slot_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (job->slots[middle] == slot)
            return true;
        if (job->slots[middle] < slot)
            low = middle + 1;
        else
            high = middle;
    }
    if (slot && job->slot_count < SLOTS_MAX && JM_ARRAY_PUSH(job->slots, job->slot_count)) {
        memmove(job->slots + low + 1, job->slots + low, (job->slot_count - 1 - low) * sizeof slot);
        job->slots[low] = slot;
    }
    return false;
}

static struct owner *add_owner(struct jm_kube *kube, const struct jm_kube_news *news,
                               struct jm_kube_job *above)
{
    struct jm_kube_job *job = above ? above : create_job(kube, news);
    struct owner *owner = job ? jm_kube_item_add(kube, news, sizeof *owner, job) : NULL;
    if (!above)
        jm_kube_job_release(kube, job);
    if (owner)
        owner->is_top = !above;
    return owner;
}

static void move_owner(struct jm_kube *kube, struct owner *owner, double gone_time)
{
    owner->gone_time = gone_time;
    LIST_REMOVE(&owner->item, link);
    if (gone_time > 0)
        LIST_INSERT_HEAD(&kube->gone_owners, &owner->item, link);
    else
        LIST_INSERT_HEAD(&kube->shelves[owner->item.resource].items, &owner->item, link);
}

struct jm_kube_job *jm_kube_add_unseen_job(struct jm_kube *kube, const struct jm_kube_news *news)
{
    const struct jm_kube_object *owned = news->object;
    struct jm_kube_object object = {0};
    jm_copy_text(object.uid, sizeof object.uid, owned->owner_uid);
    jm_copy_text(object.name, sizeof object.name, owned->owner_name);
    jm_copy_text(object.namespace, sizeof object.namespace, owned->namespace);
    size_t resource = (size_t)(owned->owner_kind - kube->schema->resources.items);
    struct owner *owner = add_owner(
        kube, &(struct jm_kube_news){.resource = resource, .object = &object, .now = news->now},
        NULL);
    if (!owner)
        return NULL;
    owner->is_unseen = true;
    move_owner(kube, owner, news->now);
    return owner->item.job;
}

void jm_kube_gone_owners_expire(struct jm_kube *kube, double now)
{
    for (struct jm_kube_item *item = LIST_FIRST(&kube->gone_owners), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        const struct owner *owner = (struct owner *)item;
        bool is_needed = owner->is_unseen && item->job->holders > 1 && isfinite(now);
        if (now - owner->gone_time > LINGER_SECONDS && !is_needed)
            jm_kube_item_remove(kube, item);
    }
}

static int begin_job(struct jm_kube *kube, const struct jm_kube_news *news, struct jm_kube_job *job)
{
    double created = news->object->creation_time > 0 ? news->object->creation_time : news->now;
    /* The stamp is cut to a second, of which a fresh job's coming tells the rest. */
    if (news->change == JM_KUBE_ADDED && news->now - created < 2)
        created = fmin(news->now, created + 1);
    job->exists = true;
    job->needs_recall = news->change != JM_KUBE_ADDED;
    job->watched.state = JM_WATCHED_PENDING;
    job->watched.creation_time = job->watched.time = fmin(created, news->now);
    job->watched.accelerated_seconds = NAN;
    job->version++;
    jm_kube_count(kube, news, job->tally, JM_COUNT_created_jobs, news->change != JM_KUBE_DELETED);
    jm_map_remove(&kube->jobs_by_id, job->id, strlen(job->id));
    return jm_map_put(&kube->jobs_by_id, job->id, strlen(job->id), job);
}

static double sign_time(const struct jm_kube_news *news, const struct jm_kube_job *job,
                        enum jm_kube_sign sign)
{
    return jm_kube_when(news, news->object->job.sign_times[sign], job->watched.time);
}

static void follow_restarts(struct jm_kube *kube, const struct jm_kube_news *news,
                            struct owner *owner, bool is_new)
{
    const struct jm_kube_job_facts *facts = &news->object->job;
    struct jm_kube_job *job = owner->item.job;
    int32_t more = facts->restarts - owner->restarts;
    /* One that numbers its restarts is counted by that alone. */
    if (facts->restarts == 0)
        more = owner->is_top && facts->signs[JM_SIGN_RESTARTING] && !owner->restarting;
    owner->restarting = facts->signs[JM_SIGN_RESTARTING];
    if (more <= 0)
        return;
    owner->restarts = facts->restarts;
    job->has_run = true;
    jm_kube_count(kube, news, job->tally, JM_COUNT_restarted_jobs, more);
    if (!is_new)
        jm_kube_job_strike(
            job, &(struct jm_kube_blow){.time = sign_time(news, job, JM_SIGN_RESTARTING)});
}

/* Of a job, or of the JobSet that does a TrainJob's work. */
static void follow_needs(const struct jm_kube_news *news, struct jm_kube_job *job)
{
    const struct jm_kube_job_facts *facts = &news->object->job;
    if (facts->pods > 0)
        job->facts.pods = facts->pods;
    if (facts->set == job->facts.set || facts->set == JM_SET_SAYS_NOTHING)
        return;
    job->facts.set = facts->set;
    job->has_run |= facts->set == JM_SET_READY;
}

static void follow_signs(struct jm_kube *kube, const struct jm_kube_news *news, struct owner *owner)
{
    const struct jm_kube_job_facts *facts = &news->object->job;
    struct jm_kube_job *job = owner->item.job;
    if (facts->signs[JM_SIGN_RUNNING] && !job->facts.signs[JM_SIGN_RUNNING]) {
        job->has_run = true;
        job->begin_time = fmax(job->begin_time, sign_time(news, job, JM_SIGN_RUNNING));
    }
    if (facts->signs[JM_SIGN_SUSPENDED] && !job->facts.signs[JM_SIGN_SUSPENDED])
        jm_kube_job_strike(job, &(struct jm_kube_blow){
                                    .time = sign_time(news, job, JM_SIGN_SUSPENDED),
                                    .stop = {JM_STOP_REQUEUED, .detail = "the job was suspended"}});
    memcpy(job->facts.signs, facts->signs, sizeof facts->signs);
    job->facts.past_deadline = facts->past_deadline;
    job->facts.start_time = facts->start_time;
    bool failed = facts->signs[JM_SIGN_FAILED];
    if (owner->is_done || !(failed || facts->signs[JM_SIGN_COMPLETED]))
        return;
    owner->is_done = true;
    job->ending = failed ? JM_WATCHED_FAILED : JM_WATCHED_COMPLETED;
    job->end_time = sign_time(news, job, failed ? JM_SIGN_FAILED : JM_SIGN_COMPLETED);
    jm_kube_count(kube, news, job->tally, failed ? JM_COUNT_failed_jobs : JM_COUNT_completed_jobs,
                  1);
}

static void end_job(struct jm_kube_job *job, double now)
{
    if (job->ending)
        return;
    job->ending = JM_WATCHED_DELETED;
    job->end_time = now;
}

static int follow(struct jm_kube *kube, const struct jm_kube_news *news, struct owner *owner,
                  bool is_new)
{
    struct jm_kube_job *job = owner->item.job;
    int rc = is_new && owner->is_top ? begin_job(kube, news, job) : 0;
    follow_restarts(kube, news, owner, is_new);
    bool is_set = strcmp(kube->schema->resources.items[news->resource].kind, "JobSet") == 0;
    if (is_set || (owner->is_top && (is_new || strcmp(job->watched.kind, "TrainJob") != 0)))
        follow_needs(news, job);
    if (owner->is_top)
        follow_signs(kube, news, owner);
    if (owner->is_top && news->object->terminating)
        end_job(job, news->now);
    return rc;
}

int jm_kube_take_job(struct jm_kube *kube, const struct jm_kube_news *news,
                     struct jm_kube_item *item, struct jm_kube_job *above)
{
    struct owner *owner = (struct owner *)item;
    bool is_new = !owner || owner->is_unseen;
    if (!is_new && owner->gone_time > 0)
        return 0;
    if (!owner && !(owner = add_owner(kube, news, above)))
        return -ENOMEM;
    if (owner->is_unseen) {
        owner->is_unseen = false;
        owner->is_top = !news->object->owner_kind;
        move_owner(kube, owner, 0);
        if (above) {
            above->holders++;
            jm_kube_job_release(kube, owner->item.job);
            owner->item.job = above;
        }
    }
    struct jm_kube_job *job = owner->item.job;
    int rc = news->object ? follow(kube, news, owner, is_new) : 0;
    if (news->change == JM_KUBE_DELETED) {
        move_owner(kube, owner, news->now);
        if (owner->is_top) {
            end_job(job, news->now);
            job->exists = false;
            unname(kube, job);
            jm_kube_count(kube, news, job->tally, JM_COUNT_deleted_jobs, 1);
        }
    }
    jm_kube_job_touch(kube, job);
    return is_new && jm_kube_owner_came(kube, owner->item.uid, job) < 0 ? -ENOMEM : rc;
}

struct jm_kube_job *jm_kube_next_job(struct jm_kube *kube, const struct jm_kube_job *job)
{
    struct jm_kube_job *next = job ? LIST_NEXT(job, link) : LIST_FIRST(&kube->jobs);
    while (next && next->watched.state == JM_WATCHED_NOT)
        next = LIST_NEXT(next, link);
    return next;
}

struct jm_kube_job *jm_kube_find_job(struct jm_kube *kube, const char *uid)
{
    const struct jm_kube_item *item = jm_kube_item_find(kube, uid);
    return item && item->job && strcmp(item->job->watched.uid, uid) == 0 ? item->job : NULL;
}

struct jm_kube_job_notes *jm_kube_job_notes(struct jm_kube_job *job)
{
    return &job->notes;
}
