#include "cli/report_html.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "net/url.h"
#include "report/html.h"
#include "report/page.h"
#include "report/period.h"
#include "report/trace.h"

static const char *id_of(struct json_object *view)
{
    return jm_json_text(jm_json_get(view, "job"), "id");
}

static bool has_io(struct json_object *view)
{
    return jm_json_get(jm_json_get(view, "traces"), "jobmeter_written_bytes_total");
}

static bool ask_for_trace(const char *url, struct json_object *view, const char *name)
{
    struct jm_buffer path = {0};
    jm_buffer_add(&path, "/api/v1/jobs/");
    jm_add_url_part(&path, id_of(view));
    jm_buffer_printf(&path, "/trace?literal&rate=1&points=%d&metric=", JM_VIEW_POINTS);
    jm_add_url_part(&path, name);
    struct json_object *value = jm_cli_ask(url, jm_buffer_text(&path));
    struct jm_trace_curve curve;
    bool came = value && jm_trace_curve_from_json(value, &curve) == 0;
    if (came) {
        jm_view_put_trace(view, name, &curve);
        jm_trace_curve_free(&curve);
    }
    json_object_put(value);
    jm_buffer_free(&path);
    return came;
}

/* Both return NULL after saying why. */
static struct json_object *ask_for_view(const struct jm_args *args)
{
    struct json_object *view = jm_cli_ask_job(args, args->operands[0], "/view", NULL);
    if (id_of(view) && has_io(view))
        jm_json_put(view, "period", jm_cli_ask_job(args, id_of(view), "/period", NULL));
    const char *names[JM_HTML_TRACES];
    size_t count = id_of(view) ? jm_html_wanted_series(view, names) : 0;
    for (size_t i = 0; i < count; i++) {
        if (!ask_for_trace(jm_cli_url(args), view, names[i])) {
            jm_cli_warn("the file lacks %zu of the job's traces", count - i);
            break;
        }
    }
    return view;
}

static int complete_view(struct json_object *view, const struct jm_trace_source *source)
{
    int rc = jm_view_from_report(view, source->state_dir, source->job_id, jm_unix_seconds());
    struct json_object *period = NULL;
    if (rc == 0 && jm_period_of_job(source, NULL, &period, NULL) == 0)
        jm_json_put(view, "period", period);
    const char *names[JM_HTML_TRACES];
    size_t count = jm_html_wanted_series(view, names);
    return rc < 0 ? rc : jm_view_read_traces(view, source->state_dir, source->job_id, names, count);
}

static struct json_object *read_view(const struct jm_args *args)
{
    char state_dir[PATH_MAX];
    struct json_object *view = jm_cli_report(args, args->operands[0], JM_REPORT_WHOLE);
    if (view && jm_cli_state_dir(args, state_dir)) {
        /* The report's id is made valid UTF-8, so it may not be the archive's. */
        const char *id = args->operands[0] ? args->operands[0] : id_of(view);
        struct jm_trace_source source = {.state_dir = state_dir, .job_id = id};
        if (complete_view(view, &source) == 0)
            return view;
        jm_cli_warn("no memory for the report");
    }
    json_object_put(view);
    return NULL;
}

/* In place, since it may be a pipe or a device. */
static int write_file(const char *path, const struct jm_buffer *content)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    int rc = jm_write_all(fd, content->data, content->size);
    return close(fd) < 0 && rc == 0 ? -errno : rc;
}

int jm_cli_report_html(const struct jm_args *args, const char *path)
{
    if (jm_web_page.gzip_size == 0)
        return jm_cli_fail("%s", JM_HOW_TO_GET_THE_PAGE);
    struct json_object *view = jm_cli_url(args) ? ask_for_view(args) : read_view(args);
    if (!view)
        return JM_EXIT_FAILURE;
    struct jm_buffer out = {0};
    struct jm_error err;
    int rc = jm_html_write(view, &out, &err);
    if (rc == 0 && strcmp(path, "-") == 0) {
        json_object_put(view);
        return jm_cli_print(&out);
    }
    if (rc == 0 && (rc = write_file(path, &out)) < 0)
        jm_error_set(&err, "cannot write %.200s: %s", path, strerror(-rc));
    /* In `report --html 7301`, that is the file and not the job. */
    if (rc == 0 && !args->operands[0] && isatty(STDERR_FILENO))
        jm_cli_warn("wrote the newest job, %.200s, to the file %.200s", id_of(view), path);
    json_object_put(view);
    jm_buffer_free(&out);
    return rc < 0 ? jm_cli_fail("%s", err.message) : JM_EXIT_OK;
}
