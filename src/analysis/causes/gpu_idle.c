/* GPUs that the job held and did not use, priced as if the work would have spread over them. */
#include <math.h>

#include "analysis/causes/gpus.h"

#define IDLE_USE 0.02
#define MIN_HELD_SECONDS 1.5
/* A job that has not yet used any GPU may still be starting, or have failed to. */
#define START_SECONDS 60.0
/* Ranks come to their GPUs at different times. */
#define HEAD_START_SECONDS 5.0

struct census {
    struct json_object *first;
    size_t idle, all;
    bool one_host, none_opened;
    double idle_held, all_held, longest_idle, most_used;
};

static bool is_idle(struct json_object *gpu)
{
    if (!(jm_json_number(gpu, "held_seconds") >= MIN_HELD_SECONDS) ||
        jm_json_get(gpu, "lost_seconds") || jm_json_get(gpu, "contended_seconds"))
        return false;
    return jm_json_number(gpu, "utilization") < IDLE_USE ||
           (jm_json_get(gpu, "unused") && !jm_json_get(gpu, "utilization"));
}

static struct census take_census(struct json_object *gpus)
{
    struct census census = {.all = jm_json_length(gpus), .one_host = true, .none_opened = true};
    for (size_t i = 0; i < census.all; i++) {
        struct json_object *gpu = jm_json_at(gpus, i);
        double held = fmax(jm_json_number(gpu, "held_seconds"), 0);
        census.all_held += held;
        if (!is_idle(gpu)) {
            census.most_used = fmax(census.most_used, jm_json_number(gpu, "used_seconds"));
            continue;
        }
        census.first = census.idle++ ? census.first : gpu;
        census.idle_held += held;
        census.longest_idle = fmax(census.longest_idle, held);
        census.one_host &= jm_is_on_host(gpu, jm_json_text(census.first, "host"));
        census.none_opened &= jm_json_get(gpu, "unused") != NULL;
    }
    return census;
}

static const char *advice_for(const struct census *census)
{
    if (census->idle == census->all)
        return "Check that the program finds its GPUs and was built for them, or ask for none.";
    return census->none_opened
               ? "Start one rank for each GPU and have each pick its own, or ask for fewer."
               : "Check that each rank puts its work on its own GPU, or ask for fewer.";
}

void jm_find_gpu_idle(const struct jm_case *c, struct jm_findings *out)
{
    struct census census = take_census(c->gpus);
    bool finished = c->job->outcome.ending == JM_ENDING_COMPLETED;
    if (census.idle == 0 || !(finished || census.longest_idle >= START_SECONDS ||
                              census.most_used >= HEAD_START_SECONDS))
        return;
    enum jm_scope scope = census.idle == 1 ? JM_SCOPE_GPU : JM_SCOPE_JOB;
    struct jm_finding *finding = jm_findings_add(
        out, JM_CAUSE_GPU_IDLE, scope, census.longest_idle * census.idle_held / census.all_held);
    if (census.idle == 1) {
        jm_blame_gpu(finding, census.first);
        jm_tell_gpu(census.first, &finding->title);
        jm_buffer_add(&finding->title, " was left idle");
    } else {
        jm_finding_set_host(finding, census.one_host ? jm_json_text(census.first, "host") : NULL);
        jm_buffer_printf(&finding->title, "%zu of %zu GPUs were left idle", census.idle,
                         census.all);
    }
    jm_buffer_printf(&finding->evidence, "The job held %zu GPU%s, and for %s ", census.all,
                     jm_plural((double)census.all), jm_duration(census.longest_idle).text);
    jm_buffer_add(&finding->evidence,
                  census.none_opened ? "had no process on " : "ran next to nothing on ");
    if (census.idle > 1)
        jm_buffer_printf(&finding->evidence, "%zu of them, such as ", census.idle);
    jm_tell_gpu(census.first, &finding->evidence);
    jm_buffer_add_char(&finding->evidence, '.');
    jm_buffer_add(&finding->advice, advice_for(&census));
    jm_finding_add_series(finding, JM_SERIES_JOB_GPU "utilization_ratio");
}
