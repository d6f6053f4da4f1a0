/* The table of jobs in SQLite, which follows the archive and can be rebuilt from it. Any call may
 * block, and one thread at a time makes them. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_INDEX_H
#define JM_AGENT_DAEMON_CATALOGUE_INDEX_H

#include <json.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Zeroes match every job. */
struct jm_job_filter {
    const char *command; /* A part of it. */
    const char *user;
    const char *state; /* Or "finished", for any but running. */
    double from, to;   /* It ran at some time between these. */
    const char *after; /* An earlier page's `next`. */
    size_t limit;
};

#endif
