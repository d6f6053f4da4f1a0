/* Pushes: the Pushgateway's, which replace, and those that merge. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/daemon/pushes.h"
#include "agent/daemon/views.h"
#include "api/api.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/prometheus/media.h"
#include "formats/push_request.h"
#include "formats/snappy.h"

static int apply_snappy(struct jm_request *request, struct jm_push push, struct jm_error *err)
{
    struct jm_daemon *daemon = request->context;
    struct jm_buffer plain = {0};
    size_t max_bytes = jm_request_max_body_size(request);
    int rc = jm_snappy_expand(push.body, push.body_size, max_bytes, &plain, err);
    if (rc == -E2BIG)
        jm_error_set(err, "once expanded, the body is over max-body-size (%zu bytes)", max_bytes);
    push.body = jm_buffer_text(&plain);
    push.body_size = plain.size;
    if (rc == 0)
        rc = jm_pushes_apply(daemon->pushes, &push, err);
    jm_buffer_free(&plain);
    return rc;
}

static int apply(struct jm_request *request, enum jm_push_verb verb, const struct jm_group_key *key,
                 struct jm_error *err)
{
    struct jm_daemon *daemon = request->context;
    /* As in the Pushgateway, OpenMetrics is read as the older text form. */
    enum jm_wire_format format =
        jm_wire_from_content_type(jm_request_header(request, "Content-Type"));
    struct jm_push push = {
        .verb = verb,
        .key = key->labels,
        .key_count = key->count,
        .format = format == JM_WIRE_PROTOBUF ? format : JM_WIRE_TEXT,
        .body = request->body,
        .body_size = request->body_size,
        .time = jm_unix_seconds(),
    };
    const char *encoding = jm_request_header(request, "Content-Encoding");
    if (encoding && verb != JM_PUSH_DELETE && strcasecmp(encoding, "snappy") == 0)
        return apply_snappy(request, push, err);
    return jm_pushes_apply(daemon->pushes, &push, err);
}

static void conclude(struct jm_request *request, enum jm_push_verb verb, enum jm_archive_word word);

struct held_push {
    struct jm_request *request;
    enum jm_push_verb verb;
};

static void on_sender_checked(void *context, bool allowed)
{
    struct held_push *held = context;
    conclude(held->request, held->verb, allowed ? JM_ARCHIVE_ALLOWS : JM_ARCHIVE_FORBIDS);
    free(held);
}

/* Returns -EINPROGRESS unless it fails. */
static int hold(struct jm_request *request, enum jm_push_verb verb, const char *job_id,
                struct jm_error *err)
{
    const struct jm_daemon *daemon = request->context;
    struct held_push *held = malloc(sizeof *held);
    uid_t sender;
    if (held && jm_request_local_user(request, &sender)) {
        *held = (struct held_push){request, verb};
        if (jm_views_check_sender(daemon->views, job_id, sender, on_sender_checked, held) == 0)
            return -EINPROGRESS;
    }
    free(held);
    return jm_fail(err, -EIO, "too many requests are waiting for the archive");
}

static int take_push(struct jm_request *request, enum jm_push_verb verb, enum jm_archive_word word,
                     struct jm_error *err)
{
    struct jm_daemon *daemon = request->context;
    char *path = strdup(request->path + 1);
    if (!path)
        return jm_fail(err, -ENOMEM, "no memory");
    struct jm_group_key key;
    int rc = jm_group_key_parse(strchr(path, '/') + 1, &key, err);
    if (rc == 0)
        rc = jm_pushes_admit(daemon->pushes, request, key.job, word, err);
    if (rc == 0)
        rc = apply(request, verb, &key, err);
    else if (rc == -EINPROGRESS)
        rc = hold(request, verb, key.job, err);
    free(path);
    return rc;
}

static bool is_clean(const char *path)
{
    for (const char *at = path; (at = strchr(at, '/')); at++) {
        size_t dots = at[1] != '.' ? 0 : at[2] != '.' ? 1 : 2;
        if (at[1 + dots] == '/' || (dots > 0 && at[1 + dots] == '\0'))
            return false;
    }
    return true;
}

