/* The Metric Proxy's routes for running jobs and the profiles of finished ones. */
#include <errno.h>
#include <string.h>

#include "agent/daemon/compat/proxy.h"
#include "api/compat/proxy_survey.h"
#include "report/words.h"

/* `finished` points to whether the job must have ended. */
static int answer_profile(const struct jm_job_reading *reading, const void *finished,
                          struct jm_buffer *body, struct jm_error *err)
{
    struct json_object *job = NULL;
    struct jm_series_set series = {0};
    int rc = jm_proxy_outline(reading, &job, err);
    if (rc == 0 && *(const bool *)finished && jm_says(job, "state", "running"))
        rc = jm_fail(err, -EINVAL, "job %.200s is still running; see /job", reading->job_id);
    if (rc == 0 && (rc = jm_proxy_read_series(reading, job, &series, err)) == 0) {
        struct json_object *profile = json_object_new_object();
        jm_proxy_put_profile(profile, job, &series, true);
        rc = jm_answer_json(profile, body, err);
    }
    jm_series_set_free(&series);
    json_object_put(job);
    return rc;
}

static void reply_with_profile(struct jm_request *request, const char *id, bool finished)
{
    static const struct jm_archive_route route = {answer_profile, NULL, jm_proxy_refuse};
    jm_answer_from_archive(request, id, &route, &finished, sizeof finished);
}

static int put_view(struct jm_daemon *daemon, bool of_node, bool with_zeros,
                    struct json_object *profile)
{
    struct jm_series_set series = {0};
    struct json_object *job = jm_proxy_view_outline(daemon->name, of_node);
    int rc = of_node ? jm_proxy_add_node(daemon, &series) : jm_proxy_add_main(daemon, &series);
    jm_proxy_put_profile(profile, job, &series, with_zeros);
    json_object_put(job);
    jm_series_set_free(&series);
    return rc;
}

static int visit_profile(const struct jm_job_reading *reading, struct json_object *job,
                         struct json_object *reply, struct jm_error *err)
{
    struct jm_series_set series = {0};
    int rc = jm_proxy_read_series(reading, job, &series, err);
    if (rc == 0)
        jm_proxy_put_profile(jm_json_put_object(reply, NULL), job, &series, false);
    jm_series_set_free(&series);
    return rc;
}

static void handle_job(struct jm_request *request)
{
    static const struct jm_proxy_survey plan = {.running = true, .visit = visit_profile};
    struct jm_daemon *daemon = request->context;
    const char *id = jm_request_query(request, "job");
    bool of_node = id && jm_proxy_is_node(daemon, id);
    if (id && !of_node && strcmp(id, JM_MAIN_VIEW) != 0) {
        if (jm_proxy_required(request, NULL, "job"))
            reply_with_profile(request, id, false);
        return;
    }
    struct json_object *reply = id ? json_object_new_object() : json_object_new_array();
    int rc = put_view(daemon, of_node, id, id ? reply : jm_json_put_object(reply, NULL));
    if (rc == 0 && !id)
        rc = put_view(daemon, true, false, jm_json_put_object(reply, NULL));
    if (rc < 0) {
        json_object_put(reply);
        jm_proxy_refuse(request, 503, "no memory");
    } else if (id) {
        jm_reply_json(request, 200, reply);
    } else {
        jm_proxy_survey(request, &plan, reply);
    }
}

static int visit_desc(const struct jm_job_reading *reading, struct json_object *job,
                      struct json_object *reply, struct jm_error *err)
{
    (void)reading, (void)err;
    jm_proxy_put_desc(reply, NULL, job);
    return 0;
}

static void handle_job_list(struct jm_request *request)
{
    static const struct jm_proxy_survey plan = {.running = true, .visit = visit_desc};
    const struct jm_daemon *daemon = request->context;
    struct json_object *reply = json_object_new_array();
    for (int of_node = 0; of_node <= 1; of_node++) {
        struct json_object *job = jm_proxy_view_outline(daemon->name, of_node);
        jm_proxy_put_desc(reply, NULL, job);
        json_object_put(job);
    }
    jm_proxy_survey(request, &plan, reply);
}

static struct json_object *list_under(struct json_object *map, const char *key)
{
    struct json_object *list = jm_json_get(map, key);
    return list ? list : jm_json_put_array(map, key);
}

/* The catalogue has all that a Desc needs. A reply that is an object takes them by command. */
static int put_descs(struct jm_request *request, struct json_object *jobs,
                     struct json_object *chosen, struct json_object *reply, struct jm_error *err)
{
    (void)request, (void)chosen, (void)err;
    bool by_command = json_object_is_type(reply, json_type_object);
    for (size_t i = 0; i < jm_json_length(jobs); i++) {
        struct json_object *job = jm_json_at(jobs, i);
        jm_proxy_put_desc(
            by_command ? list_under(reply, jm_json_text_or(job, "command", "")) : reply, NULL, job);
    }
    return 0;
}

static const struct jm_proxy_survey descs_plan = {.finished = true, .choose = put_descs};

static void handle_profiles(struct jm_request *request)
{
    jm_proxy_survey(request, &descs_plan, json_object_new_array());
}

static void handle_profiles_by_command(struct jm_request *request)
{
    jm_proxy_survey(request, &descs_plan, json_object_new_object());
}

static void handle_profile(struct jm_request *request)
{
    const char *id = jm_proxy_required(request, NULL, "jobid");
    if (id)
        reply_with_profile(request, id, true);
}

#define PROFILE JM_PROXY_OBJECT("\"desc\":" JM_PROXY_DESC "," JM_PROXY_MEMBER("counters", "array"))
#define JOBID JM_PROXY_QUERY(JM_OPENAPI_QUERY("jobid", "string", "A finished job"))

const struct jm_route jm_routes_proxy_jobs[] = {
    {JM_GET, "/job", JM_ACCESS_READ, handle_job, "Metric Proxy: the values of running jobs",
     JM_PROXY_QUERY(JM_OPENAPI_QUERY("job", "string", "An id, main, or Node: NAME"))
         JM_PROXY_REPLIES("That job's; without one, all jobs' values that are not 0",
                          "{\"oneOf\":[" PROFILE "," JM_PROXY_LIST(PROFILE) "]}")},
    {JM_GET, "/job/list", JM_ACCESS_READ, handle_job_list, "Metric Proxy: the running jobs",
     JM_PROXY_REPLIES("They, main and the node", JM_PROXY_LIST(JM_PROXY_DESC))},
    {JM_GET, "/profiles", JM_ACCESS_READ, handle_profiles, "Metric Proxy: the finished jobs",
     JM_PROXY_REPLIES("The newest first", JM_PROXY_LIST(JM_PROXY_DESC))},
    {JM_GET, "/profiles/percmd", JM_ACCESS_READ, handle_profiles_by_command,
     "Metric Proxy: the finished jobs of each command",
     JM_PROXY_REPLIES("Lists by command", JM_PROXY_MAP(JM_PROXY_LIST(JM_PROXY_DESC)))},
    {JM_GET, "/profiles/get", JM_ACCESS_READ, handle_profile,
     "Metric Proxy: the values of a finished job",
     JOBID JM_PROXY_REPLIES("They, and walltime in milliseconds", PROFILE)},
    {0},
};
