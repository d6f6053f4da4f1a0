/* What a job's object says of its state, and of the pods that it needs. */
#include <math.h>
#include <stdio.h>

#include "collect/kube/object.h"

static void take_sign(const struct jm_kube_resource *kind, struct jm_scanned word, double time,
                      struct jm_kube_job_facts *out)
{
    char listed[sizeof kind->signs[0]];
    if (word.type != JM_SCANNED_STRING || word.size + 3 > sizeof listed)
        return;
    snprintf(listed, sizeof listed, ",%.*s,", (int)word.size, word.text);
    for (size_t i = 0; i < JM_SIGN_COUNT; i++) {
        if (strstr(kind->signs[i], listed)) {
            out->signs[i] = true;
            out->sign_times[i] = time;
        }
    }
}

static void read_conditions(const struct jm_kube_resource *kind, struct jm_scanned conditions,
                            struct jm_kube_job_facts *out)
{
    struct jm_json_scan scan = jm_pick_each(conditions);
    for (struct jm_scanned key, item; jm_json_scan_next(&scan, &key, &item);) {
        struct jm_scanned type, status, time, reason;
        JM_PICK(item, {"type", &type}, {"status", &status}, {"lastTransitionTime", &time},
                {"reason", &reason});
        if (!jm_scanned_is(&status, "True"))
            continue;
        take_sign(kind, type, jm_pick_time(time), out);
        out->past_deadline |= jm_scanned_is(&reason, "DeadlineExceeded");
    }
}

static double pods_of_batch_job(struct jm_scanned spec)
{
    struct jm_scanned parallelism, completions;
    JM_PICK(spec, {"parallelism", &parallelism}, {"completions", &completions});
    return fmin(jm_pick_count(parallelism, 1), jm_pick_count(completions, INT32_MAX));
}

/* An elastic PyTorchJob runs with its fewest workers. */
static double pods_of_replicas(struct jm_scanned specs, int fewest_workers)
{
    double pods = 0;
    struct jm_json_scan scan = jm_pick_each(specs);
    for (struct jm_scanned type, spec; jm_json_scan_next(&scan, &type, &spec);)
        pods += fmin(jm_pick_count(jm_pick_path(spec, "replicas"), 1),
                     jm_scanned_is(&type, "Worker") ? fewest_workers : INT32_MAX);
    return pods;
}

static double pods_of(const struct jm_kube_resource *kind, const struct jm_kube_text *text)
{
    static const char suffix[] = "ReplicaSpecs";
    if (*kind->replicas_path)
        return jm_pick_count(jm_pick_path(text->whole, kind->replicas_path), 0);
    if (strcmp(kind->group, "batch") == 0)
        return pods_of_batch_job(text->spec);
    double pods = 0;
    struct jm_json_scan scan = jm_pick_each(text->spec);
    for (struct jm_scanned key, value; jm_json_scan_next(&scan, &key, &value);) {
        if (key.size >= strlen(suffix) &&
            memcmp(key.text + key.size - strlen(suffix), suffix, strlen(suffix)) == 0)
            pods += pods_of_replicas(
                value,
                jm_pick_count(jm_pick_path(text->spec, "elasticPolicy.minReplicas"), INT32_MAX));
        else if (jm_scanned_is(&key, "trainer"))
            pods += jm_pick_count(jm_pick_path(value, "numNodes"), 0);
    }
    return pods;
}

static struct jm_scanned find_named(struct jm_scanned list, struct jm_scanned name)
{
    struct jm_json_scan scan = jm_pick_each(list);
    for (struct jm_scanned key, item; jm_json_scan_next(&scan, &key, &item);) {
        struct jm_scanned own = jm_pick_path(item, "name");
        if (own.size == name.size && memcmp(own.text, name.text, name.size) == 0)
            return item;
    }
    return jm_pick_whole("", 0);
}

/* A Job that has succeeded, as an initializer does, is not waited for. Returns the set's pods. */
static double read_set(struct jm_scanned jobs, struct jm_scanned statuses,
                       struct jm_kube_job_facts *out)
{
    double pods = 0;
    bool all = true, any = false;
    struct jm_json_scan scan = jm_pick_each(jobs);
    for (struct jm_scanned key, job; jm_json_scan_next(&scan, &key, &job);) {
        struct jm_scanned name, replicas, template, ready, succeeded;
        JM_PICK(job, {"name", &name}, {"replicas", &replicas}, {"template", &template});
        JM_PICK(find_named(statuses, name), {"ready", &ready}, {"succeeded", &succeeded});
        int count = jm_pick_count(replicas, 1);
        pods += count * pods_of_batch_job(jm_pick_path(template, "spec"));
        all &= jm_pick_count(ready, 0) + jm_pick_count(succeeded, 0) >= count;
        any |= jm_pick_count(ready, 0) > 0;
    }
    if (statuses.size > strlen("[]"))
        out->set = all && any ? JM_SET_READY : JM_SET_NOT_READY;
    return pods;
}

void jm_kube_job_read(const struct jm_kube_resource *kind, const struct jm_kube_text *text,
                      struct jm_kube_job_facts *out)
{
    struct jm_scanned conditions, restarts, start, statuses;
    JM_PICK(text->status, {"conditions", &conditions}, {"restarts", &restarts},
            {"startTime", &start}, {"replicatedJobsStatus", &statuses});
    read_conditions(kind, conditions, out);
    take_sign(kind, jm_pick_path(text->whole, kind->state_path), 0, out);
    out->start_time = jm_pick_time(start);
    out->restarts = jm_pick_count(restarts, 0);
    struct jm_scanned jobs = jm_pick_path(text->spec, "replicatedJobs");
    out->pods = (int32_t)fmin(jobs.type ? read_set(jobs, statuses, out) : pods_of(kind, text), 1e9);
}
