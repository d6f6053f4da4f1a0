#include "agent/daemon/kubernetes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/json.h"

#define TICK_SECONDS_MIN 0.2
#define STARTING_SECONDS_MAX 5.0
#define FLUSH_PATIENCE_NS (10 * JM_NS_PER_SECOND)

static const char *const stream_states[] = {
    [JM_STREAM_STARTING] = "starting", [JM_STREAM_WATCHING] = "watching",
    [JM_STREAM_ABSENT] = "absent",     [JM_STREAM_FORBIDDEN] = "forbidden",
    [JM_STREAM_FAILING] = "failing",
};

struct jm_kube *jm_kubernetes_cluster(struct jm_kubernetes *watcher)
{
    return watcher->cluster;
}

bool jm_kubernetes_is_starting(const struct jm_kubernetes *watcher)
{
    return !jm_kube_streams_are_settled(watcher) && !*watcher->session.trouble.message &&
           fabs(jm_unix_seconds() - watcher->daemon->start_time) < STARTING_SECONDS_MAX;
}

static bool is_leader(const struct jm_kubernetes *watcher)
{
    return jm_kube_leads(watcher) && jm_kube_streams_are_settled(watcher);
}

static void put_trouble(struct json_object *troubles, const struct jm_error *trouble)
{
    if (*trouble->message)
        jm_json_put_text(troubles, NULL, trouble->message);
}

void jm_kubernetes_put_state(struct jm_kubernetes *watcher, struct json_object *value)
{
    jm_json_put(value, "leader", json_object_new_boolean(is_leader(watcher)));
    jm_json_put(value, "synced", json_object_new_boolean(jm_kube_streams_are_settled(watcher)));
    struct json_object *resources = jm_json_put_array(value, "resources");
    struct json_object *troubles = jm_json_put_array(value, "troubles");
    put_trouble(troubles, &watcher->session.trouble);
    put_trouble(troubles, &watcher->lease.trouble);
    for (size_t i = 0; i < watcher->schema.resources.count; i++) {
        const struct jm_kube_stream *stream = &watcher->streams[i];
        struct json_object *resource = jm_json_put_object(resources, NULL);
        struct jm_buffer name = {0};
        jm_kube_stream_name(stream, &name);
        jm_json_put_text(resource, "name", jm_buffer_text(&name));
        jm_json_put_text(resource, "state", stream_states[stream->state]);
        put_trouble(troubles, &stream->trouble);
        jm_buffer_free(&name);
    }
}

static void describe_stream(const struct jm_kube_stream *stream, const char *name, const char *help,
                            double value, struct jm_series_set *into)
{
    struct jm_buffer key = {0};
    jm_buffer_printf(&key, "jobmeter_daemon_kubernetes_%s{resource=\"", name);
    jm_kube_stream_name(stream, &key);
    jm_buffer_add(&key, "\"}");
    if (!key.failed)
        jm_describe(into, key.data, help, value);
    jm_buffer_free(&key);
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    struct jm_kubernetes *watcher = daemon->kubernetes;
    if (!watcher)
        return;
    jm_describe(into, "common_operator_is_leader", "Whether this replica is the one that counts",
                is_leader(watcher));
    for (size_t i = 0; i < watcher->schema.resources.count; i++) {
        const struct jm_kube_stream *stream = &watcher->streams[i];
        if (stream->state == JM_STREAM_ABSENT)
            continue;
        describe_stream(stream, "watching", "Whether a resource that is installed is being watched",
                        watcher->is_streaming && stream->state == JM_STREAM_WATCHING, into);
        describe_stream(stream, "lists_total", "Times that a resource was listed in full",
                        stream->lists, into);
    }
    jm_kube_add_series(watcher->cluster, jm_kube_leads(watcher), jm_unix_seconds(), into);
}

