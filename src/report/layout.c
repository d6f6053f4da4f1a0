#include "report/layout.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define MAX_TABLE_COLUMNS 12
#define GUTTER 2
#define LEAST_FLEXIBLE_WIDTH 8

void jm_drop_scratch(struct jm_buffer *out, struct jm_buffer *scratch)
{
    out->failed |= scratch->failed;
    jm_buffer_free(scratch);
}

/* wcwidth() would depend on the locale, which batch jobs seldom set. These blocks hold the East
 * Asian wide characters and the emoji. */
static size_t width_of(uint32_t code_point)
{
    static const uint32_t wide[][2] = {
        {0x1100, 0x115f}, {0x2300, 0x23ff}, {0x25fd, 0x27bf}, {0x2b00, 0x2bff},
        {0x2e80, 0xa4cf}, {0xa960, 0xa97f}, {0xac00, 0xd7a3}, {0xf900, 0xfaff},
        {0xfe10, 0xfe6f}, {0xff00, 0xff60}, {0xffe0, 0xffe6}, {0x16fe0, 0x3fffd},
    };
    for (size_t i = 0; i < JM_COUNT(wide) && code_point >= wide[i][0]; i++)
        if (code_point <= wide[i][1])
            return 2;
    return 1;
}

/* The bytes of the character at `text`, whose columns are added to `*width`. */
static size_t step(const char *text, size_t *width)
{
    uint32_t code_point = 0;
    size_t length = jm_utf8_decode(text, &code_point);
    *width += width_of(code_point);
    return length ? length : 1;
}

size_t jm_width(const char *text)
{
    size_t width = 0;
    while (*text)
        text += step(text, &width);
    return width;
}

/* The bytes of the longest start of `text` that fits. */
static size_t fitting(const char *text, size_t room)
{
    size_t size = 0, width = 0;
    while (text[size]) {
        size_t length = step(text + size, &width);
        if (width > room)
            break;
        size += length;
    }
    return size;
}

void jm_add_cut(struct jm_buffer *out, const char *text, size_t width, enum jm_cut cut)
{
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, text);
    text = jm_buffer_text(&safe);
    size_t whole = jm_width(text);
    if (whole > width) {
        size_t room = width > 3 ? width - 3 : 0, tail = cut == JM_CUT_MIDDLE ? room / 2 : 0;
        jm_buffer_append(out, text, fitting(text, room - tail));
        jm_buffer_add(out, "...");
        for (size_t passed = 0; whole - passed > tail;)
            text += step(text, &passed);
    }
    jm_buffer_add(out, text);
    jm_drop_scratch(out, &safe);
}

void jm_add_wrapped(struct jm_buffer *out, const char *label, size_t indent, struct jm_buffer *text,
                    size_t max_lines)
{
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, jm_buffer_text(text));
    const char *at = jm_buffer_text(&safe);
    for (size_t line = 1; *at; line++, label = "") {
        size_t used = jm_width(label), padding = indent > used ? indent - used : 0;
        jm_buffer_printf(out, "%s%*s", label, (int)padding, "");
        size_t room = JM_COLUMNS - used - padding, size = fitting(at, room);
        if (line == max_lines) {
            jm_add_cut(out, at, room, JM_CUT_END);
            size = strlen(at);
        } else {
            const char *space = at[size] ? memrchr(at, ' ', size + 1) : NULL;
            /* A name that would fit on the next line is not broken on this one. */
            bool defer =
                at[size] && !space && used > indent && strcspn(at, " ") <= JM_COLUMNS - indent;
            size = space && space > at ? (size_t)(space - at) : defer ? 0 : size;
            jm_buffer_append(out, at, size);
        }
        jm_buffer_add_char(out, '\n');
        at += size + strspn(at + size, " ");
    }
    jm_drop_scratch(out, &safe);
    jm_drop_scratch(out, text);
}

/* The bytes at `at` that must stay on one line. `*quote` is what would open again the quoting that
 * they leave open: "", "'", "$'" or a double quote. */
static size_t shell_token(const char *at, const char **quote, size_t *width)
{
    bool open = **quote, literal = **quote == '\'';
    size_t size = 0;
    if (at[0] == '\\' && at[1] && !literal) {
        size = **quote == '$' && at[1] == 'x' && at[2] && at[3] ? 3 : 1;
    } else if (open && at[0] == (*quote)[strlen(*quote) - 1]) {
        *quote = "";
    } else if (!open && at[0] == '$' && at[1] == '\'') {
        *quote = "$'";
        size = 1;
    } else if (!open && (at[0] == '\'' || at[0] == '"')) {
        *quote = at[0] == '"' ? "\"" : "'";
    }
    *width += size;
    return size + step(at + size, width);
}

static size_t shell_word(const char *at, size_t *width)
{
    const char *quote = "";
    size_t size = 0;
    while (at[size] && (at[size] != ' ' || *quote))
        size += shell_token(at + size, &quote, width);
    return size;
}

