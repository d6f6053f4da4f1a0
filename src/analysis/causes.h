/* Why a job lost time. Each rule is a pure function in its own file under causes/, with one line in
 * causes/rules.h. It adds what it finds, and what it could not check, knowing nothing of the other
 * rules: causes/roots.c then lets symptoms give way to their roots. A running job is judged by the
 * same rules, on its totals so far. */
#ifndef JM_ANALYSIS_CAUSES_H
#define JM_ANALYSIS_CAUSES_H

#include "analysis/finding.h"
#include "analysis/job.h"
#include "analysis/ledger.h"
#include "formats/training_log.h"
#include "formats/units.h"
#include "metrics/trace_curve.h"

/* What a rule is given. */
struct jm_case {
    const char *job_id;
    double now;
    double wall_seconds; /* Of the job, or else of its ledger; 0 if it has neither. */
    bool running;

    /* Settled, and never NULL, though a job that only logged has no parts. It has its ranks, but
     * their `functions` only at JM_JOB_RANKS: a rule must not depend on those. */
    const struct jm_job *job;

    /* All three are NULL for a job that logged no events. */
    const struct jm_goodput *goodput;
    const struct jm_ledger *ledger; /* For jm_ledger_each_step(). */
    const struct jm_log_facts *log;

    struct json_object *gpus; /* The report's `gpus`, or NULL. Not to be changed. */

    /* May be NULL; see jm_case_trace(). */
    bool (*read_trace)(void *context, const char *metric, struct jm_trace_curve *out);
    void *context;
};

#define JM_RULE(name) void jm_find_##name(const struct jm_case *c, struct jm_findings *out);
#include "analysis/causes/rules.h"
#undef JM_RULE

/* Runs every rule and settles what they found. 0 or -ENOMEM; free `out` either way. */
int jm_causes_find(const struct jm_case *c, struct jm_findings *out);

/* Folds each symptom into its root, keeps one finding for each culprit, drops those that are not
 * costly, and sorts the rest, which then cost no more than `wall_seconds` together. */
void jm_findings_settle(struct jm_findings *findings, double wall_seconds);

/* Whether so much lost time is worth a finding. A rule asks this before it does costly work. */
bool jm_is_costly(double lost_seconds, double wall_seconds);

/* A higher bar, for losses of a kind that a healthy short job has a little of by chance. */
bool jm_is_beyond_noise(double lost_seconds, double wall_seconds);

/* A series of the whole job over time, as jm_trace_read() takes `metric`. It may read megabytes, so
 * ask only once totals show a cause. False if there is none; else free `out`. */
bool jm_case_trace(const struct jm_case *c, const char *metric, struct jm_trace_curve *out);

/* The total of one of the job's counters; NAN if there is none. */
double jm_case_total(const struct jm_case *c, const char *key);

/* How much a counter of the node or its cgroup rose during one part; 0 if it is not there. */
double jm_part_increase(const struct jm_job_part *part, const char *key);

#endif
