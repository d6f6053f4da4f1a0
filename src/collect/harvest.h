/* Sums the segments in one folder, and deletes those whose process has ended. Totals stay exact if
 * the harvester is killed at any point and another takes over. One at a time for each folder. */
#ifndef JM_COLLECT_HARVEST_H
#define JM_COLLECT_HARVEST_H

#include <stddef.h>
#include <stdint.h>

#include "collect/sighting.h"
#include "metrics/profile.h"

struct jm_harvest;

/* Ended segments' totals are kept in a file in `dir`. If there is none yet, they start from
 * `earlier`: what this part had counted before the folder was made; it may be NULL. Returns 0 or a
 * negative errno. */
int jm_harvest_create(const char *dir, const struct jm_tally *earlier, struct jm_harvest **out);
void jm_harvest_destroy(struct jm_harvest *harvest);

/* Sets the profile's tally and MPI library, and adds gaps: for a damaged segment, whose last good
 * values stay; an unknown MPI; a refused name; a limit. */
int jm_harvest_sample(struct jm_harvest *harvest, int64_t now_ns, struct jm_profile *profile);

/* The processes behind the last sample's segments, also those that had just ended. Valid until the
 * next sample. */
const struct jm_sighting *jm_harvest_sightings(const struct jm_harvest *harvest, size_t *count);

#endif
