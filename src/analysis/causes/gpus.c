#include "analysis/causes/gpus.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

int32_t jm_gpu_index(struct json_object *gpu)
{
    double index = jm_json_number(gpu, "index");
    return index >= 0 && index < INT32_MAX ? (int32_t)index : -1;
}

void jm_tell_gpu(struct json_object *gpu, struct jm_buffer *out)
{
    if (jm_gpu_index(gpu) >= 0)
        jm_buffer_printf(out, "GPU %d", jm_gpu_index(gpu));
    else
        jm_buffer_add(out, jm_json_text_or(gpu, "uuid", "a GPU"));
    if (jm_json_text(gpu, "host"))
        jm_buffer_printf(out, " of %s", jm_json_text(gpu, "host"));
}

void jm_blame_gpu(struct jm_finding *finding, struct json_object *gpu)
{
    jm_finding_set_host(finding, jm_json_text(gpu, "host"));
    jm_finding_set_gpu(finding, jm_json_text(gpu, "uuid"), jm_gpu_index(gpu));
}

bool jm_is_on_host(struct json_object *gpu, const char *host)
{
    return strcmp(jm_json_text_or(gpu, "host", ""), host ? host : "") == 0;
}

struct json_object *jm_gpu_rival(struct json_object *gpu, const char *member)
{
    struct json_object *others = jm_json_get(gpu, "others"), *found = NULL;
    for (size_t i = 0; i < jm_json_length(others); i++)
        if (jm_json_number(jm_json_at(others, i), member) > fmax(jm_json_number(found, member), 0))
            found = jm_json_at(others, i);
    return found;
}

void jm_tell_rival(struct json_object *rival, struct jm_buffer *out)
{
    jm_buffer_printf(out, "pid %.0f", jm_json_number(rival, "pid"));
    if (jm_json_text(rival, "name"))
        jm_buffer_printf(out, " (%s)", jm_json_text(rival, "name"));
}

void jm_blame_rival(struct jm_finding *finding, struct json_object *rival)
{
    double pid = jm_json_number(rival, "pid");
    if (pid > 0 && pid < INT32_MAX)
        jm_finding_set_process(finding, (int32_t)pid, jm_json_text(rival, "name"));
}

void jm_add_sentence(struct jm_buffer *out, const char *clause)
{
    if (clause[0])
        jm_buffer_printf(out, "%s%c%s.", out->size ? " " : "", toupper((unsigned char)clause[0]),
                         clause + 1);
}

void jm_find_slow_gpus(const struct jm_case *c, enum jm_cause cause,
                       double (*loss)(struct json_object *gpu, const void *context),
                       void (*describe)(struct json_object *gpu, const void *context,
                                        struct jm_finding *finding),
                       const void *context, struct jm_findings *out)
{
    double worst = 0, sum = 0;
    for (size_t i = 0; i < jm_json_length(c->gpus); i++) {
        double lost = loss(jm_json_at(c->gpus, i), context);
        if (jm_is_costly(lost, c->wall_seconds)) {
            worst = fmax(worst, lost);
            sum += lost;
        }
    }
    for (size_t i = 0; sum > 0 && i < jm_json_length(c->gpus); i++) {
        struct json_object *gpu = jm_json_at(c->gpus, i);
        double lost = loss(gpu, context);
        if (!jm_is_costly(lost, c->wall_seconds))
            continue;
        struct jm_finding *finding = jm_findings_add(out, cause, JM_SCOPE_GPU, worst * lost / sum);
        finding->grave = lost < sum;
        jm_blame_gpu(finding, gpu);
        describe(gpu, context, finding);
    }
}
