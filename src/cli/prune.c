#include "cli/cli.h"

static int prune_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_prune = {
    .name = "prune",
    .usage = "",
    .summary = "Not implemented",
    .main = prune_main,
};
