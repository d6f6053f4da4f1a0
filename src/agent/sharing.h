/* Whether the other nodes of a launch write to the state folder that this one reads. */
#ifndef JM_AGENT_SHARING_H
#define JM_AGENT_SHARING_H

#include "agent/archiver.h"
#include "agent/plan.h"

enum jm_sharing {
    JM_SHARING_UNKNOWN, /* The archive is busy, or does not answer. */
    JM_SHARING_FINE,    /* Another node has written there, or could have. */
    JM_SHARING_EMPTY,   /* Nobody has so far. */
    JM_SHARING_ALONE,   /* Only this node has, and it is on this node's own disk. */
};

/* `part` is this node's. */
enum jm_sharing jm_sharing_look(const struct jm_plan *plan, struct jm_archiver *archiver,
                                const char *part);

/* Has the supervisor say that the folder is not shared, and what to do. */
void jm_sharing_warn(const struct jm_plan *plan, int channel);

#endif
