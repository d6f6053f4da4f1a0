/* The Pushgateway's routes other than pushes, with its shapes. */
#include <math.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "agent/daemon/pushes.h"
#include "api/api.h"

/* The replies are written as text: a million series as json-c values would take gigabytes. */

static void add_string(struct jm_buffer *out, const char *text)
{
    jm_buffer_add_char(out, '"');
    for (const char *plain = text;; text++) {
        unsigned char c = (unsigned char)*text;
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        jm_buffer_append(out, plain, (size_t)(text - plain));
        if (c == '\0')
            break;
        jm_buffer_printf(out, c < ' ' ? "\\u%04x" : "\\%c", c);
        plain = text + 1;
    }
    jm_buffer_add_char(out, '"');
}

/* With a comma before it, unless it is the first of its object or array. */
static void add_item(struct jm_buffer *out, const char *start)
{
    if (out->size > 0 && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        jm_buffer_add_char(out, ',');
    jm_buffer_add(out, start);
}

static void add_name(struct jm_buffer *out, const char *name)
{
    add_item(out, "");
    add_string(out, name);
    jm_buffer_add_char(out, ':');
}

static void add_text(struct jm_buffer *out, const char *name, const char *text)
{
    add_name(out, name);
    add_string(out, text);
}

/* Go prints counts as integers, and other numbers as it prints bounds. */
static void add_number(struct jm_buffer *out, const char *name, double value, bool is_count)
{
    char text[JM_SAMPLE_BYTES_MAX + 1];
    *(is_count ? jm_sample_put : jm_bound_put)(text, value) = '\0';
    add_text(out, name, text);
}

static void add_time(struct jm_buffer *out, const char *name, double seconds)
{
    time_t whole = (time_t)floor(seconds);
    struct tm utc;
    char text[40] = "";
    if (gmtime_r(&whole, &utc))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
    add_name(out, name);
    jm_buffer_printf(out, "\"%s.%06dZ\"", text, (int)((seconds - floor(seconds)) * 1e6));
}

static void add_labels(struct jm_buffer *out, const struct jm_label *labels, size_t count)
{
    add_item(out, "{\"labels\":{");
    for (size_t i = 0; i < count; i++)
        add_text(out, labels[i].name, labels[i].value);
    jm_buffer_add_char(out, '}');
}

static void add_distribution(struct jm_buffer *out, const struct jm_metric *metric, bool summary)
{
    add_item(out, summary ? "\"quantiles\":{" : "\"buckets\":{");
    for (size_t i = 0; i < metric->point_count; i++) {
        char bound[JM_SAMPLE_BYTES_MAX + 1];
        *jm_bound_put(bound, metric->points[i].bound) = '\0';
        add_number(out, bound, metric->points[i].sample.value, !summary);
    }
    jm_buffer_add_char(out, '}');
    add_number(out, "count", metric->has_count ? metric->count.value : 0, true);
    add_number(out, "sum", metric->has_sum ? metric->sum.value : 0, false);
}

struct listing {
    struct jm_buffer out;
    bool in_group;
};

static void add_family(void *context, const struct jm_family *family, double time)
{
    static const char *const types[] = {"COUNTER", "GAUGE",     "SUMMARY",
                                        "UNTYPED", "HISTOGRAM", "GAUGE_HISTOGRAM"};
    struct jm_buffer *out = &((struct listing *)context)->out;
    add_name(out, family->name);
    jm_buffer_add_char(out, '{');
    add_time(out, "time_stamp", time);
    add_text(out, "type", types[family->type]);
    if (family->help && *family->help)
        add_text(out, "help", family->help);
    add_item(out, "\"metrics\":[");
    for (size_t i = 0; i < family->metric_count; i++) {
        const struct jm_metric *metric = &family->metrics[i];
        add_labels(out, metric->labels, metric->label_count);
        if (jm_bound_label(family->type))
            add_distribution(out, metric, family->type == JM_METRIC_SUMMARY);
        else
            add_number(out, "value", metric->value.value, false);
        jm_buffer_add_char(out, '}');
    }
    jm_buffer_add(out, "]}");
}

static void add_group(void *context, const struct jm_label *key, size_t key_count,
                      bool last_push_ok)
{
    struct listing *listing = context;
    if (listing->in_group)
        jm_buffer_add_char(&listing->out, '}');
    listing->in_group = true;
    add_labels(&listing->out, key, key_count);
    add_name(&listing->out, "last_push_successful");
    jm_buffer_add(&listing->out, last_push_ok ? "true" : "false");
}

static void list_groups(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct listing listing = {0};
    jm_buffer_add(&listing.out, "{\"status\":\"success\",\"data\":[");
    struct jm_group_visitor visitor = {add_group, add_family, &listing};
    if (jm_gateway_each_group(jm_pushes_gateway(daemon->pushes), visitor) < 0)
        listing.out.failed = true;
    jm_buffer_add(&listing.out, listing.in_group ? "}]}" : "]}");
    jm_reply(request, 200, "application/json", &listing.out);
}

static bool is_on(const struct jm_request *request, const char *setting)
{
    return jm_config_switch(((struct jm_daemon *)request->context)->config, setting);
}

static void show_status(struct jm_request *request)
{
    struct jm_daemon *daemon = request->context;
    struct jm_buffer out = {0};
    jm_buffer_add(&out, "{\"status\":\"success\",\"data\":{\"build_information\":{\"branch\":\"\","
                        "\"buildDate\":\"\",\"buildUser\":\"\",\"goVersion\":\"\","
                        "\"revision\":\"\",\"version\":\"" JM_VERSION "\"},\"flags\":{");
    add_text(&out, "push.disable-consistency-check", "false");
    add_text(&out, "web.enable-admin-api", is_on(request, "enable-admin-api") ? "true" : "false");
    add_text(&out, "web.enable-lifecycle", is_on(request, "enable-lifecycle") ? "true" : "false");
    add_text(&out, "web.listen-address", jm_config_text(daemon->config, "listen"));
    add_text(&out, "web.telemetry-path", "/metrics");
    jm_buffer_add_char(&out, '}');
    add_time(&out, "start_time", daemon->start_time);
    jm_buffer_add(&out, "}}");
    jm_reply(request, 200, "application/json", &out);
}

static void wipe(struct jm_request *request)
{
    if (!is_on(request, "enable-admin-api")) {
        jm_reply_text(request, 404, "The admin API is off; --enable-admin-api turns it on.\n");
        return;
    }
    struct jm_error err;
    int rc = jm_pushes_wipe(((struct jm_daemon *)request->context)->pushes, &err);
    if (rc < 0)
        jm_reply_text(request, jm_pushes_status(rc), "%s\n", err.message);
    else
        jm_reply(request, 202, NULL, NULL);
}

static void quit(struct jm_request *request)
{
    if (!is_on(request, "enable-lifecycle")) {
        jm_reply_text(request, 403, "The lifecycle API is off; --enable-lifecycle turns it on.\n");
        return;
    }
    jm_reply_text(request, 200, "Stopping.\n");
    /* The loop sees the signal on its next turn, by when the reply has left. */
    kill(getpid(), SIGTERM);
}

/* clang-format off */
#define SUCCESS(description, data) \
    "\"responses\":{" JM_OPENAPI_REPLY(200, description, JM_OPENAPI_JSON( \
        "{\"type\":\"object\",\"properties\":{\"status\":{\"type\":\"string\"}," \
        "\"data\":" data "}}")) "}"

const struct jm_route jm_routes_pushgateway[] = {
    {JM_GET, "/api/v1/metrics", JM_ACCESS_METRICS, list_groups,
     "The pushed groups, as the Pushgateway lists them",
     SUCCESS("Each group's labels and families",
             "{\"type\":\"array\",\"items\":{\"type\":\"object\"}}")},
    {JM_GET, "/api/v1/status", JM_ACCESS_READ, show_status,
     "The daemon's status, as the Pushgateway gives it",
     SUCCESS("Its version, flags and start time", "{\"type\":\"object\"}")},
    {JM_PUT, "/api/v1/admin/wipe", JM_ACCESS_ADMIN, wipe, "Delete every pushed group",
     "\"responses\":{" JM_OPENAPI_EMPTY(202, "They are gone") ","
     JM_OPENAPI_REPLY(404, "enable-admin-api is off", JM_OPENAPI_TEXT) "}"},
    {JM_POST | JM_PUT, "/-/quit", JM_ACCESS_ADMIN, quit, "Stop the daemon",
     "\"responses\":{" JM_OPENAPI_REPLY(200, "It is stopping", JM_OPENAPI_TEXT) ","
     JM_OPENAPI_REPLY(403, "enable-lifecycle is off", JM_OPENAPI_TEXT) "}"},
    {0},
};
/* clang-format on */
