/* Turns what was seen of a job and its pods into attempts, and into time with all pods ready.
 *
 * One failure brings down the other pods too. So an attempt is cut short only once it has had all
 * its pods, or by a pod that came after the attempt before. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/kube/state.h"

#define STAYS_MAX 256
/* An operator deletes the workers of a job that is done, and that news may come first. */
#define CLEAN_UP_SECONDS 10.0

void jm_kube_job_touch(struct jm_kube *kube, struct jm_kube_job *job)
{
    if (job->is_unjudged || job->needs_recall || job->watched.state == JM_WATCHED_NOT)
        return;
    job->is_unjudged = true;
    LIST_INSERT_HEAD(&kube->unjudged, job, unjudged_link);
}

static int weight(const struct jm_kube_blow *blow)
{
    if (!(blow->time > 0))
        return 0;
    return blow->is_echo ? 1 : blow->stop.reason > JM_STOP_REQUEUED ? 4 : 3 - blow->is_deletion;
}

void jm_kube_job_strike(struct jm_kube_job *job, const struct jm_kube_blow *blow)
{
    const struct jm_kube_blow *held = &job->blow;
    /* A list brings the failures of one interruption in any order. */
    bool came_first = *blow->failed_pod &&
                      (!*held->stop.detail ||
                       (blow->time < held->time && blow->time > held->time - CLEAN_UP_SECONDS));
    if (weight(blow) > weight(held) || (weight(blow) == weight(held) &&
                                        (came_first || blow->time > held->time + CLEAN_UP_SECONDS)))
        job->blow = *blow;
}

static struct jm_stay *last_stay(struct jm_kube_job *job)
{
    return &job->watched.stays[job->watched.stay_count - 1];
}

static bool open_stay(struct jm_kube_job *job, double time)
{
    struct jm_watched *watched = &job->watched;
    int32_t number = watched->stay_count ? last_stay(job)->number + 1 : 1;
    if (watched->stay_count >= STAYS_MAX) {
        struct jm_stay *old = &watched->stays[1];
        watched->earlier_pending_seconds += jm_stay_grant_time(old, time) - old->submit_time;
        free(old->host);
        free(old->hosts);
        memmove(old, old + 1, (--watched->stay_count - 1) * sizeof *old);
    }
    struct jm_stay *stay = JM_ARRAY_PUSH(watched->stays, watched->stay_count);
    if (stay)
        *stay = (struct jm_stay){.number = number, .submit_time = time};
    job->version++;
    return stay != NULL;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void note_hosts(struct jm_kube_job *job, bool all)
{
    const char **nodes = NULL;
    size_t count = 0;
    for (struct jm_kube_pod *pod = LIST_FIRST(&job->pods); pod; pod = LIST_NEXT(pod, sibling))
        if (pod->node && (all || pod->running) && JM_ARRAY_PUSH(nodes, count))
            nodes[count - 1] = pod->node;
    if (!nodes)
        return;
    qsort(nodes, count, sizeof *nodes, by_text);
    struct jm_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(nodes[i], nodes[i - 1]) != 0)
            jm_buffer_printf(&text, "%s%s", i ? "," : "", nodes[i]);
    free(last_stay(job)->hosts);
    last_stay(job)->hosts = jm_buffer_take(&text);
    free(nodes);
}

static int32_t wanted(const struct jm_kube_job *job)
{
    return job->facts.pods > 0 ? job->facts.pods : job->most_live;
}

static bool has_all(const struct jm_kube_job *job, int32_t pods)
{
    return pods > 0 && pods == job->live && pods + job->succeeded >= wanted(job);
}

static bool is_ready(const struct jm_kube_job *job)
{
    if (job->facts.set == JM_SET_SAYS_NOTHING)
        return has_all(job, job->ready);
    return job->facts.set == JM_SET_READY && job->ready == job->live &&
           (job->ready > 0 || job->most_live == 0);
}

static void set_ready(struct jm_kube_job *job, bool ready, double time)
{
    struct jm_watched *watched = &job->watched;
    if (ready == job->watched.ready)
        return;
    time = fmax(time, watched->time);
    if (job->watched.ready)
        watched->ready_seconds += time - watched->time;
    else if (!(watched->first_ready_time > 0))
        watched->first_ready_time = time;
    watched->time = time;
    job->watched.ready = ready;
    job->version++;
}

static void start_stay(struct jm_kube_job *job, double time)
{
    struct jm_stay *stay = last_stay(job);
    if (stay->start_time > 0 || time < stay->submit_time)
        return;
    stay->start_time = time;
    note_hosts(job, false);
    job->version++;
}

