/* Another process took turns with the job on a saturated GPU. */
#include <math.h>

#include "analysis/causes/gpus.h"

static double loss(struct json_object *gpu, const void *context)
{
    (void)context;
    /* Launches of one job take each other for rivals, but together leave the GPU no idle time. */
    double contended = jm_json_number(gpu, "contended_seconds");
    return contended > 0 ? fmin(contended, jm_json_number(gpu, "idle_seconds")) : 0;
}

static void describe(struct json_object *gpu, const void *context, struct jm_finding *finding)
{
    (void)context;
    struct json_object *rival = jm_gpu_rival(gpu, "used_seconds");
    struct jm_buffer *evidence = &finding->evidence;
    jm_buffer_add(&finding->title, "Another process took ");
    jm_tell_gpu(gpu, &finding->title);
    jm_tell_gpu(gpu, evidence);
    jm_buffer_printf(evidence,
                     " was saturated, and the job's kernels ran for %s of the %s that it held it.",
                     jm_percent(jm_json_number(gpu, "utilization")).text,
                     jm_duration(jm_json_number(gpu, "held_seconds")).text);
    if (rival) {
        jm_blame_rival(finding, rival);
        jm_buffer_add(evidence, " It shared it with ");
        jm_tell_rival(rival, evidence);
        jm_buffer_printf(evidence, ", whose kernels ran for %s.",
                         jm_duration(jm_json_number(rival, "used_seconds")).text);
    }
    jm_buffer_add(&finding->advice, "End or move that process, or give the job a GPU of its own.");
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "utilization_ratio");
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "contended_seconds_total");
}

void jm_find_gpu_contention(const struct jm_case *c, struct jm_findings *out)
{
    jm_find_slow_gpus(c, JM_CAUSE_GPU_CONTENTION, loss, describe, NULL, out);
    for (size_t i = 0; i < jm_json_length(c->gpus); i++)
        if (jm_is_costly(jm_json_number(jm_json_at(c->gpus, i), "unsplit_seconds"),
                         c->wall_seconds))
            jm_findings_add_unchecked(
                out, "GPU contention",
                "the driver did not say which process kept a shared GPU busy");
}
