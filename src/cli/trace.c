#include "cli/cli.h"

static int trace_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_trace = {
    .name = "trace",
    .usage = "",
    .summary = "Not implemented",
    .main = trace_main,
};
