/* HOST:PORT, and listening there. */
#ifndef JM_NET_ADDRESS_H
#define JM_NET_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

#include "base/error.h"

struct jm_address {
    char host[256]; /* An IPv6 address has no brackets. */
    int port;       /* -1 if none was given. */
};

/* Reads HOST, HOST:PORT or [IPV6]:PORT. The host may be empty. 0 or -EINVAL. */
int jm_address_parse(const char *text, size_t length, struct jm_address *out, struct jm_error *err);

/* Of a daemon that is named by its host alone. */
#define JM_DEFAULT_PORT 1337

#define JM_ADDRESS_SIZE 272
void jm_address_format(const struct jm_address *address, char text[JM_ADDRESS_SIZE]);

/* By its spelling alone: localhost, or a loopback address. */
bool jm_host_is_loopback(const char *host);

/* Returns a listening socket or a negative errno, and fills in a port of 0. An empty host is every
 * address. Unless `may_be_public`, any but a loopback address fails with -EPERM. It may block. */
int jm_address_listen(struct jm_address *address, bool may_be_public, bool *loopback,
                      struct jm_error *err);

#endif
