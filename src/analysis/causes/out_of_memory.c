/* An attempt that the kernel or a scheduler ended for want of memory. */
#include <math.h>
#include <signal.h>

#include "analysis/causes/endings.h"

/* Below this share of the limit, something else had the memory, or it went between two samples. */
#define OWN_SHARE 0.5

static void tell_source(const struct jm_fate *fate, struct jm_buffer *out)
{
    double kills = fate->part->end.oom_kills;
    if (fate->stop)
        jm_buffer_printf(out, "%s ended it for want of memory%s%s.",
                         fate->stop->by[0] ? fate->stop->by : "The scheduler",
                         fate->stop->detail[0] ? ": " : "", fate->stop->detail);
    else if (kills > 0)
        jm_buffer_printf(out, "The kernel killed %s process%s of its cgroup for want of memory.",
                         jm_amount(kills).text, kills == 1 ? "" : "es");
    else
        jm_buffer_add(out, "No OOM kill is on record, but its memory was full.");
}

static void add(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_findings *out)
{
    const struct jm_job_part *part = mishap->fate.part;
    struct jm_finding *finding =
        jm_add_mishap(c, mishap, JM_CAUSE_OUT_OF_MEMORY,
                      jm_mishap_rank(mishap) >= 0 ? JM_SCOPE_RANK : JM_SCOPE_HOST, out);
    jm_tell_who(mishap, &finding->title);
    jm_buffer_add(&finding->title, " ran out of memory");
    if (mishap->fate.death) {
        jm_tell_death(c, mishap, &finding->evidence);
        jm_buffer_add_char(&finding->evidence, ' ');
    }
    tell_source(&mishap->fate, &finding->evidence);
    bool allotted = part->allotted.memory_bytes > 0;
    double room = fmin(part->allotted.memory_bytes, part->machine.memory_bytes);
    if (part->peak_rss_bytes > 0 && room > 0)
        jm_buffer_printf(&finding->evidence,
                         " The job's processes there peaked at %s of the %s %s.",
                         jm_bytes(part->peak_rss_bytes).text, jm_bytes(room).text,
                         allotted ? "allotted" : "that the node has");
    jm_tell_cost(c, mishap, finding);
    if (part->peak_rss_bytes < OWN_SHARE * room)
        jm_buffer_add(
            &finding->advice,
            "Look for what else took memory there, such as files in /dev/shm, or ask for more.");
    else
        jm_buffer_printf(
            &finding->advice, "%s, or run fewer ranks or smaller batches on each node.",
            allotted || mishap->fate.stop ? "Ask for more memory" : "Use a node with more memory");
    jm_finding_add_series(finding, JM_SERIES_RSS);
}

static void note_doubt(const struct jm_case *c, const struct jm_mishap *mishap,
                       struct jm_findings *out)
{
    (void)c;
    const struct jm_death *death = mishap->fate.death;
    if (jm_death_signal(death) == SIGKILL && !death->pod && isnan(mishap->fate.part->end.oom_kills))
        jm_findings_add_unchecked(out, "OOM kills", "no cgroup counted them");
}

void jm_find_out_of_memory(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_OUT_OF_MEMORY, add, out);
    jm_each_mishap(c, JM_FATE_FAILED, note_doubt, out);
}
