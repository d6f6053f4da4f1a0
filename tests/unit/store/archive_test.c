#include "support/testing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "store/archive_prune.h"

#define LAUNCH "00000000000000aa"
#define PART LAUNCH ".n01.site.0123abcd"

/* Stands in for NFS, where another host's rename makes an open file stale. */
static int stale_reads;

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    if (stale_reads > 0 && offset > 0) {
        stale_reads--;
        errno = ESTALE;
        return -1;
    }
    return syscall(SYS_pread64, fd, bytes, size, offset);
}

/* Valid until the next call. */
static const char *path_of(void **state, const char *job_id, const char *name)
{
    static char path[PATH_MAX];
    char dir[PATH_MAX];
    assert_int_equal(jm_archive_job_dir(*state, job_id, dir, sizeof dir), 0);
    assert_int_equal(jm_path(path, sizeof path, "%s/%s", dir, name), 0);
    return path;
}

static void save_run(void **state, const char *job_id, const char *part, double time,
                     struct jm_process_id supervisor, enum jm_run_end end)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    jm_set_text(&profile.identity.job_id, job_id);
    profile.beat_time = time;
    jm_profile_run(&profile, supervisor)->end = end;
    jm_profile_encode(&profile, &bytes);
    struct jm_error err = {""};
    assert_int_equal(jm_archive_save(*state, job_id, part, bytes.data, bytes.size, &err), 0);
    assert_string_equal(err.message, "");
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
}

static void save(void **state, const char *job_id, const char *part)
{
    save_run(state, job_id, part, 1000, (struct jm_process_id){.pid = 1}, JM_RUN_EXITED);
}

