/* The inside of the index, for the files beside this one. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_TABLE_H
#define JM_AGENT_DAEMON_CATALOGUE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "store/database.h"

struct jm_job_index {
    const char *state_dir, *node_dir;
    struct jm_database *database;
    bool open;            /* An empty archive needs no database. */
    int64_t next_scan_ns; /* 0 while the archive is quick to look through. */
};

#endif
