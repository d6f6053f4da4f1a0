#include "metrics/trace_zoom.h"

#include <math.h>

#include "support/testing.h"
#include "support/traces.h"

#define COUNT 20000

static struct jm_trace_point points[COUNT];

static struct jm_trace_curve curve_of(bool is_gauge, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        points[i] = (struct jm_trace_point){100 + (double)i, values[i], values[i], values[i]};
    return (struct jm_trace_curve){is_gauge, 1, points, count};
}

static void test_a_rate_has_a_gap_where_the_counter_has_one_or_falls(void **state)
{
    (void)state;
    struct jm_trace_curve curve = curve_of(false, (double[]){0, 2, NAN, 9, 12, 1, 5}, 7);
    jm_trace_curve_zoom(&curve, (struct jm_trace_zoom){.rate = true});
    const double times[] = {101, 102, 104, 105, 106}, rates[] = {2, NAN, 3, NAN, 4};
    assert_true(curve.is_gauge);
    assert_int_equal(curve.count, 5);
    for (size_t i = 0; i < 5; i++) {
        assert_near(points[i].time, times[i], 0);
        assert_true(isnan(rates[i]) ? isnan(points[i].value) : points[i].max == rates[i]);
    }
}

static void test_an_interval_keeps_a_point_to_each_side(void **state)
{
    (void)state;
    struct jm_trace_curve curve = curve_of(true, (double[]){0, 1, 2, 3, 4, 5, 6}, 7);
    jm_trace_curve_zoom(&curve, (struct jm_trace_zoom){.from = 102.5, .to = 104.5});
    assert_int_equal(curve.count, 4);
    assert_near(points[0].value, 2, 0);
    assert_near(points[3].value, 5, 0);
}

static void test_thinning_keeps_peaks_totals_and_long_gaps(void **state)
{
    (void)state;
    static double values[COUNT];
    for (uint64_t seed = 1; seed <= 40; seed++) {
        uint64_t bits = seed;
        bool is_gauge = seed % 2;
        for (size_t i = 0; i < COUNT; i++)
            values[i] = (double)(is_gauge ? random_below(&bits, 1000000) : i);
        size_t short_gap = 1 + random_below(&bits, 5000), long_gap = short_gap + 5000;
        values[short_gap] = values[long_gap] = NAN;
        struct jm_trace_curve curve = curve_of(is_gauge, values, COUNT);
        for (size_t i = long_gap + 1; i < COUNT; i++)
            points[i].time += COUNT;
        struct jm_trace_point before = curve_extremes(&curve), last = points[COUNT - 1];
        size_t wanted = 10 + random_below(&bits, 500);
        jm_trace_curve_zoom(&curve, (struct jm_trace_zoom){.max_points = wanted});
        assert_in_range(curve.count, wanted / 3, wanted + 1);
        assert_int_equal(curve_gaps(&curve), 1);
        assert_near(curve_extremes(&curve).min, before.min, 0);
        assert_near(curve_extremes(&curve).max, before.max, 0);
        assert_near(points[curve.count - 1].time, last.time, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_rate_has_a_gap_where_the_counter_has_one_or_falls),
        cmocka_unit_test(test_an_interval_keeps_a_point_to_each_side),
        cmocka_unit_test(test_thinning_keeps_peaks_totals_and_long_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
