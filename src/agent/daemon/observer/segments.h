/* The segments of one part, read without changing them, and charged to their owner. */
#ifndef JM_AGENT_DAEMON_OBSERVER_SEGMENTS_H
#define JM_AGENT_DAEMON_OBSERVER_SEGMENTS_H

#include <sys/stat.h>

#include "agent/daemon/observer/followed.h"
#include "collect/harvest_retired.h"
#include "collect/harvest_source.h"

struct jm_read_segment {
    struct jm_harvest_source *source; /* NULL once its values are kept elsewhere. */
    ino_t inode;
    double charged_bytes;
    bool was_live;
    bool is_listed;          /* For the caller. */
    uint64_t awaited_record; /* Likewise. */
    char path[];             /* Only its last part is opened. */
};

/* All zeroes is empty. */
struct jm_segments {
    struct jm_read_segment **items;
    size_t count;
    struct jm_tally sum;
    struct jm_rank_mpi functions;
    struct jm_retired notes; /* Only for its gaps. */
};

/* Opens a plain file of `owner`'s, or of anyone's for JM_NO_OWNER. Follows no link and never waits.
 * Returns a descriptor, or a negative errno: -ENOENT also for what is no such file. */
int jm_open_users_file(int folder, const char *name, uid_t owner, struct stat *status);

/* With no `info`, one whose values are kept elsewhere. NULL past a limit, or without memory. */
struct jm_read_segment *jm_segments_add(struct jm_segments *segments, struct jm_followed *part,
                                        const char *path, ino_t inode,
                                        const struct jm_segment_info *info);

/* A segment that is gone has ended, and keeps its last values. */
void jm_segments_read(struct jm_segments *segments, struct jm_followed *part,
                      struct jm_read_segment *segment, int folder);

/* The sum of `earlier`, which may be NULL, and all of the segments or only those that have ended.
 * It lasts until the next call. */
struct jm_series_set *jm_segments_sum(struct jm_segments *segments, struct jm_steady_clock clock,
                                      const struct jm_tally *earlier, bool only_ended);

/* The sum keeps the series of segments that have gone, until this. */
void jm_segments_drop_sum(struct jm_segments *segments);

/* Frees a segment's values. */
void jm_segments_empty(struct jm_followed *part, struct jm_read_segment *segment);
/* Puts the last segment in its place. */
void jm_segments_remove(struct jm_segments *segments, struct jm_followed *part, size_t index);
void jm_segments_free(struct jm_segments *segments, struct jm_followed *part);

#endif
