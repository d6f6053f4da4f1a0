#include "collect/harvest_io.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/io.h"
#include "base/text.h"
#include "segment/io.h"

/* More calls, bytes or nanoseconds than any process reaches. */
#define MAX_TOTAL (UINT64_C(1) << 60)
#define TOTALS_IN_CELL ((sizeof(struct jm_io_cell) - offsetof(struct jm_io_cell, calls)) / 8)

static const struct function {
    const char *api, *operation, *syscall;
} functions[] = {
#define X(id, api, operation, syscall) {api, operation, syscall},
    JM_IO_FUNCTIONS(X)
#undef X
};

struct adding {
    struct jm_series_set *set;
    struct jm_buffer labels, key;
    bool failed;
};

static struct jm_series *get(struct adding *adding, enum jm_series_kind kind, const char *family,
                             const char *help)
{
    jm_buffer_truncate(&adding->key, 0);
    jm_buffer_add(&adding->key, family);
    jm_buffer_add(&adding->key, jm_buffer_text(&adding->labels));
    struct jm_series *series = adding->key.failed || adding->labels.failed
                                   ? NULL
                                   : jm_series_get(adding->set, kind, adding->key.data, help);
    adding->failed |= !series;
    return series;
}

static void add(struct adding *adding, const char *family, const char *help, double amount)
{
    struct jm_series *series = get(adding, JM_COUNTER, family, help);
    if (series)
        series->total += amount;
}

static void add_label(struct adding *adding, const char *name, const char *value)
{
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, *value ? value : JM_IO_UNKNOWN);
    jm_buffer_printf(&adding->labels, "%c%s=\"", adding->labels.size ? ',' : '{', name);
    jm_add_label_value(&adding->labels, jm_buffer_text(&valid));
    jm_buffer_add_char(&adding->labels, '"');
    adding->failed |= valid.failed;
    jm_buffer_free(&valid);
}

static void add_sizes(struct adding *adding, const struct jm_io_cell *cell, double bytes)
{
    struct jm_series *sizes =
        get(adding, JM_HISTOGRAM, JM_SERIES_IO_SIZES, "Sizes of file reads and writes");
    if (!sizes)
        return;
    sizes->histogram.sum += bytes;
    for (int i = 0; i < JM_IO_SIZES; i++) {
        double upper = i + 1 < JM_IO_SIZES ? ldexp(256, 2 * i) : INFINITY;
        adding->failed |= jm_histogram_add(&sizes->histogram, upper, (double)cell->calls[i]) < 0;
    }
}

static void add_cell(struct adding *adding, const struct jm_io_cell *cell,
                     const struct jm_io_mount *mount)
{
    const struct function *function = &functions[cell->function - 1];
    bool has_data =
        strcmp(function->operation, "read") == 0 || strcmp(function->operation, "write") == 0;
    double calls = 0, bytes = (double)(cell->small.bytes + cell->others.bytes);
    double seconds = (double)(cell->small.ns + cell->others.ns) / 1e9;
    for (size_t i = 0; i < JM_IO_SIZES; i++)
        calls += (double)cell->calls[i];

    jm_buffer_truncate(&adding->labels, 0);
    add_label(adding, "api", function->api);
    add_label(adding, "mountpoint", mount->point);
    add_label(adding, "operation", function->operation);
    add_label(adding, "type", mount->type);
    jm_buffer_add_char(&adding->labels, '}');
    add(adding, JM_SERIES_IO_CALLS, "File I/O calls", calls);
    add(adding, JM_SERIES_IO_SECONDS, "Time in file I/O calls", seconds);
    if (has_data) {
        add(adding, JM_SERIES_IO_BYTES, "Bytes read from and written to files", bytes);
        add_sizes(adding, cell, bytes);
    }
    if (cell->small.requests) {
        add(adding, JM_SERIES_IO_SMALL_CALLS, "Requests to the kernel of up to 4 KiB",
            (double)cell->small.requests);
        add(adding, JM_SERIES_IO_SMALL_BYTES, "Bytes in requests of up to 4 KiB",
            (double)cell->small.bytes);
        add(adding, JM_SERIES_IO_SMALL_SECONDS, "Time in requests of up to 4 KiB",
            (double)cell->small.ns / 1e9);
    }

    if (!function->syscall)
        return;
    jm_buffer_truncate(&adding->labels, 0);
    jm_buffer_printf(&adding->labels, "{function=\"%s\"}", function->syscall);
    add(adding, JM_SERIES_IO_SYSCALLS, "System calls on files",
        (double)(cell->small.requests + cell->others.requests));
    add(adding, JM_SERIES_IO_SYSCALL_SECONDS, "Time in system calls on files", seconds);
    if (has_data)
        add(adding, JM_SERIES_IO_SYSCALL_BYTES, "Bytes moved by system calls on files", bytes);
}

