#include "store/trace_compact.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/trace_scan.h"

#define WRITE_BYTES ((size_t)32 << 10)
/* For the series that are never left out. */
#define RESERVED_BYTES ((size_t)512)

enum {
    TOO_LARGE = 1
};

/* One try, at one period. */
struct pass {
    struct jm_trace_compaction *compaction;
    struct jm_trace_scan scan;
    struct jm_trace_encoder encoder;
    struct jm_trace_sample pending;
    struct jm_buffer out;
    int draft_fd;
};

size_t jm_trace_column_bytes(size_t share_bytes)
{
    /* The coarsest trace has two samples, and must leave room for more. */
    size_t bytes = share_bytes / 4;
    if (bytes > JM_TRACE_MAX_PAYLOAD_BYTES / 2)
        return JM_TRACE_MAX_PAYLOAD_BYTES / 2;
    return bytes > RESERVED_BYTES ? bytes - RESERVED_BYTES : 0;
}

static int emit(struct pass *pass, bool is_final)
{
    struct jm_trace_compaction *compaction = pass->compaction;
    pass->encoder.flags |= pass->scan.flags & (JM_TRACE_LEFT_OUT | JM_TRACE_MENDED);
    if (pass->scan.damaged_bytes || pass->scan.torn_bytes)
        pass->encoder.flags |= JM_TRACE_MENDED;
    if (is_final && compaction->is_last)
        pass->encoder.key_bytes = 0;
    int rc = jm_trace_encode(&pass->encoder, &pass->scan.columns, &pass->pending, &pass->out);
    if (rc < 0)
        return rc;
    /* In the first two slots, a longer period would merge nothing more. */
    if (compaction->size + pass->out.size > compaction->share_bytes / 4 * 3 &&
        jm_trace_slot(pass->encoder.grid, pass->pending.time_ms) > 1)
        return TOO_LARGE;
    if (!is_final && pass->out.size < WRITE_BYTES)
        return 0;
    rc = jm_write_all(pass->draft_fd, pass->out.data, pass->out.size);
    compaction->size += pass->out.size;
    jm_buffer_truncate(&pass->out, 0);
    return rc;
}

static int copy_merged(struct pass *pass)
{
    const struct jm_trace_sample *sample = &pass->scan.decoder.sample;
    struct jm_trace_grid *grid = &pass->encoder.grid;
    int rc = jm_trace_scan_sample(&pass->scan);
    if (rc <= 0)
        return rc;
    *grid = pass->scan.decoder.grid;
    /* Until then the writer has left nothing to merge at the same period. */
    if (pass->compaction->period_ms == 0)
        pass->compaction->period_ms =
            grid->period_ms * (grid->period_ms <= JM_TRACE_LONGEST_WAIT_MS ? 2 : 1);
    grid->period_ms = pass->compaction->period_ms;
    rc = jm_trace_sample_copy(&pass->pending, sample);
    while (rc == 0 && (rc = jm_trace_scan_sample(&pass->scan)) > 0) {
        if (jm_trace_slot(*grid, sample->time_ms) == jm_trace_slot(*grid, pass->pending.time_ms))
            rc = jm_trace_sample_merge(&pass->pending, sample, &pass->scan.columns);
        else if ((rc = emit(pass, false)) == 0)
            rc = jm_trace_sample_copy(&pass->pending, sample);
    }
    return rc == 0 ? emit(pass, true) : rc;
}

static int write_draft(int fd, int draft_fd, struct jm_trace_compaction *compaction,
                       struct jm_error *err)
{
    for (compaction->period_ms = 0;; compaction->period_ms *= 2) {
        struct pass pass = {.compaction = compaction, .scan.fd = fd, .draft_fd = draft_fd};
        pass.scan.columns.max_bytes = jm_trace_column_bytes(compaction->share_bytes);
        compaction->size = 0;
        int rc = ftruncate(draft_fd, 0) < 0 ? -errno : copy_merged(&pass);
        compaction->flags = pass.encoder.flags | (compaction->size ? 0 : JM_TRACE_MENDED);
        if (rc < 0)
            jm_trace_scan_fail(&pass.scan, rc, err);
        jm_trace_scan_free(&pass.scan);
        jm_trace_encoder_free(&pass.encoder);
        jm_trace_sample_free(&pass.pending);
        jm_buffer_free(&pass.out);
        if (rc != TOO_LARGE)
            return rc;
    }
}

static bool is_still(const char *path, const struct stat *before)
{
    struct stat now;
    return lstat(path, &now) == 0 && now.st_ino == before->st_ino && now.st_size == before->st_size;
}

static int replace(const char *path, int fd, const char *draft, int draft_fd,
                   struct jm_trace_compaction *compaction, struct jm_error *err)
{
    struct stat old, new;
    if (fstat(fd, &old) < 0)
        return jm_fail_errno(err, "stat");
    int rc = write_draft(fd, draft_fd, compaction, err);
    if (rc < 0)
        return rc;
    /* A crash must not leave an empty file in place of the whole history. */
    if (fdatasync(draft_fd) < 0 && errno != EINVAL)
        return jm_fail_errno(err, "sync");
    futimens(draft_fd, (struct timespec[]){old.st_atim, old.st_mtim});
    if (fstat(draft_fd, &new) < 0 || !is_still(draft, &new) || !is_still(path, &old))
        return jm_fail(err, -EBUSY, "it changed meanwhile");
    return rename(draft, path) < 0 ? jm_fail_errno(err, "rename") : 0;
}

/* All who would compact a file for its writer use one name, so only one of them does. */
static int open_draft(const char *path, bool is_own, char draft[PATH_MAX])
{
    const char *name = jm_base_name(path);
    int rc = jm_path(draft, PATH_MAX, "%.*s.%016" PRIx64 JM_TRACE_DRAFT_SUFFIX, (int)(name - path),
                     path, jm_hash_text(name, is_own));
    if (rc < 0)
        return rc;
    if (is_own)
        unlink(draft);
    int fd = jm_trace_open(draft, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
    return fd == -EEXIST ? -EBUSY : fd;
}

int jm_trace_compact(const char *path, struct jm_trace_compaction *compaction, struct jm_error *err)
{
    char draft[PATH_MAX];
    struct jm_error why;
    int fd = jm_trace_open(path, O_RDONLY);
    int rc = fd < 0 ? fd : open_draft(path, compaction->is_own, draft);
    if (rc < 0) {
        jm_trace_scan_fail(&(struct jm_trace_scan){0}, rc, &why);
    } else {
        int draft_fd = rc;
        struct stat status;
        rc = replace(path, fd, draft, draft_fd, compaction, &why);
        if (rc < 0 && fstat(draft_fd, &status) == 0 && is_still(draft, &status))
            unlink(draft);
        close(draft_fd);
    }
    if (fd >= 0)
        close(fd);
    return rc < 0 ? jm_fail(err, rc, "cannot compact %s: %s", path, why.message) : 0;
}
