#include "formats/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"

static int fill(const char *path, const char *const *names, char *table, struct jm_error *err)
{
    /* By name first, so that a binary moved to another machine finds that machine's copy. */
    void *library = dlopen(jm_base_name(path), RTLD_LAZY | RTLD_LOCAL);
    if (!library && !(library = dlopen(path, RTLD_LAZY | RTLD_LOCAL)))
        return jm_fail(err, -ELIBACC, "this needs %s, so install it: %s", jm_base_name(path),
                       dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return jm_fail(err, -ELIBACC, "%s is too old: it has no %s", path, names[i]);
        memcpy(table + i * sizeof function, &function, sizeof function);
    }
    return 0;
}

int jm_library_load(const char *path, const char *const *names, void *table, bool *loaded,
                    struct jm_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int rc = *loaded ? 0 : fill(path, names, table, err);
    *loaded = rc == 0;
    pthread_mutex_unlock(&lock);
    return rc;
}
