/* A Kubernetes cluster's jobs and node pools. */
#include "agent/daemon/kubernetes.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/api.h"
#include "base/array.h"
#include "base/clock.h"
#include "formats/quantity.h"
#include "report/watched.h"

#define PAGE_JOBS 100
#define PAGE_JOBS_MAX 1000

struct row {
    struct jm_kube_job *job;
    char place[24 + JM_KUBE_UID_SIZE]; /* Sorts as text, and is a page's `next`. */
};

struct query {
    const char *namespace, *kind, *state, *after;
    size_t limit;
};

static const char *given(const struct jm_request *request, const char *name)
{
    const char *text = jm_request_query(request, name);
    return text && *text ? text : NULL;
}

static int read_query(const struct jm_request *request, struct query *out, struct jm_error *err)
{
    *out = (struct query){given(request, "namespace"), given(request, "kind"),
                          given(request, "state"), given(request, "after"), PAGE_JOBS};
    double limit = PAGE_JOBS;
    const char *text = given(request, "limit");
    if (text && (jm_count_parse(text, &limit, NULL) < 0 || limit < 1))
        return jm_fail(err, -EINVAL, "limit: give a whole number of 1 or more");
    out->limit = (size_t)fmin(limit, PAGE_JOBS_MAX);
    if (out->after && !(strspn(out->after, "0123456789.") > 0 && strchr(out->after, '_')))
        return jm_fail(err, -EINVAL, "after: give the `next` of the page before");
    for (size_t i = JM_WATCHED_PENDING; i < JM_WATCHED_DELETED; i++)
        if (!out->state || strcmp(out->state, jm_watched_states[i]) == 0)
            return 0;
    return jm_fail(err, -EINVAL,
                   "state: give pending, running, restarting, suspended, completed or failed");
}

static bool fits(const char *wanted, const char *text)
{
    return !wanted || strcmp(wanted, text) == 0;
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(((const struct row *)b)->place, ((const struct row *)a)->place);
}

static void put_job(struct json_object *value, const struct jm_kube_job_view *job)
{
    jm_json_put_text(value, "id", job->id);
    jm_json_put_text(value, "namespace", job->namespace);
    jm_json_put_text(value, "name", job->name);
    jm_put_watched(value, &job->watched);
    jm_json_put_number(value, "pods", job->pods);
    jm_json_put_number(value, "ready_pods", job->ready_pods);
}

static bool put_jobs(struct json_object *value, struct jm_kube *cluster, const struct query *query,
                     double now)
{
    struct json_object *jobs = jm_json_put_array(value, "jobs");
    struct row *rows = NULL;
    size_t count = 0, first = 0;
    for (struct jm_kube_job *job = NULL; cluster && (job = jm_kube_next_job(cluster, job));) {
        struct jm_kube_job_view view = jm_kube_job_view(job, now);
        if (!view.exists || view.watched.stay_count == 0 ||
            view.watched.state == JM_WATCHED_DELETED || !fits(query->namespace, view.namespace) ||
            !fits(query->kind, view.watched.kind) ||
            !fits(query->state, jm_watched_states[view.watched.state]))
            continue;
        struct row *row = JM_ARRAY_PUSH(rows, count);
        if (!row) {
            free(rows);
            return false;
        }
        row->job = job;
        snprintf(row->place, sizeof row->place, "%017.6f_%s", view.watched.creation_time,
                 view.watched.uid);
    }
    jm_json_put_number(value, "job_count", (double)count);
    if (!rows)
        return true;
    qsort(rows, count, sizeof *rows, newest_first);
    while (query->after && first < count && strcmp(rows[first].place, query->after) >= 0)
        first++;
    for (size_t i = first; i < count && i < first + query->limit; i++) {
        struct jm_kube_job_view view = jm_kube_job_view(rows[i].job, now);
        put_job(jm_json_put_object(jobs, NULL), &view);
    }
    if (first + query->limit < count)
        jm_json_put_text(value, "next", rows[first + query->limit - 1].place);
    free(rows);
    return true;
}

static void put_pool(struct json_object *value, const struct jm_kube_pool_view *pool)
{
    double interruptions = 0;
    for (size_t i = 0; i < JM_LOSS_COUNT; i++)
        interruptions += pool->interruptions[i];
    jm_json_put_text(value, "name", pool->name);
    jm_json_put_number(value, "nodes", pool->nodes);
    jm_json_put_number(value, "ready_nodes", pool->ready_nodes);
    jm_json_put(value, "available", json_object_new_boolean(pool->available));
    jm_json_put_seconds(value, "availability", pool->availability);
    jm_json_put_number(value, "interruptions", interruptions);
    jm_json_put_number(value, "recoveries", pool->recoveries);
    jm_json_put_seconds(value, "recovery_seconds", pool->recovery_seconds);
}

static void show_cluster(struct jm_request *request)
{
    struct jm_kubernetes *watcher = ((struct jm_daemon *)request->context)->kubernetes;
    struct jm_kube *cluster = watcher ? jm_kubernetes_cluster(watcher) : NULL;
    struct query query;
    struct jm_error err;
    if (read_query(request, &query, &err) < 0) {
        jm_reply_error(request, 400, "%s", err.message);
        return;
    }
    double now = jm_unix_seconds();
    struct json_object *value = json_object_new_object();
    jm_json_put(value, "enabled", json_object_new_boolean(watcher != NULL));
    if (!put_jobs(value, cluster, &query, now)) {
        json_object_put(value);
        jm_reply_error(request, 503, "no memory for the list of jobs");
        return;
    }
    struct json_object *pools = jm_json_put_array(value, "node_pools");
    struct jm_kube_pool_view pool;
    for (size_t i = 0; cluster && jm_kube_pool(cluster, i, now, &pool); i++)
        put_pool(jm_json_put_object(pools, NULL), &pool);
    if (watcher)
        jm_kubernetes_put_state(watcher, value);
    jm_reply_json(request, 200, value);
}

/* clang-format off */
#define OPERATION \
    "\"parameters\":[" \
        JM_OPENAPI_QUERY("namespace", "string", "The jobs' namespace") "," \
        JM_OPENAPI_QUERY("kind", "string", "Their kind, such as PyTorchJob") "," \
        JM_OPENAPI_QUERY("state", "string", \
                         "pending, running, restarting, suspended, completed or failed") "," \
        JM_OPENAPI_QUERY("limit", "integer", "Jobs on a page: 100 by default, at most 1000") "," \
        JM_OPENAPI_QUERY("after", "string", "The `next` of the page before") "]," \
    "\"responses\":{" \
        JM_OPENAPI_REPLY(200, "`enabled`, a page of `jobs`, `node_pools` and the watcher's state", \
                         JM_OPENAPI_JSON("{\"type\":\"object\"}")) "," \
        JM_OPENAPI_ERROR(400, "A parameter is wrong") "}"
/* clang-format on */

const struct jm_route jm_routes_kubernetes[] = {
    {JM_GET, "/api/v1/kubernetes", JM_ACCESS_READ, show_cluster,
     "A Kubernetes cluster's jobs with their goodput, and its node pools", OPERATION},
    {0},
};
