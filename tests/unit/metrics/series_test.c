#include "support/testing.h"

#include <math.h>

#include "metrics/series.h"

static void test_a_key_stands_once_for_each_kind_and_stays_in_place(void **state)
{
    (void)state;
    struct jm_series_set set = {0};
    assert_null(jm_series_find(&set, JM_COUNTER, "a"));
    struct jm_series *counter = jm_series_get(&set, JM_COUNTER, "a", "first");
    struct jm_series *gauge = jm_series_get(&set, JM_GAUGE, "a", NULL);
    assert_ptr_not_equal(counter, gauge);
    assert_string_equal(gauge->help, "");
    char key[JM_SERIES_KEY_MAX + 2] = "";
    for (size_t i = 0; i < JM_SERIES_KEY_MAX; i++) {
        key[i] = 'k';
        assert_string_equal(jm_series_get(&set, JM_COUNTER, key, NULL)->key, key);
    }
    key[JM_SERIES_KEY_MAX] = 'k';
    assert_null(jm_series_get(&set, JM_COUNTER, key, NULL));
    assert_ptr_equal(jm_series_get(&set, JM_COUNTER, "a", "second"), counter);
    assert_string_equal(counter->help, "first");
    assert_int_equal(set.count, 2 + JM_SERIES_KEY_MAX);
    jm_series_set_free(&set);
}

static void test_a_gauge_keeps_last_extremes_and_mean(void **state)
{
    (void)state;
    struct jm_gauge gauge = {0}, other = {0};
    jm_gauge_observe(&gauge, -2, 10);
    jm_gauge_observe(&gauge, -1, 11);
    jm_gauge_observe(&gauge, -6, 11);
    jm_gauge_merge(&gauge, &other);
    assert_memory_equal(&gauge, (&(struct jm_gauge){-6, 11, -6, -1, -9, 3}), sizeof gauge);
    jm_gauge_observe(&other, 5, 9);
    jm_gauge_merge(&gauge, &other);
    assert_memory_equal(&gauge, (&(struct jm_gauge){-6, 11, -6, 5, -4, 4}), sizeof gauge);
}

static void test_histograms_with_other_bounds_merge_by_bucket(void **state)
{
    (void)state;
    struct jm_series a = {.kind = JM_HISTOGRAM}, b = {.kind = JM_HISTOGRAM};
    jm_histogram_add(&a.histogram, INFINITY, 1);
    jm_histogram_add(&a.histogram, 2, 2);
    jm_histogram_add(&b.histogram, 2, 4);
    jm_histogram_add(&b.histogram, 1, 8);
    jm_histogram_add(&b.histogram, 3, 16);
    a.histogram.sum = 1.5;
    b.histogram.sum = 2;
    assert_int_equal(jm_series_merge(&a, &b), 0);
    const struct jm_bucket expected[] = {{1, 8}, {2, 6}, {3, 16}, {INFINITY, 1}};
    assert_int_equal(a.histogram.bucket_count, 4);
    assert_memory_equal(a.histogram.buckets, expected, sizeof expected);
    assert_near(a.histogram.sum, 3.5, 0);
    jm_series_reset(&a);
    jm_series_reset(&b);
    assert_int_equal(a.histogram.bucket_count, 0);
}

static void test_label_values_are_escaped_as_in_prometheus(void **state)
{
    (void)state;
    struct jm_buffer out = {0};
    jm_add_label_value(&out, "a\\\"\n\t{}");
    assert_string_equal(out.data, "a\\\\\\\"\\n\t{}");
    jm_buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_key_stands_once_for_each_kind_and_stays_in_place),
        cmocka_unit_test(test_a_gauge_keeps_last_extremes_and_mean),
        cmocka_unit_test(test_histograms_with_other_bounds_merge_by_bucket),
        cmocka_unit_test(test_label_values_are_escaped_as_in_prometheus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
