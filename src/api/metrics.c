/* GET /metrics */
#include "api/api.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/compat/proxy.h"
#include "agent/daemon/page.h"
#include "agent/daemon/tree/nodes.h"
#include "agent/daemon/views.h"
#include "analysis/compat/proxy_names.h"
#include "base/array.h"
#include "formats/prometheus/media.h"
#include "loop/log.h"
#include "sinks/exposition.h"

static enum jm_wire_format wanted_format(const struct jm_request *request)
{
    return jm_wire_from_accept(jm_request_header(request, "Accept"));
}

/* `code` is what jm_exposition_write() returned, or an earlier lack of memory. */
static void reply_page(struct jm_request *request, int code, struct jm_buffer *page)
{
    if (code > 0)
        jm_log_rarely("/metrics leaves out %d series whose names or labels are not valid", code);
    if (code < 0) {
        jm_reply_error(request, 500, "cannot write the series: %s", strerror(-code));
    } else {
        jm_reply_header(request, "Vary", "Accept");
        jm_reply(request, 200, jm_wire_content_type(wanted_format(request)), page);
    }
    jm_buffer_free(page);
}

static void serve_everything(struct jm_request *request)
{
    struct jm_buffer page = {0};
    int rc = jm_daemon_write_page(request->context, NULL, 0, wanted_format(request), &page);
    reply_page(request, rc, &page);
}

/* The page of one sum. */
struct sum {
    struct jm_series_set series;
    struct jm_series_set aliases;
    bool for_proxy; /* ?job= is the Metric Proxy's route too, with its names and its last line. */
};

/* Writes and frees it, unless gathering it failed with `code`. */
static int write_sum(int code, struct sum *sum, enum jm_wire_format format, struct jm_buffer *page)
{
    if (code >= 0 && sum->for_proxy)
        code = jm_proxy_add_aliases(&sum->series, &sum->aliases);
    struct jm_exposed_set sets[] = {{.series = sum->series},
                                    {.series = sum->aliases, .untyped = true}};
    if (code >= 0)
        code = jm_exposition_write((struct jm_exposed){NULL, sets, JM_COUNT(sets)}, format, page);
    if (code >= 0 && sum->for_proxy && format == JM_WIRE_TEXT)
        jm_buffer_add(page, "# EOF\n");
    jm_series_set_free(&sum->series);
    jm_series_set_free(&sum->aliases);
    return code;
}

static void serve_view(struct jm_request *request,
                       int (*add)(struct jm_views *views, struct jm_series_set *into))
{
    struct jm_daemon *daemon = request->context;
    struct sum sum = {.for_proxy = jm_request_query(request, "job") != NULL};
    struct jm_buffer page = {0};
    int rc = add(daemon->views, &sum.series);
    if (rc >= 0 && sum.for_proxy)
        rc = jm_proxy_add_system(daemon, &sum.aliases);
    reply_page(request, write_sum(rc, &sum, wanted_format(request), &page), &page);
}

static void serve_member(struct jm_request *request, const char *name)
{
    struct jm_daemon *daemon = request->context;
    struct sum sum = {0};
    struct jm_buffer page = {0};
    int rc = jm_nodes_add_view(daemon->tree, name, &sum.series);
    rc = write_sum(rc, &sum, wanted_format(request), &page);
    if (rc == -ENOENT)
        jm_reply_error(request, 404, "no node is named %s; this is %s", name, daemon->name);
    else if (rc == -ENODATA)
        jm_reply_error(request, 503, "%s has sent no series since this daemon started", name);
    else
        reply_page(request, rc, &page);
}

struct job_page {
    struct jm_request *request; /* NULL once it is answered. */
    enum jm_wire_format format;
    int code;
    struct jm_error error;
    struct jm_buffer page;
};

static void read_job(void *context, const struct jm_job_reading *reading)
{
    struct job_page *job = context;
    struct sum sum = {.for_proxy = true};
    int rc = jm_job_reading_add_series(reading, &sum.series, &job->error);
    job->code = write_sum(rc, &sum, job->format, &job->page);
}

/* From memory, which is all that there is while the archive hangs. */
static void serve_job_in_memory(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct sum sum = {.for_proxy = true};
    struct jm_buffer page = {0};
    const char *id = jm_request_query(request, "job");
    int rc = jm_views_add_job(daemon->views, id, JM_SHARE_ALL, &sum.series);
    if ((rc = write_sum(rc, &sum, wanted_format(request), &page)) != -ENOENT) {
        reply_page(request, rc, &page);
        return;
    }
    jm_reply_header(request, "Retry-After", "5");
    jm_reply_error(request, 503, "the archive does not answer in time");
}

static void on_job_late(void *context)
{
    struct job_page *job = context;
    serve_job_in_memory(job->request);
    job->request = NULL;
}

static void on_job_read(void *context)
{
    struct job_page *job = context;
    struct jm_request *request = job->request;
    if (request && job->code == -ENOENT)
        jm_reply_error(request, 404, "no job has the id %s", jm_request_query(request, "job"));
    else if (request && job->code < 0 && *job->error.message)
        jm_reply_error(request, 500, "%s", job->error.message);
    else if (request)
        reply_page(request, job->code, &job->page);
    jm_buffer_free(&job->page);
    free(job);
}

static void serve_job(struct jm_request *request, const char *id)
{
    struct jm_daemon *daemon = request->context;
    const struct jm_job_view *view = jm_views_job(daemon->views, id);
    struct job_page *job = view && view->whole ? NULL : calloc(1, sizeof *job);
    if (job)
        *job = (struct job_page){.request = request, .format = wanted_format(request)};
    struct jm_archive_task task = {id, read_job, on_job_late, on_job_read, job};
    if (!job || jm_views_read(daemon->views, &task) < 0) {
        free(job);
        serve_job_in_memory(request);
    }
}

static void get_metrics(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const char *job = jm_request_query(request, "job"), *node = jm_request_query(request, "node");
    if (job && node)
        jm_reply_error(request, 400, "ask for a job or for a node, not both");
    else if (job && !*job)
        jm_reply_error(request, 400, "job is empty; give a job's id, or " JM_MAIN_VIEW);
    else if (node && strcmp(node, daemon->name) != 0)
        serve_member(request, node);
    else if (node || (job && jm_proxy_is_node(daemon, job)))
        serve_view(request, jm_views_add_node);
    else if (job && strcmp(job, JM_MAIN_VIEW) == 0)
        serve_view(request, jm_views_add_main);
    else if (job)
        serve_job(request, job);
    else
        serve_everything(request);
}

#define JOB JM_OPENAPI_QUERY("job", "string", "One job's sum; main is that of all jobs.")
#define NODE JM_OPENAPI_QUERY("node", "string", "A node's own series.")
#define PAGE JM_OPENAPI_REPLY(200, "Text, OpenMetrics or protobuf, by Accept.", JM_OPENAPI_TEXT)
#define BAD JM_OPENAPI_ERROR(400, "Both a job and a node, or an empty id.")
#define UNKNOWN JM_OPENAPI_ERROR(404, "No such job or node.")
#define LATE JM_OPENAPI_ERROR(503, "The archive does not answer, or the node has sent nothing yet.")

const struct jm_route jm_routes_metrics[] = {
    {JM_GET, "/metrics", JM_ACCESS_METRICS, get_metrics, "Series, for Prometheus",
     "\"parameters\":[" JOB "," NODE "],\"responses\":{" PAGE "," BAD "," UNKNOWN "," LATE "}"},
    {0},
};
