/* Seeded families of signals. PERIOD_TRIALS=2000 in the environment prints each family's score. */
#include "analysis/period.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "support/testing.h"

struct maker {
    uint64_t seed;
    struct jm_signal signal;
};

static double between(struct maker *m, double low, double high)
{
    return low + (high - low) * ((double)(random_next(&m->seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(struct maker *m)
{
    double radius = sqrt(-2 * log(between(m, 0, 1)));
    return radius * cos(between(m, 0, 2 * M_PI));
}

static void put(struct maker *m, double time, double value)
{
    assert_int_equal(jm_signal_add(&m->signal, time, value), 0);
}

static void burst(struct maker *m, double start, double length, double height)
{
    put(m, start, height);
    put(m, start + length, 0);
}

/* Each family returns its period, or 0. */
static double bursts(struct maker *m, int count, double drift, double duty)
{
    double period = exp(between(m, -3, 8)), first = between(m, 0, 100), at = first, last = at;
    for (int i = 0; i < count; i++, at += period * (1 + between(m, -drift, drift)))
        burst(m, last = at, period * duty * between(m, 0.8, 1), between(m, 1, 3) * 1e9);
    return (last - first) / (count - 1);
}

static double short_bursts(struct maker *m)
{
    return bursts(m, (int)between(m, 6, 200), 0.03, exp(between(m, -12, -2)));
}

static double four_bursts(struct maker *m)
{
    return bursts(m, 4, 0.01, between(m, 0.01, 0.2));
}

static double drifting_bursts(struct maker *m)
{
    return bursts(m, (int)between(m, 12, 60), 0.2, between(m, 0.01, 0.7));
}

static double missed_and_extra_bursts(struct maker *m)
{
    double period = between(m, 5, 50);
    int count = (int)between(m, 15, 40), missed = (int)between(m, 1, 7), extra = missed + 5;
    burst(m, 0, period / 3, 1000);
    for (int i = 1; i < count; i++) {
        if (i != missed)
            burst(m, period * (i + 0.6 + between(m, -0.02, 0.02)), period / 20, 1);
        if (i == extra)
            burst(m, period * (i + between(m, 0.8, 1.4)), period / 20, 1);
    }
    return period;
}

static double logs_and_checkpoints(struct maker *m)
{
    int every = (int)between(m, 4, 30), count = every * (int)between(m, 5, 20);
    for (int i = 0; i < count; i++)
        burst(m, i, 0.1, i % every == 2 ? 100 : between(m, 1, 2));
    return every;
}

static double clustered_bursts(struct maker *m)
{
    double period = between(m, 20, 100);
    for (int i = (int)between(m, 6, 20), j = 0; j < i * 5; j++)
        burst(m, period * floor(j / 5.0) + period * 0.04 * (j % 5), period / 100, between(m, 1, 2));
    return period;
}

struct shape {
    double period, cycles, duty, noise, trend; /* A duty of 0 is a sine. */
};

static double sampled(struct maker *m, struct shape s)
{
    double shift = between(m, 0, 1), count = s.period * s.cycles;
    for (int i = 0; i < count; i++) {
        double from = i / s.period + shift, to = (i + 1) / s.period + shift;
        double on = (floor(to) - floor(from)) * s.duty + fmin(fmod(to, 1), s.duty) -
                    fmin(fmod(from, 1), s.duty);
        double value = s.duty > 0 ? on * s.period : sin(2 * M_PI * from);
        put(m, 1.79e9 + i, value + s.noise * normal(m) + s.trend * i / count);
    }
    return s.period;
}

static double sine(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 8, 100), between(m, 4, 30), 0, 0.05, 0});
}

static double sine_in_noise(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 30, 100), between(m, 10, 40), 0, 1, 0});
}

static double sine_on_a_trend(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 20, 100), between(m, 6, 30), 0, 0.2, 20});
}

static double job_trace(struct maker *m)
{
    double period = between(m, 3, 12);
    return sampled(m,
                   (struct shape){period, between(m, 7, 20), between(m, 0.05, 1) / period, 0, 0});
}

static double dips(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 20, 100), between(m, 7, 30), 0.9, 0.05, 0});
}

static double bursts_in_noise(struct maker *m)
{
    double duty = between(m, 0.05, 0.5);
    return sampled(m, (struct shape){between(m, 30, 200), between(m, 8, 30), duty, 0.25, 0});
}

static double bursts_on_a_trend(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 30, 200), between(m, 7, 30), 0.05, 0.05, 5});
}

static double few_cycles(struct maker *m)
{
    return sampled(m, (struct shape){between(m, 30, 80), between(m, 3.5, 6), 0.35, 0.05, 0});
}

static double bursts_after_a_long_wait(struct maker *m)
{
    put(m, -between(m, 100, 3000), 0);
    for (int i = 0; i < 10; i++)
        burst(m, 20 * i + between(m, 0, 1), 1, 1);
    return 20;
}

