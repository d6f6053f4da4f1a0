/* Who is at the other end of a TCP connection within this machine. */
#ifndef JM_NET_LOCAL_USER_H
#define JM_NET_LOCAL_USER_H

#include <stdbool.h>
#include <sys/types.h>

/* Stands for a peer that has hung up. It is no real user, so that hanging up gains nothing. */
#define JM_DEPARTED_USER ((uid_t)-2)

/* Asks the kernel over netlink, through `*netlink_fd`, which starts as -1 and is the caller's to
 * close. False if the peer is on another machine or in another network namespace. */
bool jm_socket_peer_user(int fd, int *netlink_fd, uid_t *out);

#endif
