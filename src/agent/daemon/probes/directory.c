#include "agent/daemon/probes/directory.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/tree.h"
#include "base/clock.h"

#define LIST_AGE_NS (5 * JM_NS_PER_SECOND)

static bool is_numeric(const char *host)
{
    struct in_addr address;
    return strchr(host, ':') || inet_pton(AF_INET, host, &address) == 1;
}

/* Either may lack the other's domain. */
static bool same_host(const char *a, const char *b)
{
    size_t length = strlen(a) < strlen(b) ? strlen(a) : strlen(b);
    char next = (char)(a[length] | b[length]);
    return strncasecmp(a, b, length) == 0 &&
           (!next || (next == '.' && !is_numeric(a) && !is_numeric(b)));
}

static bool is_own_address(const char *host)
{
    struct ifaddrs *all = NULL;
    bool found = strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
    if (found || getifaddrs(&all) < 0)
        return found;
    for (const struct ifaddrs *link = all; link && !found; link = link->ifa_next) {
        char text[NI_MAXHOST];
        const struct sockaddr *address = link->ifa_addr;
        found = address &&
                getnameinfo(address,
                            address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                          : sizeof(struct sockaddr_in6),
                            text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0 &&
                strcmp(text, host) == 0;
    }
    freeifaddrs(all);
    return found;
}

static bool is_this_machine(const char *host)
{
    char own[256] = "";
    return jm_host_is_loopback(host) ||
           (is_numeric(host) ? is_own_address(host)
                             : gethostname(own, sizeof own - 1) == 0 && same_host(own, host));
}

static bool stands_for(const char *host, struct jm_found_node node)
{
    struct jm_url url;
    return same_host(host, node.name) ||
           (strcasestr(node.url, host) && jm_url_parse(node.url, &url, NULL) == 0 &&
            same_host(host, url.address.host));
}

static void on_list(void *context, struct jm_response *response)
{
    struct jm_directory *directory = context;
    directory->asking = false;
    struct json_object *listed =
        response->status == 200 ? json_tokener_parse(jm_buffer_text(&response->body)) : NULL;
    if (listed) {
        json_object_put(directory->listed);
        directory->listed = listed;
    }
}

static struct jm_found_node find_on_member(struct jm_directory *directory, const char *host)
{
    struct json_object *nodes = jm_json_get(directory->listed, "nodes");
    if (!directory->asking && jm_tree_has_parent(directory->daemon->tree) &&
        jm_monotonic_ns() >= directory->ask_ns) {
        /* A longer list costs the root more. */
        directory->ask_ns =
            jm_monotonic_ns() + LIST_AGE_NS * (int64_t)(1 + jm_json_length(nodes) / 500);
        directory->asking =
            jm_tree_ask_root(directory->daemon->tree, "/api/v1/nodes", on_list, directory) == 0;
    }
    for (size_t i = 0; i < jm_json_length(nodes); i++) {
        struct json_object *row = jm_json_at(nodes, i);
        /* The root may listen on every address. */
        struct jm_found_node node = {.name = jm_json_text_or(row, "name", ""),
                                     .url = jm_json_text(row, "parent")
                                                ? jm_json_text_or(row, "url", "")
                                                : jm_tree_root_url(directory->daemon->tree),
                                     .up = json_object_get_boolean(jm_json_get(row, "up"))};
        if (stands_for(host, node))
            return node;
    }
    return (struct jm_found_node){0};
}

static struct jm_found_node as_found(const struct jm_tree_node *node)
{
    return (struct jm_found_node){.name = node->name, .url = node->address, .up = node->up};
}

struct jm_found_node jm_directory_find(struct jm_directory *directory, const char *host)
{
    struct jm_daemon *daemon = directory->daemon;
    const struct jm_topology *topology = jm_tree_topology(daemon->tree);
    const struct jm_tree_node *named = topology ? jm_topology_find(topology, host) : NULL;
    if (named && strcmp(host, daemon->name) != 0)
        return as_found(named);
    if (same_host(host, daemon->name) || is_this_machine(host))
        return (struct jm_found_node){daemon->name, "", true, true};
    for (size_t i = 1; topology && i < jm_topology_count(topology); i++)
        if (stands_for(host, as_found(jm_topology_at(topology, i))))
            return as_found(jm_topology_at(topology, i));
    return jm_tree_is_member(daemon->tree) ? find_on_member(directory, host)
                                           : (struct jm_found_node){0};
}

void jm_directory_free(struct jm_directory *directory)
{
    json_object_put(directory->listed);
}
