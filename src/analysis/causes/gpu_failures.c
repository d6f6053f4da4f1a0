#include "analysis/causes/gpu_failures.h"

#include <math.h>
#include <signal.h>

/* The others wait for a broken GPU until a collective times out, by default in 10 minutes. */
#define FAULT_BEFORE_SECONDS 660.0
#define SHORTLY_SECONDS 10.0
/* GPUs are read once a second. */
#define AFTER_SECONDS 3.0
/* Frameworks keep the memory that they have had, so a job's own GPU is often nearly full. */
#define OWN_FULL_SHARE 0.97

static bool is_within(double time, const struct jm_mishap *mishap, double before_seconds)
{
    return time >= fmax(mishap->fate.time - before_seconds, mishap->attempt->start_time) &&
           time <= mishap->fate.time + AFTER_SECONDS;
}

static bool was_full(struct json_object *gpu, const struct jm_mishap *mishap)
{
    struct json_object *full = jm_json_get(gpu, "memory_full");
    double first = jm_json_number(full, "start_time"), last = jm_json_number(full, "end_time");
    /* An allocation that fails is an error, or an exception that nothing catches. */
    int signal = jm_death_signal(mishap->fate.death);
    if ((signal && signal != SIGABRT) || !(first <= mishap->fate.time + AFTER_SECONDS) ||
        last < mishap->fate.time - SHORTLY_SECONDS)
        return false;
    return jm_gpu_rival(gpu, "memory_bytes") || (jm_json_number(full, "share") >= OWN_FULL_SHARE &&
                                                 is_within(first, mishap, SHORTLY_SECONDS));
}

static struct jm_gpu_failure failure_of(struct json_object *gpu, const struct jm_mishap *mishap)
{
    struct jm_gpu_failure found = {.gpu = gpu};
    bool is_there = jm_is_on_host(gpu, mishap->fate.part->host);
    struct json_object *xids = jm_json_get(gpu, "xids");
    for (size_t i = 0; i < jm_json_length(xids); i++) {
        struct json_object *xid = jm_json_at(xids, i);
        double time = jm_json_number(xid, "time");
        if (json_object_get_boolean(jm_json_get(xid, "serious")) &&
            is_within(time, mishap, FAULT_BEFORE_SECONDS))
            return (struct jm_gpu_failure){JM_GPU_FAILURE_FAULT, gpu, xid};
        /* Xid 45 follows any process that is killed. */
        if (is_there && !found.xid && jm_json_number(xid, "xid") != 45 &&
            is_within(time, mishap, SHORTLY_SECONDS))
            found = (struct jm_gpu_failure){JM_GPU_FAILURE_OWN_XID, gpu, xid};
    }
    if (is_within(jm_json_number(gpu, "fault_time"), mishap, FAULT_BEFORE_SECONDS))
        return (struct jm_gpu_failure){JM_GPU_FAILURE_FAULT, gpu, NULL};
    if (is_there && !found.xid && was_full(gpu, mishap))
        found.kind = JM_GPU_FAILURE_MEMORY;
    return found;
}

struct jm_gpu_failure jm_gpu_failure_behind(const struct jm_case *c, const struct jm_mishap *mishap)
{
    struct jm_gpu_failure found = {0};
    for (size_t i = 0; i < jm_json_length(c->gpus); i++) {
        struct jm_gpu_failure failure = failure_of(jm_json_at(c->gpus, i), mishap);
        if (failure.kind > found.kind)
            found = failure;
    }
    return found;
}