static double two_sines(struct maker *m)
{
    double strong = between(m, 10, 60),
           weak = strong * exp(between(m, 0.5, 1.5) * (m->seed & 8 ? 1 : -1));
    for (int i = 0; i < 2000; i++)
        put(m, i, 2 + sin(2 * M_PI * i / strong) + 0.4 * sin(2 * M_PI * i / weak));
    return strong;
}

static double random_bursts(struct maker *m)
{
    double length = exp(between(m, -6, -1)), at = 0;
    for (int i = (int)exp(between(m, 1.5, 6)); i > 0; i--, at += length - log(between(m, 0, 1)))
        burst(m, at, length, between(m, 1, 3));
    return 0;
}

static double uneven_bursts(struct maker *m)
{
    double at = 0;
    for (int i = (int)between(m, 10, 60); i > 0; i--, at += between(m, 5, 60))
        burst(m, at, 1, 1);
    return 0;
}

static double sampled_random_bursts(struct maker *m)
{
    double rate = exp(between(m, -4, -1));
    for (int i = 0, count = (int)exp(between(m, 3, 8)); i < count; i++)
        put(m, i, between(m, 0, 1) < rate ? between(m, 1, 2) : 0);
    return 0;
}

static double wander(struct maker *m, double memory, double trend)
{
    double value = 0;
    for (int i = 0, count = (int)exp(between(m, 3, 8)); i < count; i++)
        put(m, i, (value = memory * value + normal(m)) + trend * i / count);
    return 0;
}

static double noise(struct maker *m)
{
    return wander(m, 0, 0);
}

static double slow_noise(struct maker *m)
{
    return wander(m, between(m, 0.5, 0.99), 0);
}

static double random_walk(struct maker *m)
{
    return wander(m, 1, 0);
}

static double noisy_trend(struct maker *m)
{
    return wander(m, 0, exp(between(m, 0, 6)));
}

static double rounded_ramp(struct maker *m)
{
    double rise = between(m, 5, 60) * (m->seed & 8 ? 1 : -1);
    for (int i = 0, count = (int)between(m, 100, 2000); i < count; i++)
        put(m, i, round(rise * i / count));
    return 0;
}

static double curves(struct maker *m)
{
    int kind = (int)between(m, 0, 6), count = (int)exp(between(m, 3, 9));
    double rate = between(m, 2, 30), at = between(m, 0.1, 0.9);
    for (int i = 0; i < count; i++) {
        double x = (double)i / count, values[] = {x,
                                                  exp(rate * x),
                                                  log1p(i),
                                                  x > at,
                                                  exp(-pow(rate * (x - at), 2)),
                                                  fabs(x - at) < 0.05};
        put(m, i, (float)values[kind]);
    }
    return 0;
}

static struct jm_period find(struct maker *m)
{
    struct jm_period period;
    assert_int_equal(jm_period_find(&m->signal, &period, NULL), 0);
    free(m->signal.points);
    m->signal = (struct jm_signal){0};
    return period;
}

#define FAMILY(name) \
    {                \
#name, name  \
    }
/* A family's place is its seed, so add at the end. */
static const struct {
    const char *name;
    double (*make)(struct maker *m);
} families[] = {
    FAMILY(short_bursts),
    FAMILY(four_bursts),
    FAMILY(drifting_bursts),
    FAMILY(missed_and_extra_bursts),
    FAMILY(logs_and_checkpoints),
    FAMILY(clustered_bursts),
    FAMILY(sine),
    FAMILY(sine_in_noise),
    FAMILY(sine_on_a_trend),
    FAMILY(job_trace),
    FAMILY(dips),
    FAMILY(bursts_in_noise),
    FAMILY(bursts_on_a_trend),
    FAMILY(two_sines),
    FAMILY(random_bursts),
    FAMILY(uneven_bursts),
    FAMILY(sampled_random_bursts),
    FAMILY(noise),
    FAMILY(slow_noise),
    FAMILY(random_walk),
    FAMILY(noisy_trend),
    FAMILY(curves),
    FAMILY(few_cycles),
    FAMILY(bursts_after_a_long_wait),
    FAMILY(rounded_ramp),
};

static void test_families_come_out_right(void **state)
{
    (void)state;
    const char *asked = getenv("PERIOD_TRIALS");
    long trials = asked ? strtol(asked, NULL, 10) : 20, worst = 0;
    for (size_t i = 0; i < JM_COUNT(families); i++) {
        struct maker m = {.seed = 1000 + i};
        long wrong = 0, missed = 0;
        for (long trial = 0; trial < trials; trial++) {
            double truth = families[i].make(&m);
            size_t count = m.signal.count;
            struct jm_period period = find(&m);
            bool is_wrong = period.periodic && !(fabs(period.seconds - truth) <= 0.03 * truth);
            if (is_wrong && wrong < 3)
                print_message("  %zu points: %g, not %g, at confidence %.2f with %zu phases\n",
                              count, period.seconds, truth, period.confidence, period.phase_count);
            wrong += is_wrong;
            missed += !period.periodic && truth > 0;
            assert_true(period.confidence >= 0 && period.confidence <= 1);
            assert_true(!period.periodic || period.next_phase_time > period.covered.end);
            free(period.phases);
        }
        if (asked || wrong + missed > 0)
            print_message("%s: %ld wrong and %ld missed\n", families[i].name, wrong, missed);
        worst = wrong + missed > worst ? wrong + missed : worst;
    }
    assert_in_range(worst, 0, trials / 20);
}

