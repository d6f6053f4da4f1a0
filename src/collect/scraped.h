/* What other exporters have shown, as series of this node. No I/O; times are Unix seconds.
 *
 * Counters and histograms never fall: after an exporter's reset they go on from where they stood.
 * Series keep their names and labels. Those that several targets have, and those named like
 * jobmeter's own, also get the label scrape_target. */
#ifndef JM_COLLECT_SCRAPED_H
#define JM_COLLECT_SCRAPED_H

#include "formats/prometheus.h"
#include "metrics/series.h"

#define JM_SCRAPE_LABEL "scrape_target"
/* How long a counter outlasts its last sighting, at a target that answers. */
#define JM_SCRAPE_MEMORY_SECONDS 300

/* One target's series. Targets that feed one view share `keys`, which starts empty, and is empty
 * again once they are destroyed. Copies `name`. NULL without memory. */
struct jm_scraped;
struct jm_scraped *jm_scraped_create(struct jm_map *keys, const char *name);
void jm_scraped_destroy(struct jm_scraped *scraped);

/* Takes a good scrape. Gauges that it lacks go at once; counters that it lacks go early if they are
 * more than `vanished_max`. Returns how many series were too long to keep, or -ENOMEM. */
int jm_scraped_update(struct jm_scraped *scraped, const struct jm_families *families, double now,
                      size_t vanished_max);
/* The scrape failed: gauges go, and totals stay. */
void jm_scraped_fail(struct jm_scraped *scraped);

size_t jm_scraped_count(const struct jm_scraped *scraped);
/* 0 or -ENOMEM. */
int jm_scraped_add_series(const struct jm_scraped *scraped, struct jm_series_set *into);

#endif
