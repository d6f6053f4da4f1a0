#include "collect/coverage.h"

#include <errno.h>
#include <stdlib.h>

struct jm_coverage {
    struct jm_roots roots;
    char *const *command;
    const char *mpi_wrapper;
    const char *state_dir;
};

int jm_coverage_create(struct jm_roots roots, char *const *command, const char *mpi_wrapper,
                       const char *state_dir, struct jm_coverage **out)
{
    if (!(*out = malloc(sizeof **out)))
        return -ENOMEM;
    **out = (struct jm_coverage){roots, command, mpi_wrapper, state_dir};
    return 0;
}

void jm_coverage_destroy(struct jm_coverage *coverage)
{
    free(coverage);
}

void jm_coverage_check_command(struct jm_coverage *coverage, struct jm_profile *profile)
{
    (void)coverage, (void)profile;
}

void jm_coverage_check_process(struct jm_coverage *coverage, int32_t pid, const char *name,
                               struct jm_place place, struct jm_profile *profile)
{
    (void)coverage, (void)pid, (void)name, (void)place, (void)profile;
}

void jm_coverage_conclude(struct jm_coverage *coverage, struct jm_profile *profile)
{
    (void)coverage, (void)profile;
}
