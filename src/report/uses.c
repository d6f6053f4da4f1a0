#include "report/uses.h"

const struct jm_use_names jm_uses[JM_USE_COUNT] = {
    [JM_USE_COMPUTE] = {"compute", "compute", "computing"},
    [JM_USE_MPI] = {"mpi", "MPI", "in MPI"},
    [JM_USE_IO] = {"io", "I/O", "in I/O"},
    [JM_USE_CPU_WAIT] = {"cpu_wait", "waiting for a CPU", "waiting for a CPU"},
    [JM_USE_IDLE] = {"idle", "idle", "idle"},
    [JM_USE_DOWN] = {"down", "between runs", "between runs"},
    [JM_USE_UNMEASURED] = {"unmeasured", "not measured", "not measured"},
};
