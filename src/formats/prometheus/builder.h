/* What the three parsers share: they hand over names, labels and samples, and this keeps the
 * promises of struct jm_families. Functions that fail have set the error. */
#ifndef JM_FORMATS_PROMETHEUS_BUILDER_H
#define JM_FORMATS_PROMETHEUS_BUILDER_H

#include "base/map.h"
#include "formats/prometheus.h"

struct jm_bytes {
    const char *at;
    size_t size;
};

/* A family being read. It stays at its address. */
struct jm_draft {
    struct jm_family family;
    bool typed;
    struct jm_draft *next;
};

struct jm_builder {
    const char *body;
    const char *place; /* What `line` counts: "line" or "family". */
    size_t line;
    size_t samples, samples_max;
    struct jm_error *err;
    bool repeats;
    struct jm_arena *arena;
    struct jm_draft *first, *last;
    struct jm_map drafts, metrics;
    struct jm_buffer key, scratch;
    /* Of the sample being read, with room for `le`. */
    struct jm_label labels[JM_LABELS_MAX + 1];
    size_t label_count;
    size_t label_bytes; /* At least those of their texts, with the NULs. */
};

/* Sets the message, after the place, and yields `code`. */
#define jm_builder_fail(builder, code, ...) (jm_builder_error(builder, __VA_ARGS__), (code))
void jm_builder_error(struct jm_builder *builder, const char *format, ...) JM_PRINTF(2);
int jm_builder_no_memory(struct jm_builder *builder);
/* Fails with "expected <what>, found <the start of `found`>". */
int jm_builder_expected(struct jm_builder *builder, const char *what, struct jm_bytes found);

/* The end of the metric's or label's name that starts at `at`; `at` if none does. */
const char *jm_skip_name(const char *at, const char *end, bool is_label);
bool jm_bytes_are(struct jm_bytes bytes, const char *text);
/* Takes the suffix off, if it is there. */
bool jm_bytes_cut(struct jm_bytes *bytes, const char *suffix);
/* Whether it is UTF-8 with no NUL. A NUL follows it. */
bool jm_is_clean_text(const char *text, size_t size);

/* NULL if there is none. */
struct jm_draft *jm_builder_find(const struct jm_builder *builder, struct jm_bytes name);
/* Finds it, or adds it as untyped. */
int jm_builder_family(struct jm_builder *builder, struct jm_bytes name, struct jm_draft **out);
/* Copies the text, which is not escaped. */
int jm_builder_set_help(struct jm_builder *builder, struct jm_bytes text, const char **help);

/* Checks a label and puts it in its place among `labels`. A NUL follows each text, and they must
 * last until jm_builder_metric(). */
int jm_builder_add_label(struct jm_builder *builder, struct jm_bytes name, struct jm_bytes value);
/* Removes it from `labels` and returns its value, or NULL. */
const char *jm_builder_take_label(struct jm_builder *builder, const char *name);

/* The metric with `labels`, until the next call. Returns 1 if it is new, else 0, or fails. */
int jm_builder_metric(struct jm_builder *builder, struct jm_draft *draft, struct jm_metric **out);
int jm_builder_add_point(struct jm_builder *builder, struct jm_metric *metric,
                         struct jm_point point);
/* Fails for a series that the body has given before. */
int jm_builder_repeated(struct jm_builder *builder, const char *name,
                        const struct jm_metric *metric);

int jm_parse_prometheus_text(struct jm_builder *builder, struct jm_bytes body);
int jm_parse_openmetrics(struct jm_builder *builder, struct jm_bytes body);
int jm_parse_prometheus_protobuf(struct jm_builder *builder, struct jm_bytes body);

#endif
