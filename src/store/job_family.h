/* The jobs that share a ledger: one job, and those that logged a job_name that it did. */
#ifndef JM_STORE_JOB_FAMILY_H
#define JM_STORE_JOB_FAMILY_H

#include <stdbool.h>

#include "store/archive_folder.h"

/* All are as the archive spells them. */
struct jm_job_family {
    struct jm_names jobs;
    struct jm_names names;
    bool has_head; /* The first job is the one that was asked for. */
};

/* `name` is a job id or a job_name. Returns 0, with no jobs if there are none, or -ENOMEM. Free the
 * family either way. */
int jm_job_family_find(const char *state_dir, const char *name, struct jm_job_family *out);
void jm_job_family_free(struct jm_job_family *family);

bool jm_job_family_has_name(const struct jm_job_family *family, const char *job_name);

#endif
