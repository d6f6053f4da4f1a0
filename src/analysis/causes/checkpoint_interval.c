/* Saves so often that saving costs more than failures would, or so rarely that failures do. */
#include <math.h>

#include "analysis/causes/checkpoints.h"

static void tell_failures(const struct jm_case *c, const struct jm_checkpoint_plan *plan,
                          struct jm_buffer *out)
{
    struct jm_figure between = jm_duration(plan->model.between_failures);
    struct jm_figure twice = jm_duration(c->goodput->badput_seconds[JM_BADPUT_WASTED_PROGRESS]);
    if (plan->failures == 0)
        jm_buffer_printf(out, " It has not failed in %s.", between.text);
    else if (plan->failures == 1)
        jm_buffer_printf(out, " It failed once in %s, and did %s of work twice.", between.text,
                         twice.text);
    else
        jm_buffer_printf(out, " It failed %s times, once in %s, and did %s of work twice.",
                         jm_amount((double)plan->failures).text, between.text, twice.text);
}

void jm_find_checkpoint_interval(const struct jm_case *c, struct jm_findings *out)
{
    struct jm_checkpoint_plan plan = jm_checkpoint_plan(c);
    if (!(plan.saved_seconds > 0)) {
        if (c->goodput && c->goodput->checkpoint_saves == 0 &&
            jm_is_costly(c->goodput->badput_seconds[JM_BADPUT_WASTED_PROGRESS], c->wall_seconds))
            jm_findings_add_unchecked(out, "the checkpoint interval", "no save is on record");
        return;
    }
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_CHECKPOINT_INTERVAL, JM_SCOPE_JOB, plan.saved_seconds);
    jm_buffer_printf(&finding->title, "Checkpoints were too %s",
                     plan.interval < plan.best_interval ? "frequent" : "rare");
    jm_buffer_printf(&finding->evidence,
                     "It saved %s time%s, after every %s of work, and a save held it up for %s.",
                     jm_amount((double)c->goodput->checkpoint_saves).text,
                     jm_plural((double)c->goodput->checkpoint_saves),
                     jm_duration(plan.interval).text, jm_duration(plan.model.save).text);
    tell_failures(c, &plan, &finding->evidence);

    double steps = fmax(1, round(plan.best_interval / c->goodput->ideal_step_seconds));
    bool has_steps = c->goodput->ideal_step_seconds > 0;
    jm_buffer_printf(&finding->advice, "Save every %s", jm_duration(plan.best_interval).text);
    if (has_steps)
        jm_buffer_printf(&finding->advice, " (%s step%s)", jm_amount(steps).text, jm_plural(steps));
    jm_buffer_printf(&finding->advice, "%s, which would have saved %s.",
                     plan.failures ? "" : " or less often", jm_duration(plan.saved_seconds).text);
    jm_finding_add_series(finding, "jobmeter_badput_seconds_total");

    struct json_object *details = finding->details = json_object_new_object();
    jm_json_put_seconds(details, "interval_seconds", plan.interval);
    jm_json_put_seconds(details, "best_interval_seconds", plan.best_interval);
    jm_json_put_number(details, "best_interval_steps", has_steps ? steps : NAN);
    jm_json_put_seconds(details, "save_seconds", plan.model.save);
    jm_json_put_number(details, "failures", (double)plan.failures);
    jm_json_put_seconds(details, "seconds_between_failures",
                        plan.failures ? plan.model.between_failures : NAN);
}
