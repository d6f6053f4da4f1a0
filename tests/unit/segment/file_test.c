#include "segment/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/paths.h"
#include "segment/header.h"
#include "support/counting.h"
#include "support/testing.h"

static struct jm_segment create(size_t body_size)
{
    struct jm_segment segment;
    errno = EDOM;
    assert_int_equal(jm_segment_create(JM_SEGMENT_VALUES, body_size, &segment), 0);
    assert_int_equal(errno, EDOM);
    memset(segment.body, 7, body_size);
    return segment;
}

static int open_only_segment(const char *dir)
{
    char path[PATH_MAX];
    assert_int_equal(find_segments(dir, path), 1);
    return open(path, O_RDWR);
}

static void test_the_header_describes_the_writer(void **state)
{
    count_into(*state);
    setenv("JOBMETER_JOB", "a job", 1);
    setenv("PMI_RANK", "3", 1);
    mode_t mask = umask(0777);
    struct jm_segment segment = create(100);
    umask(mask);
    int fd = open_only_segment(*state);

    struct jm_segment_info info;
    assert_int_equal(jm_segment_inspect(fd, &info, NULL), 0);
    assert_true(jm_process_equal(info.process, jm_process_self()));
    assert_int_equal(info.place.rank, 3);
    assert_int_equal(info.body_size, 100);
    assert_int_equal((uintptr_t)segment.body % 64, 0);
    char text[8] = {0};
    assert_int_equal(pread(fd, text, info.job_size, (off_t)info.job_offset), 5);
    assert_string_equal(text, "a job");
    assert_int_equal(pread(fd, text, 2, (off_t)info.body_offset + 99), 1);
    assert_int_equal(text[0], 7);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_true(status.st_blocks * 512 >= status.st_size);
    close(fd);
}

static void create_and_close_everything(void)
{
    create(100);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
}

static void test_it_lives_as_long_as_its_process(void **state)
{
    count_into(*state);
    pid_t child = start_child(create_and_close_everything);
    int fd = open_only_segment(*state);
    assert_true(jm_segment_is_live(fd));
    stop_child(child);
    assert_false(jm_segment_is_live(fd));
    close(fd);
}

static void test_detaching_leaves_the_file_alone(void **state)
{
    count_into(*state);
    struct jm_segment segment = create(100);
    jm_segment_detach(&segment);
    assert_int_equal(*(char *)segment.body, 0);
    *(char *)segment.body = 9;
    int fd = open_only_segment(*state);
    char stored;
    assert_int_equal(pread(fd, &stored, 1, (char *)segment.body - (char *)segment.mapping), 1);
    assert_int_equal(stored, 7);
    close(fd);
}

static void test_it_goes_to_its_part_or_nowhere(void **state)
{
    count_into(*state);
    assert_int_equal(chdir(*state), 0);
    setenv(JM_ENV_PART, "part", 1);
    assert_false(create(100).shared);
    assert_int_equal(mkdir("part", 0700), 0);
    assert_true(create(100).shared);
    setenv(JM_ENV_PART, "part/..", 1);
    assert_false(create(100).shared);
    assert_int_equal(find_segments("part", NULL), 1);
    assert_int_equal(find_segments(".", NULL), 0);
    count_into("absent");
    assert_false(create(100).shared);
    assert_int_equal(access("absent", F_OK), -1);
    assert_int_equal(chdir("/"), 0);
}

static void create_past_the_file_size_limit(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
    create(1000);
}

static void test_a_file_size_limit_does_not_kill(void **state)
{
    count_into(*state);
    run_child(create_past_the_file_size_limit);
    assert_int_equal(rmdir(*state), 0);
    assert_int_equal(mkdir(*state, 0700), 0);
}

static void *create_while_cancelled(void *segment)
{
    pthread_cancel(pthread_self());
    jm_segment_create(JM_SEGMENT_VALUES, 100, segment);
    return NULL;
}

static void test_it_is_no_cancellation_point(void **state)
{
    count_into(*state);
    struct jm_segment segment = {0};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, create_while_cancelled, &segment), 0);
    pthread_join(thread, NULL);
    assert_true(segment.shared);
}

static void test_a_newer_header_is_not_called_damaged(void **state)
{
    count_into(*state);
    struct jm_segment_header *header = create(100).mapping;
    int fd = open_only_segment(*state);
    struct jm_segment_info info;
    struct jm_error err;
    for (size_t i = 0; i < header->size; i++) {
        ((char *)header)[i] ^= 2;
        assert_int_equal(jm_segment_inspect(fd, &info, &err), -EBADMSG);
        ((char *)header)[i] ^= 2;
    }
    header->version = 2;
    header->checksum = jm_segment_checksum(header);
    assert_int_equal(jm_segment_inspect(fd, &info, &err), -ENOTSUP);
    assert_contains(err.message, "format 2, from a newer jobmeter");
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_the_header_describes_the_writer),
        scratch_test(test_it_lives_as_long_as_its_process),
        scratch_test(test_detaching_leaves_the_file_alone),
        scratch_test(test_it_goes_to_its_part_or_nowhere),
        scratch_test(test_a_file_size_limit_does_not_kill),
        scratch_test(test_it_is_no_cancellation_point),
        scratch_test(test_a_newer_header_is_not_called_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
