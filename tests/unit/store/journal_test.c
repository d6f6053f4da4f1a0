#include "store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/journal_file.h"
#include "support/testing.h"

/* The disk's part is played here, since no real one fails or hangs on demand. */
static atomic_int sync_errno, syncs;
static atomic_bool sync_hangs;

int fdatasync(int fd)
{
    while (atomic_load(&sync_hangs))
        usleep(1000);
    atomic_fetch_add(&syncs, 1);
    errno = atomic_load(&sync_errno);
    return errno ? -1 : fcntl(fd, F_GETFD) < 0 ? -1 : 0;
}

/* A state of 26 letters, each with a value. The record "a12" sets a to 12. */
struct bed {
    const char *folder;
    struct jm_loop *loop;
    struct jm_journal *journal;
    struct jm_journal_spec spec;
    long values[26];
    size_t replayed;
    uint64_t last_sync;
    bool stored;
    struct jm_error err;
};

static int set_value(void *context, const void *record, size_t size)
{
    struct bed *bed = context;
    char text[32] = "";
    memcpy(text, record, size < sizeof text ? size : sizeof text - 1);
    if (text[0] < 'a' || text[0] > 'z')
        return -EBADMSG;
    bed->values[text[0] - 'a'] = strtol(text + 1, NULL, 10);
    bed->replayed++;
    return 0;
}

static int write_values(void *context, jm_journal_writer *write, void *write_context)
{
    const struct bed *bed = context;
    int rc = 0;
    for (int i = 0; i < 26 && rc == 0; i++) {
        char text[32];
        if (bed->values[i])
            rc =
                write(write_context, text, (size_t)sprintf(text, "%c%ld", 'a' + i, bed->values[i]));
    }
    return rc;
}

static int try_open(struct bed *bed)
{
    memset(bed->values, 0, sizeof bed->values);
    bed->replayed = 0;
    return jm_journal_open(bed->loop, &bed->spec, &bed->journal, &bed->err);
}

static void shut(struct bed *bed)
{
    assert_true(jm_journal_close(bed->journal));
    bed->journal = NULL;
}

static void reopen(struct bed *bed)
{
    shut(bed);
    assert_int_equal(try_open(bed), 0);
}

static int put(struct bed *bed, const char *record)
{
    int rc = jm_journal_append(bed->journal, record, strlen(record), &bed->err);
    if (rc == 0)
        set_value(bed, record, strlen(record));
    return rc;
}

static void stop_loop(void *loop)
{
    jm_loop_stop(loop);
}

static void turn(struct bed *bed, int64_t deadline_ns)
{
    assert_true(jm_monotonic_ns() < deadline_ns);
    struct jm_watch *timer = jm_watch_timer(bed->loop, stop_loop, bed->loop);
    jm_timer_set(timer, JM_NS_PER_MS);
    jm_loop_run(bed->loop);
    jm_watch_destroy(timer);
}

#define STATE(bed) jm_journal_state((bed)->journal)
#define RUN_UNTIL(bed, condition)                                                   \
    for (int64_t end_ns = jm_monotonic_ns() + 60 * JM_NS_PER_SECOND; !(condition);) \
    turn(bed, end_ns)

static const char *path_of(const struct bed *bed, const char *name)
{
    static char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/%s", bed->folder, name);
    return path;
}

static struct jm_buffer read_back(const struct bed *bed, const char *name)
{
    struct jm_buffer bytes = {0};
    assert_int_equal(jm_read_file(path_of(bed, name), 1 << 20, &bytes, NULL), 0);
    return bytes;
}

static void write_file(const struct bed *bed, const char *name, const char *bytes, size_t size)
{
    assert_int_equal(jm_replace_file(path_of(bed, name), bytes, size, 0600, NULL), 0);
}

static size_t count_files(const struct bed *bed, bool remove)
{
    struct jm_journal_file *files;
    size_t count;
    assert_int_equal(jm_journal_list(&bed->spec, &files, &count, NULL), 0);
    for (size_t i = 0; remove && i < count; i++) {
        char path[PATH_MAX];
        jm_journal_path(&bed->spec, files[i], path);
        unlink(path);
    }
    free(files);
    return count;
}

