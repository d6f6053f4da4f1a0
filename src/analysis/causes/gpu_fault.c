/* A GPU that broke: an Xid that points at it, an uncorrectable error, or its loss. */
#include <math.h>
#include <string.h>

#include "analysis/causes/gpu_failures.h"

static struct json_object *first_serious_xid(struct json_object *gpu)
{
    struct json_object *xids = jm_json_get(gpu, "xids");
    for (size_t i = 0; i < jm_json_length(xids); i++)
        if (json_object_get_boolean(jm_json_get(jm_json_at(xids, i), "serious")))
            return jm_json_at(xids, i);
    return NULL;
}

static void describe(struct json_object *gpu, struct json_object *xid, struct jm_finding *finding)
{
    double errors = jm_json_number(gpu, "uncorrected_errors"),
           lost = jm_json_number(gpu, "lost_seconds");
    struct jm_buffer *evidence = &finding->evidence;
    jm_blame_gpu(finding, gpu);
    jm_tell_gpu(gpu, &finding->title);
    jm_tell_gpu(gpu, evidence);
    if (xid) {
        jm_buffer_printf(&finding->title, " had Xid %.0f", jm_json_number(xid, "xid"));
        jm_buffer_printf(evidence, " had Xid %.0f: %s.", jm_json_number(xid, "xid"),
                         jm_json_text_or(xid, "meaning", ""));
        finding->details = json_object_new_object();
        jm_json_put_number(finding->details, "xid", jm_json_number(xid, "xid"));
    } else if (lost > 0) {
        jm_buffer_add(&finding->title, " was lost");
        jm_buffer_printf(evidence, " was off the bus or in need of a reset for %s.",
                         jm_duration(lost).text);
    } else {
        jm_buffer_add(&finding->title, " had a memory error");
        jm_buffer_printf(evidence, " had %s memory error%s that could not be corrected.",
                         jm_amount(errors).text, jm_plural(errors));
    }
    jm_add_sentence(&finding->advice,
                    jm_json_text_or(xid, "advice", "drain the node and reset the GPU"));
    jm_add_sentence(&finding->advice, "leave that node out until it has been seen to");
    finding->start_time = fmin(
        finding->start_time, fmin(jm_json_number(xid, "time"), jm_json_number(gpu, "fault_time")));
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "utilization_ratio");
}

static void add_fatal(const struct jm_case *c, const struct jm_mishap *mishap,
                      struct jm_findings *out)
{
    struct jm_gpu_failure failure = jm_gpu_failure_behind(c, mishap);
    if (failure.kind != JM_GPU_FAILURE_FAULT)
        return;
    struct jm_finding *finding = jm_add_mishap(c, mishap, JM_CAUSE_GPU_FAULT, JM_SCOPE_GPU, out);
    if (!jm_is_on_host(failure.gpu, mishap->fate.part->host))
        finding->rank = -1;
    describe(failure.gpu, failure.xid, finding);
    jm_buffer_add_char(&finding->evidence, ' ');
    jm_tell_death(c, mishap, &finding->evidence);
    jm_tell_cost(c, mishap, finding);
}

static bool is_blamed(const struct jm_findings *findings, struct json_object *gpu)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct jm_finding *finding = findings->items[i];
        if (finding->cause == JM_CAUSE_GPU_FAULT &&
            jm_is_on_host(gpu, jm_buffer_text(&finding->host)) &&
            strcmp(jm_buffer_text(&finding->gpu), jm_json_text_or(gpu, "uuid", "")) == 0)
            return true;
    }
    return false;
}

void jm_find_gpu_fault(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_FAILED, add_fatal, out);
    for (size_t i = 0; i < jm_json_length(c->gpus); i++) {
        struct json_object *gpu = jm_json_at(c->gpus, i), *xid = first_serious_xid(gpu);
        double lost = jm_json_number(gpu, "lost_seconds");
        if (!(xid || lost > 0 || jm_json_number(gpu, "uncorrected_errors") > 0) ||
            is_blamed(out, gpu))
            continue;
        struct jm_finding *finding =
            jm_findings_add(out, JM_CAUSE_GPU_FAULT, JM_SCOPE_GPU, fmax(lost, 0));
        finding->grave = finding->priced_by_symptom = true;
        describe(gpu, xid, finding);
    }
}
