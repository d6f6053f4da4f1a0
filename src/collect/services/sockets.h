/* The TCP sockets of this network namespace that listen or are connected. */
#ifndef JM_COLLECT_SERVICES_SOCKETS_H
#define JM_COLLECT_SERVICES_SOCKETS_H

#include <netinet/in.h>

#include "collect/process/procfs.h"

struct jm_socket {
    uint64_t inode;
    bool listening;
    int port, peer_port;
    bool peer_is_local;
    char peer[INET6_ADDRSTRLEN];
};

struct jm_sockets {
    struct jm_socket *items; /* By rising inode. */
    size_t count;
};

/* Replaces `out`, whose items are the caller's to free. 0 or a negative errno. */
int jm_sockets_read(struct jm_procfs *fs, struct jm_sockets *out);

/* NULL if there is none. */
const struct jm_socket *jm_sockets_find(const struct jm_sockets *sockets, uint64_t inode);
bool jm_sockets_listen_on(const struct jm_sockets *sockets, int port);

/* What a process has open. */
struct jm_open_files {
    uint64_t *sockets; /* Their inodes; the caller's to free. */
    size_t socket_count;
    bool gpu; /* A GPU's device. */
};

/* Adds to `out`. A process that is gone, or another user's, has nothing. */
void jm_open_files_read(struct jm_procfs *fs, int32_t pid, struct jm_open_files *out);

#endif
