#include "agent/daemon/observer/rise.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "segment/name.h"
#include "segment/values.h"

/* A series' struct, its place in an index, and the allocator's share. */
#define SERIES_BYTES 160

struct rising {
    struct jm_followed *part;
    enum jm_rise_kind kind;
    bool changed;
};

static double size_of(const struct jm_series *series)
{
    return (double)(SERIES_BYTES + strlen(series->key) + strlen(series->help));
}

static bool is_amount(double value)
{
    return value >= 0 && isfinite(value);
}

static bool has_sound_values(const struct jm_series *series)
{
    if (series->kind == JM_COUNTER)
        return is_amount(series->total);
    const struct jm_gauge *gauge = &series->gauge;
    if (series->kind == JM_GAUGE)
        return is_amount(gauge->count) && gauge->count > 0 && isfinite(gauge->last) &&
               isfinite(gauge->min) && isfinite(gauge->max) && isfinite(gauge->sum);
    for (size_t i = 0; i < series->histogram.bucket_count; i++)
        if (!is_amount(series->histogram.buckets[i].count) ||
            isnan(series->histogram.buckets[i].upper))
            return false;
    return isfinite(series->histogram.sum);
}

static bool has_sound_key(const struct jm_series *series)
{
    char canonical[JM_SERIES_NAME_SIZE];
    /* The grammar keeps some of jobmeter's own names from users, and here they belong. */
    const char *key = series->key + jm_starts_with(series->key, "jobmeter_");
    return jm_series_name_canonical(key, canonical, sizeof canonical, NULL) == 0 &&
           strcmp(canonical, key) == 0;
}

static void note_limit(struct jm_followed *part)
{
    jm_profile_add_gap(&part->profile, "further metrics",
                       "the user has reached the daemon's max-user-series or max-user-bytes", NULL);
}

double jm_rise_charge(struct jm_followed *part, const struct jm_series *series)
{
    if (!has_sound_values(series) || !has_sound_key(series))
        return 0;
    if (jm_account_take_one(part->account, JM_QUOTA_SERIES, size_of(series)))
        return size_of(series);
    note_limit(part);
    return 0;
}

static struct jm_series *admit(struct jm_followed *part, const struct jm_series *like)
{
    if (jm_rise_charge(part, like) == 0)
        return NULL;
    part->charged_series++;
    part->charged_bytes += size_of(like);
    return jm_series_get(&part->profile.tally.series, like->kind, like->key, like->help);
}

/* NULL if the rise is not to be added there. */
static struct jm_series *in_total(const struct rising *rising, const struct jm_series *like)
{
    if (rising->kind == JM_RISE_COUNTED)
        return NULL;
    struct jm_series_set *total = &rising->part->observer->total.tally.series;
    struct jm_series *found = jm_series_find(total, like->kind, like->key);
    if (found || !jm_account_take_one(rising->part->account, JM_QUOTA_MAIN_SERIES, size_of(like)))
        return found;
    return jm_series_get(total, like->kind, like->key, like->help);
}

static void raise_counter(struct rising *rising, struct jm_series *own, double reading)
{
    if (reading <= own->total)
        return;
    struct jm_series *total = in_total(rising, own);
    if (total)
        total->total = jm_add_finite(total->total, reading - own->total);
    own->total = reading;
    rising->changed = true;
}

static void raise_gauge(struct rising *rising, struct jm_series *own, struct jm_gauge reading)
{
    if (reading.count <= own->gauge.count)
        return;
    /* A time to come would keep its value as the last of all jobs. */
    reading.last_time = fmin(reading.last_time, jm_unix_seconds());
    struct jm_gauge rise = reading;
    rise.sum = jm_add_finite(reading.sum, -own->gauge.sum);
    rise.count -= own->gauge.count;
    struct jm_series *total = in_total(rising, own);
    if (total) {
        jm_gauge_merge(&total->gauge, &rise);
        total->gauge.sum = jm_add_finite(total->gauge.sum, 0);
    }
    own->gauge = reading;
    rising->changed = true;
}

static struct jm_bucket *find_bucket(const struct jm_histogram *histogram, double upper)
{
    size_t low = 0, high = histogram->bucket_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (histogram->buckets[middle].upper < upper)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < histogram->bucket_count && histogram->buckets[low].upper == upper;
    return found ? &histogram->buckets[low] : NULL;
}

