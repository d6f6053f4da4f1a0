#include "formats/compat/proxy_profile.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "segment/compat/proxy_key.h"

#define BOM "\xef\xbb\xbf"
/* As seconds this is the year 5138, and as milliseconds 1973. */
#define MAX_SECONDS 1e11

static int fail_at(const char *text, size_t offset, const char *why, struct jm_error *err)
{
    size_t column, line = jm_line_at(text, offset, &column);
    return jm_fail(err, -EBADMSG, "line %zu, column %zu: %s", line, column, why);
}

static int parse_json(const char *text, size_t size, struct json_object **out, struct jm_error *err)
{
    if (size >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0) {
        text += strlen(BOM);
        size -= strlen(BOM);
    }
    struct json_tokener *tokener = size <= INT_MAX ? json_tokener_new() : NULL;
    if (!tokener)
        return jm_fail(err, -ENOMEM, "no memory");
    *out = json_tokener_parse_ex(tokener, text, (int)size);
    enum json_tokener_error cause = json_tokener_get_error(tokener);
    size_t offset = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (cause == json_tokener_continue)
        return fail_at(text, size, size ? "it ends too soon" : "it is empty", err);
    if (cause != json_tokener_success)
        return fail_at(text, offset, json_tokener_error_desc(cause), err);
    return offset < size ? fail_at(text, offset, "text follows the profile", err) : 0;
}

/* The proxy has written seconds, milliseconds and microseconds. */
static double as_seconds(double time)
{
    double unit = 1;
    while (isfinite(time) && time / unit >= MAX_SECONDS)
        unit *= 1000;
    return time > 0 && isfinite(time) ? time / unit : NAN;
}

static int read_texts(struct json_object *desc, struct jm_proxy_profile *out, struct jm_error *err)
{
    const struct {
        const char *key, **text;
    } texts[] = {
        {"jobid", &out->job_id},        {"command", &out->command}, {"nodelist", &out->node_list},
        {"partition", &out->partition}, {"cluster", &out->cluster}, {"run_dir", &out->run_dir},
    };
    for (size_t i = 0; i < JM_COUNT(texts); i++) {
        struct json_object *value = jm_json_get(desc, texts[i].key);
        if (!(*texts[i].text = value ? jm_json_text(value, NULL) : ""))
            return jm_fail(err, -EBADMSG, "desc.%s is not text", texts[i].key);
    }
    return *out->job_id ? 0 : jm_fail(err, -EBADMSG, "desc.jobid is missing or empty");
}

static int read_desc(struct json_object *desc, struct jm_proxy_profile *out, struct jm_error *err)
{
    static const char *const numbers[] = {"size", "start_time", "end_time"};
    if (!jm_json_first(desc))
        return jm_fail(err, -EBADMSG, "desc is missing, so this is no Metric Proxy profile");
    for (size_t i = 0; i < JM_COUNT(numbers); i++)
        if (jm_json_get(desc, numbers[i]) && !(jm_json_number(desc, numbers[i]) >= 0))
            return jm_fail(err, -EBADMSG, "desc.%s is not a number of 0 or more", numbers[i]);
    out->size = (int)fmin(fmax(jm_json_number(desc, "size"), 0), INT_MAX);
    out->start_time = out->last_time = as_seconds(jm_json_number(desc, "start_time"));
    if (isnan(out->start_time))
        return jm_fail(err, -EBADMSG, "desc.start_time is missing or 0");
    double end = as_seconds(jm_json_number(desc, "end_time"));
    out->end_time = end >= out->start_time ? end : NAN;
    return read_texts(desc, out, err);
}

/* serde writes null for a number that is not finite, which gives NAN here. */
static int read_number(struct json_object *value, const char *key, double *out,
                       struct jm_error *err)
{
    struct json_object *member = NULL;
    *out = jm_json_number(value, key);
    if (json_object_is_type(value, json_type_object) &&
        json_object_object_get_ex(value, key, &member) &&
        (!member || json_object_is_type(member, json_type_double) || !isnan(*out)))
        return 0;
    return jm_fail(err, -EBADMSG, "%s is not a number", key);
}

static int read_gauge(struct json_object *value, double time, struct jm_gauge *out,
                      struct jm_error *err)
{
    if (read_number(value, "min", &out->min, err) < 0 ||
        read_number(value, "max", &out->max, err) < 0 ||
        read_number(value, "hits", &out->count, err) < 0 ||
        read_number(value, "total", &out->sum, err) < 0)
        return -EBADMSG;
    out->last = out->sum / out->count;
    out->last_time = time;
    if (!(out->min <= out->max))
        out->min = out->max = out->last;
    if (!(out->count > 0) || !isfinite(out->last))
        out->count = 0;
    return 0;
}

static int read_series(struct json_object *entry, struct jm_proxy_profile *out,
                       struct jm_error *err)
{
    char key[JM_SERIES_NAME_SIZE];
    struct jm_error why;
    if (jm_proxy_key(jm_json_text_or(entry, "name", ""), key, &why) < 0)
        return jm_fail(err, -EBADMSG, "bad name: %.400s", why.message);
    struct json_object *counter = jm_json_get(jm_json_get(entry, "ctype"), "Counter");
    struct json_object *gauge = jm_json_get(jm_json_get(entry, "ctype"), "Gauge");
    if (!counter && !gauge)
        return jm_fail(err, -EBADMSG, "ctype is neither a Counter nor a Gauge");
    struct jm_series read = {.kind = counter ? JM_COUNTER : JM_GAUGE};
    int rc = counter ? read_number(counter, "value", &read.total, err)
                     : read_gauge(gauge, fmax(out->start_time, out->end_time), &read.gauge, err);
    if (rc < 0 || (counter ? !isfinite(read.total) : read.gauge.count == 0))
        return rc;
    out->last_time = fmax(out->last_time, as_seconds(jm_json_number(counter, "ts")));
    const char *doc = jm_json_text_or(entry, "doc", "");
    struct jm_series *series = jm_series_get(&out->series, read.kind, key, *doc ? doc : NULL);
    return series && jm_series_merge(series, &read) == 0 ? 0 : jm_fail(err, -ENOMEM, "no memory");
}

int jm_proxy_profile_parse(const char *text, size_t size, struct jm_proxy_profile *out,
                           struct jm_error *err)
{
    *out = (struct jm_proxy_profile){0};
    int rc = parse_json(text, size, &out->json, err);
    if (rc < 0 || (rc = read_desc(jm_json_get(out->json, "desc"), out, err)) < 0)
        return rc;
    struct json_object *counters = jm_json_get(out->json, "counters");
    if (!json_object_is_type(counters, json_type_array))
        return jm_fail(err, -EBADMSG, "counters is not a list");
    for (size_t i = 0; i < jm_json_length(counters); i++) {
        struct json_object *entry = jm_json_at(counters, i);
        struct jm_error why;
        if ((rc = read_series(entry, out, &why)) < 0)
            return jm_fail(err, rc, "counters[%zu] (\"%.80s\"): %.400s", i,
                           jm_json_text_or(entry, "name", ""), why.message);
    }
    return 0;
}

void jm_proxy_profile_free(struct jm_proxy_profile *profile)
{
    json_object_put(profile->json);
    jm_series_set_free(&profile->series);
    *profile = (struct jm_proxy_profile){0};
}
