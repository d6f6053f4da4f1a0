#include "cli/cli.h"

static int push_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_push = {
    .name = "push",
    .usage = "",
    .summary = "Not implemented",
    .main = push_main,
};
