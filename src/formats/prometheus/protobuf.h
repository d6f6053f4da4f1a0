/* The messages of io.prometheus.client (metrics.proto), and writing a family piece by piece. */
#ifndef JM_FORMATS_PROMETHEUS_PROTOBUF_H
#define JM_FORMATS_PROMETHEUS_PROTOBUF_H

#include "formats/prometheus.h"

/* A field's tag: its number, and its wire type in the low three bits. */
#define JM_PB_VARINT(number) ((number) << 3 | 0)
#define JM_PB_DOUBLE(number) ((number) << 3 | 1)
#define JM_PB_BYTES(number) ((number) << 3 | 2)

enum jm_pb_tag {
    JM_PB_FAMILY_NAME = JM_PB_BYTES(1),
    JM_PB_FAMILY_HELP = JM_PB_BYTES(2),
    JM_PB_FAMILY_TYPE = JM_PB_VARINT(3),
    JM_PB_FAMILY_METRIC = JM_PB_BYTES(4),

    JM_PB_METRIC_LABEL = JM_PB_BYTES(1),
    JM_PB_METRIC_TIMESTAMP = JM_PB_VARINT(6),

    JM_PB_LABEL_NAME = JM_PB_BYTES(1),
    JM_PB_LABEL_VALUE = JM_PB_BYTES(2),

    /* Of a counter, a gauge or an untyped metric. */
    JM_PB_VALUE = JM_PB_DOUBLE(1),

    /* Of a summary or a histogram. A bucket has the two kinds of count too. */
    JM_PB_COUNT = JM_PB_VARINT(1),
    JM_PB_SUM = JM_PB_DOUBLE(2),
    JM_PB_POINT = JM_PB_BYTES(3),
    JM_PB_FLOAT_COUNT = JM_PB_DOUBLE(4),

    JM_PB_QUANTILE = JM_PB_DOUBLE(1),
    JM_PB_QUANTILE_VALUE = JM_PB_DOUBLE(2),
    JM_PB_BUCKET_BOUND = JM_PB_DOUBLE(2),
};

/* The field of a Metric that holds a value of that type. */
static inline unsigned jm_pb_value_tag(enum jm_metric_type type)
{
    static const unsigned numbers[] = {3, 2, 4, 5, 7, 7};
    return JM_PB_BYTES(numbers[type]);
}

/* Whether a metric's `native` fields count in floats. */
bool jm_native_has_float_counts(const char *native, size_t size);

/* A sample's value, and where it stands in a body. */
struct jm_body_number {
    double value;
    size_t offset;
};

/* Parts a body into its samples, appended to `numbers`, and the rest that the parser reads,
 * appended to `skeleton`. Bodies with one skeleton parse alike but for those numbers. False for
 * damage, or for what has no such form, as a native histogram. */
bool jm_protobuf_split(const char *body, size_t size, struct jm_buffer *skeleton,
                       struct jm_buffer *numbers);

/* Open a family, write its metrics, then close it with what opening returned. */
size_t jm_family_open_protobuf(const char *name, const char *help, enum jm_metric_type type,
                               struct jm_buffer *out);
void jm_metric_write_protobuf(enum jm_metric_type type, const struct jm_metric *metric,
                              struct jm_buffer *out);
void jm_family_close_protobuf(size_t start, struct jm_buffer *out);

#endif
