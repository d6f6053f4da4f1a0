#include "net/local_user.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void copy_endpoint(const union endpoint *from, __be32 address[4], __be16 *port)
{
    if (from->any.sa_family == AF_INET)
        address[0] = from->v4.sin_addr.s_addr;
    else
        memcpy(address, &from->v6.sin6_addr, sizeof from->v6.sin6_addr);
    *port = from->any.sa_family == AF_INET ? from->v4.sin_port : from->v6.sin6_port;
}

/* Names the peer's socket: its source is our destination. */
static bool name_peer(int fd, struct inet_diag_req_v2 *out)
{
    union endpoint own = {0}, peer = {0};
    socklen_t own_size = sizeof own, peer_size = sizeof peer;
    if (getsockname(fd, &own.any, &own_size) < 0 || getpeername(fd, &peer.any, &peer_size) < 0)
        return false;
    *out = (struct inet_diag_req_v2){
        .sdiag_family = (__u8)own.any.sa_family,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_states = ~0U,
        .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    copy_endpoint(&peer, out->id.idiag_src, &out->id.idiag_sport);
    copy_endpoint(&own, out->id.idiag_dst, &out->id.idiag_dport);
    return true;
}

static bool ask_kernel(int fd, int *netlink_fd, uid_t *out)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {.header = {.nlmsg_len = sizeof question,
                             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                             .nlmsg_flags = NLM_F_REQUEST}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    if (*netlink_fd < 0)
        *netlink_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    /* The kernel has answered by the time that send() returns. */
    if (*netlink_fd < 0 || !name_peer(fd, &question.body) ||
        send(*netlink_fd, &question, sizeof question, 0) < 0 ||
        recv(*netlink_fd, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    /* With no such connection, it describes a listener on that port. */
    if (answer.body.id.idiag_dport != question.body.id.idiag_dport)
        return false;
    /* It gives root as the user of a socket that was closed. */
    *out = answer.body.idiag_inode ? answer.body.idiag_uid : JM_DEPARTED_USER;
    return true;
}

bool jm_socket_peer_user(int fd, int *netlink_fd, uid_t *out)
{
    if (ask_kernel(fd, netlink_fd, out))
        return true;
    union endpoint peer;
    socklen_t size = sizeof peer;
    *out = JM_DEPARTED_USER;
    return getpeername(fd, &peer.any, &size) < 0; /* It reset the connection. */
}
