#include "formats/signal_file.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/cell_date.h"
#include "formats/csv.h"
#include "formats/ftio.h"
#include "formats/json_scan.h"
#include "formats/quick_number.h"

/* A unit may follow, as in "Time (s)" and "time_s". */
static bool names_a_clock(const char *name)
{
    static const char *const clocks[] = {"t",        "time",    "timestamp", "seconds",   "date",
                                         "datetime", "elapsed", "step",      "iteration", "epoch"};
    size_t length = strcspn(name, " _([");
    const char *unit = name + length + strspn(name + length, " _");
    if (*unit && *unit != '(' && *unit != '[' && strcasecmp(unit, "s") != 0)
        return false;
    for (size_t i = 0; i < JM_COUNT(clocks); i++)
        if (strlen(clocks[i]) == length && strncasecmp(name, clocks[i], length) == 0)
            return true;
    return false;
}

static size_t find_clock(const struct jm_csv *table, const char *metric)
{
    for (size_t i = 0; i < jm_csv_columns(table) && jm_csv_name(table, 0); i++) {
        const char *name = jm_csv_name(table, i);
        if (names_a_clock(name) && !(metric && strcasecmp(name, metric) == 0))
            return i;
    }
    return 0;
}

static int pick_column(const struct jm_csv *table, size_t clock, size_t clock_width,
                       const char *metric, size_t *out, struct jm_error *err)
{
    size_t count = jm_csv_columns(table);
    *out = clock == 0 ? clock_width : 0;
    if (count <= clock_width)
        return jm_fail(err, -EBADMSG, "it has one column; a signal needs a time and a value");
    if (count == clock_width + 1 && !metric)
        return 0;
    if (!jm_csv_name(table, 0))
        return jm_fail(err, -EBADMSG, "it has %zu columns, and no header to pick one by", count);
    struct jm_buffer names = {0};
    for (; *out < count; ++*out) {
        const char *name = jm_csv_name(table, *out);
        if ((*out >= clock && *out < clock + clock_width) || !*name)
            continue;
        if (strcasecmp(name, metric ? metric : "value") == 0)
            break;
        jm_buffer_printf(&names, "%s%s", names.size ? ", " : "", name);
    }
    int rc = *out < count
                 ? 0
                 : jm_fail(err, -EBADMSG, "pick the column of values with --metric: %.300s",
                           jm_buffer_text(&names));
    jm_buffer_free(&names);
    return rc;
}

struct clock {
    const char *text; /* The whole table's. */
    size_t column;
    bool has_time_beside; /* The day is in `column`, and the time of day in the next. */
    bool has_dates, has_seconds;
    double last_time; /* Of the row above, if it has only a time of day; else NAN. */
    enum {
        UNTOLD,
        DAY_FIRST,
        MONTH_FIRST
    } order;
};

static struct jm_cell_date date_in(const struct jm_csv *table, const struct clock *clock)
{
    const char *text = jm_csv_text(table, clock->column);
    char joined[64];
    if (!strpbrk(text, "-/: ") && strchr(text, '.') == strrchr(text, '.'))
        return (struct jm_cell_date){NAN, NAN};
    if (!clock->has_time_beside)
        return jm_cell_date(text);
    snprintf(joined, sizeof joined, "%.30s %.30s", text, jm_csv_text(table, clock->column + 1));
    return jm_cell_date(joined);
}

/* By the first date that can be read only one way. */
static void tell_order(struct clock *clock)
{
    struct jm_csv *table = NULL;
    if (jm_csv_open(clock->text, &table, NULL) < 0)
        return;
    while (clock->order == UNTOLD && jm_csv_next(table, NULL) > 0) {
        struct jm_cell_date date = date_in(table, clock);
        if (!isnan(date.day_first) != !isnan(date.month_first))
            clock->order = isnan(date.month_first) ? DAY_FIRST : MONTH_FIRST;
    }
    jm_csv_close(table);
}

/* Each is on the day that puts it nearest to the row above. */
static bool read_time_of_day(const char *text, struct clock *clock, double *out)
{
    const double day = 86400;
    if (clock->has_dates || clock->has_seconds || isnan(*out = jm_cell_time_of_day(text)))
        return false;
    if (!isnan(clock->last_time))
        *out += day * round((clock->last_time - *out) / day);
    clock->last_time = *out;
    return true;
}

static int read_time(struct jm_csv *table, struct clock *clock, double *out, struct jm_error *err)
{
    const char *text = jm_csv_text(table, clock->column);
    if (read_time_of_day(text, clock, out))
        return 0;
    if (!isnan(clock->last_time))
        return jm_csv_fail(table, clock->column, err,
                           "'%.60s' is not a time like 12:00:00, as those above are", text);
    struct jm_cell_date date = date_in(table, clock);
    if (isnan(date.day_first) && isnan(date.month_first)) {
        clock->has_seconds = !clock->has_dates && !strpbrk(text, "/:");
        if (clock->has_seconds)
            return jm_csv_number(table, clock->column, out, err);
        return jm_csv_fail(table, clock->column, err,
                           "'%.60s' is neither seconds nor a date like 2024-05-01 12:00", text);
    }
    clock->has_dates = true;
    if (date.day_first != date.month_first && clock->order == UNTOLD)
        tell_order(clock);
    *out = clock->order == MONTH_FIRST ? date.month_first : date.day_first;
    if (isnan(*out))
        return jm_csv_fail(table, clock->column, err,
                           "'%s' has its day and month the other way round than other rows", text);
    if (date.day_first != date.month_first && clock->order == UNTOLD)
        return jm_csv_fail(table, clock->column, err,
                           "the dates do not tell whether '%s' has its day or its month first; "
                           "write them like 2024-05-01",
                           text);
    return 0;
}

