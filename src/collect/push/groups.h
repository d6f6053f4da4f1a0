/* Jobs, groups and parts coming and going. Nothing here is logged or checked against limits. */
#ifndef JM_COLLECT_PUSH_GROUPS_H
#define JM_COLLECT_PUSH_GROUPS_H

#include "collect/push/state.h"

static inline struct jm_gw_job *jm_gw_job_of(const struct jm_pushed_job *shown)
{
    return (struct jm_gw_job *)((char *)shown - offsetof(struct jm_gw_job, shown));
}

/* Among those that have not ended. */
struct jm_gw_job *jm_gw_job_find(const struct jm_gateway *gateway, const char *id);
/* NULL without memory. */
struct jm_gw_job *jm_gw_job_add(struct jm_gateway *gateway, const char *id, uint64_t launch);
/* Of a job with no groups. Tells the caller, who may free it there and then. */
void jm_gw_job_end(struct jm_gateway *gateway, struct jm_gw_job *job);
void jm_gw_job_free(struct jm_gateway *gateway, struct jm_gw_job *job);

/* The names of a key's labels, as a schema holds them, in scratch memory; or NULL. */
const char *jm_gw_key_names(struct jm_gateway *gateway, struct jm_gw_bytes key);

struct jm_gw_group *jm_gw_group_find(const struct jm_gateway *gateway, struct jm_gw_bytes key);
/* Adds its job too if need be, with that launch. 0, -EBADMSG if it is no key, or -ENOMEM. */
int jm_gw_group_add(struct jm_gateway *gateway, struct jm_gw_bytes key, uint64_t launch,
                    struct jm_gw_group **out);
/* Ends its job if it was the last, and then returns true. */
bool jm_gw_group_remove(struct jm_gateway *gateway, struct jm_gw_group *group);
/* Lets expiry know that the group was pushed to at `time`. */
void jm_gw_group_touch(struct jm_gateway *gateway, struct jm_gw_group *group, double time);
/* NULL if absent. */
struct jm_gw_part *jm_gw_group_part(const struct jm_gw_group *group, const char *name);

size_t jm_gw_part_size(const struct jm_gw_block *block);
/* Puts a zeroed part into its family and gives it its cells, for which there must be room. It
 * goes before `place`, or with NULL last. The group's array of parts is the caller's. */
void jm_gw_part_attach(struct jm_gateway *gateway, struct jm_gw_group *group,
                       struct jm_gw_part *part, struct jm_gw_block *block,
                       struct jm_gw_part *place);
/* Frees an attached part, which has been handed over. */
void jm_gw_part_free(struct jm_gateway *gateway, struct jm_gw_part *part);

/* Gives NULL for no bytes. 0 or -ENOMEM. */
int jm_gw_natives_copy(struct jm_gateway *gateway, struct jm_gw_bytes bytes,
                       struct jm_gw_natives **out);
void jm_gw_natives_free(struct jm_gateway *gateway, struct jm_gw_natives *natives);
struct jm_gw_bytes jm_gw_natives_bytes(const struct jm_gw_natives *natives);

#endif
