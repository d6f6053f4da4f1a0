#include "cli/cli.h"

static int jobs_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_jobs = {
    .name = "jobs",
    .usage = "",
    .summary = "Not implemented",
    .main = jobs_main,
};
