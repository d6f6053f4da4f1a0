/* The time in which all of a job's GPUs are in use. The API server cannot tell, so this reads what
 * the nodes' daemons say of pods, and what `run` says of jobs. */
#include <math.h>

#include "agent/daemon/gpus.h"
#include "agent/daemon/kubernetes/state.h"
#include "agent/daemon/tree/roll.h"
#include "base/text.h"
#include "collect/pod_series.h"
#include "metrics/key.h"
#include "tree/sums.h"

#define IN_USE_RATIO 0.1
#define SAMPLE_SECONDS 1.0
/* The nodes' views come only every 10 s, and reading a thousand of them takes a while. */
#define SAMPLE_SECONDS_PER_NODE 0.01
#define STALE_SECONDS (3.0 * JM_NODE_NOTE_SECONDS)

struct sampling {
    struct jm_kube *cluster;
    struct jm_buffer label;
    double now;
};

static void note_use(struct jm_kube_job *job, double use, double now)
{
    struct jm_kube_job_notes *notes = jm_kube_job_notes(job);
    notes->least_use = notes->use_time == now ? fmin(notes->least_use, use) : use;
    notes->use_time = now;
}

static bool is_gauge(const struct jm_series *series, const char *start)
{
    return series->kind == JM_GAUGE && series->gauge.count > 0 &&
           jm_starts_with(series->key, start);
}

static int take_pod(void *context, const char *job_id, const struct jm_series *series)
{
    (void)job_id;
    struct sampling *sampling = context;
    const char *uid = is_gauge(series, JM_SERIES_POD_GPU "{")
                          ? jm_key_label(series->key, "pod_uid", &sampling->label)
                          : NULL;
    struct jm_kube_job *job = uid ? jm_kube_job_of_pod(sampling->cluster, uid) : NULL;
    if (job)
        note_use(job, series->gauge.last, sampling->now);
    return 0;
}

static void take_nodes(struct jm_daemon *daemon, struct sampling *sampling)
{
    const struct jm_topology *topology = jm_tree_topology(daemon->tree);
    for (size_t i = 0; topology && i < jm_topology_count(topology); i++) {
        const struct jm_node_entry *entry = jm_topology_at(topology, i)->user;
        if (entry && entry->series.size > 0 && sampling->now - entry->note_time < STALE_SECONDS)
            jm_sums_read((struct jm_span){entry->series.data, entry->series.size}, take_pod,
                         sampling);
    }
    struct jm_series_set own = {0};
    if (jm_gpus_sample(daemon->gpus))
        jm_views_add_node(daemon->views, &own);
    for (size_t i = 0; i < own.count; i++)
        take_pod(sampling, NULL, own.items[i]);
    jm_series_set_free(&own);
}

/* A GPU that the job has let go of keeps its last value, so only the freshest count. */
static void take_run(struct jm_views *views, struct jm_kube_job *job, const char *id, double now)
{
    static const char name[] = JM_SERIES_JOB_GPU "utilization_ratio{";
    const struct jm_job_view *view = jm_views_job(views, id);
    struct jm_series_set set = {0};
    if (view && view->running)
        jm_views_add_job(views, id, JM_SHARE_ALL, &set);
    for (size_t i = 0; i < set.count; i++)
        if (is_gauge(set.items[i], name) && now - set.items[i]->gauge.last_time < STALE_SECONDS)
            note_use(job, set.items[i]->gauge.last, now);
    jm_series_set_free(&set);
}

void jm_kube_sample_accelerators(struct jm_kubernetes *watcher, double now)
{
    const struct jm_topology *topology = jm_tree_topology(watcher->daemon->tree);
    double nodes = topology ? (double)jm_topology_count(topology) : 0;
    double seconds = now - watcher->sample_time;
    if (fabs(seconds) <
        fmin(fmax(SAMPLE_SECONDS, nodes * SAMPLE_SECONDS_PER_NODE), JM_NODE_NOTE_SECONDS))
        return;
    watcher->sample_time = now;
    struct sampling sampling = {watcher->cluster, .now = now};
    take_nodes(watcher->daemon, &sampling);
    jm_buffer_free(&sampling.label);
    for (struct jm_kube_job *job = NULL; (job = jm_kube_next_job(watcher->cluster, job));) {
        const struct jm_kube_job_notes *notes = jm_kube_job_notes(job);
        struct jm_kube_job_view view = jm_kube_job_view(job, now);
        if (notes->use_time != now && !jm_watched_has_ended(&view.watched))
            take_run(watcher->daemon->views, job, view.id, now);
        bool counts = notes->least_use > IN_USE_RATIO && seconds > 0 && seconds < STALE_SECONDS;
        if (notes->use_time == now)
            jm_kube_job_add_use(job, counts ? seconds : 0);
    }
}
