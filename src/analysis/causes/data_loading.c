/* Training steps that waited for their input. What is loaded up to the end of an attempt's first
 * step is start-up, and no stall. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/causes.h"
#include "base/text.h"

#define SERIES "jobmeter_step_data_seconds_total"
#define CPU_WAIT "jobmeter_cpu_wait_seconds_total"
#define MIN_STEPS 3
/* Even a loader that keeps up takes a few percent to hand its batches over. */
#define MIN_SHARE 0.08
/* One rank is to blame if it waited this many times as long as any other. */
#define APART 3.0

struct waits {
    double most, second;
    int32_t rank;
    size_t count;
};

static struct waits waits_by_rank(const struct jm_series_set *set)
{
    static const char prefix[] = SERIES "{rank=\"";
    struct waits waits = {.rank = -1};
    for (size_t i = 0; i < set->count; i++) {
        const struct jm_series *series = set->items[i];
        if (series->kind != JM_COUNTER || !jm_starts_with(series->key, prefix))
            continue;
        waits.count++;
        waits.second = fmax(waits.second, fmin(waits.most, series->total));
        if (series->total > waits.most) {
            waits.most = series->total;
            waits.rank = (int32_t)strtol(series->key + strlen(prefix), NULL, 10);
        }
    }
    return waits;
}

static bool is_stall(const struct jm_case *c, double seconds, const struct jm_input_waits *logged)
{
    return logged->steps >= MIN_STEPS && seconds >= MIN_SHARE * logged->stepping_seconds &&
           jm_is_costly(seconds, c->wall_seconds);
}

/* A job may have been short of CPUs only as it started, which stalls no step. */
static bool had_cpus(const struct jm_case *c, double seconds, const struct jm_input_waits *logged)
{
    struct jm_trace_curve curve;
    if (!jm_is_costly(c->job->usage.cpu_wait_seconds, c->wall_seconds) ||
        !jm_case_trace(c, CPU_WAIT, &curve))
        return false;
    double first = NAN, last = NAN;
    for (size_t i = 0; i < curve.count; i++) {
        if (curve.points[i].time >= logged->start_time &&
            curve.points[i].time <= logged->end_time) {
            first = fmin(first, curve.points[i].value);
            last = fmax(last, curve.points[i].value);
        }
    }
    jm_trace_curve_free(&curve);
    return (last - first) / fmax(1, (double)c->job->rank_count) < seconds / 2;
}

static void blame_rank(const struct jm_case *c, struct waits waits, struct jm_finding *finding)
{
    finding->scope = JM_SCOPE_RANK;
    finding->rank = waits.rank;
    for (size_t i = 0; i < c->job->rank_count; i++)
        if (c->job->ranks[i].rank == waits.rank)
            jm_finding_set_host(finding, c->job->ranks[i].host);
    jm_buffer_printf(&finding->title, "Rank %d waited for its input", waits.rank);
    jm_buffer_printf(&finding->evidence,
                     "Rank %d waited %s for data, and no other rank more than %s.", waits.rank,
                     jm_duration(waits.most).text, jm_duration(waits.second).text);
    jm_buffer_add(&finding->advice,
                  "Look at that rank's shard of the data, and at its host's disk and network.");
    jm_finding_add_series(finding, SERIES);
}

void jm_find_data_loading(const struct jm_case *c, struct jm_findings *out)
{
    if (!c->ledger || !c->goodput->has_steps)
        return;
    struct jm_input_waits logged = jm_ledger_input_waits(c->ledger);
    struct waits waits = waits_by_rank(&c->job->series);
    /* The ranks' counters include their start-up, which only the log tells apart. */
    double startup = c->goodput->badput_seconds[JM_BADPUT_DATA_LOADING_SYNC] - logged.seconds;
    bool one_rank = waits.count > 1 && waits.most > APART * waits.second;
    double seconds =
        one_rank ? waits.most - waits.second : fmax(logged.seconds, waits.most - startup);
    /* Rank 0's log says how much of its wait was start-up, such as building an index for all. */
    if (one_rank && waits.rank == 0)
        seconds = fmin(seconds, waits.most - startup);
    if (!is_stall(c, seconds, &logged))
        return;
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_DATA_LOADING, JM_SCOPE_STAGE, seconds);
    finding->start_time = logged.start_time;
    finding->end_time = logged.end_time;
    finding->ruled_out = (uint32_t)had_cpus(c, seconds, &logged) << JM_CAUSE_CPU_CONTENTION;
    if (one_rank) {
        blame_rank(c, waits, finding);
        return;
    }
    jm_buffer_add(&finding->title, "Training waited for its input");
    jm_buffer_printf(&finding->evidence,
                     "Steps waited for data for %s of their time: %s of every %s.",
                     jm_percent(fmin(1, seconds / logged.stepping_seconds)).text,
                     jm_duration(seconds / (double)logged.steps).text,
                     jm_duration(logged.stepping_seconds / (double)logged.steps).text);
    jm_buffer_add(
        &finding->advice,
        "Load batches ahead in more worker processes, or keep the data on a faster disk.");
    jm_finding_add_series(finding, "jobmeter_badput_seconds_total");
}
