/* The writer of one part's trace. */
#include "store/trace_store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "store/archive.h"
#include "store/trace_budget.h"
#include "store/trace_compact.h"
#include "store/trace_scan.h"

#define WRITE_BYTES ((size_t)32 << 10)
#define SURVEY_MS INT64_C(60000)
#define SURVEY_MS_PER_PART INT64_C(1000)
#define COMPACTION_RETRY_MS INT64_C(30000)

/* What the writer knows of its file, all of which it can learn again by reading it. */
struct open_trace {
    int fd; /* Negative while the file is not loaded. */
    size_t size;
    struct jm_trace_columns columns;
    struct jm_trace_sampler sampler;
    struct jm_trace_encoder encoder;
    bool has_origin;
    struct jm_trace_sample pending; /* Merged, and not yet encoded. */
    bool has_pending;
    struct jm_buffer out; /* Encoded, and not yet written. */
    uint64_t frame_count;
};

struct jm_trace_writer {
    char *state_dir;
    char *job_id;
    char *part;
    char *dir;
    char *path;
    int node_count;
    size_t job_bytes;
    bool mends_falls;

    size_t share_bytes;
    /* The folder is listed again at this size or this time. */
    size_t survey_size;
    int64_t survey_ms;
    int64_t survey_every_ms;
    int64_t compact_after_ms;
    struct open_trace trace;
};

static void unload(struct open_trace *trace)
{
    if (trace->fd >= 0)
        close(trace->fd);
    jm_trace_columns_free(&trace->columns);
    jm_trace_sampler_free(&trace->sampler);
    jm_trace_encoder_free(&trace->encoder);
    jm_trace_sample_free(&trace->pending);
    jm_buffer_free(&trace->out);
    *trace = (struct open_trace){.fd = -1};
}

static int fail_write(const struct jm_trace_writer *writer, int rc, struct jm_error *err)
{
    return jm_fail(err, rc, "cannot write %s: %s", writer->path, strerror(-rc));
}

static int read_back(struct open_trace *trace, struct jm_trace_scan *scan)
{
    int rc;
    while ((rc = jm_trace_scan_sample(scan)) > 0) {
        if (jm_trace_sampler_recall(&trace->sampler, &scan->decoder.sample) < 0)
            return -ENOMEM;
        trace->encoder.grid = scan->decoder.grid;
        trace->has_origin = true;
        trace->frame_count++;
    }
    if (rc < 0)
        return rc;
    trace->size = scan->offset - scan->torn_bytes;
    if (scan->torn_bytes && ftruncate(scan->fd, (off_t)trace->size) < 0)
        return -errno;
    trace->encoder.flags = scan->flags & (JM_TRACE_LEFT_OUT | JM_TRACE_MENDED);
    trace->columns = scan->columns;
    scan->columns = (struct jm_trace_columns){0};
    return 0;
}

static int load(struct jm_trace_writer *writer, struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    unload(trace);
    trace->encoder.grid.period_ms = JM_TRACE_BASE_PERIOD_MS;
    trace->fd = jm_trace_open(writer->path, O_RDWR | O_APPEND | O_CREAT);
    struct jm_trace_scan scan = {.fd = trace->fd};
    scan.columns.max_bytes = jm_trace_column_bytes(writer->share_bytes);
    int rc = trace->fd < 0 ? trace->fd : read_back(trace, &scan);
    if (rc < 0) {
        struct jm_error why;
        jm_trace_scan_fail(&scan, rc, &why);
        jm_error_set(err, "cannot write %s: %s", writer->path, why.message);
        unload(trace);
    }
    jm_trace_scan_free(&scan);
    return rc;
}

/* A later launch may have taken this one for dead and compacted its file. */
static int load_if_changed(struct jm_trace_writer *writer, struct jm_error *err)
{
    struct stat status;
    if (writer->trace.fd >= 0 && fstat(writer->trace.fd, &status) == 0 && status.st_nlink > 0 &&
        (size_t)status.st_size == writer->trace.size)
        return 0;
    return load(writer, err);
}

static void plan_survey(struct jm_trace_writer *writer)
{
    /* Early on, launches of unknown size are still gaining nodes. */
    size_t size = writer->trace.size, step = size > WRITE_BYTES ? size : WRITE_BYTES;
    writer->survey_size = size + (step < writer->share_bytes / 8 ? step : writer->share_bytes / 8);
}

