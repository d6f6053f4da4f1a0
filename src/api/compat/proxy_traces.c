/* The Metric Proxy's routes for traces. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/compat/proxy.h"
#include "api/compat/proxy_ftio.h"
#include "api/compat/proxy_survey.h"
#include "api/compat/proxy_trace_text.h"
#include "base/text.h"
#include "store/archive.h"
#include "store/archive_folder.h"
#include "store/trace_store.h"

enum shape {
    NAMES,
    READING,
    PLOT,
    EXPORT,
    SIZE,
    MODEL,
    MODELS,
};

struct question {
    enum shape shape;
    bool is_view, of_node, slopes;
    char node_name[JM_NODE_NAME_SIZE];
    char metric[JM_PROXY_NAME_SIZE]; /* Or "". */
};

struct extent {
    double bytes, written_time;
};

static struct extent measure(const char *state_dir, const char *job_id)
{
    struct extent extent = {0};
    char dir[PATH_MAX];
    struct jm_names names;
    int fd = jm_archive_job_dir(state_dir, job_id, dir, sizeof dir);
    if (fd < 0 || (fd = jm_folder_read(AT_FDCWD, dir, 0, &names)) < 0)
        return extent;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (jm_is_part_file(names.items[i], JM_TRACE_SUFFIX) &&
            fstatat(fd, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0) {
            extent.bytes += (double)status.st_size;
            extent.written_time = fmax(extent.written_time, (double)status.st_mtime);
        }
    }
    close(fd);
    jm_names_free(&names);
    return extent;
}

static void put_info(struct json_object *info, struct json_object *job, struct extent extent)
{
    jm_proxy_put_desc(info, "desc", job);
    jm_json_put_number(info, "size", extent.bytes);
    jm_json_put_number(info, "lastwrite", extent.written_time);
}

/* Opens an object, with the Info as its first member. */
static int open_with_info(const struct jm_job_reading *reading, const struct question *question,
                          const struct jm_trace_source *source, struct jm_buffer *body,
                          struct jm_error *err)
{
    struct json_object *job = NULL;
    int rc = question->is_view ? 0 : jm_proxy_outline(reading, &job, err);
    if (rc < 0)
        return rc;
    if (question->is_view)
        job = jm_proxy_view_outline(question->node_name, question->of_node);
    struct json_object *info = json_object_new_object();
    put_info(info, job, measure(source->state_dir, source->job_id));
    json_object_put(job);
    jm_buffer_add(body, question->shape == EXPORT ? "{\"infos\":" : "{\"info\":");
    rc = jm_answer_json(info, body, err);
    jm_buffer_add(body, question->shape == EXPORT ? ",\"metrics\":" : ",\"time_serie\":");
    return rc;
}

static int write_size(const struct jm_trace_source *source, struct jm_buffer *body,
                      struct jm_error *err)
{
    double bytes = measure(source->state_dir, source->job_id).bytes;
    jm_buffer_printf(body, "[%.0f,%zu]", bytes, JM_TRACE_JOB_BYTES);
    return bytes > 0 ? 0 : jm_fail(err, -ENOENT, "job %.200s has no trace", source->job_id);
}

static int answer(const struct jm_job_reading *reading, const void *arguments,
                  struct jm_buffer *body, struct jm_error *err)
{
    const struct question *question = arguments;
    struct jm_proxy_trace trace = {
        .source = {.state_dir = question->is_view ? reading->node_dir : reading->state_dir,
                   .job_id = reading->job_id},
        .of_node = question->of_node,
        .node_dir = question->is_view && !question->of_node ? reading->node_dir : NULL};
    if (question->shape == SIZE)
        return write_size(&trace.source, body, err);
    if (question->shape == NAMES)
        return jm_proxy_write_names(&trace, body, err);
    if (question->shape == MODEL)
        return jm_proxy_write_ftio_model(&trace, question->metric, body, err);
    if (question->shape == MODELS)
        return jm_proxy_write_ftio_models(&trace, body, err);
    if (question->shape == PLOT)
        return jm_proxy_write_metric(&trace, question->metric,
                                     question->slopes ? JM_PROXY_SLOPES : JM_PROXY_NUMBERS, body,
                                     err);
    int rc = open_with_info(reading, question, &trace.source, body, err);
    if (rc == 0 && question->shape == EXPORT)
        rc = jm_proxy_write_all(&trace, body, err);
    else if (rc == 0 && question->metric[0])
        rc = jm_proxy_write_metric(&trace, question->metric, JM_PROXY_VALUES, body, err);
    else
        jm_buffer_add(body, "[]");
    jm_buffer_add_char(body, '}');
    return rc;
}