static int set_up(void **state)
{
    struct bed *bed = calloc(1, sizeof *bed);
    if (!bed || scratch_setup(state) != 0 || jm_loop_create(&bed->loop, NULL) < 0)
        abort();
    bed->folder = *state;
    bed->spec = (struct jm_journal_spec){bed->folder, "t",       "sync",       "fold",
                                         1,           set_value, write_values, .context = bed};
    *state = bed;
    return try_open(bed);
}

static int tear_down(void **state)
{
    struct bed *bed = *state;
    atomic_store(&sync_errno, 0);
    atomic_store(&sync_hangs, false);
    shut(bed);
    jm_loop_destroy(bed->loop);
    *state = (void *)bed->folder;
    free(bed);
    return scratch_teardown(state);
}

/* Returns the log of a1, b2, c3, and leaves the journal closed. */
static struct jm_buffer three_records(struct bed *bed)
{
    assert_int_equal(put(bed, "a1") | put(bed, "b2") | put(bed, "c3"), 0);
    shut(bed);
    return read_back(bed, "t.1.log");
}

static void fold_once(struct bed *bed)
{
    bed->spec.fold_bytes = 1;
    reopen(bed);
    RUN_UNTIL(bed, STATE(bed).folds == 1);
    bed->spec.fold_bytes = 0;
}

static void test_an_append_is_synced_unasked_and_an_idle_journal_is_not(void **state)
{
    struct bed *bed = *state;
    int before = atomic_load(&syncs);
    reopen(bed);
    assert_int_equal(atomic_load(&syncs), before);
    assert_int_equal(put(bed, "a1") | put(bed, "b2"), 0);
    RUN_UNTIL(bed, STATE(bed).syncs == 1);
    assert_int_equal(atomic_load(&syncs), before + 1);
    assert_int_equal(put(bed, "c3"), 0);
    shut(bed);
    assert_int_equal(atomic_load(&syncs), before + 2);
}

static void test_a_log_cut_anywhere_keeps_its_whole_records_and_goes_on(void **state)
{
    struct bed *bed = *state;
    struct jm_buffer log = three_records(bed);
    for (size_t cut = 0; cut <= log.size; cut++) {
        write_file(bed, "t.1.log", log.data, cut);
        reopen(bed);
        size_t lost = (log.size - cut + JM_FRAME_HEAD_BYTES + 1) / (JM_FRAME_HEAD_BYTES + 2);
        size_t kept = lost > 3 ? 0 : 3 - lost;
        assert_int_equal(bed->replayed, kept);
        assert_int_equal(put(bed, "z9"), 0);
        reopen(bed);
        assert_int_equal(bed->replayed, kept + 1);
        assert_int_equal(STATE(bed).damaged_files, 0);
    }
    jm_buffer_free(&log);
}

static void test_zeroes_after_a_power_cut_are_a_torn_tail(void **state)
{
    struct bed *bed = *state;
    struct jm_buffer log = three_records(bed);
    assert_int_equal(truncate(path_of(bed, "t.1.log"), 4096), 0);
    write_file(bed, "t.2.log", "", 0);
    reopen(bed);
    assert_int_equal(bed->replayed, 3);
    assert_int_equal(STATE(bed).damaged_files, 0);
    jm_buffer_free(&log);
}

static void test_a_changed_byte_costs_one_record_and_the_file_is_kept(void **state)
{
    struct bed *bed = *state;
    struct jm_buffer log = three_records(bed);
    size_t first = log.size - 3 * (JM_FRAME_HEAD_BYTES + 2);
    for (size_t at = 0; at < log.size; at++) {
        shut(bed);
        count_files(bed, true);
        log.data[at] ^= 0x10;
        write_file(bed, "t.1.log", log.data, log.size);
        /* The second time, no fold has yet taken the damaged file's place. */
        for (int start = 0; start < 2; start++) {
            reopen(bed);
            assert_int_equal(bed->replayed, at < first ? 3 : 2);
            assert_int_equal(STATE(bed).damaged_files, 1);
        }
        RUN_UNTIL(bed, STATE(bed).folds == 1);
        reopen(bed);
        assert_int_equal(bed->replayed, at < first ? 3 : 2);
        assert_int_equal(STATE(bed).damaged_files, 0);
        struct jm_buffer kept = read_back(bed, "t.1.log.damaged");
        assert_int_equal(kept.size, log.size);
        assert_memory_equal(kept.data, log.data, log.size);
        jm_buffer_free(&kept);
        log.data[at] ^= 0x10;
    }
    jm_buffer_free(&log);
}

