#include "cli/cli.h"

static int report_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_report = {
    .name = "report",
    .usage = "",
    .summary = "Not implemented",
    .main = report_main,
};
