#include "agent/daemon/observer/mirror_events.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "segment/entry_writer.h"
#include "segment/event_files.h"
#include "segment/spool.h"
#include "store/archive.h"
#include "store/spool_copy.h"

#define MAX_BATCH_BYTES ((size_t)4 << 20)
/* More than `run` keeps for a daemon that is away. */
#define STORED_TAIL_BYTES (48L << 20)
#define MAX_STORED_LINES ((size_t)1 << 20)
#define MAX_CURSORS 2048

struct jm_spool_cursor {
    uint64_t name_hash;
    size_t copied, copying;
};

struct jm_stored_lines {
    uint64_t *hashes; /* Sorted. */
    size_t count;
};

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void *jm_mirror_events_load(const char *state_dir, const char *job_id, const char *part)
{
    char folder[PATH_MAX], path[PATH_MAX], line[JM_ENTRY_MAX_BYTES + 1];
    struct stat status;
    if (jm_archive_job_dir(state_dir, job_id, folder, sizeof folder) < 0 ||
        jm_path(path, sizeof path, "%s/%s" JM_EVENTS_SUFFIX, folder, part) < 0)
        return NULL;
    int fd = jm_open_users_file(AT_FDCWD, path, geteuid(), &status);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    if (!log) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    struct jm_stored_lines *stored = calloc(1, sizeof *stored);
    if (status.st_size > STORED_TAIL_BYTES)
        fseek(log, -STORED_TAIL_BYTES, SEEK_END);
    while (stored && stored->count < MAX_STORED_LINES && fgets(line, sizeof line, log) &&
           JM_ARRAY_PUSH(stored->hashes, stored->count))
        stored->hashes[stored->count - 1] = jm_hash(line, strlen(line), 0);
    fclose(log);
    if (stored && stored->count > 0)
        qsort(stored->hashes, stored->count, sizeof *stored->hashes, by_value);
    return stored;
}

void jm_mirror_events_discard(void *stored)
{
    if (stored)
        free(((struct jm_stored_lines *)stored)->hashes);
    free(stored);
}

/* A spool is copied in order, so the archive has it up to the last line that it has. */
static size_t stored_length(const struct jm_stored_lines *stored, const struct jm_buffer *lines)
{
    size_t end = stored && stored->count > 0 ? lines->size : 0;
    while (end > 0) {
        const char *before = memrchr(lines->data, '\n', end - 1);
        size_t start = before ? (size_t)(before + 1 - lines->data) : 0;
        uint64_t hash = jm_hash(lines->data + start, end - start, 0);
        if (bsearch(&hash, stored->hashes, stored->count, sizeof hash, by_value))
            break;
        end = start;
    }
    return end;
}

/* A spool has one cursor under both of its names. */
static struct jm_spool_cursor *cursor_of(struct jm_mirror_events *events, const char *name)
{
    uint64_t hash = jm_hash(name, (size_t)(strstr(name, JM_SPOOL_SUFFIX) - name), 0);
    for (size_t i = 0; i < events->cursor_count; i++)
        if (events->cursors[i].name_hash == hash)
            return &events->cursors[i];
    /* The oldest is of a spool that `run` deleted while the daemon was away. */
    if (events->cursor_count == MAX_CURSORS)
        memmove(events->cursors, events->cursors + 1,
                --events->cursor_count * sizeof *events->cursors);
    struct jm_spool_cursor *cursor = JM_ARRAY_PUSH(events->cursors, events->cursor_count);
    if (cursor)
        cursor->name_hash = hash;
    return cursor;
}

static void read_spool(struct jm_mirror_events *events, const struct jm_mirror *mirror,
                       const char *name, struct jm_buffer *batch)
{
    struct jm_buffer lines = {0};
    struct stat status;
    struct jm_spool_cursor *cursor = cursor_of(events, name);
    int fd = cursor ? jm_open_users_file(mirror->fd, name, mirror->account->uid, &status) : -1;
    if (fd < 0)
        return;
    if (cursor->copying == cursor->copied && jm_spool_read(fd, cursor->copied, &lines) == 0) {
        size_t known = cursor->copied ? 0 : stored_length(events->stored, &lines);
        cursor->copying = cursor->copied + lines.size;
        cursor->copied += known;
        if (known < lines.size && batch->size < MAX_BATCH_BYTES)
            jm_buffer_append(batch, lines.data + known, lines.size - known);
        else if (known < lines.size)
            cursor->copying = cursor->copied;
        else if (jm_ends_with(name, JM_SPOOL_KEPT_SUFFIX) && unlinkat(mirror->fd, name, 0) == 0)
            *cursor = events->cursors[--events->cursor_count];
    }
    close(fd);
    jm_buffer_free(&lines);
}

static void on_written(void *context, int code)
{
    struct jm_mirror_events *events = context;
    for (size_t i = 0; i < events->cursor_count; i++) {
        struct jm_spool_cursor *cursor = &events->cursors[i];
        cursor->copied = cursor->copying = code < 0 ? cursor->copied : cursor->copying;
    }
    events->is_writing = false;
}

bool jm_mirror_events_copy(struct jm_mirror_events *events, const struct jm_mirror *mirror,
                           const struct jm_names *spools)
{
    if (events->is_writing)
        return false;
    struct jm_buffer batch = {0};
    for (size_t i = 0; i < spools->count; i++) {
        if (!mirror->part->saved_elsewhere)
            read_spool(events, mirror, spools->items[i], &batch);
        else if (jm_ends_with(spools->items[i], JM_SPOOL_KEPT_SUFFIX))
            unlinkat(mirror->fd, spools->items[i], 0);
    }
    jm_mirror_events_discard(events->stored);
    events->stored = NULL;
    bool has_all = batch.size == 0 && !batch.failed;
    events->is_writing = !has_all;
    if (!has_all && (batch.failed || jm_views_add_events(mirror->part->handle, batch.data,
                                                         batch.size, on_written, events) < 0))
        on_written(events, -1);
    jm_buffer_free(&batch);
    return has_all;
}

void jm_mirror_events_free(struct jm_mirror_events *events)
{
    jm_mirror_events_discard(events->stored);
    free(events->cursors);
}
