/* Turns the pieces of a followed log into this attempt's events. One thread at a time. */
#ifndef JM_AGENT_STEP_FEED_H
#define JM_AGENT_STEP_FEED_H

#include "segment/event_log.h"
#include "store/log_tail.h"

struct jm_step_file;

/* Set the first five members, and zero the rest. */
struct jm_step_feed {
    struct jm_event_log *log;
    const char *pattern; /* Or NULL. */
    double start_time;   /* Of the attempt. */
    bool had_content;    /* The log was not empty then. */
    bool has_many_files;

    double arrival_time;
    uint64_t steps;
    struct jm_step_file **files; /* By their marks; NULL for one that has not grown. */
    size_t file_count;
    struct jm_step_file *leader; /* The one whose events count. */
    double last_time;
    double zone_seconds;
    uint64_t note_hash;
    struct jm_error failure;
};

/* `arrival_time` is when the piece was written, on the attempt's clock. After a failure, `failure`
 * says why. */
int jm_step_feed_take(struct jm_step_feed *feed, const struct jm_tail_piece *piece,
                      double arrival_time);

/* Passes on what the readers held back, and frees them. */
void jm_step_feed_finish(struct jm_step_feed *feed);

#endif
