/* For routes that answer from the finished runs of one command. They are read one at a time, so
 * other requests get a turn, and the answer is worked out on a thread of its own. */
#ifndef JM_API_RUNS_H
#define JM_API_RUNS_H

#include "api/reading.h"
#include "formats/json.h"

/* The first two run on a worker. */
struct jm_runs_route {
    /* Appends one job, which is as in a report, to `runs`. A failure passes it over. */
    int (*visit)(const struct jm_job_reading *reading, struct json_object *job,
                 struct json_object *runs, struct jm_error *err);
    int (*answer)(struct json_object *runs, struct json_object *options, struct jm_buffer *body,
                  struct jm_error *err);
    const char *type; /* NULL for JSON. */
    void (*refuse)(struct jm_request *request, int status, const char *message); /* May be NULL. */
    bool numbers_may_differ; /* Between the commands of `job` and of the runs like it. */
};

/* Takes over `options`. The runs are those with its `command` in theirs; or, if it has a `job`,
 * those that ran the same words behind any launcher, which then become its `command`. They come
 * newest first. `route` stays in place. */
void jm_answer_from_runs(struct jm_request *request, const struct jm_runs_route *route,
                         struct json_object *options);

#endif
