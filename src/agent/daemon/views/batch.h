/* Profiles and trace samples on their way to the archive. The loop fills a batch, and a worker
 * writes it. */
#ifndef JM_AGENT_DAEMON_VIEWS_BATCH_H
#define JM_AGENT_DAEMON_VIEWS_BATCH_H

#include "agent/daemon/views/table.h"

struct jm_save {
    struct jm_part *part; /* Stays until the batch is done. */
    const char *state_dir, *job_id;
    struct jm_buffer profile, captures; /* Either may be empty. */
    bool writes_profile;
    bool closes_writer;
    bool is_last;               /* The profile must reach the disk. */
    struct jm_series_set final; /* With `is_last`. */
    /* Results. */
    int code; /* Of the profile. */
    double cpu_seconds;
};

struct jm_save_batch {
    struct jm_views *views;
    struct jm_save *saves;
    size_t count, bytes;
    bool has_ends;
    bool is_paced; /* Its cost goes to its parts' budgets. */
    /* Called on the loop once it is written, before ended parts are released. May be NULL. */
    void (*written)(void *context, struct jm_save_batch *batch);
    void *context;
    size_t failures;
    struct jm_error error; /* The last. */
};

/* On the worker. */
void jm_save_batch_write(void *context);

#endif
