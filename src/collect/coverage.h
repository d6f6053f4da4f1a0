/* Finds the parts of a job that jobmeter cannot see, and the command that would see them. */
#ifndef JM_COLLECT_COVERAGE_H
#define JM_COLLECT_COVERAGE_H

#include <stdbool.h>
#include <stdint.h>

#include "collect/roots.h"
#include "metrics/profile.h"

struct jm_coverage;

/* `command` is the job's argv. `mpi_wrapper` is the path that is preloaded, or NULL. Everything
 * passed must outlive the result. Does no I/O. Returns 0 or -ENOMEM. */
int jm_coverage_create(struct jm_roots roots, char *const *command, const char *mpi_wrapper,
                       const char *state_dir, struct jm_coverage **out);
void jm_coverage_destroy(struct jm_coverage *coverage);

/* Judges the command line and the program that it names, which covers a job too short to be
 * sampled. Sets the profile's gaps, `inside_command` and `expected_size`. */
void jm_coverage_check_command(struct jm_coverage *coverage, struct jm_profile *profile);

/* Likewise for a running process of the job; the tracker's `program` hook. */
void jm_coverage_check_process(struct jm_coverage *coverage, int32_t pid, const char *name,
                               struct jm_place place, struct jm_profile *profile);

/* Settles what depends on the tally, such as an MPI program that counted no call. Call it after the
 * last sample. */
void jm_coverage_conclude(struct jm_coverage *coverage, struct jm_profile *profile);

#endif
