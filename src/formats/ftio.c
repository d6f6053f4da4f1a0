/* Reads in one pass: a file is a few arrays of millions of numbers, which jm_json_scan would walk
 * once for each object around them. */
#include "formats/ftio.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/json_scan.h"
#include "formats/quick_number.h"

#define MAX_DEPTH 32
#define MAX_MODES 16
#define USUAL_MODE "write_sync"

enum column {
    SUMMED,
    SUMMED_TIME,
    RATE,
    START,
    END,
    COLUMN_COUNT
};

static const char *const column_names[] = {"b_overlap_avr", "t_overlap", "b_rank_avr", "t_rank_s",
                                           "t_rank_e"};

struct mode {
    struct jm_scanned name;
    /* The first two columns go straight into this, and have only their counts below. */
    struct jm_signal summed;
    struct {
        double *items;
        size_t count;
    } columns[COLUMN_COUNT];
};

struct reader {
    const char *text, *at, *end;
    struct mode modes[MAX_MODES];
    size_t mode_count;
    struct jm_error *err;
};

static int refuse(const struct reader *reader, const char *at, const char *subject, const char *why)
{
    size_t column, line = jm_line_at(reader->text, (size_t)(at - reader->text), &column);
    return jm_fail(reader->err, -EBADMSG, "line %zu, column %zu: %s %s", line, column, subject,
                   why);
}

static char peek(struct reader *reader)
{
    while (*reader->at == ' ' || *reader->at == '\n' || *reader->at == '\t')
        reader->at++;
    return *reader->at;
}

static bool take(struct reader *reader, char c)
{
    bool found = peek(reader) == c;
    reader->at += found;
    return found;
}

static int damaged(struct reader *reader)
{
    return refuse(reader, reader->at, "the JSON", peek(reader) ? "is damaged" : "is cut short");
}

static bool take_string(struct reader *reader, struct jm_scanned *out)
{
    if (!take(reader, '"'))
        return false;
    *out = (struct jm_scanned){.type = JM_SCANNED_STRING, .text = reader->at};
    while (*reader->at && *reader->at != '"')
        reader->at += *reader->at == '\\' && reader->at[1] ? 2 : 1;
    out->size = (size_t)(reader->at - out->text);
    return take(reader, '"');
}

static double *add_item(struct mode *mode, enum column column)
{
    if (column >= RATE)
        return JM_ARRAY_GROW(mode->columns[column].items, mode->columns[column].count);
    size_t index = mode->columns[column].count++;
    if (index == mode->summed.count && !JM_ARRAY_GROW(mode->summed.points, mode->summed.count))
        return NULL;
    return column == SUMMED ? &mode->summed.points[index].value : &mode->summed.points[index].time;
}

static int read_column(struct reader *reader, struct mode *mode, enum column column)
{
    if (!take(reader, '['))
        return refuse(reader, reader->at, column_names[column], "is not a list of numbers");
    if (take(reader, ']'))
        return 0;
    do {
        double *item = add_item(mode, column);
        if (!item)
            return jm_fail(reader->err, -ENOMEM, "no memory for its numbers");
        if (!peek(reader))
            return damaged(reader);
        const char *end = jm_quick_number(reader->at, item);
        if (!end)
            end = jm_scan_json_number(reader->at, reader->end, item);
        if (!end || !isfinite(*item))
            return refuse(reader, reader->at, column_names[column], "holds what is not a number");
        reader->at = end;
    } while (take(reader, ','));
    return take(reader, ']') ? 0 : damaged(reader);
}

static struct mode *find_mode(struct reader *reader, struct jm_scanned name)
{
    for (struct mode *mode = reader->modes; mode < reader->modes + reader->mode_count; mode++)
        if (mode->name.size == name.size && memcmp(mode->name.text, name.text, name.size) == 0)
            return mode;
    if (reader->mode_count == MAX_MODES)
        return NULL;
    reader->modes[reader->mode_count].name = name;
    return &reader->modes[reader->mode_count++];
}

static int check_lengths(const struct reader *reader, const struct mode *mode, const char *at)
{
    for (int column = SUMMED_TIME; column < COLUMN_COUNT; column++) {
        int values = column == SUMMED_TIME ? SUMMED : RATE;
        size_t count = mode->columns[column].count, wanted = mode->columns[values].count;
        if (count == wanted || wanted == 0 || (column == END && count == 0) ||
            (values == RATE && mode->columns[SUMMED].count > 0))
            continue;
        char why[96];
        snprintf(why, sizeof why, "has %zu numbers, but %s has %zu", count, column_names[values],
                 wanted);
        return refuse(reader, at, column_names[column], why);
    }
    return 0;
}

