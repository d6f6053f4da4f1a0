#include "cli/remote.h"
#include "cli/scaling.h"

static int advise_main(const struct jm_args *args)
{
    if (!jm_flag(args, "command"))
        return jm_cli_misuse(args, "give --command, with a part of the command that was run");
    struct json_object *runs = jm_cli_runs(args), *value = NULL;
    if (!runs)
        return JM_EXIT_FAILURE;
    struct json_object *options = jm_cli_scaling_options(args);
    struct jm_error err;
    int rc = jm_advice_of_runs(runs, options, &value, &err);
    json_object_put(options);
    json_object_put(runs);
    return jm_cli_print_scaling(args, NULL, rc, &err, value, jm_advice_text);
}

const struct jm_command jm_command_advise = {
    .name = "advise",
    .usage = "--command TEXT [--at NAME=VALUE,...] [--deadline DURATION] [--json]",
    .summary = "Say how many ranks to ask for, from the stored runs of a command",
    .flags =
        (const struct jm_flag[]){
            JM_RUN_FLAGS,
            {"at", 0, "NAME=VALUE,...", "the problem to advise on; by default the largest run"},
            {"deadline", 0, "DURATION", "name the cheapest size that ends within this"},
            {"efficiency", 0, "SHARE", "the least that counts as efficient; 0.7 by default"},
            {"sizes", 0, "RANKS,...", "the sizes to compare; by default up to 4 times those run"},
            {"json", 0, NULL, "print JSON"},
            JM_URL_FLAG,
            {0},
        },
    .main = advise_main,
};
