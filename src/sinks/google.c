/* Google Cloud Monitoring. It calls the endpoint and the key's token_uri, and nothing else. It also
 * runs inside training scripts, so it does not log. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/google_account.h"
#include "formats/google_monitoring.h"
#include "sinks/name_filter.h"
#include "sinks/sink.h"

#define KEY_FILE_BYTES_MAX 65536
#define TOKEN_SHARE_USED 0.9 /* Of a token's life. */
#define JOB_LABEL "jobid"

struct google {
    char *project, *location, *space, *node, *key_file, *token_file, *series;
    struct jm_buffer url, token;
    double token_end_time; /* By the wall clock, which also counts a suspension. */
};

static const struct jm_sink_setting settings[] = {
    {"google-project", "ID", NULL, .help = "send series to this project's Cloud Monitoring"},
    {"google-location", "NAME", "global", .help = "the region or zone that they are filed under"},
    {"google-namespace", "NAME", "jobmeter", .help = "tells this cluster's series from another's"},
    {"google-key-file", "FILE", NULL, .help = "a service account's key, in JSON"},
    {"google-token-file", "FILE", NULL, .help = "holds an access token, in place of a key"},
    {"google-endpoint", "URL", JM_GOOGLE_ENDPOINT, "where Cloud Monitoring is",
     .check = jm_sink_check_url},
    {"google-series", "NAMES",
     "goodput_time,badput_time,total_elapsed_time,interval_goodput,interval_badput,disruptions,"
     "max_productive_steps,step_time_deviation,performance",
     "the series that go to Google", .check = jm_name_filter_check},
    {0},
};

static void destroy(void *state)
{
    struct google *sink = state;
    if (!sink)
        return;
    free(sink->project);
    free(sink->location);
    free(sink->space);
    free(sink->node);
    free(sink->key_file);
    free(sink->token_file);
    free(sink->series);
    jm_buffer_free(&sink->url);
    jm_buffer_free(&sink->token);
    free(sink);
}

/* The file is read each time, so that a key can be replaced. */
static int ask_for_token(const struct google *sink, struct jm_buffer *url, struct jm_buffer *form,
                         struct jm_error *err)
{
    struct jm_buffer key = {0};
    struct jm_error why;
    int rc = jm_read_file(sink->key_file, KEY_FILE_BYTES_MAX, &key, err);
    if (rc == 0 && (rc = jm_google_token_request(jm_buffer_text(&key), jm_unix_seconds(), url, form,
                                                 &why)) < 0)
        jm_error_set(err, "%s: %s", sink->key_file, why.message);
    jm_buffer_free(&key);
    return rc;
}

static int check_credentials(struct google *sink, struct jm_error *err)
{
    if (!sink->key_file == !sink->token_file)
        return jm_fail(err, -EINVAL,
                       "google-project needs either google-key-file or google-token-file");
    if (sink->token_file)
        return jm_sink_read_token(sink->token_file, &sink->token, err);
    struct jm_buffer url = {0}, form = {0};
    int rc = ask_for_token(sink, &url, &form, err);
    jm_buffer_free(&url);
    jm_buffer_free(&form);
    return rc;
}