static struct jm_bucket *admit_bucket(struct jm_followed *part, struct jm_histogram *histogram,
                                      double upper, enum jm_quota quota)
{
    struct jm_bucket *found = find_bucket(histogram, upper);
    if (found || !jm_account_take(part->account, quota, sizeof *found))
        return found;
    if (quota == JM_QUOTA_SERIES_BYTES)
        part->charged_bytes += sizeof *found;
    return jm_histogram_add(histogram, upper, 0) < 0 ? NULL : find_bucket(histogram, upper);
}

static void raise_histogram(struct rising *rising, struct jm_series *own,
                            const struct jm_histogram *reading)
{
    struct jm_followed *part = rising->part;
    struct jm_series *total = in_total(rising, own);
    bool is_behind = false;
    for (size_t i = 0; i < reading->bucket_count; i++) {
        struct jm_bucket read = reading->buckets[i];
        struct jm_bucket *bucket =
            admit_bucket(part, &own->histogram, read.upper, JM_QUOTA_SERIES_BYTES);
        if (!bucket) {
            note_limit(part);
            continue;
        }
        struct jm_bucket *sum =
            total ? admit_bucket(part, &total->histogram, read.upper, JM_QUOTA_MAIN_BYTES) : NULL;
        is_behind |= read.count < bucket->count;
        if (read.count <= bucket->count)
            continue;
        if (sum)
            sum->count = jm_add_finite(sum->count, read.count - bucket->count);
        bucket->count = read.count;
        rising->changed = true;
    }
    /* Observations may be negative, so only the counts show which sum is the later. */
    if (is_behind || reading->sum == own->histogram.sum)
        return;
    if (total)
        total->histogram.sum =
            jm_add_finite(total->histogram.sum, reading->sum - own->histogram.sum);
    own->histogram.sum = reading->sum;
    rising->changed = true;
}

void jm_rise_series(struct jm_followed *part, const struct jm_series_set *reading,
                    enum jm_rise_kind kind)
{
    struct rising rising = {part, kind, false};
    for (size_t i = 0; i < reading->count; i++) {
        const struct jm_series *read = reading->items[i];
        if (!has_sound_values(read))
            continue;
        struct jm_series *own = jm_series_find(&part->profile.tally.series, read->kind, read->key);
        if (!own && (own = admit(part, read))) {
            in_total(&rising, own);
            rising.changed = true;
        }
        if (own && read->kind == JM_COUNTER)
            raise_counter(&rising, own, read->total);
        else if (own && read->kind == JM_GAUGE)
            raise_gauge(&rising, own, read->gauge);
        else if (own)
            raise_histogram(&rising, own, &read->histogram);
    }
    if (rising.changed)
        jm_followed_touch(part);
}

static bool raise_amount(double *own, double reading, double *total, enum jm_rise_kind kind)
{
    if (!is_amount(reading) || reading <= *own)
        return false;
    if (kind == JM_RISE_NEW)
        *total = jm_add_finite(jm_add_known(*total, 0), reading - jm_add_known(*own, 0));
    *own = reading;
    return true;
}

void jm_rise_usage(struct jm_followed *part, const struct jm_usage *reading, enum jm_rise_kind kind)
{
    struct jm_usage *own = &part->profile.usage, *total = &part->observer->total.usage;
    bool changed = false;
#define X(field, key, help) \
    changed |= raise_amount(&own->field, reading->field, &total->field, kind);
    JM_USAGE_FIELDS(X)
#undef X
    if (changed)
        jm_followed_touch(part);
}

static void merge_buckets(struct jm_histogram *into, const struct jm_histogram *from,
                          const struct jm_histogram *admitted)
{
    into->sum = jm_add_finite(into->sum, from->sum);
    for (size_t i = 0; i < from->bucket_count; i++)
        if (find_bucket(admitted, from->buckets[i].upper))
            jm_histogram_add(into, from->buckets[i].upper, from->buckets[i].count);
}

void jm_merge_admitted(const struct jm_followed *part, struct jm_series_set *into,
                       const struct jm_series_set *from)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct jm_series *series = from->items[i];
        const struct jm_series *own =
            jm_series_find(&part->profile.tally.series, series->kind, series->key);
        struct jm_series *sum = own ? jm_series_get(into, own->kind, own->key, own->help) : NULL;
        if (sum && sum->kind == JM_HISTOGRAM)
            merge_buckets(&sum->histogram, &series->histogram, &own->histogram);
        else if (sum)
            jm_series_merge(sum, series);
    }
}
