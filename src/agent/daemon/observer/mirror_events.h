/* Copies the spool files of a part that `run` saves elsewhere to the daemon's own archive. */
#ifndef JM_AGENT_DAEMON_OBSERVER_MIRROR_EVENTS_H
#define JM_AGENT_DAEMON_OBSERVER_MIRROR_EVENTS_H

#include "agent/daemon/observer/mirror_folder.h"

/* All zeroes has copied nothing. */
struct jm_mirror_events {
    struct jm_spool_cursor *cursors;
    size_t cursor_count;
    /* The lines that the archive had when the part was claimed, which an earlier daemon copied. */
    struct jm_stored_lines *stored;
    bool is_writing;
};

/* Gives `stored`, or NULL if there are none. Blocks. */
void *jm_mirror_events_load(const char *state_dir, const char *job_id, const char *part);
void jm_mirror_events_discard(void *stored);

/* Returns whether the archive has all that the spools hold. */
bool jm_mirror_events_copy(struct jm_mirror_events *events, const struct jm_mirror *mirror,
                           const struct jm_names *spools);
void jm_mirror_events_free(struct jm_mirror_events *events);

#endif
