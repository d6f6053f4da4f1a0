/* The Metric Proxy's routes for its tree, in which a node goes by HOST:PORT. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/listener.h"
#include "agent/daemon/scrapes.h"
#include "agent/daemon/tree.h"
#include "api/compat/proxy_reply.h"

#define DEFAULT_PERIOD_MS 1000

static const char *without_scheme(const char *url)
{
    const char *end = strstr(url, "://");
    return end ? end + 3 : url;
}

static const char *own_address(const struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const char *asked = jm_request_header(request, "Host");
    return asked && *asked ? asked : without_scheme(jm_listener_url(daemon->listener));
}

/* A node that others cannot reach goes by its name. */
static const char *address_of(const struct jm_request *request, const struct jm_tree_node *node)
{
    if (!node->parent)
        return own_address(request);
    return *node->address ? without_scheme(node->address) : node->name;
}

static const struct jm_tree_node *find_member(const struct jm_request *request, const char *wanted)
{
    const struct jm_daemon *daemon = request->context;
    const struct jm_topology *topology = jm_tree_topology(daemon->tree);
    const struct jm_tree_node *found = NULL;
    for (size_t i = 1; topology && i < jm_topology_count(topology); i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        bool matches =
            !strcmp(node->name, wanted) || !strcmp(without_scheme(node->address), wanted);
        if (matches && (!found || node->up))
            found = node;
    }
    return found;
}

/* NULL after refusing. */
static const char *required_address(struct jm_request *request, const char *name)
{
    const char *text = jm_proxy_required(request, NULL, name);
    struct jm_address address;
    if (!text || find_member(request, text) ||
        (jm_address_parse(text, strlen(text), &address, NULL) == 0 && *address.host))
        return text;
    jm_proxy_refuse(request, 400, "give HOST:PORT, with no http:// and no path");
    return NULL;
}

static void get_pivot(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    struct jm_topology *topology = jm_tree_topology(daemon->tree);
    const char *from = required_address(request, "from"), *root = jm_tree_root_url(daemon->tree);
    if (!from)
        return;
    const struct jm_tree_node *member = find_member(request, from);
    struct jm_error why;
    if (root) {
        jm_error_set(&why, "this is a member; ask its root, %s", root);
        jm_proxy_refuse(request, 400, why.message);
    } else if (member && member->up) {
        jm_proxy_acknowledge(request, address_of(request, member->parent));
    } else if (topology) {
        const struct jm_tree_node *parent = jm_topology_suggest(topology, jm_monotonic_ns());
        jm_proxy_acknowledge(request, address_of(request, parent));
    } else {
        jm_proxy_acknowledge(request, own_address(request));
    }
}

static void add_scrape(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const char *to = jm_request_query(request, "to"), *period = jm_request_query(request, "period");
    char *end = "";
    double period_ms = period ? strtod(period, &end) : DEFAULT_PERIOD_MS;
    struct jm_error text;
    int rc = *end || !isfinite(period_ms) ? jm_fail(&text, -EINVAL, "the period is in milliseconds")
             : strcmp(to, own_address(request)) == 0
                 ? jm_fail(&text, -EINVAL, "that is this daemon")
                 : jm_scrapes_add(daemon->scrapes, to, period_ms / 1000, &text);
    if (rc < 0) {
        jm_proxy_refuse(request, 400, text.message);
        return;
    }
    jm_error_set(&text, "Added %s for scraping", to);
    jm_proxy_acknowledge(request, text.message);
}

static void on_root_answer(void *request, struct jm_response *response)
{
    struct jm_error why;
    if (response->status == 204) {
        add_scrape(request);
    } else if (response->status == 200 || response->status == 400) {
        jm_reply(request, response->status, "application/json", &response->body);
    } else {
        jm_error_set(&why, "cannot ask the root whether that is a member: %s",
                     response->code < 0 ? response->error.message : "it refuses");
        jm_proxy_refuse(request, 503, why.message);
    }
}

/* Only the root knows the members, and moves them. */
static void ask_root(struct jm_request *request, const char *to)
{
    const struct jm_daemon *daemon = request->context;
    struct jm_buffer path = {0};
    jm_buffer_add(&path, "/join?to=");
    jm_add_url_part(&path, to);
    jm_buffer_add(&path, "&under=");
    jm_add_url_part(&path, daemon->name);
    if (path.failed || jm_tree_ask_root(daemon->tree, path.data, on_root_answer, request) < 0)
        jm_proxy_refuse(request, 503, "no memory");
    jm_buffer_free(&path);
}

