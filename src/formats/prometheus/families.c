/* Parsing's start and finish, whatever the form. */
#include "formats/prometheus.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/prometheus/arena.h"
#include "formats/prometheus/builder.h"

void jm_families_free(struct jm_families *families)
{
    jm_arena_free(families->arena);
    *families = (struct jm_families){0};
}

bool jm_is_metric_name(const char *name)
{
    return *name && !*jm_skip_name(name, name + strlen(name), false);
}

bool jm_is_label_name(const char *name)
{
    return *name && !*jm_skip_name(name, name + strlen(name), true);
}

const char *jm_metric_type_name(enum jm_metric_type type)
{
    static const char *const names[] = {"counter", "gauge",     "summary",
                                        "untyped", "histogram", "gaugehistogram"};
    return names[type];
}

const char *const *jm_metric_suffixes(enum jm_metric_type type)
{
    static const char *const suffixes[][4] = {
        [JM_METRIC_SUMMARY] = {"_sum", "_count"},
        [JM_METRIC_HISTOGRAM] = {"_sum", "_count", "_bucket"},
        [JM_METRIC_GAUGE_HISTOGRAM] = {"_gsum", "_gcount", "_bucket"},
    };
    return suffixes[type];
}

const char *jm_bound_label(enum jm_metric_type type)
{
    if (type == JM_METRIC_SUMMARY)
        return "quantile";
    return type == JM_METRIC_HISTOGRAM || type == JM_METRIC_GAUGE_HISTOGRAM ? "le" : NULL;
}

static int by_bound(const void *left, const void *right)
{
    double a = ((const struct jm_point *)left)->bound, b = ((const struct jm_point *)right)->bound;
    return (a > b) - (a < b);
}

static bool points_rise(const struct jm_metric *metric)
{
    for (size_t i = 1; i < metric->point_count; i++)
        if (metric->points[i - 1].bound >= metric->points[i].bound)
            return false;
    return true;
}

static int sort_points(struct jm_builder *builder, const struct jm_family *family)
{
    for (size_t i = 0; i < family->metric_count; i++) {
        struct jm_metric *metric = &family->metrics[i];
        if (points_rise(metric))
            continue;
        qsort(metric->points, metric->point_count, sizeof *metric->points, by_bound);
        builder->line = metric->line;
        if (!points_rise(metric))
            return jm_builder_fail(builder, -EBADMSG, "%.200s has the same %s twice", family->name,
                                   jm_bound_label(family->type));
    }
    return 0;
}

/* A gauge a_sum beside a summary a could not be told from it once written as text. */
static int check_suffixes(struct jm_builder *builder, const struct jm_family *family)
{
    struct jm_buffer *name = &builder->key;
    for (const char *const *suffix = jm_metric_suffixes(family->type); *suffix; suffix++) {
        jm_buffer_truncate(name, 0);
        jm_buffer_add(name, family->name);
        jm_buffer_add(name, *suffix);
        if (name->failed)
            return jm_builder_no_memory(builder);
        struct jm_draft *other =
            jm_builder_find(builder, (struct jm_bytes){name->data, name->size});
        builder->line = family->line;
        if (other && other->family.metric_count)
            return jm_builder_fail(builder, -EBADMSG, "the %s %.150s clashes with %.150s",
                                   jm_metric_type_name(family->type), family->name, name->data);
    }
    return 0;
}

static int finish(struct jm_builder *builder, struct jm_families *out)
{
    out->items = jm_arena_take(&builder->arena, builder->drafts.count * sizeof *out->items);
    if (!out->items)
        return jm_builder_no_memory(builder);
    size_t count = 0;
    for (const struct jm_draft *draft = builder->first; draft; draft = draft->next) {
        if (draft->family.metric_count == 0)
            continue;
        int rc = sort_points(builder, &draft->family);
        if (rc < 0 || (rc = check_suffixes(builder, &draft->family)) < 0)
            return rc;
        out->items[count++] = draft->family;
    }
    out->count = count;
    return 0;
}

static int parse(struct jm_builder *builder, enum jm_wire_format format, struct jm_bytes body)
{
    if (format == JM_WIRE_PROTOBUF)
        return jm_parse_prometheus_protobuf(builder, body);
    if (body.size >= 3 && memcmp(body.at, "\xef\xbb\xbf", 3) == 0)
        body = (struct jm_bytes){body.at + 3, body.size - 3};
    /* After a first #, it would all pass for one comment. */
    const char *first_cr =
        memchr(body.at, '\n', body.size) ? NULL : memchr(body.at, '\r', body.size);
    if (first_cr && first_cr + 1 < body.at + body.size)
        return jm_fail(builder->err, -EBADMSG, "line 1: lines must end in LF or CRLF, not in CR");
    if (format == JM_WIRE_OPENMETRICS)
        return jm_parse_openmetrics(builder, body);
    return jm_parse_prometheus_text(builder, body);
}

int jm_families_parse_within(enum jm_wire_format format, const char *body, size_t size,
                             size_t series_max, struct jm_families *out, struct jm_error *err)
{
    *out = (struct jm_families){0};
    if (size > UINT32_MAX)
        return jm_fail(err, -E2BIG, "the body is larger than the limit of 4 GB");
    struct jm_builder builder = {.body = body ? body : "",
                                 .place = format == JM_WIRE_PROTOBUF ? "family" : "line",
                                 .samples_max = series_max,
                                 .err = err};
    int rc = parse(&builder, format, (struct jm_bytes){builder.body, size});
    if (rc == 0)
        rc = finish(&builder, out);
    out->arena = builder.arena;
    out->repeats = builder.repeats;
    jm_map_free(&builder.drafts);
    jm_map_free(&builder.metrics);
    jm_buffer_free(&builder.key);
    jm_buffer_free(&builder.scratch);
    return rc;
}

int jm_families_parse(enum jm_wire_format format, const char *body, size_t size,
                      struct jm_families *out, struct jm_error *err)
{
    return jm_families_parse_within(format, body, size, JM_BODY_SERIES_MAX, out, err);
}