static void test_phases_and_the_next_one(void **state)
{
    (void)state;
    struct maker m = {0};
    for (int i = 0; i < 6; i++)
        burst(&m, 7 + 30 * i, 2, 5);
    put(&m, 170, 0);
    struct jm_period period = find(&m);
    assert_near(period.seconds, 30, 0.01);
    assert_near(period.next_phase_time, 187, 0.05);
    assert_near(period.confidence, 1, 0.01);
    assert_int_equal(period.phase_count, 6);
    assert_near(period.phases[2].start, 67, 0.02);
    assert_near(period.phases[2].end, 69, 0.02);
    free(period.phases);
}

static void test_long_signals_keep_short_and_long_periods(void **state)
{
    (void)state;
    static const double periods[] = {3, 10, 61, 700, 40000};
    for (size_t i = 0; i < 2 * JM_COUNT(periods); i++) {
        struct maker m = {.seed = i + 1};
        double truth = periods[i / 2];
        sampled(&m, (struct shape){truth, 4e5 / truth, i % 2 ? 0.3 : 0, 0, 0});
        struct jm_period period = find(&m);
        assert_near(period.seconds, truth, 0.01 * truth);
        free(period.phases);
    }
}

static void test_a_counter_with_a_gap_is_read_as_its_rate(void **state)
{
    (void)state;
    struct jm_trace_point points[100];
    for (int i = 0; i < 100; i++)
        points[i] = (struct jm_trace_point){.time = i, .value = i == 40 ? NAN : floor(i / 8.0)};
    struct maker m = {0};
    jm_signal_from_curve(&(struct jm_trace_curve){.points = points, .count = 100}, &m.signal);
    struct jm_period period = find(&m);
    assert_near(period.seconds, 8, 0.01);
    assert_near(period.next_phase_time, 103, 0.1);
    free(period.phases);
}

static void test_a_job_that_starts_by_reading_and_ends_with_a_phase(void **state)
{
    (void)state;
    static const struct {
        int period, phases, first;
        double loaded;
    } jobs[] = {{4, 5, 5, 0}, {5, 4, 6, 0}, {2, 10, 3, 0.3}, {3, 8, 4, 2}};
    for (size_t i = 0; i < JM_COUNT(jobs); i++) {
        struct maker m = {0};
        int last = jobs[i].first + jobs[i].period * (jobs[i].phases - 1);
        put(&m, 0, jobs[i].loaded);
        for (int at = 1; at < last - 1; at++)
            put(&m, at, at >= jobs[i].first && (at - jobs[i].first) % jobs[i].period == 0);
        put(&m, last - 1, 0.9);
        put(&m, last + 0.1, NAN);
        struct jm_period period = find(&m);
        assert_near(period.seconds, jobs[i].period, 0.03 * jobs[i].period);
        free(period.phases);
    }
}

static void test_odd_signals_are_not_periodic(void **state)
{
    (void)state;
    static const double odd[] = {0, 1e-310, -1e308, 1e308, NAN, 1};
    struct maker m = {.seed = 5};
    for (int trial = 0; trial < 200; trial++) {
        double time = trial % 3 ? 0 : 1e15;
        for (uint64_t left = random_below(&m.seed, 7); left > 0; left--)
            put(&m, time += exp(between(&m, -40, 40)), odd[random_below(&m.seed, JM_COUNT(odd))]);
        struct jm_period period = find(&m);
        assert_false(period.periodic);
        assert_non_null(period.why_not);
    }
}

static void test_a_wave_has_its_amplitude_and_phase(void **state)
{
    (void)state;
    struct maker m = {0};
    for (int i = 0; i <= 1000; i++)
        put(&m, 50 + i / 10.0, 7 + 3 * cos(2 * M_PI * (i + 0.5) / 200 + 1));
    struct jm_wave wave = jm_wave_at(&m.signal, 0.05);
    assert_near(wave.amplitude, 3, 0.01);
    assert_near(wave.phase, 1, 0.01);
    free(m.signal.points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_families_come_out_right),
        cmocka_unit_test(test_phases_and_the_next_one),
        cmocka_unit_test(test_long_signals_keep_short_and_long_periods),
        cmocka_unit_test(test_a_counter_with_a_gap_is_read_as_its_rate),
        cmocka_unit_test(test_a_job_that_starts_by_reading_and_ends_with_a_phase),
        cmocka_unit_test(test_odd_signals_are_not_periodic),
        cmocka_unit_test(test_a_wave_has_its_amplitude_and_phase),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
