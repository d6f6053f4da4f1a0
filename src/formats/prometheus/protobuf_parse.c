/* Delimited MetricFamily messages. Fields come in any order, and unknown ones are passed over. */
#include "formats/prometheus/protobuf.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "formats/prometheus/arena.h"
#include "formats/prometheus/protobuf_field.h"

static int check_end(struct jm_builder *builder, struct jm_bytes rest)
{
    if (rest.size == 0)
        return 0;
    return jm_builder_fail(builder, -EBADMSG, "the protobuf is damaged or cut short at byte %td",
                           rest.at - builder->body);
}

/* Of a native histogram. */
enum {
    ZERO_FLOAT_COUNT = 8,
    NEGATIVE_SPANS = 9,
    SPAN_LENGTH = JM_PB_VARINT(2),
};
enum native_list {
    SPANS,
    DELTAS,
    FLOATS,
    LISTS
};

bool jm_native_has_float_counts(const char *native, size_t size)
{
    struct jm_bytes rest = {native, size};
    for (struct jm_pb_field field; jm_pb_next_field(&rest, &field);) {
        uint64_t number = field.tag >> 3;
        if (number == ZERO_FLOAT_COUNT ||
            (number >= NEGATIVE_SPANS && (number - NEGATIVE_SPANS) % LISTS == FLOATS))
            return true;
    }
    return false;
}

/* Counts the buckets that a span announces up, and those that are there down. */
static bool balance_buckets(struct jm_pb_field field, enum native_list list, uint64_t *balance)
{
    if ((field.tag & 7) != 2) {
        --*balance;
        return list != SPANS && (field.tag & 7) == (list == FLOATS);
    }
    struct jm_bytes rest = field.bytes;
    if (list == SPANS) {
        for (struct jm_pb_field part; jm_pb_next_field(&rest, &part);)
            *balance += part.tag == SPAN_LENGTH ? (uint32_t)part.whole : 0;
        return rest.size == 0;
    }
    for (struct jm_pb_field item = {.tag = list == FLOATS}; rest.size; --*balance)
        if (!jm_pb_take_value(&rest, &item))
            return false;
    return true;
}

/* They are served again as they are, and one that is unsound would fail a whole scrape. */
static int keep_native(struct jm_builder *builder, struct jm_bytes message,
                       struct jm_metric *metric)
{
    struct jm_buffer *native = &builder->key;
    jm_buffer_truncate(native, 0);
    uint64_t balances[2] = {0};
    bool sound = true;
    for (struct jm_pb_field field; sound && jm_pb_next_field(&message, &field);) {
        uint64_t number = field.tag >> 3, list = number - NEGATIVE_SPANS;
        if (!jm_pb_is_native(field.tag))
            continue;
        if (number < NEGATIVE_SPANS)
            sound = (field.tag & 7) == (number % 2 == 0);
        else
            sound = balance_buckets(field, list % LISTS, &balances[list / LISTS]);
        jm_buffer_append(native, field.start, (size_t)(message.at - field.start));
    }
    if (!sound || balances[0] || balances[1])
        return jm_builder_fail(builder, -EBADMSG,
                               "a native histogram's spans do not match its buckets");
    metric->native_size = native->size;
    if (native->size)
        metric->native = jm_arena_copy(&builder->arena, native->data, native->size);
    return native->failed || (native->size && !metric->native) ? jm_builder_no_memory(builder) : 0;
}

static struct jm_sample sample_at(const struct jm_builder *builder, struct jm_pb_field field)
{
    return (struct jm_sample){jm_pb_number(&field), (uint32_t)(field.start - builder->body), 1};
}

/* Takes either kind of count; the float prevails unless it is 0. */
static void read_count(const struct jm_builder *builder, struct jm_pb_field field,
                       struct jm_sample *count)
{
    if (field.tag == JM_PB_COUNT ? count->value == 0
                                 : field.tag == JM_PB_FLOAT_COUNT && field.real != 0)
        *count = sample_at(builder, field);
}

static int read_point(struct jm_builder *builder, struct jm_bytes message, bool is_summary,
                      struct jm_metric *metric)
{
    struct jm_point point = {0};
    for (struct jm_pb_field field; jm_pb_next_field(&message, &field);) {
        if (field.tag == (is_summary ? JM_PB_QUANTILE : JM_PB_BUCKET_BOUND))
            point.bound = field.real;
        else if (!is_summary)
            read_count(builder, field, &point.sample);
        else if (field.tag == JM_PB_QUANTILE_VALUE)
            point.sample = sample_at(builder, field);
    }
    if (isnan(point.bound))
        return jm_builder_fail(builder, -EBADMSG, "a bucket's bound or a quantile is NaN");
    int rc = check_end(builder, message);
    return rc < 0 ? rc : jm_builder_add_point(builder, metric, point);
}

