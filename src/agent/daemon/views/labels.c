#include "agent/daemon/views/labels.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

static bool is_listed(const char *labels, const char *name, size_t size)
{
    for (const char *at = labels; (at = strchr(at, ',')); at++)
        if (strncmp(at + 1, name, size) == 0 && at[1 + size] == ',')
            return true;
    return false;
}

/* The end of the name="value" at `at`, or NULL if there is none. */
static const char *skip_label(const char *at)
{
    if (!(at = strchr(at, '"')))
        return NULL;
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return *at ? at + 1 : NULL;
}

static void add_key_without(struct jm_buffer *out, const char *key, const char *labels)
{
    const char *at = key + strcspn(key, "{"), *end;
    char separator = '{';
    jm_buffer_append(out, key, (size_t)(at - key));
    for (; *at && (end = skip_label(++at)); at = end) {
        if (is_listed(labels, at, strcspn(at, "=")))
            continue;
        jm_buffer_add_char(out, separator);
        jm_buffer_append(out, at, (size_t)(end - at));
        separator = ',';
    }
    if (separator == ',')
        jm_buffer_add_char(out, '}');
}

int jm_merge_without_labels(struct jm_series_set *into, const struct jm_series_set *from,
                            const char *labels)
{
    struct jm_buffer key = {0};
    int rc = 0;
    for (size_t i = 0; i < from->count && rc == 0; i++) {
        const struct jm_series *series = from->items[i];
        jm_buffer_truncate(&key, 0);
        add_key_without(&key, series->key, labels);
        struct jm_series *sum =
            key.failed ? NULL
                       : jm_series_get(into, series->kind, jm_buffer_text(&key), series->help);
        rc = sum ? jm_series_merge(sum, series) : -ENOMEM;
    }
    jm_buffer_free(&key);
    return rc;
}