static void survey(struct jm_trace_writer *writer)
{
    struct jm_trace_home home = {writer->state_dir, writer->job_id, writer->dir};
    struct jm_trace_claim claim = {writer->part, writer->node_count, writer->job_bytes,
                                   writer->trace.size};
    struct jm_trace_share share = jm_trace_budget(&home, &claim);
    writer->share_bytes = share.bytes;
    writer->trace.columns.max_bytes = jm_trace_column_bytes(share.bytes);
    writer->survey_every_ms = SURVEY_MS + SURVEY_MS_PER_PART * (int64_t)share.part_count;
    writer->survey_ms = 0;
    plan_survey(writer);
}

static void survey_if_due(struct jm_trace_writer *writer)
{
    int64_t now_ms = writer->trace.sampler.sample.time_ms;
    if (writer->trace.size >= writer->survey_size ||
        (writer->survey_ms && now_ms >= writer->survey_ms))
        survey(writer);
    if (writer->survey_ms == 0)
        writer->survey_ms = now_ms + writer->survey_every_ms;
}

static int compact(struct jm_trace_writer *writer, bool is_last, struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    int64_t now_ms = trace->sampler.sample.time_ms;
    if (now_ms < writer->compact_after_ms && !is_last)
        return jm_fail(err, -ENOSPC, "%s is full, and could not be compacted", writer->path);
    struct jm_trace_compaction compaction = {
        .share_bytes = writer->share_bytes, .is_own = true, .is_last = is_last};
    int rc = jm_trace_compact(writer->path, &compaction, err);
    writer->compact_after_ms = rc < 0 ? now_ms + COMPACTION_RETRY_MS : 0;
    if (rc < 0)
        return rc;
    close(trace->fd);
    trace->fd = jm_trace_open(writer->path, O_RDWR | O_APPEND);
    trace->size = compaction.size;
    trace->encoder.flags |= compaction.flags;
    trace->encoder.key_bytes = 0;
    if (compaction.period_ms > trace->encoder.grid.period_ms)
        trace->encoder.grid.period_ms = compaction.period_ms;
    plan_survey(writer);
    return trace->fd < 0 ? fail_write(writer, trace->fd, err) : 0;
}

/* What cannot be written stays in `out`. */
static int write_out(struct jm_trace_writer *writer, struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    int rc = jm_write_all(trace->fd, trace->out.data, trace->out.size);
    if (rc < 0) {
        /* If this fails too, the size is wrong and the file is loaded again. */
        if (ftruncate(trace->fd, (off_t)trace->size) < 0)
            trace->size = SIZE_MAX;
        return fail_write(writer, rc, err);
    }
    trace->size += trace->out.size;
    jm_buffer_truncate(&trace->out, 0);
    return 0;
}

static int emit(struct open_trace *trace)
{
    /* Even a short trace has several key frames, so that it can lose one. */
    uint64_t count = ++trace->frame_count;
    if ((count == 4 || count == 16) && trace->encoder.grid.period_ms == JM_TRACE_BASE_PERIOD_MS)
        trace->encoder.key_bytes = 0;
    int rc = jm_trace_encode(&trace->encoder, &trace->columns, &trace->pending, &trace->out);
    trace->has_pending = rc < 0;
    return rc;
}

/* Writes, and keeps the file within its share. */
static int flush(struct jm_trace_writer *writer, struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    int rc = write_out(writer, err);
    if (rc < 0)
        return rc;
    survey_if_due(writer);
    if (trace->size <= writer->share_bytes) {
        writer->compact_after_ms = 0;
        return 0;
    }
    /* Columns go only by reading the file back, so nothing may be pending. */
    bool sheds_columns = trace->columns.bytes > trace->columns.max_bytes;
    if (sheds_columns && trace->has_pending && !writer->compact_after_ms && emit(trace) == 0 &&
        (rc = write_out(writer, err)) < 0)
        return rc;
    rc = compact(writer, false, err);
    return rc == 0 && sheds_columns ? load(writer, err) : rc;
}

static int add_sample(struct jm_trace_writer *writer, bool is_stuck)
{
    struct open_trace *trace = &writer->trace;
    const struct jm_trace_sample *sample = &trace->sampler.sample;
    if (!trace->has_origin)
        trace->encoder.grid.origin_ms = sample->time_ms;
    trace->has_origin = true;
    struct jm_trace_grid grid = trace->encoder.grid;
    if (grid.period_ms > JM_TRACE_LONGEST_WAIT_MS)
        grid.period_ms = JM_TRACE_LONGEST_WAIT_MS;

    int rc = 0;
    bool is_new_slot = trace->has_pending && jm_trace_slot(grid, sample->time_ms) !=
                                                 jm_trace_slot(grid, trace->pending.time_ms);
    if (is_new_slot && is_stuck)
        trace->pending.start_ms = sample->start_ms; /* A gap, after which the extremes show. */
    else if (is_new_slot && (rc = emit(trace)) < 0)
        return rc;
    rc = trace->has_pending ? jm_trace_sample_merge(&trace->pending, sample, &trace->columns)
                            : jm_trace_sample_copy(&trace->pending, sample);
    trace->has_pending |= rc == 0;
    return rc == 0 && !is_stuck && grid.period_ms == JM_TRACE_BASE_PERIOD_MS ? emit(trace) : rc;
}