static void ask(struct jm_request *request, struct json_object *body, enum shape shape,
                const char *job_parameter)
{
    static const struct jm_archive_route route = {answer, NULL, jm_proxy_refuse};
    const struct jm_daemon *daemon = request->context;
    const char *id = jm_proxy_required(request, body, job_parameter);
    const char *metric_parameter = shape == MODEL ? "metricid" : "filter";
    if (!id ||
        ((shape == PLOT || shape == MODEL) && !jm_proxy_required(request, body, metric_parameter)))
        return;
    const char *metric = jm_proxy_argument(request, body, metric_parameter);
    const char *slopes = jm_proxy_argument(request, body, "derivate");
    struct question question = {.shape = shape, .of_node = jm_proxy_is_node(daemon, id)};
    question.is_view = question.of_node || strcmp(id, JM_MAIN_VIEW) == 0;
    question.slopes = slopes && (strcmp(slopes, "1") == 0 || strcmp(slopes, "true") == 0);
    jm_copy_text(question.node_name, sizeof question.node_name, daemon->name);
    snprintf(question.metric, sizeof question.metric, "%s%s",
             shape == MODEL && slopes ? slopes : "", metric ? metric : "");
    jm_answer_from_archive(request, question.of_node ? JM_NODE_TRACE : id, &route, &question,
                           sizeof question);
}

static void handle_metrics(struct jm_request *request)
{
    ask(request, NULL, NAMES, "job");
}

static void handle_read(struct jm_request *request)
{
    ask(request, NULL, READING, "job");
}

static void plot(struct jm_request *request, struct json_object *body)
{
    ask(request, body, PLOT, "jobid");
}

static void handle_plot(struct jm_request *request)
{
    jm_proxy_with_body(request, plot);
}

static void handle_json(struct jm_request *request)
{
    ask(request, NULL, EXPORT, "jobid");
}

static void handle_size(struct jm_request *request)
{
    ask(request, NULL, SIZE, "jobid");
}

static void handle_model(struct jm_request *request)
{
    ask(request, NULL, MODEL, "jobid");
}

static void handle_models(struct jm_request *request)
{
    ask(request, NULL, MODELS, "jobid");
}

static int choose_with_views(struct jm_request *request, struct json_object *jobs,
                             struct json_object *chosen, struct json_object *reply,
                             struct jm_error *err)
{
    (void)reply, (void)err;
    const struct jm_daemon *daemon = request->context;
    for (int of_node = 0; of_node <= 1; of_node++) {
        struct json_object *view = jm_json_put_object(chosen, NULL);
        jm_json_put_text(view, "id", of_node ? JM_NODE_TRACE : JM_MAIN_VIEW);
        jm_json_put(view, "view", jm_proxy_view_outline(daemon->name, of_node));
    }
    for (size_t i = 0; i < jm_json_length(jobs); i++)
        jm_json_put(chosen, NULL, json_object_get(jm_json_at(jobs, i)));
    return 0;
}

static int visit_info(const struct jm_job_reading *reading, struct json_object *job,
                      struct json_object *reply, struct jm_error *err)
{
    (void)err;
    struct json_object *view = jm_json_get(job, "view");
    struct extent extent = measure(view ? reading->node_dir : reading->state_dir, reading->job_id);
    if (view || extent.bytes > 0)
        put_info(jm_json_put_object(reply, NULL), view ? view : job, extent);
    return 0;
}

static void handle_list(struct jm_request *request)
{
    static const struct jm_proxy_survey plan = {true, true, choose_with_views, visit_info};
    jm_proxy_survey(request, &plan, json_object_new_array());
}

