/* One change to one group, whether it comes from a push or from a record. */
#ifndef JM_COLLECT_PUSH_CHANGE_H
#define JM_COLLECT_PUSH_CHANGE_H

#include "collect/push/state.h"

struct jm_gw_change {
    enum jm_push_verb verb;
    struct jm_gw_bytes key;
    struct jm_gw_group *group; /* NULL if there is none yet. */
    double time;
    uint64_t launch;           /* Of the job, should it be new. */
    struct jm_gw_shape *shape; /* A reference; NULL for an empty push. */
    struct jm_gw_form *form;   /* A reference, or NULL. */
    const double *values;
    struct jm_gw_bytes natives; /* A run of bytes for each block, or nothing. */
    const char *place;          /* "line" or "family"; NULL if there are no `lines`. */
    const uint32_t *lines;      /* Of each series. */
    bool replayed;              /* So it is neither limited nor logged. */
};

/* The change has passed jm_gw_check_conflicts(), and a merge holds totals by now. All or nothing.
 */
int jm_gw_change_apply(struct jm_gateway *gateway, struct jm_gw_change *change,
                       struct jm_error *err);
/* Sets only the group's failure time. */
int jm_gw_change_fail(struct jm_gateway *gateway, struct jm_gw_change *change);
void jm_gw_change_release(struct jm_gateway *gateway, struct jm_gw_change *change);

/* Fails with -EBADMSG, naming the place of the shape's series number `series`. */
int jm_gw_refuse(const struct jm_gw_change *change, size_t series, struct jm_error *err,
                 const char *format, ...) JM_PRINTF(4);

#endif
