/* Reading what a refused client still sends, so that it gets to read the refusal. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/connection.h"

#define DRAIN_NS (5 * JM_NS_PER_SECOND)

struct jm_drain {
    struct jm_server *server;
    LIST_ENTRY(jm_drain) link;
    int fd;
    struct jm_watch *readable, *timer;
};

static void end_drain(void *context)
{
    struct jm_drain *drain = context;
    LIST_REMOVE(drain, link);
    drain->server->drain_count--;
    jm_watch_destroy(drain->readable);
    jm_watch_destroy(drain->timer);
    if (drain->fd >= 0)
        close(drain->fd);
    free(drain);
}

static void discard(void *context)
{
    struct jm_drain *drain = context;
    /* With MSG_TRUNC the kernel copies nothing, so these pages are never touched. */
    static char nowhere[256 << 10];
    ssize_t size = recv(drain->fd, nowhere, sizeof nowhere, MSG_TRUNC | MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        end_drain(drain);
}

void jm_drain_start(struct jm_server *server, int fd)
{
    struct jm_drain *drain =
        server->drain_count < JM_SPARE_CONNECTIONS / 2 ? calloc(1, sizeof *drain) : NULL;
    if (!drain)
        return;
    drain->server = server;
    LIST_INSERT_HEAD(&server->drains, drain, link);
    server->drain_count++;
    drain->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (drain->fd < 0 || shutdown(fd, SHUT_WR) < 0 ||
        !(drain->readable = jm_watch_readable(server->loop, drain->fd, discard, drain)) ||
        !(drain->timer = jm_watch_timer(server->loop, end_drain, drain)))
        end_drain(drain);
    else
        jm_timer_set(drain->timer, DRAIN_NS);
}

void jm_drain_end_all(struct jm_server *server)
{
    for (struct jm_drain *drain = LIST_FIRST(&server->drains), *next; drain; drain = next) {
        next = LIST_NEXT(drain, link);
        end_drain(drain);
    }
}
