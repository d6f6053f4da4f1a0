/* Carries jobmeter's wrappers, folders and variables into the Apptainer or Singularity container
 * that a command starts. What only the image can tell is left to apptainer.sh, which runs inside.
 */
#ifndef JM_AGENT_APPTAINER_H
#define JM_AGENT_APPTAINER_H

#include "agent/plan.h"

/* Call it once the job's environment is set, which it adds to. Returns the words to run in place of
 * the plan's, in one block that the caller frees; or NULL to run those as they are. */
char **jm_apptainer_carry(const struct jm_plan *plan);

#endif
