#include "net/origin.h"

#include <string.h>

#include "net/address.h"

/* A page can point a name of its own at 127.0.0.1, and is then of the same origin as the daemon.
 * Any port will do, since a tunnel changes it. */
static bool is_own_host(const struct jm_site *site, const char *header)
{
    struct jm_address address;
    if (jm_address_parse(header, strlen(header), &address, NULL) < 0)
        return false;
    for (size_t i = 0; i < site->host_count; i++)
        if (strcasecmp(address.host, site->hosts[i]) == 0)
            return true;
    return jm_host_is_loopback(address.host);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return authority && host && strcasecmp(authority + 3, host) == 0;
}

const char *jm_foreign_header(const struct jm_site *site, const char *host, const char *origin,
                              const char *fetch_site)
{
    if (site->loopback && host && !is_own_host(site, host))
        return "Host";
    if (origin && !is_own_origin(origin, host))
        return "Origin";
    /* "same-site" is foreign too: it may be another user's port on this host. */
    if (fetch_site && strcasecmp(fetch_site, "same-origin") != 0 &&
        strcasecmp(fetch_site, "none") != 0)
        return "Sec-Fetch-Site";
    return NULL;
}
