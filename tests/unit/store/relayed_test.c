#include "support/testing.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "metrics/floor.h"
#include "store/archive.h"
#include "store/relayed.h"

#define LAUNCH "00000000000000aa"
#define N1 LAUNCH ".n1.00000001"
#define N2 LAUNCH ".n2.00000002"
#define OWN LAUNCH ".root.00000003"
#define MERGED JM_MERGED_PREFIX LAUNCH ".root"

/* With `count` observations in a counter, a gauge and a histogram. */
static struct jm_profile made(const char *node, double beat_time, int count)
{
    struct jm_profile profile;
    jm_profile_init(&profile);
    assert_int_equal(jm_set_text(&profile.identity.node, node), 0);
    profile.beat_time = beat_time;
    struct jm_series_set *set = &profile.tally.series;
    for (int i = 0; i < count; i++) {
        jm_series_get(set, JM_COUNTER, "n_total", NULL)->total++;
        jm_gauge_observe(&jm_series_get(set, JM_GAUGE, "g", NULL)->gauge, 2, beat_time);
        struct jm_histogram *histogram = &jm_series_get(set, JM_HISTOGRAM, "h", NULL)->histogram;
        assert_int_equal(jm_histogram_add(histogram, INFINITY, 1), 0);
        histogram->sum += 3;
    }
    return profile;
}

static void save(void **state, const char *part, struct jm_profile profile)
{
    struct jm_buffer bytes = {0};
    jm_profile_encode(&profile, &bytes);
    assert_int_equal(jm_archive_save(*state, "j", part, bytes.data, bytes.size, NULL), 0);
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
}

static void save_summary(void **state, const char *part, double beat_time)
{
    struct jm_profile summary = made("n", beat_time, 0);
    char command[1000] = "";
    assert_int_equal(jm_set_text(&summary.command, memset(command, 'x', sizeof command - 1)), 0);
    assert_int_equal(jm_summary_save(*state, "j", part, &summary, true, NULL), 0);
    jm_profile_free(&summary);
}

static void save_merged(void **state, int count, double parts)
{
    struct jm_profile merged = made("root", 1, count);
    jm_series_get(&merged.tally.series, JM_COUNTER, JM_SERIES_MERGED_PARTS, NULL)->total = parts;
    save(state, MERGED, merged);
}

struct sum {
    struct jm_series_set series;
    double n1_beat_time;
};

static int add_part(void *context, const char *part, const struct jm_profile *profile)
{
    struct sum *sum = context;
    if (strcmp(part, N1) == 0)
        sum->n1_beat_time = profile->beat_time;
    return jm_profile_add_series(profile, &sum->series);
}

/* Returns n1's heartbeat. */
static double check_count(void **state, double count)
{
    struct sum sum = {0};
    struct jm_archive_visitor visitor = {.part = add_part, .context = &sum};
    assert_int_equal(jm_archive_read(*state, "j", NULL, &visitor, NULL), 0);
    assert_int_equal(sum.series.count, 3);
    assert_near(jm_series_find(&sum.series, JM_COUNTER, "n_total")->total, count, 0);
    struct jm_gauge gauge = jm_series_find(&sum.series, JM_GAUGE, "g")->gauge;
    assert_near(gauge.count, count, 0);
    assert_near(gauge.sum, 2 * count, 0);
    struct jm_histogram histogram = jm_series_find(&sum.series, JM_HISTOGRAM, "h")->histogram;
    assert_near(histogram.buckets[0].count, count, 0);
    assert_near(histogram.sum, 3 * count, 0);
    jm_series_set_free(&sum.series);
    return sum.n1_beat_time;
}

static void test_a_merged_total_is_a_floor_under_the_covered_parts(void **state)
{
    save_merged(state, 10, 2);
    save_summary(state, N1, 1);
    save_summary(state, N2, 1);
    check_count(state, 10);
    save(state, N1, made("n1", 1, 4));
    check_count(state, 10);
    save(state, N2, made("n2", 2, 9));
    check_count(state, 13);
    save(state, LAUNCH ".n3.00000004", made("n3", 2, 100));
    check_count(state, 113);
}

static void test_a_part_whose_summary_is_on_its_way_does_not_count_twice(void **state)
{
    save(state, N1, made("n1", 1, 4));
    save(state, OWN, made("root", 1, 100));
    save_merged(state, 4, 1);
    check_count(state, 104);
    save_summary(state, N1, 1);
    check_count(state, 104);
}

static void test_the_freshest_speaks_for_a_part_which_keeps_its_series(void **state)
{
    save(state, N1, made("n1", 5, 4));
    save_summary(state, N1, 3);
    assert_near(check_count(state, 4), 5, 0);
    save_summary(state, N1, 8);
    save_summary(state, N1, 7);
    assert_near(check_count(state, 4), 8, 0);
}

static int copy(void **state, const char *text, uint64_t offset)
{
    struct jm_event_lines lines = {*state, "j", N1, text, strlen(text)};
    return jm_log_copy_write(&lines, offset, NULL);
}

static void test_lines_that_come_twice_or_out_of_order_give_the_same_copy(void **state)
{
    assert_int_equal(copy(state, "b\nc\n", 2), 0);
    assert_int_equal(copy(state, "a\nb\n", 0), 0);
    assert_int_equal(copy(state, "c\nd\ntorn", 4), 0);
    assert_int_equal(copy(state, "e\n", UINT64_MAX), -EFBIG);
    struct jm_buffer lines = {0};
    assert_int_equal(jm_log_read_from(*state, "j", N1 JM_COPY_MARK, 0, 5, &lines), 1);
    assert_string_equal(lines.data, "a\nb\n");
    assert_int_equal(jm_log_read_from(*state, "j", N1 JM_COPY_MARK, 4, 100, &lines), 0);
    assert_string_equal(lines.data, "c\nd\n");
    jm_buffer_free(&lines);
}

static void test_a_copy_counts_only_without_its_original(void **state)
{
    (void)state;
    char *items[] = {"a+copy.events", "a.events", "b+copy.events"};
    struct jm_names files = {items, JM_COUNT(items)};
    assert_false(jm_is_counted_log(&files, items[0]));
    assert_true(jm_is_counted_log(&files, items[1]));
    assert_true(jm_is_counted_log(&files, items[2]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_merged_total_is_a_floor_under_the_covered_parts),
        scratch_test(test_a_part_whose_summary_is_on_its_way_does_not_count_twice),
        scratch_test(test_the_freshest_speaks_for_a_part_which_keeps_its_series),
        scratch_test(test_lines_that_come_twice_or_out_of_order_give_the_same_copy),
        cmocka_unit_test(test_a_copy_counts_only_without_its_original),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
