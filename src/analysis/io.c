#include "analysis/io.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "metrics/key.h"

static const struct family {
    const char *start;
    bool small;
    size_t offset;
} families[] = {
    {JM_SERIES_IO_CALLS "{", false, offsetof(struct jm_io_amounts, calls)},
    {JM_SERIES_IO_BYTES "{", false, offsetof(struct jm_io_amounts, bytes)},
    {JM_SERIES_IO_SECONDS "{", false, offsetof(struct jm_io_amounts, seconds)},
    {JM_SERIES_IO_SMALL_CALLS "{", true, offsetof(struct jm_io_amounts, calls)},
    {JM_SERIES_IO_SMALL_BYTES "{", true, offsetof(struct jm_io_amounts, bytes)},
    {JM_SERIES_IO_SMALL_SECONDS "{", true, offsetof(struct jm_io_amounts, seconds)},
};

static const struct family *family_of(const struct jm_series *series)
{
    if (series->kind != JM_COUNTER || !jm_starts_with(series->key, "jobmeter_io_"))
        return NULL;
    for (size_t i = 0; i < JM_COUNT(families); i++)
        if (jm_starts_with(series->key, families[i].start))
            return &families[i];
    return NULL;
}

static enum jm_io_work work_of(const char *operation)
{
    if (strcmp(operation, "read") == 0)
        return JM_IO_READING;
    if (strcmp(operation, "write") == 0 || strcmp(operation, "flush") == 0)
        return JM_IO_WRITING;
    return strcmp(operation, "sync") == 0 ? JM_IO_SYNCING : JM_IO_METADATA;
}

static const char *label(const char *key, const char *name, struct jm_buffer *scratch)
{
    const char *value = jm_key_label(key, name, scratch);
    return value ? value : JM_IO_UNKNOWN;
}

static struct jm_mount_io *system_of(struct jm_file_systems *systems, const char *key,
                                     struct jm_buffer *scratch)
{
    const char *point = label(key, "mountpoint", scratch);
    for (size_t i = 0; i < systems->count; i++)
        if (strcmp(systems->items[i].mountpoint, point) == 0)
            return &systems->items[i];
    struct jm_mount_io *added = JM_ARRAY_PUSH(systems->items, systems->count);
    if (!added || jm_set_text(&added->mountpoint, point) < 0 ||
        jm_set_text(&added->type, label(key, "type", scratch)) < 0)
        return NULL;
    return added;
}

static int longest_first(const void *left, const void *right)
{
    const struct jm_mount_io *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    return strcmp(a->mountpoint, b->mountpoint);
}

int jm_file_systems_find(const struct jm_series_set *series, struct jm_file_systems *out)
{
    *out = (struct jm_file_systems){0};
    struct jm_buffer scratch = {0};
    int rc = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct jm_series *one = series->items[i];
        const struct family *family = family_of(one);
        if (!family || !(one->total >= 0))
            continue;
        struct jm_mount_io *system = system_of(out, one->key, &scratch);
        if (!system) {
            rc = -ENOMEM;
            break;
        }
        const char *operation = label(one->key, "operation", &scratch);
        struct jm_io_amounts *amounts =
            &(family->small ? system->small : system->all)[work_of(operation)];
        double *total = (double *)((char *)amounts + family->offset);
        *total += one->total;
        if (!family->small && total == &amounts->seconds)
            system->seconds += one->total;
        if (!family->small && total == &amounts->calls && strcmp(operation, "open") == 0)
            system->opens += one->total;
    }
    if (rc == 0 && out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, longest_first);
    jm_buffer_free(&scratch);
    return rc;
}

void jm_file_systems_free(struct jm_file_systems *systems)
{
    for (size_t i = 0; i < systems->count; i++) {
        free(systems->items[i].mountpoint);
        free(systems->items[i].type);
    }
    free(systems->items);
    *systems = (struct jm_file_systems){0};
}

double jm_io_seconds(const struct jm_series_set *series)
{
    double seconds = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct jm_series *one = series->items[i];
        if (one->kind == JM_COUNTER && jm_starts_with(one->key, JM_SERIES_IO_SECONDS "{") &&
            one->total > 0)
            seconds += one->total;
    }
    return seconds;
}
