/* The one list of rules: JM_RULE(x) is jm_find_x() in x.c. Its order does not matter. It is
 * included once for each use, and so has no guard. */

/* Failures */

/* Hangs */

/* Ranks */
JM_RULE(straggler)
JM_RULE(load_imbalance)

/* CPUs */
JM_RULE(cpu_contention)
JM_RULE(cpu_throttled)
JM_RULE(cpu_underused)

/* Memory */

/* Files */

/* GPUs */

/* Training */