static void test_a_record_that_makes_no_sense_is_damage(void **state)
{
    struct bed *bed = *state;
    assert_int_equal(put(bed, "a1") | put(bed, "?") | put(bed, "b2"), 0);
    reopen(bed);
    assert_int_equal(bed->replayed, 2);
    assert_int_equal(STATE(bed).damaged_files, 1);
}

static void test_a_cut_snapshot_and_missing_files_are_damage(void **state)
{
    struct bed *bed = *state;
    assert_int_equal(put(bed, "a1") | put(bed, "b2"), 0);
    fold_once(bed);
    assert_int_equal(put(bed, "c3"), 0);
    shut(bed);
    struct jm_buffer snapshot = read_back(bed, "t.2.snapshot");
    write_file(bed, "t.2.snapshot", snapshot.data, snapshot.size - JM_FRAME_HEAD_BYTES);
    reopen(bed);
    assert_int_equal(bed->replayed, 3);
    assert_int_equal(STATE(bed).damaged_files, 1);

    assert_int_equal(unlink(path_of(bed, "t.2.snapshot.damaged")), 0);
    reopen(bed);
    assert_int_equal(bed->replayed, 1);
    assert_int_equal(STATE(bed).damaged_files, 1);

    write_file(bed, "t.2.snapshot", snapshot.data, snapshot.size);
    assert_int_equal(unlink(path_of(bed, "t.2.log")), 0);
    reopen(bed);
    assert_int_equal(bed->replayed, 2);
    assert_int_equal(STATE(bed).damaged_files, 1);
    jm_buffer_free(&snapshot);
}

static void test_a_newer_version_is_named_and_left_alone(void **state)
{
    struct bed *bed = *state;
    bed->spec.version = 2;
    reopen(bed);
    struct jm_buffer log = three_records(bed);
    bed->spec.version = 1;
    assert_int_equal(try_open(bed), -ENOTSUP);
    assert_contains(bed->err.message, "t.1.log was written by a newer jobmeter");
    bed->spec.version = 3;
    reopen(bed);
    assert_int_equal(bed->replayed, 3);
    jm_buffer_free(&log);
}

static void test_folds_bound_the_files_and_lose_nothing_appended_meanwhile(void **state)
{
    struct bed *bed = *state;
    bed->spec.fold_bytes = 1;
    reopen(bed);
    uint64_t seed = 4;
    int64_t deadline_ns = jm_monotonic_ns() + 60 * JM_NS_PER_SECOND;
    for (long value = 1; STATE(bed).folds < 2; value++) {
        char record[32];
        sprintf(record, "%c%ld", (int)('a' + random_below(&seed, 26)), value);
        assert_int_equal(put(bed, record), 0);
        turn(bed, deadline_ns);
    }
    assert_int_equal(count_files(bed, false), 2);
    struct bed before = *bed;
    reopen(bed);
    assert_memory_equal(bed->values, before.values, sizeof before.values);
    assert_true(bed->replayed < before.replayed);
}

static void test_a_crash_within_a_fold_counts_each_record_once(void **state)
{
    struct bed *bed = *state;
    struct jm_buffer log = three_records(bed);
    fold_once(bed);
    assert_int_equal(put(bed, "d4"), 0);
    write_file(bed, "t.1.log", log.data, log.size);
    reopen(bed);
    assert_int_equal(bed->replayed, 4);

    assert_int_equal(unlink(path_of(bed, "t.2.snapshot")), 0);
    write_file(bed, "t.new", "half a snapshot", 15);
    reopen(bed);
    assert_int_equal(bed->replayed, 4);
    assert_int_equal(STATE(bed).damaged_files, 0);
    RUN_UNTIL(bed, STATE(bed).folds == 1);
    assert_int_equal(access(path_of(bed, "t.new"), F_OK), -1);
    jm_buffer_free(&log);
}

static void test_half_a_write_is_taken_back(void **state)
{
    struct bed *bed = *state;
    assert_int_equal(put(bed, "a1"), 0);
    struct rlimit old, low;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    low = (struct rlimit){STATE(bed).log_bytes + JM_FRAME_HEAD_BYTES + 10, old.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &low);
    int rc = put(bed, "b2 and more than there is room for");
    setrlimit(RLIMIT_FSIZE, &old);
    assert_int_equal(rc, -ENOSPC);
    assert_true(STATE(bed).refusing);
    assert_int_equal(put(bed, "c3"), 0);
    assert_false(STATE(bed).refusing);
    reopen(bed);
    assert_int_equal(bed->replayed, 2);
    assert_int_equal(STATE(bed).damaged_files, 0);
}

