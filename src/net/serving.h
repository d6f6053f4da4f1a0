/* Starting and stopping the HTTP server. Routes need only server.h. */
#ifndef JM_NET_SERVING_H
#define JM_NET_SERVING_H

#include <stdint.h>

#include "net/origin.h"
#include "net/server.h"
#include "net/tokens.h"

/* Bodies and replies up to this size are never refused for what others hold. */
#define JM_SMALL_BODY (64 << 10)
/* A client that keeps up this rate, in bytes a second, is not slow. */
#define JM_MIN_CLIENT_RATE 8192

/* It may change between turns of the loop. */
struct jm_server_policy {
    struct jm_tokens tokens; /* With none, anybody may do anything. */
    unsigned anonymous;      /* The access that needs no token. */
    struct jm_site site;
    size_t max_body_size;
    size_t max_buffered_size; /* Of all bodies together, and again of all replies. */
    int max_json_depth;
    int64_t client_timeout_ns;
    int64_t idle_timeout_ns;
};

struct jm_server_spec {
    int socket;                           /* Listening. The server takes it, even if it fails. */
    const struct jm_route *const *routes; /* Ends with NULL. */
    void *context;
    const struct jm_server_policy *policy; /* It stays in place. */
    size_t max_connections;
    const char *tls_certificate, *tls_key; /* PEM, or NULL. */
    /* Clients wait in the socket's backlog until this first says no. May be NULL. */
    bool (*is_starting)(void *context);
};

/* Descriptors that the server may hold beyond `max_connections`, to turn clients away politely. */
#define JM_SPARE_CONNECTIONS 128

enum jm_limit {
    JM_LIMIT_BODY_SIZE,
    JM_LIMIT_BUFFERED_SIZE,
    JM_LIMIT_CONNECTIONS,
    JM_LIMIT_CLIENT_TIMEOUT,
    JM_LIMIT_JSON_DEPTH,
    JM_LIMIT_COUNT,
};

/* The setting's key. */
const char *jm_limit_name(enum jm_limit limit);

#define JM_STATUS_COUNT 600

struct jm_server_counts {
    size_t connections;
    size_t body_bytes, reply_bytes; /* Held now. */
    uint64_t accepted;
    uint64_t received_bytes;
    uint64_t refused[JM_LIMIT_COUNT];
    uint64_t replies[JM_STATUS_COUNT];
};

struct jm_server;
int jm_server_create(struct jm_loop *loop, const struct jm_server_spec *spec,
                     struct jm_server **out, struct jm_error *err);
/* Sends the replies that are ready. Requests that routes still hold stay valid, and the last one's
 * reply frees the rest. Accepts NULL. */
void jm_server_destroy(struct jm_server *server);

/* Gives the memory of a crowd that has left back to the system. Call it now and then. */
void jm_server_trim(struct jm_server *server);

const struct jm_server_counts *jm_server_counts(const struct jm_server *server);

#endif
