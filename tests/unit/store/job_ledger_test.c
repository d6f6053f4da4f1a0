#include "store/job_ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "segment/entry_writer.h"
#include "support/testing.h"

#define LOG "jobs/x/a.events"
#define STEP(n) "{\"step_count\":" #n ",\"step_start_time\":10" #n "}\n"

struct reader {
    struct jm_job_ledger *job;
    struct jm_job_ledger_state state;
    struct jm_goodput goodput;
    struct jm_buffer damage;
};

static void note_damage(void *context, const char *path, const char *why)
{
    jm_buffer_printf(context, "%s: %s\n", strrchr(path, '/') + 1, why);
}

static struct reader open_job(const char *state_dir, const char *name)
{
    struct reader reader = {0};
    assert_int_equal(jm_job_ledger_create(state_dir, name, &reader.job), 0);
    return reader;
}

static int refresh_at(struct reader *reader, double now)
{
    int rc =
        jm_job_ledger_refresh(reader->job, now, note_damage, &reader->damage, &reader->state, NULL);
    return rc < 0 ? rc
                  : jm_ledger_summarize(jm_job_ledger_get(reader->job), JM_WHOLE_JOB,
                                        &reader->goodput, NULL);
}

/* Returns how many steps were ever read. */
static uint64_t refresh(struct reader *reader)
{
    assert_int_equal(refresh_at(reader, jm_unix_seconds()), 0);
    return reader->state.facts.steps;
}

static void close_job(struct reader *reader)
{
    jm_job_ledger_destroy(reader->job);
    jm_buffer_free(&reader->damage);
}

static void write_at(const char *state_dir, size_t offset, const char *text)
{
    char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/" LOG, state_dir);
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, text, strlen(text), (off_t)offset), strlen(text));
    close(fd);
}

static void test_version_1_opens_by_either_id_and_by_name(void **state)
{
    (void)state;
    static const char *const names[] = {"101", "102", "model"};
    for (size_t i = 0; i < 3; i++) {
        struct reader reader = open_job(JM_SOURCE_DIR "/tests/fixtures/events-1", names[i]);
        assert_int_equal(refresh(&reader), 5);
        const double *badput = reader.goodput.badput_seconds;
        assert_near(reader.goodput.elapsed_seconds, 27, 1e-6);
        assert_near(reader.goodput.productive_seconds, 4, 1e-6);
        assert_near(badput[JM_BADPUT_ACCELERATOR_INITIALIZATION], 2, 1e-6);
        assert_near(badput[JM_BADPUT_CHECKPOINT_SAVE], 2, 1e-6);
        assert_near(badput[JM_BADPUT_WASTED_PROGRESS], 1, 1e-6);
        assert_near(badput[JM_BADPUT_INFRASTRUCTURE_RECOVERY], 10, 1e-6);
        assert_near(badput[JM_BADPUT_CHECKPOINT_RESTORE], 3, 1e-6);
        assert_near(badput[JM_BADPUT_CUSTOM], 4, 1e-6);
        assert_int_equal(reader.goodput.total_steps, 4);
        assert_true(isnan(reader.state.now));
        assert_int_equal(reader.damage.size, 0);
        close_job(&reader);
    }
}

static void test_each_line_is_read_once_when_it_is_whole(void **state)
{
    static const char text[] = JM_EVENT_LOG_HEADER STEP(1) "oops\n" STEP(2) STEP(3);
    struct reader reader = open_job(*state, "x");
    assert_int_equal(refresh_at(&reader, 0), -ENOENT);
    put_file(*state, LOG, "");
    assert_int_equal(refresh_at(&reader, 0), -ENODATA);
    for (size_t i = 0; text[i]; i++) {
        write_at(*state, i, (char[]){text[i], '\0'});
        refresh_at(&reader, 0);
    }
    assert_int_equal(refresh(&reader), 3);
    assert_int_equal(reader.state.facts.damaged_lines, 1);
    assert_contains(jm_buffer_text(&reader.damage), "a.events: line 3: ");
    close_job(&reader);
}

