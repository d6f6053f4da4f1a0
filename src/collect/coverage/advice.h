/* Rewrites a command line so that `jobmeter run` stands right before each of its programs. */
#ifndef JM_COLLECT_COVERAGE_ADVICE_H
#define JM_COLLECT_COVERAGE_ADVICE_H

#include <stdbool.h>

#include "formats/command_line.h"

/* How this jobmeter was started, which the advice keeps. */
struct jm_setup {
    const char *mpi_wrapper; /* Or NULL. */
    const char *state_dir;   /* Or NULL. */
};

/* These give a line for a shell, with secrets masked; the caller frees it. NULL if the line has no
 * place for `run`, or memory ran out. */
char *jm_advise_inside(struct jm_setup setup, const struct jm_command_line *line);
char *jm_advise_around(struct jm_setup setup, const struct jm_command_line *line);

/* Whether a `jobmeter` stands before each program already. */
bool jm_is_measured_inside(const struct jm_command_line *line);

#endif
