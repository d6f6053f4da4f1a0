#include "tree/increases.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "tree/sums.h"

static double rise(double before, double now)
{
    return now > before && isfinite(now - before) ? now - before : 0;
}

static bool gauge_changed(const struct jm_gauge *before, struct jm_gauge *now)
{
    bool same = now->last == before->last || (isnan(now->last) && isnan(before->last));
    if (!(now->count > 0) || (same && now->count <= before->count))
        return false;
    /* Its source may have started counting anew. */
    bool continues = now->count > before->count && isfinite(now->count);
    now->sum = continues ? now->sum - before->sum : now->last;
    now->count = continues ? now->count - before->count : 1;
    return true;
}

/* Points `now` at `*buckets`. */
static bool histogram_rose(const struct jm_histogram *before, struct jm_histogram *now,
                           struct jm_bucket **buckets, bool *failed)
{
    size_t count = 0, old = 0;
    bool rose = false;
    for (size_t i = 0; i < now->bucket_count; i++) {
        struct jm_bucket bucket = now->buckets[i];
        if (count > 0 ? !(bucket.upper > (*buckets)[count - 1].upper) : isnan(bucket.upper))
            continue;
        while (old < before->bucket_count && before->buckets[old].upper < bucket.upper)
            old++;
        bool known = old < before->bucket_count && before->buckets[old].upper == bucket.upper;
        bucket.count = rise(known ? before->buckets[old].count : 0, bucket.count);
        struct jm_bucket *added = JM_ARRAY_PUSH(*buckets, count);
        if (!added) {
            *failed = true;
            return false;
        }
        *added = bucket;
        rose |= bucket.count > 0 || !known;
    }
    double sum = now->sum - before->sum;
    *now = (struct jm_histogram){isfinite(sum) ? sum : 0, *buckets, count};
    return rose;
}

void jm_increases_encode(const struct jm_series_set *before, const struct jm_series_set *now,
                         const char *job_id, struct jm_buffer *out)
{
    static const struct jm_series nothing = {.gauge = {0}};
    struct jm_sums_writer writer = {.out = out};
    struct jm_bucket *buckets = NULL;
    for (size_t i = 0; i < now->count; i++) {
        struct jm_series series = *now->items[i];
        const struct jm_series *found = jm_series_find(before, series.kind, series.key);
        const struct jm_series *old = found ? found : &nothing;
        bool changed;
        if (series.kind == JM_COUNTER)
            changed = (series.total = rise(old->total, series.total)) > 0 || !found;
        else if (series.kind == JM_GAUGE)
            changed = gauge_changed(&old->gauge, &series.gauge);
        else
            changed = histogram_rose(&old->histogram, &series.histogram, &buckets, &out->failed);
        if (changed)
            jm_sums_write(&writer, job_id, &series);
    }
    free(buckets);
}
