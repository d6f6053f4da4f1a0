#include "formats/csv.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "formats/cell_date.h"
#include "formats/typed_number.h"

enum {
    LAYOUT_ROWS = 40, /* Looked at to tell the separator and the header. */
    MARK_ROWS = 2000  /* Looked at to tell the decimal mark. */
};

struct cursor {
    const char *at;
    size_t line;
    char separator;
};

struct row {
    struct jm_buffer text; /* The cells, each ended by a NUL. */
    size_t starts[JM_CSV_MAX_COLUMNS];
    size_t count; /* Up to the last cell that is not empty. */
    size_t line;
};

struct jm_csv {
    struct cursor cursor, first;
    struct row header, row, ahead;
    size_t columns;
    char marks[JM_CSV_MAX_COLUMNS]; /* Each column's decimal mark, once it was needed. */
};

static const char *cell(const struct row *row, size_t column)
{
    return column < row->count ? jm_buffer_text(&row->text) + row->starts[column] : "";
}

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

static const char *skip_padding(const char *at, char separator)
{
    while (is_padding(*at, separator))
        at++;
    return at;
}

static int read_quoted(struct cursor *cursor, struct row *row, struct jm_error *err)
{
    size_t line = cursor->line;
    const char *at = cursor->at + 1;
    for (; *at != '"' || at[1] == '"'; at += 1 + (*at == '"')) {
        if (!*at)
            return jm_fail(err, -EBADMSG, "line %zu: a quote is never closed", line);
        cursor->line += *at == '\n';
        jm_buffer_add_char(&row->text, *at);
    }
    cursor->at = at + 1;
    return 0;
}

static int read_cell(struct cursor *cursor, struct row *row, struct jm_error *err)
{
    size_t start = row->text.size;
    char separator = cursor->separator;
    cursor->at = skip_padding(cursor->at, separator);
    int rc = *cursor->at == '"' ? read_quoted(cursor, row, err) : 0;
    if (rc < 0)
        return rc;
    const char *end = cursor->at;
    while (*end && *end != '\n' && *end != separator && (separator != ' ' || *end != '\t'))
        end++;
    jm_buffer_append(&row->text, cursor->at, (size_t)(end - cursor->at));
    cursor->at = end;
    while (row->text.size > start && is_padding(row->text.data[row->text.size - 1], separator))
        row->text.size--;
    jm_buffer_add_char(&row->text, '\0');
    return row->text.failed ? jm_fail(err, -ENOMEM, "no memory for line %zu", row->line) : 0;
}

/* A spreadsheet's error, as #N/A and #DIV/0!, is a cell. */
static bool is_comment(const struct cursor *cursor)
{
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    if (cursor->at[0] != '#')
        return false;
    for (size_t i = 0; i < JM_COUNT(errors); i++)
        if (jm_starts_with(cursor->at, errors[i]))
            return false;
    return cursor->at[1] != cursor->separator || cursor->separator == ' ';
}

/* Reads the next row that has anything in it. 1, 0 at the end, or an error. */
static int read_row(struct cursor *cursor, struct row *row, struct jm_error *err)
{
    for (row->count = 0; row->count == 0 && *cursor->at; cursor->line++) {
        jm_buffer_truncate(&row->text, 0);
        row->line = cursor->line;
        bool more = !is_comment(cursor);
        if (!more)
            cursor->at = strchrnul(cursor->at, '\n');
        for (size_t column = 0; more; column++) {
            size_t start = row->text.size;
            int rc = read_cell(cursor, row, err);
            if (rc < 0)
                return rc;
            if (column < JM_CSV_MAX_COLUMNS)
                row->starts[column] = start;
            if (row->text.size > start + 1 && column >= JM_CSV_MAX_COLUMNS)
                return jm_fail(err, -E2BIG, "line %zu has more than the limit of %d columns",
                               row->line, JM_CSV_MAX_COLUMNS);
            if (row->text.size > start + 1)
                row->count = column + 1;
            more = *cursor->at && *cursor->at != '\n';
            cursor->at += more;
        }
        cursor->at += *cursor->at == '\n';
    }
    return row->count > 0;
}

