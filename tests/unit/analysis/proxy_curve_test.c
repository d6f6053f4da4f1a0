#include "analysis/compat/proxy_curve.h"

#include <math.h>

#include "base/array.h"
#include "support/testing.h"

static void test_a_rate_skips_the_start_and_gaps(void **state)
{
    (void)state;
    struct jm_trace_point points[] = {
        {10, 0, 0, 0}, {12, 8, 8, 8}, {14, NAN, NAN, NAN}, {20, 30, 30, 30}, {21, 37, 37, 37}};
    struct jm_trace_curve source = {false, 2, points, JM_COUNT(points)}, rate;
    struct jm_proxy_formula formula;
    jm_proxy_formula_of("proxy_network_receive_bandwidth_bytes{interface=\"a\"}", &formula);
    assert_int_equal(jm_proxy_curve(&formula, &source, &rate), 0);
    assert_true(rate.is_gauge);
    assert_int_equal(rate.count, 2);
    assert_near(rate.points[0].value, 4, 0);
    assert_near(rate.points[1].time, 21, 0);
    assert_near(rate.points[1].value, 7, 0);
    jm_trace_curve_free(&rate);
}

static void test_sources_meet_by_time(void **state)
{
    (void)state;
    struct jm_trace_point size[] = {{1, 10, 10, 10}, {2, 10, 10, 10}, {3, 10, 10, 10}};
    struct jm_trace_point available[] = {{1, NAN, NAN, NAN}, {3, 4, 1, 9}};
    struct jm_trace_curve sources[] = {{true, 1, size, 3}, {true, 1, available, 2}}, used;
    struct jm_proxy_formula formula;
    jm_proxy_formula_of("proxy_memory_used_percent", &formula);
    assert_int_equal(jm_proxy_curve(&formula, sources, &used), 0);
    assert_int_equal(used.count, 1);
    assert_near(used.points[0].value, 60, 0);
    jm_trace_curve_free(&used);
}

static void check_thinning(size_t count, size_t max_points, bool is_gauge)
{
    struct jm_trace_point points[40];
    for (size_t i = 0; i < count; i++)
        points[i] = (struct jm_trace_point){(double)i, (double)i, (double)i, (double)i};
    struct jm_trace_curve curve = {is_gauge, 1, points, count};
    jm_proxy_curve_thin(&curve, max_points);
    assert_in_range(curve.count, 2, max_points);
    assert_near(points[0].time, 0, 0);
    assert_near(points[curve.count - 1].time, (double)count - 1, 0);
    for (size_t i = 1; i < curve.count; i++) {
        double first = is_gauge ? points[i - 1].time + 1 : points[i].time;
        assert_near(points[i].min, first, 0);
        assert_near(points[i].value, (first + points[i].time) / 2, 1e-9);
    }
}

static void test_thinning_keeps_ends_totals_and_means(void **state)
{
    (void)state;
    for (size_t count = 2; count <= 40; count++) {
        for (size_t max_points = 2; max_points < 12; max_points++) {
            check_thinning(count, max_points, false);
            check_thinning(count, max_points, true);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_rate_skips_the_start_and_gaps),
        cmocka_unit_test(test_sources_meet_by_time),
        cmocka_unit_test(test_thinning_keeps_ends_totals_and_means),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
