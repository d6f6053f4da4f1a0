#include "client/registry.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "segment/name.h"

#define QUOTED_NAME_MAX 80

static const char *const kind_names[] = {
    [JM_VALUE_COUNTER] = "counter",
    [JM_VALUE_GAUGE] = "gauge",
    [JM_VALUE_HISTOGRAM] = "histogram",
};

/* The length of as much of `text` as fits in `max` bytes without splitting a character. */
static size_t fitting_length(const char *text, size_t max)
{
    size_t length = strnlen(text, max);
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static size_t family_length(const char *key)
{
    return strcspn(key, "{");
}

static int check_histogram(const struct jm_definition *wanted, struct jm_error *err)
{
    if (jm_series_name_has_label(wanted->key, "le"))
        return jm_fail(err, -EINVAL, "a histogram keeps the label le for its buckets");
    if (wanted->bound_count > JM_VALUES_BOUNDS_MAX)
        return jm_fail(err, -EINVAL, "it has more than %d bounds", JM_VALUES_BOUNDS_MAX);
    if (wanted->bound_count &&
        (!wanted->bounds || !jm_bounds_are_valid(wanted->bounds, wanted->bound_count)))
        return jm_fail(err, -EINVAL, "its bounds must be finite and rising");
    return 0;
}

static struct jm_client_series *copy_series(const struct jm_definition *wanted)
{
    const char *help = wanted->help ? wanted->help : "";
    size_t key_size = strlen(wanted->key) + 1;
    size_t help_length = fitting_length(help, JM_VALUES_HELP_SIZE - 1);
    size_t bounds_size = wanted->bound_count * sizeof(double);
    struct jm_client_series *series =
        calloc(1, sizeof *series + bounds_size + key_size + help_length + 1);
    if (!series)
        return NULL;
    char *texts = (char *)series->bounds + bounds_size;
    if (bounds_size)
        memcpy(series->bounds, wanted->bounds, bounds_size);
    series->written.definition = (struct jm_definition){
        .kind = wanted->kind,
        .key = memcpy(texts, wanted->key, key_size),
        .help = memcpy(texts + key_size, help, help_length),
        .bounds = series->bounds,
        .bound_count = wanted->bound_count,
    };
    return series;
}

static struct jm_client_series *add(struct jm_registry *registry,
                                    const struct jm_definition *wanted)
{
    struct jm_client_series *series = copy_series(wanted);
    if (!series || !JM_ARRAY_PUSH(registry->series, registry->count)) {
        free(series);
        return NULL;
    }
    registry->series[registry->count - 1] = series;
    series->id = registry->count;
    const char *key = series->written.definition.key;
    if (jm_map_put(&registry->by_family, key, family_length(key), series) < 0 ||
        jm_map_put(&registry->by_key, key, strlen(key), series) < 0 ||
        jm_values_define(&registry->writer, &series->written) < 0)
        return NULL;
    return series;
}

/* `wanted` has a canonical key. */
static int find_or_add(struct jm_registry *registry, const struct jm_definition *wanted,
                       struct jm_client_series **out, struct jm_error *err)
{
    const struct jm_client_series *kin =
        jm_map_get(&registry->by_family, wanted->key, family_length(wanted->key));
    if (kin && kin->written.definition.kind != wanted->kind)
        return jm_fail(err, -EEXIST, "a %s has that name already",
                       kind_names[kin->written.definition.kind]);
    if ((*out = jm_map_get(&registry->by_key, wanted->key, strlen(wanted->key))))
        return 0;
    if (registry->count >= JM_CLIENT_SERIES_MAX)
        return jm_fail(err, -ENOSPC, "a process may have at most %d series", JM_CLIENT_SERIES_MAX);
    if (wanted->kind == JM_VALUE_HISTOGRAM && check_histogram(wanted, err) < 0)
        return -EINVAL;
    *out = add(registry, wanted);
    return *out ? 0 : jm_fail(err, -ENOMEM, "there is no memory for it");
}

/* Only the first, since a loop may ask for a bad name without end. */
static void note_refusal(struct jm_registry *registry, const struct jm_definition *wanted,
                         const char *why)
{
    if (registry->has_refused)
        return;
    registry->has_refused = true;
    const char *name = wanted->key ? wanted->key : "";
    size_t length = fitting_length(name, QUOTED_NAME_MAX);
    char note[JM_VALUES_NOTE_SIZE];
    snprintf(note, sizeof note, "the %s '%.*s%s' was refused: %.160s", kind_names[wanted->kind],
             (int)length, name, name[length] ? "..." : "", why);
    jm_values_add_note(&registry->writer, note);
}

struct jm_client_series *jm_registry_get(struct jm_registry *registry,
                                         const struct jm_definition *wanted)
{
    static char key[JM_SERIES_NAME_SIZE]; /* The job's threads may have small stacks. */
    struct jm_definition canonical = *wanted;
    canonical.key = key;
    struct jm_client_series *series = NULL;
    struct jm_error err;
    if (jm_series_name_canonical(wanted->key, key, sizeof key, &err) < 0 ||
        find_or_add(registry, &canonical, &series, &err) < 0)
        note_refusal(registry, wanted, err.message);
    return series;
}
