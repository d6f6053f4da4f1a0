/* An attempt that had to give up its nodes. */
#include "analysis/causes/endings.h"

static const char *deed(const struct jm_stop *stop)
{
    if (!stop)
        return "stopped from outside";
    return stop->reason == JM_STOP_REQUEUED  ? "requeued"
           : stop->reason == JM_STOP_EVICTED ? "evicted"
                                             : "preempted";
}

static void add(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_findings *out)
{
    const struct jm_stop *stop = mishap->fate.stop;
    struct jm_finding *finding = jm_add_mishap(c, mishap, JM_CAUSE_PREEMPTED, JM_SCOPE_JOB, out);
    struct jm_buffer *evidence = &finding->evidence;
    jm_buffer_printf(&finding->title, "The job was %s", deed(stop));
    if (stop)
        jm_buffer_printf(evidence, "%s %s it ", stop->by[0] ? stop->by : "The scheduler",
                         deed(stop));
    else
        jm_buffer_add(evidence, "It was sent SIGTERM ");
    if (mishap->fate.part && mishap->fate.part->host)
        jm_buffer_printf(evidence, "from %s ", mishap->fate.part->host);
    jm_tell_when(c, mishap, evidence);
    if (!stop)
        jm_buffer_add(evidence,
                      " and started again, as in a preemption; no scheduler gave a reason");
    else if (stop->detail[0])
        jm_buffer_printf(evidence, ": %s", stop->detail);
    jm_buffer_add_char(evidence, '.');
    jm_tell_cost(c, mishap, finding);
    jm_buffer_add(
        &finding->advice,
        mishap->attempt->outcome.ending == JM_ENDING_COMPLETED
            ? "Use a queue or priority that is not preempted."
            : "Save a checkpoint on SIGTERM, or use a queue or priority that is not preempted.");
}

void jm_find_preempted(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_PREEMPTED, add, out);
}
