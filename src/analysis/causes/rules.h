/* The one list of rules: JM_RULE(x) is jm_find_x() in x.c. Its order does not matter. It is
 * included once for each use, and so has no guard. */

/* Failures */

/* Hangs */

/* Ranks */

/* CPUs */

/* Memory */

/* Files */

/* GPUs */

/* Training */
