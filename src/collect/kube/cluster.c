/* Hands each object to the file for its role, and finds what a list lacks. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "collect/kube/state.h"

/* Stamps are cut to whole seconds, so news that is fresher than this is better dated by its coming.
 */
#define LATE_SECONDS 2.0

static enum jm_kube_role role_of(const struct jm_kube *kube, size_t resource)
{
    return kube->schema->resources.items[resource].role;
}

struct jm_kube *jm_kube_create(const struct jm_kube_schema *schema)
{
    struct jm_kube *kube = calloc(1, sizeof *kube);
    if (kube)
        kube->schema = schema;
    return kube;
}

void jm_kube_destroy(struct jm_kube *kube)
{
    if (!kube)
        return;
    jm_kube_awaited_free(kube);
    for (size_t i = 0; i < kube->schema->resources.count; i++) {
        for (struct jm_kube_item *item = LIST_FIRST(&kube->shelves[i].items), *next; item;
             item = next) {
            next = LIST_NEXT(item, link);
            jm_kube_item_remove(kube, item);
        }
    }
    jm_kube_gone_owners_expire(kube, INFINITY);
    jm_kube_tallies_expire(kube, INFINITY);
    jm_kube_pools_expire(kube, INFINITY);
    free(kube->pools);
    jm_map_free(&kube->items);
    jm_map_free(&kube->tally_index);
    jm_map_free(&kube->jobs_by_id);
    jm_map_free(&kube->nodes_by_name);
    free(kube);
}

void jm_kube_start_counting(struct jm_kube *kube, double server_time)
{
    kube->term = ++kube->terms;
    kube->term_time = server_time;
    for (size_t i = 0; i < kube->schema->resources.count; i++)
        kube->shelves[i].is_baseline = true;
    struct jm_kube_tally *tally;
    LIST_FOREACH(tally, &kube->tallies, link)
    memset(tally->counts, 0, sizeof tally->counts);
    jm_kube_pools_zero_counts(kube);
}

void jm_kube_stop_counting(struct jm_kube *kube)
{
    kube->term = 0;
}

struct jm_kube_item *jm_kube_item_find(const struct jm_kube *kube, const char *uid)
{
    return jm_map_get(&kube->items, uid, strlen(uid));
}

void *jm_kube_item_add(struct jm_kube *kube, const struct jm_kube_news *news, size_t size,
                       struct jm_kube_job *job)
{
    struct jm_kube_item *item = calloc(1, size);
    if (!item)
        return NULL;
    *item = (struct jm_kube_item){
        .job = job, .round = news->round, .resource = (uint16_t)news->resource};
    jm_copy_text(item->uid, sizeof item->uid, news->object->uid);
    if (jm_map_put(&kube->items, item->uid, strlen(item->uid), item) < 0) {
        free(item);
        return NULL;
    }
    LIST_INSERT_HEAD(&kube->shelves[news->resource].items, item, link);
    if (job)
        job->holders++;
    return item;
}

void jm_kube_item_remove(struct jm_kube *kube, struct jm_kube_item *item)
{
    if (role_of(kube, item->resource) == JM_KUBE_POD)
        jm_kube_pod_unlink(item);
    LIST_REMOVE(item, link);
    jm_map_remove(&kube->items, item->uid, strlen(item->uid));
    jm_kube_job_release(kube, item->job);
    free(item);
}

double jm_kube_when(const struct jm_kube_news *news, double stamp, double earliest)
{
    bool usable = stamp > 0 && stamp + 1 > earliest && stamp < news->now;
    return usable && (news->change == JM_KUBE_LISTED || stamp < news->now - LATE_SECONDS)
               ? fmax(stamp, earliest)
               : news->now;
}

static int dispatch(struct jm_kube *kube, const struct jm_kube_news *news,
                    struct jm_kube_item *item, struct jm_kube_job *job)
{
    switch (role_of(kube, news->resource)) {
    case JM_KUBE_JOB:
        return jm_kube_take_job(kube, news, item, job);
    case JM_KUBE_POD:
        return jm_kube_take_pod(kube, news, item, job);
    case JM_KUBE_EVENT:
        return jm_kube_take_event(kube, news, item);
    case JM_KUBE_NODE:
        return jm_kube_take_node(kube, news, item);
    default:
        return jm_kube_take_belonging(kube, news, item, job);
    }
}