/* `before` is the same cell as it was, or NULL. */
static bool is_sound(const struct jm_io_body *body, const struct jm_io_cell *cell,
                     const struct jm_io_cell *before)
{
    if (before && before->function &&
        (cell->function != before->function || cell->mount != before->mount))
        return false;
    if (cell->function > JM_IO_FUNCTION_COUNT || cell->mount >= JM_IO_MAX_MOUNTS)
        return false;
    uint64_t now[TOTALS_IN_CELL], then[TOTALS_IN_CELL] = {0};
    memcpy(now, (const char *)cell + offsetof(struct jm_io_cell, calls), sizeof now);
    if (before)
        memcpy(then, (const char *)before + offsetof(struct jm_io_cell, calls), sizeof then);
    for (size_t i = 0; i < TOTALS_IN_CELL; i++)
        if (now[i] < then[i] || now[i] > MAX_TOTAL)
            return false;
    const struct jm_io_mount *mount = &body->mounts[cell->mount];
    return !mount->point[sizeof mount->point - 1] && !mount->type[sizeof mount->type - 1];
}

static int name_totals(const struct jm_io_body *body, size_t count, struct jm_series_set *set)
{
    struct adding adding = {.set = set};
    for (size_t i = 0; i < set->count; i++)
        jm_series_reset(set->items[i]);
    for (size_t i = 0; i < count; i++)
        if (body->cells[i].function)
            add_cell(&adding, &body->cells[i], &body->mounts[body->cells[i].mount]);
    jm_buffer_free(&adding.labels);
    jm_buffer_free(&adding.key);
    return adding.failed ? -ENOMEM : 0;
}

static bool read_part(int fd, const struct jm_segment_info *info, struct jm_io_body *body,
                      size_t offset, size_t size)
{
    return pread(fd, (char *)body + offset, size, (off_t)(info->body_offset + offset)) ==
           (ssize_t)size;
}

int jm_io_read(int fd, const struct jm_segment_info *info, struct jm_buffer *scratch,
               struct jm_io_reading *reading, struct jm_error *err)
{
    jm_buffer_truncate(scratch, 0);
    struct jm_io_body *body = (void *)jm_buffer_reserve(scratch, sizeof *body);
    if (!body)
        return jm_fail(err, -ENOMEM, "there is no memory to read it");
    if (info->body_size < sizeof *body || !read_part(fd, info, body, 0, sizeof body->cell_count))
        return jm_fail(err, -EBADMSG, "it is cut short");
    size_t count = body->cell_count < JM_IO_MAX_CELLS ? body->cell_count : JM_IO_MAX_CELLS;
    size_t size = count * sizeof *body->cells, known = reading->good.size / sizeof *body->cells;
    if (!read_part(fd, info, body, offsetof(struct jm_io_body, cells), size))
        return jm_fail(err, -EBADMSG, "it is cut short");
    if (size == reading->good.size &&
        memcmp(body->cells, jm_buffer_text(&reading->good), size) == 0)
        return 0;
    /* After the cells, so that every mount which they name is there. */
    if (!read_part(fd, info, body, offsetof(struct jm_io_body, mounts), sizeof body->mounts))
        return jm_fail(err, -EBADMSG, "it is cut short");
    const struct jm_io_cell *before = (const void *)reading->good.data;
    bool sound = count >= known;
    for (size_t i = 0; i < count && sound; i++)
        sound = is_sound(body, &body->cells[i], i < known ? &before[i] : NULL);
    if (!sound)
        return jm_fail(err, -EBADMSG, "its counts of I/O are impossible");
    reading->overflowed = body->cell_count > JM_IO_MAX_CELLS;
    jm_buffer_truncate(&reading->good, 0);
    if (name_totals(body, count, &reading->series) < 0)
        return jm_fail(err, -ENOMEM, "there is no memory to read it");
    jm_buffer_append(&reading->good, body->cells, size);
    return 0;
}

void jm_io_reading_free(struct jm_io_reading *reading)
{
    jm_series_set_free(&reading->series);
    jm_buffer_free(&reading->good);
}
