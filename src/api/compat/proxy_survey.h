/* Replies that are made from many jobs. They read one at a time, so other requests get a turn. */
#ifndef JM_API_COMPAT_PROXY_SURVEY_H
#define JM_API_COMPAT_PROXY_SURVEY_H

#include "api/compat/proxy_reply.h"

struct jm_proxy_survey {
    bool running, finished; /* Which jobs. */
    /* On the loop, and may be NULL. Adds to `chosen` those of `jobs` to visit. */
    int (*choose)(struct jm_request *request, struct json_object *jobs, struct json_object *chosen,
                  struct json_object *reply, struct jm_error *err);
    /* On a worker. Adds one job, which is as in a report, to the reply. A failure passes it over.
     */
    int (*visit)(const struct jm_job_reading *reading, struct json_object *job,
                 struct json_object *reply, struct jm_error *err);
};

/* Takes over `reply`, and answers with it. `plan` stays in place. */
void jm_proxy_survey(struct jm_request *request, const struct jm_proxy_survey *plan,
                     struct json_object *reply);

/* On a worker: the job as in its report. Release it. */
int jm_proxy_outline(const struct jm_job_reading *reading, struct json_object **out,
                     struct jm_error *err);

/* On a worker: its series under the proxy's names, with `walltime` once it has ended. */
int jm_proxy_read_series(const struct jm_job_reading *reading, struct json_object *job,
                         struct jm_series_set *into, struct jm_error *err);

#endif
