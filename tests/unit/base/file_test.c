#include "support/testing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Valid until the next call. */
static const char *in(void **state, const char *name)
{
    static char path[PATH_MAX];
    assert_int_equal(jm_path(path, sizeof path, "%s/%s", (char *)*state, name), 0);
    return path;
}

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && readdir(folder))
        count++;
    assert_true(folder && closedir(folder) == 0);
    return count - 2;
}

static void test_a_path_is_never_cut(void **state)
{
    (void)state;
    char path[4];
    assert_int_equal(jm_path(path, sizeof path, "%s", "abc"), 0);
    assert_int_equal(jm_path(path, sizeof path, "%s", "abcd"), -ENAMETOOLONG);
}

static void test_read_text_gives_the_start_or_the_cause(void **state)
{
    char text[4];
    struct jm_error err;
    put_file(*state, "file", "abcdef");
    assert_int_equal(jm_read_text(*state, "file", text, sizeof text, &err), 3);
    assert_string_equal(text, "abc");
    assert_int_equal(jm_read_text(*state, "none", text, sizeof text, &err), -ENOENT);
    assert_string_equal(text, "");
    assert_contains(err.message, "/none: No such file");
}

static void test_a_whole_file_is_read_up_to_the_limit(void **state)
{
    static char bytes[100000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_next(&seed);
    struct jm_buffer out = {0};
    struct jm_error err;
    const char *path = in(state, "file");
    assert_int_equal(jm_replace_file(path, bytes, sizeof bytes, 0600, &err), 0);
    assert_int_equal(jm_read_file(path, sizeof bytes - 1, &out, &err), -EFBIG);
    assert_contains(err.message, "limit of 99999 bytes");
    assert_int_equal(jm_read_file(path, sizeof bytes, &out, &err), 0);
    assert_int_equal(out.size, sizeof bytes);
    assert_memory_equal(out.data, bytes, sizeof bytes);
    jm_buffer_free(&out);
}

static void test_a_fifo_does_not_block(void **state)
{
    char text[4];
    struct jm_buffer out = {0};
    assert_int_equal(mkfifo(in(state, "fifo"), 0600), 0);
    assert_int_equal(jm_read_text(*state, "fifo", text, sizeof text, NULL), 0);
    assert_int_equal(jm_read_file(in(state, "fifo"), 100, &out, NULL), -ESPIPE);
    jm_buffer_free(&out);
}

static void test_a_reader_of_a_replaced_file_keeps_the_old_bytes(void **state)
{
    char text[8];
    struct jm_buffer out = {0};
    put_file(*state, "file", "old");
    int fd = open(in(state, "file"), O_RDONLY);
    assert_int_equal(jm_replace_file(in(state, "file"), "newer", 5, 0600, NULL), 0);
    assert_int_equal(jm_read_fd(fd, 100, &out), 0);
    assert_string_equal(out.data, "old");
    jm_read_text(*state, "file", text, sizeof text, NULL);
    assert_string_equal(text, "newer");
    assert_int_equal(count_entries(*state), 1);
    close(fd);
    jm_buffer_free(&out);
}

static void test_a_failed_replacement_leaves_no_draft(void **state)
{
    struct jm_error err;
    put_file(*state, "folder/file", "");
    assert_int_equal(jm_replace_file(in(state, "folder"), "x", 1, 0600, &err), -EISDIR);
    assert_contains(err.message, "/folder: Is a directory");
    assert_int_equal(count_entries(*state), 1);
}

static void test_a_full_disk_is_an_error(void **state)
{
    (void)state;
    int fd = open("/dev/full", O_WRONLY);
    assert_int_equal(jm_write_all(fd, "x", 1), -ENOSPC);
    close(fd);
}

static void test_make_dirs(void **state)
{
    struct stat status;
    struct jm_error err;
    assert_int_equal(jm_make_dirs(in(state, "a//b/c/"), 0700, &err), 0);
    assert_int_equal(jm_make_dirs(in(state, "a/b/c"), 0700, &err), 0);
    assert_int_equal(stat(in(state, "a/b"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    put_file(*state, "file", "");
    assert_int_equal(jm_make_dirs(in(state, "file"), 0700, &err), -ENOTDIR);
    assert_int_equal(jm_make_dirs(in(state, "file/a/b"), 0700, &err), -ENOTDIR);
    assert_contains(err.message, "file/a/b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_path_is_never_cut),
        scratch_test(test_read_text_gives_the_start_or_the_cause),
        scratch_test(test_a_whole_file_is_read_up_to_the_limit),
        scratch_test(test_a_fifo_does_not_block),
        scratch_test(test_a_reader_of_a_replaced_file_keeps_the_old_bytes),
        scratch_test(test_a_failed_replacement_leaves_no_draft),
        scratch_test(test_a_full_disk_is_an_error),
        scratch_test(test_make_dirs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
