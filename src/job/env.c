#include "job/env.h"

#include <string.h>

#include "job/compat/proxy_env.h"

const char *jm_env_text(char *const *env, const char *name)
{
    size_t length = strlen(name);
    for (; env && *env; env++)
        if (**env == *name && strncmp(*env, name, length) == 0 && (*env)[length] == '=')
            return (*env)[length + 1] ? *env + length + 1 : NULL;
    return NULL;
}

const char *jm_env_job_id(char *const *env)
{
    const char *id = jm_env_text(env, "JOBMETER_JOB");
    return id ? id : jm_proxy_job_id(env);
}

int32_t jm_env_number(char *const *env, const char *name)
{
    const char *text = jm_env_text(env, name);
    if (!text)
        return -1;
    int64_t value = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || (value = value * 10 + (*text - '0')) > INT32_MAX)
            return -1;
    }
    return (int32_t)value;
}
