/* Reading an environment that need not be this process's own. */
#ifndef JM_JOB_ENV_H
#define JM_JOB_ENV_H

#include <stdint.h>

/* NULL if the variable is unset or empty. `env` is like environ, and may be NULL. */
const char *jm_env_text(char *const *env, const char *name);

/* The job id that the user gave in a variable, or NULL. */
const char *jm_env_job_id(char *const *env);

/* -1 unless the variable is a whole number from 0 to INT32_MAX. */
int32_t jm_env_number(char *const *env, const char *name);

#endif
