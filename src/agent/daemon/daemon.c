#include "agent/daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "job/identity.h"
#include "job/paths.h"
#include "loop/log.h"

#define DATABASE_TASKS_MAX 1024
#define MODEL_TASKS_MAX 64
#define GRACE_NS (2 * JM_NS_PER_SECOND)
#define GRACE_STEP_NS (20 * JM_NS_PER_MS)
#define PATIENCE_NS (10 * JM_NS_PER_SECOND)

static const struct jm_service *const services[] = {
#define X(name) &jm_service_##name,
    JM_SERVICES(X)
#undef X
};

struct runner {
    struct jm_daemon daemon; /* First, so that a pointer to it is one to the runner. */
    size_t started;          /* Services, counting one that failed to. */
    int lock;
    struct jm_watch *clock, *stop_timer, *signals[3];
    int64_t next_tick_ns, stop_ns;
};

static int check_name(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    size_t length = strlen(value->text);
    return length > 0 && length < JM_NODE_NAME_SIZE
               ? 0
               : jm_fail(err, -EINVAL, "a name has 1 to %d bytes", JM_NODE_NAME_SIZE - 1);
}

static const struct jm_setting own_settings[] = {
    {"name", JM_SETTING_TEXT, "NODE", NULL, "this node's name (default: the host name)",
     .fixed = true, .check = check_name},
    {"period", JM_SETTING_DURATION, "SECONDS", "0.5", "how often to measure", 0.01, 3600,
     .fixed = true},
    {"state-dir", JM_SETTING_TEXT, "DIR", .fixed = true},
    {0},
};

const struct jm_setting *const *jm_daemon_settings(void)
{
    static const struct jm_setting *lists[JM_COUNT(services) + 2] = {own_settings};
    size_t count = 1;
    /* The listener's come last in the services, and first in what users look for. */
    for (size_t i = JM_COUNT(services); i-- > 0;)
        if (services[i]->settings)
            lists[count++] = services[i]->settings;
        else if (services[i]->make_settings)
            lists[count++] = services[i]->make_settings();
    return lists;
}

void jm_daemon_describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    for (size_t i = 0; i < JM_COUNT(services); i++)
        if (services[i]->describe)
            services[i]->describe(daemon, into);
}

static void on_tick(void *context)
{
    struct runner *runner = context;
    struct jm_daemon *daemon = &runner->daemon;
    int64_t start_ns = jm_monotonic_ns(), period_ns = llround(daemon->period_seconds * 1e9);
    double now = jm_unix_seconds();
    for (size_t i = 0; i < JM_COUNT(services); i++)
        if (services[i]->tick)
            services[i]->tick(daemon, now);
    int64_t end_ns = jm_monotonic_ns();
    daemon->tick_seconds += (double)(end_ns - start_ns) / 1e9;
    /* Ticks that were missed are not made up for, so requests always get a turn. */
    runner->next_tick_ns += period_ns;
    if (runner->next_tick_ns < end_ns) {
        runner->next_tick_ns = end_ns + period_ns;
        daemon->late_ticks++;
    }
    jm_timer_set(runner->clock, runner->next_tick_ns - end_ns);
}

void jm_daemon_shift_ticks(struct jm_daemon *daemon, int64_t delay_ns)
{
    struct runner *runner = (struct runner *)daemon;
    runner->next_tick_ns = jm_monotonic_ns() + delay_ns;
    jm_timer_set(runner->clock, delay_ns);
}

static void on_reload(void *context)
{
    struct jm_daemon *daemon = context;
    struct jm_config *old = daemon->config;
    struct jm_error err;
    daemon->reload_failed = jm_config_load(daemon->config_source, old, &daemon->config, &err) < 0;
    if (daemon->reload_failed) {
        jm_log("%s; kept the old settings", err.message);
        return;
    }
    for (size_t i = 0; i < JM_COUNT(services); i++) {
        if (services[i]->reload && services[i]->reload(daemon, &err) < 0) {
            jm_log("%s", err.message);
            daemon->reload_failed = true;
        }
    }
    jm_config_destroy(old);
    jm_log("reloaded the settings%s", daemon->reload_failed ? ", but for those" : "");
}

static void on_stop(void *context)
{
    struct runner *runner = context;
    int64_t now_ns = jm_monotonic_ns();
    if (runner->stop_ns == 0)
        runner->stop_ns = now_ns + GRACE_NS;
    bool ready = true;
    for (size_t i = 0; i < JM_COUNT(services) && now_ns < runner->stop_ns; i++)
        ready &= !services[i]->may_stop || services[i]->may_stop(&runner->daemon);
    if (ready)
        jm_loop_stop(runner->daemon.loop);
    else
        jm_timer_set(runner->stop_timer, GRACE_STEP_NS);
}

static int take_name(struct jm_daemon *daemon)
{
    char *name = NULL;
    const char *given = jm_config_text(daemon->config, "name");
    if (!given && jm_node_name(&name, environ) < 0)
        return -ENOMEM;
    jm_copy_text(daemon->name, sizeof daemon->name, given ? given : name);
    free(name);
    return 0;
}

/* `jobmeter nodes` holds the lock for an instant. Some cluster file systems are mounted without
 * locks; that is no reason not to start. */
static bool is_taken(int lock)
{
    for (int try = 0; try < 5; try++, usleep(20000))
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return false;
    return true;
}