static bool has_much_to_write(const struct jm_trace_writer *writer)
{
    size_t size = writer->trace.out.size;
    return size >= WRITE_BYTES || size >= writer->share_bytes / 16;
}

int jm_trace_writer_append(struct jm_trace_writer *writer, const void *batch, size_t size,
                           struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    int failure = load_if_changed(writer, err);
    if (failure < 0 || size == 0)
        return failure;
    for (const char *at = batch, *end = at + size; at < end && trace->fd >= 0;) {
        if (failure == 0 && (has_much_to_write(writer) || writer->compact_after_ms))
            failure = flush(writer, err);
        trace->sampler.mends_falls = writer->mends_falls;
        int rc = jm_trace_sampler_next(&trace->sampler, &trace->columns, &at, end);
        if (rc == 0)
            rc = add_sample(writer, failure < 0);
        if (rc < 0)
            return fail_write(writer, rc, err);
    }
    return failure < 0 ? failure : flush(writer, err);
}

static void destroy(struct jm_trace_writer *writer)
{
    unload(&writer->trace);
    free(writer->state_dir);
    free(writer->job_id);
    free(writer->part);
    free(writer->dir);
    free(writer->path);
    free(writer);
}

int jm_trace_writer_open(const char *state_dir, const char *job_id, const char *part,
                         int node_count, size_t job_bytes, struct jm_trace_writer **out,
                         struct jm_error *err)
{
    char dir[PATH_MAX], path[PATH_MAX];
    if (jm_archive_job_dir(state_dir, job_id, dir, sizeof dir) < 0 ||
        jm_path(path, sizeof path, "%s/%s" JM_TRACE_SUFFIX, dir, part) < 0)
        return jm_fail(err, -ENAMETOOLONG, "path too long: %s", state_dir);
    struct jm_trace_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return jm_fail(err, -ENOMEM, "no memory for the trace");
    *writer = (struct jm_trace_writer){
        .state_dir = strdup(state_dir),
        .job_id = strdup(job_id),
        .part = strdup(part),
        .dir = strdup(dir),
        .path = strdup(path),
        .node_count = node_count,
        .job_bytes = job_bytes,
        .trace.fd = -1,
    };
    int rc;
    if (writer->state_dir && writer->job_id && writer->part && writer->dir && writer->path) {
        survey(writer);
        rc = load(writer, err);
    } else {
        rc = jm_fail(err, -ENOMEM, "no memory for the trace");
    }
    if (rc < 0)
        destroy(writer);
    else
        *out = writer;
    return rc;
}

void jm_trace_writer_mend_falls(struct jm_trace_writer *writer)
{
    writer->mends_falls = true;
}

/* Ends with a key frame, so that the totals outlive damage anywhere before it. */
static int finish(struct jm_trace_writer *writer, struct jm_error *err)
{
    struct open_trace *trace = &writer->trace;
    int rc = load_if_changed(writer, err);
    if (rc < 0)
        return rc;
    if (trace->has_pending || trace->encoder.bytes_since_key > 0) {
        if (!trace->has_pending)
            trace->pending.start_ms = trace->pending.time_ms;
        trace->encoder.key_bytes = 0;
        if ((rc = emit(trace)) < 0)
            return fail_write(writer, rc, err);
    }
    rc = write_out(writer, err);
    if (trace->size == 0)
        unlink(writer->path);
    if (rc < 0 || trace->size > writer->share_bytes)
        return rc < 0 ? rc : compact(writer, true, err);
    /* NFS reports a full disk only now. */
    rc = close(trace->fd) < 0 ? fail_write(writer, -errno, err) : 0;
    trace->fd = -1;
    return rc;
}

int jm_trace_writer_close(struct jm_trace_writer *writer, struct jm_error *err)
{
    if (!writer)
        return 0;
    int rc = finish(writer, err);
    destroy(writer);
    return rc;
}
