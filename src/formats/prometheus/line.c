#include "formats/prometheus/line.h"

#include <errno.h>
#include <math.h>
#include <string.h>

bool jm_prom_next_line(struct jm_prom_line *line)
{
    if (line->rest.size == 0)
        return false;
    const char *body_end = line->rest.at + line->rest.size;
    const char *newline = memchr(line->rest.at, '\n', line->rest.size);
    const char *next = newline ? newline + 1 : body_end;
    line->at = line->rest.at;
    line->end = newline ? newline : body_end;
    line->end -= line->end > line->at && line->end[-1] == '\r';
    line->rest = (struct jm_bytes){next, (size_t)(body_end - next)};
    line->builder->line++;
    return true;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

void jm_prom_skip_blanks(struct jm_prom_line *line)
{
    while (!line->strict && line->at < line->end && is_blank(*line->at))
        line->at++;
}

bool jm_prom_accept(struct jm_prom_line *line, char c)
{
    if (line->at == line->end || *line->at != c)
        return false;
    line->at++;
    return true;
}

struct jm_bytes jm_prom_word(struct jm_prom_line *line)
{
    const char *start = line->at;
    while (line->at < line->end && !is_blank(*line->at))
        line->at++;
    return (struct jm_bytes){start, (size_t)(line->at - start)};
}

int jm_prom_expected(struct jm_prom_line *line, const char *what)
{
    struct jm_bytes found = {line->at, (size_t)(line->end - line->at)};
    return jm_builder_expected(line->builder, what, found);
}

int jm_prom_metric_name(struct jm_prom_line *line, struct jm_bytes *out)
{
    const char *end = jm_skip_name(line->at, line->end, false);
    *out = (struct jm_bytes){line->at, (size_t)(end - line->at)};
    if (end == line->at || (end < line->end && !is_blank(*end) && *end != '{'))
        return jm_prom_expected(line, "a metric name, of letters, digits, _ and :");
    line->at = end;
    return 0;
}

/* Copies to `to`, up to the end of the line or, if `quoted`, a quote. Then puts a NUL. */
static int unescape(struct jm_prom_line *line, bool quoted, char *to, struct jm_bytes *out)
{
    const char *at = line->at, *end = line->end;
    *out = (struct jm_bytes){.at = to};
    while (at < end && !(quoted && *at == '"')) {
        char c = *at++;
        if (c == '\\' && at < end && (*at == '\\' || *at == '"' || *at == 'n')) {
            c = *at++;
            if (c == 'n')
                c = '\n';
        } else if (c == '\\' && !line->strict) {
            line->at = at - 1;
            return jm_prom_expected(line, "one of the escapes \\\\, \\\" and \\n");
        }
        *to++ = c;
    }
    *to = '\0';
    out->size = (size_t)(to - out->at);
    line->at = at;
    return 0;
}

/* Room for all that the rest of the line can hold: each NUL takes the place of a mark. */
static char *scratch_for(struct jm_prom_line *line)
{
    return jm_buffer_reserve(&line->builder->scratch, (size_t)(line->end - line->at) + 1);
}

static bool accept_mark(struct jm_prom_line *line, char mark)
{
    jm_prom_skip_blanks(line);
    return jm_prom_accept(line, mark);
}

static int read_label(struct jm_prom_line *line, char **room)
{
    struct jm_bytes name = {*room, (size_t)(jm_skip_name(line->at, line->end, true) - line->at)};
    if (name.size == 0)
        return jm_prom_expected(line, "a label name");
    *(char *)mempcpy(*room, line->at, name.size) = '\0';
    line->at += name.size;
    if (!accept_mark(line, '='))
        return jm_prom_expected(line, "= after the label name");
    if (!accept_mark(line, '"'))
        return jm_prom_expected(line, "a label value in double quotes");
    struct jm_bytes value;
    int rc = unescape(line, true, *room + name.size + 1, &value);
    if (rc < 0)
        return rc;
    if (!jm_prom_accept(line, '"'))
        return jm_prom_expected(line, "the label value's closing quote");
    *room += name.size + value.size + 2;
    return jm_builder_add_label(line->builder, name, value);
}

int jm_prom_labels(struct jm_prom_line *line)
{
    line->builder->label_count = 0;
    if (!accept_mark(line, '{') || accept_mark(line, '}'))
        return 0;
    char *room = scratch_for(line);
    if (!room)
        return jm_builder_no_memory(line->builder);
    for (;;) {
        int rc = read_label(line, &room);
        if (rc < 0 || accept_mark(line, '}'))
            return rc;
        if (!jm_prom_accept(line, ','))
            return jm_prom_expected(line, ", or } after the label value");
        if (!line->strict && accept_mark(line, '}'))
            return 0;
    }
}

int jm_prom_sample(struct jm_prom_line *line, struct jm_sample *out)
{
    struct jm_bytes word = jm_prom_word(line);
    *out = (struct jm_sample){.offset = (uint32_t)(word.at - line->builder->body),
                              .size = (uint32_t)word.size};
    if (jm_sample_scan(word.at, word.at + word.size, &out->value))
        return 0;
    line->at = word.at;
    return jm_prom_expected(line, "a number");
}

int jm_prom_help(struct jm_prom_line *line, const char **out)
{
    char *room = scratch_for(line);
    if (!room)
        return jm_builder_no_memory(line->builder);
    struct jm_bytes text;
    int rc = unescape(line, false, room, &text);
    return rc < 0 ? rc : jm_builder_set_help(line->builder, text, out);
}

int jm_prom_bound(struct jm_prom_line *line, const char *label, const char *value, double *out)
{
    if (!value)
        return jm_builder_fail(line->builder, -EBADMSG, "the sample's type needs the label %s",
                               label);
    if (!jm_sample_scan(value, value + strlen(value), out) || isnan(*out))
        return jm_builder_fail(line->builder, -EBADMSG, "expected a number as %s, found \"%.40s\"",
                               label, value);
    return 0;
}