static void move_member(struct jm_request *request, const char *name, const char *parent)
{
    const struct jm_daemon *daemon = request->context;
    struct jm_error text;
    if (jm_topology_move(jm_tree_topology(daemon->tree), name, parent, &text) < 0) {
        jm_proxy_refuse(request, 400, text.message);
        return;
    }
    jm_error_set(&text, "Moved %s under %s", name, parent);
    jm_proxy_acknowledge(request, text.message);
}

static void get_join(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const char *to = required_address(request, "to"), *under = jm_request_query(request, "under");
    if (!to)
        return;
    const struct jm_tree_node *member = find_member(request, to);
    if (member)
        move_member(request, member->name, under ? under : daemon->name);
    else if (under && jm_tree_root_url(daemon->tree))
        jm_proxy_refuse(request, 400, "only the root takes `under`");
    else if (under)
        jm_reply(request, 204, NULL, NULL);
    else if (jm_tree_root_url(daemon->tree))
        ask_root(request, to);
    else
        add_scrape(request);
}

static void put_target(struct json_object *list, const char *url, const char *type,
                       double period_seconds, double last_time)
{
    struct json_object *target = jm_json_put_object(list, NULL);
    jm_json_put_text(target, "target_url", url);
    jm_json_put_text(target, "ttype", type);
    jm_json_put_number(target, "period", round(period_seconds * 1000));
    jm_json_put_number(target, "last_scrape", isnan(last_time) ? 0 : floor(last_time));
}

static void put_scrape(void *list, const struct jm_scrape_state *state)
{
    put_target(list, state->url, "Prometheus", state->period_seconds, state->last_success_time);
}

static void get_join_list(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const struct jm_topology *topology = jm_tree_topology(daemon->tree);
    struct json_object *list = json_object_new_array();
    for (size_t i = 1; topology && i < jm_topology_count(topology); i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        if (node->up && node->parent == jm_topology_at(topology, 0))
            put_target(list, *node->address ? node->address : node->name, "Proxy",
                       daemon->period_seconds,
                       jm_unix_seconds() - (double)(jm_monotonic_ns() - node->seen_ns) / 1e9);
    }
    jm_scrapes_each(daemon->scrapes, put_scrape, list);
    jm_reply_json(request, 200, list);
}

static void put_link(struct json_object *list, const char *parent, const char *child)
{
    struct json_object *link = jm_json_put_array(list, NULL);
    jm_json_put_text(link, NULL, parent);
    jm_json_put_text(link, NULL, child);
}

static void get_topo(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    const struct jm_topology *topology = jm_tree_topology(daemon->tree);
    struct json_object *list = json_object_new_array();
    for (size_t i = 1; topology && i < jm_topology_count(topology); i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        if (node->up)
            put_link(list, address_of(request, node->parent), address_of(request, node));
    }
    if (jm_json_length(list) == 0)
        put_link(list, own_address(request), own_address(request));
    jm_reply_json(request, 200, list);
}

/* clang-format off */
#define TARGET JM_PROXY_OBJECT(                                                        \
    JM_PROXY_MEMBER("target_url", "string") "," JM_PROXY_MEMBER("ttype", "string") "," \
    JM_PROXY_MEMBER("period", "integer") "," JM_PROXY_MEMBER("last_scrape", "integer"))

const struct jm_route jm_routes_proxy_tree[] = {
    {JM_GET, "/pivot", JM_ACCESS_READ, get_pivot, "Metric Proxy: the parent that a node would get",
     JM_PROXY_QUERY(JM_OPENAPI_QUERY("from", "string", "The node's HOST:PORT"))
     JM_PROXY_REPLIES("The operation is the parent's HOST:PORT", JM_PROXY_ACK)},
    {JM_GET, "/join", JM_ACCESS_ADMIN, get_join,
     "Metric Proxy: move a member under this node, or scrape any other target",
     JM_PROXY_QUERY(JM_OPENAPI_QUERY("to", "string", "Its HOST:PORT, or a member's name") ","
                    JM_OPENAPI_QUERY("period", "number", "Of a scrape, in milliseconds") ","
                    JM_OPENAPI_QUERY("under", "string",
                                     "On the root: another parent's name. 204 if to is no member"))
     JM_PROXY_REPLIES("It is moved or added", JM_PROXY_ACK)},
    {JM_GET, "/join/list", JM_ACCESS_READ, get_join_list,
     "Metric Proxy: the root's children, and the targets of scrapes",
     JM_PROXY_REPLIES("Each with its period in milliseconds", JM_PROXY_LIST(TARGET))},
    {JM_GET, "/topo", JM_ACCESS_READ, get_topo, "Metric Proxy: the tree",
     JM_PROXY_REPLIES("Pairs of a parent and a child",
                      JM_PROXY_LIST(JM_PROXY_LIST("{\"type\":\"string\"}")))},
    {0},
};
/* clang-format on */
