#include "sinks/compat/monitor.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "segment/entry_writer.h"
#include "support/testing.h"

#define LOG                                                                   \
    JM_EVENT_LOG_HEADER "{\"job_start_time\":1700000000}\n"                   \
                        "{\"step_count\":0,\"step_start_time\":1700000000}\n" \
                        "{\"step_count\":1,\"step_start_time\":1700000002}\n" \
                        "{\"job_end_time\":1700000004}\n"

static const struct jm_schedule OFTEN = {.window_seconds = {3}, .window_count = 1};

static struct jm_monitor *make_monitor(const char *dir, const char *log)
{
    put_file(dir, "jobs/j/a.events", log);
    setenv("JOBMETER_STATE_DIR", dir, 1);
    struct jm_monitor_options options = {"j", dir, {true, true, true}, NAN, NULL};
    struct jm_monitor *monitor = NULL;
    assert_int_equal(jm_monitor_create(&options, &monitor, NULL), 0);
    return monitor;
}

static size_t count_matches(const char *dir, const char *pattern, char first[PATH_MAX])
{
    glob_t found = {0};
    assert_int_equal(jm_path(first, PATH_MAX, "%s/%s", dir, pattern), 0);
    if (glob(first, 0, NULL, &found) == 0)
        assert_int_equal(jm_path(first, PATH_MAX, "%s", found.gl_pathv[0]), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t count_points(const char *dir, const char *tag)
{
    char path[PATH_MAX];
    struct jm_buffer file = {0};
    assert_int_equal(count_matches(dir, "goodput/*tfevents*", path), 1);
    assert_int_equal(jm_read_file(path, SIZE_MAX / 2, &file, NULL), 0);
    size_t count = 0;
    for (size_t at = 0; at + strlen(tag) <= file.size; at++)
        count += memcmp(file.data + at, tag, strlen(tag)) == 0;
    jm_buffer_free(&file);
    return count;
}

static void upload_once(struct jm_monitor *monitor, enum jm_uploader uploader)
{
    assert_int_equal(jm_monitor_stop(monitor, uploader, true, NULL), 0);
    assert_true(jm_monitor_wait(monitor, 60));
}

/* Tells a thread of the monitor's from a sanitizer's by its name. */
static void await_no_thread(void)
{
    for (bool found = true; found; usleep(1000)) {
        glob_t tasks = {0};
        assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
        found = false;
        for (size_t i = 0; i < tasks.gl_pathc; i++) {
            char name[32];
            found |= jm_read_text(tasks.gl_pathv[i], "comm", name, sizeof name, NULL) > 0 &&
                     strcmp(name, "jobmeter\n") == 0;
        }
        globfree(&tasks);
    }
}

static void test_any_order_of_starts_and_stops_keeps_one_file(void **state)
{
    struct jm_monitor *monitor = make_monitor(*state, LOG);
    uint64_t seed = 1;
    size_t awaited = 0;
    for (int i = 0; i < 500; i++) {
        enum jm_uploader uploader = (enum jm_uploader)random_below(&seed, JM_UPLOADER_COUNT);
        uint64_t action = random_below(&seed, 4);
        if (action == 0) {
            assert_int_equal(jm_monitor_start(monitor, uploader, &OFTEN, NULL), 0);
        } else if (action == 1) {
            upload_once(monitor, uploader);
            awaited += uploader == JM_UPLOAD_GOODPUT;
        } else {
            assert_int_equal(jm_monitor_stop(monitor, uploader, action == 2, NULL), 0);
        }
    }
    struct jm_error trouble;
    assert_false(jm_monitor_take_trouble(monitor, &trouble));
    assert_int_equal(jm_monitor_start(monitor, JM_UPLOAD_GOODPUT, &OFTEN, NULL), 0);
    upload_once(monitor, JM_UPLOAD_STEP_DEVIATION);
    jm_monitor_destroy(monitor);
    await_no_thread();
    assert_true(count_points(*state, "goodput/goodput") >= awaited);
    assert_true(count_points(*state, "interval_goodput/3s") > 0);
    assert_int_equal(count_points(*state, "step_deviation"), 1);
}

static void test_a_removed_file_is_begun_again(void **state)
{
    struct jm_monitor *monitor = make_monitor(*state, LOG);
    upload_once(monitor, JM_UPLOAD_GOODPUT);
    char path[PATH_MAX];
    assert_int_equal(count_matches(*state, "goodput/*", path), 1);
    assert_int_equal(unlink(path), 0);
    upload_once(monitor, JM_UPLOAD_GOODPUT);
    assert_int_equal(count_points(*state, "brain.Event:2"), 1);
    assert_int_equal(count_points(*state, "goodput/goodput"), 1);
    jm_monitor_destroy(monitor);
    await_no_thread();
}

static void test_a_damaged_line_is_named_once_and_skipped(void **state)
{
    struct jm_monitor *monitor = make_monitor(*state, LOG "{\"step_count\":\n");
    struct jm_error trouble;
    upload_once(monitor, JM_UPLOAD_GOODPUT);
    assert_true(jm_monitor_take_trouble(monitor, &trouble));
    assert_contains(trouble.message, "a.events: line 6");
    upload_once(monitor, JM_UPLOAD_GOODPUT);
    assert_false(jm_monitor_take_trouble(monitor, &trouble));
    assert_int_equal(count_points(*state, "goodput/goodput"), 2);
    jm_monitor_destroy(monitor);
    await_no_thread();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_any_order_of_starts_and_stops_keeps_one_file),
        scratch_test(test_a_removed_file_is_begun_again),
        scratch_test(test_a_damaged_line_is_named_once_and_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
