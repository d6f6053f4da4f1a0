/* Writing both text forms. They differ in a family's head alone. */
#include "formats/prometheus.h"

#include <string.h>

#include "base/text.h"
#include "formats/prometheus/protobuf.h"
#include "formats/prometheus/samples.h"

static void add_escaped(struct jm_buffer *out, const char *text, const char *special)
{
    for (;; text++) {
        size_t plain = strcspn(text, special);
        jm_buffer_append(out, text, plain);
        text += plain;
        if (!*text)
            return;
        jm_buffer_add(out, *text == '\n' ? "\\n" : *text == '"' ? "\\\"" : "\\\\");
    }
}

static void add_label(struct jm_buffer *out, bool first, struct jm_label label)
{
    jm_buffer_add_char(out, first ? '{' : ',');
    jm_buffer_add(out, label.name);
    jm_buffer_append(out, "=\"", 2);
    add_escaped(out, label.value, "\\\"\n");
    jm_buffer_add_char(out, '"');
}

void jm_add_series_key(struct jm_buffer *out, const char *name, const struct jm_label *labels,
                       size_t label_count)
{
    jm_buffer_add(out, name);
    size_t written = 0;
    for (size_t i = 0; i < label_count; i++)
        if (*labels[i].value)
            add_label(out, written++ == 0, labels[i]);
    if (written)
        jm_buffer_add_char(out, '}');
}

struct lines {
    const char *name;
    const struct jm_metric *metric;
    struct jm_buffer *out;
};

static int add_line(void *context, struct jm_flat_sample sample)
{
    const struct lines *lines = context;
    struct jm_buffer *out = lines->out;
    size_t count = lines->metric->label_count;
    jm_buffer_add(out, lines->name);
    jm_buffer_add(out, sample.suffix);
    for (size_t i = 0; i < count; i++)
        add_label(out, i == 0, lines->metric->labels[i]);
    if (sample.bound.name)
        add_label(out, count++ == 0, sample.bound);
    char tail[JM_SAMPLE_BYTES_MAX + 3] = "} ", *start = tail + (count == 0);
    char *end = jm_sample_put(tail + 2, sample.value);
    *end++ = '\n';
    jm_buffer_append(out, start, (size_t)(end - start));
    return 0;
}

void jm_metric_write_lines(const char *name, enum jm_metric_type type,
                           const struct jm_metric *metric, struct jm_buffer *out)
{
    jm_metric_each_sample(type, metric, add_line, &(struct lines){name, metric, out});
}

void jm_family_write_head(enum jm_wire_format format, const char *name, const char *help,
                          enum jm_metric_type type, struct jm_buffer *out)
{
    bool open = format == JM_WIRE_OPENMETRICS;
    /* The older form has no such type, and reads its samples as untyped families. */
    if (!open && type == JM_METRIC_GAUGE_HISTOGRAM)
        return;
    size_t size = strlen(name), total = strlen("_total");
    /* OpenMetrics names a counter without its _total, and allows none that lacks it. */
    if (open && type == JM_METRIC_COUNTER) {
        if (size > total && jm_ends_with(name, "_total"))
            size -= total;
        else
            type = JM_METRIC_UNTYPED;
    }
    if (help && *help) {
        jm_buffer_add(out, "# HELP ");
        jm_buffer_append(out, name, size);
        jm_buffer_add_char(out, ' ');
        add_escaped(out, help, open ? "\\\"\n" : "\\\n");
        jm_buffer_add_char(out, '\n');
    }
    jm_buffer_add(out, "# TYPE ");
    jm_buffer_append(out, name, size);
    jm_buffer_add_char(out, ' ');
    jm_buffer_add(out, open && type == JM_METRIC_UNTYPED ? "unknown" : jm_metric_type_name(type));
    jm_buffer_add_char(out, '\n');
}
