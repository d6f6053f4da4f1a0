/* For routes that answer from the archive, which may hang. */
#ifndef JM_API_READING_H
#define JM_API_READING_H

#include "agent/daemon/views.h"
#include "api/api.h"

struct jm_archive_route {
    /* On a worker, so it must not touch the request or the daemon. Fills `body`, and returns 0 or a
     * negative errno with a message. */
    int (*answer)(const struct jm_job_reading *reading, const void *arguments,
                  struct jm_buffer *body, struct jm_error *err);
    const char *type; /* Of the body; NULL for JSON. */
    /* Answers a failure; NULL for jm_reply_error(). The status is 404 for -ENOENT and -ENODATA, 400
     * for -EINVAL, 503 if the archive is busy or late, and else 500. */
    void (*refuse)(struct jm_request *request, int status, const char *message);
};

/* Answers the request, now or later. `job_id` may be NULL. It, the route and `size` bytes of
 * `arguments` are copied; the arguments must not point into the request, which a late answer ends
 * while the worker goes on. */
void jm_answer_from_archive(struct jm_request *request, const char *job_id,
                            const struct jm_archive_route *route, const void *arguments,
                            size_t size);

/* Returns `code`, and words -ENOENT for a client. For `answer`. */
int jm_answer_failure(const struct jm_job_reading *reading, int code, struct jm_error *err);

/* Appends the value to `body` and releases it. For `answer`. */
int jm_answer_json(struct json_object *value, struct jm_buffer *body, struct jm_error *err);

#define JM_OPENAPI_ARCHIVE_ERRORS                   \
    JM_OPENAPI_ERROR(404, "There is no such thing") \
    "," JM_OPENAPI_ERROR(503, "The archive is busy, or does not answer")

#endif
