/* An attempt that ran out of time. */
#include <signal.h>
#include <string.h>

#include "analysis/causes/endings.h"

static void tell_limit(const struct jm_fate *fate, struct jm_buffer *out)
{
    if (fate->death && jm_death_signal(fate->death) == SIGXCPU) {
        jm_buffer_add(out, "It used up its CPU time (ulimit -t)");
    } else if (fate->death ||
               (!fate->stop && fate->asked && strcmp(fate->asked->sender, "timeout") == 0)) {
        jm_buffer_add(out, "The timeout command ended it");
    } else {
        jm_buffer_printf(out, "%s ended it at its time limit",
                         fate->stop && fate->stop->by[0] ? fate->stop->by : "The scheduler");
        if (fate->limit_seconds > 0)
            jm_buffer_printf(out, " of %s", jm_duration(fate->limit_seconds).text);
        jm_buffer_add_char(out, ',');
    }
}

static void add(const struct jm_case *c, const struct jm_mishap *told, struct jm_findings *out)
{
    struct jm_finding *finding = jm_add_mishap(c, told, JM_CAUSE_TIME_LIMIT, JM_SCOPE_JOB, out);
    finding->rank = -1;
    jm_buffer_add(&finding->title, "The job reached its time limit");
    tell_limit(&told->fate, &finding->evidence);
    jm_buffer_add_char(&finding->evidence, ' ');
    jm_tell_when(c, told, &finding->evidence);
    jm_buffer_add_char(&finding->evidence, '.');
    jm_tell_cost(c, told, finding);

    const struct jm_goodput *goodput = c->goodput;
    if (finding->decisive && goodput && goodput->total_steps > goodput->step &&
        goodput->ideal_step_seconds > 0)
        jm_buffer_printf(
            &finding->advice, "Ask for at least %s more: it had reached step %s of %s.",
            jm_duration((double)(goodput->total_steps - goodput->step) *
                        goodput->ideal_step_seconds)
                .text,
            jm_amount((double)goodput->step).text, jm_amount((double)goodput->total_steps).text);
    else
        jm_buffer_add(
            &finding->advice,
            "Ask for more time, or save a checkpoint just before the limit and resume from it.");
}

void jm_find_time_limit(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_TIME_LIMIT, add, out);
}
