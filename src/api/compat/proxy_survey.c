#include "api/compat/proxy_survey.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/catalogue.h"
#include "analysis/compat/proxy_names.h"
#include "base/clock.h"
#include "report/words.h"

#define MAX_JOBS 20000

/* A worker has all but `request` while it visits. */
struct survey {
    struct jm_request *request; /* NULL once it is answered. */
    struct jm_daemon *daemon;
    const struct jm_proxy_survey *plan;
    struct json_object *jobs, *reply;
    size_t next;
    int code;
    struct jm_error error;
};

int jm_proxy_outline(const struct jm_job_reading *reading, struct json_object **out,
                     struct jm_error *err)
{
    return jm_report_source_outline(reading->report, jm_unix_seconds(), out, err);
}

/* In milliseconds, as the proxy's times are. */
static int add_walltime(struct json_object *job, struct jm_series_set *series)
{
    double seconds = jm_json_number(job, "wall_seconds");
    if (isnan(seconds) || jm_series_find(series, JM_COUNTER, "walltime"))
        return 0;
    struct jm_series *walltime =
        jm_series_get(series, JM_COUNTER, "walltime", "The job's duration, in milliseconds");
    if (!walltime)
        return -ENOMEM;
    walltime->total = round(seconds * 1000);
    return 0;
}

int jm_proxy_read_series(const struct jm_job_reading *reading, struct json_object *job,
                         struct jm_series_set *into, struct jm_error *err)
{
    struct jm_series_set native = {0};
    int rc = jm_job_reading_add_series(reading, &native, err);
    if (rc == 0)
        rc = jm_proxy_translate(&(struct jm_proxy_view){.series = &native}, into);
    if (rc == 0 && !jm_says(job, "state", "running"))
        rc = add_walltime(job, into);
    jm_series_set_free(&native);
    return rc;
}

static void finish(struct survey *survey)
{
    if (survey->request && survey->code == 0) {
        jm_reply_json(survey->request, 200, json_object_get(survey->reply));
    } else if (survey->request) {
        bool mistaken = survey->code == -ENOENT || survey->code == -EINVAL;
        jm_proxy_refuse(survey->request, mistaken ? 400 : 503,
                        survey->error.message[0] ? survey->error.message : strerror(-survey->code));
    }
    json_object_put(survey->jobs);
    json_object_put(survey->reply);
    free(survey);
}

/* Of a running job, the loop knows only the id. */
static int visit_running(struct survey *survey, const struct jm_job_reading *reading)
{
    struct json_object *job = NULL;
    int rc = jm_proxy_outline(reading, &job, &survey->error);
    if (rc == 0 && (jm_says(job, "state", "running") || !jm_json_get(job, "state")))
        rc = survey->plan->visit(reading, job, survey->reply, &survey->error);
    json_object_put(job);
    return rc;
}

static void work(void *context, const struct jm_job_reading *reading)
{
    struct survey *survey = context;
    struct json_object *job = jm_json_at(survey->jobs, survey->next++);
    int rc = jm_json_text(job, NULL)
                 ? visit_running(survey, reading)
                 : survey->plan->visit(reading, job, survey->reply, &survey->error);
    /* One job that cannot be read does not hide the others. */
    survey->code = jm_json_status() < 0 || rc == -ENOMEM ? -ENOMEM : 0;
    survey->error.message[0] = '\0';
}

static void on_late(void *context)
{
    struct survey *survey = context;
    jm_proxy_refuse(survey->request, 503, "the archive has not answered in time");
    survey->request = NULL;
}

static void visit_next(void *context)
{
    struct survey *survey = context;
    if (survey->code == 0 && survey->request && survey->next < jm_json_length(survey->jobs)) {
        struct json_object *job = jm_json_at(survey->jobs, survey->next);
        const char *id = jm_json_text_or(job, NULL, jm_json_text_or(job, "id", ""));
        int rc = jm_views_read(survey->daemon->views,
                               &(struct jm_archive_task){id, work, on_late, visit_next, survey});
        if (rc == 0)
            return;
        survey->code = rc;
    }
    finish(survey);
}

static void start_visits(struct survey *survey)
{
    if (survey->code == 0 && survey->plan->choose) {
        struct json_object *all = survey->jobs;
        survey->jobs = json_object_new_array();
        survey->code =
            survey->plan->choose(survey->request, all, survey->jobs, survey->reply, &survey->error);
        json_object_put(all);
    }
    if (jm_json_status() < 0)
        survey->code = -ENOMEM;
    visit_next(survey);
}

/* A job that no `run` measured may have no state in the archive. */
static bool is_finished(const struct survey *survey, struct json_object *job)
{
    const struct jm_job_view *view =
        jm_views_job(survey->daemon->views, jm_json_text_or(job, "id", ""));
    if (jm_json_get(job, "state"))
        return !jm_says(job, "state", "running");
    return !jm_json_get(job, "error") && (!view || !view->running);
}

static jm_listed on_page;

static void ask_for_page(struct survey *survey, const char *after)
{
    struct jm_job_filter filter = {.after = after, .limit = JM_PAGE_JOBS_MAX};
    if ((survey->code = jm_catalogue_list(survey->daemon->catalogue, jm_list_jobs, &filter, on_page,
                                          survey)) < 0)
        finish(survey);
}

static void on_page(void *context, int code, struct json_object *page, const char *why)
{
    struct survey *survey = context;
    struct json_object *jobs = jm_json_get(page, "jobs");
    for (size_t i = 0; i < jm_json_length(jobs); i++)
        if (is_finished(survey, jm_json_at(jobs, i)))
            jm_json_put(survey->jobs, NULL, json_object_get(jm_json_at(jobs, i)));
    if (code < 0)
        survey->code = jm_fail(&survey->error, code, "%s", why);
    if (jm_json_text(page, "next") && jm_json_length(survey->jobs) < MAX_JOBS)
        ask_for_page(survey, jm_json_text(page, "next"));
    else
        start_visits(survey);
    json_object_put(page);
}

static int add_running(void *jobs, const struct jm_job_view *job)
{
    /* Not jm_json_put_text(), since an id need not be UTF-8. */
    if (job->running && strcmp(job->id, JM_MAIN_VIEW) != 0)
        jm_json_put(jobs, NULL, json_object_new_string(job->id));
    return 0;
}

void jm_proxy_survey(struct jm_request *request, const struct jm_proxy_survey *plan,
                     struct json_object *reply)
{
    struct survey *survey = malloc(sizeof *survey);
    if (!survey) {
        json_object_put(reply);
        jm_proxy_refuse(request, 503, "no memory");
        return;
    }
    *survey =
        (struct survey){request, request->context, plan, json_object_new_array(), reply, .next = 0};
    if (plan->running)
        jm_views_each_job(survey->daemon->views, add_running, survey->jobs);
    if (plan->finished)
        ask_for_page(survey, NULL);
    else
        start_visits(survey);
}
