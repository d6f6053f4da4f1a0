/* A node that went silent while the others went on, or that its scheduler gave up. */
#include "analysis/causes/endings.h"

static void tell_scheduler(const struct jm_stop *stop, struct jm_buffer *out)
{
    jm_buffer_printf(out, "%s ended the job because a node failed%s%s",
                     stop->by[0] ? stop->by : "The scheduler", stop->detail[0] ? ": " : "",
                     stop->detail);
}

static void add_host(const struct jm_case *c, const struct jm_mishap *mishap,
                     struct jm_findings *out)
{
    const struct jm_job_part *part = mishap->fate.part;
    const char *host = part->host ? part->host : "A node";
    struct jm_finding *finding = jm_add_mishap(c, mishap, JM_CAUSE_NODE_LOST, JM_SCOPE_HOST, out);
    jm_buffer_printf(&finding->title, "%s was lost", host);
    jm_buffer_printf(&finding->evidence, "%s was last heard of ", host);
    jm_tell_when(c, mishap, &finding->evidence);
    if (part->end.stop.reason == JM_STOP_NODE_LOST) {
        jm_buffer_add(&finding->evidence, ". ");
        tell_scheduler(&part->end.stop, &finding->evidence);
    } else if (!part->silent && !part->end.unheard) {
        jm_buffer_add(&finding->evidence,
                      ", when the job's processes there were killed all at once");
    } else {
        jm_buffer_add(&finding->evidence,
                      ", with its processes still running, while other nodes went on reporting");
    }
    jm_buffer_add_char(&finding->evidence, '.');
    jm_tell_cost(c, mishap, finding);
    jm_buffer_printf(&finding->advice, "Have %s checked, and leave it out until then.", host);
}

static void add_unnamed(const struct jm_case *c, const struct jm_mishap *mishap,
                        struct jm_findings *out)
{
    struct jm_finding *finding =
        jm_add_mishap(c, mishap, JM_CAUSE_NODE_LOST, JM_SCOPE_UNKNOWN, out);
    jm_buffer_add(&finding->title,
                  mishap->fate.stop ? "A node failed" : "The job vanished from its nodes");
    if (mishap->fate.stop)
        tell_scheduler(mishap->fate.stop, &finding->evidence);
    else
        jm_buffer_add(&finding->evidence,
                      "Every process, jobmeter's too, was gone with no warning");
    jm_buffer_add(&finding->evidence, ", ");
    jm_tell_when(c, mishap, &finding->evidence);
    jm_buffer_add_char(&finding->evidence, '.');
    jm_tell_cost(c, mishap, finding);
    jm_buffer_add(&finding->advice, "Look in the scheduler's log for a node that failed then.");
}

static bool is_lost_in(const struct jm_case *c, const struct jm_job_part *part,
                       const struct jm_job_attempt *attempt)
{
    return part->end.lost && &c->job->attempts[part->launch->attempt] == attempt;
}

static void add(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_findings *out)
{
    const struct jm_job_part *parts = c->job->parts;
    struct jm_mishap each = *mishap;
    for (size_t i = 0; i < c->job->part_count; i++)
        each.shared_by += is_lost_in(c, &parts[i], mishap->attempt);
    if (each.shared_by == 0)
        add_unnamed(c, mishap, out);
    for (size_t i = 0; i < c->job->part_count; i++) {
        if (is_lost_in(c, &parts[i], mishap->attempt)) {
            each.fate.part = &parts[i];
            each.fate.time = parts[i].end_time;
            add_host(c, &each, out);
        }
    }
}

void jm_find_node_lost(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_NODE_LOST, add, out);
}
