#include "support/testing.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "support/traces.h"

#define assert_values(state, metric, ...)                         \
    check_values(*(state), metric, (const double[]){__VA_ARGS__}, \
                 sizeof(const double[]){__VA_ARGS__} / sizeof(double))

static void check_values(const char *state_dir, const char *metric, const double *values,
                         size_t count)
{
    struct jm_trace_curve curve = read_curve(state_dir, metric, NULL);
    assert_int_equal(curve.count, count);
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            assert_true(isnan(curve.points[i].value));
        else
            assert_near(curve.points[i].value, values[i], 1e-9);
    }
    jm_trace_curve_free(&curve);
}

/* Counts up by `step` and sets a gauge to it, at each of the times. */
static void write_part(void **state, const char *name, double step, const double *times,
                       size_t count)
{
    struct traced_part part = {0};
    part_open(&part, *state, name, 0, JM_TRACE_JOB_BYTES);
    for (size_t i = 0; i < count; i++) {
        *part_counter(&part, "n_total") = step * (double)i;
        jm_gauge_observe(part_gauge(&part, "level"), step, 0);
        part_capture(&part, times[i]);
    }
    part_close(&part);
    part_free(&part);
}

static void test_uneven_ticks_give_one_point_a_second(void **state)
{
    const double times[] = {0, 0.05, 0.2, 0.99, 2.01, 2.98, 4.7, 5, 6.3};
    write_part(state, "a.n1", 1, times, JM_COUNT(times));
    assert_values(state, "n_total", 0, 3, 4, 5, 5, 7, 8);
    struct jm_trace_curve curve = read_curve(*state, "level", NULL);
    assert_near(curve.period_seconds, 1, 0);
    assert_curve_spans(&curve, 0, 6.3);
    assert_int_equal(curve_gaps(&curve), 0);
    jm_trace_curve_free(&curve);
}

static void test_a_job_of_milliseconds_has_its_start_and_end(void **state)
{
    write_part(state, "a.n1", 5, (double[]){0, 0.004}, 2);
    assert_values(state, "n_total", 0, 5);
}

static void test_dropped_captures_are_a_gap(void **state)
{
    write_part(state, "a.n1", 1, (double[]){0, 1, 2, 50, 51}, 5);
    assert_values(state, "n_total", 0, 1, 2, NAN, 3, 4);
    assert_values(state, "level", 1, 1, 1, NAN, 1, 1);
}

static void write_seldom(void **state, const char *name, double start, double seconds)
{
    struct traced_part part = {0};
    part_open(&part, *state, name, 0, JM_TRACE_JOB_BYTES);
    for (int i = 0; i < 3; i++) {
        *part_counter(&part, "n_total") = i;
        jm_trace_capture_span(&part.batch, TRACE_START + start + 30 * i, seconds, &part.set);
    }
    part_close(&part);
    part_free(&part);
}

static void test_a_wait_that_was_chosen_is_no_gap(void **state)
{
    write_seldom(state, "a.n1", 0, 30);
    assert_values(state, "n_total", 0, 1, 2);
    write_seldom(state, "a.n2", 10, 30);
    assert_values(state, "n_total", 0, 0, 1, 2, 3, 4);
    write_seldom(state, "b.n1", 100, 1);
    assert_values(state, "n_total", 0, 0, 1, 2, 3, 4, NAN, 4, NAN, 5, NAN, 6);
}

static void test_hosts_add_and_a_later_attempt_continues(void **state)
{
    const double year = 365 * 86400;
    write_part(state, "a.n1", 1, (double[]){0, 1, 2, 3}, 4);
    write_part(state, "a.n2", 10, (double[]){0.49, 1.51, 2.48}, 3);
    write_part(state, "b.n1", 100, (double[]){year, year + 1}, 2);
    assert_values(state, "n_total", 0, 11, 22, 23, NAN, 23, 123);
    struct jm_trace_curve curve = read_curve(*state, "level", NULL);
    assert_curve_spans(&curve, 0, year + 1);
    assert_near(curve.points[2].value, 5.5, 0.1);
    assert_near(curve.points[2].min, 1, 0);
    assert_near(curve.points[2].max, 10, 0);
    jm_trace_curve_free(&curve);
}

static void test_a_gauge_shows_what_it_did_between_captures(void **state)
{
    static const double sets[][3] = {{5, 5, 5}, {4, 90, 5}, {NAN, NAN, NAN}, {-7, 1, 3}, {6, 8, 7}};
    static const double want[][3] = {{5, 5, 5}, {33, 4, 90}, {5, 5, 5}, {-1, -7, 3}, {7, 7, 7}};
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 0, JM_TRACE_JOB_BYTES);
    for (size_t i = 0; i < JM_COUNT(sets); i++) {
        for (size_t k = 0; k < 3 && !isnan(sets[i][k]); k++)
            jm_gauge_observe(part_gauge(&part, "g"), sets[i][k], 0);
        part_capture(&part, (double)i);
        /* One who takes over must not take old extremes for new ones. */
        if (i == 3) {
            part_close(&part);
            part_open(&part, *state, "a.n1", 0, JM_TRACE_JOB_BYTES);
        }
    }
    part_close(&part);
    struct jm_trace_curve curve = read_curve(*state, "g", NULL);
    assert_int_equal(curve.count, JM_COUNT(want));
    for (size_t i = 0; i < curve.count; i++) {
        assert_near(curve.points[i].value, want[i][0], 1e-12);
        assert_near(curve.points[i].min, want[i][1], 0);
        assert_near(curve.points[i].max, want[i][2], 0);
    }
    jm_trace_curve_free(&curve);
    part_free(&part);
}

