#include "formats/prometheus/protobuf.h"

#include <endian.h>
#include <string.h>

#include "base/varint.h"

static void add_double(struct jm_buffer *out, unsigned tag, double value)
{
    char bytes[1 + sizeof value] = {(char)tag};
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    memcpy(bytes + 1, &bits, sizeof bits);
    jm_buffer_append(out, bytes, sizeof bytes);
}

static void add_text(struct jm_buffer *out, unsigned tag, const char *text)
{
    jm_varint_add_field(out, tag, strlen(text));
    jm_buffer_add(out, text);
}

/* Leaves one byte for the length, which is mostly enough. Returns where the content starts. */
static size_t open_message(struct jm_buffer *out, unsigned tag)
{
    jm_varint_add_field(out, tag, 0);
    return out->size;
}

static void close_message(struct jm_buffer *out, size_t start)
{
    char length[JM_VARINT_BYTES_MAX];
    size_t size = out->size - start, width = jm_varint_put(length, size);
    if (!jm_buffer_reserve(out, width - 1))
        return;
    if (width > 1)
        memmove(out->data + start + width - 1, out->data + start, size);
    memcpy(out->data + start - 1, length, width);
    jm_buffer_commit(out, width - 1);
}

static uint64_t whole_part(double count)
{
    return count >= 0x1p64 ? UINT64_MAX : count > 0 ? (uint64_t)count : 0;
}

static void add_count(struct jm_buffer *out, double count, bool as_float)
{
    if (as_float)
        add_double(out, JM_PB_FLOAT_COUNT, count);
    else
        jm_varint_add_field(out, JM_PB_COUNT, whole_part(count));
}

/* Readers take all of a histogram's counts as floats, or none. */
static bool has_float_counts(const struct jm_metric *metric)
{
    if (metric->native)
        return jm_native_has_float_counts(metric->native, metric->native_size);
    bool whole = (double)whole_part(metric->count.value) == metric->count.value;
    for (size_t i = 0; whole && i < metric->point_count; i++)
        whole =
            (double)whole_part(metric->points[i].sample.value) == metric->points[i].sample.value;
    return !whole;
}

static void add_distribution(struct jm_buffer *out, bool is_summary, const struct jm_metric *metric)
{
    bool as_float = !is_summary && has_float_counts(metric);
    if (metric->has_count)
        add_count(out, metric->count.value, as_float);
    else if (!is_summary && metric->point_count)
        add_count(out, metric->points[metric->point_count - 1].sample.value, as_float);
    if (metric->has_sum)
        add_double(out, JM_PB_SUM, metric->sum.value);
    for (size_t i = 0; i < metric->point_count; i++) {
        struct jm_point point = metric->points[i];
        size_t start = open_message(out, JM_PB_POINT);
        if (is_summary) {
            add_double(out, JM_PB_QUANTILE, point.bound);
            add_double(out, JM_PB_QUANTILE_VALUE, point.sample.value);
        } else {
            add_count(out, point.sample.value, as_float);
            add_double(out, JM_PB_BUCKET_BOUND, point.bound);
        }
        close_message(out, start);
    }
    if (metric->native)
        jm_buffer_append(out, metric->native, metric->native_size);
}

void jm_metric_write_protobuf(enum jm_metric_type type, const struct jm_metric *metric,
                              struct jm_buffer *out)
{
    size_t start = open_message(out, JM_PB_FAMILY_METRIC);
    for (size_t i = 0; i < metric->label_count; i++) {
        size_t label = open_message(out, JM_PB_METRIC_LABEL);
        add_text(out, JM_PB_LABEL_NAME, metric->labels[i].name);
        add_text(out, JM_PB_LABEL_VALUE, metric->labels[i].value);
        close_message(out, label);
    }
    size_t value = open_message(out, jm_pb_value_tag(type));
    if (jm_bound_label(type))
        add_distribution(out, type == JM_METRIC_SUMMARY, metric);
    else
        add_double(out, JM_PB_VALUE, metric->value.value);
    close_message(out, value);
    close_message(out, start);
}

size_t jm_family_open_protobuf(const char *name, const char *help, enum jm_metric_type type,
                               struct jm_buffer *out)
{
    jm_buffer_add_char(out, 0);
    size_t start = out->size;
    add_text(out, JM_PB_FAMILY_NAME, name);
    if (help)
        add_text(out, JM_PB_FAMILY_HELP, help);
    jm_varint_add_field(out, JM_PB_FAMILY_TYPE, type);
    return start;
}

void jm_family_close_protobuf(size_t start, struct jm_buffer *out)
{
    close_message(out, start);
}
