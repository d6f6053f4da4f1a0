/* Each test counts in a child, so that it starts with a client that has seen nothing. */
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/registry.h"
#include "jobmeter.h"
#include "support/counting.h"
#include "support/testing.h"

/* In a child, where cmocka's assertions cannot report. */
#define require(condition) ((condition) ? (void)0 : abort())

static struct reaping reap_child(void **state, void (*work)(void))
{
    count_into(*state);
    run_child(work);
    return start_reaping(*state);
}

static void add_good_and_bad_amounts(void)
{
    errno = EDOM;
    jobmeter_counter *counter = jobmeter_counter_get("n{b=\"2\",a=\"1\"}", "Things");
    require(counter == jobmeter_counter_get("n{a=\"1\", b=\"2\"}", NULL));
    const double amounts[] = {NAN, 1, -1, INFINITY, 0.5, -INFINITY, -0.0, 0x1p50};
    for (size_t i = 0; i < 8; i++)
        jobmeter_counter_add(counter, amounts[i]);
    jobmeter_counter_get("unused", NULL);
    jobmeter_counter_add(NULL, 1);
    jobmeter_gauge_set(NULL, 1);
    jobmeter_histogram_observe(NULL, 1);
    require(errno == EDOM);
}

static void test_counters(void **state)
{
    struct reaping r = reap_child(state, add_good_and_bad_amounts);
    assert_near(reaped_total(&r, "n{a=\"1\",b=\"2\"}"), 0x1p50 + 1.5, 0);
    assert_near(reaped_total(&r, "unused"), 0, 0);
    assert_int_equal(r.profile.tally.series.count, 2);
    assert_string_equal(r.profile.tally.series.items[0]->help, "Things");
    assert_string_equal(reaped_gaps(&r), "");
    stop_reaping(&r);
}

static void set_high_values(void)
{
    const double values[] = {5, NAN, 9, INFINITY, 7};
    for (size_t i = 0; i < 5; i++)
        jobmeter_gauge_set(jobmeter_gauge_get("g", NULL), values[i]);
    jobmeter_gauge_get("never_set", NULL);
}

static void set_low_value(void)
{
    jobmeter_gauge_set(jobmeter_gauge_get("g", NULL), -1);
}

static void test_a_gauge_keeps_the_latest_of_all_processes(void **state)
{
    count_into(*state);
    pid_t first = start_child(set_high_values);
    struct reaping r = reap_child(state, set_low_value);
    assert_int_equal(r.profile.tally.series.count, 1);
    const struct jm_gauge *gauge = &r.profile.tally.series.items[0]->gauge;
    assert_true(gauge->last == -1 && gauge->min == -1 && gauge->max == 9);
    assert_true(gauge->sum == 20 && gauge->count == 4);
    repeat_child(first);
    stop_child(first);
    reap(&r);
    assert_true(gauge->last == 7 && gauge->min == -1 && gauge->sum == 41 && gauge->count == 7);
    stop_reaping(&r);
}

static void observe(void)
{
    const double bounds[] = {-1, 10, INFINITY}, values[] = {-5, -1, 0, 10, 11, NAN, 12, 13};
    jobmeter_histogram *own = jobmeter_histogram_get_with_bounds("own", NULL, bounds, 3);
    require(own == jobmeter_histogram_get("own", NULL));
    for (size_t i = 0; i < 8; i++)
        jobmeter_histogram_observe(own, values[i]);
    jobmeter_histogram_observe(jobmeter_histogram_get("usual", NULL), 0.002);
}

static void test_histograms(void **state)
{
    struct reaping r = reap_child(state, observe);
    const struct jm_histogram *own = &r.profile.tally.series.items[0]->histogram;
    const struct jm_bucket expected[] = {{-1, 2}, {10, 2}, {INFINITY, 3}};
    assert_int_equal(own->bucket_count, 3);
    assert_memory_equal(own->buckets, expected, sizeof expected);
    assert_near(own->sum, 40, 0);
    const struct jm_histogram *usual = &r.profile.tally.series.items[1]->histogram;
    for (size_t i = 0; i < usual->bucket_count; i++)
        assert_near(usual->buckets[i].count, usual->buckets[i].upper == 0.0025, 0);
    assert_near(usual->sum, 0.002, 0);
    stop_reaping(&r);
}

