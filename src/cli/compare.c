#include "cli/cli.h"

static int compare_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_compare = {
    .name = "compare",
    .usage = "",
    .summary = "Not implemented",
    .main = compare_main,
};