/* clang-format off */
#define JOB(name) JM_OPENAPI_QUERY(name, "string", "An id, main, or Node: NAME")
#define FILTER JM_OPENAPI_QUERY("filter", "string", "A metric's name, with any labels")
#define INFO JM_PROXY_OBJECT("\"desc\":" JM_PROXY_DESC "," JM_PROXY_MEMBER("size", "integer") "," \
                             JM_PROXY_MEMBER("lastwrite", "integer"))
#define FTIO_MODEL JM_PROXY_OBJECT(JM_PROXY_MEMBER("metric", "string") "," \
    JM_PROXY_MEMBER("dominant_freq", "array") "," JM_PROXY_MEMBER("conf", "array") "," \
    JM_PROXY_MEMBER("amp", "array") "," JM_PROXY_MEMBER("phi", "array") "," \
    JM_PROXY_MEMBER("top_freq", "object"))
#define PLOTTED JM_PROXY_REPLIES("[Unix seconds, value]", JM_PROXY_PAIRS)

const struct jm_route jm_routes_proxy_traces[] = {
    {JM_GET, "/trace/list", JM_ACCESS_READ, handle_list, "Metric Proxy: the jobs that have a trace",
     JM_PROXY_REPLIES("They, main and the node", JM_PROXY_LIST(INFO))},
    {JM_GET, "/trace/metrics", JM_ACCESS_READ, handle_metrics, "Metric Proxy: a trace's metrics",
     JM_PROXY_QUERY(JOB("job"))
     JM_PROXY_REPLIES("Their names", JM_PROXY_LIST("{\"type\":\"string\"}"))},
    {JM_GET, "/trace/read", JM_ACCESS_READ, handle_read, "Metric Proxy: a metric's samples",
     JM_PROXY_QUERY(JOB("job") "," FILTER)
     JM_PROXY_REPLIES("time_serie holds [Unix seconds, a Counter or a Gauge]",
                      JM_PROXY_OBJECT("\"info\":" INFO "," JM_PROXY_MEMBER("time_serie", "array")))},
    {JM_GET, "/trace/plot", JM_ACCESS_READ, handle_plot, "Metric Proxy: a metric over time",
     JM_PROXY_QUERY(JOB("jobid") "," FILTER ","
                    JM_OPENAPI_QUERY("derivate", "boolean", "Give the change per second")) PLOTTED},
    {JM_POST, "/trace/plot", JM_ACCESS_READ, handle_plot, "Metric Proxy: a metric over time",
     JM_PROXY_BODY(JM_PROXY_MEMBER("jobid", "string") "," JM_PROXY_MEMBER("filter", "string") ","
                   JM_PROXY_MEMBER("derivate", "boolean")) PLOTTED},
    {JM_GET, "/trace/json", JM_ACCESS_READ, handle_json, "Metric Proxy: a whole trace",
     JM_PROXY_QUERY(JOB("jobid"))
     JM_PROXY_REPLIES("[seconds from the start, value] for each NAME and deriv__NAME",
                      JM_PROXY_OBJECT("\"infos\":" INFO ",\"metrics\":" JM_PROXY_MAP(JM_PROXY_PAIRS)))},
    {JM_GET, "/trace/size", JM_ACCESS_READ, handle_size, "Metric Proxy: a trace's size",
     JM_PROXY_QUERY(JOB("jobid"))
     JM_PROXY_REPLIES("Its bytes, and their limit", JM_PROXY_LIST("{\"type\":\"integer\"}"))},
    {JM_GET, "/trace/ftio", JM_ACCESS_READ, handle_model, "Metric Proxy: a metric's period",
     JM_PROXY_QUERY(JOB("jobid") "," JM_OPENAPI_QUERY("metricid", "string", "A metric's name") ","
                    JM_OPENAPI_QUERY("derivate", "string", "deriv__, for its change per second"))
     JM_PROXY_REPLIES("Its lists are empty if it is not periodic", FTIO_MODEL)},
    {JM_GET, "/model/ftio", JM_ACCESS_READ, handle_models, "Metric Proxy: a job's periodic metrics",
     JM_PROXY_QUERY(JOB("jobid"))
     JM_PROXY_REPLIES("By name", JM_PROXY_OBJECT("\"models\":" JM_PROXY_MAP(FTIO_MODEL)))},
    {0},
};
/* clang-format on */
