#include "report/nodes.h"

#include "base/clock.h"
#include "cli/remote.h"
#include "store/node_list.h"

static int print(const struct jm_args *args, struct json_object *list, double now)
{
    struct jm_buffer out = {0};
    if (jm_flag(args, "json"))
        jm_json_write(list, &out);
    else
        jm_nodes_text(list, now, &out);
    return jm_cli_print(&out);
}

static int print_stored(const struct jm_args *args)
{
    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return JM_EXIT_FAILURE;
    struct json_object *list = json_object_new_object(), *nodes = jm_json_put_array(list, "nodes");
    struct jm_error err;
    int rc = jm_stored_nodes(state_dir, nodes, &err);
    int status = rc == 0 || jm_json_length(nodes) > 0 ? print(args, list, jm_unix_seconds()) : 0;
    json_object_put(list);
    return rc < 0 ? jm_cli_fail("%s", err.message) : status;
}

static int nodes_main(const struct jm_args *args)
{
    const char *url = jm_cli_url(args);
    if (!url)
        return print_stored(args);
    struct json_object *list = jm_cli_ask(url, "/api/v1/nodes");
    if (!list)
        return JM_EXIT_FAILURE;
    /* The first is the daemon itself, by whose clock the others were seen. */
    struct json_object *first = jm_json_at(jm_json_get(list, "nodes"), 0);
    int status = first
                     ? print(args, list, jm_json_number(first, "last_seen"))
                     : jm_cli_fail("the reply is not a list of nodes; is that a jobmeter daemon?");
    json_object_put(list);
    return status;
}

const struct jm_command jm_command_nodes = {
    .name = "nodes",
    .usage = "[--json]",
    .summary = "Show the nodes that run a daemon, as their tree",
    .flags = (const struct jm_flag[]){{"json", 0, NULL, "print them as JSON"}, JM_URL_FLAG, {0}},
    .main = nodes_main,
};
