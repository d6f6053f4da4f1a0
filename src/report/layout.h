/* Fits text into the columns of a terminal. Whatever text comes in is made printable. */
#ifndef JM_REPORT_LAYOUT_H
#define JM_REPORT_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

#define JM_COLUMNS 80

/* The columns that printable text takes, erring towards more. */
size_t jm_width(const char *text);

enum jm_cut {
    JM_CUT_END,
    JM_CUT_MIDDLE,
};

/* Appends at most `width` columns (4 or more), with "..." for what is left out. */
void jm_add_cut(struct jm_buffer *out, const char *text, size_t width, enum jm_cut cut);

/* Appends whole lines: `text` after `label`, then after `indent` spaces. At most `max_lines` of
 * them unless that is 0. Empties `text`. */
void jm_add_wrapped(struct jm_buffer *out, const char *label, size_t indent, struct jm_buffer *text,
                    size_t max_lines);

/* Appends whole lines that hold `label` and then `command`, continued with backslashes so that a
 * shell reads the same words. */
void jm_add_pasteable(struct jm_buffer *out, const char *label, const char *command);

/* Set the first members, add the cells row by row, and print. */
struct jm_table {
    const char *align; /* A letter for each column: l or r. */
    size_t flexible;   /* The column that gives way when the rows are too wide. */
    enum jm_cut cut;
    bool whole; /* A first cell that is too wide gets lines of its own rather than being cut. */
    size_t first_width; /* The most for the first column, unless 0. */
    struct jm_buffer cells;
};

void jm_table_add(struct jm_table *table, const char *text);
void jm_table_printf(struct jm_table *table, const char *format, ...) JM_PRINTF(2);

/* Appends the rows and frees the cells. */
void jm_table_print(struct jm_table *table, struct jm_buffer *out);

/* Frees `scratch`, and passes its failure on to `out`. */
void jm_drop_scratch(struct jm_buffer *out, struct jm_buffer *scratch);

#endif
