/* Replaying a journal's files, whatever has happened to them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "loop/log.h"
#include "store/journal_file.h"

/* What one file was like. */
struct reading {
    char path[PATH_MAX];
    size_t size;
    size_t tail;         /* Where a last frame that was never finished starts; else `size`. */
    size_t first_damage; /* SIZE_MAX if there is none. */
    size_t lost_bytes;
    bool closed; /* It has the empty record that ends a snapshot. */
};

static void note_damage(struct reading *reading, size_t at, size_t size)
{
    if (at < reading->first_damage)
        reading->first_damage = at;
    reading->lost_bytes += size;
}

static size_t next_frame(const struct jm_buffer *file, size_t at)
{
    size_t size;
    while (at < file->size &&
           jm_frame_check(file->data + at, file->size - at, &size) != JM_FRAME_WHOLE)
        at++;
    return at;
}

/* A power cut can leave a file longer than what reached the disk. */
static bool only_zeroes(const struct jm_buffer *file, size_t at)
{
    while (at < file->size && file->data[at] == 0)
        at++;
    return at == file->size;
}

static int take_record(const struct jm_journal_spec *spec, const char *record, size_t size,
                       size_t at, struct reading *reading, struct jm_error *err)
{
    reading->closed = size == 0;
    if (at == 0 && jm_journal_title_is_newer(spec, record, size))
        return jm_fail(err, -ENOTSUP,
                       "%s was written by a newer jobmeter; upgrade, or move it away",
                       reading->path);
    int rc = at == 0 || size == 0 ? 0 : spec->replay(spec->context, record, size);
    if (rc == -ENOMEM)
        return jm_fail(err, rc, "no memory for what %s holds", reading->path);
    if (rc < 0)
        note_damage(reading, at, JM_FRAME_HEAD_BYTES + size);
    return 0;
}

static int replay_file(const struct jm_journal_spec *spec, struct reading *reading,
                       struct jm_error *err)
{
    struct jm_buffer file = {0};
    int rc = jm_read_file(reading->path, SIZE_MAX / 2, &file, err);
    reading->size = reading->tail = file.size;
    for (size_t at = 0, next; rc == 0 && at < reading->tail; at = next) {
        size_t size = 0;
        enum jm_frame_state state = jm_frame_check(file.data + at, file.size - at, &size);
        next = state == JM_FRAME_WHOLE ? at + JM_FRAME_HEAD_BYTES + size : next_frame(&file, at);
        if (state == JM_FRAME_WHOLE)
            rc = take_record(spec, file.data + at + JM_FRAME_HEAD_BYTES, size, at, reading, err);
        else if (next == file.size && (state == JM_FRAME_CUT || only_zeroes(&file, at)))
            reading->tail = at;
        else
            note_damage(reading, at, next - at);
    }
    jm_buffer_free(&file);
    return rc;
}

static int keep_aside(const struct jm_journal_spec *spec, struct jm_journal_file file,
                      const struct reading *reading, struct jm_error *err)
{
    char aside[PATH_MAX];
    file.damaged = true;
    jm_journal_path(spec, file, aside);
    if (rename(reading->path, aside) < 0)
        return jm_fail_errno(err, "%s is damaged, and cannot be kept aside", reading->path);
    jm_log("%s is damaged at byte %zu: %zu bytes were skipped and the rest was read. It is kept as "
           "%s",
           reading->path, reading->first_damage, reading->lost_bytes, aside);
    return 0;
}

/* Only the log that was `last` written to can have been torn by a crash. */
static int load_file(const struct jm_journal_spec *spec, struct jm_journal_file file, bool last,
                     struct jm_journal_found *found, struct jm_error *err)
{
    struct reading reading = {.first_damage = SIZE_MAX};
    jm_journal_path(spec, file, reading.path);
    int rc = replay_file(spec, &reading, err);
    if (rc < 0)
        return rc;
    bool torn = reading.tail < reading.size;
    if (file.snapshot ? torn || !reading.closed : torn && !last)
        note_damage(&reading, reading.tail, reading.size - reading.tail);
    bool damaged = file.damaged || reading.first_damage != SIZE_MAX;

    found->earlier_bytes += found->log_bytes;
    found->log_bytes = file.snapshot || damaged ? 0 : reading.tail;
    found->generation = file.generation + (damaged && !file.snapshot);
    if (file.snapshot)
        found->snapshot_bytes = reading.size;
    found->damaged_files += damaged;
    if (damaged)
        return file.damaged ? 0 : keep_aside(spec, file, &reading, err);
    if (torn && truncate(reading.path, (off_t)reading.tail) < 0)
        return jm_fail_errno(err, "cannot cut the torn end off %s", reading.path);
    if (torn)
        jm_log("%s: dropped an unfinished last record", reading.path);
    return 0;
}

static size_t last_written(const struct jm_journal_spec *spec, const struct jm_journal_file *files,
                           size_t count)
{
    for (; count > 1; count--) {
        char path[PATH_MAX];
        struct stat status;
        jm_journal_path(spec, files[count - 1], path);
        if (stat(path, &status) < 0 || status.st_size > 0)
            break;
    }
    return count - 1;
}

static void name_missing(const struct jm_journal_spec *spec, struct jm_journal_file file,
                         struct jm_journal_found *found)
{
    char path[PATH_MAX];
    jm_journal_path(spec, file, path);
    jm_log("%s is missing, and what it held is lost", path);
    found->damaged_files++;
}

static int load_files(const struct jm_journal_spec *spec, const struct jm_journal_file *files,
                      size_t count, struct jm_journal_found *found, struct jm_error *err)
{
    size_t first = count - 1, last = last_written(spec, files, count);
    while (first > 0 && !files[first].snapshot)
        first--;
    uint64_t expected = files[first].generation;
    if (!files[first].snapshot && expected > 1)
        name_missing(spec, (struct jm_journal_file){expected, .snapshot = true}, found);
    int rc = 0;
    for (size_t i = first; rc == 0 && i < count; i++) {
        if (files[i].generation > expected)
            name_missing(spec, (struct jm_journal_file){.generation = expected}, found);
        expected = files[i].generation + !files[i].snapshot;
        rc = load_file(spec, files[i], i >= last, found, err);
    }
    if (rc == 0 && files[count - 1].snapshot)
        name_missing(spec, (struct jm_journal_file){.generation = expected}, found);
    return rc;
}

int jm_journal_load(const struct jm_journal_spec *spec, struct jm_journal_found *out,
                    struct jm_error *err)
{
    *out = (struct jm_journal_found){.generation = 1};
    struct jm_journal_file *files;
    size_t count;
    int rc = jm_journal_list(spec, &files, &count, err);
    if (rc == 0 && count > 0)
        rc = load_files(spec, files, count, out, err);
    free(files);
    return rc;
}