static void test_a_hole_is_passed_and_read_once_it_fills(void **state)
{
    struct reader reader = open_job(*state, "x");
    put_file(*state, LOG, STEP(1));
    write_at(*state, 2 * strlen(STEP(1)), STEP(3));
    assert_int_equal(refresh(&reader), 2);
    assert_int_equal(refresh(&reader), 2);
    write_at(*state, strlen(STEP(1)), STEP(2));
    refresh(&reader);
    assert_near(reader.goodput.ideal_step_seconds, 1, 1e-6);
    assert_int_equal(reader.goodput.disruptions, 0);
    assert_int_equal(reader.damage.size, 0);
    close_job(&reader);
}

static void test_a_log_that_shrinks_or_goes_starts_the_ledger_again(void **state)
{
    struct reader reader = open_job(*state, "x");
    put_file(*state, LOG, STEP(1) STEP(2) STEP(3));
    put_file(*state, "jobs/x/b.events", STEP(4));
    assert_int_equal(refresh(&reader), 4);
    put_file(*state, LOG, STEP(1));
    assert_int_equal(refresh(&reader), 2);
    char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/" LOG, (char *)*state);
    unlink(path);
    assert_int_equal(refresh(&reader), 1);
    close_job(&reader);
}

static void test_a_newer_log_is_named_once_and_not_read(void **state)
{
    struct reader reader = open_job(*state, "x");
    put_file(*state, LOG, STEP(1));
    put_file(*state, "jobs/x/b.events", "{\"jobmeter_events\":2}\n" STEP(2));
    assert_int_equal(refresh(&reader), 1);
    size_t told = reader.damage.size;
    assert_int_equal(refresh(&reader), 1);
    assert_contains(jm_buffer_text(&reader.damage), "b.events");
    assert_int_equal(reader.damage.size, told);
    close_job(&reader);
}

static void test_a_writer_on_another_host_lives_until_it_ends_or_falls_quiet(void **state)
{
    static const char name[] = "jobs/x/own.00000000000000a1-1-1.0.events";
    struct reader reader = open_job(*state, "x");
    put_file(*state, name, JM_EVENT_LOG_HEADER STEP(1));
    refresh(&reader);
    assert_false(isnan(reader.state.now));
    assert_int_equal(refresh_at(&reader, jm_unix_seconds() + 3600), 0);
    assert_true(isnan(reader.state.now));
    put_file(*state, name, JM_EVENT_LOG_HEADER STEP(1) "{\"process_end_time\":200}\n");
    refresh(&reader);
    assert_true(isnan(reader.state.now));
    close_job(&reader);
}

static void test_another_model_of_a_joined_job_stays_out(void **state)
{
    put_file(*state, LOG,
             "{\"step_count\":1,\"step_start_time\":1,\"job_name\":\"one\"}\n"
             "{\"step_count\":1,\"step_start_time\":9,\"job_name\":\"two\"}\n");
    put_file(*state, "names/one/x", "");
    struct reader reader = open_job(*state, "one");
    assert_int_equal(refresh_at(&reader, 0), -ENOENT);
    put_file(*state, "jobs/x/one.name", "");
    assert_int_equal(refresh(&reader), 1);
    close_job(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_version_1_opens_by_either_id_and_by_name),
        scratch_test(test_each_line_is_read_once_when_it_is_whole),
        scratch_test(test_a_hole_is_passed_and_read_once_it_fills),
        scratch_test(test_a_log_that_shrinks_or_goes_starts_the_ledger_again),
        scratch_test(test_a_newer_log_is_named_once_and_not_read),
        scratch_test(test_a_writer_on_another_host_lives_until_it_ends_or_falls_quiet),
        scratch_test(test_another_model_of_a_joined_job_stays_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
