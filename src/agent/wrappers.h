/* The libraries that `run` preloads into a job. */
#ifndef JM_AGENT_WRAPPERS_H
#define JM_AGENT_WRAPPERS_H

#include <stddef.h>

#include "base/error.h"

/* Finds libjobmeter-NAME.so: beside the command in a build tree, or where it is installed. */
int jm_wrapper_find(const char *name, char *path, size_t size, struct jm_error *err);

/* Puts the library ahead of the user's own LD_PRELOAD, in this process's environment. */
int jm_wrapper_preload(const char *path, struct jm_error *err);

#endif