int jm_kube_apply(struct jm_kube *kube, const struct jm_kube_news *news, struct jm_kube_job *job)
{
    struct jm_kube_item *item = jm_kube_item_find(kube, news->object->uid);
    if (item && item->resource != news->resource)
        return 0;
    if (item)
        item->round = news->round;
    /* It waited for its owner while a newer list went by. */
    kube->shelves[news->resource].needs_sweep |=
        news->round < kube->shelves[news->resource].whole_round;
    return dispatch(kube, news, item, job);
}

/* An object of the very second in which counting began may have been counted by the last leader,
 * unless it could not be read then. */
static uint32_t term_of(const struct jm_kube *kube, const struct jm_kube_shelf *shelf,
                        const struct jm_kube_object *object)
{
    bool is_news = !shelf->is_baseline ||
                   (object && object->creation_time >= kube->term_time + !shelf->out_of_reach);
    return is_news ? kube->term : 0;
}

int jm_kube_take(struct jm_kube *kube, size_t resource, enum jm_kube_change change,
                 const struct jm_kube_object *object, double now)
{
    const struct jm_kube_shelf *shelf = &kube->shelves[resource];
    struct jm_kube_news news = {
        resource, change, object, shelf->round, term_of(kube, shelf, object), now};
    if (!*object->uid)
        return 0;
    const struct jm_kube_item *owner =
        object->owner_kind ? jm_kube_item_find(kube, object->owner_uid) : NULL;
    bool waits = object->owner_kind && !owner && *object->owner_uid &&
                 role_of(kube, resource) != JM_KUBE_EVENT && !jm_kube_item_find(kube, object->uid);
    int rc = waits ? jm_kube_await_owner(kube, &news)
                   : jm_kube_apply(kube, &news, owner ? owner->job : NULL);
    jm_kube_judge(kube, now);
    return rc;
}

void jm_kube_list_begin(struct jm_kube *kube, size_t resource)
{
    kube->shelves[resource].round++;
    kube->shelves[resource].listing = true;
}

static void sweep(struct jm_kube *kube, size_t resource, double now)
{
    struct jm_kube_shelf *shelf = &kube->shelves[resource];
    struct jm_kube_news news = {
        resource, JM_KUBE_DELETED, NULL, shelf->round, term_of(kube, shelf, NULL), now};
    for (struct jm_kube_item *item = LIST_FIRST(&shelf->items), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        if (item->round < shelf->whole_round)
            dispatch(kube, &news, item, NULL);
    }
    shelf->needs_sweep = false;
}

void jm_kube_list_end(struct jm_kube *kube, size_t resource, bool whole, double now)
{
    struct jm_kube_shelf *shelf = &kube->shelves[resource];
    if (whole) {
        shelf->whole_round = shelf->round;
        sweep(kube, resource, now);
        shelf->listed = true;
        shelf->is_baseline = shelf->out_of_reach = false;
    }
    shelf->listing = false;
    jm_kube_judge(kube, now);
}

void jm_kube_out_of_reach(struct jm_kube *kube, size_t resource, double now)
{
    kube->shelves[resource].out_of_reach |= !kube->shelves[resource].listed;
    jm_kube_judge(kube, now);
}

void jm_kube_tick(struct jm_kube *kube, double now)
{
    jm_kube_awaited_expire(kube, now);
    for (size_t i = 0; i < kube->schema->resources.count; i++)
        if (kube->shelves[i].needs_sweep && !kube->shelves[i].listing)
            sweep(kube, i, now);
    jm_kube_judge(kube, now);
    jm_kube_gone_owners_expire(kube, now);
    jm_kube_tallies_expire(kube, now);
    jm_kube_pools_expire(kube, now);
}
