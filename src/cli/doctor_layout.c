#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/doctor.h"

#define COLUMNS 80
#define MARGIN 2
#define TEXT_COLUMN 21

void jm_doctor_heading(struct jm_buffer *out, const char *title)
{
    jm_buffer_printf(out, "\n%s\n", title);
}

static size_t start_line(struct jm_buffer *out, size_t word_length)
{
    size_t indent = TEXT_COLUMN + word_length <= COLUMNS ? TEXT_COLUMN : 2 * MARGIN;
    jm_buffer_printf(out, "\n%*s", (int)indent, "");
    return indent;
}

static void add_wrapped(struct jm_buffer *out, const char *label, const char *text)
{
    size_t start = out->size;
    jm_buffer_printf(out, "%*s%s", MARGIN, "", label);
    size_t column = out->size - start;
    for (const char *word = text; *word; word += *word == ' ') {
        size_t length = strcspn(word, " ");
        size_t gap = word == text && column < TEXT_COLUMN ? TEXT_COLUMN - column : 1;
        if (column + gap + length <= COLUMNS) {
            jm_buffer_printf(out, "%*s", (int)gap, "");
            column += gap;
        } else if (word == text && !*label) {
            jm_buffer_printf(out, "%*s", MARGIN, "");
            column += MARGIN;
        } else {
            column = start_line(out, length);
        }
        jm_buffer_append(out, word, length);
        column += length;
        word += length;
    }
    jm_buffer_add_char(out, '\n');
}

void jm_doctor_row(struct jm_buffer *out, const char *label, const char *format, ...)
{
    char text[8192];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, text);
    add_wrapped(out, label, jm_buffer_text(&safe));
    out->failed |= safe.failed;
    jm_buffer_free(&safe);
}

void jm_doctor_paste(struct jm_buffer *out, const char *command)
{
    jm_buffer_printf(out, "%*s", 2 * MARGIN, "");
    jm_add_printable(out, command);
    jm_buffer_add_char(out, '\n');
}
