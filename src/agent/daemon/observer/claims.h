/* A job id belongs to the first user who has it, in memory or in the archive. Another user's part
 * under that id goes to the job ID@USER. */
#ifndef JM_AGENT_DAEMON_OBSERVER_CLAIMS_H
#define JM_AGENT_DAEMON_OBSERVER_CLAIMS_H

#include "agent/daemon/observer/followed.h"

/* Takes a named part towards JM_FOLLOW_CLAIMED, which may change its job id, and sets its user's
 * name. If it is still or again JM_FOLLOW_NAMED, call this again later. */
void jm_claim_start(struct jm_followed *part);
void jm_claim_drop(struct jm_followed *part);

/* Gives a claimed part that had no owner one. */
void jm_claim_set_owner(struct jm_followed *part, uid_t owner);

/* Whether other parts of its job are followed. */
bool jm_claim_is_shared(const struct jm_followed *part);

#define JM_USER_NAME_SIZE 256
/* The number if it has no name. May block on a directory server. */
void jm_user_name(uid_t uid, char name[JM_USER_NAME_SIZE]);

#endif
