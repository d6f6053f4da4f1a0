#include "job/compat/proxy_env.h"

#include "job/env.h"

const char *jm_proxy_job_id(char *const *env)
{
    const char *id = jm_env_text(env, "PROXY_JOB_ID");
    return id || jm_env_text(env, "SLURM_JOB_ID") ? id : jm_env_text(env, "SLURM_JOBID");
}
