#include "report/findings.h"

#include <math.h>

#include "analysis/causes.h"
#include "report/value.h"
#include "store/trace_read.h"

static bool read_trace(void *context, const char *metric, struct jm_trace_curve *out)
{
    return jm_trace_read(context, metric, out, NULL) == 0;
}

static struct jm_case case_of(const struct jm_job *job, const struct jm_training *training)
{
    struct jm_case c = {.job = job,
                        .wall_seconds = fmax(job->end_time - job->start_time, 0),
                        .running = job->outcome.ending == JM_ENDING_RUNNING};
    struct jm_ledger *ledger = training->ledger ? jm_job_ledger_get(training->ledger) : NULL;
    if (!ledger || !training->goodput)
        return c;
    c.ledger = ledger;
    c.goodput = &training->summary;
    c.log = &training->facts;
    /* A ledger spans every job that logged its name. */
    c.wall_seconds = fmax(c.wall_seconds, training->summary.elapsed_seconds);
    c.running |= job->attempt_count == 0 && training->running;
    return c;
}

int jm_put_causes(struct json_object *report, const struct jm_report_source *source,
                  const struct jm_job *job, const struct jm_training *training, double now)
{
    struct jm_trace_source traces = {.state_dir = source->state_dir, .job_id = source->job_id};
    struct jm_case c = case_of(job, training);
    c.job_id = source->job_id;
    c.now = now;
    c.gpus = jm_json_get(report, "gpus");
    c.read_trace = source->state_dir ? read_trace : NULL;
    c.context = &traces;
    struct jm_findings findings = {0};
    int rc = jm_causes_find(&c, &findings);
    jm_put_findings(jm_json_put_array(report, "findings"), &findings);
    struct json_object *unchecked = jm_json_put_array(report, "unchecked");
    jm_put_gaps(unchecked, job);
    jm_put_unchecked(unchecked, &findings);
    jm_findings_free(&findings);
    return rc;
}
