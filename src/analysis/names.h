/* The series and gaps that are known by name. src/collect writes them. */
#ifndef JM_ANALYSIS_NAMES_H
#define JM_ANALYSIS_NAMES_H

#define JM_SERIES_ENERGY "jobmeter_node_energy_joules_total"
#define JM_SERIES_CPU_LIMIT "jobmeter_cgroup_cpu_limit_cores"
#define JM_SERIES_MEMORY_LIMIT "jobmeter_cgroup_memory_limit_bytes"
#define JM_SERIES_THROTTLED "jobmeter_cgroup_cpu_throttled_seconds_total"
#define JM_SERIES_OOM_KILLS "jobmeter_cgroup_oom_kills_total"

/* With a gap that starts so, time in MPI may pass for computing. */
#define JM_GAP_MPI_CALLS "MPI calls"

/* With these, what was measured may only have waited for the real work. */
#define JM_GAP_RANKS "the launcher's ranks"
#define JM_GAP_CONTAINER "the container's processes"
#define JM_GAP_ELSEWHERE "the work started elsewhere"
#define JM_GAPS_OUT_OF_SIGHT JM_GAP_RANKS, JM_GAP_CONTAINER, JM_GAP_ELSEWHERE

#define JM_GAP_GPUS "GPUs"

#endif
