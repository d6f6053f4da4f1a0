#include "analysis/probes/health.h"

#include <math.h>

#include "base/array.h"

/* A slow check passes the median by each of these. */
#define SLOW_FACTOR 1.5
#define SLOW_SECONDS 0.03
#define SLOW_DEVIATIONS 6 /* Median absolute ones: about four standard deviations. */

/* Once the baseline is full it takes a check this seldom, so that it cannot creep after a service
 * that slows over minutes. */
#define KEEP_EVERY_SECONDS 30

enum {
    FAILED_OF_LAST_5 = 3,
    SLOW_OF_LAST_6 = 5,
    CLEAN_IN_A_ROW = 5,
};

double jm_low_median(const double *values, size_t count)
{
    double sorted[JM_PROBE_BASELINE_CHECKS];
    size_t known = 0;
    for (size_t i = 0; i < count && known < JM_COUNT(sorted); i++) {
        if (isnan(values[i]))
            continue;
        size_t at = known++;
        for (; at > 0 && sorted[at - 1] > values[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = values[i];
    }
    return known ? sorted[(known - 1) / 2] : NAN;
}

void jm_probe_health_init(struct jm_probe_health *health)
{
    *health = (struct jm_probe_health){.limit_seconds = NAN,
                                       .relearn_seconds = INFINITY,
                                       .baseline_seconds = NAN,
                                       .threshold_seconds = NAN,
                                       .trouble_time = NAN,
                                       .slow_seconds = NAN};
}

void jm_probe_health_resume(struct jm_probe_health *health, enum jm_probe_state state, double since,
                            double baseline_seconds, double threshold_seconds)
{
    health->state = state;
    health->trouble_time = since;
    health->baseline_seconds = baseline_seconds;
    health->threshold_seconds = threshold_seconds;
    *(state == JM_PROBE_SLOW ? &health->slow : &health->failed) = 1;
}

static void learn(struct jm_probe_health *health, double time, double seconds)
{
    size_t room = JM_COUNT(health->kept);
    if (health->kept_count >= room && time - health->kept_time < KEEP_EVERY_SECONDS)
        return;
    health->kept[health->kept_count++ % room] = seconds;
    health->kept_time = time;
    size_t count = health->kept_count < room ? health->kept_count : room;
    if (count < JM_PROBE_LEARNING_CHECKS)
        return;
    double median = jm_low_median(health->kept, count), deviations[JM_COUNT(health->kept)];
    for (size_t i = 0; i < count; i++)
        deviations[i] = fabs(health->kept[i] - median);
    double spread = SLOW_DEVIATIONS * jm_low_median(deviations, count);
    health->baseline_seconds = median;
    health->threshold_seconds = fmax(median * SLOW_FACTOR, median + fmax(spread, SLOW_SECONDS));
}

static void note_slow(struct jm_probe_health *health, double seconds)
{
    size_t room = JM_COUNT(health->slow_checks);
    health->slow_checks[health->slow_count++ % room] = seconds;
    health->slow_seconds =
        jm_low_median(health->slow_checks, health->slow_count < room ? health->slow_count : room);
    health->delay_seconds += seconds - fmin(health->baseline_seconds, health->threshold_seconds);
}

static int among_last(uint32_t bits, int count)
{
    return __builtin_popcount(bits & ((1U << count) - 1));
}

static enum jm_probe_state next_state(const struct jm_probe_health *health)
{
    if (among_last(health->failed, 5) >= FAILED_OF_LAST_5 ||
        (health->state == JM_PROBE_FAILING && among_last(health->failed, CLEAN_IN_A_ROW) > 0))
        return JM_PROBE_FAILING;
    if (among_last(health->slow, 6) >= SLOW_OF_LAST_6 ||
        (health->state == JM_PROBE_SLOW &&
         among_last(health->slow | health->failed, CLEAN_IN_A_ROW) > 0))
        return JM_PROBE_SLOW;
    return JM_PROBE_OK;
}

static void forget_trouble(struct jm_probe_health *health)
{
    health->trouble_time = NAN;
    health->delay_seconds = 0;
    health->slow_count = 0;
}

bool jm_probe_health_take(struct jm_probe_health *health, double time, double seconds, bool failed)
{
    bool fixed = !isnan(health->limit_seconds);
    health->relearnt = health->state == JM_PROBE_SLOW && !fixed &&
                       time - health->trouble_time >= health->relearn_seconds;
    if (health->relearnt) {
        health->state = JM_PROBE_OK;
        health->baseline_seconds = health->threshold_seconds = NAN;
        health->kept_count = health->slow = 0;
        forget_trouble(health);
    }
    if (fixed)
        health->threshold_seconds = health->limit_seconds;
    bool slow = !failed && seconds > health->threshold_seconds, good = !failed && !slow;
    health->failed = health->failed << 1 | failed;
    health->slow = health->slow << 1 | slow;
    if (slow)
        note_slow(health, seconds);
    if (!good && isnan(health->trouble_time))
        health->trouble_time = time;
    health->state = next_state(health);
    if (good && health->state == JM_PROBE_OK) {
        learn(health, time, seconds);
        if (among_last(health->slow | health->failed, 3) == 0)
            forget_trouble(health);
    }
    if (fixed)
        health->threshold_seconds = health->limit_seconds;
    return good;
}

const char *jm_probe_health_name(const struct jm_probe_health *health)
{
    return health->state == JM_PROBE_FAILING  ? "failing"
           : health->state == JM_PROBE_SLOW   ? "slow"
           : isnan(health->threshold_seconds) ? "learning"
                                              : "ok";
}
