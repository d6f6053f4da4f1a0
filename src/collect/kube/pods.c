/* Counts pods, keeps each job's sums of them, and tells it what stopped one. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "collect/kube/state.h"

static void add_to_sums(const struct jm_kube_pod *pod, int sign)
{
    struct jm_kube_job *job = pod->item.job;
    job->live += sign * pod->live;
    job->running += sign * pod->running;
    job->ready += sign * pod->ready;
    job->succeeded += sign * pod->succeeded;
    if (job->live > job->most_live)
        job->most_live = job->live;
}

void jm_kube_pod_unlink(struct jm_kube_item *item)
{
    struct jm_kube_pod *pod = (struct jm_kube_pod *)item;
    /* Its work stays done. */
    pod->succeeded = false;
    add_to_sums(pod, -1);
    LIST_REMOVE(pod, sibling);
    free(pod->node);
}

struct change {
    bool live, succeeded;
    double begin_time, ready_time; /* When it began to run, and when its readiness changed. */
};

static void set_state(struct jm_kube *kube, struct jm_kube_pod *pod, struct change change)
{
    struct jm_kube_job *job = pod->item.job;
    bool running = change.live && !pod->node_down && pod->says_running;
    bool ready = running && pod->says_ready;
    if (running && !pod->running) {
        pod->since_time = change.begin_time;
        pod->has_struck = false;
        job->begin_time = fmax(job->begin_time, change.begin_time);
        job->has_run = true;
    }
    if (ready && !pod->ready)
        job->rise_time = fmax(job->rise_time, change.ready_time);
    if (!ready && pod->ready && !(job->fall_time > 0 && job->fall_time < change.ready_time))
        job->fall_time = change.ready_time;
    add_to_sums(pod, -1);
    pod->live = change.live;
    pod->running = running;
    pod->ready = ready;
    pod->succeeded = change.succeeded;
    add_to_sums(pod, 1);
    jm_kube_job_touch(kube, job);
}

static void strike(struct jm_kube_pod *pod, struct jm_kube_blow blow, const char *what)
{
    blow.since_time = pod->since_time;
    blow.is_echo |= pod->has_struck;
    pod->has_struck = true;
    jm_copy_text(blow.host, sizeof blow.host, pod->node ? pod->node : "");
    char detail[2 * sizeof blow.stop.detail];
    snprintf(detail, sizeof detail, "pod %.80s: %s", pod->name, what);
    jm_copy_text(blow.stop.detail, sizeof blow.stop.detail, detail);
    jm_kube_job_strike(pod->item.job, &blow);
}

static void strike_by_facts(const struct jm_kube_news *news, struct jm_kube_pod *pod, bool is_new,
                            bool restarted)
{
    const struct jm_kube_pod_facts *facts = &news->object->pod;
    bool died = facts->failed || facts->crashed || restarted;
    bool has_reason = facts->reason && (restarted || !facts->reason_is_past);
    double earliest = is_new ? pod->item.job->watched.creation_time : pod->since_time;
    struct jm_kube_blow blow = {
        .time = jm_kube_when(news, died ? facts->finish_time : 0, earliest),
        .is_old = is_new && news->change == JM_KUBE_LISTED && !(facts->finish_time > 0),
        .is_deletion = !died && !has_reason,
        .is_echo = !is_new && !pod->live,
        .exit_code = died ? facts->exit_code : 0,
        .stop.reason = has_reason ? facts->reason : JM_STOP_NONE,
    };
    if (died && !has_reason && !news->object->terminating && !pod->node_down)
        jm_copy_text(blow.failed_pod, sizeof blow.failed_pod, pod->name);
    if (!pod->running && facts->start_time > 0)
        pod->since_time = fmin(jm_kube_when(news, facts->start_time, pod->since_time), blow.time);
    strike(pod, blow, has_reason ? facts->detail : died ? "it failed" : "it was deleted");
}

