#include "api/compat/proxy_reply.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "analysis/compat/proxy_names.h"
#include "base/clock.h"
#include "report/words.h"

static void reply(struct jm_request *request, int status, const char *text)
{
    struct json_object *ack = json_object_new_object();
    jm_json_put_text(ack, "operation", text);
    jm_json_put(ack, "success", json_object_new_boolean(status == 200));
    jm_reply_json(request, status, ack);
}

void jm_proxy_acknowledge(struct jm_request *request, const char *text)
{
    reply(request, 200, text);
}

void jm_proxy_refuse(struct jm_request *request, int status, const char *text)
{
    reply(request, status == 413 || status == 429 || status >= 500 ? status : 400, text);
}

void jm_proxy_with_body(struct jm_request *request,
                        void (*handle)(struct jm_request *request, struct json_object *body))
{
    struct json_object *body = NULL;
    struct jm_error err;
    bool has_body = request->method == JM_POST && request->body_size > 0;
    int rc = has_body ? jm_request_json(request, &body, &err) : 0;
    if (rc < 0)
        jm_proxy_refuse(request, rc == -EFBIG ? 413 : 400, err.message);
    else
        handle(request, body);
    json_object_put(body);
}

const char *jm_proxy_argument(struct jm_request *request, struct json_object *body,
                              const char *name)
{
    return body ? json_object_get_string(jm_json_get(body, name)) : jm_request_query(request, name);
}

const char *jm_proxy_required(struct jm_request *request, struct json_object *body,
                              const char *name)
{
    const char *value = jm_proxy_argument(request, body, name);
    if (value && *value)
        return value;
    struct jm_error err;
    jm_error_set(&err, "the parameter %s is missing", name);
    jm_proxy_refuse(request, 400, err.message);
    return NULL;
}

/* The proxy's clients need every member, and take 0 for a time and 1 for a size that is not known.
 */
static double milliseconds(struct json_object *job, const char *key)
{
    return fmax(round(jm_json_number(job, key) * 1000), 0);
}

struct json_object *jm_proxy_put_desc(struct json_object *parent, const char *key,
                                      struct json_object *job)
{
    struct json_object *desc = jm_json_put_object(parent, key);
    struct jm_buffer hosts = {0};
    double size = jm_json_number(job, "size");
    jm_add_hosts(&hosts, jm_json_get(job, "hosts"), SIZE_MAX);
    jm_json_put_text(desc, "jobid", jm_json_text_or(job, "id", ""));
    jm_json_put_text(desc, "command", jm_json_text_or(job, "command", ""));
    jm_json_put_number(desc, "size", isnan(size) ? 1 : size);
    jm_json_put_text(desc, "nodelist", jm_buffer_text(&hosts));
    jm_json_put_text(desc, "partition", jm_json_text_or(job, "partition", ""));
    jm_json_put_text(desc, "cluster", jm_json_text_or(job, "cluster", ""));
    jm_json_put_text(desc, "run_dir", jm_json_text_or(job, "run_dir", ""));
    jm_json_put_number(desc, "start_time", milliseconds(job, "start_time"));
    jm_json_put_number(desc, "end_time", milliseconds(job, "end_time"));
    jm_buffer_free(&hosts);
    return desc;
}

struct json_object *jm_proxy_view_outline(const char *node_name, bool of_node)
{
    struct json_object *job = json_object_new_object();
    struct jm_buffer id = {0};
    jm_buffer_printf(&id, JM_PROXY_NODE_PREFIX "%s", node_name);
    jm_json_put_text(job, "id", of_node ? jm_buffer_text(&id) : JM_MAIN_VIEW);
    jm_json_put_text(job, "command", of_node ? "This node" : "Sum of all Jobs");
    jm_json_put_number(job, "size", 0);
    if (of_node)
        jm_json_put_text(jm_json_put_array(job, "hosts"), NULL, node_name);
    jm_buffer_free(&id);
    return job;
}

struct counters {
    struct json_object *list;
    double time_us;
    bool with_zeros;
};

static struct json_object *put_entry(const struct counters *counters, const char *name,
                                     const char *help, const char *type)
{
    struct json_object *entry = jm_json_put_object(counters->list, NULL);
    jm_json_put_text(entry, "name", name);
    jm_json_put_text(entry, "doc", help ? help : "");
    return jm_json_put_object(jm_json_put_object(entry, "ctype"), type);
}

static void put_counter(const struct counters *counters, const struct jm_series *series,
                        const char *suffix, double total)
{
    if (!isfinite(total) || (total == 0 && !counters->with_zeros))
        return;
    struct jm_buffer name = {0};
    int family = (int)strcspn(series->key, "{");
    jm_buffer_printf(&name, "%.*s%s%s", family, series->key, suffix, series->key + family);
    struct json_object *value = put_entry(counters, jm_buffer_text(&name), series->help, "Counter");
    jm_json_put_number(value, "ts", counters->time_us);
    jm_json_put_number(value, "value", total);
    jm_buffer_free(&name);
}

static void put_gauge(const struct counters *counters, const struct jm_series *series)
{
    const struct jm_gauge *gauge = &series->gauge;
    if (gauge->count == 0 || !isfinite(gauge->sum))
        return;
    struct json_object *value = put_entry(counters, series->key, series->help, "Gauge");
    jm_json_put_number(value, "min", gauge->min);
    jm_json_put_number(value, "max", gauge->max);
    jm_json_put_number(value, "hits", gauge->count);
    jm_json_put_number(value, "total", gauge->sum);
}

static void put_histogram(const struct counters *counters, const struct jm_series *series)
{
    double count = 0;
    for (size_t i = 0; i < series->histogram.bucket_count; i++)
        count += series->histogram.buckets[i].count;
    put_counter(counters, series, "_sum", series->histogram.sum);
    put_counter(counters, series, "_count", count);
}

void jm_proxy_put_profile(struct json_object *profile, struct json_object *job,
                          const struct jm_series_set *series, bool with_zeros)
{
    jm_proxy_put_desc(profile, "desc", job);
    double time = fmin(jm_json_number(job, "end_time"), jm_unix_seconds());
    struct counters counters = {jm_json_put_array(profile, "counters"), round(time * 1e6),
                                with_zeros};
    for (size_t i = 0; i < series->count; i++) {
        const struct jm_series *item = series->items[i];
        if (item->kind == JM_COUNTER)
            put_counter(&counters, item, "", item->total);
        else if (item->kind == JM_GAUGE)
            put_gauge(&counters, item);
        else
            put_histogram(&counters, item);
    }
}
