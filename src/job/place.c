#include "job/place.h"

#include <stddef.h>

#include "base/array.h"
#include "job/env.h"

/* Innermost first. */
static const struct {
    enum jm_launcher launcher;
    const char *rank;
    const char *size;
    const char *proof; /* Must be set too, where the rank's variable alone proves nothing. */
} launchers[] = {
    {JM_LAUNCHER_TORCHRUN, "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {JM_LAUNCHER_TORCHRUN, "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {JM_LAUNCHER_OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL},
    {JM_LAUNCHER_JSRUN, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", NULL},
    {JM_LAUNCHER_PALS, "PALS_RANKID", "PMI_SIZE", NULL},
    {JM_LAUNCHER_PMI, "PMI_RANK", "PMI_SIZE", NULL},
    {JM_LAUNCHER_FLUX, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL},
    /* A batch script has SLURM_PROCID too, but no step. */
    {JM_LAUNCHER_SLURM, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS"},
    {JM_LAUNCHER_SLURM, "SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_ID"},
    {JM_LAUNCHER_PODS, "RANK", "PET_NNODES", "JOBMETER_KUBERNETES_JOB"},
};

struct jm_place jm_place_from_env(char *const *env)
{
    for (size_t i = 0; i < JM_COUNT(launchers); i++) {
        int32_t rank = jm_env_number(env, launchers[i].rank);
        if (rank < 0 || (launchers[i].proof && !jm_env_text(env, launchers[i].proof)))
            continue;
        int32_t size = jm_env_number(env, launchers[i].size);
        return (struct jm_place){launchers[i].launcher, rank, size > rank ? size : 0};
    }
    /* Only srun gives a rank above 0. */
    int32_t rank = jm_env_number(env, "SLURM_PROCID"), size = jm_env_number(env, "SLURM_NTASKS");
    if (rank > 0)
        return (struct jm_place){JM_LAUNCHER_SLURM, rank, size > rank ? size : 0};
    return (struct jm_place){0};
}
