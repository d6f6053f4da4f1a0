/* An index of the archive's jobs, for listing them and for removing old ones. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_H
#define JM_AGENT_DAEMON_CATALOGUE_H

#include "agent/daemon/catalogue/listing.h"
#include "agent/daemon/daemon.h"

/* `page` is as the listing gives it, and the callee's to release; or NULL after a failure,
 * which is -ETIMEDOUT if the archive took too long. */
typedef void jm_listed(void *context, int code, struct json_object *page, const char *why);

/* Copies the filter. `done` is called once, later, unless this fails: with -EBUSY or -ENOMEM. */
int jm_catalogue_list(struct jm_catalogue *catalogue, jm_listing *listing,
                      const struct jm_job_filter *filter, jm_listed *done, void *context);

#endif
