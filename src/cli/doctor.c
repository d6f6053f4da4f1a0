#include "cli/cli.h"

static int doctor_main(const struct jm_args *args)
{
    return jm_cli_fail("%s is not implemented", args->command->name);
}

const struct jm_command jm_command_doctor = {
    .name = "doctor",
    .usage = "",
    .summary = "Not implemented",
    .main = doctor_main,
};