static size_t count_numbers(const struct row *row)
{
    size_t numbers = 0;
    struct jm_typed_number number;
    for (size_t i = 0; i < row->count; i++)
        numbers += jm_typed_number(cell(row, i), &number);
    return numbers;
}

/* Spaces would set two numbers of "14 May 2024" free, so a whole date counts for more. */
static size_t score_row(const struct row *row)
{
    size_t score = count_numbers(row);
    for (size_t i = 0; score > 0 && i < row->count; i++)
        score += strchr(cell(row, i), ' ') && jm_cell_is_date(cell(row, i)) ? 3 : 0;
    return score;
}

/* The separator is the one that sets the most numbers free in rows of one width. Returns that. */
static size_t choose_separator(struct jm_csv *table)
{
    size_t best_score = 0, best_width = 1;
    table->cursor.separator = ',';
    for (const char *separator = "\t;,| "; *separator; separator++) {
        struct cursor cursor = {table->cursor.at, 1, *separator};
        size_t numbers[JM_CSV_MAX_COLUMNS + 1] = {0}, width = 2;
        for (int i = 0; i < LAYOUT_ROWS && read_row(&cursor, &table->row, NULL) > 0; i++) {
            size_t count = table->row.count, found = count > 1 ? score_row(&table->row) : 0;
            numbers[count] += found;
            if (found && numbers[count] >= numbers[width])
                width = count;
        }
        if (numbers[width] > best_score) {
            best_score = numbers[width];
            best_width = width;
            table->cursor.separator = *separator;
        }
    }
    return best_width;
}

static bool holds_only_units(const struct row *row)
{
    static const char *const units[] = {"",  "-",  "#",  "%",  "s", "ms", "us",  "sec",  "seconds",
                                        "B", "kB", "MB", "GB", "J", "W",  "B/s", "MB/s", "GB/s"};
    size_t found = 0;
    for (size_t i = 0; i < row->count; i++) {
        bool is_unit = *cell(row, i) == '(' || *cell(row, i) == '[';
        for (size_t j = 0; j < JM_COUNT(units); j++)
            is_unit |= strcmp(cell(row, i), units[j]) == 0;
        found += is_unit;
    }
    return found == row->count;
}

/* The header is the last row of words above the first full row that has a number, but for a
 * row of units. */
static int find_header(struct jm_csv *table, size_t width, struct jm_error *err)
{
    struct cursor cursor = table->cursor, before = cursor, header = {0}, below = {0};
    bool numbers = false;
    int rc = 0;
    for (int i = 0; i < LAYOUT_ROWS && (rc = read_row(&cursor, &table->row, err)) > 0; i++) {
        /* Below a header, a dated row is data, whatever became of its numbers. */
        bool has_number =
            count_numbers(&table->row) > 0 || (header.at && jm_cell_is_date(cell(&table->row, 0)));
        if (has_number && !numbers)
            table->cursor = before;
        numbers |= has_number;
        if (has_number && table->row.count >= width)
            break;
        bool is_units = header.at && holds_only_units(&table->row);
        if (!has_number && (table->row.count > 1 || width == 1)) {
            header = is_units ? header : before;
            below = cursor;
        }
        before = cursor;
    }
    if (rc < 0)
        return rc;
    if (!numbers)
        return jm_fail(err, -EBADMSG, "there is no row of numbers in the first %d", LAYOUT_ROWS);
    if (header.at) {
        table->cursor = below;
        rc = read_row(&header, &table->header, err);
    }
    table->columns = header.at ? table->header.count : width;
    table->first = table->cursor;
    return rc < 0 ? rc : 0;
}

