#include "support/testing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "segment/calls.h"
#include "segment/calls_reader.h"

#define SECOND JM_NS_PER_SECOND
#define TICKS (2 * SECOND)

static struct jm_calls_body body;
static struct jm_segment_info info;
static struct jm_calls calls;
static struct jm_error err;

static void put_cell(uint16_t function, const char *name, uint16_t flags, uint64_t seconds)
{
    struct jm_calls_cell *cell = &body.cells[body.header.cell_count++];
    *cell = (struct jm_calls_cell){10, seconds * TICKS, 800, function, flags, ""};
    memcpy(cell->name, name, strlen(name));
}

/* Two threads: the first sent for 3 s, and the second sent for 1 s and wrote for 4 s. */
static int setup(void **state)
{
    (void)state;
    memset(&body, 0, sizeof body);
    info = (struct jm_segment_info){.kind = JM_SEGMENT_CALLS, .body_size = sizeof body};
    body.header.version = JM_CALLS_VERSION;
    body.header.ns_per_tick = 0.5;
    body.header.thread_count = 2;
    put_cell(7, "MPI_Send", JM_CELL_HAS_BYTES, 3);
    put_cell(7, "MPI_Send", JM_CELL_HAS_BYTES, 1);
    put_cell(8, "MPI_File_write", JM_CELL_HAS_BYTES | JM_CELL_FILE, 4);
    put_cell(9, "MPI_Barrier", 0, 0);
    body.threads[0] = (struct jm_calls_thread){.ticks = {3 * TICKS}, .cpu_ns = {3 * SECOND}};
    body.threads[1] = (struct jm_calls_thread){.ticks = {TICKS, 4 * TICKS}, .cpu_ns = {0, SECOND}};
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    jm_calls_free(&calls);
    return 0;
}

static int read_first(size_t size)
{
    int fd = memfd_create("calls", 0);
    assert_int_equal(write(fd, &body, size), size);
    int rc = jm_calls_read(fd, &info, 700 * SECOND, &calls, &err);
    close(fd);
    return rc;
}

static void functions_add_up_and_time_is_the_longest_threads(void **state)
{
    (void)state;
    assert_int_equal(read_first(sizeof body), 0);
    assert_int_equal(calls.call_count, 3);
    assert_near(calls.calls[0].calls, 20, 0);
    assert_near(calls.calls[0].seconds, 4, 1e-9);
    assert_near(calls.calls[0].bytes, 1600, 0);
    assert_true(isnan(calls.calls[2].bytes));
    assert_near(calls.time.mpi_seconds, 1, 1e-9);
    assert_near(calls.time.file_seconds, 4, 1e-9);
    assert_near(calls.time.file_cpu_seconds, 1, 1e-9);
}

static void a_call_in_progress_counts_up_to_now(void **state)
{
    (void)state;
    body.threads[0].cell = 4;
    body.threads[0].mark_ticks = 5000;
    body.threads[0].mark_ns = 99 * SECOND;
    body.threads[0].entered = 5000 + TICKS;
    assert_int_equal(read_first(sizeof body), 0);
    assert_true(calls.in_call);
    assert_string_equal(calls.last_call, "MPI_Barrier");
    assert_near(calls.calls[2].seconds, 600, 1e-6);
    assert_near(calls.time.mpi_seconds, 603, 1e-6);
}

static void the_world_overrules_an_environment_that_disagrees(void **state)
{
    (void)state;
    info.place = (struct jm_place){JM_LAUNCHER_SLURM, 2, 4};
    static const int32_t cases[][3] = {
        {2, 4, JM_LAUNCHER_SLURM}, {0, 1, JM_LAUNCHER_SLURM}, {5, 8, JM_LAUNCHER_MPI}};
    for (size_t i = 0; i < 3; i++) {
        body.header.world_rank = cases[i][0];
        body.header.world_size = cases[i][1];
        assert_int_equal(read_first(sizeof body), 0);
        assert_int_equal(calls.place.launcher, cases[i][2]);
    }
    assert_int_equal(calls.place.rank, 5);
}

static void newer_and_truncated_segments_are_refused(void **state)
{
    (void)state;
    assert_int_equal(read_first(offsetof(struct jm_calls_body, cells) + 10), -EBADMSG);
    assert_int_equal(calls.call_count, 0);
    body.header.version = 2;
    assert_int_equal(read_first(sizeof body), -ENOTSUP);
    assert_contains(err.message, "format 2");
}

static void scribbles_give_an_error_or_finite_values(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        setup(state);
        for (int i = 0; i < 4; i++) {
            char *parts[] = {(char *)&body.header, (char *)body.threads, (char *)body.cells};
            char *part = parts[random_below(&seed, 3)];
            size_t at = random_below(&seed, 256);
            part[at] = (char)random_next(&seed);
        }
        int rc = read_first(sizeof body);
        assert_true(rc == 0 || rc == -EBADMSG || rc == -ENOTSUP);
        assert_true(isfinite(calls.time.mpi_seconds + calls.time.file_cpu_seconds));
        for (size_t i = 0; i < calls.call_count; i++)
            assert_true(calls.calls[i].seconds >= 0 && !strpbrk(calls.calls[i].name, "\"\\\n"));
    }
}

/* The used part of the body that mpi_cases.c's "killed" left under MPICH. */
static void version_1_still_opens(void **state)
{
    (void)state;
    int fd = open(JM_SOURCE_DIR "/tests/fixtures/segment-v1/calls.body", O_RDONLY);
    assert_int_equal(jm_calls_read(fd, &info, 0, &calls, &err), 0);
    close(fd);
    assert_string_equal(calls.library, "MPICH Version: 4.0.2");
    assert_string_equal(calls.calls[2].name, "MPI_Send");
    assert_near(calls.calls[2].calls, 777, 0);
    assert_string_equal(calls.last_call, "MPI_Get_version");
}

#define calls_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        calls_test(functions_add_up_and_time_is_the_longest_threads),
        calls_test(a_call_in_progress_counts_up_to_now),
        calls_test(the_world_overrules_an_environment_that_disagrees),
        calls_test(newer_and_truncated_segments_are_refused),
        calls_test(scribbles_give_an_error_or_finite_values),
        calls_test(version_1_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
