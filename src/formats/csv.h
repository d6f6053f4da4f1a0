/* A table of numbers and names in CSV, as spreadsheets and people save it, read row by row.
 *
 * Cells may be quoted, and are parted by commas, semicolons, tabs, bars or spaces. Title rows above
 * the header, units below it, blank rows, `#` comments, a repeated header and empty cells on the
 * right are passed over. The header is optional. Errors name the line and the column, but not the
 * file. */
#ifndef JM_FORMATS_CSV_H
#define JM_FORMATS_CSV_H

#include <stddef.h>

#include "base/error.h"

#define JM_CSV_MAX_COLUMNS 1024

struct jm_csv;

/* `text` is from jm_plain_text(), and must outlive the table. */
int jm_csv_open(const char *text, struct jm_csv **out, struct jm_error *err);
void jm_csv_close(struct jm_csv *table);

size_t jm_csv_columns(const struct jm_csv *table);

/* NULL if there is no header. Columns count from 0 here, and from 1 in messages. */
const char *jm_csv_name(const struct jm_csv *table, size_t column);

/* Moves to the next row, which at first is the one below the header. 1, 0 at the end, or an error.
 */
int jm_csv_next(struct jm_csv *table, struct jm_error *err);

/* The row's line, from 1. */
size_t jm_csv_line(const struct jm_csv *table);

/* Without quotes and outer spaces; "" if missing. Valid until the next row. */
const char *jm_csv_text(const struct jm_csv *table, size_t column);

/* A finite number. Whether 1,234 has a decimal comma is told from the other cells. */
int jm_csv_number(struct jm_csv *table, size_t column, double *out, struct jm_error *err);

/* Sets "line 7, column 2 (time): <formatted>", and returns -EBADMSG. */
int jm_csv_fail(const struct jm_csv *table, size_t column, struct jm_error *err, const char *format,
                ...) JM_PRINTF(4);

#endif
