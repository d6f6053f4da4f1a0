#include "report/jobs.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "formats/json.h"

static int jobs_main(const struct jm_args *args)
{
    bool json = jm_flag(args, "json"), csv = jm_flag(args, "csv");
    if (json && csv)
        return jm_cli_misuse(args, "give either --json or --csv");
    struct json_object *list = jm_cli_jobs(args);
    if (!list)
        return JM_EXIT_FAILURE;
    char path[PATH_MAX];
    struct jm_buffer out = {0};
    if (json)
        jm_json_write(list, &out);
    else if (csv)
        jm_jobs_csv(list, &out);
    else if (jm_json_length(jm_json_get(list, "jobs")) > 0)
        jm_jobs_text(list, jm_unix_seconds(), &out);
    else
        jm_cli_warn("there are no jobs in %s; " JM_HOW_TO_MEASURE,
                    jm_cli_url(args) ? "that daemon's archive" : jm_cli_state_dir(args, path));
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
            JM_URL_FLAG,
            {0},
        },
    .main = jobs_main,
};
