#include "report/problems.h"

#include <stdint.h>

#include "base/clock.h"
#include "cli/remote.h"
#include "store/alert_store.h"

#define CLOSED_SHOWN 10

static int print(const struct jm_args *args, struct json_object *root)
{
    struct jm_buffer out = {0};
    if (jm_flag(args, "json"))
        jm_json_write(root, &out);
    else
        jm_problems_text(jm_json_get(root, "problems"),
                         jm_flag(args, "all") ? SIZE_MAX : CLOSED_SHOWN, jm_unix_seconds(), &out);
    json_object_put(root);
    return jm_cli_print(&out);
}

static int print_stored(const struct jm_args *args)
{
    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return JM_EXIT_FAILURE;
    struct json_object *root = json_object_new_object();
    struct json_object *problems = jm_json_put_array(root, "problems");
    struct jm_error err;
    int rc = jm_stored_problems(state_dir, problems, &err);
    jm_sort_problems(problems);
    int status = JM_EXIT_OK;
    /* What could not be read must not pass for "no problem". */
    if (rc == 0 || jm_json_length(problems) > 0)
        status = print(args, root);
    else
        json_object_put(root);
    return rc < 0 ? jm_cli_fail("%s", err.message) : status;
}

static int problems_main(const struct jm_args *args)
{
    const char *url = jm_cli_url(args);
    if (!url)
        return print_stored(args);
    struct json_object *root = jm_cli_ask(url, "/api/v1/problems");
    if (json_object_is_type(jm_json_get(root, "problems"), json_type_array))
        return print(args, root);
    if (!root)
        return JM_EXIT_FAILURE;
    json_object_put(root);
    return jm_cli_fail("the reply is not a list of problems; is that a jobmeter daemon?");
}

const struct jm_command jm_command_problems = {
    .name = "problems",
    .usage = "[--all | --json]",
    .summary = "List the problems that daemons' alert rules and probes have raised",
    .flags =
        (const struct jm_flag[]){
            {"all", 0, NULL, "print every closed problem, not just the newest ten"},
            {"json", 0, NULL, "print them all as JSON"},
            JM_URL_FLAG,
            {0},
        },
    .main = problems_main,
};
