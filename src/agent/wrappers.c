#include "agent/wrappers.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

int jm_wrapper_find_file(const char *name, char *path, size_t size, struct jm_error *err)
{
    static const char *const folders[] = {".", JM_WRAPPER_DIR};
    char home[PATH_MAX], candidate[PATH_MAX], resolved[PATH_MAX];
    if (!realpath("/proc/self/exe", home) && !realpath((const char *)getauxval(AT_EXECFN), home))
        return jm_fail_errno(err, "cannot tell where jobmeter is installed");
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < JM_COUNT(folders); i++) {
        int rc = jm_path(candidate, sizeof candidate, "%s/%s/%s", home, folders[i], name);
        if (rc == 0 && realpath(candidate, resolved) && access(resolved, R_OK) == 0)
            return jm_path(path, size, "%s", resolved);
    }
    return jm_fail(err, -ENOENT, "%s is in neither %.200s nor its %s", name, home, JM_WRAPPER_DIR);
}

int jm_wrapper_find(const char *name, char *path, size_t size, struct jm_error *err)
{
    char file[NAME_MAX];
    int rc = jm_path(file, sizeof file, "libjobmeter-%s.so", name);
    return rc < 0 ? rc : jm_wrapper_find_file(file, path, size, err);
}

static bool list_has(const char *list, const char *item, const char *separators)
{
    size_t length = strlen(item);
    for (const char *at = list; (at = strstr(at, item)); at++)
        if ((at == list || strchr(separators, at[-1])) && strchr(separators, at[length]))
            return true;
    return false;
}

int jm_prepend_to_variable(const char *variable, const char *item, const char *separators)
{
    const char *list = getenv(variable);
    if (list && list_has(list, item, separators))
        return 0;
    struct jm_buffer value = {0};
    jm_buffer_add(&value, item);
    if (list && *list)
        jm_buffer_printf(&value, ":%s", list);
    int rc = value.failed || setenv(variable, value.data, 1) < 0 ? -ENOMEM : 0;
    jm_buffer_free(&value);
    return rc;
}

int jm_wrapper_preload(const char *path, struct jm_error *err)
{
    if (strpbrk(path, ":;$"))
        return jm_fail(err, -EINVAL, "the loader cannot preload from a path with : ; or $ (%.300s)",
                       path);
    int rc = 0;
    /* A space ends a name in LD_PRELOAD, but not in the search path. */
    if (strchr(path, ' ')) {
        char folder[PATH_MAX];
        jm_copy_text(folder, sizeof folder, path);
        *strrchr(folder, '/') = '\0';
        rc = jm_prepend_to_variable("LD_LIBRARY_PATH", folder, ":;");
        path = jm_base_name(path);
    }
    /* First, since the wrapper forwards to the next MPI_ function: a user's own tool still runs. */
    if (rc == 0)
        rc = jm_prepend_to_variable("LD_PRELOAD", path, ": ");
    return rc < 0 ? jm_fail(err, rc, "no memory to set LD_PRELOAD") : 0;
}
