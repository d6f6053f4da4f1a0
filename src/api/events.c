/* Takes a job's goodput entries. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views.h"
#include "api/api.h"
#include "base/text.h"
#include "formats/entry.h"

/* What a log's reader takes for one line, less its newline. */
#define MAX_LINE_BYTES 65535
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct post {
    struct jm_request *request;
    size_t count;
};

/* A log that was copied while it was written ends in NULs. */
static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\0';
}

/* Returns how many entries it added to `lines`, 0 or 1, or a negative errno. */
static int take_line(const char *at, const char *end, struct jm_buffer *lines, struct jm_error *err)
{
    if (jm_starts_with(at, BYTE_ORDER_MARK))
        at += strlen(BYTE_ORDER_MARK);
    while (at < end && is_blank(*at))
        at++;
    while (at < end && is_blank(end[-1]))
        end--;
    size_t size = (size_t)(end - at);
    if (size == 0)
        return 0;
    if (size > MAX_LINE_BYTES)
        return jm_fail(err, -E2BIG, "it is longer than the limit of %d bytes", MAX_LINE_BYTES);
    if (memchr(at, '\0', size))
        return jm_fail(err, -EBADMSG, "it has a NUL byte; send UTF-8");
    struct jm_entry entry;
    int rc = jm_entry_read(at, size, &entry, err);
    if (rc < 0 || !entry.has_event)
        return rc;
    jm_buffer_append(lines, at, size);
    jm_buffer_add_char(lines, '\n');
    return 1;
}

/* Returns the number of entries, or 0 once it has refused the request. */
static size_t read_body(struct jm_request *request, struct jm_buffer *lines)
{
    size_t count = 0, number = 1;
    const char *end = request->body + request->body_size;
    for (const char *at = request->body, *stop; at < end; at = stop + 1, number++) {
        struct jm_error err;
        if (!(stop = memchr(at, '\n', (size_t)(end - at))))
            stop = end;
        int rc = take_line(at, stop, lines, &err);
        if (rc < 0) {
            jm_reply_error(request, rc == -E2BIG ? 413 : 400, "line %zu: %s", number, err.message);
            return 0;
        }
        count += (size_t)rc;
    }
    if (count == 0)
        jm_reply_error(request, 400, "no line of the body is a goodput entry");
    return count;
}

static void refuse(struct jm_request *request, int code)
{
    if (code == -EPERM) {
        jm_reply_error(request, 403, "that job, or a job_name in the entries, is another user's");
        return;
    }
    if (code == -ENOTSUP) {
        jm_reply_error(request, 503, "that job's log of posted events is from a newer jobmeter");
        return;
    }
    jm_reply_header(request, "Retry-After", "5");
    if (code == -EBUSY)
        jm_reply_error(request, 503, "too many entries are waiting for the archive");
    else
        jm_reply_error(request, code == -ENOSPC || code == -EDQUOT ? 507 : 503,
                       "the entries could not be stored: %s", strerror(-code));
}

static void on_stored(void *context, int code)
{
    struct post post = *(struct post *)context;
    free(context);
    if (code < 0) {
        refuse(post.request, code);
        return;
    }
    struct json_object *value = json_object_new_object();
    jm_json_put_number(value, "accepted", (double)post.count);
    jm_reply_json(post.request, 200, value);
}

static int store(struct jm_request *request, const struct jm_buffer *lines, size_t count)
{
    const struct jm_daemon *daemon = request->context;
    uid_t sender;
    if (!jm_request_local_user(request, &sender))
        sender = JM_NO_OWNER;
    struct post *post = lines->failed ? NULL : malloc(sizeof *post);
    if (!post)
        return -ENOMEM;
    *post = (struct post){request, count};
    int rc = jm_views_post_events(daemon->views, request->params[0], sender, lines->data,
                                  lines->size, on_stored, post);
    if (rc < 0)
        free(post);
    return rc;
}

static void post_events(struct jm_request *request)
{
    struct jm_buffer lines = {0};
    size_t count = read_body(request, &lines);
    int rc = count > 0 ? store(request, &lines, count) : 0;
    if (rc < 0)
        refuse(request, rc);
    jm_buffer_free(&lines);
}

/* clang-format off */
const struct jm_route jm_routes_events[] = {
    {JM_POST, "/api/v1/jobs/{id}/events", JM_ACCESS_PUSH, post_events,
     "Add goodput entries to a job, all of them or none",
     "\"requestBody\":{\"required\":true,\"description\":\"JSON Lines, one entry on each\","
     JM_OPENAPI_CONTENT("application/jsonl", "{\"type\":\"string\"}") "},"
     "\"responses\":{"
     JM_OPENAPI_REPLY(200, "They are on disk", JM_OPENAPI_JSON(
         "{\"type\":\"object\",\"properties\":{\"accepted\":{\"type\":\"integer\"}}}")) ","
     JM_OPENAPI_ERROR(400, "A line is wrong") ","
     JM_OPENAPI_ERROR(403, "The job is another user's") ","
     JM_OPENAPI_ERROR(413, "The body or a line is too long") ","
     JM_OPENAPI_ERROR(503, "The archive is busy, or cannot be written") ","
     JM_OPENAPI_ERROR(507, "The disk is full") "}"},
    {0},
};
/* clang-format on */