static void test_names_families_and_histograms(void **state)
{
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 0, JM_TRACE_JOB_BYTES);
    jm_gauge_observe(part_gauge(&part, "io"), 77, 0);
    part_capture(&part, 0);
    *part_counter(&part, "io{kind=\"read\"}") = 1;
    *part_counter(&part, "io_more") = 1000;
    *part_counter(&part, "unread") = NAN;
    part_capture(&part, 1);
    *part_counter(&part, "io{kind=\"read\"}") = NAN;
    *part_counter(&part, "io{kind=\"write\"}") = 20;
    jm_gauge_observe(part_gauge(&part, "late"), 3, 0);
    struct jm_series *wait = jm_series_get(&part.set, JM_HISTOGRAM, "wait{on=\"x\"}", NULL);
    jm_histogram_add(&wait->histogram, 1, 2);
    jm_histogram_add(&wait->histogram, INFINITY, 5);
    wait->histogram.sum = 0.125;
    part_capture(&part, 2);
    part_close(&part);
    part_free(&part);

    assert_values(state, "io", 0, 1, 21);
    assert_values(state, "io{kind=\"read\"}", 0, 1, NAN);
    assert_values(state, "unread", NAN, NAN);
    assert_values(state, "late", NAN, 3);
    assert_values(state, "wait_count{on=\"x\"}", 0, 0, 7);
    assert_values(state, "wait_sum", 0, 0, 0.125);

    struct jm_trace_source source = {.state_dir = *state, .job_id = TRACED_JOB};
    struct jm_series_set set = {0};
    assert_int_equal(jm_trace_list(&source, &set, NULL), 0);
    assert_int_equal(set.count, 8);
    assert_non_null(jm_series_find(&set, JM_GAUGE, "io"));
    assert_non_null(jm_series_find(&set, JM_COUNTER, "wait_sum{on=\"x\"}"));
    jm_series_set_free(&set);

    struct jm_trace_curve curve;
    struct jm_error err;
    assert_int_equal(jm_trace_read(&source, "i", &curve, &err), -ENOENT);
    assert_contains(err.message, "no series i");
    source.job_id = "other";
    assert_int_equal(jm_trace_read(&source, "io", &curve, &err), -ENOENT);
    assert_contains(err.message, "no job other");
}

static void test_time_never_goes_back(void **state)
{
    write_part(state, "a.n1", 1, (double[]){0, 1, 2, -100, 3}, 5);
    assert_values(state, "n_total", 0, 1, 3, 4);
}

/* The job ran for 600 s. Each second it added 3 to work_total and 0.25 to time_total, and set level
 * to the seconds modulo 10, but to 1000 once. */
static void test_the_fixture_of_format_1(void **state)
{
    (void)state;
    const char *state_dir = JM_SOURCE_DIR "/tests/fixtures/trace-1";
    assert_string_equal(trace_damage(state_dir), "");
    struct jm_trace_curve work = read_curve(state_dir, "work_total{kind=\"a\"}", NULL);
    struct jm_trace_curve time = read_curve(state_dir, "time_total", NULL);
    struct jm_trace_curve level = read_curve(state_dir, "level", NULL);
    assert_true(work.period_seconds > 1);
    assert_curve_spans(&work, 0, 600);
    for (size_t i = 0; i < work.count; i++) {
        assert_near(work.points[i].value, 3 * (work.points[i].time - TRACE_START), 0);
        assert_near(time.points[i].value, 0.25 * (work.points[i].time - TRACE_START), 0);
    }
    assert_near(curve_extremes(&level).max, 1000, 0);
    assert_near(level.points[1].value, (work.period_seconds + 1) / 2, 1e-12);
    jm_trace_curve_free(&work);
    jm_trace_curve_free(&time);
    jm_trace_curve_free(&level);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_uneven_ticks_give_one_point_a_second),
        scratch_test(test_a_job_of_milliseconds_has_its_start_and_end),
        scratch_test(test_dropped_captures_are_a_gap),
        scratch_test(test_a_wait_that_was_chosen_is_no_gap),
        scratch_test(test_hosts_add_and_a_later_attempt_continues),
        scratch_test(test_a_gauge_shows_what_it_did_between_captures),
        scratch_test(test_names_families_and_histograms),
        scratch_test(test_time_never_goes_back),
        cmocka_unit_test(test_the_fixture_of_format_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
