#include "store/trace_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "store/archive.h"
#include "store/archive_folder.h"

#define READ_BYTES ((size_t)32 << 10)

void jm_trace_scan_free(struct jm_trace_scan *scan)
{
    jm_trace_columns_free(&scan->columns);
    jm_trace_decoder_free(&scan->decoder);
    jm_buffer_free(&scan->window);
    free(scan->unwanted);
}

/* Drops what has been judged, and reads on. */
static int refill(struct jm_trace_scan *scan, size_t wanted)
{
    struct jm_buffer *window = &scan->window;
    size_t judged = scan->offset - scan->window_offset, kept = window->size - judged;
    if (judged > 0)
        memmove(window->data, window->data + judged, kept);
    jm_buffer_truncate(window, kept);
    scan->window_offset = scan->offset;
    size_t size = (wanted > READ_BYTES ? wanted : READ_BYTES) - kept;
    char *room = jm_buffer_reserve(window, size);
    if (!room)
        return -ENOMEM;
    ssize_t length = pread(scan->fd, room, size, (off_t)(scan->offset + kept));
    if (length < 0)
        return errno == EINTR ? 0 : -errno;
    jm_buffer_commit(window, (size_t)length);
    scan->at_end = length == 0;
    return 0;
}

static void note_damage(struct jm_trace_scan *scan, size_t offset, size_t size)
{
    if (scan->damaged_bytes == 0)
        scan->first_damage = offset;
    scan->damaged_bytes += size;
}

static int accept_frame(struct jm_trace_scan *scan, const struct jm_trace_frame *frame)
{
    if (frame->version > JM_TRACE_VERSION) {
        scan->newer_version = frame->version;
        return -ENOTSUP;
    }
    scan->offset += JM_TRACE_HEAD_BYTES + frame->size;
    scan->flags |= frame->flags;
    return 1;
}

int jm_trace_scan_frame(struct jm_trace_scan *scan, struct jm_trace_frame *frame)
{
    size_t start = scan->offset;
    bool starts_torn = false;
    for (;;) {
        size_t judged = scan->offset - scan->window_offset, size = scan->window.size - judged;
        const char *bytes = jm_buffer_text(&scan->window) + judged;
        enum jm_trace_found found = jm_trace_frame_parse(bytes, size, frame);
        if (found == JM_TRACE_SHORT && !scan->at_end) {
            int rc = refill(scan, JM_TRACE_HEAD_BYTES + frame->size);
            if (rc < 0)
                return rc;
        } else if (found != JM_TRACE_WHOLE && size > 0) {
            starts_torn |= found == JM_TRACE_SHORT && scan->offset == start;
            scan->offset += jm_trace_frame_skip(bytes, size);
        } else {
            if (size == 0 && starts_torn)
                scan->torn_bytes = scan->offset - start;
            else if (scan->offset > start)
                note_damage(scan, start, scan->offset - start);
            return size > 0 ? accept_frame(scan, frame) : 0;
        }
    }
}

int jm_trace_scan_sample(struct jm_trace_scan *scan)
{
    struct jm_trace_frame frame;
    int rc;
    while ((rc = jm_trace_scan_frame(scan, &frame)) > 0) {
        rc = jm_trace_decode(&scan->decoder, &scan->columns, &frame);
        if (rc != -ENOENT && rc != -EBADMSG)
            return rc < 0 ? rc : 1;
        size_t size = JM_TRACE_HEAD_BYTES + frame.size;
        note_damage(scan, scan->offset - size, size);
    }
    return rc;
}

int jm_trace_scan_pass_over(struct jm_trace_scan *scan)
{
    struct jm_trace_decoder *decoder = &scan->decoder;
    while (decoder->unwanted_count < scan->columns.count) {
        bool *mark = JM_ARRAY_PUSH(scan->unwanted, decoder->unwanted_count);
        if (!mark)
            return -ENOMEM;
        *mark = true;
        decoder->unwanted = scan->unwanted;
    }
    return 0;
}

int jm_trace_scan_fail(const struct jm_trace_scan *scan, int rc, struct jm_error *err)
{
    if (scan->newer_version)
        return jm_fail(err, rc, "trace format %u needs a newer jobmeter; this one reads format %d",
                       scan->newer_version, JM_TRACE_VERSION);
    return jm_fail(err, rc, "%s", rc == -EINVAL ? "not a plain file" : strerror(-rc));
}

int jm_trace_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd < 0)
        return -errno;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return -EINVAL;
}

size_t jm_trace_part_size(const char *file_name)
{
    if (!jm_is_part_file(file_name, JM_TRACE_SUFFIX))
        return 0;
    return strlen(file_name) - strlen(JM_TRACE_SUFFIX);
}

bool jm_trace_is_live(const struct jm_trace_home *home, const char *file_name, double written_time)
{
    double now = jm_unix_seconds();
    bool live = now - written_time < JM_SILENCE_SECONDS;
    char part[NAME_MAX + 1];
    struct jm_profile profile;
    jm_profile_init(&profile);
    int rc = jm_path(part, sizeof part, "%.*s", (int)jm_trace_part_size(file_name), file_name);
    if (rc == 0)
        rc = jm_archive_load(home->state_dir, home->job_id, part, &profile, NULL);
    if (rc == 0 || (rc == -EBADMSG && profile.run_count > 0))
        live = jm_profile_state(&profile, now, jm_process_is_gone) == JM_PART_RUNNING;
    jm_profile_free(&profile);
    return live;
}
