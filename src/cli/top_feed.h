/* One reading of what `top` shows, from the archive or a daemon. It may block. */
#ifndef JM_CLI_TOP_FEED_H
#define JM_CLI_TOP_FEED_H

#include "cli/cli.h"
#include "formats/json.h"

struct jm_top_feed {
    const struct jm_args *args;
    const char *url, *state_dir; /* One of them is NULL. */
    char *job_id;                /* Allocated. NULL is replaced with the first job's. */

    /* The results, which the caller takes and which share nothing with the feed. */
    struct json_object *jobs; /* Running ones first; NULL if they could not be read. */
    struct json_object *report;
    struct jm_error trouble;

    struct json_object *finished; /* By id: rows that stay true until the job's files change. */
};

void jm_top_feed_read(struct jm_top_feed *feed);
void jm_top_feed_free(struct jm_top_feed *feed);

#endif
