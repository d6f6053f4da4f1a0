#include "analysis/causes/checkpoints.h"

#include <math.h>

/* The loss is flat around the best interval, and a few failures say little about their rate. */
#define MIN_FACTOR 2.0

double jm_best_interval(struct jm_failure_model model)
{
    double x = model.save / (2 * model.between_failures);
    if (x >= 1)
        return model.between_failures;
    return sqrt(2 * model.save * model.between_failures) * (1 + sqrt(x) / 3 + x / 9) - model.save;
}

double jm_expected_stretch(struct jm_failure_model model, double interval)
{
    double mean = model.between_failures;
    return mean * exp(model.restart / mean) * expm1((interval + model.save) / mean) / interval;
}

/* A job that saves and stops when it is told to has not failed. */
static uint64_t count_failures(const struct jm_goodput *goodput)
{
    uint64_t failures = goodput->disruptions;
    for (size_t i = 0; i + 1 < goodput->attempt_count && failures > 0; i++)
        failures -= goodput->attempts[i].ended_cleanly && goodput->attempts[i].redone_steps == 0;
    return failures;
}

/* What came after the last save is no whole interval. */
static double unsaved_work(const struct jm_case *c, double work)
{
    struct jm_ledger_break last;
    bool known = jm_ledger_break_at(c->ledger, c->goodput->end_time, &last) && !last.restarted;
    return known && last.redone_seconds < work / 2 ? last.redone_seconds : 0;
}

struct jm_checkpoint_plan jm_checkpoint_plan(const struct jm_case *c)
{
    const struct jm_goodput *goodput = c->goodput;
    if (!goodput || !goodput->has_steps || goodput->checkpoint_saves == 0)
        return (struct jm_checkpoint_plan){0};
    const double *badput = goodput->badput_seconds;
    double saving = badput[JM_BADPUT_CHECKPOINT_SAVE], wasted = badput[JM_BADPUT_WASTED_PROGRESS];
    double work = goodput->productive_seconds + badput[JM_BADPUT_DATA_LOADING_SYNC];
    double saves = (double)goodput->checkpoint_saves;
    struct jm_checkpoint_plan plan = {.failures = count_failures(goodput),
                                      .interval = (work - unsaved_work(c, work)) / saves};
    double failures = fmax(1, (double)plan.failures);
    double up = goodput->elapsed_seconds - badput[JM_BADPUT_INFRASTRUCTURE_RECOVERY];
    plan.model = (struct jm_failure_model){
        saving / saves, plan.failures ? badput[JM_BADPUT_CHECKPOINT_RESTORE] / failures : 0,
        up / failures};
    if (!(saving > 0 && work > 0 && up > 0))
        return (struct jm_checkpoint_plan){0};
    plan.best_interval = jm_best_interval(plan.model);

    double best = jm_expected_stretch(plan.model, plan.best_interval);
    double expected = work * (jm_expected_stretch(plan.model, plan.interval) - best);
    double share = plan.best_interval / plan.interval, spared = saving * (1 - 1 / share);
    /* Where saves were too rare, the work that was in fact lost is known, and each failure would
     * still have lost half an interval. The model then only tells that from bad luck. */
    plan.saved_seconds =
        share < 1 ? spared + wasted - failures * plan.best_interval / 2 : fmin(expected, spared);
    /* One save can be too few, but never too many. */
    if (fmax(saves > 1 ? share : 0, 1 / share) < MIN_FACTOR ||
        !jm_is_costly(fmin(expected, plan.saved_seconds), c->wall_seconds))
        return (struct jm_checkpoint_plan){0};
    plan.rescued_share = share < 1 ? plan.saved_seconds / wasted : 0;
    return plan;
}
