#include "api/reading.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct pending {
    struct jm_request *request; /* NULL once it is answered. */
    struct jm_archive_route route;
    atomic_bool is_unwanted; /* Only spares the worker its work, so it orders nothing. */
    int code;
    struct jm_error error;
    struct jm_buffer body;
    max_align_t arguments[];
};

static void refuse(struct jm_request *request, const struct jm_archive_route *route, int status,
                   const char *message)
{
    if (status == 503)
        jm_reply_header(request, "Retry-After", "5");
    if (route->refuse)
        route->refuse(request, status, message);
    else
        jm_reply_error(request, status, "%s", message);
}

static void work(void *context, const struct jm_job_reading *reading)
{
    struct pending *pending = context;
    if (!atomic_load_explicit(&pending->is_unwanted, memory_order_relaxed))
        pending->code =
            pending->route.answer(reading, pending->arguments, &pending->body, &pending->error);
}

static void on_late(void *context)
{
    struct pending *pending = context;
    atomic_store_explicit(&pending->is_unwanted, true, memory_order_relaxed);
    refuse(pending->request, &pending->route, 503, "the archive has not answered in time");
    pending->request = NULL;
}

static int status_of(int code)
{
    if (code == -ENOENT || code == -ENODATA)
        return 404;
    return code == -EINVAL ? 400 : 500;
}

static void on_done(void *context)
{
    struct pending *pending = context;
    const char *type = pending->route.type ? pending->route.type : "application/json";
    if (pending->request && pending->code < 0)
        refuse(pending->request, &pending->route, status_of(pending->code),
               pending->error.message[0] ? pending->error.message : strerror(-pending->code));
    else if (pending->request)
        jm_reply(pending->request, 200, type, &pending->body);
    jm_buffer_free(&pending->body);
    free(pending);
}

void jm_answer_from_archive(struct jm_request *request, const char *job_id,
                            const struct jm_archive_route *route, const void *arguments,
                            size_t size)
{
    const struct jm_daemon *daemon = request->context;
    struct pending *pending = calloc(1, sizeof *pending + size);
    int rc = -ENOMEM;
    if (pending) {
        pending->request = request;
        pending->route = *route;
        if (size > 0)
            memcpy(pending->arguments, arguments, size);
        struct jm_archive_task task = {job_id, work, on_late, on_done, pending};
        rc = jm_views_read(daemon->views, &task);
    }
    if (rc == 0)
        return;
    free(pending);
    refuse(request, route, 503,
           rc == -EBUSY ? "too many requests are waiting for the archive" : "no memory");
}

int jm_answer_failure(const struct jm_job_reading *reading, int code, struct jm_error *err)
{
    return code == -ENOENT ? jm_fail(err, code, "there is no job \"%.200s\"", reading->job_id)
                           : code;
}

int jm_answer_json(struct json_object *value, struct jm_buffer *body, struct jm_error *err)
{
    jm_json_write(value, body);
    json_object_put(value);
    return jm_json_status() < 0 || body->failed ? jm_fail(err, -ENOMEM, "no memory") : 0;
}