static int read_value(struct jm_builder *builder, struct jm_bytes message, enum jm_metric_type type,
                      struct jm_metric *metric)
{
    bool plain = !jm_bound_label(type), is_summary = type == JM_METRIC_SUMMARY;
    struct jm_bytes rest = message;
    int rc = 0;
    for (struct jm_pb_field field; rc == 0 && jm_pb_next_field(&rest, &field);) {
        if (plain) {
            if (field.tag == JM_PB_VALUE)
                metric->value = sample_at(builder, field);
        } else if (field.tag == JM_PB_SUM) {
            metric->sum = sample_at(builder, field);
        } else if (field.tag == JM_PB_POINT) {
            rc = read_point(builder, field.bytes, is_summary, metric);
        } else {
            read_count(builder, field, &metric->count);
        }
    }
    /* Writers of proto3 leave out a field that is 0. */
    metric->has_sum = metric->has_count = !plain;
    if (rc < 0 || (rc = check_end(builder, rest)) < 0)
        return rc;
    return plain || is_summary ? 0 : keep_native(builder, message, metric);
}

/* Copies the text to `room`, with a NUL. */
static struct jm_bytes terminate(struct jm_bytes text, char **room)
{
    struct jm_bytes copy = {*room, text.size};
    *(char *)mempcpy(*room, text.at, text.size) = '\0';
    *room += text.size + 1;
    return copy;
}

static int read_label(struct jm_builder *builder, struct jm_bytes message, char **room)
{
    struct jm_bytes name = {"", 0}, value = name;
    for (struct jm_pb_field field; jm_pb_next_field(&message, &field);) {
        if (field.tag == JM_PB_LABEL_NAME)
            name = field.bytes;
        else if (field.tag == JM_PB_LABEL_VALUE)
            value = field.bytes;
    }
    name = terminate(name, room);
    value = terminate(value, room);
    int rc = check_end(builder, message);
    return rc < 0 ? rc : jm_builder_add_label(builder, name, value);
}

static int read_metric(struct jm_builder *builder, struct jm_bytes message, struct jm_draft *draft)
{
    /* A label's two NULs take the place of its tag and length. */
    char *room = jm_buffer_reserve(&builder->scratch, message.size);
    if (!room)
        return jm_builder_no_memory(builder);
    const struct jm_family *family = &draft->family;
    struct jm_bytes value = {0};
    bool has_timestamp = false;
    int rc = 0;
    builder->label_count = 0;
    for (struct jm_pb_field field; rc == 0 && jm_pb_next_field(&message, &field);) {
        has_timestamp |= field.tag == JM_PB_METRIC_TIMESTAMP;
        if (field.tag == JM_PB_METRIC_LABEL)
            rc = read_label(builder, field.bytes, &room);
        else if (field.tag == jm_pb_value_tag(family->type))
            value = field.bytes;
    }
    if (rc < 0 || (rc = check_end(builder, message)) < 0)
        return rc;
    const char *type = jm_metric_type_name(family->type), *bound = jm_bound_label(family->type);
    if (!value.at)
        return jm_builder_fail(builder, -EBADMSG, "a metric of %.200s has no %s value",
                               family->name, type);
    if (bound && jm_builder_take_label(builder, bound))
        return jm_builder_fail(builder, -EBADMSG, "the %s %.200s has a label %s", type,
                               family->name, bound);
    struct jm_metric *metric;
    if ((rc = jm_builder_metric(builder, draft, &metric)) <= 0)
        return rc < 0 ? rc : jm_builder_repeated(builder, family->name, metric);
    metric->has_timestamp = has_timestamp;
    return read_value(builder, value, family->type, metric);
}

/* Of a family that is sent twice the last counts, as in the Pushgateway. */
static int start_family(struct jm_builder *builder, struct jm_bytes name, struct jm_draft **out)
{
    struct jm_draft *earlier = jm_builder_find(builder, name);
    if (earlier) {
        earlier->family.metric_count = 0;
        jm_map_remove(&builder->drafts, name.at, name.size);
    }
    if (builder->line > builder->samples_max)
        return jm_builder_fail(builder, -E2BIG, "more families than the limit of %zu",
                               builder->samples_max);
    return jm_builder_family(builder, name, out);
}

static int read_family(struct jm_builder *builder, struct jm_bytes message)
{
    struct jm_bytes name = {"", 0}, help = name, rest = message;
    uint64_t type = JM_METRIC_COUNTER;
    for (struct jm_pb_field field; jm_pb_next_field(&rest, &field);) {
        if (field.tag == JM_PB_FAMILY_NAME)
            name = field.bytes;
        else if (field.tag == JM_PB_FAMILY_HELP)
            help = field.bytes;
        else if (field.tag == JM_PB_FAMILY_TYPE)
            type = field.whole;
    }
    struct jm_draft *draft;
    int rc = check_end(builder, rest);
    if (rc < 0 || (rc = start_family(builder, name, &draft)) < 0)
        return rc;
    if (type > JM_METRIC_GAUGE_HISTOGRAM)
        return jm_builder_fail(builder, -EBADMSG, "%.200s has an unknown type", draft->family.name);
    draft->family.type = (enum jm_metric_type)type;
    rc = jm_builder_set_help(builder, help, &draft->family.help);
    for (struct jm_pb_field field; rc == 0 && jm_pb_next_field(&message, &field);)
        if (field.tag == JM_PB_FAMILY_METRIC)
            rc = read_metric(builder, field.bytes, draft);
    return rc;
}

int jm_parse_prometheus_protobuf(struct jm_builder *builder, struct jm_bytes body)
{
    int rc = 0;
    while (rc == 0 && body.size) {
        struct jm_bytes start = body, message;
        builder->line++;
        rc = jm_pb_take_delimited(&body, &message) ? read_family(builder, message)
                                                   : check_end(builder, start);
    }
    return rc;
}
