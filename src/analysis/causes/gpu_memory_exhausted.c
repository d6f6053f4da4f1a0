/* A job that failed while its GPU's memory was full. */
#include "analysis/causes/gpu_failures.h"

static void add(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_findings *out)
{
    struct jm_gpu_failure failure = jm_gpu_failure_behind(c, mishap);
    if (failure.kind != JM_GPU_FAILURE_MEMORY)
        return;
    struct json_object *gpu = failure.gpu, *rival = jm_gpu_rival(gpu, "memory_bytes");
    struct jm_finding *finding =
        jm_add_mishap(c, mishap, JM_CAUSE_GPU_MEMORY_EXHAUSTED, JM_SCOPE_GPU, out);
    struct jm_buffer *evidence = &finding->evidence;
    jm_blame_gpu(finding, gpu);
    jm_tell_gpu(gpu, &finding->title);
    jm_buffer_add(&finding->title, " ran out of memory");
    jm_tell_death(c, mishap, evidence);
    jm_buffer_add_char(evidence, ' ');
    jm_tell_gpu(gpu, evidence);
    jm_buffer_printf(evidence, " then had %s of its %s in use",
                     jm_percent(jm_json_number(jm_json_get(gpu, "memory_full"), "share")).text,
                     jm_bytes(jm_json_number(gpu, "memory_bytes")).text);
    if (rival) {
        jm_blame_rival(finding, rival);
        jm_buffer_add(evidence, "; ");
        jm_tell_rival(rival, evidence);
        jm_buffer_printf(evidence, ", which is no part of the job, held %s.",
                         jm_bytes(jm_json_number(rival, "memory_bytes")).text);
        jm_buffer_add(&finding->advice, "End or move that process, or use another GPU.");
    } else {
        jm_buffer_add(evidence, ", having just filled up.");
        jm_buffer_add(&finding->advice, "Use smaller batches, or spread the model over more GPUs.");
    }
    jm_tell_cost(c, mishap, finding);
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "memory_bytes");
}

void jm_find_gpu_memory_exhausted(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_FAILED, add, out);
}