static int claim_node_dir(struct runner *runner, struct jm_error *err)
{
    struct jm_daemon *daemon = &runner->daemon;
    int rc = jm_state_dir(jm_config_text(daemon->config, "state-dir"), daemon->state_dir,
                          sizeof daemon->state_dir, err);
    if (rc < 0)
        return rc;
    struct jm_buffer folder = {0};
    char path[PATH_MAX];
    jm_add_file_name(&folder, daemon->name, JM_FOLDER_NAME_MAX);
    rc = jm_path(daemon->node_dir, sizeof daemon->node_dir, "%s/nodes/%s", daemon->state_dir,
                 jm_buffer_text(&folder));
    jm_buffer_free(&folder);
    if (rc < 0 || (rc = jm_path(path, sizeof path, "%s/lock", daemon->node_dir)) < 0)
        return jm_fail(err, rc, "the state folder's path is too long");
    if ((rc = jm_make_dirs(daemon->node_dir, 0700, err)) < 0)
        return rc;
    if ((runner->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) < 0)
        return jm_fail_errno(err, "cannot open %s", path);
    if (is_taken(runner->lock))
        return jm_fail(err, -EBUSY,
                       "another daemon uses %s; give this one its own --name or --state-dir, "
                       "--listen and JOBMETER_RUNTIME_DIR",
                       daemon->node_dir);
    return 0;
}

static int make_shared_parts(struct runner *runner)
{
    struct jm_daemon *daemon = &runner->daemon;
    struct jm_loop *loop = daemon->loop;
    bool made =
        jm_queue_create(loop, "database", DATABASE_TASKS_MAX, &daemon->database_queue) == 0 &&
        jm_queue_create(loop, "models", MODEL_TASKS_MAX, &daemon->model_queue) == 0 &&
        jm_http_client_create(loop, &daemon->client) == 0 &&
        (runner->clock = jm_watch_timer(loop, on_tick, runner)) &&
        (runner->stop_timer = jm_watch_timer(loop, on_stop, runner)) &&
        (runner->signals[0] = jm_watch_signal(loop, SIGTERM, on_stop, runner)) &&
        (runner->signals[1] = jm_watch_signal(loop, SIGINT, on_stop, runner)) &&
        (runner->signals[2] = jm_watch_signal(loop, SIGHUP, on_reload, daemon));
    return made ? 0 : -ENOMEM;
}

static int start(struct runner *runner, struct jm_error *err)
{
    struct jm_daemon *daemon = &runner->daemon;
    jm_error_set(err, "no memory to start");
    int rc = jm_config_load(daemon->config_source, NULL, &daemon->config, err);
    if (rc < 0 || (rc = take_name(daemon)) < 0 || (rc = claim_node_dir(runner, err)) < 0 ||
        (rc = jm_loop_create(&daemon->loop, err)) < 0 || (rc = make_shared_parts(runner)) < 0)
        return rc;
    daemon->period_seconds = jm_config_number(daemon->config, "period");
    while (rc >= 0 && runner->started < JM_COUNT(services)) {
        const struct jm_service *service = services[runner->started++];
        rc = service->start ? service->start(daemon, err) : 0;
    }
    return rc;
}

/* False if a worker is stuck, so that what it uses could not be freed. */
static bool stop(struct runner *runner)
{
    struct jm_daemon *daemon = &runner->daemon;
    if (!jm_queue_drain_all(PATIENCE_NS))
        return false;
    while (runner->started > 0) {
        const struct jm_service *service = services[--runner->started];
        if (service->stop && !service->stop(daemon))
            return false;
    }
    if (!jm_queue_destroy(daemon->model_queue) || !jm_queue_destroy(daemon->database_queue))
        return false;
    jm_http_client_destroy(daemon->client);
    jm_watch_destroy(runner->clock);
    jm_watch_destroy(runner->stop_timer);
    for (size_t i = 0; i < JM_COUNT(runner->signals); i++)
        jm_watch_destroy(runner->signals[i]);
    jm_loop_destroy(daemon->loop);
    jm_config_destroy(daemon->config);
    if (runner->lock >= 0)
        close(runner->lock);
    return true;
}

int jm_daemon_run(const struct jm_config_source *source, const struct jm_route *const *routes,
                  struct jm_error *err)
{
    /* A closed socket or a file at its size limit is an error to handle, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Workers mostly free what the loop allocated, and an arena for each would only hold memory. */
    mallopt(M_ARENA_MAX, 1);
    static struct runner runner; /* A stuck worker may use it until the process exits. */
    runner = (struct runner){
        .daemon = {.config_source = source, .routes = routes, .start_time = jm_unix_seconds()},
        .lock = -1,
    };
    int rc = start(&runner, err);
    if (rc >= 0) {
        runner.next_tick_ns = jm_monotonic_ns();
        on_tick(&runner);
        jm_loop_run(runner.daemon.loop);
        for (size_t i = JM_COUNT(services); i-- > 0;)
            if (services[i]->flush)
                services[i]->flush(&runner.daemon);
    }
    if (!stop(&runner) && rc >= 0)
        return jm_fail(err, -ETIMEDOUT, "stopped without waiting for %s, which does not answer",
                       runner.daemon.state_dir);
    return rc < 0 ? rc : 0;
}
