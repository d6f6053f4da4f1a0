#include "support/traces.h"

#include "support/testing.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "store/archive_folder.h"

void part_open(struct traced_part *part, const char *state_dir, const char *name, int node_count,
               size_t job_bytes)
{
    char dir[PATH_MAX];
    part->state_dir = state_dir;
    jm_copy_text(part->name, sizeof part->name, name);
    assert_int_equal(jm_archive_job_dir(state_dir, TRACED_JOB, dir, sizeof dir), 0);
    assert_int_equal(jm_make_dirs(dir, 0700, NULL), 0);
    assert_int_equal(jm_path(part->path, sizeof part->path, "%s/%s.trace", dir, name), 0);
    assert_int_equal(jm_trace_writer_open(state_dir, TRACED_JOB, name, node_count, job_bytes,
                                          &part->writer, NULL),
                     0);
}

void part_capture(struct traced_part *part, double seconds)
{
    const struct jm_series_set *set = &part->set;
    jm_trace_capture(&part->batch, TRACE_START + seconds, &set, 1);
}

int part_append(struct traced_part *part)
{
    int rc = jm_trace_writer_append(part->writer, part->batch.data, part->batch.size, NULL);
    jm_buffer_truncate(&part->batch, 0);
    return rc;
}

void part_close(struct traced_part *part)
{
    assert_int_equal(part_append(part), 0);
    assert_int_equal(jm_trace_writer_close(part->writer, NULL), 0);
    part->writer = NULL;
}

void part_free(struct traced_part *part)
{
    jm_trace_writer_close(part->writer, NULL);
    jm_series_set_free(&part->set);
    jm_buffer_free(&part->batch);
    part->writer = NULL;
}

void part_save_state(const struct traced_part *part, bool running)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    jm_set_text(&profile.identity.job_id, TRACED_JOB);
    profile.beat_time = jm_unix_seconds();
    jm_profile_run(&profile, jm_process_self())->end = running ? JM_RUN_GOING : JM_RUN_EXITED;
    jm_profile_encode(&profile, &bytes);
    assert_int_equal(
        jm_archive_save(part->state_dir, TRACED_JOB, part->name, bytes.data, bytes.size, NULL), 0);
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
}

double *part_counter(struct traced_part *part, const char *key)
{
    return &jm_series_get(&part->set, JM_COUNTER, key, NULL)->total;
}

struct jm_gauge *part_gauge(struct traced_part *part, const char *key)
{
    return &jm_series_get(&part->set, JM_GAUGE, key, NULL)->gauge;
}

static void log_notice(void *context, const char *path, const char *why)
{
    jm_buffer_printf(context, "%s: %s\n", jm_base_name(path), why);
}

struct jm_trace_curve read_curve(const char *state_dir, const char *metric,
                                 struct jm_buffer *notices)
{
    struct jm_trace_source source = {state_dir, TRACED_JOB, notices ? log_notice : NULL, notices};
    struct jm_trace_curve curve = {0};
    struct jm_error err;
    if (jm_trace_read(&source, metric, &curve, &err) < 0)
        fail_msg("%s", err.message);
    for (size_t i = 1; i < curve.count; i++)
        assert_true(curve.points[i].time > curve.points[i - 1].time);
    return curve;
}

const char *trace_damage(const char *state_dir)
{
    static char text[4096];
    struct jm_buffer log = {0};
    jm_trace_check(state_dir, TRACED_JOB, log_notice, &log);
    jm_copy_text(text, sizeof text, jm_buffer_text(&log));
    jm_buffer_free(&log);
    return text;
}

size_t curve_gaps(const struct jm_trace_curve *curve)
{
    size_t gaps = 0;
    for (size_t i = 0; i < curve->count; i++)
        gaps += isnan(curve->points[i].value) != 0;
    return gaps;
}

struct jm_trace_point curve_extremes(const struct jm_trace_curve *curve)
{
    struct jm_trace_point extremes = {.min = NAN, .max = NAN};
    for (size_t i = 0; i < curve->count; i++) {
        extremes.min = fmin(extremes.min, curve->points[i].min);
        extremes.max = fmax(extremes.max, curve->points[i].max);
    }
    return extremes;
}

void assert_curve_spans(const struct jm_trace_curve *curve, double first_seconds,
                        double last_seconds)
{
    assert_near(curve->points[0].time, TRACE_START + first_seconds, 0.001);
    assert_near(curve->points[curve->count - 1].time, TRACE_START + last_seconds, 0.001);
}

size_t job_folder_bytes(const char *state_dir)
{
    char dir[PATH_MAX];
    struct jm_names names;
    assert_int_equal(jm_archive_job_dir(state_dir, TRACED_JOB, dir, sizeof dir), 0);
    int fd = jm_folder_read(AT_FDCWD, dir, 0, &names);
    assert_true(fd >= 0);
    size_t bytes = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        assert_int_equal(fstatat(fd, names.items[i], &status, 0), 0);
        bytes += ((size_t)status.st_size + 4095) / 4096 * 4096;
    }
    close(fd);
    jm_names_free(&names);
    return bytes;
}
