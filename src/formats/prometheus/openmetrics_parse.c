/* OpenMetrics 1.0, with all of its rules, read into the older model: a counter is named with its
 * _total, and _created samples are a gauge of their own. Of several points of one metric the last
 * is kept. Units and exemplars are checked and left out. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "formats/prometheus/arena.h"
#include "formats/prometheus/line.h"

enum {
    EXEMPLAR_CHARACTERS_MAX = 128
};

enum part {
    PART_VALUE,
    PART_POINT,
    PART_SUM,
    PART_COUNT,
    PART_CREATED,
    PARTS
};

struct kind {
    const char *name;
    enum jm_metric_type type;
    const char *suffixes[PARTS];
};

enum {
    UNKNOWN,
    INFO,
    STATESET
};
static const struct kind kinds[] = {
    [UNKNOWN] = {"unknown", JM_METRIC_UNTYPED, {""}},
    [INFO] = {"info", JM_METRIC_GAUGE, {"_info"}},
    [STATESET] = {"stateset", JM_METRIC_GAUGE, {""}},
    {"gauge", JM_METRIC_GAUGE, {""}},
    {"counter", JM_METRIC_COUNTER, {"_total", [PART_CREATED] = "_created"}},
    {"summary", JM_METRIC_SUMMARY, {NULL, "", "_sum", "_count", "_created"}},
    {"histogram", JM_METRIC_HISTOGRAM, {NULL, "_bucket", "_sum", "_count", "_created"}},
    {"gaugehistogram", JM_METRIC_GAUGE_HISTOGRAM, {NULL, "_bucket", "_gsum", "_gcount"}},
};

struct family {
    struct jm_bytes name;
    const struct kind *kind;
    const char *help;
    size_t line;
    bool has_help, has_type, has_unit, unit_is_empty;
    struct jm_draft *draft; /* From its first sample on. */
    size_t current;         /* The metric being read, and its timestamp or NaN. */
    double time;
};

struct parser {
    struct jm_prom_line line;
    struct family family;
    struct jm_map taken; /* The names that earlier families and their samples may have. */
};

static int refuse(struct parser *parser, const char *reason)
{
    struct jm_bytes name = parser->family.name;
    return jm_builder_fail(parser->line.builder, -EBADMSG, "%.*s %s",
                           name.size < 200 ? (int)name.size : 200, name.at, reason);
}

static bool is_set_of_flags(const struct family *family)
{
    return family->kind == &kinds[INFO] || family->kind == &kinds[STATESET];
}

/* The family's name and the suffix. `at` is NULL without memory. */
static struct jm_bytes sample_name(struct parser *parser, const char *suffix)
{
    struct jm_bytes name = parser->family.name;
    struct jm_buffer *text = &parser->line.builder->key;
    jm_buffer_truncate(text, 0);
    jm_buffer_append(text, name.at, name.size);
    jm_buffer_add(text, suffix ? suffix : "");
    return (struct jm_bytes){text->failed ? NULL : text->data, text->size};
}

static int take_name(struct parser *parser, const char *suffix)
{
    struct jm_builder *builder = parser->line.builder;
    struct jm_bytes name = sample_name(parser, suffix);
    char *copy = name.at ? jm_arena_copy(&builder->arena, name.at, name.size) : NULL;
    if (copy && jm_map_get(&parser->taken, copy, name.size))
        return refuse(parser, "clashes with an earlier family, or its lines stand apart");
    if (!copy || jm_map_put(&parser->taken, copy, name.size, copy) < 0)
        return jm_builder_no_memory(builder);
    if (parser->taken.count / PARTS > builder->samples_max)
        return jm_builder_fail(builder, -E2BIG, "more families than the limit of %zu",
                               builder->samples_max);
    return 0;
}

/* Once the HELP, TYPE and UNIT lines are over. */
static int end_head(struct parser *parser)
{
    const struct family *family = &parser->family;
    if (family->has_unit && !family->unit_is_empty && is_set_of_flags(family))
        return refuse(parser, "cannot have a unit");
    int rc = take_name(parser, "");
    for (enum part part = 0; rc == 0 && part < PARTS; part++)
        if (family->kind->suffixes[part] && *family->kind->suffixes[part])
            rc = take_name(parser, family->kind->suffixes[part]);
    return rc;
}

