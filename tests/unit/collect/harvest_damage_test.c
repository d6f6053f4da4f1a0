#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/harvest_retired.h"
#include "jobmeter.h"
#include "segment/header.h"
#include "segment/values.h"
#include "support/counting.h"
#include "support/testing.h"

#define MARK 1234.5

static void count_everything(void)
{
    jobmeter_counter_add(jobmeter_counter_get("victim{a=\"b\"}", "Help"), MARK);
    jobmeter_gauge_set(jobmeter_gauge_get("level", NULL), 3);
    jobmeter_histogram_observe(jobmeter_histogram_get("size", NULL), 4);
    jobmeter_counter_get("no good", NULL);
    jobmeter_counter_add(jobmeter_counter_get("neighbour", NULL), 1);
}

static void count_as_bystander(void)
{
    jobmeter_counter_add(jobmeter_counter_get("bystander", NULL), 1);
}

static struct jm_buffer read_bytes(const char *path)
{
    struct jm_buffer bytes = {0};
    assert_int_equal(jm_read_file(path, 1 << 20, &bytes, NULL), 0);
    return bytes;
}

static void overwrite(const char *path, size_t offset, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, bytes, size, (off_t)offset), size);
    close(fd);
}

static void assert_sane(const struct reaping *r)
{
    for (size_t i = 0; i < r->profile.tally.series.count; i++) {
        const struct jm_series *series = r->profile.tally.series.items[i];
        const struct jm_gauge *gauge = &series->gauge;
        if (series->kind == JM_COUNTER)
            assert_true(isfinite(series->total) && series->total >= 0);
        else if (series->kind == JM_GAUGE)
            assert_true(isfinite(gauge->sum) && gauge->min <= gauge->last &&
                        gauge->last <= gauge->max);
        else
            assert_true(isfinite(series->histogram.sum));
    }
}

static void test_an_impossible_value_keeps_the_last_good_one(void **state)
{
    count_into(*state);
    const double wrong[] = {NAN, INFINITY, -MARK, 0, MARK - 1}, mark = MARK;
    for (size_t i = 0; i < JM_COUNT(wrong); i++) {
        pid_t child = start_child(count_everything);
        struct reaping r = start_reaping(*state);
        char path[PATH_MAX];
        find_segments(*state, path);
        struct jm_buffer bytes = read_bytes(path);
        char *cell = memmem(bytes.data, bytes.size, &mark, sizeof mark);
        repeat_child(child);
        overwrite(path, (size_t)(cell - bytes.data), &wrong[i], sizeof mark);
        stop_child(child);
        reap(&r);
        assert_near(reaped_total(&r, "victim{a=\"b\"}"), MARK, 0);
        assert_near(reaped_total(&r, "neighbour"), 2, 0);
        assert_contains(reaped_gaps(&r), jm_base_name(path));
        assert_contains(reaped_gaps(&r), "victim has an impossible value");
        jm_buffer_free(&bytes);
        stop_reaping(&r);
        jm_path(path, sizeof path, "%s/" JM_RETIRED_FILE, (char *)*state);
        unlink(path);
    }
}

static void test_a_truncated_segment_keeps_its_last_values(void **state)
{
    count_into(*state);
    pid_t child = start_child(count_everything);
    struct reaping r = start_reaping(*state);
    char path[PATH_MAX];
    find_segments(*state, path);
    assert_int_equal(truncate(path, 0), 0);
    reap(&r);
    stop_child(child);
    reap(&r);
    stop_reaping(&r);
    r = start_reaping(*state);
    assert_near(reaped_total(&r, "victim{a=\"b\"}"), MARK, 0);
    assert_contains(reaped_gaps(&r), "cut short");
    assert_int_equal(find_segments(*state, NULL), 0);
    stop_reaping(&r);
}

static void scribble(const char *path, size_t size, uint64_t *seed)
{
    size_t offset = random_below(seed, size);
    uint64_t how = random_below(seed, 4), junk[16];
    for (size_t i = 0; i < JM_COUNT(junk); i++)
        junk[i] = how == 1 ? 0 : how == 2 ? UINT64_MAX : random_next(seed);
    if (how == 0)
        assert_int_equal(truncate(path, (off_t)offset), 0);
    else
        overwrite(path, offset, junk, 1 + random_below(seed, sizeof junk));
}

