/* Looks host names up off the loop, and remembers the answers for a while. */
#ifndef JM_NET_RESOLVER_H
#define JM_NET_RESOLVER_H

#include <netinet/in.h>

#include "loop/loop.h"

struct jm_host_addresses {
    char texts[8][INET6_ADDRSTRLEN + 16]; /* With room for an interface. */
    size_t count;
    const char *why; /* Why there are none; a literal. */
};

struct jm_resolver;

/* `answered` is called on the loop whenever a lookup has ended. 0 or -ENOMEM. */
int jm_resolver_create(struct jm_loop *loop, jm_callback *answered, void *context,
                       struct jm_resolver **out);
void jm_resolver_destroy(struct jm_resolver *resolver);

/* Fills `out` and returns 0, or starts a lookup and returns -EINPROGRESS, or fails. */
int jm_resolve(struct jm_resolver *resolver, const char *host, struct jm_host_addresses *out);

#endif
