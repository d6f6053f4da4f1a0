/* From the I/O wrapper's segment to the report's time and findings. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/io.h"
#include "base/array.h"
#include "collect/harvest_io.h"
#include "segment/io.h"
#include "support/made_job.h"
#include "support/testing.h"

#define WRITE_LABELS "{api=\"posix\",mountpoint=\"/scratch\",operation=\"write\",type=\"lustre\"}"

static struct jm_io_body body;

static int start(void **state)
{
    memset(&body, 0, sizeof body);
    body.mounts[1] = (struct jm_io_mount){"/scratch", "lustre"};
    return scratch_setup(state);
}

static void count(enum jm_io_function function, uint64_t calls, uint64_t size, double seconds)
{
    struct jm_io_cell *cell = &body.cells[body.cell_count++];
    struct jm_io_totals *totals = size && size <= JM_IO_SMALL_BYTES ? &cell->small : &cell->others;
    cell->function = function + 1;
    cell->mount = 1;
    cell->calls[jm_io_size_index(size)] = totals->requests = calls;
    totals->bytes = calls * size;
    totals->ns = (uint64_t)(seconds * 1e9);
}

static int read_body(struct jm_io_reading *reading, size_t size)
{
    struct jm_buffer scratch = {0};
    int fd = memfd_create("segment", 0);
    assert_int_equal(write(fd, &body, size), size);
    int rc = jm_io_read(fd, &(struct jm_segment_info){.body_size = sizeof body}, &scratch, reading,
                        NULL);
    close(fd);
    jm_buffer_free(&scratch);
    return rc;
}

/* Of 100 s, with 40 in user code. */
static struct jm_rank *one_process(struct jm_profile *part, double kernel, double blocked)
{
    *part = made_part(0, "n1", 0, 100);
    struct jm_rank *rank = made_rank(part, 0, 0, 40 + kernel, 0);
    rank->usage.user_seconds = 40;
    rank->usage.system_seconds = kernel;
    rank->usage.storage_read_bytes = rank->usage.storage_written_bytes = 0;
    rank->activity.blocked = blocked;
    return rank;
}

static struct json_object *report_of(const char *folder, struct jm_profile *part)
{
    struct jm_io_reading reading = {0};
    assert_int_equal(read_body(&reading, sizeof body), 0);
    assert_int_equal(jm_series_set_merge(&part->tally.series, &reading.series), 0);
    jm_io_reading_free(&reading);
    part->usage = part->ranks[0].usage;
    save_part(folder, MADE_JOB, part);
    return made_report(folder, MADE_JOB, 200);
}

static void expect(struct json_object *report, const char *cause, double lost, const char *evidence)
{
    assert_int_equal(jm_json_length(jm_json_get(report, "findings")), 1);
    assert_string_equal(text_at(report, "/findings/0/cause"), cause);
    assert_near(number_at(report, "/findings/0/lost_seconds"), lost, 0.5);
    assert_contains(text_at(report, "/findings/0/evidence"), evidence);
}

static void expect_none(struct json_object *report)
{
    assert_string_equal(text_at(report, "/findings/0/cause"), "");
}

static void test_timed_small_writes(void **state)
{
    struct jm_profile part;
    one_process(&part, 30, 0);
    count(JM_IO_WRITE, 9000000, 16, 50);
    struct json_object *report = report_of(*state, &part);
    expect(report, "small_io", 50, "9,000,000 writes of 16 B on average to /scratch (lustre)");
    assert_near(number_at(report, "/time/io"), 50, 1e-6);
    assert_near(number_at(report, "/time/compute"), 40, 1e-6);
    assert_near(number_at(report, "/file_systems/0/write/small_requests"), 9e6, 0);
    assert_contains(made_text(report, false), "/scratch (lustre)");
}

static void test_many_small_files(void **state)
{
    struct jm_profile part;
    one_process(&part, 0, 0);
    count(JM_IO_OPEN, 50000, 0, 40);
    count(JM_IO_READ, 50000, 20000, 2);
    expect(report_of(*state, &part), "small_io", 40, "50,000 files");
}

static void test_syncs_of_large_writes(void **state)
{
    struct jm_profile part;
    one_process(&part, 5, 50);
    count(JM_IO_WRITE, 1000, 1 << 22, 5);
    count(JM_IO_FSYNC, 1000, 0, 50);
    expect(report_of(*state, &part), "io_bound", 55, "Syncing files on /scratch");
}

static void test_writing_beside_computing_costs_nothing(void **state)
{
    struct jm_profile part;
    struct jm_rank *rank = one_process(&part, 60, 0);
    rank->usage.user_seconds = 100;
    count(JM_IO_WRITE, 9000000, 16, 90);
    expect_none(report_of(*state, &part));
}

