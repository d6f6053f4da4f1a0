/* What the files of the server share. */
#ifndef JM_NET_CONNECTION_H
#define JM_NET_CONNECTION_H

#include <sys/queue.h>

#include "net/mhd.h"
#include "net/router.h"
#include "net/serving.h"

#define JM_NEVER INT64_MAX

enum jm_stage {
    JM_STAGE_WAITING, /* For a request line. */
    JM_STAGE_HEADERS,
    JM_STAGE_BODY,
    JM_STAGE_ROUTE,     /* Inside its route's `handle`. */
    JM_STAGE_SUSPENDED, /* The route will answer later. */
    JM_STAGE_SENDING,
    JM_STAGE_DROPPED,
};

/* One request and its reply. */
struct jm_exchange {
    struct jm_request request;
    struct jm_target target;
    struct jm_buffer body;
    size_t charged_bytes; /* Its share of the server's `body_bytes`. */
    bool has_token;
    bool zipped;              /* The reply's body is gzip already. */
    struct jm_buffer headers; /* Of the reply: names and values, each with its NUL. */
    int status;               /* 0 until it is answered. */
    struct MHD_Response *response;
};

struct jm_connection {
    struct jm_exchange exchange; /* First, so that a request's address is its connection's. */
    struct jm_server *server;
    struct MHD_Connection *mhd;
    TAILQ_ENTRY(jm_connection) link;
    enum jm_stage stage;
    int64_t deadline_ns;
    int64_t idle_ns;  /* When it came, or had its last reply. The server lists them by this. */
    bool surplus;     /* It came past the limit. */
    bool used;        /* It has had a reply. */
    bool body_unread; /* The client may still be sending. */
    bool user_asked, user_known;
    uid_t user;
};

struct jm_server {
    struct jm_server_spec spec;
    struct jm_loop *loop;
    struct MHD_Daemon *mhd;
    struct MHD_Response *empty_response;
    struct jm_watch *readable, *run_timer, *sweep_timer;
    int64_t now_ns; /* As of this turn of the loop. */
    int64_t sweep_ns;
    TAILQ_HEAD(, jm_connection) connections;
    LIST_HEAD(, jm_drain) drains;
    size_t drain_count;
    size_t peak_connections; /* Since the last trim. */
    size_t suspended;
    bool may_accept_again; /* One has closed while there were too many. */
    bool stopping;
    int netlink_fd;
    struct jm_server_counts counts;
};

static inline struct jm_connection *jm_connection_of(const struct jm_request *request)
{
    return (struct jm_connection *)request;
}

/* server.c */
void jm_server_resume(struct jm_connection *connection);

/* receive.c: libmicrohttpd's callbacks for a request. */
void *jm_exchange_begin(void *context, const char *target, struct MHD_Connection *mhd);
enum MHD_Result jm_exchange_advance(void *context, struct MHD_Connection *mhd, const char *path,
                                    const char *method, const char *version, const char *bytes,
                                    size_t *size, void **state);
void jm_exchange_end(void *context, struct MHD_Connection *mhd, void **state,
                     enum MHD_RequestTerminationCode why);

/* admit.c: finds the route and checks that the client may use it, or else answers. */
void jm_admit(struct jm_connection *connection, const char *method);

/* reply.c */
void jm_reply_past_limit(struct jm_connection *connection, enum jm_limit limit);
/* The same in the midst of a request, where the library takes no reply. Close it afterwards. */
void jm_interrupt_past_limit(struct jm_connection *connection, enum jm_limit limit);

/* patience.c */
void jm_connection_allow(struct jm_connection *connection, int64_t patience_ns);
/* Earns time for bytes that were sent or received. */
void jm_connection_progress(struct jm_connection *connection, size_t bytes);
void jm_server_sweep(void *context);
/* Drops the connection that has gone longest without a request, if any has for a while. */
bool jm_server_make_room(struct jm_server *server);

/* drain.c: closing a socket with bytes unread resets it, and the client then loses the reply. So a
 * copy of the descriptor is read for a few seconds more. */
void jm_drain_start(struct jm_server *server, int fd);
void jm_drain_end_all(struct jm_server *server);

#endif
