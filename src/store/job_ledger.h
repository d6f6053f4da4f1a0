/* A job's ledger, kept up with its event logs and attempts in the archive. Any call may block. */
#ifndef JM_STORE_JOB_LEDGER_H
#define JM_STORE_JOB_LEDGER_H

#include <stdint.h>

#include "analysis/ledger.h"
#include "base/error.h"
#include "formats/training_log.h"

struct jm_job_ledger;

/* `name` is a job id or a job_name. Jobs that logged one job_name share one ledger. Does no I/O. */
int jm_job_ledger_create(const char *state_dir, const char *name, struct jm_job_ledger **out);
void jm_job_ledger_destroy(struct jm_job_ledger *job);

struct jm_job_ledger_state {
    double now; /* For the query: the time passed in while the job is alive, else NAN. */
    struct jm_log_facts facts;
};

/* Reads what is new. `damage` is called once for each damaged line or file, and may be NULL. Fails
 * with -ENODATA if the job has logged no event, or -ENOENT if there is no such job. */
int jm_job_ledger_refresh(struct jm_job_ledger *job, double now,
                          void (*damage)(void *context, const char *path, const char *why),
                          void *context, struct jm_job_ledger_state *out, struct jm_error *err);

/* Belongs to `job`, and may be replaced by a refresh. */
struct jm_ledger *jm_job_ledger_get(struct jm_job_ledger *job);

#endif
