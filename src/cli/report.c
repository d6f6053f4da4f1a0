#include "report/report.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "cli/report_html.h"
#include "net/url.h"

static int report_main(const struct jm_args *args)
{
    bool full = jm_flag(args, "full"), json = jm_flag(args, "json");
    const char *html = jm_flag(args, "html");
    if (full + json + (html != NULL) > 1)
        return jm_cli_misuse(args, "give only one of --full, --json and --html");
    if (html)
        return jm_cli_report_html(args, html);
    struct json_object *report =
        jm_cli_report(args, args->operands[0], full || json ? JM_REPORT_WHOLE : JM_REPORT_BRIEF);
    if (!report)
        return JM_EXIT_FAILURE;
    struct jm_buffer out = {0};
    if (!json && jm_cli_url(args)) {
        jm_add_public_url(&out, jm_cli_url(args));
        jm_json_put_text(report, "url", jm_buffer_text(&out));
        jm_buffer_free(&out);
    }
    if (json)
        jm_json_write(report, &out);
    else
        jm_report_text(report, full, &out);
    json_object_put(report);
    return jm_cli_print(&out);
}

const struct jm_command jm_command_report = {
    .name = "report",
    .usage = "[JOB] [--full | --json | --html FILE]",
    .summary = "Show where a job's time went",
    .details = "Without JOB, shows the job that started last. `jobmeter jobs` lists them all.",
    .flags =
        (const struct jm_flag[]){
            {"full", 0, NULL, "add every rank, MPI function, metric, step and host"},
            {"json", 0, NULL, "print everything as JSON"},
            {"html", 0, "FILE", "write the job's web page, with its charts, as one file"},
            JM_URL_FLAG,
            {0},
        },
    .max_operands = 1,
    .main = report_main,
};