static const char *histogram_fault(const struct jm_metric *metric, bool is_gauge)
{
    const struct jm_point *last =
        metric->point_count ? &metric->points[metric->point_count - 1] : NULL;
    if (!last || last->bound != INFINITY)
        return "lacks the bucket +Inf";
    if (metric->has_sum != metric->has_count)
        return "must have both a sum and a count, or neither";
    if (metric->has_count && metric->count.value != last->sample.value)
        return "has a count that differs from its bucket +Inf";
    bool negative = metric->points[0].bound < 0;
    if (!is_gauge && negative && metric->has_sum)
        return "has negative buckets, so it cannot have a sum";
    return !negative && metric->sum.value < 0 ? "has a negative sum, but no such bucket" : NULL;
}

static int end_metric(struct parser *parser)
{
    const struct jm_family *family = &parser->family.draft->family;
    const struct jm_metric *metric = &family->metrics[parser->family.current];
    const char *fault = NULL;
    if (family->type == JM_METRIC_HISTOGRAM || family->type == JM_METRIC_GAUGE_HISTOGRAM)
        fault = histogram_fault(metric, family->type == JM_METRIC_GAUGE_HISTOGRAM);
    else if (family->type == JM_METRIC_COUNTER && metric->value.size == 0)
        fault = "lacks its _total";
    if (!fault)
        return 0;
    parser->line.builder->line = metric->line;
    return refuse(parser, fault);
}

static int end_family(struct parser *parser)
{
    if (!parser->family.kind)
        return 0;
    return parser->family.draft ? end_metric(parser) : end_head(parser);
}

static int start_family(struct parser *parser, struct jm_bytes name)
{
    int rc = end_family(parser);
    parser->family =
        (struct family){.name = name, .kind = &kinds[UNKNOWN], .line = parser->line.builder->line};
    return rc;
}

static int read_type(struct parser *parser, struct jm_bytes text)
{
    for (size_t i = 0; i < JM_COUNT(kinds); i++) {
        parser->family.kind = &kinds[i];
        if (jm_bytes_are(text, kinds[i].name))
            return 0;
    }
    return jm_builder_expected(parser->line.builder, "one of OpenMetrics' types", text);
}

static int read_unit(struct parser *parser, struct jm_bytes unit)
{
    struct jm_bytes name = parser->family.name;
    parser->family.unit_is_empty = unit.size == 0;
    if (unit.size == 0 || (unit.size < name.size && name.at[name.size - unit.size - 1] == '_' &&
                           memcmp(name.at + name.size - unit.size, unit.at, unit.size) == 0))
        return 0;
    return refuse(parser, "does not end with its unit");
}

static int read_head(struct parser *parser)
{
    struct jm_prom_line *line = &parser->line;
    struct family *family = &parser->family;
    const char *start = line->at;
    struct jm_bytes keyword = jm_prom_accept(line, ' ') ? jm_prom_word(line) : (struct jm_bytes){0};
    bool *has = jm_bytes_are(keyword, "HELP")   ? &family->has_help
                : jm_bytes_are(keyword, "TYPE") ? &family->has_type
                : jm_bytes_are(keyword, "UNIT") ? &family->has_unit
                                                : NULL;
    if (!has || !jm_prom_accept(line, ' ')) {
        line->at = start;
        return jm_prom_expected(line, "EOF, or HELP, TYPE or UNIT and a name");
    }
    struct jm_bytes name;
    int rc = jm_prom_metric_name(line, &name);
    if (rc < 0)
        return rc;
    if (!jm_prom_accept(line, ' '))
        return jm_prom_expected(line, "a space after the metric name");
    bool same = name.size == family->name.size && memcmp(name.at, family->name.at, name.size) == 0;
    if (!same && (rc = start_family(parser, name)) < 0)
        return rc;
    if (*has || family->draft)
        return refuse(parser, *has ? "has this line twice" : "has this line after its samples");
    *has = true;
    if (has == &family->has_help)
        return jm_prom_help(line, &family->help);
    struct jm_bytes text = {line->at, (size_t)(line->end - line->at)};
    return has == &family->has_type ? read_type(parser, text) : read_unit(parser, text);
}

/* PARTS if the family has no such sample. */
static enum part part_of(const struct family *family, struct jm_bytes name)
{
    size_t size = family->name.size;
    if (!family->kind || name.size < size || memcmp(name.at, family->name.at, size) != 0)
        return PARTS;
    struct jm_bytes suffix = {name.at + size, name.size - size};
    enum part part = 0;
    while (part < PARTS &&
           !(family->kind->suffixes[part] && jm_bytes_are(suffix, family->kind->suffixes[part])))
        part++;
    return part;
}