int jm_csv_open(const char *text, struct jm_csv **out, struct jm_error *err)
{
    struct jm_csv *table = calloc(1, sizeof *table);
    if (!table)
        return jm_fail(err, -ENOMEM, "no memory for a table");
    table->cursor = (struct cursor){text, 1, ','};
    /* Excel's way to name the separator, which the rows show as well. */
    if (strncmp(text, "sep=", strlen("sep=")) == 0)
        table->cursor.at = strchrnul(text, '\n');
    int rc = find_header(table, choose_separator(table), err);
    if (rc < 0)
        jm_csv_close(table);
    *out = rc < 0 ? NULL : table;
    return rc;
}

void jm_csv_close(struct jm_csv *table)
{
    if (!table)
        return;
    jm_buffer_free(&table->header.text);
    jm_buffer_free(&table->row.text);
    jm_buffer_free(&table->ahead.text);
    free(table);
}

size_t jm_csv_columns(const struct jm_csv *table)
{
    return table->columns;
}

const char *jm_csv_name(const struct jm_csv *table, size_t column)
{
    return table->header.count ? cell(&table->header, column) : NULL;
}

static bool repeats_header(const struct jm_csv *table)
{
    for (size_t i = 0; i < table->header.count; i++)
        if (strcmp(cell(&table->header, i), cell(&table->row, i)) != 0)
            return false;
    return table->header.count > 0;
}

int jm_csv_next(struct jm_csv *table, struct jm_error *err)
{
    int rc;
    do
        rc = read_row(&table->cursor, &table->row, err);
    while (rc > 0 && repeats_header(table));
    if (rc > 0 && table->row.count > table->columns)
        return jm_fail(err, -EBADMSG, "line %zu has %zu cells, but the table has %zu columns%s",
                       table->row.line, table->row.count, table->columns,
                       table->cursor.separator == ',' ? ". A decimal comma needs quotes" : "");
    return rc;
}

size_t jm_csv_line(const struct jm_csv *table)
{
    return table->row.line;
}

const char *jm_csv_text(const struct jm_csv *table, size_t column)
{
    return cell(&table->row, column);
}

/* What the column's own cells show, else what the others do, else '?'. */
static char find_mark(struct jm_csv *table, size_t column)
{
    struct cursor cursor = table->first;
    char elsewhere = '?';
    for (int i = 0; i < MARK_ROWS && read_row(&cursor, &table->ahead, NULL) > 0; i++) {
        for (size_t other = 0; other < table->ahead.count; other++) {
            struct jm_typed_number number;
            if (!jm_typed_number(cell(&table->ahead, other), &number) || number.ambiguous ||
                !number.mark)
                continue;
            if (other == column)
                return number.mark;
            elsewhere = number.mark;
        }
    }
    return elsewhere;
}

int jm_csv_number(struct jm_csv *table, size_t column, double *out, struct jm_error *err)
{
    const char *text = jm_csv_text(table, column);
    struct jm_typed_number number;
    if (!*text)
        return jm_csv_fail(table, column, err, "the cell is empty");
    if (!jm_typed_number(text, &number))
        return jm_csv_fail(table, column, err, "'%.40s' is not a number", text);
    if (!isfinite(number.value))
        return jm_csv_fail(table, column, err, "'%.40s' is not a finite number", text);
    *out = number.value;
    if (!number.ambiguous)
        return 0;
    if (!table->marks[column])
        table->marks[column] = find_mark(table, column);
    if (table->marks[column] != '?' && table->marks[column] != number.mark)
        *out = number.grouped;
    if (table->marks[column] == '?' && number.mark == ',' && table->cursor.separator != ';')
        return jm_csv_fail(table, column, err, "'%s' may be %g or %g. Write one of those", text,
                           number.value, number.grouped);
    return 0;
}

int jm_csv_fail(const struct jm_csv *table, size_t column, struct jm_error *err, const char *format,
                ...)
{
    char why[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    const char *name = cell(&table->header, column);
    return jm_fail(err, -EBADMSG, "line %zu, column %zu%s%.60s%s: %s", table->row.line, column + 1,
                   *name ? " (" : "", name, *name ? ")" : "", why);
}
