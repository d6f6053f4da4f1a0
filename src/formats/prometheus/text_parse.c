/* The text form, version 0.0.4. A family's lines may stand apart, as Go's parser allows. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "formats/decimal.h"
#include "formats/prometheus/line.h"

/* The first three are in the order of jm_metric_suffixes(). */
enum part {
    PART_SUM,
    PART_COUNT,
    PART_BUCKET,
    PART_PLAIN,
};

/* The family of that name; else the summary or histogram that has such a sample; else a new one. */
static int find_family(struct jm_builder *builder, struct jm_bytes name, struct jm_draft **out,
                       enum part *part)
{
    *part = PART_PLAIN;
    if ((*out = jm_builder_find(builder, name)))
        return 0;
    for (enum part i = PART_SUM; i < PART_PLAIN; i++) {
        struct jm_bytes base = name;
        if (!jm_bytes_cut(&base, jm_metric_suffixes(JM_METRIC_HISTOGRAM)[i]))
            continue;
        *out = jm_builder_find(builder, base);
        if (*out && jm_metric_suffixes((*out)->family.type)[i]) {
            *part = i;
            return 0;
        }
    }
    return jm_builder_family(builder, name, out);
}

static int read_type(struct jm_prom_line *line, struct jm_draft *draft)
{
    if (draft->typed || draft->family.metric_count)
        return jm_builder_fail(line->builder, -EBADMSG, "the TYPE of %.200s comes %s",
                               draft->family.name, draft->typed ? "twice" : "after its samples");
    const char *start = line->at;
    struct jm_bytes word = jm_prom_word(line);
    jm_prom_skip_blanks(line);
    for (enum jm_metric_type type = 0; type <= JM_METRIC_HISTOGRAM; type++) {
        const char *name = jm_metric_type_name(type);
        if (line->at == line->end && word.size == strlen(name) &&
            strncasecmp(word.at, name, word.size) == 0) {
            draft->family.type = type;
            draft->typed = true;
            return 0;
        }
    }
    line->at = start;
    return jm_prom_expected(line, "counter, gauge, histogram, summary or untyped");
}

static int read_comment(struct jm_prom_line *line)
{
    jm_prom_skip_blanks(line);
    struct jm_bytes keyword = jm_prom_word(line), name;
    bool is_type = jm_bytes_are(keyword, "TYPE");
    jm_prom_skip_blanks(line);
    if ((!is_type && !jm_bytes_are(keyword, "HELP")) || line->at == line->end)
        return 0;
    struct jm_draft *draft;
    enum part part;
    int rc = jm_prom_metric_name(line, &name);
    if (rc < 0 || (rc = find_family(line->builder, name, &draft, &part)) < 0)
        return rc;
    if (line->at < line->end && *line->at == '{')
        return jm_prom_expected(line, "a space after the metric name");
    jm_prom_skip_blanks(line);
    if (line->at == line->end)
        return 0;
    if (is_type)
        return read_type(line, draft);
    if (draft->family.help)
        return jm_builder_fail(line->builder, -EBADMSG, "the HELP of %.200s comes twice",
                               draft->family.name);
    return jm_prom_help(line, &draft->family.help);
}

/* Returns 1 if there is one, else 0, or fails. */
static int read_timestamp(struct jm_prom_line *line)
{
    jm_prom_skip_blanks(line);
    if (line->at == line->end)
        return 0;
    uint64_t milliseconds;
    const char *digits = line->at + (*line->at == '-' || *line->at == '+');
    const char *end = jm_scan_unsigned(digits, line->end, &milliseconds);
    if (!end || milliseconds > INT64_MAX)
        return jm_prom_expected(line, "a timestamp or the end of the line");
    line->at = end;
    jm_prom_skip_blanks(line);
    return line->at == line->end ? 1 : jm_prom_expected(line, "the end of the line");
}

static int store(struct jm_prom_line *line, struct jm_draft *draft, enum part part,
                 struct jm_sample sample, bool has_timestamp)
{
    struct jm_builder *builder = line->builder;
    const char *label = jm_bound_label(draft->family.type);
    const char *bound = label ? jm_builder_take_label(builder, label) : NULL;
    struct jm_metric *metric;
    int rc = jm_builder_metric(builder, draft, &metric);
    if (rc < 0)
        return rc;
    metric->has_timestamp |= has_timestamp;
    if (!label) {
        metric->value = sample;
        return rc ? 0 : jm_builder_repeated(builder, draft->family.name, metric);
    }
    if (part == PART_SUM || part == PART_COUNT) {
        bool *has = part == PART_SUM ? &metric->has_sum : &metric->has_count;
        if (*has)
            return jm_builder_repeated(builder, draft->family.name, metric);
        *has = true;
        *(part == PART_SUM ? &metric->sum : &metric->count) = sample;
        return 0;
    }
    struct jm_point point = {.sample = sample};
    rc = jm_prom_bound(line, label, bound, &point.bound);
    return rc < 0 ? rc : jm_builder_add_point(builder, metric, point);
}

static int read_sample(struct jm_prom_line *line)
{
    struct jm_bytes name;
    struct jm_draft *draft;
    struct jm_sample sample;
    enum part part;
    int rc = jm_prom_metric_name(line, &name);
    if (rc < 0 || (rc = find_family(line->builder, name, &draft, &part)) < 0 ||
        (rc = jm_prom_labels(line)) < 0)
        return rc;
    jm_prom_skip_blanks(line);
    if ((rc = jm_prom_sample(line, &sample)) < 0 || (rc = read_timestamp(line)) < 0)
        return rc;
    return store(line, draft, part, sample, rc);
}

int jm_parse_prometheus_text(struct jm_builder *builder, struct jm_bytes body)
{
    struct jm_prom_line line = {.builder = builder, .rest = body};
    int rc = 0;
    while (rc == 0 && jm_prom_next_line(&line)) {
        jm_prom_skip_blanks(&line);
        if (line.at < line.end)
            rc = jm_prom_accept(&line, '#') ? read_comment(&line) : read_sample(&line);
    }
    return rc;
}
