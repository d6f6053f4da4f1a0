/* Prometheus's data model, to and from its text, OpenMetrics and protobuf forms. */
#ifndef JM_FORMATS_PROMETHEUS_H
#define JM_FORMATS_PROMETHEUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

enum jm_wire_format {
    JM_WIRE_TEXT, /* Version 0.0.4. */
    JM_WIRE_OPENMETRICS,
    JM_WIRE_PROTOBUF, /* Delimited MetricFamily messages. */
};

/* Numbered as in the protobuf form. OpenMetrics' info and stateset are read as gauges. */
enum jm_metric_type {
    JM_METRIC_COUNTER,
    JM_METRIC_GAUGE,
    JM_METRIC_SUMMARY,
    JM_METRIC_UNTYPED,
    JM_METRIC_HISTOGRAM,
    JM_METRIC_GAUGE_HISTOGRAM,
};

/* Valid UTF-8 with no NUL, unescaped. */
struct jm_label {
    const char *name;
    const char *value;
};

struct jm_sample {
    double value;
    /* Where the number stands in a body, or in protobuf its tag; `size` is 0 if it came from none.
     */
    uint32_t offset;
    uint32_t size;
};

/* A quantile, or a bucket with its cumulative count. */
struct jm_point {
    double bound;
    struct jm_sample sample;
};

struct jm_metric {
    struct jm_label *labels; /* Sorted by name, each name once, without `le` or `quantile`. */
    size_t label_count;
    struct jm_sample value; /* Of a counter, a gauge or an untyped metric. */
    bool has_sum, has_count;
    struct jm_sample sum, count;
    struct jm_point *points; /* By rising bound. */
    size_t point_count;
    const char *native; /* A native histogram's own fields, as protobuf; or NULL. */
    size_t native_size;
    bool has_timestamp;
    size_t line; /* Of its first sample; in protobuf, the family's number. From 1. */
};

struct jm_family {
    const char *name; /* As in the text form: a counter's includes its _total. */
    const char *help; /* NULL if there is none. */
    enum jm_metric_type type;
    struct jm_metric *metrics; /* One or more. No two have the same labels that are not empty. */
    size_t metric_count;
    size_t line;
};

/* All zeroes is empty. It owns all that it points to. */
struct jm_families {
    struct jm_family *items; /* In the order of the body, each name once. */
    size_t count;
    struct jm_arena *arena;
    bool repeats; /* Parsing failed at a series that came twice, and not at bad syntax. */
};

void jm_families_free(struct jm_families *families);

#define JM_LABELS_MAX 128
#define JM_NAME_BYTES_MAX 1024
#define JM_LABEL_VALUE_BYTES_MAX 65536 /* Also of help. */
#define JM_BODY_SERIES_MAX 1000000     /* Each bucket and quantile is one more. */

/* Accepts CRLF, a BOM and a missing last newline. Fails with -EBADMSG, -E2BIG past a limit, or
 * -ENOMEM; the message gives the line and the reason. `out` must be freed in any case. */
int jm_families_parse(enum jm_wire_format format, const char *body, size_t size,
                      struct jm_families *out, struct jm_error *err);
/* The same with a limit of the caller's, which bounds the memory that it takes. */
int jm_families_parse_within(enum jm_wire_format format, const char *body, size_t size,
                             size_t series_max, struct jm_families *out, struct jm_error *err);

/* Reads all of [at, end) as jm_families_parse() reads a value, or returns false. For hot paths. */
bool jm_sample_scan(const char *at, const char *end, double *out);
/* Writes the shortest text that reads back as `value`, at most JM_SAMPLE_BYTES_MAX, with no NUL. */
#define JM_SAMPLE_BYTES_MAX 32
char *jm_sample_put(char *to, double value);
/* The same for `le` and `quantile`, whose text names a series: as Go spells it, so 1e+06. */
char *jm_bound_put(char *to, double value);

bool jm_is_metric_name(const char *name);
bool jm_is_label_name(const char *name);

/* As a TYPE line spells it: "counter". */
const char *jm_metric_type_name(enum jm_metric_type type);
/* What follows the name in its sum, count and buckets, as far as it has them; then NULL. */
const char *const *jm_metric_suffixes(enum jm_metric_type type);
/* "le", "quantile", or NULL for a type that has one value. */
const char *jm_bound_label(enum jm_metric_type type);

/* Appends the HELP and TYPE lines of either text form. `help` may be NULL. */
void jm_family_write_head(enum jm_wire_format format, const char *name, const char *help,
                          enum jm_metric_type type, struct jm_buffer *out);
/* Appends one metric's sample lines, which are the same in both text forms. A histogram that lacks
 * the bucket +Inf gets it. */
void jm_metric_write_lines(const char *name, enum jm_metric_type type,
                           const struct jm_metric *metric, struct jm_buffer *out);

/* Appends a series' key, as in metrics/series.h. Labels with an empty value are left out. */
void jm_add_series_key(struct jm_buffer *out, const char *name, const struct jm_label *labels,
                       size_t label_count);

#endif