static void set_time(const char *path, time_t seconds)
{
    struct timespec times[] = {{seconds, 0}, {seconds, 0}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static int log_part(void *context, const char *part, const struct jm_profile *profile)
{
    jm_buffer_printf(context, "%s of %s on %s\n", part, profile->identity.job_id,
                     profile->identity.node ? profile->identity.node : "?");
    return 0;
}

static void log_damage(void *context, const char *path, const char *why)
{
    jm_buffer_printf(context, "%s: %s\n", jm_base_name(path), why);
}

static void check_reading(void **state, const char *job_id, const char *launch,
                          const char *expected)
{
    struct jm_buffer log = {0};
    struct jm_archive_visitor visitor = {.part = log_part, .damage = log_damage, .context = &log};
    assert_int_equal(jm_archive_read(*state, job_id, launch, &visitor, NULL), 0);
    assert_string_equal(jm_buffer_text(&log), expected);
    jm_buffer_free(&log);
}

static void check_list(void **state, const char *const *ids, size_t expected_count)
{
    struct jm_archive_entry *entries;
    size_t count;
    assert_int_equal(jm_archive_list(*state, &entries, &count, NULL), 0);
    assert_int_equal(count, expected_count);
    for (size_t i = 0; i < count && i < expected_count; i++)
        assert_string_equal(entries[i].job_id, ids[i]);
    jm_archive_list_free(entries, count);
}

static void test_any_id_is_listed_as_it_was_given_latest_first(void **state)
{
    char long_a[5001] = "", long_b[5001] = "";
    memset(long_a, '/', 5000);
    memset(long_b, '/', 4999);
    const char *ids[] = {"..",       ".", "a/../b", "a\nb", "\xff", "%41",
                         "A",        "-", "",       long_a, long_b, "+0123456789abcdef",
                         ".pruned-1"};
    check_list(state, NULL, 0);
    for (size_t i = 0; i < JM_COUNT(ids); i++) {
        save(state, ids[i], PART);
        set_time(path_of(state, ids[i], PART ".profile"), 2000 - (time_t)i);
    }
    check_list(state, ids, JM_COUNT(ids));
}

static void test_a_long_id_lost_to_damage_is_reached_by_its_folder(void **state)
{
    char id[300] = "", dir[PATH_MAX];
    memset(id, 'x', sizeof id - 1);
    save(state, id, PART);
    assert_int_equal(truncate(path_of(state, id, PART ".profile"), 0), 0);
    jm_archive_job_dir(*state, id, dir, sizeof dir);
    const char *folder = jm_base_name(dir);
    check_list(state, &folder, 1);
    check_reading(state, folder, NULL, PART ".profile: damaged: it is empty\n");
}

static void test_parts_are_read_in_order_and_by_launch(void **state)
{
    assert_false(jm_archive_is_another_job(*state, "j", LAUNCH));
    save(state, "j", "b.2");
    save(state, "j", "bb.1");
    assert_true(jm_archive_is_another_job(*state, "j", LAUNCH));
    save(state, "j", LAUNCH ".n%2F1.0");
    assert_false(jm_archive_is_another_job(*state, "j", LAUNCH));
    check_reading(state, "j", NULL, LAUNCH ".n%2F1.0 of j on n/1\nb.2 of j on ?\nbb.1 of j on ?\n");
    check_reading(state, "j", "b", "b.2 of j on ?\n");
    check_reading(state, "j", "c", "");
    struct jm_error err;
    assert_int_equal(jm_archive_read(*state, "k", NULL, &(struct jm_archive_visitor){0}, &err),
                     -ENOENT);
    assert_contains(err.message, "no job k");
}

static void test_strays_never_stop_a_reader(void **state)
{
    save(state, "j", "z");
    const char *strays[] = {"jobs/file",        "jobs/notes/README",  "jobs/no job/a.profile",
                            "jobs/j/.1.tmp",    "jobs/j/._z.profile", "jobs/j/z.profile~",
                            "jobs/j/a.profile", "jobs/j/b.profile/x", "jobs/.pruned-1/a.profile"};
    for (size_t i = 0; i < JM_COUNT(strays); i++)
        put_file(*state, strays[i], "");
    assert_int_equal(mkfifo(path_of(state, "j", "c.profile"), 0600), 0);
    assert_int_equal(symlink("nowhere", path_of(state, "j", "d.profile")), 0);
    assert_int_equal(symlink("/dev/zero", path_of(state, "j", "e.profile")), 0);
    assert_int_equal(mkfifo(path_of(state, "j", "../fifo"), 0600), 0);
    assert_int_equal(symlink("nowhere", path_of(state, "j", "../link")), 0);
    assert_int_equal(symlink("loop", path_of(state, "j", "../loop")), 0);
    check_list(state, (const char *[]){"j"}, 1);
    check_reading(state, "j", NULL,
                  "a.profile: damaged: it is empty\n"
                  "b.profile: cannot be read: not a plain file\n"
                  "c.profile: cannot be read: not a plain file\n"
                  "d.profile: cannot be read: No such file or directory\n"
                  "e.profile: cannot be read: not a plain file\n"
                  "z of j on ?\n");
}

static void test_a_lost_profile_is_named(void **state)
{
    put_file(*state, "jobs/j/a.trace", "");
    check_list(state, (const char *[]){"j"}, 1);
    check_reading(state, "j", NULL, "j: damaged: it has traces but no profile\n");
}

static void test_a_stale_file_is_read_again(void **state)
{
    save(state, "j", "a");
    stale_reads = 2;
    check_reading(state, "j", NULL, "a of j on ?\n");
    assert_int_equal(stale_reads, 0);
    stale_reads = INT_MAX;
    check_reading(state, "j", NULL, "a.profile: cannot be read: Stale file handle\na of j on ?\n");
    stale_reads = 0;
}

static void test_load_names_the_file_and_recovers_what_its_name_gives(void **state)
{
    struct jm_profile profile;
    struct jm_error err;
    jm_profile_init(&profile);
    assert_int_equal(jm_archive_load(*state, "j", PART, &profile, &err), -ENOENT);
    put_file(*state, "jobs/j/" PART ".profile", "junk");
    assert_int_equal(jm_archive_load(*state, "j", PART, &profile, &err), -EBADMSG);
    assert_contains(err.message, "/jobs/j/" PART ".profile: damaged");
    assert_string_equal(profile.identity.job_id, "j");
    assert_string_equal(profile.identity.launch, LAUNCH);
    assert_string_equal(profile.identity.node, "n01.site");
    jm_profile_free(&profile);
}

static void test_a_profile_past_the_limit_leaves_the_last_one(void **state)
{
    struct jm_error err;
    save(state, "j", "a");
    assert_int_equal(jm_archive_save(*state, "j", "a", "", JM_PROFILE_MAX_BYTES + 1, &err), -EFBIG);
    assert_contains(err.message, "limit of 256 MB");
    check_reading(state, "j", NULL, "a of j on ?\n");
}

static struct jm_job_standing standing_at(void **state, double now)
{
    struct jm_archive_entry *entries;
    size_t count;
    struct jm_job_standing standing;
    assert_int_equal(jm_archive_list(*state, &entries, &count, NULL), 0);
    assert_int_equal(count, 1);
    assert_int_equal(jm_archive_standing(*state, entries, now, &standing, NULL), 0);
    jm_archive_list_free(entries, count);
    return standing;
}

static void test_age_is_from_recorded_times_unless_a_profile_has_none(void **state)
{
    save(state, "j", "a");
    save_run(state, "j", "b", 1500, (struct jm_process_id){.pid = 1}, JM_RUN_EXITED);
    assert_near(standing_at(state, 9000).last_time, 1500, 0);
    assert_int_equal(truncate(path_of(state, "j", "b.profile"), 5), 0);
    set_time(path_of(state, "j", "a.profile"), 1000);
    set_time(path_of(state, "j", "b.profile"), 3000);
    assert_near(standing_at(state, 9000).last_time, 3000, 0);
    assert_false(standing_at(state, 3000).running);
    stale_reads = INT_MAX;
    assert_true(standing_at(state, 3010).running);
    assert_false(standing_at(state, 3040).running);
    stale_reads = 0;
}

static void test_running_is_judged_by_process_here_and_by_heartbeat_elsewhere(void **state)
{
    struct jm_process_id alive = jm_process_self(), gone = alive, remote = alive;
    gone.start_ticks++;
    remote.space += 2;
    save_run(state, "j", "a", 1000, alive, JM_RUN_GOING);
    assert_true(standing_at(state, 9000).running);
    save_run(state, "j", "a", 1000, gone, JM_RUN_GOING);
    assert_false(standing_at(state, 1001).running);
    save_run(state, "j", "a", 1000, remote, JM_RUN_GOING);
    assert_true(standing_at(state, 1029).running);
    assert_false(standing_at(state, 1031).running);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_any_id_is_listed_as_it_was_given_latest_first),
        scratch_test(test_a_long_id_lost_to_damage_is_reached_by_its_folder),
        scratch_test(test_parts_are_read_in_order_and_by_launch),
        scratch_test(test_strays_never_stop_a_reader),
        scratch_test(test_a_lost_profile_is_named),
        scratch_test(test_a_stale_file_is_read_again),
        scratch_test(test_load_names_the_file_and_recovers_what_its_name_gives),
        scratch_test(test_a_profile_past_the_limit_leaves_the_last_one),
        scratch_test(test_age_is_from_recorded_times_unless_a_profile_has_none),
        scratch_test(test_running_is_judged_by_process_here_and_by_heartbeat_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
