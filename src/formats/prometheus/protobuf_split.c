/* A skeleton leaves out the lengths of the messages that hold numbers, since a count's own length
 * changes with its value. A 0, which is no tag, ends each of them. */
#include "formats/prometheus/protobuf.h"
#include "formats/prometheus/protobuf_field.h"

enum message {
    FAMILY,
    METRIC,
    PLAIN,
    SUMMARY,
    QUANTILE,
    HISTOGRAM,
    BUCKET,
    /* What else a field may be. */
    NUMBER,
    KEPT,
    IGNORED, /* Creation times and exemplars, which differ between a job's ranks. */
    UNSPLIT,
};

static enum message value_in_metric(uint64_t tag)
{
    if (tag == JM_PB_METRIC_LABEL)
        return KEPT;
    if (tag == jm_pb_value_tag(JM_METRIC_SUMMARY))
        return SUMMARY;
    if (tag == jm_pb_value_tag(JM_METRIC_HISTOGRAM))
        return HISTOGRAM;
    bool is_plain = tag == jm_pb_value_tag(JM_METRIC_COUNTER) ||
                    tag == jm_pb_value_tag(JM_METRIC_GAUGE) ||
                    tag == jm_pb_value_tag(JM_METRIC_UNTYPED);
    return is_plain ? PLAIN : KEPT;
}

static enum message meaning(enum message within, uint64_t tag)
{
    if (within == FAMILY)
        return tag == JM_PB_FAMILY_METRIC ? METRIC : KEPT;
    if (within == METRIC)
        return value_in_metric(tag);
    if (within == PLAIN)
        return tag == JM_PB_VALUE ? NUMBER : IGNORED;
    if (within == QUANTILE)
        return tag == JM_PB_QUANTILE_VALUE ? NUMBER : KEPT;
    if (tag == JM_PB_FLOAT_COUNT || (within == HISTOGRAM && jm_pb_is_native(tag)))
        return UNSPLIT;
    if (tag == JM_PB_COUNT)
        return NUMBER;
    if (within == BUCKET)
        return tag == JM_PB_BUCKET_BOUND ? KEPT : IGNORED;
    if (tag == JM_PB_POINT)
        return within == SUMMARY ? QUANTILE : BUCKET;
    return tag == JM_PB_SUM ? NUMBER : IGNORED;
}

struct splitter {
    const char *body;
    char *to;
    struct jm_buffer *numbers;
};

static bool split(struct splitter *splitter, struct jm_bytes rest, enum message within)
{
    for (struct jm_pb_field field; rest.size && jm_pb_next_field(&rest, &field);) {
        enum message kind = meaning(within, field.tag);
        if (kind == KEPT) {
            splitter->to = mempcpy(splitter->to, field.start, (size_t)(rest.at - field.start));
        } else if (kind == NUMBER) {
            *splitter->to++ = (char)field.tag;
            struct jm_body_number number = {jm_pb_number(&field),
                                            (size_t)(field.start - splitter->body)};
            jm_buffer_append(splitter->numbers, &number, sizeof number);
        } else if (kind != IGNORED) {
            *splitter->to++ = (char)field.tag;
            if (kind == UNSPLIT || !split(splitter, field.bytes, kind))
                return false;
        }
    }
    *splitter->to++ = 0;
    return rest.size == 0;
}

bool jm_protobuf_split(const char *body, size_t size, struct jm_buffer *skeleton,
                       struct jm_buffer *numbers)
{
    char *room = jm_buffer_reserve(skeleton, size);
    if (!room)
        return false;
    struct splitter splitter = {body, room, numbers};
    for (struct jm_bytes rest = {body, size}, family; rest.size;)
        if (!jm_pb_take_delimited(&rest, &family) || !split(&splitter, family, FAMILY))
            return false;
    jm_buffer_commit(skeleton, (size_t)(splitter.to - room));
    return !numbers->failed;
}