/* The first cause stands, but any that has a name beats one that has none. */
static void explain(struct jm_kube_job *job, struct jm_stay *stay, const struct jm_kube_blow *blow)
{
    bool is_first = !*stay->stop.by;
    /* Unless another pod went before it, or that was its own news without the code. */
    bool is_first_failure =
        *blow->failed_pod && (*stay->failed_pod ? strcmp(blow->failed_pod, stay->failed_pod) == 0
                                                : !blow->is_echo && !*stay->stop.detail);
    bool tells_more = blow->stop.reason > JM_STOP_REQUEUED ||
                      (!stay->stop.reason && !stay->exit_code && !blow->is_deletion &&
                       (blow->stop.reason || is_first_failure));
    if (!is_first && (stay->stop.reason > JM_STOP_REQUEUED || !tells_more))
        return;
    stay->stop = blow->stop;
    stay->stop.time = stay->end_time;
    jm_copy_text(stay->stop.by, sizeof stay->stop.by, "Kubernetes");
    stay->exit_code = blow->exit_code;
    memcpy(stay->failed_pod, blow->failed_pod, sizeof stay->failed_pod);
    jm_set_text(&stay->host, *blow->host ? blow->host : NULL);
    job->version++;
}

static void judge_blow(struct jm_kube_job *job, const struct jm_kube_blow *blow)
{
    struct jm_stay *stay = last_stay(job);
    bool is_mended = blow->is_deletion && has_all(job, job->running);
    /* The job was only scaled down, unless a list brought the pod's successor too. */
    if (is_mended && !(job->begin_time > 0))
        return;
    double time = is_mended ? fmin(blow->time, job->begin_time) : blow->time;
    bool is_own = blow->since_time > 0 ? blow->since_time >= stay->submit_time
                                       : stay->start_time > 0 && stay->number == 1;
    if (blow->is_echo || (!(stay->whole_time > 0) && !is_own)) {
        if (job->watched.stay_count > 1 && !(stay->whole_time > 0))
            explain(job, stay - 1, blow);
        return;
    }
    start_stay(job, blow->since_time);
    if (!(stay->whole_time > 0))
        note_hosts(job, true);
    stay->end_time = fmax(time, fmax(stay->start_time, stay->whole_time));
    stay->cut_short = true;
    explain(job, stay, blow);
    /* It missed the pod that went just before, though that one was back at once. */
    if (!is_own && time - stay->submit_time < CLEAN_UP_SECONDS)
        *stay->failed_pod = '\0';
    open_stay(job, stay->end_time);
}

static void judge_end(struct jm_kube_job *job, bool was_seen_going)
{
    struct jm_watched *watched = &job->watched;
    double time = fmax(job->end_time, watched->time);
    set_ready(job, false, time);
    struct jm_stay *stay = last_stay(job);
    if (watched->stay_count > 1 && !(stay->start_time > 0)) {
        watched->stay_count--;
        stay--;
    } else {
        stay->end_time = fmax(time, fmax(stay->start_time, stay->whole_time));
    }
    if (!was_seen_going && job->ending != JM_WATCHED_DELETED) {
        watched->ready_seconds = NAN;
        if (!(stay->start_time > 0))
            stay->start_time = fmin(fmax(job->facts.start_time, stay->submit_time), stay->end_time);
    }
    if (!stay->hosts)
        note_hosts(job, true);
    bool is_clean_up = !stay->stop.reason && time - stay->end_time < CLEAN_UP_SECONDS;
    if (job->ending != JM_WATCHED_FAILED && is_clean_up) {
        stay->cut_short = false;
        stay->exit_code = 0;
        *stay->failed_pod = '\0';
        stay->stop = (struct jm_stop){0};
    }
    if (job->ending == JM_WATCHED_FAILED) {
        stay->cut_short = true;
        if (job->facts.past_deadline)
            explain(job, stay,
                    &(struct jm_kube_blow){
                        .stop = {JM_STOP_TIME_LIMIT, .detail = "activeDeadlineSeconds ran out"}});
    }
    if (job->ending == JM_WATCHED_DELETED && is_clean_up)
        explain(job, stay,
                &(struct jm_kube_blow){.stop = {JM_STOP_CANCELLED, .detail = "it was deleted"}});
    watched->end_time = watched->time = fmax(time, stay->end_time);
    watched->state = job->ending;
    job->version++;
}

static void judge_going(struct jm_kube_job *job, double now)
{
    struct jm_watched *watched = &job->watched;
    bool ready = is_ready(job), rises = ready && !job->watched.ready;
    if (job->begin_time > 0 && job->begin_time < job->blow.time)
        start_stay(job, job->begin_time);
    if (job->blow.time > 0)
        judge_blow(job, &job->blow);
    /* A pod that fell and rose between two judgements leaves a gap. */
    if (job->fall_time > 0 && (!ready || job->rise_time > job->fall_time))
        set_ready(job, false,
                  job->blow.time > 0 ? fmin(job->fall_time, job->blow.time) : job->fall_time);
    double time = ready && job->rise_time > 0 ? job->rise_time : now;
    set_ready(job, ready, time);
    struct jm_stay *stay = last_stay(job);
    if (job->begin_time > 0)
        start_stay(job, job->begin_time);
    if (rises)
        start_stay(job, fmax(time, stay->submit_time));
    bool whole = ready || has_all(job, job->running) ||
                 (job->most_live == 0 && job->facts.signs[JM_SIGN_RUNNING]);
    if (whole && stay->start_time > 0 && !(stay->whole_time > 0)) {
        stay->whole_time = fmax(job->begin_time > 0 ? job->begin_time : time, stay->start_time);
        note_hosts(job, false);
        job->version++;
    }
    enum jm_watched_state state = job->facts.signs[JM_SIGN_SUSPENDED] ? JM_WATCHED_SUSPENDED
                                  : stay->start_time > 0              ? JM_WATCHED_RUNNING
                                  : stay->number > 1                  ? JM_WATCHED_RESTARTING
                                                                      : JM_WATCHED_PENDING;
    job->version += state != watched->state || wanted(job) != watched->pods;
    watched->state = state;
    watched->pods = wanted(job);
}

