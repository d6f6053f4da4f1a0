/* The totals of a job's parts that are no longer open. The latest stay apart, since a part that is
 * opened again brings its totals with it; older ones are added up. No I/O. */
#ifndef JM_AGENT_DAEMON_VIEWS_PAST_H
#define JM_AGENT_DAEMON_VIEWS_PAST_H

#include <stdbool.h>

#include "metrics/series.h"

#define JM_PAST_PARTS_APART 32

struct jm_past_part {
    char *name;
    bool pushed;
    double time; /* When it was last alive. */
    struct jm_series_set series;
};

/* All zeroes is empty. */
struct jm_past {
    struct jm_past_part *parts;
    size_t part_count;
    struct jm_series_set older[2]; /* By `pushed`. */
};

void jm_past_free(struct jm_past *past);

/* Takes `*series` and leaves it empty. Of two parts by one name, the first stays. 0 or -ENOMEM. */
int jm_past_add(struct jm_past *past, const char *name, bool pushed, double time,
                struct jm_series_set *series);
void jm_past_remove(struct jm_past *past, const char *name);

/* Adds up the oldest parts that are too many. 0 or -ENOMEM, as for the next. */
int jm_past_fold(struct jm_past *past);
int jm_past_add_series(const struct jm_past *past, bool with_pushed, struct jm_series_set *into);

size_t jm_past_series_count(const struct jm_past *past);

#endif