/* `name` is the value's own key, and `outer` that of the object around it. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static int read_value(struct reader *reader, struct jm_scanned outer, struct jm_scanned name,
                      int depth)
{
    char opener = peek(reader), closer = opener == '{' ? '}' : ']';
    const char *start = reader->at;
    struct jm_scanned key = {.text = ""};
    if (opener != '{' && opener != '[') {
        if (opener == '"')
            return take_string(reader, &key) ? 0 : damaged(reader);
        reader->at += strcspn(reader->at, ",:]}[{\" \t\n");
        return reader->at > start ? 0 : damaged(reader);
    }
    if (depth == MAX_DEPTH)
        return refuse(reader, start, "the JSON", "is nested too deeply");
    reader->at++;
    if (take(reader, closer))
        return 0;
    struct mode *mode = jm_scanned_is(&name, "bandwidth") ? find_mode(reader, outer) : NULL;
    do {
        if (opener == '{' && !(take_string(reader, &key) && take(reader, ':')))
            return damaged(reader);
        enum column column = mode ? SUMMED : COLUMN_COUNT;
        while (column < COLUMN_COUNT && !jm_scanned_is(&key, column_names[column]))
            column++;
        int rc = column < COLUMN_COUNT ? read_column(reader, mode, column)
                                       : read_value(reader, name, key, depth + 1);
        if (rc < 0)
            return rc;
    } while (take(reader, ','));
    if (!take(reader, closer))
        return damaged(reader);
    return mode ? check_lengths(reader, mode, start) : 0;
}

/* Each request adds its bandwidth from its start to its end, or without one to the next start. */
static int overlap(const struct mode *mode, struct jm_signal *out)
{
    const double *starts = mode->columns[START].items, *ends = mode->columns[END].items;
    size_t count = mode->columns[RATE].count;
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        double rate = fabs(mode->columns[RATE].items[i]);
        double end = ends ? ends[i] : starts[i + (i + 1 < count)];
        if ((rc = jm_signal_add(out, starts[i], rate)) == 0)
            rc = jm_signal_add(out, fmax(end, starts[i]), -rate);
    }
    if (rc < 0 || (rc = jm_signal_sort(out)) < 0)
        return rc;
    double sum = 0, open = 0;
    for (struct jm_signal_point *point = out->points; point < out->points + out->count; point++) {
        open += signbit(point->value) ? -1 : 1;
        point->value = sum = open > 0 ? sum + point->value : 0;
    }
    return 0;
}

static int to_signal(struct mode *mode, struct jm_signal *out)
{
    if (mode->columns[SUMMED].count == 0)
        return overlap(mode, out);
    *out = mode->summed;
    mode->summed = (struct jm_signal){0};
    return 0;
}

static struct mode *choose(struct reader *reader, const char *wanted)
{
    struct mode *chosen = NULL;
    struct jm_buffer others = {0};
    for (struct mode *mode = reader->modes; mode < reader->modes + reader->mode_count; mode++) {
        if (mode->columns[SUMMED].count + mode->columns[RATE].count == 0)
            continue;
        if (jm_scanned_is(&mode->name, wanted ? wanted : USUAL_MODE) || (!wanted && !chosen))
            chosen = mode;
        jm_buffer_printf(&others, "%s%.*s", others.size ? ", " : "", (int)mode->name.size,
                         mode->name.text);
    }
    if (!chosen && wanted && others.size)
        jm_error_set(reader->err, "it has no data for %.100s, only for %.300s", wanted,
                     others.data);
    else if (!chosen)
        jm_error_set(reader->err,
                     "it has no \"bandwidth\" with b_overlap_avr and t_overlap, or with "
                     "b_rank_avr, t_rank_s and t_rank_e");
    jm_buffer_free(&others);
    return chosen;
}

int jm_ftio_parse(const char *text, size_t size, const char *mode, struct jm_signal *out,
                  char name[JM_SIGNAL_NAME_SIZE], struct jm_error *err)
{
    struct reader reader = {.text = text, .at = text, .end = text + size, .err = err};
    const struct jm_scanned none = {.text = ""};
    int rc = 0;
    while (rc == 0 && peek(&reader))
        rc = peek(&reader) == '{' ? read_value(&reader, none, none, 0) : damaged(&reader);
    struct mode *chosen = rc == 0 ? choose(&reader, mode) : NULL;
    if (chosen) {
        jm_scanned_copy(&chosen->name, name, JM_SIGNAL_NAME_SIZE);
        rc = to_signal(chosen, out) < 0 ? jm_fail(err, -ENOMEM, "no memory for its points") : 0;
    }
    for (size_t i = 0; i < reader.mode_count; i++) {
        free(reader.modes[i].summed.points);
        for (int column = RATE; column < COLUMN_COUNT; column++)
            free(reader.modes[i].columns[column].items);
    }
    return rc < 0 || chosen ? rc : -EBADMSG;
}
