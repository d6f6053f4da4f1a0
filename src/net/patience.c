/* Deadlines for clients. One timer serves them all, and a request only stores a number. */
#include <sys/param.h>

#include "base/clock.h"
#include "net/connection.h"

#define SWEEP_SPACING_NS (100 * JM_NS_PER_MS)
#define IDLE_GRACE_NS (250 * JM_NS_PER_MS)

static void sweep_by(struct jm_server *server, int64_t when_ns)
{
    if (when_ns >= server->sweep_ns || server->stopping)
        return;
    server->sweep_ns = when_ns;
    jm_timer_set(server->sweep_timer, MAX(when_ns - server->now_ns, SWEEP_SPACING_NS));
}

void jm_connection_allow(struct jm_connection *connection, int64_t patience_ns)
{
    connection->deadline_ns = connection->server->now_ns + patience_ns;
    sweep_by(connection->server, connection->deadline_ns);
}

void jm_connection_progress(struct jm_connection *connection, size_t bytes)
{
    const struct jm_server *server = connection->server;
    int64_t earned_ns = (int64_t)bytes * (JM_NS_PER_SECOND / JM_MIN_CLIENT_RATE);
    connection->deadline_ns = MIN(connection->deadline_ns + earned_ns,
                                  server->now_ns + server->spec.policy->client_timeout_ns);
}

static void drop(struct jm_connection *connection, enum jm_limit limit)
{
    if (connection->stage == JM_STAGE_HEADERS || connection->stage == JM_STAGE_BODY)
        jm_interrupt_past_limit(connection, limit);
    else if (connection->stage == JM_STAGE_SENDING || !connection->used)
        connection->server->counts.refused[limit]++;
    connection->stage = JM_STAGE_DROPPED;
    connection->deadline_ns = JM_NEVER;
    /* The library sees a hang-up, and closes it. */
    shutdown(jm_mhd_socket(connection->mhd), SHUT_RDWR);
}

static bool has_unread_bytes(const struct jm_connection *connection)
{
    char byte;
    return recv(jm_mhd_socket(connection->mhd), &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

bool jm_server_make_room(struct jm_server *server)
{
    for (struct jm_connection *connection = TAILQ_FIRST(&server->connections);
         connection && server->now_ns - connection->idle_ns > IDLE_GRACE_NS;
         connection = TAILQ_NEXT(connection, link)) {
        if (connection->stage <= JM_STAGE_HEADERS && !connection->surplus &&
            !has_unread_bytes(connection)) {
            drop(connection, JM_LIMIT_CONNECTIONS);
            return true;
        }
    }
    return false;
}

void jm_server_sweep(void *context)
{
    struct jm_server *server = context;
    server->now_ns = jm_monotonic_ns();
    /* If the daemon itself was stopped or held up, the clients are not to blame. */
    int64_t held_up_ns = server->now_ns - server->sweep_ns;
    int64_t earliest_ns = server->sweep_ns = JM_NEVER;
    for (struct jm_connection *connection = TAILQ_FIRST(&server->connections); connection;
         connection = TAILQ_NEXT(connection, link)) {
        if (connection->deadline_ns <= server->now_ns && held_up_ns > JM_NS_PER_SECOND)
            connection->deadline_ns = server->now_ns + JM_NS_PER_SECOND;
        else if (connection->deadline_ns <= server->now_ns)
            drop(connection, JM_LIMIT_CLIENT_TIMEOUT);
        earliest_ns = MIN(earliest_ns, connection->deadline_ns);
    }
    sweep_by(server, earliest_ns);
}
