/* What a route may ask about its request. */
#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "base/text.h"
#include "formats/json.h"
#include "net/connection.h"
#include "net/local_user.h"

static const char *look_up(const struct jm_request *request, enum MHD_ValueKind kind,
                           const char *name)
{
    const char *value = NULL;
    if (jm_mhd.MHD_lookup_connection_value_n(jm_connection_of(request)->mhd, kind, name,
                                             strlen(name), &value, NULL) != MHD_YES)
        return NULL;
    return value ? value : "";
}

const char *jm_request_header(const struct jm_request *request, const char *name)
{
    return look_up(request, MHD_HEADER_KIND, name);
}

const char *jm_request_query(const struct jm_request *request, const char *name)
{
    return look_up(request, MHD_GET_ARGUMENT_KIND, name);
}

bool jm_request_peer_host(const struct jm_request *request, char *host, size_t size)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof peer;
    int fd = jm_mhd_socket(jm_connection_of(request)->mhd);
    if (getpeername(fd, (struct sockaddr *)&peer, &length) < 0 ||
        getnameinfo((struct sockaddr *)&peer, length, host, (socklen_t)size, NULL, 0,
                    NI_NUMERICHOST) != 0)
        return false;
    static const char mapped[] = "::ffff:";
    if (jm_starts_with(host, mapped) && strchr(host, '.'))
        memmove(host, host + strlen(mapped), strlen(host) - strlen(mapped) + 1);
    return true;
}

bool jm_request_has_token(const struct jm_request *request)
{
    return jm_connection_of(request)->exchange.has_token;
}

size_t jm_request_max_body_size(const struct jm_request *request)
{
    return jm_connection_of(request)->server->spec.policy->max_body_size;
}

bool jm_request_local_user(struct jm_request *request, uid_t *out)
{
    struct jm_connection *connection = jm_connection_of(request);
    if (connection->exchange.has_token)
        return false;
    if (!connection->user_asked)
        connection->user_known = jm_socket_peer_user(
            jm_mhd_socket(connection->mhd), &connection->server->netlink_fd, &connection->user);
    connection->user_asked = true;
    if (connection->user_known)
        *out = connection->user;
    return connection->user_known;
}

static int fail_at(const char *text, size_t offset, const char *cause, struct jm_error *err)
{
    size_t column, line = jm_line_at(text, offset, &column);
    return jm_fail(err, -EBADMSG, "the body is not JSON: line %zu, column %zu: %s", line, column,
                   cause);
}

int jm_request_json(const struct jm_request *request, struct json_object **out,
                    struct jm_error *err)
{
    struct jm_server *server = jm_connection_of(request)->server;
    int depth = server->spec.policy->max_json_depth;
    const char *text = request->body + (jm_starts_with(request->body, "\xef\xbb\xbf") ? 3 : 0);
    size_t size = request->body_size - (size_t)(text - request->body);
    *out = NULL;
    if (size > JM_MAX_JSON_SIZE)
        return jm_fail(err, -EFBIG, "a JSON body may have at most %d bytes", JM_MAX_JSON_SIZE);
    /* json-c counts the innermost value as a level. */
    struct json_tokener *tokener = json_tokener_new_ex(depth + 1);
    if (!tokener)
        return jm_fail(err, -ENOMEM, "no memory to read the body");
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    /* The NUL tells it that a last number is whole. */
    *out = json_tokener_parse_ex(tokener, text, (int)size + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (error == json_tokener_success && end >= size)
        return 0;
    json_object_put(*out);
    *out = NULL;
    if (error != json_tokener_error_depth)
        return fail_at(text, end < size ? end : size,
                       error ? json_tokener_error_desc(error) : "unexpected character", err);
    server->counts.refused[JM_LIMIT_JSON_DEPTH]++;
    return jm_fail(err, -EFBIG, "the body is nested deeper than max-json-depth (%d)", depth);
}

bool jm_request_json_or_reply(struct jm_request *request, struct json_object **out)
{
    struct jm_error err;
    int rc = jm_request_json(request, out, &err);
    if (rc == -ENOMEM)
        jm_reply_error(request, 500, "%s", err.message);
    else if (rc < 0)
        jm_reply_error(request, rc == -EFBIG ? 413 : 400, "%s", err.message);
    return rc == 0;
}
