/* The HTTP server: routes, requests and replies. Everything here runs on the loop. */
#ifndef JM_NET_SERVER_H
#define JM_NET_SERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "loop/loop.h"

enum jm_method {
    JM_GET = 1, /* HEAD is answered as GET is, and seen as it. */
    JM_POST = 2,
    JM_PUT = 4,
    JM_DELETE = 8,
};

/* What a route needs of a token. */
enum jm_access {
    JM_ACCESS_OPEN = 0, /* Health checks. */
    JM_ACCESS_METRICS = 1,
    JM_ACCESS_READ = 2,
    JM_ACCESS_PUSH = 4,
    JM_ACCESS_ADMIN = 8, /* Changes anything else. */
    /* Holds no data and changes nothing, so a link on another site may lead to it. Without the
     * right to read, its handler is called all the same, with `lacks_token`. */
    JM_ACCESS_PAGE = 16,
};

/* It lasts until it is answered, even if the client has left. */
struct jm_request {
    void *context; /* The server's: the daemon. */
    const struct jm_route *route;
    enum jm_method method;
    const char *path;      /* Percent-decoded, without the query. */
    const char *params[2]; /* What the pattern's {names} matched, percent-decoded. */
    const char *body;      /* Whole, unzipped if it was gzip, and followed by a NUL. */
    size_t body_size;
    bool lacks_token; /* See JM_ACCESS_PAGE. */
};

/* A list of routes ends with an empty one. The first that matches is taken. */
struct jm_route {
    unsigned methods;
    /* "/api/v1/jobs/{id}". {name} matches one segment, in which %2F is no separator; a last
     * {name...} matches all that is left, also nothing. Otherwise a last slash is ignored. */
    const char *pattern;
    enum jm_access access;
    /* Answers with jm_reply(), now or later. */
    void (*handle)(struct jm_request *request);
    const char *summary;
    /* JSON: the members of its OpenAPI operation other than `summary` and path parameters. */
    const char *openapi;
};

/* NULL if absent. Query values are decoded, and one without `=` is "". */
const char *jm_request_header(const struct jm_request *request, const char *name);
const char *jm_request_query(const struct jm_request *request, const char *name);

/* The user on this machine who sent it without a token. False if it has a token, came from
 * elsewhere, or cannot be told. It costs system calls once for each connection.
 * A client that has already hung up is a user who owns nothing. */
bool jm_request_local_user(struct jm_request *request, uid_t *out);

/* The client's numeric address. False if it cannot be told. */
bool jm_request_peer_host(const struct jm_request *request, char *host, size_t size);

/* Whether it came with one of the server's tokens. */
bool jm_request_has_token(const struct jm_request *request);

/* The setting max-body-size, for a route that unpacks the body further. */
size_t jm_request_max_body_size(const struct jm_request *request);

/* Before the reply. Copies both. */
void jm_reply_header(struct jm_request *request, const char *name, const char *value);

/* Each ends the request. This one takes the buffer's bytes, and zips large ones if the client
 * asks; `type` and `body` may be NULL. A buffer that ran out of memory gives a 500. */
void jm_reply(struct jm_request *request, int status, const char *type, struct jm_buffer *body);
/* For a body that is gzip already, and a client that takes it. */
bool jm_request_accepts_gzip(const struct jm_request *request);
void jm_reply_zipped(struct jm_request *request, int status, const char *type,
                     struct jm_buffer *body);
void jm_reply_text(struct jm_request *request, int status, const char *format, ...) JM_PRINTF(3);
/* {"error": "..."} */
void jm_reply_error(struct jm_request *request, int status, const char *format, ...) JM_PRINTF(3);
/* Releases `value`. */
struct json_object;
void jm_reply_json(struct jm_request *request, int status, struct json_object *value);

/* Parsed, JSON takes a hundred times its size. */
#define JM_MAX_JSON_SIZE (1 << 20)

/* The body as JSON; release it with json_object_put(). On failure the message has the cause and the
 * place. -EFBIG, past the limit on size or nesting, calls for a 413. */
int jm_request_json(const struct jm_request *request, struct json_object **out,
                    struct jm_error *err);
/* The same, but it answers a failure itself and returns false. */
bool jm_request_json_or_reply(struct jm_request *request, struct json_object **out);

#endif
