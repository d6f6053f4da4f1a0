#include "cli/cli.h"

static int run_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_run = {
    .name = "run",
    .usage = "",
    .summary = "Not implemented",
    .main = run_main,
};
