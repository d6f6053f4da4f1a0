/* What `model` and `advise` share. */
#ifndef JM_CLI_SCALING_H
#define JM_CLI_SCALING_H

#include "cli/cli.h"
#include "report/scaling.h"

#define JM_RUN_FLAGS                                                               \
    {"command", 0, "TEXT", "take the stored runs whose command has this text"},    \
        {"where", 0, "NAME=VALUE", "take only the runs with this parameter"},      \
    {                                                                              \
        "params", 0, "NAME,...", "take only these parameters, or columns of a CSV" \
    }

/* The flags as options for report/scaling.h. Release them. */
struct json_object *jm_cli_scaling_options(const struct jm_args *args);

/* The runs of --command, to release; or NULL after saying why there are none. */
struct json_object *jm_cli_runs(const struct jm_args *args);

/* Prints a value that was built with `code`, or why there is none, and releases it. `source` is the
 * file that it is of, or NULL. Returns the exit status. */
int jm_cli_print_scaling(const struct jm_args *args, const char *source, int code,
                         const struct jm_error *err, struct json_object *value,
                         void (*render)(struct json_object *, struct jm_buffer *));

#endif
