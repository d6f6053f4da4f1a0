#include "report/jobs.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "formats/json.h"

static int jobs_main(const struct jm_args *args)
{
    bool json = jm_flag(args, "json"), csv = jm_flag(args, "csv");
    if (json && csv)
        return jm_cli_misuse(args, "give either --json or --csv");
    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return JM_EXIT_FAILURE;
    struct json_object *list = NULL;
    struct jm_error err;
    if (jm_report_jobs(state_dir, jm_unix_seconds(), &list, &err) < 0)
        return jm_cli_fail("%s", err.message);
    struct jm_buffer out = {0};
    if (json)
        jm_json_write(list, &out);
    else if (csv)
        jm_jobs_csv(list, &out);
    else if (jm_json_length(jm_json_get(list, "jobs")) > 0)
        jm_jobs_text(list, jm_unix_seconds(), &out);
    else
        jm_cli_warn("there are no jobs in %s; " JM_HOW_TO_MEASURE, state_dir);
    json_object_put(list);
    return jm_cli_print(&out);
}

const struct jm_command jm_command_jobs = {
    .name = "jobs",
    .usage = "[--json | --csv]",
    .summary = "List the jobs in the archive, newest first",
    .flags =
        (const struct jm_flag[]){
            {"json", 0, NULL, "print JSON"},
            {"csv", 0, NULL, "print CSV, for a spreadsheet"},
            {0},
        },
    .main = jobs_main,
};
