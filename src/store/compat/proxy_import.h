/* Brings the Metric Proxy's stored profiles into the archive. Any call may block. */
#ifndef JM_STORE_COMPAT_PROXY_IMPORT_H
#define JM_STORE_COMPAT_PROXY_IMPORT_H

#include <stddef.h>

#include "base/error.h"

struct jm_import {
    const char *state_dir;
    void (*refused)(const char *path, const char *why);
    /* Files, counted by jm_proxy_import(). */
    size_t imported, present, failed;
};

/* `path` is the proxy's prefix, its `profiles` folder, or one profile. Fails only if there is
 * nothing to read there. */
int jm_proxy_import(struct jm_import *import, const char *path, struct jm_error *err);

#endif
