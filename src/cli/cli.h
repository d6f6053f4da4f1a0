/* What the commands share: their list, their flags, and how they fail. */
#ifndef JM_CLI_CLI_H
#define JM_CLI_CLI_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    JM_EXIT_OK,
    JM_EXIT_FAILURE,
    JM_EXIT_USAGE
};

struct jm_flag {
    const char *name;  /* Without the dashes. */
    char letter;       /* Or 0. */
    const char *value; /* Its name in the help, or NULL if the flag takes none. */
    const char *help;
};

struct jm_args;

struct jm_command {
    const char *name;
    const char *usage;   /* What follows the name. */
    const char *summary; /* One line. */
    const char *details; /* More for --help, or NULL. */
    /* Ends with an empty one, and may be NULL. --help and --state-dir are implied. */
    const struct jm_flag *flags;
    /* In place of `flags`, where they are not known until the program runs. */
    const struct jm_flag *(*make_flags)(void);
    int min_operands;
    int max_operands;
    bool takes_command; /* The first operand ends the flags. */
    int (*main)(const struct jm_args *args);
};

/* clang-format off */
#define JM_COMMANDS(X) \
    X(run) X(report) X(jobs) X(compare) X(top) X(goodput) X(diagnose) X(model) X(advise) \
    X(trace) X(period) X(push) X(problems) X(nodes) X(prune) X(doctor) X(serve) X(import)
/* clang-format on */

#define X(name) extern const struct jm_command jm_command_##name;
JM_COMMANDS(X)
#undef X

struct jm_given_flag {
    const char *name;
    const char *value; /* "" for a flag that takes none. */
};

struct jm_args {
    const struct jm_command *command;
    struct jm_given_flag *flags; /* In the order given. */
    size_t flag_count;
    char **operands; /* Ends with NULL. */
    int operand_count;
};

/* Parses the words after the command's name, and runs it. Returns the exit status. */
int jm_cli_dispatch(const struct jm_command *command, int argc, char **argv);

/* The flag's last value, or NULL if it was not given. */
const char *jm_flag(const struct jm_args *args, const char *name);

/* The state folder, or NULL after saying why there is none. */
const char *jm_cli_state_dir(const struct jm_args *args, char path[PATH_MAX]);

/* These print "jobmeter: ..." on standard error, made safe for a terminal. The last two return the
 * exit status. */
void jm_cli_warn(const char *format, ...) JM_PRINTF(1);
int jm_cli_fail(const char *format, ...) JM_PRINTF(1);
int jm_cli_misuse(const struct jm_args *args, const char *format, ...) JM_PRINTF(2);

/* Until it is called with NULL, this thread's latest warning goes there and is not printed. */
void jm_cli_divert_warnings(struct jm_error *to);

/* Writes the buffer to standard output, frees it, and returns the exit status. */
int jm_cli_print(struct jm_buffer *out);

#endif
