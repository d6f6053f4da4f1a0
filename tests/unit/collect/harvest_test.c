#include "collect/harvest.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/harvest_retired.h"
#include "jobmeter.h"
#include "segment/values_writer.h"
#include "support/counting.h"
#include "support/testing.h"

static void add_one(void)
{
    jobmeter_counter_add(jobmeter_counter_get("n", NULL), 1);
}

static void test_ended_segments_are_counted_and_deleted(void **state)
{
    count_into(*state);
    pid_t child = start_child(add_one);
    run_child(add_one);
    struct reaping r = start_reaping(*state);
    size_t sightings;
    jm_harvest_sightings(r.harvest, &sightings);
    assert_int_equal(sightings, 2);
    assert_int_equal(find_segments(*state, NULL), 1);

    repeat_child(child);
    reap(&r);
    assert_near(reaped_total(&r, "n"), 3, 0);
    assert_int_equal(jm_harvest_sightings(r.harvest, &sightings)->process.pid, child);
    assert_int_equal(sightings, 1);

    stop_child(child);
    reap(&r);
    reap(&r);
    assert_near(reaped_total(&r, "n"), 3, 0);
    assert_int_equal(find_segments(*state, NULL), 0);
    stop_reaping(&r);
}

static void test_earlier_totals_count_only_in_a_new_folder(void **state)
{
    count_into(*state);
    pid_t child = start_child(add_one);
    struct reaping r = {0};
    jm_profile_init(&r.profile);
    jm_series_get(&r.profile.tally.series, JM_COUNTER, "n", NULL)->total = 10;
    for (int successor = 0; successor < 3; successor++) {
        jm_harvest_destroy(r.harvest);
        assert_int_equal(jm_harvest_create(*state, &r.profile.tally, &r.harvest), 0);
        reap(&r);
        assert_near(reaped_total(&r, "n"), 11, 0);
    }
    stop_child(child);
    stop_reaping(&r);
}

static void test_a_successor_says_if_the_totals_are_gone(void **state)
{
    count_into(*state);
    run_child(add_one);
    struct reaping r = start_reaping(*state);
    jm_harvest_destroy(r.harvest);
    char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/" JM_RETIRED_FILE, (char *)*state);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(jm_harvest_create(*state, NULL, &r.harvest), 0);
    reap(&r);
    assert_contains(reaped_gaps(&r), JM_RETIRED_FILE " was deleted");
    stop_reaping(&r);
}

/* Kills a harvester as it enters or leaves its nth system call. False if it finished first. */
static bool kill_harvester_at(const char *dir, int nth)
{
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
            start_reaping(dir);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    if (!WIFSTOPPED(status))
        skip_without("ptrace");
    for (; nth > 0 && WIFSTOPPED(status); nth--) {
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
        waitpid(child, &status, 0);
    }
    if (WIFSTOPPED(status))
        stop_child(child);
    return WIFSTOPPED(status);
}

static void test_a_harvester_may_die_at_any_system_call(void **state)
{
    int nth = 0;
    for (bool killed = true; killed; nth++) {
        char dir[PATH_MAX];
        jm_path(dir, sizeof dir, "%s/%d", (char *)*state, nth);
        assert_int_equal(mkdir(dir, 0700), 0);
        count_into(dir);
        run_child(add_one);
        run_child(add_one);
        killed = kill_harvester_at(dir, nth);
        struct reaping r = start_reaping(dir);
        assert_near(reaped_total(&r, "n"), 2, 0);
        assert_string_equal(reaped_gaps(&r), "");
        assert_int_equal(find_segments(dir, NULL), 0);
        stop_reaping(&r);
    }
    assert_true(nth > 40);
}

