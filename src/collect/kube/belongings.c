/* Counts what jobs own beside their pods, and the Events about them. */
#include <errno.h>
#include <stdio.h>

#include "base/hash.h"
#include "collect/kube/state.h"

struct belonging {
    struct jm_kube_item item;
    uint64_t owners_hash;
};

struct event {
    struct jm_kube_item item;
    int32_t repeats;
};

static const struct {
    enum jm_kube_counter created, deleted;
} counters[] = {
    [JM_KUBE_SERVICE] = {JM_COUNT_succeeded_service_creations, JM_COUNT_deleted_services},
    [JM_KUBE_BUDGET] = {JM_COUNT_created_pod_disruption_policies,
                        JM_COUNT_deleted_pod_disruption_policies},
    [JM_KUBE_POD_GROUP] = {JM_COUNT_created_pod_groups, JM_COUNT_deleted_pod_groups},
};

static struct jm_kube_job *namesake(const struct jm_kube *kube, const struct jm_kube_object *object)
{
    char id[sizeof object->namespace + sizeof object->name];
    snprintf(id, sizeof id, "%s/%s", object->namespace, object->name);
    return jm_map_get(&kube->jobs_by_id, id, strlen(id));
}

static struct belonging *add(struct jm_kube *kube, const struct jm_kube_news *news,
                             enum jm_kube_role role, struct jm_kube_job *job)
{
    struct belonging *added = jm_kube_item_add(kube, news, sizeof *added, job);
    if (!added)
        return NULL;
    added->owners_hash = news->object->owners_hash;
    bool created = news->change <= JM_KUBE_ADDED;
    jm_kube_count(kube, news, job->tally, counters[role].created, created);
    if (role != JM_KUBE_SERVICE)
        return added;
    bool replaces = jm_kube_job_fill_slot(job, jm_hash_text(news->object->name, 0));
    jm_kube_count(kube, news, job->tally, JM_COUNT_restarted_service_creations,
                  created && replaces);
    /* One that is first seen as it changes was adopted. */
    jm_kube_count(kube, news, job->tally, JM_COUNT_service_patches,
                  news->change == JM_KUBE_MODIFIED);
    return added;
}

int jm_kube_take_belonging(struct jm_kube *kube, const struct jm_kube_news *news,
                           struct jm_kube_item *item, struct jm_kube_job *job)
{
    enum jm_kube_role role = kube->schema->resources.items[news->resource].role;
    if (!item && !job && role == JM_KUBE_POD_GROUP && news->change <= JM_KUBE_ADDED)
        job = namesake(kube, news->object);
    if (!item && !job)
        return 0;
    struct belonging *belonging = item ? (struct belonging *)item : add(kube, news, role, job);
    if (!belonging)
        return -ENOMEM;
    struct jm_kube_tally *tally = belonging->item.job->tally;
    if (news->change == JM_KUBE_DELETED) {
        jm_kube_count(kube, news, tally, counters[role].deleted, 1);
        jm_kube_item_remove(kube, &belonging->item);
    } else if (belonging->owners_hash != news->object->owners_hash) {
        belonging->owners_hash = news->object->owners_hash;
        jm_kube_count(kube, news, tally, JM_COUNT_service_patches, role == JM_KUBE_SERVICE);
    }
    return 0;
}

int jm_kube_take_event(struct jm_kube *kube, const struct jm_kube_news *news,
                       struct jm_kube_item *item)
{
    if (news->change == JM_KUBE_DELETED) {
        if (item)
            jm_kube_item_remove(kube, item);
        return 0;
    }
    const struct jm_kube_object *object = news->object;
    if (!object->owner_kind)
        return 0;
    const struct jm_kube_item *about = jm_kube_item_find(kube, object->owner_uid);
    struct jm_kube_tally *tally =
        about && about->job
            ? about->job->tally
            : jm_kube_tally(kube, object->namespace, object->owner_kind->kind, news->now);
    struct event *event =
        item ? (struct event *)item : jm_kube_item_add(kube, news, sizeof *event, NULL);
    if (!tally || !event)
        return -ENOMEM;
    if (object->repeats > event->repeats) {
        jm_kube_count(kube, news, tally, JM_COUNT_failed_service_creations,
                      object->repeats - event->repeats);
        event->repeats = object->repeats;
    }
    return 0;
}
