#include "sinks/packer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

static bool takes(void *state, const char *name)
{
    (void)state;
    return strcmp(name, "unwanted") != 0;
}

static int add(void *state, const struct jm_sink_series *series, struct jm_buffer *points)
{
    (void)state;
    const char *label = jm_sink_label(series, "a");
    if (strcmp(series->name, "bad") == 0)
        return -EINVAL;
    jm_buffer_printf(points, "%s%s", series->name, label ? label : "");
    if (series->gone)
        jm_buffer_add(points, " gone");
    else if (series->cumulative)
        jm_buffer_printf(points, " +%g from %" PRId64, series->increase, series->start_ms);
    else
        jm_buffer_printf(points, " %g", series->value);
    jm_buffer_add_char(points, ';');
    return 0;
}

static const struct jm_series_sink sink = {
    .max_points = 4, .max_bytes = 100, .marks_gone = true, .takes = takes, .add = add};

static int create(void **state)
{
    return jm_packer_create(&sink, NULL, (struct jm_packer **)state);
}

static int destroy(void **state)
{
    jm_packer_destroy(*state);
    return 0;
}

/* `expected` has a bar after each request. Returns the number of invalid points. */
static size_t check(void **state, const char *page, int64_t time_ms, const char *expected)
{
    struct jm_packed packed = {0};
    struct jm_buffer all = {0};
    char *copy = page ? strdup(page) : NULL;
    jm_packer_pack(*state, copy, time_ms, &packed);
    for (size_t i = 0; i < packed.count; i++) {
        assert_int_equal(packed.requests[i].time_ms, time_ms);
        jm_buffer_printf(&all, "%s|", packed.requests[i].body.data);
    }
    assert_string_equal(jm_buffer_text(&all), expected);
    size_t invalid = packed.invalid;
    jm_packed_free(&packed);
    jm_buffer_free(&all);
    free(copy);
    return invalid;
}

#define COUNTER "# HELP c Counts.\n# TYPE c counter\n"

static void test_increases_follow_new_series_and_resets(void **state)
{
    check(state, COUNTER "c 10\n", 1000, "c +nan from 999;|");
    check(state, COUNTER "c 12\nc{a=\"2\"} 5\n", 2000, "c +2 from 999;c2 +5 from 1001;|");
    check(state, COUNTER "c 3\nc{a=\"2\"} 5\n", 3000, "c +3 from 2001;c2 +0 from 1001;|");
}

static void test_only_what_rises_is_cumulative(void **state)
{
    check(state, "# TYPE s summary\ns{quantile=\"0.5\"} 2\ns_count 1\n# TYPE g gauge\ng 4\n", 1000,
          "s 2;s_count +nan from 999;g 4;|");
}

#define GOODPUT "jobmeter_goodput_seconds_total"
#define BADPUT "jobmeter_badput_seconds_total"
#define REVISED(name, value) "# TYPE " name " counter\n" name " " #value "\n"

static void test_a_rollback_of_goodput_is_no_reset(void **state)
{
    check(state, REVISED(GOODPUT, 100) REVISED(BADPUT, 9), 1000, GOODPUT " 100;" BADPUT " 9;|");
    check(state, REVISED(GOODPUT, 80) REVISED(BADPUT, 8), 2000, GOODPUT " 80;" BADPUT " 8;|");
}

static void test_a_series_that_is_too_long_is_counted(void **state)
{
    struct jm_buffer page = {0};
    jm_buffer_printf(&page, "p{b=\"%4000s\"} 1\nq{b=\"%5000s\"} 2\nr{b=\"%9000s\"} 3\ns 4\n", "",
                     "", "");
    assert_int_equal(check(state, page.data, 1000, "p 1;s 4;|"), 2);
    jm_buffer_free(&page);
}

static void test_what_was_shipped_goes_once(void **state)
{
    assert_int_equal(
        check(state, "x{a=\"} \\\" \"} 1\ny 2\nunwanted 3\nbad 4\n", 1000, "x} \"  1;y 2;|"), 1);
    assert_int_equal(check(state, "y 2\n", 2000, "y 2;x} \"  gone;|"), 0);
    check(state, NULL, 3000, "y gone;|");
    check(state, NULL, 4000, "");
}

#define FORTY "0123456789012345678901234567890123456789"

static void test_requests_are_bounded_in_points(void **state)
{
    check(state, "p 1\nq 2\nr 3\ns 4\nt 5\n", 1000, "p 1;q 2;r 3;s 4;|t 5;|");
}

static void test_requests_are_bounded_in_bytes(void **state)
{
    const char *page = "p" FORTY FORTY " 1\nq" FORTY FORTY FORTY " 2\nr" FORTY " 3\n";
    assert_int_equal(check(state, page, 1000, "p" FORTY FORTY " 1;|r" FORTY " 3;|"), 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)
    const struct CMUnitTest tests[] = {
        TEST(test_increases_follow_new_series_and_resets),
        TEST(test_only_what_rises_is_cumulative),
        TEST(test_a_rollback_of_goodput_is_no_reset),
        TEST(test_a_series_that_is_too_long_is_counted),
        TEST(test_what_was_shipped_goes_once),
        TEST(test_requests_are_bounded_in_points),
        TEST(test_requests_are_bounded_in_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
