#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/traces.h"

/* Every compaction syncs its draft when the folder is at its fullest. */
static const char *watched_dir;
static size_t peak_bytes, compactions;

int fdatasync(int fd)
{
    (void)fd;
    size_t bytes = job_folder_bytes(watched_dir);
    peak_bytes = bytes > peak_bytes ? bytes : peak_bytes;
    compactions++;
    return 0;
}

static void watch(void **state)
{
    watched_dir = *state;
    peak_bytes = compactions = 0;
}

static void assert_stayed_within(size_t job_bytes)
{
    assert_true(compactions > 0);
    assert_in_range(peak_bytes, 1, job_bytes);
    assert_in_range(job_folder_bytes(watched_dir), 1, job_bytes);
}

static void assert_total(void **state, const char *metric, double total, double last_seconds)
{
    struct jm_trace_curve curve = read_curve(*state, metric, NULL);
    assert_curve_spans(&curve, 0, last_seconds);
    assert_near(curve.points[curve.count - 1].value, total, 0);
    jm_trace_curve_free(&curve);
    assert_string_equal(trace_damage(*state), "");
}

static void test_thirty_days(void **state)
{
    const int seconds = 30 * 86400;
    struct traced_part part = {0};
    watch(state);
    part_open(&part, *state, "a.n1", 1, 1000000);
    double *count = part_counter(&part, "n_total");
    struct jm_gauge *level = part_gauge(&part, "level");
    for (int t = 0; t <= seconds; t++) {
        *count = 7.0 * t;
        if (t == 1234 || t == seconds - 5000)
            jm_gauge_observe(level, t == 1234 ? 1e6 : -1e6, 0);
        jm_gauge_observe(level, t % 2, 0);
        part_capture(&part, t);
        if (t % 1000 == 0)
            assert_int_equal(part_append(&part), 0);
    }
    part_close(&part);
    assert_stayed_within(1000000);
    assert_total(state, "n_total", *count, seconds);

    struct jm_trace_curve counts = read_curve(*state, "n_total", NULL);
    struct jm_trace_curve levels = read_curve(*state, "level", NULL);
    size_t period = (size_t)levels.period_seconds;
    assert_true(period >= 128 && period <= 1024 && (period & (period - 1)) == 0);
    assert_int_equal(levels.count, (seconds + period - 1) / period + 1);
    for (size_t i = 1; i < levels.count; i++) {
        bool high = i == 1234 / period + 1, low = i == (seconds - 5000) / period + 1;
        assert_near(counts.points[i].value, 7 * (counts.points[i].time - TRACE_START), 0);
        assert_near(levels.points[i].max, high ? 1e6 : 1, 0);
        assert_near(levels.points[i].min, low ? -1e6 : 0, 0);
        if (!high && !low)
            assert_near(levels.points[i].value, 0.5, 1e-9);
    }
    jm_trace_curve_free(&counts);
    jm_trace_curve_free(&levels);
    part_free(&part);
}

static void change_at_random(struct traced_part *part, uint64_t *seed, unsigned series)
{
    char key[32];
    unsigned which = (unsigned)random_below(seed, series);
    double amount = (double)random_below(seed, 1000000) / (which % 3 ? 1 : 7);
    snprintf(key, sizeof key, "%c{n=\"%u\"}", which % 2 ? 'g' : 'c', which);
    if (which % 2)
        jm_gauge_observe(part_gauge(part, key), amount - 50000, 0);
    else
        *part_counter(part, key) += amount;
}

static void assert_trace_agrees(struct traced_part *part, double end)
{
    for (size_t i = 0; i < part->set.count; i++) {
        const struct jm_series *series = part->set.items[i];
        struct jm_trace_curve curve = read_curve(part->state_dir, series->key, NULL);
        assert_curve_spans(&curve, 0, end);
        if (series->kind == JM_COUNTER) {
            assert_near(curve.points[curve.count - 1].value, series->total, 0);
        } else {
            assert_near(curve_extremes(&curve).min, series->gauge.min, 0);
            assert_near(curve_extremes(&curve).max, series->gauge.max, 0);
        }
        for (const struct jm_trace_point *at = curve.points; at < curve.points + curve.count; at++)
            assert_false(at->value < at->min || at->value > at->max);
        jm_trace_curve_free(&curve);
    }
}