static void test_segments_stay_until_their_totals_are_saved(void **state)
{
    count_into(*state);
    struct reaping r = start_reaping(*state);
    char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/" JM_RETIRED_FILE, (char *)*state);
    assert_true(unlink(path) == 0 && mkdir(path, 0700) == 0);
    run_child(add_one);
    reap(&r);
    reap(&r);
    assert_int_equal(find_segments(*state, NULL), 1);
    assert_int_equal(rmdir(path), 0);
    reap(&r);
    assert_int_equal(find_segments(*state, NULL), 0);
    assert_near(reaped_total(&r, "n"), 1, 0);
    stop_reaping(&r);
}

static void make_many_segments(void)
{
    for (int i = 0; i < 1000; i++) {
        struct jm_values_writer writer = {0};
        struct jm_written_series series = {.definition = {JM_VALUE_COUNTER, "n", "", NULL, 0}};
        ((struct jm_counter_cell *)jm_values_add_cell(&writer, &series, NULL))->total = 1;
        free(writer.segments);
    }
}

static void test_more_segments_than_descriptors(void **state)
{
    count_into(*state);
    struct reaping r = start_reaping(*state);
    pid_t child = start_child(make_many_segments);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, before.rlim_max});
    reap(&r);
    assert_near(reaped_total(&r, "n"), 1000, 0);
    stop_child(child);
    reap(&r);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_near(reaped_total(&r, "n"), 1000, 0);
    assert_string_equal(reaped_gaps(&r), "");
    assert_int_equal(find_segments(*state, NULL), 0);
    stop_reaping(&r);
}

static void test_only_old_leftovers_are_swept(void **state)
{
    put_file(*state, ".old" JM_SEGMENT_DRAFT_SUFFIX, "");
    put_file(*state, ".new" JM_SEGMENT_DRAFT_SUFFIX, "");
    int dir = open(*state, O_RDONLY);
    utimensat(dir, ".old" JM_SEGMENT_DRAFT_SUFFIX, (struct timespec[]){{1, 0}, {1, 0}}, 0);
    struct reaping r = start_reaping(*state);
    assert_int_equal(faccessat(dir, ".old" JM_SEGMENT_DRAFT_SUFFIX, F_OK, 0), -1);
    assert_int_equal(faccessat(dir, ".new" JM_SEGMENT_DRAFT_SUFFIX, F_OK, 0), 0);
    close(dir);
    stop_reaping(&r);
}

static void copy_fixture(const char *name, const char *dir)
{
    char path[PATH_MAX];
    struct jm_buffer bytes = {0};
    jm_path(path, sizeof path, JM_SOURCE_DIR "/tests/fixtures/segment-v1/%s", name);
    assert_int_equal(jm_read_file(path, 1 << 20, &bytes, NULL), 0);
    jm_path(path, sizeof path, "%s/%s", dir, name);
    assert_int_equal(jm_replace_file(path, bytes.data, bytes.size, 0600, NULL), 0);
    jm_buffer_free(&bytes);
}

/* Each file holds one run of examples/counters.c, on a little-endian machine. */
static void test_version_1_is_still_read(void **state)
{
    copy_fixture("counters.segment", *state);
    copy_fixture(JM_RETIRED_FILE, *state);
    struct reaping r = start_reaping(*state);
    const struct jm_series_set *set = &r.profile.tally.series;
    assert_string_equal(reaped_gaps(&r), "");
    assert_near(reaped_total(&r, "collatz_steps_total{kind=\"halve\"}"), 2 * 39889, 0);
    assert_near(jm_series_find(set, JM_GAUGE, "collatz_peak")->gauge.max, 250504, 0);
    assert_near(jm_series_find(set, JM_HISTOGRAM, "collatz_length")->histogram.sum, 2 * 59542, 0);
    stop_reaping(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_ended_segments_are_counted_and_deleted),
        scratch_test(test_earlier_totals_count_only_in_a_new_folder),
        scratch_test(test_a_successor_says_if_the_totals_are_gone),
        scratch_test(test_a_harvester_may_die_at_any_system_call),
        scratch_test(test_segments_stay_until_their_totals_are_saved),
        scratch_test(test_more_segments_than_descriptors),
        scratch_test(test_only_old_leftovers_are_swept),
        scratch_test(test_version_1_is_still_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