static int find_draft(struct parser *parser, enum part part, enum jm_metric_type type,
                      struct jm_draft **out)
{
    struct jm_bytes name = sample_name(parser, parser->family.kind->suffixes[part]);
    if (!name.at)
        return jm_builder_no_memory(parser->line.builder);
    int rc = jm_builder_family(parser->line.builder, name, out);
    if (rc == 0) {
        (*out)->family.type = type;
        (*out)->family.help = parser->family.help;
        (*out)->family.line = parser->family.line;
    }
    return rc;
}

static bool has_own_label(const struct parser *parser)
{
    const struct jm_builder *builder = parser->line.builder;
    for (size_t i = 0; i < builder->label_count; i++)
        if (jm_bytes_are(parser->family.name, builder->labels[i].name))
            return true;
    return false;
}

static const char *value_fault(const struct parser *parser, enum part part, double value)
{
    const struct kind *kind = parser->family.kind;
    if (kind == &kinds[INFO])
        return value == 1 ? NULL : "is an info, whose value must be 1";
    if (kind == &kinds[STATESET] && !has_own_label(parser))
        return "is a stateset, which needs a label of its own name";
    if (kind == &kinds[STATESET])
        return value == 0 || value == 1 ? NULL : "is a stateset, whose values must be 0 or 1";
    if (part == PART_CREATED || (part == PART_VALUE && kind->type != JM_METRIC_COUNTER))
        return NULL;
    if (part == PART_POINT && kind->type == JM_METRIC_SUMMARY)
        return value < 0 ? "has a negative quantile value" : NULL;
    bool may_be_negative = part == PART_SUM && kind->type == JM_METRIC_GAUGE_HISTOGRAM;
    if (isnan(value) || (value < 0 && !may_be_negative))
        return "has a total that is negative or NaN";
    bool counts = part == PART_POINT || part == PART_COUNT;
    return counts && value != floor(value) ? "has a count that is not whole" : NULL;
}

static int add_point(struct parser *parser, struct jm_metric *metric, const char *bound,
                     struct jm_sample sample)
{
    enum jm_metric_type type = parser->family.kind->type;
    struct jm_point point = {.sample = sample};
    int rc = jm_prom_bound(&parser->line, jm_bound_label(type), bound, &point.bound);
    if (rc < 0)
        return rc;
    const struct jm_point *last =
        metric->point_count ? &metric->points[metric->point_count - 1] : NULL;
    if (type == JM_METRIC_SUMMARY) {
        if (point.bound < 0 || point.bound > 1)
            return refuse(parser, "has a quantile outside 0 to 1");
    } else if (bound && point.bound == INFINITY && strcmp(bound, "+Inf") != 0) {
        return refuse(parser, "must spell its last bound +Inf");
    } else if (last && (last->bound >= point.bound || last->sample.value > sample.value)) {
        return refuse(parser, "must have buckets that rise in bound and never fall in count");
    }
    return jm_builder_add_point(parser->line.builder, metric, point);
}

/* Finds the sample's metric, and holds it to the rules on grouping and time. */
static int enter_metric(struct parser *parser, double time, struct jm_metric **out)
{
    struct family *family = &parser->family;
    const struct jm_family *read = &family->draft->family;
    int rc = jm_builder_metric(parser->line.builder, family->draft, out);
    if (rc < 0)
        return rc;
    struct jm_metric *metric = *out;
    bool is_new = rc, is_current = metric == &read->metrics[family->current];
    if (!is_new && !is_current && !is_set_of_flags(family))
        return refuse(parser, "has a metric whose lines stand apart");
    if (!is_new && metric->has_timestamp == (bool)isnan(time))
        return refuse(parser, "has a metric with and without timestamps");
    if (!is_new && is_current && time < family->time)
        return refuse(parser, "has timestamps that go back");
    bool is_later = !is_new && time > family->time;
    if ((is_later || !is_current) && (rc = end_metric(parser)) < 0)
        return rc;
    if (is_later)
        *metric = (struct jm_metric){
            .labels = metric->labels, .label_count = metric->label_count, .line = metric->line};
    metric->has_timestamp = !isnan(time);
    family->current = (size_t)(metric - read->metrics);
    family->time = time;
    return 0;
}