/* Under the header `date`, numbers that would all be on the first day of 1970 are days. */
static void convert_serial_dates(struct jm_signal *signal)
{
    const double least = 25569, most = 86400;
    for (size_t i = 0; i < signal->count; i++)
        if (signal->points[i].time < least || signal->points[i].time >= most)
            return;
    for (size_t i = 0; i < signal->count; i++)
        signal->points[i].time = jm_serial_date(signal->points[i].time);
}

static bool is_named(const struct jm_csv *table, size_t column, const char *start)
{
    const char *name = jm_csv_name(table, column);
    return name && strncasecmp(name, start, strlen(start)) == 0;
}

/* Looks at the first row, since a column `time` may as well hold a measurement. */
static bool has_time_beside(const char *text, size_t column)
{
    struct jm_csv *table = NULL;
    bool found = jm_csv_open(text, &table, NULL) == 0 && jm_csv_next(table, NULL) > 0 &&
                 !strchr(jm_csv_text(table, column), ':') &&
                 jm_cell_is_date(jm_csv_text(table, column)) &&
                 strchr(jm_csv_text(table, column + 1), ':');
    jm_csv_close(table);
    return found;
}

/* Returns what follows `mark`, or NULL. */
static inline const char *plain_cell(const char *at, const char *end, char mark, double *out)
{
    const char *after = jm_quick_number(at, out);
    if (!after && (!(after = jm_scan_json_number(at, end, out)) || !isfinite(*out)))
        return NULL;
    return *after == mark ? after + 1 : NULL;
}

/* What a program writes, and so what is long: nothing but rows of "time,value" below the header.
 * False, with nothing read, for any other table. */
static bool read_plain_rows(const char *text, size_t size, bool has_header, struct jm_signal *out)
{
    const char *end = text + size, *at = text + (has_header ? strcspn(text, "\n") + 1 : 0);
    while (at && at < end) {
        struct jm_signal_point *point = JM_ARRAY_GROW(out->points, out->count);
        at = point ? plain_cell(at, end, ',', &point->time) : NULL;
        at = at ? plain_cell(at, end, '\n', &point->value) : NULL;
    }
    if (at && out->count > 1)
        return true;
    free(out->points);
    *out = (struct jm_signal){0};
    return false;
}

static int parse_csv(const char *text, size_t size, const char *metric, struct jm_signal *out,
                     char *name, struct jm_error *err)
{
    struct jm_csv *table = NULL;
    size_t column = 1, line = 0;
    int rc = jm_csv_open(text, &table, err);
    struct clock clock = {
        .text = text, .column = rc == 0 ? find_clock(table, metric) : 0, .last_time = NAN};
    bool is_of_dates = rc == 0 && is_named(table, clock.column, "date");
    clock.has_time_beside = rc == 0 && has_time_beside(text, clock.column);
    size_t clock_width = clock.has_time_beside ? 2 : 1;
    if (rc == 0 &&
        (rc = pick_column(table, clock.column, clock_width, metric, &column, err)) == 0 &&
        jm_csv_name(table, column))
        jm_copy_text(name, JM_SIGNAL_NAME_SIZE, jm_csv_name(table, column));
    bool is_read = rc == 0 && jm_csv_columns(table) == 2 && clock.column == 0 &&
                   read_plain_rows(text, size, jm_csv_name(table, 0), out);
    while (!is_read && rc == 0 && (rc = jm_csv_next(table, err)) > 0) {
        double time = NAN, value = NAN;
        line = jm_csv_line(table);
        if ((rc = read_time(table, &clock, &time, err)) == 0 &&
            (rc = jm_csv_number(table, column, &value, err)) == 0 &&
            (rc = jm_signal_add(out, time, value)) < 0)
            jm_error_set(err, "line %zu: no memory for more rows", line);
    }
    jm_csv_close(table);
    if (rc == 0 && is_of_dates && !clock.has_dates)
        convert_serial_dates(out);
    if (rc == 0 && out->count == 1)
        return jm_fail(err, -EBADMSG, "line %zu is its only point, and a period needs many", line);
    return rc;
}

int jm_signal_parse(const char *text, size_t size, const char *metric, struct jm_signal *out,
                    char name[JM_SIGNAL_NAME_SIZE], struct jm_error *err)
{
    name[0] = '\0';
    int rc = text[strspn(text, " \t\n")] == '{' ? jm_ftio_parse(text, size, metric, out, name, err)
                                                : parse_csv(text, size, metric, out, name, err);
    if (rc < 0)
        return rc;
    if (jm_signal_sort(out) < 0)
        return jm_fail(err, -ENOMEM, "no memory to sort its points");
    if (out->count == 0)
        return jm_fail(err, -EBADMSG, "it has no points");
    if (out->points[0].time == out->points[out->count - 1].time)
        return jm_fail(err, -EBADMSG, "its only time is %g, and a period needs many points",
                       out->points[0].time);
    return 0;
}
