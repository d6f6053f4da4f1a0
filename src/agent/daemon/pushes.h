/* The gateway as a service: journalled, limited, and fed to the views. */
#ifndef JM_AGENT_DAEMON_PUSHES_H
#define JM_AGENT_DAEMON_PUSHES_H

#include "agent/daemon/daemon.h"
#include "collect/push/gateway.h"

/* Returns as jm_gateway_push() does. After 0, the push outlasts the process. */
int jm_pushes_apply(struct jm_pushes *pushes, const struct jm_push *push, struct jm_error *err);

enum jm_archive_word {
    JM_ARCHIVE_UNASKED,
    JM_ARCHIVE_ALLOWS,
    JM_ARCHIVE_FORBIDS,
};

/* Fails with -EPERM if the request comes from a user of this machine and the job is another's.
 * -EINPROGRESS if that takes jm_views_check_sender(), whose answer is then given as `word`. */
int jm_pushes_admit(struct jm_pushes *pushes, struct jm_request *request, const char *job_id,
                    enum jm_archive_word word, struct jm_error *err);

/* After a deletion: calls back at once, or a little later while the archive is far behind. */
void jm_pushes_pace(struct jm_pushes *pushes, jm_callback *call, void *context);

/* Deletes every group. Fails as jm_pushes_apply() does. */
int jm_pushes_wipe(struct jm_pushes *pushes, struct jm_error *err);

/* The HTTP status for a failure of any of these. */
int jm_pushes_status(int code);

/* For reading. */
struct jm_gateway *jm_pushes_gateway(struct jm_pushes *pushes);

/* False while a job that the views do not have as a part could become one after a restart. */
bool jm_pushes_all_in_views(const struct jm_pushes *pushes);

#endif
