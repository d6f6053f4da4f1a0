/* A job's ledger as one of its own processes needs it: the archive, and under `run` the entries
 * that the recorder has yet to copy there. One thread at a time. */
#ifndef JM_STORE_LIVE_LEDGER_H
#define JM_STORE_LIVE_LEDGER_H

#include "analysis/ledger.h"
#include "base/error.h"

struct jm_live_ledger;

/* `name` is a job id or a job_name. Only this call reads the environment. */
int jm_live_ledger_create(const char *name, struct jm_live_ledger **out, struct jm_error *err);
void jm_live_ledger_destroy(struct jm_live_ledger *live);

/* Reads what is new, and sets `now` for the query. May block. `damage` is as for
 * jm_job_ledger_refresh(). Fails with -ENODATA if nothing has been logged under the name. */
int jm_live_ledger_refresh(struct jm_live_ledger *live,
                           void (*damage)(void *context, const char *path, const char *why),
                           void *context, double *now, struct jm_error *err);

/* May be replaced by a refresh. */
struct jm_ledger *jm_live_ledger_get(struct jm_live_ledger *live);

#endif
