/* The screen of `jobmeter top`, from a list of jobs and one job's report. No I/O. */
#ifndef JM_REPORT_TOP_H
#define JM_REPORT_TOP_H

#include "formats/json.h"

struct jm_top_view {
    const char *source;           /* The archive or daemon, for people. */
    const char *trouble;          /* Why the rest may be old; or NULL. */
    struct json_object *jobs;     /* An array; NULL until it has been read. */
    struct json_object *report;   /* Of the chosen job; or NULL. */
    struct json_object *previous; /* An earlier one, for recent shares; or NULL. */
    double now;

    size_t chosen; /* An index into `jobs`. */
    size_t scroll; /* Lines of the job's details that are above the screen. */
    size_t order;  /* Of the ranks; taken modulo the number of orders. */
    bool in_details;
    size_t columns, rows; /* With 0 rows, there is no screen: all is printed, as plain text. */
};

/* Appends at most `rows` lines, none wider than `columns`, and brings `scroll` within bounds. Only
 * a screen has escape sequences, and no newline after its last line. */
void jm_top_render(struct jm_top_view *view, struct jm_buffer *out);

/* Appends the chosen job's lines, which are printable but may be too wide. A heading's starts with
 * a tab. */
void jm_top_details(const struct jm_top_view *view, struct jm_buffer *out);

/* Appends a printable cell and a gap. A negative `width` aligns it left. */
void jm_top_cell(struct jm_buffer *out, int width, const char *text);

#endif
