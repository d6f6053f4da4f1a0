#include "metrics/series.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* The index's key is the kind's byte and then the series' key. Both texts follow the struct. */
struct entry {
    struct jm_series series;
    char tagged_key[];
};

void jm_series_set_free(struct jm_series_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        jm_series_reset(set->items[i]);
        free(set->items[i]);
    }
    free(set->items);
    jm_map_free(&set->index);
    *set = (struct jm_series_set){0};
}

struct jm_series *jm_series_find(const struct jm_series_set *set, enum jm_series_kind kind,
                                 const char *key)
{
    char tagged_key[1 + JM_SERIES_KEY_MAX + 1];
    size_t length = strlen(key);
    if (length > JM_SERIES_KEY_MAX)
        return NULL;
    tagged_key[0] = (char)kind;
    memcpy(tagged_key + 1, key, length + 1);
    return jm_map_get(&set->index, tagged_key, 1 + length);
}

struct jm_series *jm_series_get(struct jm_series_set *set, enum jm_series_kind kind,
                                const char *key, const char *help)
{
    struct jm_series *found = jm_series_find(set, kind, key);
    if (found)
        return found;
    if (!help)
        help = "";
    size_t key_size = strlen(key) + 1, help_size = strlen(help) + 1;
    if (key_size > JM_SERIES_KEY_MAX + 1)
        return NULL;
    struct entry *entry = calloc(1, sizeof *entry + 1 + key_size + help_size);
    if (!entry)
        return NULL;
    entry->tagged_key[0] = (char)kind;
    entry->series.kind = kind;
    entry->series.key = memcpy(entry->tagged_key + 1, key, key_size);
    entry->series.help = memcpy(entry->tagged_key + 1 + key_size, help, help_size);
    struct jm_series **item = JM_ARRAY_PUSH(set->items, set->count);
    if (!item || jm_map_put(&set->index, entry->tagged_key, key_size, entry) < 0) {
        set->count -= item != NULL;
        free(entry);
        return NULL;
    }
    return *item = &entry->series;
}

void jm_series_reset(struct jm_series *series)
{
    if (series->kind == JM_HISTOGRAM) {
        free(series->histogram.buckets);
        series->histogram = (struct jm_histogram){0};
    } else if (series->kind == JM_GAUGE) {
        series->gauge = (struct jm_gauge){0};
    } else {
        series->total = 0;
    }
}

void jm_gauge_observe(struct jm_gauge *gauge, double value, double time)
{
    jm_gauge_merge(gauge, &(struct jm_gauge){value, time, value, value, value, 1});
    gauge->last = value;
    gauge->last_time = time;
}

void jm_gauge_merge(struct jm_gauge *into, const struct jm_gauge *from)
{
    if (from->count == 0)
        return;
    if (into->count == 0) {
        *into = *from;
        return;
    }
    /* A tie goes to the larger value, so that the order of merging does not matter. */
    if (from->last_time > into->last_time ||
        (from->last_time == into->last_time && from->last > into->last)) {
        into->last = from->last;
        into->last_time = from->last_time;
    }
    into->min = from->min < into->min ? from->min : into->min;
    into->max = from->max > into->max ? from->max : into->max;
    into->sum += from->sum;
    into->count += from->count;
}

int jm_histogram_add(struct jm_histogram *histogram, double upper, double count)
{
    size_t i = histogram->bucket_count;
    while (i > 0 && histogram->buckets[i - 1].upper >= upper)
        i--;
    if (i == histogram->bucket_count || histogram->buckets[i].upper != upper) {
        if (!JM_ARRAY_PUSH(histogram->buckets, histogram->bucket_count))
            return -ENOMEM;
        struct jm_bucket *bucket = &histogram->buckets[i];
        memmove(bucket + 1, bucket, (histogram->bucket_count - 1 - i) * sizeof *bucket);
        *bucket = (struct jm_bucket){upper, 0};
    }
    histogram->buckets[i].count += count;
    return 0;
}

int jm_series_merge(struct jm_series *into, const struct jm_series *from)
{
    if (from->kind == JM_COUNTER) {
        into->total += from->total;
    } else if (from->kind == JM_GAUGE) {
        jm_gauge_merge(&into->gauge, &from->gauge);
    } else {
        into->histogram.sum += from->histogram.sum;
        for (size_t i = 0; i < from->histogram.bucket_count; i++) {
            struct jm_bucket bucket = from->histogram.buckets[i];
            if (jm_histogram_add(&into->histogram, bucket.upper, bucket.count) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

int jm_series_set_merge(struct jm_series_set *into, const struct jm_series_set *from)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct jm_series *series = from->items[i];
        struct jm_series *target = jm_series_get(into, series->kind, series->key, series->help);
        if (!target || jm_series_merge(target, series) < 0)
            return -ENOMEM;
    }
    return 0;
}

void jm_add_label_value(struct jm_buffer *out, const char *value)
{
    while (*value) {
        size_t plain = strcspn(value, "\\\"\n");
        if (!plain)
            jm_buffer_add_char(out, '\\');
        jm_buffer_append(out, *value == '\n' ? "n" : value, plain ? plain : 1);
        value += plain ? plain : 1;
    }
}