static void test_after_a_failed_sync_all_is_written_anew(void **state)
{
    struct bed *bed = *state;
    atomic_store(&sync_errno, EIO);
    assert_int_equal(put(bed, "a1"), 0);
    RUN_UNTIL(bed, STATE(bed).failures >= 2);
    assert_int_equal(put(bed, "b2"), -EIO);
    assert_contains(bed->err.message, strerror(EIO));
    /* The kernel drops the pages that it could not write. */
    assert_int_equal(truncate(path_of(bed, "t.1.log"), 0), 0);
    atomic_store(&sync_errno, 0);
    RUN_UNTIL(bed, put(bed, "c3") == 0);
    reopen(bed);
    assert_int_equal(bed->values[0], 1);
    assert_int_equal(bed->replayed, 2);
}

static void test_a_removed_folder_is_written_anew(void **state)
{
    struct bed *bed = *state;
    assert_int_equal(put(bed, "a1"), 0);
    count_files(bed, true);
    assert_int_equal(rmdir(bed->folder), 0);
    RUN_UNTIL(bed, STATE(bed).folds == 1);
    reopen(bed);
    assert_int_equal(bed->values[0], 1);
}

static void test_a_stuck_sync_refuses_until_it_returns(void **state)
{
    struct bed *bed = *state;
    shut(bed);
    bed->spec.patience_ns = 300 * JM_NS_PER_MS;
    reopen(bed);
    atomic_store(&sync_hangs, true);
    RUN_UNTIL(bed, put(bed, "a1") == -EIO);
    assert_contains(bed->err.message, "does not answer");
    assert_false(jm_journal_close(bed->journal));
    atomic_store(&sync_hangs, false);
    RUN_UNTIL(bed, put(bed, "a2") == 0);
    RUN_UNTIL(bed, jm_journal_close(bed->journal));
    bed->journal = NULL;
}

static void note_sync(void *context, uint64_t number, bool stored)
{
    struct bed *bed = context;
    bed->last_sync = number;
    bed->stored = stored;
}

static void test_a_sync_that_is_asked_for_starts_after_the_last_append(void **state)
{
    struct bed *bed = *state;
    bed->spec.synced = note_sync;
    reopen(bed);
    atomic_store(&sync_hangs, true);
    assert_int_equal(put(bed, "a1"), 0);
    uint64_t first = jm_journal_sync_now(bed->journal);
    turn(bed, INT64_MAX);
    assert_int_equal(put(bed, "b2"), 0);
    uint64_t second = jm_journal_sync_now(bed->journal);
    atomic_store(&sync_hangs, false);
    assert_int_equal(second, first + 1);
    RUN_UNTIL(bed, bed->last_sync >= second);
    assert_true(bed->stored);

    atomic_store(&sync_errno, EIO);
    uint64_t third = jm_journal_sync_now(bed->journal);
    RUN_UNTIL(bed, bed->last_sync >= third);
    atomic_store(&sync_errno, 0);
    assert_false(bed->stored);
}

#define journal_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        journal_test(test_an_append_is_synced_unasked_and_an_idle_journal_is_not),
        journal_test(test_a_sync_that_is_asked_for_starts_after_the_last_append),
        journal_test(test_a_log_cut_anywhere_keeps_its_whole_records_and_goes_on),
        journal_test(test_zeroes_after_a_power_cut_are_a_torn_tail),
        journal_test(test_a_changed_byte_costs_one_record_and_the_file_is_kept),
        journal_test(test_a_record_that_makes_no_sense_is_damage),
        journal_test(test_a_cut_snapshot_and_missing_files_are_damage),
        journal_test(test_a_newer_version_is_named_and_left_alone),
        journal_test(test_folds_bound_the_files_and_lose_nothing_appended_meanwhile),
        journal_test(test_a_crash_within_a_fold_counts_each_record_once),
        journal_test(test_half_a_write_is_taken_back),
        journal_test(test_after_a_failed_sync_all_is_written_anew),
        journal_test(test_a_removed_folder_is_written_anew),
        journal_test(test_a_stuck_sync_refuses_until_it_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