static void judge_job(struct jm_kube_job *job, double now)
{
    struct jm_watched *watched = &job->watched;
    bool was_seen_going = watched->stay_count > 0;
    if (!was_seen_going && !open_stay(job, watched->creation_time))
        return;
    if (job->recalled_time > 0 && (job->blow.is_old || job->blow.time <= job->recalled_time))
        job->blow.time = 0;
    if (!jm_watched_has_ended(watched)) {
        judge_going(job, job->ending ? job->end_time : now);
        if (job->ending)
            judge_end(job, was_seen_going);
    } else if (watched->state == JM_WATCHED_FAILED && job->blow.time > 0 &&
               !job->blow.is_deletion) {
        explain(job, last_stay(job), &job->blow);
    }
    job->blow.time = job->begin_time = job->rise_time = job->fall_time = 0;
}

static bool is_half_known(const struct jm_kube *kube)
{
    for (size_t i = 0; i < kube->schema->resources.count; i++) {
        const struct jm_kube_shelf *shelf = &kube->shelves[i];
        if (kube->schema->resources.items[i].role == JM_KUBE_POD)
            return shelf->listing || !(shelf->listed || shelf->out_of_reach);
    }
    return false;
}

void jm_kube_judge(struct jm_kube *kube, double now)
{
    if (LIST_EMPTY(&kube->unjudged) || is_half_known(kube))
        return;
    for (struct jm_kube_job *job; (job = LIST_FIRST(&kube->unjudged));) {
        LIST_REMOVE(job, unjudged_link);
        job->is_unjudged = false;
        judge_job(job, now);
    }
}

void jm_kube_recall(struct jm_kube *kube, struct jm_kube_job *job, struct jm_watched *record,
                    double now)
{
    /* A watcher of another cluster, with the same archive, took it for gone. */
    bool is_wrong = record->state == JM_WATCHED_DELETED && job->ending != JM_WATCHED_DELETED;
    if (job->needs_recall && record->state != JM_WATCHED_NOT && record->stay_count > 0 &&
        !is_wrong) {
        jm_watched_free(&job->watched);
        job->watched = *record;
        /* Only pods that have been ready since before, or a good end, vouch for the gap. */
        job->watched.ready &=
            job->ending == JM_WATCHED_COMPLETED ||
            (!is_half_known(kube) && is_ready(job) && job->rise_time <= record->time);
        *record = (struct jm_watched){0};
        job->has_run |= job->watched.stays[0].start_time > 0;
        job->recalled_time = job->watched.time;
        if (jm_watched_has_ended(&job->watched))
            job->notes.saved_version = job->version;
    }
    jm_watched_free(record);
    job->needs_recall = false;
    jm_kube_job_touch(kube, job);
    jm_kube_judge(kube, now);
}

static bool is_listed(const struct jm_kube *kube, const char *kind)
{
    bool listed = false;
    for (size_t i = 0; i < kube->schema->resources.count; i++) {
        if (strcmp(kube->schema->resources.items[i].kind, kind) != 0)
            continue;
        if (!kube->shelves[i].listed)
            return false;
        listed = true;
    }
    return listed;
}

bool jm_kube_end_if_gone(const struct jm_kube *kube, struct jm_watched *record)
{
    if (record->stay_count == 0 || jm_watched_has_ended(record) || !is_listed(kube, record->kind) ||
        jm_kube_item_find(kube, record->uid))
        return false;
    struct jm_kube_job job = {
        .watched = *record, .ending = JM_WATCHED_DELETED, .end_time = record->time};
    judge_end(&job, true);
    *record = job.watched;
    return true;
}

void jm_kube_job_add_use(struct jm_kube_job *job, double seconds)
{
    if (!jm_watched_has_ended(&job->watched))
        job->watched.accelerated_seconds = fmax(job->watched.accelerated_seconds, 0) + seconds;
}

struct jm_kube_job_view jm_kube_job_view(const struct jm_kube_job *job, double now)
{
    struct jm_kube_job_view view = {
        .id = job->id,
        .namespace = job->tally->namespace,
        .name = job->name,
        .watched = job->watched,
        .pods = job->live,
        .ready_pods = job->ready,
        .exists = job->exists,
        .needs_recall = job->needs_recall,
        .version = job->version,
    };
    if (!jm_watched_has_ended(&job->watched) && now > job->watched.time) {
        view.watched.ready_seconds += job->watched.ready ? now - job->watched.time : 0;
        view.watched.time = now;
    }
    return view;
}
