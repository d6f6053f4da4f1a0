/* From a request's target to its route. */
#ifndef JM_NET_ROUTER_H
#define JM_NET_ROUTER_H

#include "net/server.h"

struct jm_target {
    char *path;     /* Percent-decoded. */
    char *segments; /* The same, with a NUL for each slash that was written as one. */
    size_t length;
};

/* Takes the target as the request line has it. Fails with -EINVAL for a bad escape, a NUL or no
 * path, or with -ENOMEM. Free `out` in any case. */
int jm_target_parse(const char *text, struct jm_target *out);
void jm_target_free(struct jm_target *target);

/* The first route for this method and target, whose `params` point into the target. If there is
 * none, `*allowed` has the methods that would have found one. */
const struct jm_route *jm_route_find(const struct jm_route *const *lists, unsigned method,
                                     const struct jm_target *target, const char *params[2],
                                     unsigned *allowed);

#endif
