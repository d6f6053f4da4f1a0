/* Real processes that count with the client, and a harvest of what they counted. */
#ifndef TESTS_SUPPORT_COUNTING_H
#define TESTS_SUPPORT_COUNTING_H

#include <limits.h>
#include <sys/types.h>

#include "collect/harvest.h"

/* Sends this process's segments, and its children's, to the top of `dir`. */
void count_into(const char *dir);

/* Runs `work` in a child, and returns once it is done. The child lives on until stop_child(), and
 * works again at each repeat_child(). */
pid_t start_child(void (*work)(void));
void repeat_child(pid_t child);
void stop_child(pid_t child); /* With SIGKILL. */
void run_child(void (*work)(void));

/* How many segments `dir` has. `path` gets one of them, unless it is NULL. */
size_t find_segments(const char *dir, char path[PATH_MAX]);

struct reaping {
    struct jm_harvest *harvest;
    struct jm_profile profile;
};

struct reaping start_reaping(const char *dir);
void reap(struct reaping *reaping);
void stop_reaping(struct reaping *reaping);

/* -1 if there is no such counter. */
double reaped_total(const struct reaping *reaping, const char *key);

/* Every gap's reason, one a line. Valid until the next call. */
const char *reaped_gaps(const struct reaping *reaping);

#endif
