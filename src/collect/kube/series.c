/* The counts by namespace and kind, and all of the cluster's series. */
#include <math.h>
#include <stdlib.h>

#include "collect/kube/state.h"

/* Namespaces come and go, and their series must too. */
#define UNUSED_TALLY_SECONDS 86400.0

static size_t key_size(const char *namespace, const char *kind)
{
    return strlen(namespace) + strlen(kind) + 2;
}

struct jm_kube_tally *jm_kube_tally(struct jm_kube *kube, const char *namespace, const char *kind,
                                    double now)
{
    size_t size = key_size(namespace, kind);
    struct jm_kube_tally *made = calloc(1, sizeof *made + size);
    if (!made)
        return NULL;
    made->kind = memcpy(stpcpy(made->namespace, namespace) + 1, kind, strlen(kind) + 1);
    struct jm_kube_tally *tally = jm_map_get(&kube->tally_index, made->namespace, size);
    if (tally || jm_map_put(&kube->tally_index, made->namespace, size, made) < 0) {
        free(made);
    } else {
        tally = made;
        LIST_INSERT_HEAD(&kube->tallies, tally, link);
    }
    if (tally)
        tally->used_time = now;
    return tally;
}

void jm_kube_count(const struct jm_kube *kube, const struct jm_kube_news *news,
                   struct jm_kube_tally *tally, enum jm_kube_counter counter, double amount)
{
    if (news->term == kube->term)
        tally->counts[counter] += amount;
}

void jm_kube_tallies_expire(struct jm_kube *kube, double now)
{
    for (struct jm_kube_tally *tally = LIST_FIRST(&kube->tallies), *next; tally; tally = next) {
        next = LIST_NEXT(tally, link);
        if (tally->jobs > 0)
            tally->used_time = now;
        if (!(now - tally->used_time > UNUSED_TALLY_SECONDS))
            continue;
        LIST_REMOVE(tally, link);
        jm_map_remove(&kube->tally_index, tally->namespace,
                      key_size(tally->namespace, tally->kind));
        free(tally);
    }
}

struct writer {
    struct jm_series_set *into;
    struct jm_buffer labels, key;
    bool is_current;
    double now;
};

/* Give them sorted by name. */
static void label(struct writer *writer, const char *name, const char *value)
{
    jm_buffer_printf(&writer->labels, "%s%s=\"", writer->labels.size ? "," : "", name);
    jm_add_label_value(&writer->labels, value);
    jm_buffer_add_char(&writer->labels, '"');
}

static void put(struct writer *writer, enum jm_series_kind kind, const char *name, const char *help,
                double value)
{
    if (isnan(value) || (kind == JM_GAUGE && !writer->is_current))
        return;
    jm_buffer_truncate(&writer->key, 0);
    jm_buffer_printf(&writer->key, "%s{%s}", name, jm_buffer_text(&writer->labels));
    struct jm_series *series = writer->key.failed || writer->labels.failed
                                   ? NULL
                                   : jm_series_get(writer->into, kind, writer->key.data, help);
    if (series && kind == JM_COUNTER)
        series->total = value;
    else if (series)
        jm_gauge_observe(&series->gauge, value, writer->now);
}

static void put_tally(struct writer *writer, const struct jm_kube_tally *tally)
{
    jm_buffer_truncate(&writer->labels, 0);
    label(writer, "kind", tally->kind);
    label(writer, "namespace", tally->namespace);
#define X(name, help) put(writer, JM_COUNTER, #name "_total", help, tally->counts[JM_COUNT_##name]);
    JM_KUBE_COUNTERS(X)
#undef X
    put(writer, JM_GAUGE, "pending_jobs_total", "Jobs that have neither run nor ended",
        tally->pending);
}

static void put_job(struct writer *writer, const struct jm_kube_job_view *job)
{
    const struct jm_watched *watched = &job->watched;
    jm_buffer_truncate(&writer->labels, 0);
    label(writer, "jobid", job->id);
    label(writer, "kind", watched->kind);
    label(writer, "name", job->name);
    label(writer, "namespace", job->namespace);
    put(writer, JM_GAUGE, "scheduling_goodput",
        "Share of the time since the job's creation with all its pods ready",
        jm_watched_share(watched, watched->ready_seconds));
    put(writer, JM_GAUGE, "proxy_runtime_goodput",
        "Share of the time since the job's creation with all its GPUs in use",
        jm_watched_share(watched, watched->accelerated_seconds));
    put(writer, JM_GAUGE, "jobmeter_kubernetes_job_ready", "Whether all the job's pods are ready",
        watched->ready);
    put(writer, JM_GAUGE, "jobmeter_kubernetes_job_pending_seconds",
        "Time for which the job has waited for pods", jm_watched_pending_seconds(watched));
    put(writer, JM_GAUGE, "jobmeter_kubernetes_job_interruptions",
        "The job's attempts that were cut short", jm_watched_interruptions(watched));
}

static void put_pool(struct writer *writer, const struct jm_kube_pool_view *pool)
{
    static const char *const losses[] = {
#define X(name) #name,
        JM_KUBE_LOSSES(X)
#undef X
    };
    jm_buffer_truncate(&writer->labels, 0);
    label(writer, "node_pool", pool->name);
    put(writer, JM_GAUGE, "jobmeter_node_pool_nodes", "Nodes in the pool", pool->nodes);
    put(writer, JM_GAUGE, "jobmeter_node_pool_ready_nodes", "Nodes in the pool that are ready",
        pool->ready_nodes);
    put(writer, JM_GAUGE, "jobmeter_node_pool_available", "Whether all the pool's nodes are ready",
        pool->available);
    put(writer, JM_GAUGE, "jobmeter_node_pool_availability_ratio",
        "Share of the watched time with all the pool's nodes ready", pool->availability);
    put(writer, JM_COUNTER, "jobmeter_node_pool_recoveries_total",
        "Times that the pool became available after an interruption", pool->recoveries);
    put(writer, JM_COUNTER, "jobmeter_node_pool_recovery_seconds_total",
        "Time that those recoveries took", pool->recovery_seconds);
    size_t size = writer->labels.size;
    for (size_t i = 0; i < JM_LOSS_COUNT; i++) {
        jm_buffer_truncate(&writer->labels, size);
        label(writer, "reason", losses[i]);
        put(writer, JM_COUNTER, "jobmeter_node_pool_interruptions_total",
            "Ready nodes that the pool lost", pool->interruptions[i]);
    }
}

void jm_kube_add_series(struct jm_kube *kube, bool is_current, double now,
                        struct jm_series_set *into)
{
    if (!kube->term)
        return;
    struct writer writer = {.into = into, .is_current = is_current, .now = now};
    struct jm_kube_tally *tally;
    LIST_FOREACH(tally, &kube->tallies, link)
    tally->pending = 0;
    for (struct jm_kube_job *job = NULL; (job = jm_kube_next_job(kube, job));) {
        struct jm_kube_job_view view = jm_kube_job_view(job, now);
        job->tally->pending += !job->has_run && !job->ending;
        if (view.exists && view.watched.stay_count > 0)
            put_job(&writer, &view);
    }
    LIST_FOREACH(tally, &kube->tallies, link)
    put_tally(&writer, tally);
    struct jm_kube_pool_view pool;
    for (size_t i = 0; jm_kube_pool(kube, i, now, &pool); i++)
        put_pool(&writer, &pool);
    jm_buffer_free(&writer.labels);
    jm_buffer_free(&writer.key);
}
