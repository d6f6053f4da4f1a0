#include "support/testing.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/trace_frame.h"
#include "store/archive_prune.h"
#include "support/traces.h"

enum {
    SECONDS = 400
};

static bool sync_fails;

int fdatasync(int fd)
{
    (void)fd;
    errno = ENOSPC;
    return sync_fails ? -1 : 0;
}

/* `early` changes only at first, so after damage its total must come from a key frame. */
static int count_up(struct traced_part *part, int from, int to)
{
    for (int t = from; t <= to; t++) {
        *part_counter(part, "n_total") = t;
        *part_counter(part, "early_total") = t < 30 ? t : 30;
        jm_gauge_observe(part_gauge(part, "a_gauge_with_a_rather_long_name"), t / 7.0, 0);
        part_capture(part, t);
    }
    return part_append(part);
}

static void write_trace(void **state, struct traced_part *part, struct jm_buffer *bytes)
{
    part_open(part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    assert_int_equal(count_up(part, 0, SECONDS), 0);
    part_close(part);
    part_save_state(part, false);
    assert_int_equal(jm_read_file(part->path, SIZE_MAX, bytes, NULL), 0);
}

static void put_bytes(const struct traced_part *part, const char *bytes, size_t size)
{
    assert_int_equal(remove(part->path), 0);
    FILE *file = fopen(part->path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* Checks that no value is wrong, and returns how many there are. */
static size_t count_true_points(void **state)
{
    struct jm_trace_curve all = read_curve(*state, "n_total", NULL);
    struct jm_trace_curve early = read_curve(*state, "early_total", NULL);
    assert_int_equal(all.count, early.count);
    for (size_t i = 0; i < all.count; i++) {
        if (isnan(all.points[i].value))
            continue;
        assert_near(all.points[i].value, all.points[i].time - TRACE_START, 0);
        assert_near(early.points[i].value, fmin(all.points[i].value, 30), 0);
    }
    size_t count = all.count - curve_gaps(&all);
    jm_trace_curve_free(&all);
    jm_trace_curve_free(&early);
    return count;
}

static void test_a_scribble_anywhere_costs_a_short_stretch(void **state)
{
    struct traced_part part = {0};
    struct jm_buffer good = {0}, bad = {0};
    write_trace(state, &part, &good);
    assert_int_equal(count_true_points(state), SECONDS + 1);
    uint64_t seed = 1;
    for (size_t round = 0; round < 500; round++) {
        size_t at = round < 150 ? round : random_below(&seed, good.size);
        size_t size = round < 150 ? 1 : 1 + random_below(&seed, 100);
        jm_buffer_truncate(&bad, 0);
        jm_buffer_append(&bad, good.data, good.size);
        for (size_t i = at; i < at + size && i < bad.size; i++)
            bad.data[i] = (char)(bad.data[i] ^ (1 + random_below(&seed, 255)));
        put_bytes(&part, bad.data, bad.size);
        assert_in_range(count_true_points(state), SECONDS - 20, SECONDS + 1);
        assert_contains(trace_damage(*state), "a.n1.trace: ");
    }
    jm_buffer_free(&good);
    jm_buffer_free(&bad);
    part_free(&part);
}

static void test_a_cut_anywhere_keeps_what_is_before_it(void **state)
{
    struct traced_part part = {0};
    struct jm_buffer good = {0};
    struct jm_trace_frame frame;
    write_trace(state, &part, &good);
    size_t whole_frames = 0;
    for (size_t size = 0, frame_end = 0; size < 900; size++) {
        put_bytes(&part, good.data, size);
        if (jm_trace_frame_parse(good.data + frame_end, size - frame_end, &frame) ==
            JM_TRACE_WHOLE) {
            frame_end = size;
            whole_frames++;
        } else {
            assert_contains(trace_damage(*state), "a.n1.trace: cut short");
        }
        if (whole_frames > 0)
            assert_int_equal(count_true_points(state), whole_frames);
    }
    assert_true(whole_frames > 10);
    jm_buffer_free(&good);
    part_free(&part);
}

static void test_a_torn_end_is_normal_while_running_and_is_written_over(void **state)
{
    struct traced_part part = {0};
    struct jm_buffer good = {0};
    write_trace(state, &part, &good);
    put_bytes(&part, good.data, good.size - 5);
    part_save_state(&part, true);
    assert_string_equal(trace_damage(*state), "");
    part_open(&part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    assert_int_equal(count_up(&part, SECONDS + 1, SECONDS + 10), 0);
    part_close(&part);
    part_save_state(&part, false);
    assert_string_equal(trace_damage(*state), "");
    assert_int_equal(count_true_points(state), SECONDS + 11);
    jm_buffer_free(&good);
    part_free(&part);
}

static void test_damage_is_still_named_after_compaction(void **state)
{
    struct traced_part part = {0};
    struct jm_buffer bytes = {0};
    write_trace(state, &part, &bytes);
    memset(bytes.data, 0, 4096);
    put_bytes(&part, bytes.data, bytes.size);
    part_open(&part, *state, "a.n1", 1, 60000);
    assert_int_equal(count_up(&part, SECONDS + 1, 5000), 0);
    part_close(&part);
    assert_contains(trace_damage(*state), "a.n1.trace: a damaged stretch was dropped");
    struct jm_trace_curve curve = read_curve(*state, "n_total", NULL);
    assert_curve_spans(&curve, 0, 5000);
    assert_true(isnan(curve.points[0].value));
    jm_trace_curve_free(&curve);
    jm_buffer_free(&bytes);
    part_free(&part);
}

static void test_a_newer_format_is_refused_and_kept(void **state)
{
    struct traced_part part = {0};
    struct jm_buffer bytes = {0}, after = {0};
    write_trace(state, &part, &bytes);
    jm_buffer_truncate(&bytes, 0);
    size_t start = jm_trace_frame_begin(&bytes);
    jm_buffer_printf(&bytes, "%100000s", "");
    jm_trace_frame_end(&bytes, start, JM_TRACE_VERSION + 1, 0);
    put_bytes(&part, bytes.data, bytes.size);
    assert_contains(trace_damage(*state), "a.n1.trace: trace format 2 needs a newer jobmeter");
    struct jm_job_standing standing;
    struct jm_archive_entry job = {.job_id = (char *)TRACED_JOB, .folder = (char *)TRACED_JOB};
    jm_archive_standing(*state, &job, 0, &standing, NULL);
    assert_true(standing.newer);

    struct jm_error err;
    assert_int_equal(jm_trace_writer_open(*state, TRACED_JOB, "a.n1", 1, 50000, &part.writer, &err),
                     -ENOTSUP);
    assert_contains(err.message, "format 2");
    /* Nor does another launch touch it, though it needs the room. */
    struct traced_part later = {0};
    part_open(&later, *state, "b.n1", 1, 50000);
    assert_int_equal(count_up(&later, 0, 8), 0);
    part_free(&later);
    assert_int_equal(count_true_points(state), 9);
    assert_int_equal(jm_read_file(part.path, SIZE_MAX, &after, NULL), 0);
    assert_int_equal(after.size, bytes.size);
    assert_memory_equal(after.data, bytes.data, bytes.size);
    jm_buffer_free(&bytes);
    jm_buffer_free(&after);
    part_free(&part);
}

static void test_what_is_no_plain_file_is_named(void **state)
{
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    part_close(&part);
    assert_int_equal(mkfifo(part.path, 0600), 0);
    assert_string_equal(trace_damage(*state), "a.n1.trace: not a plain file\n");
    part_free(&part);
}

static void assert_nothing_lost_but_a_gap(void **state, int end)
{
    assert_string_equal(trace_damage(*state), "");
    struct jm_trace_curve counts = read_curve(*state, "n_total", NULL);
    struct jm_trace_curve spike = read_curve(*state, "spike", NULL);
    assert_curve_spans(&counts, 0, end);
    assert_near(counts.points[counts.count - 1].value, end, 0);
    assert_true(curve_gaps(&counts) > 0);
    assert_near(curve_extremes(&spike).max, 99, 0);
    jm_trace_curve_free(&counts);
    jm_trace_curve_free(&spike);
}

static void spike(struct traced_part *part)
{
    jm_gauge_observe(part_gauge(part, "spike"), 99, 0);
    jm_gauge_observe(part_gauge(part, "spike"), 1, 0);
}

static void test_a_full_disk(void **state)
{
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1001, usual.rlim_max}), 0);
    int failures = 0;
    for (int t = 0; t < 10000; t += 2) {
        if (t == 5000)
            spike(&part);
        failures += count_up(&part, t, t + 1) == -EFBIG;
    }
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(failures > 4900);
    assert_int_equal(count_up(&part, 10000, 10010), 0);
    part_close(&part);
    assert_nothing_lost_but_a_gap(state, 10010);
    part_free(&part);
}

static void test_no_room_for_the_draft(void **state)
{
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, 100000);
    sync_fails = true;
    int failures = 0;
    for (int t = 0; t < 6000; t += 2) {
        if (t == 5000)
            spike(&part);
        failures += count_up(&part, t, t + 1) == -ENOSPC;
    }
    sync_fails = false;
    assert_true(failures > 1000);
    assert_in_range(job_folder_bytes(*state), 1, 50000);
    count_up(&part, 6000, 6100);
    assert_int_equal(count_up(&part, 6101, 6110), 0);
    part_close(&part);
    assert_nothing_lost_but_a_gap(state, 6110);
    part_free(&part);
}

static void test_a_file_deleted_under_the_writer_starts_again(void **state)
{
    struct traced_part part = {0};
    part_open(&part, *state, "a.n1", 1, JM_TRACE_JOB_BYTES);
    assert_int_equal(count_up(&part, 0, 40), 0);
    assert_int_equal(remove(part.path), 0);
    assert_int_equal(count_up(&part, 41, 50), 0);
    assert_int_equal(count_true_points(state), 10);
    assert_int_equal(jm_trace_writer_append(part.writer, "no capture", 10, NULL), -EINVAL);
    part_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_scribble_anywhere_costs_a_short_stretch),
        scratch_test(test_a_cut_anywhere_keeps_what_is_before_it),
        scratch_test(test_a_torn_end_is_normal_while_running_and_is_written_over),
        scratch_test(test_damage_is_still_named_after_compaction),
        scratch_test(test_a_newer_format_is_refused_and_kept),
        scratch_test(test_what_is_no_plain_file_is_named),
        scratch_test(test_a_full_disk),
        scratch_test(test_no_room_for_the_draft),
        scratch_test(test_a_file_deleted_under_the_writer_starts_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