static void test_totals_extremes_and_span_survive_any_halvings(void **state)
{
    watch(state);
    for (uint64_t round = 1; round <= 25; round++) {
        uint64_t seed = round;
        size_t job_bytes = 20000 + random_below(&seed, 60000);
        unsigned series = 2 + (unsigned)random_below(&seed, 20);
        struct traced_part part = {0};
        part_open(&part, *state, "a.n1", 1, job_bytes);
        double time = 0;
        part_capture(&part, time);
        for (uint64_t ticks = (uint64_t)8 << random_below(&seed, 11); ticks > 0; ticks--) {
            for (uint64_t n = random_below(&seed, 8); n > 0; n--)
                change_at_random(&part, &seed, series);
            time +=
                (double)(1 + random_below(&seed, random_below(&seed, 200) ? 2000 : 9000000)) / 1e3;
            part_capture(&part, time);
            if (random_below(&seed, 20) == 0)
                assert_int_equal(part_append(&part), 0);
            if (random_below(&seed, 500) == 0) {
                part_close(&part);
                part_open(&part, *state, "a.n1", 1, job_bytes);
            }
        }
        part_close(&part);
        assert_trace_agrees(&part, time);
        assert_in_range(job_folder_bytes(*state), 1, job_bytes / 2);
        assert_int_equal(remove(part.path), 0);
        part_free(&part);
    }
    assert_true(compactions > 50);
}

/* Each node adds 1 to each of four counters every second. */
static void run_launch(void **state, int launch, int nodes, int told_nodes, size_t job_bytes,
                       int start, int seconds)
{
    struct traced_part *parts = calloc((size_t)nodes, sizeof *parts);
    assert_non_null(parts);
    for (int t = 0; t <= seconds; t++) {
        for (struct traced_part *part = parts; part < parts + nodes; part++) {
            if (t == 0) {
                char name[32];
                snprintf(name, sizeof name, "%04d.n%d", launch, (int)(part - parts));
                part_open(part, *state, name, told_nodes, job_bytes);
                part_save_state(part, true);
                for (char key[] = "a_total"; key[0] < 'e'; key[0]++)
                    part_counter(part, key);
            }
            for (size_t i = 0; i < part->set.count; i++)
                part->set.items[i]->total = t;
            part_capture(part, start + t);
            if (t % 50 == 0)
                assert_int_equal(part_append(part), 0);
        }
    }
    for (int i = 0; i < nodes; i++) {
        part_close(&parts[i]);
        part_save_state(&parts[i], false);
        part_free(&parts[i]);
    }
    free(parts);
}

static void test_64_nodes_share_the_budget(void **state)
{
    watch(state);
    run_launch(state, 1, 64, 64, 3000000, 0, 3000);
    assert_stayed_within(3000000);
    assert_total(state, "a_total", 64 * 3000, 3000);
}

static void test_nodes_that_do_not_know_their_number(void **state)
{
    watch(state);
    run_launch(state, 1, 32, 0, 1500000, 0, 3000);
    assert_stayed_within(1500000);
    assert_total(state, "a_total", 32 * 3000, 3000);
}

static void test_later_launches_compact_earlier_ones(void **state)
{
    watch(state);
    for (int launch = 0; launch < 30; launch++)
        run_launch(state, launch, 1 + launch % 2, 0, 1000000, launch * 10000, 5000);
    assert_stayed_within(1000000);
    assert_total(state, "d_total", 45 * 5000, 295000);
}

static void test_more_steps_than_are_looked_at(void **state)
{
    watch(state);
    for (int launch = 0; launch < 200; launch++)
        run_launch(state, launch, 1, 1, 4000000, launch * 1000, 800);
    assert_stayed_within(4000000);
    assert_total(state, "d_total", 200 * 800, 199800);
}

