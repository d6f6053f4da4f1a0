#include "metrics/floor.h"

#include <errno.h>
#include <math.h>
#include <string.h>

void jm_floor_free(struct jm_floor *floor)
{
    jm_series_set_free(&floor->merged);
    jm_series_set_free(&floor->covered);
}

double jm_merged_part_count(const struct jm_series_set *merged)
{
    const struct jm_series *parts = jm_series_find(merged, JM_COUNTER, JM_SERIES_MERGED_PARTS);
    return parts ? parts->total : 0;
}

int jm_count_as_part(struct jm_series_set *totals)
{
    struct jm_series *parts = jm_series_get(totals, JM_COUNTER, JM_SERIES_MERGED_PARTS,
                                            "Parts of jobs whose series came up the tree");
    if (parts)
        parts->total = 1;
    return parts ? 0 : -ENOMEM;
}

int jm_floor_cover(struct jm_floor *floor, const struct jm_profile *part)
{
    int rc = jm_profile_add_series(part, &floor->covered);
    return rc < 0 ? rc : jm_profile_add_node_series(part, &floor->covered);
}

/* Sums that were added in another order differ in their last bits, which is no excess. */
static double beyond(double total, double covered)
{
    return total - covered > 1e-13 * fabs(total) ? total - covered : 0;
}

static int add_buckets(struct jm_histogram *into, const struct jm_histogram *total,
                       const struct jm_histogram *covered)
{
    double added = 0;
    size_t at = 0;
    for (size_t i = 0; i < total->bucket_count; i++) {
        struct jm_bucket bucket = total->buckets[i];
        while (at < covered->bucket_count && covered->buckets[at].upper < bucket.upper)
            at++;
        if (at < covered->bucket_count && covered->buckets[at].upper == bucket.upper)
            bucket.count = beyond(bucket.count, covered->buckets[at].count);
        if (jm_histogram_add(into, bucket.upper, bucket.count) < 0)
            return -ENOMEM;
        added += bucket.count;
    }
    if (added > 0)
        into->sum += total->sum - covered->sum;
    return 0;
}

static int add_excess(const struct jm_series *total, const struct jm_series *covered,
                      struct jm_series_set *into)
{
    struct jm_series *sum = jm_series_get(into, total->kind, total->key, total->help);
    if (!sum)
        return -ENOMEM;
    if (!covered)
        return jm_series_merge(sum, total);
    if (total->kind == JM_HISTOGRAM)
        return add_buckets(&sum->histogram, &total->histogram, &covered->histogram);
    if (total->kind == JM_COUNTER) {
        sum->total += beyond(total->total, covered->total);
    } else if (total->gauge.count > covered->gauge.count) {
        struct jm_gauge rest = total->gauge;
        rest.sum -= covered->gauge.sum;
        rest.count -= covered->gauge.count;
        jm_gauge_merge(&sum->gauge, &rest);
    }
    return 0;
}

int jm_floor_excess(const struct jm_floor *floor, struct jm_series_set *into)
{
    int rc = 0;
    for (size_t i = 0; i < floor->merged.count && rc == 0; i++) {
        const struct jm_series *total = floor->merged.items[i];
        if (strcmp(total->key, JM_SERIES_MERGED_PARTS) != 0)
            rc = add_excess(total, jm_series_find(&floor->covered, total->kind, total->key), into);
    }
    return rc;
}

int jm_add_merged_series(const struct jm_series_set *merged, struct jm_series_set *into)
{
    return jm_floor_excess(&(struct jm_floor){.merged = *merged}, into);
}
