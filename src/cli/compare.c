#include "report/compare.h"

#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/remote.h"

static int print_comparison(struct json_object *a, struct json_object *b, bool json)
{
    struct json_object *comparison = NULL;
    if (jm_compare_build(a, b, &comparison) < 0)
        return jm_cli_fail("no memory for the comparison");
    struct jm_buffer out = {0};
    if (json)
        jm_json_write(comparison, &out);
    else
        jm_compare_text(comparison, &out);
    json_object_put(comparison);
    return jm_cli_print(&out);
}

static int compare_main(const struct jm_args *args)
{
    struct json_object *a = jm_cli_report(args, args->operands[0], JM_REPORT_BRIEF);
    struct json_object *b = a ? jm_cli_report(args, args->operands[1], JM_REPORT_BRIEF) : NULL;
    int status = a && b ? print_comparison(a, b, jm_flag(args, "json")) : JM_EXIT_FAILURE;
    json_object_put(a);
    json_object_put(b);
    return status;
}

const struct jm_command jm_command_compare = {
    .name = "compare",
    .usage = "JOB JOB [--json]",
    .summary = "Show two jobs side by side, with what changed most first",
    .flags =
        (const struct jm_flag[]){
            {"json", 0, NULL, "print every difference as JSON"},
            JM_URL_FLAG,
            {0},
        },
    .min_operands = 2,
    .max_operands = 2,
    .main = compare_main,
};