static void test_random_damage_costs_only_that_segment(void **state)
{
    count_into(*state);
    uint64_t seed = 7;
    int noticed = 0;
    for (int round = 0; round < 150; round++) {
        char path[PATH_MAX];
        pid_t child = start_child(count_everything);
        find_segments(*state, path);
        if (round % 2)
            scribble(path, 1400, &seed);
        run_child(count_as_bystander);
        struct reaping r = start_reaping(*state);
        scribble(path, 1400, &seed);
        reap(&r);
        assert_sane(&r);
        stop_child(child);
        reap(&r);
        assert_sane(&r);
        assert_near(reaped_total(&r, "bystander"), 1, 0);
        assert_true(round % 2 || reaped_total(&r, "neighbour") >= 1);
        assert_int_equal(find_segments(*state, NULL), 0);
        noticed += strstr(reaped_gaps(&r), jm_base_name(path)) != NULL;
        stop_reaping(&r);

        jm_path(path, sizeof path, "%s/" JM_RETIRED_FILE, (char *)*state);
        scribble(path, 600, &seed);
        r = start_reaping(*state);
        assert_sane(&r);
        assert_contains(reaped_gaps(&r), JM_RETIRED_FILE " is ");
        stop_reaping(&r);
        unlink(path);
    }
    assert_true(noticed > 75);
}

/* Damage never passes the checks, so this gives random records true ones. */
static void test_nonsense_with_good_checks(void **state)
{
    count_into(*state);
    uint64_t seed = 11;
    struct reaping r = start_reaping(*state);
    for (int round = 0; round < 300; round++) {
        struct jm_segment segment;
        assert_int_equal(jm_segment_create(JM_SEGMENT_VALUES, 4000, &segment), 0);
        uint64_t *words = segment.body;
        size_t at = 2;
        for (int record = 0; record < 8; record++) {
            enum jm_values_record type = record ? 1 + random_below(&seed, 5) : JM_RECORD_DEFINITION;
            size_t size = random_below(&seed, 5), covered = type == JM_RECORD_CELL ? 0 : 8 * size;
            words[at + 1] = random_below(&seed, 5) | random_below(&seed, 3) << 32;
            for (size_t i = 2; i <= size; i++)
                words[at + i] = random_below(&seed, 2) ? 0x6161616161616161 : random_next(&seed);
            size_t number = type == JM_RECORD_CELL ? random_below(&seed, 2) : covered;
            words[at] = jm_tag(type, number, 8 * at, &words[at + 1], covered);
            at += 1 + size;
        }
        words[0] = jm_tag(JM_RECORD_END, 8 * at - random_below(&seed, 9), 0, NULL, 0);
        reap(&r);
        assert_sane(&r);
        jm_segment_detach(&segment);
    }
    assert_true(r.profile.tally.series.count > 0);
    stop_reaping(&r);
}

static void test_planted_files_are_harmless(void **state)
{
    count_into(*state);
    assert_int_equal(chdir(*state), 0);
    for (int kind = 0; kind < 4; kind++) {
        const char *names[] = {"planted.segment", JM_RETIRED_FILE};
        for (size_t i = 0; i < JM_COUNT(names); i++) {
            remove(names[i]);
            if (kind == 3)
                put_file(".", names[i], "");
            assert_int_equal(kind == 0   ? mkfifo(names[i], 0600)
                             : kind == 1 ? symlink("/dev/zero", names[i])
                             : kind == 2 ? mkdir(names[i], 0700)
                                         : truncate(names[i], (off_t)1 << 40),
                             0);
        }
        run_child(count_as_bystander);
        struct reaping r = start_reaping(*state);
        /* With a folder in the way nothing is retired, so that segment is met again. */
        assert_near(reaped_total(&r, "bystander"), kind == 3 ? 2 : 1, 0);
        stop_reaping(&r);
    }
    assert_int_equal(chdir("/"), 0);
}

static void test_a_newer_segment_is_named_and_kept(void **state)
{
    count_into(*state);
    struct jm_segment segment;
    assert_int_equal(jm_segment_create(JM_SEGMENT_VALUES, 100, &segment), 0);
    struct jm_segment_header *header = segment.mapping;
    header->version++;
    header->checksum = jm_segment_checksum(header);
    jm_segment_detach(&segment);
    struct reaping r = start_reaping(*state);
    assert_contains(reaped_gaps(&r), "newer jobmeter");
    assert_int_equal(find_segments(*state, NULL), 1);
    stop_reaping(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_an_impossible_value_keeps_the_last_good_one),
        scratch_test(test_a_truncated_segment_keeps_its_last_values),
        scratch_test(test_random_damage_costs_only_that_segment),
        scratch_test(test_nonsense_with_good_checks),
        scratch_test(test_planted_files_are_harmless),
        scratch_test(test_a_newer_segment_is_named_and_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
