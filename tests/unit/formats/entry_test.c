#include "formats/entry.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "formats/logs/shapes.h"
#include "support/testing.h"

static struct jm_entry entry;

static int read_line(const char *line)
{
    return jm_entry_read(line, strlen(line), &entry, NULL);
}

static void test_spelling_makes_no_difference(void **state)
{
    (void)state;
    const char *const lines[] = {
        "{\"step_count\":12,\"step_start_time\":1700000000.5}",
        " { \"step_start_time\" : 1.7000000005e9 ,\t\"step_count\" : 12.0 } ",
        "{\"step_count\":\"12\",\"step_start_time\":\"1700000000.5\",\"loss\":NaN}",
        "{\"x\":{\"y\":[\"}\"]},\"step\\u005fcount\":12,\"step_start_time\":17000000005e-1}",
        "{\"jsonPayload\":{\"step_count\":12,\"step_start_time\":\"2023-11-14T22:13:20.5Z\"}}",
    };
    for (size_t i = 0; i < JM_COUNT(lines); i++) {
        assert_int_equal(read_line(lines[i]), 0);
        assert_true(entry.has_event && entry.event.kind == JM_EVENT_STEP);
        assert_int_equal(entry.event.step, 12);
        assert_near(entry.event.time, 1700000000.5, 1e-6);
    }
}

static void test_damage_is_refused(void **state)
{
    (void)state;
    const char *const lines[] = {
        "",
        "[]",
        "{\"step_count\":1,\"step_start_time\":5",
        "{\"step_count\":1,\"step_start_time\":5}}",
        "{\"step_count\":1}",
        "{\"step_count\":-1,\"step_start_time\":5}",
        "{\"step_count\":1.5,\"step_start_time\":5}",
        "{\"step_count\":1e30,\"step_start_time\":5}",
        "{\"job_start_time\":NaN}",
        "{\"job_start_time\":1700000000000}",
        "{\"job_start_time\":\"soon\"}",
        "{\"event_type\":\"restore\",\"checkpoint_manager_duration_secs\":-1}",
    };
    for (size_t i = 0; i < JM_COUNT(lines); i++)
        assert_int_equal(read_line(lines[i]), -EBADMSG);
    assert_int_equal(read_line("{\"jobmeter_events\":2}"), -ENOTSUP);
}

static void test_orbax_nulls(void **state)
{
    (void)state;
    assert_int_equal(
        read_line("{\"event_type\":\"emergency_restore\",\"step\":7,\"directory\":"
                  "\"a\\/\\u00e9\\ud83d\\ude00\",\"checkpoint_manager_start_time\":null,"
                  "\"checkpoint_manager_duration_secs\":2.5}"),
        0);
    assert_true(entry.has_event && entry.event.phase == JM_PHASE_CHECKPOINT_RESTORE);
    assert_true(isnan(entry.event.time) && entry.event.seconds == 2.5);
    assert_string_equal(entry.event.label, "a/\xc3\xa9\xf0\x9f\x98\x80");
    assert_int_equal(
        read_line("{\"event_type\":\"save\",\"checkpoint_manager_blocking_start_time\":5,"
                  "\"checkpoint_manager_blocking_duration_secs\":null}"),
        0);
    assert_false(entry.has_event);
}

static void test_what_is_written_reads_back(void **state)
{
    (void)state;
    const struct jm_event events[] = {
        {JM_EVENT_BEGIN, JM_PHASE_DATA_LOADING, JM_BLOCKING_NO, .label = "a\"b\n"},
        {JM_EVENT_END, JM_PHASE_PROCESS, .failed = true},
        {JM_EVENT_END, JM_PHASE_ELASTIC_WAIT, .label = "scale_up", .job_name = "j"},
        {JM_EVENT_BEGIN, JM_PHASE_CUSTOM, .label = "eval"},
        {JM_EVENT_OPERATION, JM_PHASE_CHECKPOINT_SAVE, .step = 3, .seconds = 2, .label = "dir"},
        {.kind = JM_EVENT_SLICES, .slices = {1, 2, 3}},
        {.kind = JM_EVENT_TOTAL_STEPS, .step = 100},
        {.kind = JM_EVENT_STEPS_UNKNOWN},
    };
    for (size_t i = 0; i < JM_COUNT(events); i++) {
        char line[JM_ENTRY_MAX_BYTES], again[JM_ENTRY_MAX_BYTES];
        struct jm_event event = events[i];
        event.time = 1700000000.25;
        size_t size = jm_entry_write(&event, line);
        assert_int_equal(jm_entry_read(line, size, &entry, NULL), 0);
        assert_true(entry.has_event);
        assert_int_equal(jm_entry_write(&entry.event, again), size);
        assert_memory_equal(line, again, size);
    }
}

static void test_numbers_agree_with_strtod(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        char text[64];
        double whole = (double)(i % 2 ? 1000000000 + random_below(&seed, 1000000000)
                                      : random_below(&seed, 1000));
        double value = whole + (double)random_below(&seed, 1 << 30) / (1 << 30);
        int size = snprintf(text, sizeof text, "%.*f", (int)random_below(&seed, 8), value);
        assert_ptr_equal(jm_scan_json_number(text, text + size, &value), text + size);
        assert_true(value == strtod(text, NULL));
    }
}

static void test_the_fast_path_agrees_with_the_slow(void **state)
{
    (void)state;
    static struct jm_shapes shapes;
    const char sample[] =
        "{\"job_name\":\"a\",\"step_count\":12.0,\"step_start_time\":1700000000.25}";
    assert_int_equal(read_line(sample), 0);
    jm_shapes_learn(&shapes, sample, strlen(sample), &entry);
    uint64_t seed = 2, matches = 0;
    for (int i = 0; i < 50000; i++) {
        char line[sizeof sample];
        memcpy(line, sample, sizeof line);
        for (uint64_t n = 1 + random_below(&seed, 2); n > 0; n--)
            line[random_below(&seed, sizeof line - 1)] = "0159.-e,} "[random_below(&seed, 10)];
        const struct jm_event *event = jm_shapes_match(&shapes, line, strlen(line));
        if (!event)
            continue;
        matches++;
        assert_int_equal(read_line(line), 0);
        assert_true(event->step == entry.event.step && event->time == entry.event.time);
        assert_string_equal(event->job_name, entry.event.job_name);
    }
    assert_true(matches > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spelling_makes_no_difference),
        cmocka_unit_test(test_damage_is_refused),
        cmocka_unit_test(test_orbax_nulls),
        cmocka_unit_test(test_what_is_written_reads_back),
        cmocka_unit_test(test_numbers_agree_with_strtod),
        cmocka_unit_test(test_the_fast_path_agrees_with_the_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
