/* The Metric Proxy's variables. */
#ifndef JM_JOB_COMPAT_PROXY_ENV_H
#define JM_JOB_COMPAT_PROXY_ENV_H

/* The job id that only the proxy's variables give, or NULL. `env` is like environ. */
const char *jm_proxy_job_id(char *const *env);

#endif
