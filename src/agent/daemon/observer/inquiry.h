/* Asks /proc about a part's processes, on a queue: reading a process's memory can hang. */
#ifndef JM_AGENT_DAEMON_OBSERVER_INQUIRY_H
#define JM_AGENT_DAEMON_OBSERVER_INQUIRY_H

#include "agent/daemon/observer/followed.h"
#include "collect/process_facts.h"

/* `user` is the name of `facts->uid`, or empty if that is not known. */
typedef void jm_inquiry_answer(struct jm_followed *part, const struct jm_process_facts *facts,
                               const char *user);

/* These return false, and never answer, if the part has an inquiry going or too many wait. */
bool jm_inquire_process(struct jm_followed *part, struct jm_process_id process,
                        jm_inquiry_answer *answer);
/* `owner` may be JM_NO_OWNER. */
bool jm_inquire_cgroup(struct jm_followed *part, const char *folder, uid_t owner,
                       jm_inquiry_answer *answer);

void jm_inquiry_cancel(struct jm_followed *part);

/* Copies the command, its folder, and the scheduler's partition and cluster, where known. */
void jm_inquiry_describe(const struct jm_process_facts *facts, struct jm_profile *profile);

#endif
