/* Reading one line of either text form. OpenMetrics is the `strict` one: it has single spaces in
 * fixed places and no comma after the last label, but lets a backslash stand before anything. */
#ifndef JM_FORMATS_PROMETHEUS_LINE_H
#define JM_FORMATS_PROMETHEUS_LINE_H

#include "formats/prometheus/builder.h"

struct jm_prom_line {
    struct jm_builder *builder;
    bool strict;
    const char *at, *end; /* What is left of the line, without its ending. */
    struct jm_bytes rest; /* Of the body. */
};

/* Moves to the next line, or returns false. */
bool jm_prom_next_line(struct jm_prom_line *line);

void jm_prom_skip_blanks(struct jm_prom_line *line);
/* Steps over `c` if it is next. */
bool jm_prom_accept(struct jm_prom_line *line, char c);
/* Up to the next blank. */
struct jm_bytes jm_prom_word(struct jm_prom_line *line);
/* Fails, quoting what is left of the line. */
int jm_prom_expected(struct jm_prom_line *line, const char *what);

int jm_prom_metric_name(struct jm_prom_line *line, struct jm_bytes *out);
/* Sets the builder's labels, to none if no brace is next. */
int jm_prom_labels(struct jm_prom_line *line);
int jm_prom_sample(struct jm_prom_line *line, struct jm_sample *out);
/* Reads the rest of the line. */
int jm_prom_help(struct jm_prom_line *line, const char **out);
/* Reads the value of `le` or `quantile`, which may be NULL. */
int jm_prom_bound(struct jm_prom_line *line, const char *label, const char *value, double *out);

#endif
