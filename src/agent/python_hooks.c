#include "agent/python_hooks.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "agent/wrappers.h"

#define ENV_HOOKS "JOBMETER_PYTHON_HOOKS"

int jm_python_hooks_export(struct jm_python_hooks hooks, struct jm_error *err)
{
    if (!hooks.torch && !hooks.goodput)
        return 0;
    char shim[PATH_MAX];
    int rc = jm_wrapper_find_file("python/shim", shim, sizeof shim, NULL);
    if (rc < 0)
        return jm_fail(err, rc,
                       "this jobmeter has no Python package, which -e torch and -e goodput need; "
                       "install Python's headers (python3-dev) and build it again");
    if (strchr(shim, ':'))
        return jm_fail(err, -EINVAL, "PYTHONPATH cannot hold a path with a colon (%.300s)", shim);
    if (jm_prepend_to_variable("PYTHONPATH", shim, ":") < 0 ||
        (hooks.torch && jm_prepend_to_variable(ENV_HOOKS, "torch", ":") < 0) ||
        (hooks.goodput && jm_prepend_to_variable(ENV_HOOKS, "goodput", ":") < 0))
        return jm_fail(err, -ENOMEM, "no memory to set PYTHONPATH");
    return 0;
}

void jm_python_hooks_drop(struct jm_python_hooks *hooks)
{
    *hooks = (struct jm_python_hooks){0};
    unsetenv(ENV_HOOKS);
}
