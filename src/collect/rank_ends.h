/* Sees the ranks below a launcher end, in order. They are the launcher's children, so this takes a
 * pidfd for each (Linux 5.3). How one ended is read from it (Linux 6.15), or from /proc if the
 * launcher has not yet reaped it. */
#ifndef JM_COLLECT_RANK_ENDS_H
#define JM_COLLECT_RANK_ENDS_H

#include "base/clock.h"
#include "metrics/profile.h"

struct jm_rank_ends;

/* NULL without memory. The other functions accept that. */
struct jm_rank_ends *jm_rank_ends_create(struct jm_steady_clock clock);
void jm_rank_ends_destroy(struct jm_rank_ends *ends);

/* A process was found, or has started another program. The first of each place is watched, unless
 * that place has a `run` of its own. */
void jm_rank_ends_meet(struct jm_rank_ends *ends, int32_t pid, const char *name,
                       struct jm_place place, const struct jm_profile *profile);

/* Readable when a rank has ended; -1 while none is watched. Then call jm_rank_ends_notice(). */
int jm_rank_ends_fd(const struct jm_rank_ends *ends);
void jm_rank_ends_notice(struct jm_rank_ends *ends);

/* Adds the failures since the last call to the profile's casualties, once its MPI calls are up to
 * date. Returns whether there were any. */
bool jm_rank_ends_book(struct jm_rank_ends *ends, struct jm_profile *profile);

#endif
