#include "support/testing.h"

#include <math.h>
#include <stdlib.h>

#include "agent/daemon/observer/record.h"
#include "agent/daemon/observer/rise.h"
#include "base/text.h"

#define PARTS 3
#define STEPS 40

static struct jm_daemon daemon_without_folder;
static struct jm_observer observer;
static struct jm_followed *parts[PARTS];

static int set_up(void **state)
{
    (void)state;
    jm_copy_text(daemon_without_folder.node_dir, PATH_MAX, "/nonexistent");
    observer = (struct jm_observer){.daemon = &daemon_without_folder};
    jm_profile_init(&observer.total);
    for (size_t i = 0; i < JM_QUOTA_COUNT; i++)
        observer.accounts.limits[i] = INFINITY;
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = jm_followed_add(&observer, &jm_follower_run, &"abc"[i], (uid_t)i);
    return jm_observer_record_open(&observer, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    jm_followed_free_all(&observer);
    for (size_t i = 0; i < observer.accounts.count; i++) {
        assert_true(observer.accounts.items[i]->used[JM_QUOTA_SERIES] == 0);
        assert_true(observer.accounts.items[i]->used[JM_QUOTA_SERIES_BYTES] == 0);
    }
    jm_observer_record_destroy(observer.record);
    jm_accounts_free(&observer.accounts);
    jm_profile_free(&observer.total);
    return 0;
}

/* What a job has counted after so many steps: 2 on a counter for each, and -1 observed twice. */
static void read_at(struct jm_followed *part, int steps, enum jm_rise_kind kind)
{
    struct jm_series_set set = {0};
    jm_series_get(&set, JM_COUNTER, "n_total", NULL)->total = 2 * steps;
    struct jm_gauge *gauge = &jm_series_get(&set, JM_GAUGE, "level", NULL)->gauge;
    struct jm_histogram *histogram = &jm_series_get(&set, JM_HISTOGRAM, "size", NULL)->histogram;
    for (int i = 0; i < steps; i++)
        jm_gauge_observe(gauge, -1, i);
    jm_histogram_add(histogram, 0, steps);
    histogram->sum = -steps;
    jm_rise_series(part, &set, kind);
    jm_series_set_free(&set);
}

static const struct jm_series *in_total(enum jm_series_kind kind, const char *key)
{
    return jm_series_find(&observer.total.tally.series, kind, key);
}

static void test_the_total_has_each_parts_latest_in_any_order(void **state)
{
    (void)state;
    unsigned seed = 7;
    int latest[PARTS] = {0}, sum = 0;
    for (int round = 0; round < 500; round++) {
        int which = rand_r(&seed) % PARTS, steps = 1 + rand_r(&seed) % (1 + round / 10);
        read_at(parts[which], steps, JM_RISE_NEW);
        if (steps > latest[which]) {
            sum += steps - latest[which];
            latest[which] = steps;
        }
        assert_true(in_total(JM_COUNTER, "n_total")->total == 2 * sum);
        const struct jm_gauge *gauge = &in_total(JM_GAUGE, "level")->gauge;
        assert_true(gauge->count == sum && gauge->sum == -sum);
        const struct jm_histogram *histogram = &in_total(JM_HISTOGRAM, "size")->histogram;
        assert_true(histogram->buckets[0].count == sum && histogram->sum == -sum);
    }
}

static void test_what_was_counted_before_is_not_added_again(void **state)
{
    (void)state;
    read_at(parts[0], STEPS, JM_RISE_COUNTED);
    read_at(parts[0], STEPS + 1, JM_RISE_NEW);
    assert_true(in_total(JM_COUNTER, "n_total")->total == 2);
}

static void test_unsound_series_are_left_out(void **state)
{
    (void)state;
    struct jm_series_set set = {0};
    jm_series_get(&set, JM_COUNTER, "a 1\nforged", NULL)->total = 1;
    jm_series_get(&set, JM_COUNTER, "negative", NULL)->total = -1;
    jm_series_get(&set, JM_COUNTER, "endless", NULL)->total = INFINITY;
    jm_gauge_observe(&jm_series_get(&set, JM_GAUGE, "unknown", NULL)->gauge, NAN, 1);
    jm_rise_series(parts[0], &set, JM_RISE_NEW);
    jm_series_set_free(&set);
    assert_int_equal(parts[0]->profile.tally.series.count, 0);
    assert_int_equal(observer.total.tally.series.count, 0);
}

static void test_a_user_brings_only_so_many_series_into_the_total(void **state)
{
    (void)state;
    observer.accounts.limits[JM_QUOTA_MAIN_SERIES] = 2;
    read_at(parts[0], 1, JM_RISE_NEW);
    assert_int_equal(parts[0]->profile.tally.series.count, 3);
    assert_int_equal(observer.total.tally.series.count, 2);
    read_at(parts[1], 1, JM_RISE_NEW);
    assert_int_equal(observer.total.tally.series.count, 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_the_total_has_each_parts_latest_in_any_order),
        TEST(test_what_was_counted_before_is_not_added_again),
        TEST(test_unsound_series_are_left_out),
        TEST(test_a_user_brings_only_so_many_series_into_the_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