static void test_small_writes_that_the_kernel_counted(void **state)
{
    struct jm_profile part;
    struct jm_usage *usage = &one_process(&part, 30, 0)->usage;
    usage->write_calls = 3e7;
    usage->written_bytes = usage->storage_written_bytes = 6e8;
    expect(report_of(*state, &part), "small_io", 30, "writes of 20 B");
}

static void test_small_writes_that_may_be_on_a_pipe(void **state)
{
    struct jm_profile part;
    struct jm_usage *usage = &one_process(&part, 30, 0)->usage;
    usage->write_calls = 3e7;
    usage->written_bytes = 6e8;
    struct json_object *report = report_of(*state, &part);
    expect_none(report);
    assert_contains(json_object_to_json_string(jm_json_get(report, "unchecked")), "-e io");
}

static void test_a_cold_start_is_no_finding(void **state)
{
    struct jm_profile part;
    struct jm_usage *usage = &one_process(&part, 0, 20)->usage;
    usage->storage_read_bytes = 5e8;
    usage->major_faults = 3000;
    expect_none(report_of(*state, &part));
}

static void test_a_neighbour_that_had_the_disk(void **state)
{
    struct jm_profile part;
    one_process(&part, 0, 50)->usage.storage_written_bytes = 1e9;
    part.crowding = (struct jm_crowding){.disk_watched_seconds = 90, .own_disk_bytes = 1e9};
    *JM_ARRAY_PUSH(part.neighbours, part.neighbour_count) =
        (struct jm_neighbour){JM_RESOURCE_DISK, 77, "rsync", 9e9};
    struct json_object *report = report_of(*state, &part);
    expect(report, "io_bound", 45, "pid 77 (rsync)");
    assert_string_equal(text_at(report, "/findings/0/host"), "n1");
}

static void test_one_rank_that_writes_for_all(void **state)
{
    struct jm_profile part = made_part(0, "n1", 0, 100);
    for (int i = 0; i < 4; i++)
        made_rank(&part, i, 4, 70, i == 2 ? 0 : 30)->activity.blocked = i == 2 ? 30 : 0;
    expect(report_of(*state, &part), "io_bound", 30, "Rank 2 spent");
}

static void test_damage_keeps_the_last_good_totals(void **state)
{
    (void)state;
    struct jm_io_reading reading = {0};
    count(JM_IO_WRITE, 10, 5000, 1);
    count(JM_IO_WRITE, 5, 1, 1);
    assert_int_equal(read_body(&reading, sizeof body), 0);
    assert_int_equal(read_body(&reading, 100), -EBADMSG);
    body.cells[0].others.bytes--;
    assert_int_equal(read_body(&reading, sizeof body), -EBADMSG);
    assert_near(jm_series_find(&reading.series, JM_COUNTER, JM_SERIES_IO_BYTES WRITE_LABELS)->total,
                50005, 0);
    uint64_t seed = 3;
    for (int trial = 0; trial < 300; trial++) {
        ((unsigned char *)body.cells)[random_below(&seed, 512)] = (unsigned char)random_next(&seed);
        body.cell_count = (uint32_t)random_below(&seed, 300);
        int rc = read_body(&reading, sizeof body);
        assert_true(rc == 0 || rc == -EBADMSG);
    }
    jm_io_reading_free(&reading);
}

static void test_the_stored_format_still_reads(void **state)
{
    (void)state;
    struct jm_segment_info info;
    struct jm_io_reading reading = {0};
    struct jm_buffer scratch = {0};
    struct jm_file_systems systems;
    int fd = open(JM_SOURCE_DIR "/tests/fixtures/segment-io-1/posix.segment", O_RDONLY);
    assert_int_equal(jm_segment_inspect(fd, &info, NULL), 0);
    assert_int_equal(jm_io_read(fd, &info, &scratch, &reading, NULL), 0);
    assert_int_equal(jm_file_systems_find(&reading.series, &systems), 0);
    assert_string_equal(systems.items[0].mountpoint, "/dev/shm");
    assert_near(systems.items[0].all[JM_IO_WRITING].bytes, 253650, 0);
    assert_near(systems.items[0].all[JM_IO_SYNCING].calls, 2, 0);
    jm_file_systems_free(&systems);
    jm_io_reading_free(&reading);
    jm_buffer_free(&scratch);
    close(fd);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_timed_small_writes),
        TEST(test_many_small_files),
        TEST(test_syncs_of_large_writes),
        TEST(test_writing_beside_computing_costs_nothing),
        TEST(test_small_writes_that_the_kernel_counted),
        TEST(test_small_writes_that_may_be_on_a_pipe),
        TEST(test_a_cold_start_is_no_finding),
        TEST(test_a_neighbour_that_had_the_disk),
        TEST(test_one_rank_that_writes_for_all),
        TEST(test_damage_keeps_the_last_good_totals),
        TEST(test_the_stored_format_still_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