static int store(struct parser *parser, enum part part, struct jm_sample sample, double time)
{
    struct jm_builder *builder = parser->line.builder;
    const char *label = jm_bound_label(parser->family.kind->type);
    const char *bound = label ? jm_builder_take_label(builder, label) : NULL;
    struct jm_draft *draft = parser->family.draft;
    struct jm_metric *metric;
    int rc = enter_metric(parser, time, &metric);
    if (rc < 0)
        return rc;
    if (part == PART_POINT)
        return add_point(parser, metric, bound, sample);
    if (part == PART_CREATED && ((rc = find_draft(parser, part, JM_METRIC_GAUGE, &draft)) < 0 ||
                                 (rc = jm_builder_metric(builder, draft, &metric)) < 0))
        return rc;
    struct jm_sample *place = part == PART_SUM     ? &metric->sum
                              : part == PART_COUNT ? &metric->count
                                                   : &metric->value;
    if (place->size && isnan(time))
        return jm_builder_repeated(builder, draft->family.name, metric);
    *place = sample;
    metric->has_sum |= part == PART_SUM;
    metric->has_count |= part == PART_COUNT;
    metric->has_timestamp = !isnan(time);
    return 0;
}

static int read_value(struct jm_prom_line *line, struct jm_sample *sample, double *time)
{
    *time = NAN;
    if (!jm_prom_accept(line, ' '))
        return jm_prom_expected(line, "a space and a value");
    int rc = jm_prom_sample(line, sample);
    if (rc < 0 || line->end - line->at < 2 || line->at[0] != ' ' || line->at[1] == '#')
        return rc;
    line->at++;
    struct jm_bytes word = jm_prom_word(line);
    if (!jm_sample_scan(word.at, word.at + word.size, time) || !isfinite(*time))
        return jm_builder_expected(line->builder, "a timestamp", word);
    return 0;
}

static size_t characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static int check_exemplar(struct parser *parser, enum part part)
{
    struct jm_prom_line *line = &parser->line;
    enum jm_metric_type type = parser->family.kind->type;
    if (line->end - line->at < 4 || memcmp(line->at, " # {", 4) != 0)
        return jm_prom_expected(line, "an exemplar or the end of the line");
    if (part == PART_POINT ? type == JM_METRIC_SUMMARY
                           : part != PART_VALUE || type != JM_METRIC_COUNTER)
        return refuse(parser, "has an exemplar, which only a counter's total or a bucket may");
    line->at += 3;
    struct jm_sample sample;
    double time;
    int rc = jm_prom_labels(line);
    if (rc < 0 || (rc = read_value(line, &sample, &time)) < 0)
        return rc;
    size_t count = 0;
    for (size_t i = 0; i < line->builder->label_count; i++)
        count += strlen(line->builder->labels[i].name) + characters(line->builder->labels[i].value);
    if (count > EXEMPLAR_CHARACTERS_MAX)
        return refuse(parser, "has an exemplar with more than 128 characters of labels");
    return line->at == line->end ? 0 : jm_prom_expected(line, "the end of the line");
}

static int read_sample(struct parser *parser)
{
    struct jm_prom_line *line = &parser->line;
    struct family *family = &parser->family;
    struct jm_bytes name;
    int rc = jm_prom_metric_name(line, &name);
    if (rc < 0 || (part_of(family, name) == PARTS && (rc = start_family(parser, name)) < 0))
        return rc;
    if (!family->draft &&
        ((rc = end_head(parser)) < 0 ||
         (rc = find_draft(parser, PART_VALUE, family->kind->type, &family->draft))))
        return rc;
    struct jm_sample sample = {0};
    double time;
    if ((rc = jm_prom_labels(line)) < 0 || (rc = read_value(line, &sample, &time)) < 0)
        return rc;
    enum part part = part_of(family, name);
    const char *fault = value_fault(parser, part, sample.value);
    rc = fault ? refuse(parser, fault) : store(parser, part, sample, time);
    return rc < 0 || line->at == line->end ? rc : check_exemplar(parser, part);
}

static int read_lines(struct parser *parser)
{
    struct jm_prom_line *line = &parser->line;
    while (jm_prom_next_line(line)) {
        if (jm_bytes_are((struct jm_bytes){line->at, (size_t)(line->end - line->at)}, "# EOF")) {
            if (jm_prom_next_line(line))
                return jm_builder_fail(line->builder, -EBADMSG, "nothing may follow # EOF");
            return end_family(parser);
        }
        int rc = jm_prom_accept(line, '#') ? read_head(parser) : read_sample(parser);
        if (rc < 0)
            return rc;
    }
    line->builder->line++;
    return jm_builder_fail(line->builder, -EBADMSG, "expected # EOF; the body may be cut short");
}

int jm_parse_openmetrics(struct jm_builder *builder, struct jm_bytes body)
{
    struct parser parser = {.line = {.builder = builder, .strict = true, .rest = body}};
    int rc = read_lines(&parser);
    jm_map_free(&parser.taken);
    return rc;
}
