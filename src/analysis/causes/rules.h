/* The one list of rules: JM_RULE(x) is jm_find_x() in x.c. Its order does not matter. It is
 * included once for each use, and so has no guard. */

/* Failures */
JM_RULE(rank_failed)
JM_RULE(out_of_memory)
JM_RULE(node_lost)
JM_RULE(preempted)
JM_RULE(time_limit)

/* Hangs */
JM_RULE(hang)

/* Ranks */
JM_RULE(straggler)
JM_RULE(load_imbalance)

/* CPUs */
JM_RULE(cpu_contention)
JM_RULE(cpu_throttled)
JM_RULE(cpu_underused)

/* Memory */
JM_RULE(memory_pressure)

/* Files */
JM_RULE(io_bound)
JM_RULE(small_io)

/* GPUs */
JM_RULE(gpu_idle)
JM_RULE(gpu_contention)
JM_RULE(gpu_memory_exhausted)
JM_RULE(gpu_throttled)
JM_RULE(gpu_fault)

/* Training */
JM_RULE(data_loading)
JM_RULE(checkpoint_interval)
