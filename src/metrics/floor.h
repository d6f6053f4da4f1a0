/* What a tree's root has added up of a job is a floor under the sum of the parts that it covers. An
 * archive may hold all, some or none of those parts' own series, so a reader counts every part and
 * then only the excess of the floor over the covered ones. */
#ifndef JM_METRICS_FLOOR_H
#define JM_METRICS_FLOOR_H

#include "metrics/profile.h"

/* Each part adds 1 to this on its way up the tree, so a merged total says how many it covers. */
#define JM_SERIES_MERGED_PARTS "jobmeter_merged_parts_total"

/* All zeroes is empty. */
struct jm_floor {
    struct jm_series_set merged, covered;
};

void jm_floor_free(struct jm_floor *floor);

double jm_merged_part_count(const struct jm_series_set *merged);

/* Each returns 0 or -ENOMEM. */
int jm_count_as_part(struct jm_series_set *totals);
int jm_floor_cover(struct jm_floor *floor, const struct jm_profile *part);
int jm_floor_excess(const struct jm_floor *floor, struct jm_series_set *into);
/* Merges all of a merged total but its count of parts. */
int jm_add_merged_series(const struct jm_series_set *merged, struct jm_series_set *into);

#endif
