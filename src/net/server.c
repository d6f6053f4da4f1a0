/* libmicrohttpd on our loop, and the life of its connections. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/connection.h"

enum {
    /* Holds a request's headers. Half of it takes what one read brings: a usual push, whole. */
    CONNECTION_MEMORY = 24 << 10,
    /* Busy connections get the loop for this long, and then the rest of the daemon does. */
    TURN_NS = 2 * JM_NS_PER_MS,
    STARTING_STEP_NS = 10 * JM_NS_PER_MS,
    CROWD = 64,
    SURPLUS_PATIENCE_NS = JM_NS_PER_SECOND,
};

static bool run_once(struct jm_server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;
    server->may_accept_again = false;
    jm_mhd.MHD_run(server->mhd);
    /* At its limit the library stops listening, and starts again only in a run after a close. */
    return server->may_accept_again || jm_mhd.MHD_get_timeout(server->mhd, &wait_ms) == MHD_YES;
}

/* The library keeps no deadlines here, so it names a timeout only if it has work left. */
static bool run_a_turn(struct jm_server *server)
{
    server->now_ns = jm_monotonic_ns();
    while (run_once(server))
        if (jm_monotonic_ns() - server->now_ns > TURN_NS)
            return true;
    return false;
}

static void on_ready(void *context)
{
    struct jm_server *server = context;
    const struct jm_server_spec *spec = &server->spec;
    if (!server->readable && !(spec->is_starting && spec->is_starting(spec->context))) {
        int fd = jm_mhd.MHD_get_daemon_info(server->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        server->readable = jm_watch_readable(server->loop, fd, on_ready, server);
    }
    if (!server->readable)
        jm_timer_set(server->run_timer, STARTING_STEP_NS);
    else if (run_a_turn(server))
        jm_timer_set(server->run_timer, 0);
}

static struct jm_connection *open_connection(struct jm_server *server, struct MHD_Connection *mhd)
{
    struct jm_connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        shutdown(jm_mhd_socket(mhd), SHUT_RDWR);
        return NULL;
    }
    connection->server = server;
    connection->mhd = mhd;
    connection->idle_ns = server->now_ns;
    connection->surplus =
        ++server->counts.connections > server->spec.max_connections && !jm_server_make_room(server);
    server->peak_connections = MAX(server->peak_connections, server->counts.connections);
    server->counts.accepted++;
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    jm_connection_allow(connection, connection->surplus ? SURPLUS_PATIENCE_NS
                                                        : server->spec.policy->client_timeout_ns);
    return connection;
}

static void close_connection(struct jm_server *server, struct jm_connection *connection)
{
    if (connection->body_unread && !server->stopping)
        jm_drain_start(server, jm_mhd_socket(connection->mhd));
    TAILQ_REMOVE(&server->connections, connection, link);
    server->may_accept_again |= server->counts.connections-- > server->spec.max_connections;
    free(connection);
}

static void on_connection(void *context, struct MHD_Connection *mhd, void **state,
                          enum MHD_ConnectionNotificationCode what)
{
    if (what == MHD_CONNECTION_NOTIFY_STARTED)
        *state = open_connection(context, mhd);
    else if (*state)
        close_connection(context, *state);
}

static struct MHD_Daemon *start_library(struct jm_server *server)
{
    const struct jm_server_spec *spec = &server->spec;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)spec->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)spec->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    if (!spec->tls_key)
        tls[0].option = MHD_OPTION_END;
    unsigned flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME;
    /* clang-format off */
    return jm_mhd.MHD_start_daemon(
        flags | (spec->tls_key ? MHD_USE_TLS : 0), 0, NULL, NULL, jm_exchange_advance, server,
        MHD_OPTION_LISTEN_SOCKET, spec->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(spec->max_connections + JM_SPARE_CONNECTIONS / 2),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, jm_exchange_begin, server,
        MHD_OPTION_NOTIFY_COMPLETED, jm_exchange_end, server,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
}

static int start(struct jm_server *server, struct jm_error *err)
{
    int rc = jm_mhd_load(err);
    if (rc < 0) {
        close(server->spec.socket);
        return rc;
    }
    if (!(server->mhd = start_library(server)))
        return jm_fail(err, -EPROTO, "%s",
                       server->spec.tls_key
                           ? "tls-cert and tls-key must be a certificate and its key, both in "
                             "PEM, and the key without a password"
                           : "libmicrohttpd would not start");
    server->run_timer = jm_watch_timer(server->loop, on_ready, server);
    server->sweep_timer = jm_watch_timer(server->loop, jm_server_sweep, server);
    server->empty_response = jm_mhd.MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    if (!server->run_timer || !server->sweep_timer || !server->empty_response)
        return jm_fail(err, -ENOMEM, "no memory for the HTTP server");
    jm_timer_set(server->run_timer, 0);
    return 0;
}

int jm_server_create(struct jm_loop *loop, const struct jm_server_spec *spec,
                     struct jm_server **out, struct jm_error *err)
{
    struct jm_server *server = calloc(1, sizeof *server);
    if (!server) {
        close(spec->socket);
        return jm_fail(err, -ENOMEM, "no memory for the HTTP server");
    }
    server->spec = *spec;
    server->loop = loop;
    server->sweep_ns = JM_NEVER;
    server->netlink_fd = -1;
    TAILQ_INIT(&server->connections);
    int rc = start(server, err);
    if (rc < 0)
        jm_server_destroy(server);
    else
        *out = server;
    return rc;
}

/* The library cannot stop while a connection is suspended. */
static void free_once_answered(struct jm_server *server)
{
    if (server->mhd && !TAILQ_EMPTY(&server->connections))
        run_a_turn(server);
    if (server->suspended > 0)
        return;
    if (server->mhd)
        jm_mhd.MHD_stop_daemon(server->mhd);
    if (server->empty_response)
        jm_mhd.MHD_destroy_response(server->empty_response);
    if (server->netlink_fd >= 0)
        close(server->netlink_fd);
    free(server);
}

void jm_server_resume(struct jm_connection *connection)
{
    struct jm_server *server = connection->server;
    jm_mhd.MHD_resume_connection(connection->mhd);
    server->suspended--;
    if (server->stopping)
        free_once_answered(server);
    else
        jm_timer_set(server->run_timer, 0); /* Resuming does not make its descriptor readable. */
}

void jm_server_destroy(struct jm_server *server)
{
    static const struct jm_server_policy last_policy = {.max_json_depth = 1};
    if (!server)
        return;
    server->stopping = true;
    server->spec.policy = &last_policy;
    jm_watch_destroy(server->readable);
    jm_watch_destroy(server->run_timer);
    jm_watch_destroy(server->sweep_timer);
    jm_drain_end_all(server);
    free_once_answered(server);
}

void jm_server_trim(struct jm_server *server)
{
    if (server->peak_connections < 2 * server->counts.connections + CROWD)
        return;
    malloc_trim(0);
    server->peak_connections = server->counts.connections;
}

const struct jm_server_counts *jm_server_counts(const struct jm_server *server)
{
    return &server->counts;
}
