#include "report/nodes.h"

#include <math.h>

#include "base/clock.h"
#include "cli/remote.h"
#include "formats/duration.h"
#include "report/offenders.h"
#include "store/node_list.h"

struct listing {
    struct json_object *list, *offenders; /* Either is NULL after a warning. */
    double now;
    bool damaged;
};

static void add_text(const struct listing *listing, struct jm_buffer *out)
{
    bool has_hosts = jm_json_length(jm_json_get(listing->offenders, "hosts")) > 0;
    if (!has_hosts || jm_json_length(jm_json_get(listing->list, "nodes")) > 0)
        jm_nodes_text(listing->list, listing->now, out);
    if (has_hosts) {
        jm_buffer_add(out, out->size ? "\n" : "");
        jm_offenders_text(listing->offenders, out);
    }
}

static int print(const struct jm_args *args, const struct listing *listing)
{
    struct jm_buffer out = {0};
    if (jm_flag(args, "exclude")) {
        jm_add_excluded(listing->offenders, &out);
        jm_buffer_add_char(&out, '\n');
    } else if (jm_flag(args, "json")) {
        jm_nodes_add_offenders(listing->list, listing->offenders);
        jm_json_write(listing->list, &out);
    } else {
        add_text(listing, &out);
    }
    return jm_cli_print(&out);
}

static struct listing read_stored(const struct jm_args *args, double since_seconds)
{
    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return (struct listing){0};
    struct listing listing = {.list = json_object_new_object(), .now = jm_unix_seconds()};
    struct jm_error err;
    if ((listing.damaged =
             jm_stored_nodes(state_dir, jm_json_put_array(listing.list, "nodes"), &err) < 0))
        jm_cli_warn("%s", err.message);
    if (jm_report_offenders(state_dir, listing.now, since_seconds, INFINITY, &listing.offenders,
                            &err) < 0)
        jm_cli_warn("%s", err.message);
    return listing;
}

static struct listing ask(const char *url, double since_seconds)
{
    struct listing listing = {.list = jm_cli_ask(url, "/api/v1/nodes")};
    /* The first is the daemon itself, by whose clock the others were seen. */
    struct json_object *first = jm_json_at(jm_json_get(listing.list, "nodes"), 0);
    if (!first) {
        if (listing.list)
            jm_cli_warn("the reply is not a list of nodes; is that a jobmeter daemon?");
        json_object_put(listing.list);
        return (struct listing){0};
    }
    listing.now = jm_json_number(first, "last_seen");
    struct jm_buffer path = {0};
    jm_buffer_add(&path, "/api/v1/offenders");
    if (!isnan(since_seconds))
        jm_buffer_printf(&path, "?since=%.3fs", since_seconds);
    listing.offenders = jm_cli_ask(url, jm_buffer_text(&path));
    jm_buffer_free(&path);
    return listing;
}

static int nodes_main(const struct jm_args *args)
{
    double since_seconds = NAN;
    struct jm_error err;
    if (jm_flag(args, "json") && jm_flag(args, "exclude"))
        return jm_cli_misuse(args, "give either --json or --exclude");
    if (jm_flag(args, "since") &&
        jm_duration_parse(jm_flag(args, "since"), &since_seconds, &err) < 0)
        return jm_cli_misuse(args, "--since: %s", err.message);
    const char *url = jm_cli_url(args);
    struct listing listing = url ? ask(url, since_seconds) : read_stored(args, since_seconds);
    bool whole = listing.offenders && !listing.damaged;
    bool has_any = jm_json_length(jm_json_get(listing.list, "nodes")) +
                       jm_json_length(jm_json_get(listing.offenders, "hosts")) >
                   0;
    int status = whole || has_any ? print(args, &listing) : JM_EXIT_FAILURE;
    json_object_put(listing.list);
    json_object_put(listing.offenders);
    return whole ? status : JM_EXIT_FAILURE;
}

const struct jm_command jm_command_nodes = {
    .name = "nodes",
    .usage = "[--since DURATION] [--json | --exclude]",
    .summary = "Show the nodes, and rank them by the time that jobs lost to them",
    .flags =
        (const struct jm_flag[]){
            {"since", 0, "DURATION", "count only the jobs that ran this lately, such as 7d"},
            {"json", 0, NULL, "print them as JSON"},
            {"exclude", 0, NULL, "print only the repeat offenders, for sbatch --exclude"},
            JM_URL_FLAG,
            {0},
        },
    .main = nodes_main,
};
