#include "support/fake_node.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"

#define SIZE(point, type) \
    "jobmeter_node_filesystem_size_bytes{mountpoint='@/" point "',type='" type "'}"

/* Another thread answers, so this samples without letting the node's time pass. */
static void await_series(struct fake_node *fake, const char *part)
{
    for (int i = 0; i < 6000 && fake_count(fake, part) == 0; i++) {
        usleep(10000);
        fake_node_sample(fake, 0);
    }
    assert_true(fake_count(fake, part) > 0);
}

static size_t count_threads(void)
{
    struct stat status;
    assert_int_equal(stat("/proc/self/task", &status), 0);
    return status.st_nlink - 2;
}

static void test_measures_each_real_file_system_once(void **state)
{
    struct fake_node *fake = *state;
    const char *files[] = {"a b/f", "bound/f", "image/f", "auto/f", "hidden/f", "skipped/f"};
    for (size_t i = 0; i < JM_COUNT(files); i++)
        fake_put(fake, files[i], "x");
    setenv("JOBMETER_EXCLUDE", "*/skipped", 1);
    fake_put(fake, "proc/self/mountinfo",
             "1 1 8:1 /sub @/bound rw - ext4 /dev/sda1 rw\n"
             "2 1 8:1 / @/a\\040b rw master:1 - ext4 /dev/sda1 rw\n"
             "3 1 7:0 / @/image ro - ext4 /dev/loop0 ro\n"
             "4 1 0:5 / @/auto rw - autofs systemd-1 rw\n"
             "5 1 8:2 / @/hidden rw - xfs /dev/sda2 rw\n"
             "6 5 0:6 / @/hidden rw - proc proc rw\n"
             "7 1 8:3 / @/skipped rw - xfs /dev/sda3 rw\n");
    fake_node_sample(fake, 0);
    struct statvfs truth;
    assert_int_equal(statvfs(fake->dir, &truth), 0);
    assert_value(fake, SIZE("a b", "ext4"), (double)truth.f_blocks * (double)truth.f_frsize);
    assert_int_equal(fake_count(fake, "filesystem_size"), 1);
    assert_status(fake, "filesystem", 0);
}

static void test_network_mounts_and_those_below_them_are_asked_later(void **state)
{
    struct fake_node *fake = *state;
    fake_put(fake, "nfs/disk/f", "x");
    fake_put(fake, "proc/self/mountinfo",
             "1 1 0:50 / @/nfs rw - nfs4 server:/ rw\n"
             "2 1 8:1 / @/nfs/disk rw - xfs /dev/sda1 rw\n");
    fake_node_sample(fake, 0);
    assert_no_series(fake, "filesystem");
    fake_node_sample(fake, 5);
    await_series(fake, "xfs");
    assert_true(fake_value(fake, SIZE("nfs", "nfs4")) > 0);
}

static void test_too_many_are_capped_aloud(void **state)
{
    struct fake_node *fake = *state;
    struct jm_buffer text = {0};
    for (int i = 0; i < 40; i++) {
        char file[32];
        jm_path(file, sizeof file, "m%d/f", i);
        fake_put(fake, file, "x");
        jm_buffer_printf(&text, "1 1 8:%d / @/m%d rw - xfs /dev/sda rw\n", i, i);
    }
    fake_put(fake, "proc/self/mountinfo", "%s", text.data);
    jm_buffer_free(&text);
    fake_node_sample(fake, 0);
    assert_int_equal(fake_count(fake, "filesystem_size"), 32);
    assert_status(fake, "filesystem", -E2BIG);
}

static void enter_private_mounts(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
        print_message("skipped: needs root\n");
        skip();
    }
}

/* Nobody serves the mount, so every request waits until the descriptor is closed. */
static int mount_hung_fuse(const char *point)
{
    char options[80];
    enter_private_mounts();
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        skip_without("/dev/fuse");
    jm_path(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", fd);
    assert_int_equal(mount("hung", point, "fuse.glusterfs", 0, options), 0);
    return fd;
}

static void test_a_hung_mount_costs_one_thread_and_is_named(void **state)
{
    struct fake_node *fake = *state;
    char point[PATH_MAX];
    jm_path(point, sizeof point, "%s/hung", fake->dir);
    assert_int_equal(mkdir(point, 0755), 0);
    int fd = mount_hung_fuse(point);
    fake_put(fake, "proc/self/mountinfo",
             "1 1 0:50 / @/hung rw - fuse.glusterfs hung rw\n"
             "2 1 8:1 / @/proc rw - xfs /dev/sda1 rw\n");
    size_t threads = count_threads();
    for (int i = 0; i < 100; i++)
        fake_node_sample(fake, 60);
    jm_node_sample(fake->node, fake->now, true);
    assert_in_range(count_threads(), 2, threads + 2); /* A sanitizer may start one too. */
    assert_status(fake, "filesystem", -ETIMEDOUT);
    assert_contains(fake_status(fake, "filesystem").detail, point);
    assert_true(jm_node_may_be_stuck());
    assert_no_series(fake, "hung");
    assert_true(fake_value(fake, SIZE("proc", "xfs")) > 0);

    close(fd);
    assert_int_equal(umount2(point, MNT_DETACH), 0);
    for (int i = 0; i < 6000 && fake_count(fake, "hung") == 0; i++) {
        usleep(10000);
        fake_node_sample(fake, 60);
    }
    assert_true(fake_count(fake, "hung") > 0);
    for (int i = 0; i < 6000 && jm_node_may_be_stuck(); i++)
        usleep(10000);
    assert_false(jm_node_may_be_stuck());
}

static void test_missing_or_garbled_emits_nothing(void **state)
{
    struct fake_node *fake = *state;
    fake_node_sample(fake, 0);
    assert_status(fake, "filesystem", -ENOENT);
    fake_put(fake, "proc/self/mountinfo", "1 1 8:1 / - ext4\n");
    fake_node_sample(fake, 1);
    assert_status(fake, "filesystem", -EBADMSG);
    assert_no_series(fake, "filesystem");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(test_measures_each_real_file_system_once),
        node_test(test_network_mounts_and_those_below_them_are_asked_later),
        node_test(test_too_many_are_capped_aloud),
        node_test(test_a_hung_mount_costs_one_thread_and_is_named),
        node_test(test_missing_or_garbled_emits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
