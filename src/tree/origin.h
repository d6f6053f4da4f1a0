/* A node's own increases, from the totals of its jobs' parts until the root has them.
 *
 * One numbered parcel is under way at a time, and is sent unchanged until the root holds its
 * number. Meanwhile new increases add up behind it, so an outage costs memory for series and not
 * for time. Each change is logged before it is made; replaying the log gives the same origin. */
#ifndef JM_TREE_ORIGIN_H
#define JM_TREE_ORIGIN_H

#include "metrics/series.h"
#include "tree/messages.h"

/* Past this many waiting jobs, a new one's increases reach only the sum of all, under the id "". */
#define JM_ORIGIN_JOBS_MAX 20000

struct jm_origin;

/* `id` is random and not 0. A replay replaces it with the one that was logged. 0 or -ENOMEM. */
int jm_origin_create(uint64_t id, struct jm_tree_log log, struct jm_origin **out);
void jm_origin_destroy(struct jm_origin *origin);

int jm_origin_replay(struct jm_origin *origin, const void *record, size_t size);
/* Writes the whole state as records, which later ones follow on from. */
int jm_origin_snapshot(const struct jm_origin *origin, struct jm_tree_log log);

/* Logs the id, which the first parcel would otherwise be the first to do. Fails as the log did. */
int jm_origin_store_id(struct jm_origin *origin);

/* Takes what has risen since the part was last observed. `part` has no slash. Both fail with
 * -ENOMEM or as the log did, and then change nothing. */
int jm_origin_observe(struct jm_origin *origin, const char *job_id, const char *part,
                      const struct jm_series_set *totals);
/* The part starts anew from these totals, which have been counted before. */
int jm_origin_resume(struct jm_origin *origin, const char *job_id, const char *part,
                     const struct jm_series_set *totals);
/* Forgets the parts for which `keep` says no. If one comes back and is not resumed, all of its
 * totals count again. */
int jm_origin_sweep(struct jm_origin *origin,
                    bool (*keep)(void *context, const char *job_id, const char *part),
                    void *context);

/* The parcel that is under way, else a new one, else one with sequence 0 and no sums. The sums last
 * until the origin next changes. */
struct jm_stamp jm_origin_parcel(struct jm_origin *origin, struct jm_span *sums);
/* The root holds `sequence`, as of some time after the parcel was last asked for. */
void jm_origin_settle(struct jm_origin *origin, uint64_t sequence);

struct jm_origin_state {
    uint64_t id;
    size_t parts;
    size_t waiting_jobs;
    size_t parcel_bytes;
    uint64_t lost_states; /* Times that it, or the root, turned out to have lost what it stored. */
    uint64_t sequence;    /* Of the last parcel. */
};
struct jm_origin_state jm_origin_state(const struct jm_origin *origin);

#endif
