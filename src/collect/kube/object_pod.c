/* What a pod's object says of its place, its state and its end. */
#include <math.h>
#include <stdio.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/kube/object.h"

/* Of the condition DisruptionTarget, and of the pod's own status. */
static const struct {
    const char *word;
    enum jm_stop_reason reason;
} reasons[] = {
    {"PreemptionByScheduler", JM_STOP_PREEMPTED},
    {"PreemptionByKubeScheduler", JM_STOP_PREEMPTED},
    {"Preempting", JM_STOP_PREEMPTED},
    {"EvictionByEvictionAPI", JM_STOP_EVICTED},
    {"TerminationByKubelet", JM_STOP_EVICTED},
    {"Evicted", JM_STOP_EVICTED},
    {"Terminated", JM_STOP_EVICTED},
    {"NodeShutdown", JM_STOP_EVICTED},
    {"Shutdown", JM_STOP_EVICTED},
    {"DeletionByTaintManager", JM_STOP_NODE_LOST},
    {"DeletionByPodGC", JM_STOP_NODE_LOST},
    {"NodeLost", JM_STOP_NODE_LOST},
    {"DeadlineExceeded", JM_STOP_TIME_LIMIT},
    {"OOMKilled", JM_STOP_OUT_OF_MEMORY},
};

static void take_reason(struct jm_scanned word, struct jm_scanned message,
                        enum jm_stop_reason otherwise, struct jm_kube_pod_facts *out)
{
    enum jm_stop_reason reason = otherwise;
    for (size_t i = 0; i < JM_COUNT(reasons); i++)
        if (jm_scanned_is(&word, reasons[i].word))
            reason = reasons[i].reason;
    if (!reason || out->reason)
        return;
    out->reason = reason;
    JM_PICK_TEXT(message.size ? message : word, out->detail);
}

static void read_conditions(struct jm_scanned conditions, struct jm_kube_pod_facts *out)
{
    struct jm_json_scan scan = jm_pick_each(conditions);
    for (struct jm_scanned key, item; jm_json_scan_next(&scan, &key, &item);) {
        struct jm_scanned type, status, time, reason, message;
        JM_PICK(item, {"type", &type}, {"status", &status}, {"lastTransitionTime", &time},
                {"reason", &reason}, {"message", &message});
        if (jm_scanned_is(&type, "Ready")) {
            out->ready = jm_scanned_is(&status, "True");
            out->ready_change_time = jm_pick_time(time);
        } else if (jm_scanned_is(&type, "DisruptionTarget") && jm_scanned_is(&status, "True")) {
            take_reason(reason, message, JM_STOP_EVICTED, out);
        }
    }
}

/* An init container's failure tells only once the pod has failed. */
static void read_container(struct jm_scanned container, bool tells, struct jm_kube_pod_facts *out)
{
    struct jm_scanned restarts, state, last, running, waiting, ended;
    JM_PICK(container, {"restartCount", &restarts}, {"state", &state}, {"lastState", &last});
    out->restarts = (int32_t)fmin((double)out->restarts + jm_pick_count(restarts, 0), 1e9);
    JM_PICK(state, {"running", &running}, {"waiting", &waiting}, {"terminated", &ended});
    bool is_past = !ended.type && !waiting.type;
    struct jm_scanned code, reason, start, finish;
    JM_PICK(ended.type ? ended : jm_pick_path(last, "terminated"), {"exitCode", &code},
            {"reason", &reason}, {"startedAt", &start}, {"finishedAt", &finish});
    if (!tells)
        return;
    if (running.type || ended.type)
        out->start_time =
            fmax(out->start_time,
                 jm_pick_time(running.type ? jm_pick_path(running, "startedAt") : start));
    if (jm_pick_count(code, 0) == 0 && !jm_scanned_is(&reason, "OOMKilled"))
        return;
    out->crashed |= !is_past;
    if (out->reason && !out->reason_is_past && out->exit_code)
        return;
    double finish_time = jm_pick_time(finish);
    if (is_past && out->exit_code && (out->crashed || finish_time <= out->finish_time))
        return;
    out->exit_code = jm_pick_count(code, 0);
    out->finish_time = finish_time;
    if (out->reason_is_past)
        out->reason = JM_STOP_NONE;
    out->reason_is_past = is_past && !out->reason;
    take_reason(reason, reason, JM_STOP_NONE, out);
}

static void read_containers(struct jm_scanned list, bool tells, struct jm_kube_pod_facts *out)
{
    struct jm_json_scan scan = jm_pick_each(list);
    for (struct jm_scanned key, item; jm_json_scan_next(&scan, &key, &item);)
        read_container(item, tells, out);
}

static uint64_t mix(struct jm_scanned text, uint64_t hash)
{
    return jm_hash(text.text, text.size, hash + 1);
}

static uint64_t slot_of(const struct jm_kube_text *text, const struct jm_kube_object *object)
{
    struct jm_scanned type, index, set, set_index, completion;
    JM_PICK(text->labels, {"training.kubeflow.org/replica-type", &type},
            {"training.kubeflow.org/replica-index", &index},
            {"jobset.sigs.k8s.io/replicatedjob-name", &set},
            {"jobset.sigs.k8s.io/job-index", &set_index},
            {"batch.kubernetes.io/job-completion-index", &completion});
    if (index.size)
        return mix(type, mix(index, 1));
    if (completion.size && set_index.size)
        return mix(set, mix(set_index, mix(completion, 2)));
    if (completion.size)
        return mix(completion, jm_hash_text(object->owner_name, 3));
    return text->generate_name.size ? 0 : jm_hash_text(object->name, 4);
}

void jm_kube_pod_read(const struct jm_kube_text *text, struct jm_kube_object *object)
{
    struct jm_kube_pod_facts *out = &object->pod;
    struct jm_scanned phase, conditions, containers, inits, reason, message;
    JM_PICK(text->status, {"phase", &phase}, {"conditions", &conditions},
            {"containerStatuses", &containers}, {"initContainerStatuses", &inits},
            {"reason", &reason}, {"message", &message});
    JM_PICK_TEXT(jm_pick_path(text->spec, "nodeName"), out->node);
    out->slot = slot_of(text, object);
    out->running = jm_scanned_is(&phase, "Running");
    out->succeeded = jm_scanned_is(&phase, "Succeeded");
    out->failed = jm_scanned_is(&phase, "Failed");
    take_reason(reason, message, JM_STOP_NONE, out);
    read_conditions(conditions, out);
    read_containers(containers, true, out);
    read_containers(inits, out->failed && !out->crashed, out);
}