static void ask_for_the_impossible(void)
{
    jobmeter_counter_add(jobmeter_counter_get("taken{a=\"1\"}", NULL), 1);
    require(!jobmeter_gauge_get("taken", NULL));
    require(!jobmeter_counter_get(NULL, NULL));
    require(!jobmeter_histogram_get("h{le=\"1\"}", NULL));
    require(!jobmeter_histogram_get_with_bounds("h", NULL, (double[]){2, 1}, 2));
    require(!jobmeter_histogram_get_with_bounds("h", NULL, (double[]){NAN}, 1));
    require(!jobmeter_histogram_get_with_bounds("h", NULL, NULL, 1));
    for (int i = 0; i < 10000; i++)
        require(!jobmeter_counter_get("no good", NULL));
}

static void test_a_refusal_reaches_the_report(void **state)
{
    count_into(*state);
    run_child(ask_for_the_impossible);
    assert_int_equal(find_segments(*state, NULL), 1);
    struct reaping r = start_reaping(*state);
    assert_string_equal(reaped_gaps(&r),
                        "the gauge 'taken' was refused: a counter has that name already\n");
    assert_near(reaped_total(&r, "taken{a=\"1\"}"), 1, 0);
    stop_reaping(&r);
}

static void use_huge_values(void)
{
    jobmeter_counter_add(jobmeter_counter_get("n", NULL), DBL_MAX);
    for (int i = 0; i < 2; i++)
        jobmeter_gauge_set(jobmeter_gauge_get("g", NULL), -DBL_MAX);
}

static void test_sums_stay_finite(void **state)
{
    count_into(*state);
    run_child(use_huge_values);
    struct reaping r = start_reaping(*state);
    pid_t child = start_child(use_huge_values);
    reap(&r);
    assert_true(reaped_total(&r, "n") == DBL_MAX);
    assert_true(r.profile.tally.series.items[1]->gauge.sum == -DBL_MAX);
    assert_string_equal(reaped_gaps(&r), "");
    stop_child(child);
    stop_reaping(&r);
}

static void add_to_series(int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "n{i=\"%d\"}", i);
        jobmeter_counter_add(jobmeter_counter_get(name, NULL), i);
    }
}

static double sum_of_all(const struct reaping *r)
{
    double sum = 0;
    for (size_t i = 0; i < r->profile.tally.series.count; i++)
        sum += r->profile.tally.series.items[i]->total;
    return sum;
}

static void pass_the_series_limit(void)
{
    add_to_series(JM_CLIENT_SERIES_MAX + 1);
}

static void test_every_series_up_to_the_limit_is_exact(void **state)
{
    struct reaping r = reap_child(state, pass_the_series_limit);
    assert_int_equal(r.profile.tally.series.count, JM_CLIENT_SERIES_MAX);
    assert_near(sum_of_all(&r), JM_CLIENT_SERIES_MAX * (JM_CLIENT_SERIES_MAX - 1.0) / 2, 0);
    assert_contains(reaped_gaps(&r), "at most 200000 series");
    stop_reaping(&r);
}

static void outgrow_the_file_size_limit(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000});
    add_to_series(2000);
}

static void test_small_segments_serve_where_large_ones_are_barred(void **state)
{
    struct reaping r = reap_child(state, outgrow_the_file_size_limit);
    assert_near(sum_of_all(&r), 1999000, 0);
    assert_string_equal(reaped_gaps(&r), "");
    stop_reaping(&r);
}

static void run_out_of_descriptors(void)
{
    add_to_series(2);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    add_to_series(2000);
}

static void test_counting_out_of_sight_is_reported(void **state)
{
    struct reaping r = reap_child(state, run_out_of_descriptors);
    assert_near(reaped_total(&r, "n{i=\"1\"}"), 2, 0);
    assert_contains(reaped_gaps(&r), "could not make another segment");
    stop_reaping(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_counters),
        scratch_test(test_a_gauge_keeps_the_latest_of_all_processes),
        scratch_test(test_histograms),
        scratch_test(test_a_refusal_reaches_the_report),
        scratch_test(test_sums_stay_finite),
        scratch_test(test_every_series_up_to_the_limit_is_exact),
        scratch_test(test_small_segments_serve_where_large_ones_are_barred),
        scratch_test(test_counting_out_of_sight_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
