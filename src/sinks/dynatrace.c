/* Dynatrace, through this node's OneAgent or the metrics API. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/dynatrace_lines.h"
#include "formats/json.h"
#include "sinks/name_filter.h"
#include "sinks/sink.h"

#define ONEAGENT "oneagent"
#define ONEAGENT_URL "http://localhost:14499"
#define NODE_LABEL "node"

struct dynatrace {
    struct jm_buffer url, token;
    char *token_file, *series, *node;
};

static const struct jm_sink_setting settings[] = {
    {"dynatrace", "URL", NULL, "send series to Dynatrace at this URL, or to \"" ONEAGENT "\"",
     .check = jm_sink_check_url},
    {"dynatrace-token-file", "FILE", NULL,
     .help = "holds an API token with the scope metrics.ingest"},
    {"dynatrace-series", "NAMES",
     "gpu_*,jobmeter_gpu_*,goodput_time,badput_time,total_elapsed_time,interval_goodput,"
     "disruptions",
     "the series that go to Dynatrace", .check = jm_name_filter_check},
    {0},
};

static void destroy(void *state)
{
    struct dynatrace *sink = state;
    if (!sink)
        return;
    jm_buffer_free(&sink->url);
    jm_buffer_free(&sink->token);
    free(sink->token_file);
    free(sink->series);
    free(sink->node);
    free(sink);
}

static int configure(struct dynatrace *sink, const struct jm_sink_setup *setup,
                     struct jm_error *err)
{
    const char *url = jm_sink_text(setup, "dynatrace");
    bool local = strcmp(url, ONEAGENT) == 0;
    if (jm_set_text(&sink->token_file, jm_sink_text(setup, "dynatrace-token-file")) < 0 ||
        jm_set_text(&sink->series, jm_sink_text(setup, "dynatrace-series")) < 0 ||
        jm_set_text(&sink->node, setup->node) < 0)
        return jm_fail(err, -ENOMEM, "no memory for the Dynatrace sink");
    if (local && sink->token_file)
        return jm_fail(err, -EINVAL,
                       "a OneAgent takes no dynatrace-token-file; give the API's URL");
    int rc = jm_url_complete(local ? ONEAGENT_URL : url,
                             sink->token_file ? "/api/v2/metrics/ingest" : "/metrics/ingest",
                             &sink->url, err);
    return rc == 0 && sink->token_file ? jm_sink_read_token(sink->token_file, &sink->token, err)
                                       : rc;
}

static int create(const struct jm_sink_setup *setup, void **state, struct jm_error *err)
{
    struct dynatrace *sink = calloc(1, sizeof *sink);
    int rc = sink ? configure(sink, setup, err)
                  : jm_fail(err, -ENOMEM, "no memory for the Dynatrace sink");
    if (rc < 0)
        destroy(sink);
    else
        *state = sink;
    return rc;
}

static bool takes(void *state, const char *name)
{
    return jm_name_filter_takes(((struct dynatrace *)state)->series, name);
}

static int add(void *state, const struct jm_sink_series *series, struct jm_buffer *points)
{
    struct jm_label labels[JM_DYNATRACE_DIMENSIONS_MAX + 1];
    struct jm_dynatrace_point point = {
        .name = series->name,
        .labels = labels,
        .is_delta = series->cumulative,
        .value = series->cumulative ? series->increase : series->value,
        .time = (double)series->time_ms / 1000,
    };
    if (isnan(point.value))
        return 0;
    if (series->label_count > JM_DYNATRACE_DIMENSIONS_MAX)
        return -EINVAL;
    for (size_t i = 0; i < series->label_count; i++)
        labels[point.label_count++] = series->labels[i];
    if (!jm_sink_label(series, NODE_LABEL))
        labels[point.label_count++] =
            (struct jm_label){NODE_LABEL, ((struct dynatrace *)state)->node};
    return jm_dynatrace_add_line(points, &point) ? 0 : -EINVAL;
}

static int address(void *state, struct jm_sink_call *call, struct jm_error *err)
{
    struct dynatrace *sink = state;
    jm_buffer_add(&call->url, jm_buffer_text(&sink->url));
    jm_sink_add_header(call, "Content-Type", "", "text/plain; charset=utf-8");
    if (!sink->token_file)
        return 0;
    int rc = jm_sink_read_token(sink->token_file, &sink->token, err);
    if (rc == 0)
        jm_sink_add_header(call, "Authorization", "Api-Token ", jm_buffer_text(&sink->token));
    return rc;
}

static struct jm_sink_judgement judge(void *state, const struct jm_response *response,
                                      size_t points)
{
    (void)state;
    int status = response->status;
    /* A delta that is dropped is lost for good, so it waits for a better token. */
    if (status == 401 || status == 403 || status >= 500)
        return (struct jm_sink_judgement){JM_SINK_LATER, 0};
    struct json_object *reply = json_tokener_parse(jm_buffer_text(&response->body));
    double kept = jm_json_number(reply, "linesOk");
    json_object_put(reply);
    if ((status == 400 || status / 100 == 2) && kept > 0 && kept < (double)points)
        return (struct jm_sink_judgement){JM_SINK_ACCEPTED, points - (size_t)kept};
    return (struct jm_sink_judgement){jm_sink_verdict_for(status), 0};
}

const struct jm_series_sink jm_sink_dynatrace = {
    .name = "dynatrace",
    .settings = settings,
    .period = "60s",
    .max_age_seconds = 3600 - 60, /* With room for the request's way, and a clock's error. */
    .max_points = JM_DYNATRACE_LINES_MAX,
    .max_bytes = JM_DYNATRACE_BYTES_MAX,
    .create = create,
    .destroy = destroy,
    .takes = takes,
    .add = add,
    .address = address,
    .judge = judge,
};
