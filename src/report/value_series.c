/* A job's series, keyed as in Prometheus text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/value.h"

/* A histogram's flattened keys, or keys that are not valid UTF-8, may meet another's. */
static void add_counter(struct json_object *counters, const char *key, double total)
{
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, key);
    double earlier = jm_json_number(counters, jm_buffer_text(&valid));
    jm_buffer_free(&valid);
    jm_json_put_number(counters, key, jm_add_known(earlier, total));
}

/* Past one name="value" and its comma. */
static const char *skip_label(const char *at)
{
    at += strcspn(at, "\"");
    for (at += *at == '"'; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    at += *at == '"';
    return at + (*at == ',');
}

static bool sorts_before_le(const char *label)
{
    size_t length = strcspn(label, "=");
    return strncmp(label, "le", length < 2 ? length : 2) < 0 || (length == 1 && *label == 'l');
}

/* Appends `labels`, which are empty or in braces, with `le` in its sorted place. */
static void add_labels_with_bound(struct jm_buffer *key, const char *labels, double upper)
{
    char bound[JM_NUMBER_SIZE] = "+Inf";
    if (isfinite(upper))
        jm_format_number(bound, upper);
    const char *first = labels + (*labels == '{'), *rest = first;
    while (*rest && *rest != '}' && sorts_before_le(rest))
        rest = skip_label(rest);
    bool last = !*rest || *rest == '}';
    jm_buffer_add_char(key, '{');
    jm_buffer_append(key, first, (size_t)(rest - first));
    jm_buffer_printf(key, "%sle=\"%s\"%s%s", last && rest > first ? "," : "", bound,
                     last ? "}" : ",", last ? "" : rest);
}

static double flatten(struct json_object *counters, const struct jm_series *series)
{
    const struct jm_histogram *histogram = &series->histogram;
    size_t name_length = strcspn(series->key, "{");
    const char *labels = series->key + name_length;
    struct jm_buffer key = {0};
    jm_buffer_append(&key, series->key, name_length);
    double count = 0;
    bool closed = false;
    for (size_t i = 0; !closed; i++) {
        struct jm_bucket bucket = {INFINITY, 0};
        if (i < histogram->bucket_count)
            bucket = histogram->buckets[i];
        count += bucket.count;
        closed = bucket.upper == INFINITY;
        jm_buffer_add(&key, "_bucket");
        add_labels_with_bound(&key, labels, bucket.upper);
        add_counter(counters, jm_buffer_text(&key), count);
        jm_buffer_truncate(&key, name_length);
    }
    jm_buffer_printf(&key, "_sum%s", labels);
    add_counter(counters, jm_buffer_text(&key), histogram->sum);
    jm_buffer_truncate(&key, name_length);
    jm_buffer_printf(&key, "_count%s", labels);
    add_counter(key.failed ? NULL : counters, jm_buffer_text(&key), count);
    jm_buffer_free(&key);
    return count;
}

/* The bound of the bucket that holds the quantile, which unlike an interpolation is a fact. */
static double quantile_bound(const struct jm_histogram *histogram, double position)
{
    double count = 0;
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        count += histogram->buckets[i].count;
        if (count >= position && count > 0)
            return histogram->buckets[i].upper;
    }
    return NAN;
}

static void put_histogram(struct json_object *value, const struct jm_histogram *histogram,
                          double count)
{
    jm_json_put_number(value, "count", count);
    jm_json_put_number(value, "sum", histogram->sum);
    jm_json_put_number(value, "avg", histogram->sum / count);
    jm_json_put_number(value, "p50", quantile_bound(histogram, count * 50 / 100));
    jm_json_put_number(value, "p90", quantile_bound(histogram, count * 90 / 100));
    jm_json_put_number(value, "p99", quantile_bound(histogram, count * 99 / 100));
}

static void put_gauge(struct json_object *value, const struct jm_gauge *gauge)
{
    double mean = gauge->sum / gauge->count;
    jm_json_put_number(value, "last", gauge->last);
    jm_json_put_number(value, "min", gauge->min);
    jm_json_put_number(value, "max", gauge->max);
    /* Rounding can put the mean of equal values beside them. */
    if (isfinite(mean))
        jm_json_put_number(value, "avg", fmin(fmax(mean, gauge->min), gauge->max));
}

static int by_key(const void *left, const void *right)
{
    const struct jm_series *a = left, *b = right;
    return strcmp(a->key, b->key);
}

void jm_put_series(struct json_object *report, const struct jm_series_set *set)
{
    struct jm_series *sorted = calloc(set->count + 1, sizeof *sorted);
    if (!sorted) {
        jm_json_put(report, "counters", NULL);
        return;
    }
    for (size_t i = 0; i < set->count; i++)
        sorted[i] = *set->items[i];
    qsort(sorted, set->count, sizeof *sorted, by_key);
    struct json_object *counters = jm_json_put_object(report, "counters");
    struct json_object *gauges = jm_json_put_object(report, "gauges");
    struct json_object *histograms = jm_json_put_object(report, "histograms");
    for (const struct jm_series *series = sorted; series < sorted + set->count; series++) {
        if (series->kind == JM_COUNTER)
            add_counter(counters, series->key, series->total);
        else if (series->kind == JM_HISTOGRAM)
            put_histogram(jm_json_put_object(histograms, series->key), &series->histogram,
                          flatten(counters, series));
        else if (series->gauge.count > 0)
            put_gauge(jm_json_put_object(gauges, series->key), &series->gauge);
    }
    free(sorted);
    jm_json_drop_if_empty(report, "counters");
    jm_json_drop_if_empty(report, "gauges");
    jm_json_drop_if_empty(report, "histograms");
}
