/* Makes up an archive for the web page's benchmark. Usage: archives STATE JOBS RANKS TRACE_SECONDS
 *
 * It gets JOBS small jobs over the last 100 days, the job "wide" with RANKS ranks, and the job
 * "job", whose trace is that long. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "support/made_job.h"
#include "support/testing.h"
#include "support/traces.h"

#define RANKS_PER_HOST 8
#define DAY 86400.0
#define TRACE_SAMPLES_MAX 200000

static void make_small_jobs(const char *state_dir, int count, double now)
{
    uint64_t seed = 1;
    for (int i = 0; i < count; i++) {
        char text[64];
        double start = now - 4000 - 100 * DAY * i / (count + 100);
        double seconds = 10 + (double)random_below(&seed, 3000);
        struct jm_profile part = made_part(i + 1, "n1", start, start + seconds);
        snprintf(text, sizeof text, "solver --case %d", i % 500);
        jm_set_text(&part.command, text);
        jm_set_text(&part.user, i % 3 ? "ops" : "lab");
        double late = i % 10 == 0 ? 0.9 : 0.6;
        made_rank(&part, 0, 2, 0.6 * seconds, 0.35 * seconds);
        made_rank(&part, 1, 2, late * seconds, (0.95 - late) * seconds);
        snprintf(text, sizeof text, "small-%d", i);
        save_part(state_dir, text, &part);
    }
}

static void make_wide_job(const char *state_dir, int ranks, double now)
{
    for (int first = 0; first < ranks; first += RANKS_PER_HOST) {
        char host[32];
        snprintf(host, sizeof host, "n%d", first / RANKS_PER_HOST);
        struct jm_profile part = made_part(1, host, now - 3700, now - 100);
        for (int rank = first; rank < first + RANKS_PER_HOST && rank < ranks; rank++) {
            double compute = rank == ranks / 3 ? 3400 : 2400 + rank % 7;
            made_rank(&part, rank, ranks, compute, 3500 - compute);
        }
        save_part(state_dir, "wide", &part);
    }
}

/* Each of the 40 series changes in every sample, so a long trace fills its share of the folder. */
static void make_long_job(const char *state_dir, double seconds)
{
    static struct traced_part part;
    uint64_t seed = 2;
    part_open(&part, state_dir, "0000000000000001.n1", 1, JM_TRACE_JOB_BYTES);
    double step = ceil(seconds / TRACE_SAMPLES_MAX);
    for (int sample = 0; sample * step <= seconds; sample++) {
        double time = sample * step;
        *part_counter(&part, "jobmeter_cpu_seconds_total{mode=\"user\"}") +=
            step * (1.5 + sin(30 * time / seconds) / 2);
        jm_gauge_observe(part_gauge(&part, "jobmeter_rss_bytes"),
                         1e9 + (double)random_below(&seed, 100000000), TRACE_START + time);
        for (int i = 0; i < 38; i++) {
            char key[32];
            snprintf(key, sizeof key, "work_total{kind=\"%d\"}", i);
            *part_counter(&part, key) += (double)random_below(&seed, 1000);
        }
        part_capture(&part, time);
        if (sample % 100 == 0)
            assert_int_equal(part_append(&part), 0);
    }
    part_close(&part);
    part_free(&part);
    double start = TRACE_START - MADE_EPOCH;
    struct jm_profile profile = made_part(1, "n1", start, start + seconds);
    made_rank(&profile, 0, 0, seconds, 0);
    save_part(state_dir, TRACED_JOB, &profile);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    double now = jm_unix_seconds() - MADE_EPOCH;
    make_small_jobs(argv[1], atoi(argv[2]), now);
    make_wide_job(argv[1], atoi(argv[3]), now);
    make_long_job(argv[1], strtod(argv[4], NULL));
    return 0;
}