/* To the path without its empty, . and .. segments, as Go's servers do. */
static void redirect(struct jm_request *request)
{
    struct jm_buffer path = {0}, clean = {0};
    jm_buffer_add(&path, request->path);
    for (char *rest = path.data, *segment; (segment = strsep(&rest, "/"));) {
        if (strcmp(segment, "..") == 0 && clean.size > 0) {
            const char *slash = strrchr(clean.data, '/');
            jm_buffer_truncate(&clean, (size_t)(slash - clean.data));
        } else if (*segment && strcmp(segment, ".") != 0 && strcmp(segment, "..") != 0) {
            jm_buffer_add_char(&clean, '/');
            jm_add_url_part(&clean, segment);
        }
    }
    if (clean.size == 0 || jm_ends_with(request->path, "/"))
        jm_buffer_add_char(&clean, '/');
    jm_reply_header(request, "Location", jm_buffer_text(&clean));
    jm_buffer_free(&path);
    jm_buffer_free(&clean);
    jm_reply_text(request, 301,
                  "nothing was stored, since the path has an empty, . or .. segment; "
                  "write such a value as NAME@base64/VALUE\n");
}

static void confirm_deletion(void *request)
{
    jm_reply(request, 202, NULL, NULL);
}

static void answer(struct jm_request *request, enum jm_push_verb verb)
{
    if (!is_clean(request->path)) {
        redirect(request);
        return;
    }
    if (!strchr(strchr(request->path + 1, '/') + 1, '/')) {
        jm_reply_error(request, 404, "the path must go on with /JOB");
        return;
    }
    conclude(request, verb, JM_ARCHIVE_UNASKED);
}

static void conclude(struct jm_request *request, enum jm_push_verb verb, enum jm_archive_word word)
{
    struct jm_error err;
    int rc = take_push(request, verb, word, &err);
    if (rc == -EINPROGRESS)
        return;
    if (rc == 0 && verb == JM_PUSH_DELETE)
        jm_pushes_pace(((struct jm_daemon *)request->context)->pushes, confirm_deletion, request);
    else if (rc == 0)
        jm_reply(request, 200, NULL, NULL);
    else if (verb == JM_PUSH_MERGE)
        jm_reply_error(request, jm_pushes_status(rc), "%s", err.message);
    else
        jm_reply_text(request, jm_pushes_status(rc), "%s\n", err.message);
}

static void replace_group(struct jm_request *request)
{
    answer(request, JM_PUSH_REPLACE_GROUP);
}

static void replace_families(struct jm_request *request)
{
    answer(request, JM_PUSH_REPLACE_FAMILIES);
}

static void delete_group(struct jm_request *request)
{
    answer(request, JM_PUSH_DELETE);
}

static void merge(struct jm_request *request)
{
    answer(request, JM_PUSH_MERGE);
}

/* clang-format off */
#define TEXT_ERROR(status, description) JM_OPENAPI_REPLY(status, description, JM_OPENAPI_TEXT)
#define REFUSALS(REPLY) \
    REPLY(400, "The path or the body is wrong; the reply has the line and the reason") "," \
    REPLY(403, "The job is another user's") "," \
    REPLY(413, "The push is too large") "," \
    REPLY(429, "A limit on series or memory is reached") "," \
    REPLY(503, "The disk fails or does not answer") "," \
    REPLY(507, "The disk is full")
#define PUSH(REPLY) \
    "\"requestBody\":{\"content\":{\"text/plain\":{\"schema\":{\"type\":\"string\"}}," \
    "\"application/vnd.google.protobuf\":{}}}," \
    "\"responses\":{" JM_OPENAPI_EMPTY(200, "It is stored") "," REFUSALS(REPLY) "}"
#define DELETION \
    "\"responses\":{" JM_OPENAPI_EMPTY(202, "The group is gone") "," REFUSALS(TEXT_ERROR) "}"

/* `key` is JOB{/NAME[@base64]/VALUE}. */
#define ROUTES(job) \
    {JM_PUT, "/metrics/" job "/{key...}", JM_ACCESS_PUSH, replace_group, \
     "Replace a group", PUSH(TEXT_ERROR)}, \
    {JM_POST, "/metrics/" job "/{key...}", JM_ACCESS_PUSH, replace_families, \
     "Replace some of a group's families", PUSH(TEXT_ERROR)}, \
    {JM_POST, "/aggregate/" job "/{key...}", JM_ACCESS_PUSH, merge, \
     "Add to a group's counters and histograms", PUSH(JM_OPENAPI_ERROR)}, \
    {JM_DELETE, "/metrics/" job "/{key...}", JM_ACCESS_PUSH, delete_group, \
     "Delete a group", DELETION}
/* clang-format on */

const struct jm_route jm_routes_push[] = {ROUTES("job"), ROUTES("job@base64"), {0}};
