/* The libraries that `run` preloads into a job. */
#ifndef JM_AGENT_WRAPPERS_H
#define JM_AGENT_WRAPPERS_H

#include <stddef.h>

#include "base/error.h"

/* Finds libjobmeter-NAME.so: beside the command in a build tree, or where it is installed. */
int jm_wrapper_find(const char *name, char *path, size_t size, struct jm_error *err);

/* Finds any other file or folder that is kept in the same places. */
int jm_wrapper_find_file(const char *name, char *path, size_t size, struct jm_error *err);

/* Puts `item` at the head of a list in this process's environment, unless it is there. */
int jm_prepend_to_variable(const char *variable, const char *item, const char *separators);

/* Puts the library ahead of the user's own LD_PRELOAD, in this process's environment. */
int jm_wrapper_preload(const char *path, struct jm_error *err);

#endif
