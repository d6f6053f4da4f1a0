/* Which node of the tree a host's name or address stands for. */
#ifndef JM_AGENT_DAEMON_PROBES_DIRECTORY_H
#define JM_AGENT_DAEMON_PROBES_DIRECTORY_H

#include "agent/daemon/daemon.h"
#include "formats/json.h"

struct jm_directory {
    struct jm_daemon *daemon;
    struct json_object *listed; /* On a member: the root's last /api/v1/nodes. */
    int64_t ask_ns;
    bool asking;
};

/* The texts last until the loop goes on. */
struct jm_found_node {
    const char *name; /* NULL if it is no node. */
    const char *url;  /* "" if other nodes cannot reach it. */
    bool here, up;
};

/* A member answers from the list that it has, and asks for a new one now and then. */
struct jm_found_node jm_directory_find(struct jm_directory *directory, const char *host);

/* Once the loop has stopped. */
void jm_directory_free(struct jm_directory *directory);

#endif
