/* Telling a request that a web page of another site made. */
#ifndef JM_NET_ORIGIN_H
#define JM_NET_ORIGIN_H

#include <stdbool.h>
#include <stddef.h>

/* What counts as this server's own. */
struct jm_site {
    bool loopback;
    char **hosts; /* Names that it goes by on loopback, beside localhost. */
    size_t host_count;
};

/* Takes the headers, or NULL for those that are absent. Returns the name of a foreign one, or NULL
 * if none is. */
const char *jm_foreign_header(const struct jm_site *site, const char *host, const char *origin,
                              const char *fetch_site);

#endif
