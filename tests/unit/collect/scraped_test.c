#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "collect/scraped.h"
#include "support/pages.h"

static struct jm_map keys;
static struct jm_scraped *one, *two;
static struct jm_series_set view;

static int create(void **state)
{
    (void)state;
    one = jm_scraped_create(&keys, "one");
    two = jm_scraped_create(&keys, "two");
    return !one || !two;
}

static int destroy(void **state)
{
    (void)state;
    jm_scraped_destroy(one);
    jm_scraped_destroy(two);
    int left = (int)keys.count;
    jm_map_free(&keys);
    jm_series_set_free(&view);
    return left;
}

static int scrape(struct jm_scraped *target, double time, const char *text)
{
    struct jm_families families = page_parse(JM_WIRE_TEXT, text, strlen(text));
    int rc = jm_scraped_update(target, &families, time, 3);
    jm_families_free(&families);
    return rc;
}

static const struct jm_series *find(enum jm_series_kind kind, const char *key)
{
    jm_series_set_free(&view);
    assert_int_equal(jm_scraped_add_series(one, &view), 0);
    assert_int_equal(jm_scraped_add_series(two, &view), 0);
    return jm_series_find(&view, kind, key);
}

static double total(const char *key)
{
    const struct jm_series *series = find(JM_COUNTER, key);
    return series ? series->total : NAN;
}

static void test_a_counter_goes_on_after_resets(void **state)
{
    (void)state;
    uint64_t seed = 5, shown = 0, truth = 0;
    for (int i = 0; i < 1000; i++) {
        uint64_t step = random_below(&seed, 10);
        /* A reset can be seen only if it lowers the counter. */
        shown = step < shown && i % 7 == 0 ? step : shown + step;
        truth += step;
        char text[64];
        snprintf(text, sizeof text, "# TYPE c counter\nc %d\nu_total %d", (int)shown, (int)shown);
        if (i % 11 == 0)
            jm_scraped_fail(one);
        scrape(one, i, text);
        assert_near(total("c"), (double)truth, 0);
        assert_near(total("u_total"), (double)truth, 0);
    }
}

static void test_a_histogram_is_reset_as_a_whole(void **state)
{
    (void)state;
#define HISTOGRAM(bound, low, count, sum) \
    "# TYPE h histogram\nh_bucket{le=\"" #bound "\"} " #low "\nh_count " #count "\nh_sum " #sum
    scrape(one, 0, HISTOGRAM(1, 2, 3, 10));
    scrape(one, 1, HISTOGRAM(1, 4, 5, 9));
    scrape(one, 2, HISTOGRAM(1, 0, 7, 70));
    struct jm_histogram histogram = find(JM_HISTOGRAM, "h")->histogram;
    assert_int_equal(histogram.bucket_count, 2);
    assert_true(histogram.buckets[0].count == 4 && histogram.buckets[1].count == 8);
    assert_near(histogram.sum, 79, 0);
    scrape(one, 3, HISTOGRAM(2, 1, 1, 2));
    histogram = find(JM_HISTOGRAM, "h")->histogram;
    assert_true(histogram.buckets[0].upper == 2 && histogram.sum == 2);
}

static void test_a_summary_is_gauges_and_counters(void **state)
{
    (void)state;
    scrape(one, 0, "# TYPE s summary\ns{quantile=\"0.5\"} NaN\ns_sum 10\ns_count 4");
    assert_null(find(JM_GAUGE, "s{quantile=\"0.5\"}"));
    scrape(one, 1, "# TYPE s summary\ns_sum 8\ns_count 5");
    assert_near(total("s_sum"), 8, 0);
    scrape(one, 2, "# TYPE s summary\ns{z=\"1\",quantile=\"0.5\"} 3\ns_sum 20\ns_count 1");
    assert_near(total("s_sum"), 28, 0);
    assert_near(total("s_count"), 6, 0);
    assert_near(find(JM_GAUGE, "s{quantile=\"0.5\",z=\"1\"}")->gauge.last, 3, 0);
}

static void test_series_that_vanish(void **state)
{
    (void)state;
    scrape(one, 0, "g 1\na_total 5\nb_total 5");
    scrape(one, 1, "a_total NaN");
    assert_null(find(JM_GAUGE, "g"));
    assert_near(total("a_total"), 5, 0);
    scrape(one, 2 + JM_SCRAPE_MEMORY_SECONDS, "g 1\na_total 2");
    assert_near(total("a_total"), 7, 0);
    assert_null(find(JM_COUNTER, "b_total"));
    jm_scraped_fail(one);
    assert_null(find(JM_GAUGE, "g"));
    assert_near(total("a_total"), 7, 0);
}

static void test_ever_new_series_do_not_pile_up(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        char text[64];
        snprintf(text, sizeof text, "a_total{id=\"%d\"} 1", i);
        scrape(one, 0, text);
    }
    assert_int_equal(jm_scraped_count(one), 4);
}

static void test_targets_with_the_same_series_stay_apart(void **state)
{
    (void)state;
    scrape(one, 0, "a_total{scrape_target=\"x\"} 1\nown_total 3\njobmeter_x_total 4");
    scrape(two, 0, "a_total{scrape_target=\"x\"} 2");
    assert_near(total("a_total{exported_scrape_target=\"x\",scrape_target=\"one\"}"), 1, 0);
    assert_near(total("a_total{exported_scrape_target=\"x\",scrape_target=\"two\"}"), 2, 0);
    assert_near(total("own_total"), 3, 0);
    assert_near(total("jobmeter_x_total{scrape_target=\"one\"}"), 4, 0);
    assert_int_equal(view.count, 4);
    scrape(two, 1, "jobmeter_x_total 1\nown_total 3\nown_total{scrape_target=\"one\"} 3");
    assert_near(total("own_total{scrape_target=\"one\"}"), 3, 0);
}

static void test_a_changed_type_and_a_long_key(void **state)
{
    (void)state;
    scrape(one, 0, "# TYPE a counter\na 5");
    char text[2 * JM_SERIES_KEY_MAX];
    snprintf(text, sizeof text, "a 2\nb{c=\"%*d\"} 1", JM_SERIES_KEY_MAX, 0);
    assert_int_equal(scrape(one, 1, text), 1);
    assert_near(find(JM_GAUGE, "a")->gauge.last, 2, 0);
    assert_int_equal(view.count, 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)
    const struct CMUnitTest tests[] = {
        TEST(test_a_counter_goes_on_after_resets),
        TEST(test_a_histogram_is_reset_as_a_whole),
        TEST(test_a_summary_is_gauges_and_counters),
        TEST(test_series_that_vanish),
        TEST(test_ever_new_series_do_not_pile_up),
        TEST(test_targets_with_the_same_series_stay_apart),
        TEST(test_a_changed_type_and_a_long_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