static int follow(struct jm_kube *kube, const struct jm_kube_news *news, struct jm_kube_pod *pod,
                  bool is_new)
{
    const struct jm_kube_pod_facts *facts = &news->object->pod;
    struct jm_kube_job *job = pod->item.job;
    int rc = !pod->node && *facts->node ? jm_set_text(&pod->node, facts->node) : 0;
    bool fails = facts->failed && !pod->failed, restarted = facts->restarts > pod->restarts;
    pod->failed |= fails;
    job->has_run |= facts->failed || facts->succeeded || facts->crashed;
    jm_kube_count(kube, news, job->tally, JM_COUNT_failed_pods, fails);
    if (restarted) {
        jm_kube_count(kube, news, job->tally, JM_COUNT_restarted_pods,
                      facts->restarts - pod->restarts);
        pod->restarts = facts->restarts;
    }
    struct change change = {
        .live = !facts->failed && !facts->succeeded && !news->object->terminating &&
                news->change != JM_KUBE_DELETED,
        .succeeded = facts->succeeded,
    };
    /* A stamp that has not moved says nothing of this change. */
    double stamp =
        facts->ready_change_time != pod->ready_change_time ? facts->ready_change_time : 0;
    change.ready_time = jm_kube_when(news, stamp, job->watched.creation_time);
    change.begin_time = jm_kube_when(news, facts->start_time > 0 ? facts->start_time : stamp,
                                     is_new ? job->watched.creation_time : pod->since_time);
    bool stops = pod->running && !facts->succeeded && (!change.live || facts->crashed || restarted);
    /* A node that was deleted is not known to be down, but its pods send no fresh news. */
    pod->node_down = (pod->node_down && !(facts->ready && stamp > 0)) ||
                     (pod->node && jm_kube_node_is_down(kube, pod->node));
    bool ran_unseen = facts->crashed ? !pod->crashed : restarted && !pod->crashed && facts->reason;
    pod->crashed = facts->crashed;
    /* A brief pod may never be seen to run. */
    if (facts->succeeded && pod->live && !pod->running)
        job->begin_time = fmax(job->begin_time, change.begin_time);
    /* A list may have brought the successor first. A job that was scaled down needs none. */
    job->vacancies += !pod->has_slot && pod->live && !change.live && !facts->succeeded &&
                      news->change != JM_KUBE_LISTED &&
                      (job->facts.pods == 0 || job->live <= job->facts.pods);
    if (stops || fails || ran_unseen) {
        strike_by_facts(news, pod, is_new, restarted);
        pod->says_running = false;
        set_state(kube, pod, change);
    }
    pod->ready_change_time = facts->ready_change_time;
    pod->reason = facts->reason_is_past ? JM_STOP_NONE : facts->reason;
    pod->says_running = (facts->running || facts->ready) && !facts->crashed;
    pod->says_ready = facts->ready;
    set_state(kube, pod, change);
    return rc;
}

static struct jm_kube_pod *add_pod(struct jm_kube *kube, const struct jm_kube_news *news,
                                   struct jm_kube_job *job)
{
    const struct jm_kube_object *object = news->object;
    size_t size = strlen(object->name) + 1;
    struct jm_kube_pod *pod = jm_kube_item_add(kube, news, sizeof *pod + size, job);
    if (!pod)
        return NULL;
    memcpy(pod->name, object->name, size);
    pod->since_time = jm_kube_when(news, object->creation_time, job->watched.creation_time);
    LIST_INSERT_HEAD(&job->pods, pod, sibling);
    /* One that is first seen as it changes was adopted. */
    bool created = news->change <= JM_KUBE_ADDED;
    pod->has_slot = object->pod.slot != 0;
    bool replaces =
        pod->has_slot ? jm_kube_job_fill_slot(job, object->pod.slot) : job->vacancies > 0;
    job->vacancies -= replaces && !pod->has_slot;
    jm_kube_count(kube, news, job->tally, JM_COUNT_created_pods, created);
    jm_kube_count(kube, news, job->tally, JM_COUNT_restarted_pods, created && replaces);
    return pod;
}

int jm_kube_take_pod(struct jm_kube *kube, const struct jm_kube_news *news,
                     struct jm_kube_item *item, struct jm_kube_job *job)
{
    if (!item && !job)
        return 0;
    struct jm_kube_pod *pod = item ? (struct jm_kube_pod *)item : add_pod(kube, news, job);
    if (!pod)
        return -ENOMEM;
    int rc = news->object ? follow(kube, news, pod, !item) : 0;
    if (news->change != JM_KUBE_DELETED)
        return rc;
    if (pod->running) {
        struct jm_kube_blow blow = {news->now, .is_deletion = !pod->reason,
                                    .stop.reason = pod->reason};
        strike(pod, blow, "it was deleted");
        set_state(kube, pod, (struct change){.ready_time = news->now});
    }
    jm_kube_count(kube, news, pod->item.job->tally, JM_COUNT_deleted_pods, 1);
    jm_kube_item_remove(kube, &pod->item);
    return rc;
}

void jm_kube_pods_follow_node(struct jm_kube *kube, const char *node, const char *why, double time)
{
    struct jm_kube_job *job;
    LIST_FOREACH(job, &kube->jobs, link)
    for (struct jm_kube_pod *pod = LIST_FIRST(&job->pods); pod; pod = LIST_NEXT(pod, sibling)) {
        if (!pod->live || !pod->node || strcmp(pod->node, node) != 0)
            continue;
        if (why && pod->running)
            strike(pod, (struct jm_kube_blow){time, .stop.reason = JM_STOP_NODE_LOST}, why);
        pod->node_down = why != NULL;
        set_state(kube, pod, (struct change){true, false, time, time});
    }
}

struct jm_kube_job *jm_kube_job_of_pod(struct jm_kube *kube, const char *uid)
{
    const struct jm_kube_item *item = jm_kube_item_find(kube, uid);
    return item && kube->schema->resources.items[item->resource].role == JM_KUBE_POD &&
                   ((const struct jm_kube_pod *)item)->live && item->job->exists
               ? item->job
               : NULL;
}
