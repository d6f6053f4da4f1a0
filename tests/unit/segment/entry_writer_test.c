#include "segment/entry_writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "formats/entry.h"
#include "support/testing.h"

static int compare(void *context, const struct jm_event *read)
{
    const struct jm_event **expected = context, *event = *expected;
    assert_int_equal(read->kind, event->kind);
    assert_int_equal(read->phase, event->phase);
    assert_int_equal(read->blocking, event->blocking);
    assert_int_equal(read->failed, event->failed);
    assert_int_equal(read->step, event->step);
    assert_near(read->time, event->time, 1e-6);
    assert_near(read->seconds, event->seconds, 1e-6);
    assert_near(read->slices.available, event->slices.available, 0);
    if (event->label)
        assert_string_equal(read->label, event->label);
    assert_string_equal(read->job_name, event->job_name);
    *expected = NULL;
    return 0;
}

static void check_reads_back(struct jm_event event)
{
    char line[JM_ENTRY_MAX_BYTES];
    event.time = 1700000000.123456;
    event.job_name = "a \"job\"\\\n\x1f\xc3\xa9";
    const struct jm_event *expected = &event;
    size_t size = jm_entry_write(&event, line);
    assert_ptr_equal(memchr(line, '\n', size), line + size - 1);
    assert_int_equal(
        jm_entry_parse(line, size - 1, (struct jm_event_sink){compare, (void *)&expected}, NULL),
        0);
    assert_null(expected);
}

static void test_every_kind_reads_back(void **state)
{
    (void)state;
    for (enum jm_phase phase = JM_PHASE_JOB; phase <= JM_PHASE_PROCESS; phase++) {
        check_reads_back((struct jm_event){.kind = JM_EVENT_BEGIN, .phase = phase, .label = "L"});
        check_reads_back((struct jm_event){.kind = JM_EVENT_END, .phase = phase});
    }
    static const struct jm_event others[] = {
        {.kind = JM_EVENT_BEGIN, .phase = JM_PHASE_DATA_LOADING, .blocking = JM_BLOCKING_NO},
        {.kind = JM_EVENT_BEGIN, .phase = JM_PHASE_DATA_LOADING, .blocking = JM_BLOCKING_YES},
        {.kind = JM_EVENT_END, .phase = JM_PHASE_PROCESS, .failed = true},
        {.kind = JM_EVENT_STEP, .step = 12345678901},
        {.kind = JM_EVENT_TOTAL_STEPS, .step = 9},
        {.kind = JM_EVENT_STEPS_UNKNOWN},
        {.kind = JM_EVENT_SLICES, .slices = {1, 2, 3}},
        {.kind = JM_EVENT_OPERATION, .phase = JM_PHASE_CHECKPOINT_SAVE, .step = 5, .seconds = 0.25},
        {.kind = JM_EVENT_OPERATION, .phase = JM_PHASE_CHECKPOINT_RESTORE, .label = "gs://b"},
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        check_reads_back(others[i]);
}

static void test_numbers_are_those_of_printf(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        uint64_t step = random_next(&seed) >> (i % 64);
        double time = (double)random_below(&seed, 4000000000) + (double)(1 + i % 63) / 64;
        char line[JM_ENTRY_MAX_BYTES], expected[128];
        line[jm_entry_write(&(struct jm_event){.kind = JM_EVENT_STEP, .step = step, .time = time},
                            line)] = '\0';
        snprintf(expected, sizeof expected,
                 "{\"step_count\":%" PRIu64 ",\"step_start_time\":%.6f}\n", step, time);
        assert_string_equal(line, expected);
    }
}

static void test_the_longest_texts_fit(void **state)
{
    (void)state;
    static char text[10000];
    memset(text, '\x01', sizeof text - 1);
    char line[JM_ENTRY_MAX_BYTES];
    struct jm_event event = {.kind = JM_EVENT_OPERATION,
                             .phase = JM_PHASE_CHECKPOINT_SAVE,
                             .step = UINT64_MAX,
                             .time = -8.9e12,
                             .seconds = INFINITY,
                             .label = text,
                             .job_name = text};
    size_t size = jm_entry_write(&event, line);
    assert_in_range(size, 3000, sizeof line - 1);
    line[size] = '\0';
    assert_contains(line, "_secs\":null,");
    assert_contains(line, "\\u0001\"}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_reads_back),
        cmocka_unit_test(test_numbers_are_those_of_printf),
        cmocka_unit_test(test_the_longest_texts_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
