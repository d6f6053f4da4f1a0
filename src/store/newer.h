/* Telling by its start that a newer jobmeter wrote a file of a job's folder. Profiles and summaries
 * say so when they are read. */
#ifndef JM_STORE_NEWER_H
#define JM_STORE_NEWER_H

#include <stdbool.h>

/* `name` is relative to `folder`, as for openat(). */
bool jm_is_newer_file(int folder, const char *name);

#endif