/* A word goes on in the first column, since an indent would split it. Returns the last column. */
static size_t add_long_word(struct jm_buffer *out, const char *at, size_t size, size_t column)
{
    const char *quote = "";
    for (const char *end = at + size; at < end;) {
        const char *before = quote;
        size_t width = 0, length = shell_token(at, &quote, &width);
        if (column + width > JM_COLUMNS - 2) {
            jm_buffer_printf(out, "%s\\\n%s", before + (*before == '$'), before);
            column = strlen(before);
        }
        jm_buffer_append(out, at, length);
        column += width;
        at += length;
    }
    return column;
}

void jm_add_pasteable(struct jm_buffer *out, const char *label, const char *command)
{
    const size_t indent = 4;
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, command);
    jm_buffer_add(out, label);
    size_t column = jm_width(label);
    const char *first = jm_buffer_text(&safe);
    for (const char *at = first; *at; at += strspn(at, " ")) {
        size_t width = 0, size = shell_word(at, &width);
        size_t limit = JM_COLUMNS - (at[size] ? 2 : 0);
        if (at > first && column + 1 + width > limit) {
            jm_buffer_printf(out, " \\\n%*s", (int)indent, "");
            column = indent;
        } else if (at > first) {
            jm_buffer_add_char(out, ' ');
            column++;
        }
        if (column + width <= limit) {
            jm_buffer_append(out, at, size);
            column += width;
        } else {
            column = add_long_word(out, at, size, column);
        }
        at += size;
    }
    jm_buffer_add_char(out, '\n');
    jm_drop_scratch(out, &safe);
}

void jm_table_add(struct jm_table *table, const char *text)
{
    jm_add_printable(&table->cells, text);
    jm_buffer_add_char(&table->cells, '\0');
}

void jm_table_printf(struct jm_table *table, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    bool made = vasprintf(&text, format, args) >= 0;
    va_end(args);
    table->cells.failed |= !made;
    if (made) {
        jm_table_add(table, text);
        free(text);
    }
}

static void find_widths(const struct jm_table *table, size_t columns, size_t *widths)
{
    const char *cell = jm_buffer_text(&table->cells), *end = cell + table->cells.size;
    for (size_t i = 0; cell < end; cell += strlen(cell) + 1, i++) {
        size_t width = jm_width(cell);
        widths[i % columns] = width > widths[i % columns] ? width : widths[i % columns];
    }
    if (table->first_width > 0 && widths[0] > table->first_width)
        widths[0] = table->first_width;
    size_t others = 0;
    for (size_t i = 0; i < columns; i++)
        others += i == table->flexible || widths[i] == 0 ? 0 : widths[i] + GUTTER;
    size_t room =
        others + LEAST_FLEXIBLE_WIDTH < JM_COLUMNS ? JM_COLUMNS - others : LEAST_FLEXIBLE_WIDTH;
    if (widths[table->flexible] > room)
        widths[table->flexible] = room;
}

static void add_cell(struct jm_buffer *line, const char *cell, size_t width, char align,
                     enum jm_cut cut)
{
    struct jm_buffer fitted = {0};
    jm_add_cut(&fitted, cell, width, cut);
    const char *text = jm_buffer_text(&fitted);
    int padding = (int)(width - jm_width(text));
    jm_buffer_printf(line, "%*s%s%*s", align == 'r' ? padding : 0, "", text,
                     (align == 'r' ? 0 : padding) + GUTTER, "");
    jm_drop_scratch(line, &fitted);
}

static void end_row(struct jm_buffer *out, struct jm_buffer *line)
{
    while (line->size > 0 && line->data[line->size - 1] == ' ')
        jm_buffer_truncate(line, line->size - 1);
    jm_add_cut(out, jm_buffer_text(line), JM_COLUMNS, JM_CUT_END);
    jm_buffer_add_char(out, '\n');
    jm_drop_scratch(out, line);
}

void jm_table_print(struct jm_table *table, struct jm_buffer *out)
{
    size_t widths[MAX_TABLE_COLUMNS] = {0}, columns = strnlen(table->align, MAX_TABLE_COLUMNS);
    if (columns > 0 && !table->cells.failed)
        find_widths(table, columns, widths);
    struct jm_buffer line = {0};
    const char *cell = jm_buffer_text(&table->cells), *end = cell + table->cells.size;
    for (size_t i = 0; columns > 0 && cell < end; cell += strlen(cell) + 1, i = (i + 1) % columns) {
        bool apart = table->whole && i == 0 && jm_width(cell) > widths[0];
        if (apart) {
            size_t indent = strspn(cell, " ");
            jm_buffer_add(&line, cell + indent);
            jm_add_wrapped(out, "", indent < GUTTER ? indent : GUTTER, &line, 0);
        }
        if (widths[i] > 0)
            add_cell(&line, apart ? "" : cell, widths[i], table->align[i], table->cut);
        if (i == columns - 1)
            end_row(out, &line);
    }
    jm_drop_scratch(out, &line);
    jm_drop_scratch(out, &table->cells);
}