static void count_up(struct traced_part *part, int from, int to)
{
    for (int t = from; t <= to; t++) {
        *part_counter(part, "a_total") = t;
        part_capture(part, t);
    }
    assert_int_equal(part_append(part), 0);
}

static off_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

static void test_only_a_part_that_seems_ended_is_compacted_by_others(void **state)
{
    watch(state);
    struct traced_part first = {0};
    part_open(&first, *state, "first.n1", 1, 400000);
    part_save_state(&first, true);
    count_up(&first, 0, 5000);
    off_t size = size_of(first.path);
    run_launch(state, 1, 2, 2, 400000, 0, 2000);
    assert_int_equal(size_of(first.path), size);

    part_save_state(&first, false);
    run_launch(state, 2, 2, 2, 400000, 0, 2000);
    assert_true(size_of(first.path) < size / 2);
    /* It was alive after all. */
    count_up(&first, 5001, 6000);
    part_close(&first);
    assert_stayed_within(400000);
    assert_total(state, "a_total", 6000 + 4 * 2000, 6000);
    part_free(&first);
}

static void test_a_coarse_trace_is_at_most_seconds_behind(void **state)
{
    watch(state);
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, 20000);
    count_up(&part, 0, 50000);
    struct jm_trace_curve curve = read_curve(*state, "a_total", NULL);
    assert_true(curve.period_seconds >= 64);
    assert_near(curve.points[curve.count - 1].value, 50000, 4);
    jm_trace_curve_free(&curve);
    part_free(&part);
}

static void write_many_series(struct traced_part *part, int series, int from, int to)
{
    for (int i = 0; i < series && from == 0; i++) {
        char key[32];
        snprintf(key, sizeof key, "many{n=\"%d\"}", i);
        part_counter(part, key);
    }
    part_counter(part, "jobmeter_read_bytes_total");
    for (int t = from; t <= to; t++) {
        for (size_t i = 0; i < part->set.count; i++)
            part->set.items[i]->total = t;
        part_capture(part, t);
        assert_int_equal(part_append(part), 0);
    }
}

static void test_100000_series_fit(void **state)
{
    watch(state);
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    write_many_series(&part, 100000, 0, 3);
    part_close(&part);
    assert_total(state, "many", 3 * 100000, 3);
    part_free(&part);
}

static void test_series_that_cannot_fit_are_left_out_and_named(void **state)
{
    watch(state);
    struct traced_part part = {0};
    part_open(&part, *state, "0001.first", 0, 1000000);
    write_many_series(&part, 3000, 0, 10);
    /* Its share shrinks. */
    run_launch(state, 1, 20, 0, 1000000, 0, 1);
    write_many_series(&part, 3000, 11, 200);
    part_close(&part);
    assert_stayed_within(1000000);
    assert_total(state, "jobmeter_read_bytes_total", 200, 200);
    assert_total(state, "many{n=\"0\"}", 200, 200);

    struct jm_buffer notices = {0};
    struct jm_trace_curve curve = read_curve(*state, "many", &notices);
    assert_in_range(curve.points[curve.count - 1].value / 200, 50, 1000);
    assert_contains(jm_buffer_text(&notices), "0001.first.trace: it had no room");
    jm_trace_curve_free(&curve);
    jm_buffer_free(&notices);
    part_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_thirty_days),
        scratch_test(test_totals_extremes_and_span_survive_any_halvings),
        scratch_test(test_64_nodes_share_the_budget),
        scratch_test(test_nodes_that_do_not_know_their_number),
        scratch_test(test_later_launches_compact_earlier_ones),
        scratch_test(test_more_steps_than_are_looked_at),
        scratch_test(test_only_a_part_that_seems_ended_is_compacted_by_others),
        scratch_test(test_a_coarse_trace_is_at_most_seconds_behind),
        scratch_test(test_100000_series_fit),
        scratch_test(test_series_that_cannot_fit_are_left_out_and_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