static void tick(struct jm_daemon *daemon, double now)
{
    struct jm_kubernetes *watcher = daemon->kubernetes;
    if (!watcher || fabs(now - watcher->tick_time) < TICK_SECONDS_MIN)
        return;
    watcher->tick_time = now;
    jm_kube_session_tick(&watcher->session);
    if (!jm_kube_streams_may_go(watcher))
        return;
    jm_kube_tick(watcher->cluster, now);
    jm_kube_sample_accelerators(watcher, now);
    jm_kube_save(watcher, now, false);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    const struct jm_config *config = daemon->config;
    if (!jm_config_text(config, "kubeconfig") && !jm_config_switch(config, "kubernetes"))
        return 0;
    struct jm_kubernetes *watcher = daemon->kubernetes = calloc(1, sizeof *watcher);
    if (!watcher)
        return jm_fail(err, -ENOMEM, "no memory to watch Kubernetes");
    watcher->daemon = daemon;
    watcher->schema.pool_labels = &watcher->pool_labels;
    const char *namespace = jm_config_text(config, "kubernetes-namespace");
    jm_copy_text(watcher->namespace, sizeof watcher->namespace, namespace ? namespace : "");
    size_t line;
    int rc = jm_kube_resources_make(jm_config_tree(config, "kubernetes-kinds"),
                                    &watcher->schema.resources, &line, err);
    if (rc < 0 || (rc = jm_kube_session_open(watcher, err)) < 0)
        return rc;
    if (jm_yaml_copy(&watcher->pool_labels, jm_config_tree(config, "node-pool-label")) < 0 ||
        !(watcher->cluster = jm_kube_create(&watcher->schema)) ||
        jm_kube_streams_create(watcher) < 0 ||
        jm_queue_create(daemon->loop, "kubernetes", 2, &watcher->archive_queue) < 0)
        return jm_fail(err, -ENOMEM, "no memory to watch Kubernetes");
    return jm_kube_lease_start(watcher, err);
}

static bool may_stop(struct jm_daemon *daemon)
{
    return !daemon->kubernetes || jm_kube_lease_leave(daemon->kubernetes);
}

static void flush(struct jm_daemon *daemon)
{
    struct jm_kubernetes *watcher = daemon->kubernetes;
    if (watcher && watcher->lease.led_to_the_end &&
        jm_queue_drain(watcher->archive_queue, FLUSH_PATIENCE_NS))
        jm_kube_save(watcher, jm_unix_seconds(), true);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_kubernetes *watcher = daemon->kubernetes;
    if (!watcher)
        return true;
    if (!jm_queue_destroy(watcher->archive_queue) || !jm_kube_session_close(&watcher->session))
        return false;
    jm_kube_streams_destroy(watcher);
    jm_http_cancel(watcher->lease.call);
    jm_watch_destroy(watcher->lease.timer);
    jm_kube_destroy(watcher->cluster);
    jm_yaml_free(&watcher->pool_labels);
    free(watcher->schema.resources.items);
    free(watcher);
    return true;
}

static int check_kinds(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    struct jm_kube_resources resources;
    int rc = jm_kube_resources_make(value, &resources, line, err);
    free(resources.items);
    return rc;
}

static int check_namespace(const char *text, struct jm_error *err)
{
    return jm_kube_is_name(text) && strlen(text) < 64
               ? 0
               : jm_fail(err, -EINVAL,
                         "give one namespace, of up to 63 letters, digits and dashes");
}

static int check_lease(const char *text, struct jm_error *err)
{
    const char *name = jm_base_name(text);
    return jm_kube_is_name(name) && strlen(name) < JM_KUBE_NAME_SIZE && name - text <= 64
               ? 0
               : jm_fail(err, -EINVAL, "give NAME, NAMESPACE/NAME or none");
}

static const struct jm_setting settings[] = {
    {"kubeconfig", JM_SETTING_TEXT, "FILE", NULL, "watch the Kubernetes cluster of this file",
     .fixed = true},
    {"kubernetes", JM_SETTING_SWITCH, .help = "watch the cluster that this pod runs in",
     .fixed = true},
    {"kubernetes-context", JM_SETTING_TEXT, "NAME", NULL,
     "the kubeconfig's context (default: its current one)", .fixed = true},
    {"kubernetes-account-dir", JM_SETTING_TEXT, "DIR",
     "/var/run/secrets/kubernetes.io/serviceaccount", "the pod's credentials", .fixed = true},
    {"kubernetes-namespace", JM_SETTING_TEXT, "NAME", NULL, "watch only this namespace",
     .fixed = true, .check_text = check_namespace},
    {"kubernetes-lease", JM_SETTING_TEXT, "NAME", "jobmeter",
     "the Lease that picks the replica that counts, or none", .fixed = true,
     .check_text = check_lease},
    {"kubernetes-lease-duration", JM_SETTING_DURATION, NULL, "15s",
     "how long a dead leader keeps it", .min = 1, .max = 3600, .fixed = true},
    {"kubernetes-kinds", JM_SETTING_TREE, .help = "more kinds of job", .fixed = true,
     .check = check_kinds},
    {"node-pool-label", JM_SETTING_LIST, "LABEL", NULL,
     "names a node's pool (default: those of the big clouds)", .fixed = true},
    {0},
};

const struct jm_service jm_service_kubernetes = {
    .settings = settings,
    .start = start,
    .tick = tick,
    .describe = describe,
    .may_stop = may_stop,
    .flush = flush,
    .stop = stop,
};
