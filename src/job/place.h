/* A process's place in a parallel job: its rank, and the launcher that gave it. */
#ifndef JM_JOB_PLACE_H
#define JM_JOB_PLACE_H

#include <stdbool.h>
#include <stdint.h>

/* From outermost to innermost: where several have set their variables, the last one wins. Segments
 * store these numbers, so they never change; the gaps leave room for more. */
enum jm_launcher {
    JM_LAUNCHER_NONE = 0,
    JM_LAUNCHER_PODS = 5, /* Kubeflow numbers the pods of a PyTorchJob. */
    JM_LAUNCHER_SLURM = 10,
    JM_LAUNCHER_FLUX = 20,
    JM_LAUNCHER_PMI = 30, /* MPICH's Hydra, Intel MPI, MVAPICH. */
    JM_LAUNCHER_PALS = 40,
    JM_LAUNCHER_JSRUN = 50,
    JM_LAUNCHER_OPEN_MPI = 60,
    JM_LAUNCHER_MPI = 70, /* MPI_COMM_WORLD itself, where no variable agrees with it. */
    JM_LAUNCHER_TORCHRUN = 80,
};

/* All zeroes is a process that no launcher started. */
struct jm_place {
    int32_t launcher; /* enum jm_launcher */
    int32_t rank;
    int32_t size; /* 0 if unknown. */
};

/* `env` is like environ. The innermost launcher wins. */
struct jm_place jm_place_from_env(char *const *env);

/* Same launcher and rank. */
static inline bool jm_place_equal(struct jm_place a, struct jm_place b)
{
    return a.launcher == b.launcher && a.rank == b.rank;
}

#endif
