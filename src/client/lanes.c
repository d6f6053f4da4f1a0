#include "client/lanes.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct lane {
    struct jm_lane_view view;
    uint64_t forks; /* A table from before a fork points into the parent's segments. */
    struct lane *next_free;
};

_Thread_local struct jm_lane_view jm_own_lane;

static _Thread_local struct {
    struct lane *lane;
    bool inside; /* In the client's slow path, which a signal handler or malloc may reenter. */
    pid_t forking_pid; /* Not 0 while this thread holds the lock for a fork. */
} own;

static struct {
    pthread_mutex_t lock; /* Guards all that follows. */
    struct jm_registry registry;
    struct lane *free_lanes;
    uint64_t forks;
    pthread_key_t exit_key;
    bool has_exit_key;
} client = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void become_child(void)
{
    jm_values_detach(&client.registry.writer);
    client.forks++;
    own.forking_pid = getpid();
}

/* Other libraries' fork handlers may count while this thread holds the lock, on either side. */
static bool enter(void)
{
    if (own.inside)
        return false;
    own.inside = true;
    if (!own.forking_pid)
        pthread_mutex_lock(&client.lock);
    else if (own.forking_pid != getpid())
        become_child();
    return true;
}

static void leave(void)
{
    if (!own.forking_pid)
        pthread_mutex_unlock(&client.lock);
    own.inside = false;
}

static void show_lane(struct jm_lane_view view)
{
    /* A signal handler that counts must never see the size of one table with another's cells. */
    jm_own_lane.size = 0;
    atomic_signal_fence(memory_order_seq_cst);
    jm_own_lane.cells = view.cells;
    atomic_signal_fence(memory_order_seq_cst);
    jm_own_lane.size = view.size;
}

static void before_fork(void)
{
    if (!enter())
        return;
    show_lane((struct jm_lane_view){0});
    own.forking_pid = getpid();
    own.inside = false;
}

static void after_fork_in_parent(void)
{
    if (own.forking_pid && enter()) {
        own.forking_pid = 0;
        leave();
    }
}

/* Not by comparing pids, which can be equal where the child is in a new namespace. */
static void after_fork_in_child(void)
{
    if (own.forking_pid)
        become_child();
    after_fork_in_parent();
}

/* A later destructor that counts takes a lane again, and this runs once more. */
static void release_lane(void *unused)
{
    (void)unused;
    if (!own.lane || !enter())
        return;
    show_lane((struct jm_lane_view){0});
    own.lane->next_free = client.free_lanes;
    client.free_lanes = own.lane;
    own.lane = NULL;
    leave();
}

static void set_up(void)
{
    jm_segment_remember_environment();
    client.has_exit_key = pthread_key_create(&client.exit_key, release_lane) == 0;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Also called on first use, which may come from a constructor that runs before this one. */
__attribute__((constructor)) void jm_client_set_up(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
}

static struct lane *take_lane(void)
{
    struct lane *lane = client.free_lanes;
    if (lane)
        client.free_lanes = lane->next_free;
    else
        lane = calloc(1, sizeof *lane);
    if (lane && client.has_exit_key)
        pthread_setspecific(client.exit_key, lane);
    return lane;
}

static bool widen(struct jm_lane_view *view, size_t id)
{
    size_t size = view->size ? view->size : 16;
    while (size <= id)
        size *= 2;
    void **cells = calloc(size, sizeof *cells);
    if (!cells)
        return false;
    /* Leaves the untouched pages of a large table untouched. */
    for (size_t i = 0; i < view->size; i++)
        if (view->cells[i])
            cells[i] = view->cells[i];
    show_lane((struct jm_lane_view){0});
    free(view->cells);
    *view = (struct jm_lane_view){size, cells};
    return true;
}

static void *find_cell(size_t id)
{
    if (!own.lane && !(own.lane = take_lane()))
        return NULL;
    struct lane *lane = own.lane;
    if (lane->forks != client.forks) {
        free(lane->view.cells);
        lane->view.cells = NULL;
        lane->view.size = 0;
        lane->forks = client.forks;
    }
    if (id >= lane->view.size && !widen(&lane->view, id))
        return NULL;
    if (!lane->view.cells[id])
        lane->view.cells[id] = jm_values_add_cell(&client.registry.writer,
                                                  &client.registry.series[id - 1]->written, lane);
    if (!own.forking_pid)
        show_lane(lane->view);
    return lane->view.cells[id];
}

void *jm_client_cell(size_t id)
{
    if (id < jm_own_lane.size && jm_own_lane.cells[id])
        return jm_own_lane.cells[id];
    if (id == 0 || !enter())
        return NULL;
    int saved_errno = errno;
    void *cell = NULL;
    if (id <= client.registry.count && !(cell = find_cell(id)))
        jm_values_mark_overflow(&client.registry.writer);
    leave();
    errno = saved_errno;
    return cell;
}

struct jm_client_series *jm_client_series(const struct jm_definition *wanted)
{
    int saved_errno = errno;
    struct jm_client_series *series = NULL;
    jm_client_set_up();
    if (enter()) {
        series = jm_registry_get(&client.registry, wanted);
        leave();
    }
    errno = saved_errno;
    return series;
}
