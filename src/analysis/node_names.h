/* The node and cgroup series that are read by name. */
#ifndef JM_ANALYSIS_NODE_NAMES_H
#define JM_ANALYSIS_NODE_NAMES_H

#define JM_SERIES_ENERGY "jobmeter_node_energy_joules_total"
#define JM_SERIES_CPU_LIMIT "jobmeter_cgroup_cpu_limit_cores"
#define JM_SERIES_MEMORY_LIMIT "jobmeter_cgroup_memory_limit_bytes"
#define JM_SERIES_THROTTLED "jobmeter_cgroup_cpu_throttled_seconds_total"
#define JM_SERIES_OOM_KILLS "jobmeter_cgroup_oom_kills_total"

#endif
