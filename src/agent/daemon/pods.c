/* The Kubernetes pods of this node: their GPUs, and cAdvisor's series if those are asked for. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "agent/daemon/gpus.h"
#include "agent/daemon/views.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/compat/cadvisor.h"

/* On a node where the last look found no pod, and only its GPUs make the daemon look. */
#define REST_SECONDS 15.0
/* A look that hangs for this many periods leaves nothing to show. */
#define STALE_PERIODS 10

struct jm_pods {
    struct jm_daemon *daemon;
    struct jm_feed feed;
    struct jm_queue *queue;
    char cgroup_root[PATH_MAX], proc_root[PATH_MAX], host_root[PATH_MAX];
    bool cadvisor_names, looking;
    double period_seconds;
    int64_t looked_ns;
    struct jm_containers shown;
    struct jm_containers found; /* The worker's while `looking`. */
};

static const struct jm_setting settings[] = {
    {"pod-series", JM_SETTING_SWITCH, .help = "add this node's pods under cAdvisor's names"},
    {"pod-period", JM_SETTING_DURATION, NULL, "5s", "how often to read the pods", .min = 0.01},
    {"host-root", JM_SETTING_TEXT, "DIR", "/", "the folder above the kubelet's var/log and var/lib",
     .fixed = true},
    {0},
};

static void look(void *context)
{
    struct jm_pods *pods = context;
    struct jm_pod_roots roots = {pods->cgroup_root, pods->proc_root, pods->host_root};
    if (jm_containers_read(&roots, &pods->found) < 0)
        jm_containers_free(&pods->found);
}

static void on_looked(void *context)
{
    struct jm_pods *pods = context;
    jm_containers_free(&pods->shown);
    pods->shown = pods->found;
    pods->found = (struct jm_containers){0};
    pods->looked_ns = jm_monotonic_ns();
    pods->looking = false;
}

static double age_seconds(const struct jm_pods *pods)
{
    return (double)(jm_monotonic_ns() - pods->looked_ns) / 1e9;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    struct jm_pods *pods = daemon->pods;
    if (pods->looking || (!pods->cadvisor_names && !jm_gpus_are_watched(daemon->gpus)))
        return;
    double rest =
        pods->shown.count > 0 || pods->cadvisor_names ? pods->period_seconds : REST_SECONDS;
    if (pods->looked_ns == 0 || age_seconds(pods) >= rest)
        pods->looking = jm_queue_submit(pods->queue, look, on_looked, pods) == 0;
}

static int add_node(void *context, struct jm_series_set *into)
{
    const struct jm_pods *pods = context;
    const struct jm_gpu_sample *gpus = jm_gpus_sample(pods->daemon->gpus);
    if (age_seconds(pods) > REST_SECONDS + STALE_PERIODS * pods->period_seconds)
        return 0;
    int rc = gpus ? jm_pod_gpus_add(&pods->shown, gpus, into) : 0;
    return rc == 0 && pods->cadvisor_names
               ? jm_cadvisor_add(&pods->shown, gpus, jm_unix_seconds(), into)
               : rc;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    (void)err;
    daemon->pods->cadvisor_names = jm_config_switch(daemon->config, "pod-series");
    daemon->pods->period_seconds = jm_config_number(daemon->config, "pod-period");
    return 0;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_pods *pods = daemon->pods = calloc(1, sizeof *pods);
    if (!pods)
        return -ENOMEM;
    pods->daemon = daemon;
    pods->feed = (struct jm_feed){.add_node = add_node, .context = pods};
    jm_copy_text(pods->cgroup_root, PATH_MAX, jm_config_text(daemon->config, "cgroup-root"));
    jm_copy_text(pods->proc_root, PATH_MAX, jm_config_text(daemon->config, "proc-root"));
    jm_copy_text(pods->host_root, PATH_MAX, jm_config_text(daemon->config, "host-root"));
    int rc = jm_queue_create(daemon->loop, "pods", 1, &pods->queue);
    if (rc == 0)
        rc = jm_views_add_feed(daemon->views, &pods->feed);
    return rc < 0 ? rc : reload(daemon, err);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_pods *pods = daemon->pods;
    if (!pods)
        return true;
    if (!jm_queue_destroy(pods->queue))
        return false;
    jm_containers_free(&pods->shown);
    free(pods);
    return true;
}

const struct jm_service jm_service_pods = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .stop = stop,
};