static int configure(struct google *sink, const struct jm_sink_setup *setup, struct jm_error *err)
{
    if (jm_set_text(&sink->project, jm_sink_text(setup, "google-project")) < 0 ||
        jm_set_text(&sink->location, jm_sink_text(setup, "google-location")) < 0 ||
        jm_set_text(&sink->space, jm_sink_text(setup, "google-namespace")) < 0 ||
        jm_set_text(&sink->key_file, jm_sink_text(setup, "google-key-file")) < 0 ||
        jm_set_text(&sink->token_file, jm_sink_text(setup, "google-token-file")) < 0 ||
        jm_set_text(&sink->series, jm_sink_text(setup, "google-series")) < 0 ||
        jm_set_text(&sink->node, setup->node) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the Google sink");
    int rc = jm_url_complete(jm_sink_text(setup, "google-endpoint"), "/", &sink->url, err);
    if (rc < 0)
        return rc;
    if (!jm_ends_with(jm_buffer_text(&sink->url), "/"))
        jm_buffer_add_char(&sink->url, '/');
    jm_buffer_add(&sink->url, "v3/projects/");
    jm_add_url_part(&sink->url, sink->project);
    jm_buffer_add(&sink->url, "/timeSeries");
    return check_credentials(sink, err);
}

static int create(const struct jm_sink_setup *setup, void **state, struct jm_error *err)
{
    struct google *sink = calloc(1, sizeof *sink);
    int rc =
        sink ? configure(sink, setup, err) : jm_fail(err, -ENOMEM, "no memory for the Google sink");
    if (rc < 0)
        destroy(sink);
    else
        *state = sink;
    return rc;
}

static bool takes(void *state, const char *name)
{
    return jm_name_filter_takes(((struct google *)state)->series, name);
}

static int add(void *state, const struct jm_sink_series *series, struct jm_buffer *points)
{
    const struct google *sink = state;
    if (isnan(series->value))
        return 0;
    if (series->label_count > JM_GOOGLE_LABELS_MAX + 1)
        return -EINVAL;
    struct jm_google_resource resource = {sink->project, sink->location, sink->space,
                                          jm_sink_label(series, JOB_LABEL), sink->node};
    struct jm_label labels[JM_GOOGLE_LABELS_MAX + 1];
    struct jm_google_point point = {
        .name = series->name,
        .labels = labels,
        .value = series->value,
        .start_time = series->cumulative ? (double)series->start_ms / 1000 : NAN,
        .time = (double)series->time_ms / 1000,
    };
    for (size_t i = 0; i < series->label_count; i++)
        if (strcmp(series->labels[i].name, JOB_LABEL) != 0)
            labels[point.label_count++] = series->labels[i];
    struct json_object *item = jm_google_time_series(&resource, &point);
    const char *text =
        item ? json_object_to_json_string_ext(item, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;
    int rc = jm_json_status() < 0 ? -ENOMEM : text ? 0 : -EINVAL;
    if (rc == 0)
        jm_buffer_printf(points, "%s,", text);
    json_object_put(item);
    return rc;
}

static int seal(void *state, const struct jm_buffer *points, struct jm_buffer *body,
                struct jm_error *err)
{
    (void)state, (void)err;
    jm_buffer_add(body, "{\"timeSeries\":[");
    jm_buffer_append(body, points->data, points->size - strlen(","));
    jm_buffer_add(body, "]}");
    return 0;
}

static int address(void *state, struct jm_sink_call *call, struct jm_error *err)
{
    struct google *sink = state;
    if (sink->key_file && jm_unix_seconds() >= sink->token_end_time) {
        call->login = true;
        jm_sink_add_header(call, "Content-Type", "", "application/x-www-form-urlencoded");
        return ask_for_token(sink, &call->url, &call->login_body, err);
    }
    int rc = sink->token_file ? jm_sink_read_token(sink->token_file, &sink->token, err) : 0;
    if (rc < 0)
        return rc;
    jm_buffer_add(&call->url, jm_buffer_text(&sink->url));
    jm_sink_add_header(call, "Content-Type", "", "application/json; charset=utf-8");
    jm_sink_add_header(call, "Authorization", "Bearer ", jm_buffer_text(&sink->token));
    return 0;
}

static int log_in(void *state, const struct jm_response *response, struct jm_error *err)
{
    struct google *sink = state;
    const char *reply = jm_buffer_text(&response->body);
    if (response->status != 200)
        return jm_fail(err, -EACCES, "Google answered %d to the key in %s: %.200s",
                       response->status, sink->key_file, reply);
    jm_buffer_truncate(&sink->token, 0);
    double seconds = jm_google_token_read(reply, &sink->token);
    if (!(seconds > 0))
        return jm_fail(err, -EBADMSG, "the token_uri in %s gave no token", sink->key_file);
    sink->token_end_time = jm_unix_seconds() + seconds * TOKEN_SHARE_USED;
    return 0;
}

static struct jm_sink_judgement judge(void *state, const struct jm_response *response,
                                      size_t points)
{
    if (response->status == 401) {
        ((struct google *)state)->token_end_time = 0;
        return (struct jm_sink_judgement){JM_SINK_LATER, 0};
    }
    struct json_object *reply = json_tokener_parse(jm_buffer_text(&response->body));
    size_t written = jm_google_points_written(reply);
    json_object_put(reply);
    enum jm_sink_verdict verdict = jm_sink_verdict_for(response->status);
    if (verdict == JM_SINK_REFUSED && written > 0 && written < points)
        return (struct jm_sink_judgement){JM_SINK_ACCEPTED, points - written};
    return (struct jm_sink_judgement){verdict, 0};
}

const struct jm_series_sink jm_sink_google = {
    .name = "google",
    .settings = settings,
    .period = "60s",
    .min_period_seconds = JM_GOOGLE_SPACING_SECONDS,
    .max_age_seconds = 86400 - 60, /* With room for the request's way, and a clock's error. */
    .max_points = JM_GOOGLE_SERIES_MAX,
    .max_bytes = (size_t)1 << 20,
    .create = create,
    .destroy = destroy,
    .takes = takes,
    .add = add,
    .seal = seal,
    .address = address,
    .log_in = log_in,
    .judge = judge,
};
