/* Has the origin forget the parts that cannot come back.
 *
 * A released part can: the observer reopens one whose processes return, and after a crash either
 * owner reopens what its own files still list. So a part is marked once nobody holds it, and is
 * forgotten at a later round, when its owner's files no longer have it either. */
#ifndef JM_AGENT_DAEMON_TREE_SWEEPER_H
#define JM_AGENT_DAEMON_TREE_SWEEPER_H

#include "agent/daemon/daemon.h"
#include "tree/origin.h"
#include "tree/sums.h"

/* All zeroes is a new one. */
struct jm_sweeper {
    struct jm_sums marked; /* Only names, as PART/JOB. */
    uint64_t awaited_record;
    int64_t next_ns;
};

typedef void jm_part_name_visitor(void *context, const char *job_id, const char *part);

/* `each_part` visits the parts that the views have. */
void jm_sweeper_tick(struct jm_sweeper *sweeper, struct jm_daemon *daemon, struct jm_origin *origin,
                     void (*each_part)(void *context, jm_part_name_visitor *visit, void *with),
                     void *context);
/* The part has been in use since the last round. */
void jm_sweeper_keep(struct jm_sweeper *sweeper, const char *job_id, const char *part);
void jm_sweeper_free(struct jm_sweeper *sweeper);

#endif
