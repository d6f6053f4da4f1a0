#include "api/runs.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/catalogue.h"
#include "base/clock.h"
#include "formats/command_line.h"
#include "loop/queue.h"
#include "report/scaling.h"

#define NUMERALS "0123456789."
#define ANSWER_PATIENCE_NS (60 * JM_NS_PER_SECOND)

/* A worker has all but `request` and `deadline` while it works. */
struct gathering {
    struct jm_request *request; /* NULL once it is answered. */
    struct jm_daemon *daemon;
    const struct jm_runs_route *route;
    struct json_object *options, *jobs, *runs;
    size_t next;
    int code;
    struct jm_error error;
    struct jm_buffer body;
    struct jm_watch *deadline;
    atomic_bool is_abandoned;
};

static void refuse(struct gathering *gathering, int status, const char *message)
{
    if (gathering->route->refuse)
        gathering->route->refuse(gathering->request, status, message);
    else
        jm_reply_error(gathering->request, status, "%s", message);
    gathering->request = NULL;
}

static void finish(void *context)
{
    struct gathering *gathering = context;
    int code = gathering->code;
    const char *type = gathering->route->type, *message = gathering->error.message;
    int status = code == -ENOENT || code == -ENODATA ? 404 : code == -EINVAL ? 400 : 503;
    if (gathering->request && code < 0)
        refuse(gathering, status, *message ? message : strerror(-code));
    else if (gathering->request)
        jm_reply(gathering->request, 200, type ? type : "application/json", &gathering->body);
    json_object_put(gathering->options);
    json_object_put(gathering->jobs);
    json_object_put(gathering->runs);
    jm_buffer_free(&gathering->body);
    jm_watch_destroy(gathering->deadline);
    free(gathering);
}

static void on_late(void *context)
{
    refuse(context, 503, "the archive has not answered in time");
}

static void submit(struct gathering *gathering, const char *job_id,
                   void (*work)(void *, const struct jm_job_reading *), void (*done)(void *))
{
    struct jm_archive_task task = {job_id, work, on_late, done, gathering};
    int rc = gathering->request ? gathering->code : -ETIMEDOUT;
    if (rc == 0 && (rc = jm_views_read(gathering->daemon->views, &task)) == 0)
        return;
    gathering->code = rc;
    finish(gathering);
}

static void answer(void *context)
{
    struct gathering *gathering = context;
    if (!gathering->is_abandoned)
        gathering->code = gathering->route->answer(gathering->runs, gathering->options,
                                                   &gathering->body, &gathering->error);
}

static void on_answer_late(void *context)
{
    struct gathering *gathering = context;
    gathering->is_abandoned = true;
    refuse(gathering, 503, "the models have not been fitted in time; ask for fewer metrics");
}

/* Fitting can take seconds, for which the archive's reader must not wait. */
static void submit_answer(struct gathering *gathering)
{
    struct jm_daemon *daemon = gathering->daemon;
    int rc = gathering->request ? gathering->code : -ETIMEDOUT;
    if (rc == 0 && !(gathering->deadline = jm_watch_timer(daemon->loop, on_answer_late, gathering)))
        rc = -ENOMEM;
    if (rc == 0 && (rc = jm_queue_submit(daemon->model_queue, answer, finish, gathering)) == 0) {
        jm_timer_set(gathering->deadline, ANSWER_PATIENCE_NS);
        return;
    }
    gathering->code = rc;
    finish(gathering);
}

static void visit(void *context, const struct jm_job_reading *reading)
{
    struct gathering *gathering = context;
    struct jm_error why;
    int rc = gathering->route->visit(reading, jm_json_at(gathering->jobs, gathering->next++),
                                     gathering->runs, &why);
    gathering->code = jm_json_status() < 0 || rc == -ENOMEM ? -ENOMEM : 0;
}

static void visit_next(void *context)
{
    struct gathering *gathering = context;
    struct json_object *job = jm_json_at(gathering->jobs, gathering->next);
    if (job)
        submit(gathering, jm_json_text_or(job, "id", ""), visit, visit_next);
    else
        submit_answer(gathering);
}

static bool are_alike(const char *a, const char *b, bool numbers_may_differ)
{
    for (;; a++, b++) {
        if (numbers_may_differ) {
            a += strspn(a, NUMERALS);
            b += strspn(b, NUMERALS);
        }
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static void on_listed(void *context, int code, struct json_object *page, const char *why)
{
    struct gathering *gathering = context;
    struct json_object *jobs = jm_json_get(page, "jobs");
    const char *command = jm_json_text_or(gathering->options, "command", "");
    for (size_t i = 0; i < jm_json_length(jobs); i++) {
        struct json_object *job = jm_json_at(jobs, i);
        if (!jm_json_get(gathering->options, "job") ||
            are_alike(command, jm_program_of(jm_json_text_or(job, "command", "")),
                      gathering->route->numbers_may_differ))
            jm_json_put(gathering->jobs, NULL, json_object_get(job));
    }
    if (code < 0)
        gathering->code = jm_fail(&gathering->error, code, "%s", why);
    json_object_put(page);
    visit_next(gathering);
}

static void list(void *context)
{
    struct gathering *gathering = context;
    char *part = strdup(jm_json_text_or(gathering->options, "command", ""));
    if (part && jm_json_get(gathering->options, "job") && gathering->route->numbers_may_differ)
        part[strcspn(part, "0123456789")] = '\0';
    struct jm_job_filter filter = {.command = part, .state = "finished", .limit = JM_MAX_RUNS};
    int rc = !gathering->request ? -ETIMEDOUT : part ? gathering->code : -ENOMEM;
    if (rc == 0)
        rc = jm_catalogue_list(gathering->daemon->catalogue, jm_list_jobs, &filter, on_listed,
                               gathering);
    free(part);
    if (rc < 0) {
        gathering->code = rc;
        finish(gathering);
    }
}

static void find_command(void *context, const struct jm_job_reading *reading)
{
    struct gathering *gathering = context;
    struct json_object *job = NULL;
    struct jm_error *err = &gathering->error;
    int rc = jm_report_source_outline(reading->report, jm_unix_seconds(), &job, err);
    if (rc == 0 && !jm_json_text(job, "command"))
        rc = jm_fail(err, -ENODATA, "job %.200s has no command on record", reading->job_id);
    if (rc == 0)
        jm_json_put_text(gathering->options, "command",
                         jm_program_of(jm_json_text(job, "command")));
    gathering->code = jm_answer_failure(reading, rc, err);
    json_object_put(job);
}

void jm_answer_from_runs(struct jm_request *request, const struct jm_runs_route *route,
                         struct json_object *options)
{
    struct gathering *gathering = calloc(1, sizeof *gathering);
    if (!gathering) {
        json_object_put(options);
        refuse(&(struct gathering){.request = request, .route = route}, 503, "no memory");
        return;
    }
    *gathering = (struct gathering){request,  request->context,        route,
                                    options,  json_object_new_array(), json_object_new_array(),
                                    .next = 0};
    if (jm_json_text(options, "job"))
        submit(gathering, jm_json_text(options, "job"), find_command, list);
    else
        list(gathering);
}
