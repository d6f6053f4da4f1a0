#include "net/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int parse_port(const char *text, const char *end)
{
    int port = text < end ? 0 : -1;
    for (; text < end && port >= 0; text++) {
        port = isdigit((unsigned char)*text) ? 10 * port + (*text - '0') : -1;
        if (port > 65535)
            return -1;
    }
    return port;
}

static bool is_host(const char *host, const char *end, bool bracketed)
{
    for (; host < end; host++)
        if (!isalnum((unsigned char)*host) &&
            (!*host || !strchr(bracketed ? ".-_:%" : ".-_", *host)))
            return false;
    return true;
}

int jm_address_parse(const char *text, size_t length, struct jm_address *out, struct jm_error *err)
{
    const char *end = text + length;
    bool bracketed = length > 0 && text[0] == '[';
    const char *host = text + bracketed;
    const char *host_end = memchr(text, bracketed ? ']' : ':', length);
    if (!host_end && bracketed)
        return jm_fail(err, -EINVAL, "a [ has no ]");
    if (!host_end)
        host_end = end;
    const char *rest = host_end + bracketed;
    if (!bracketed && rest < end && memchr(rest + 1, ':', (size_t)(end - rest - 1)))
        return jm_fail(err, -EINVAL, "an IPv6 address needs brackets, as in [::1]:1337");
    size_t host_length = (size_t)(host_end - host);
    if (host_length >= sizeof out->host || !is_host(host, host_end, bracketed))
        return jm_fail(err, -EINVAL, "the host is neither a name nor an address");
    *(char *)mempcpy(out->host, host, host_length) = '\0';
    out->port = rest < end && *rest == ':' ? parse_port(rest + 1, end) : -1;
    if (rest < end && out->port < 0)
        return jm_fail(err, -EINVAL, "the port must be a number from 0 to 65535");
    return 0;
}

void jm_address_format(const struct jm_address *address, char text[JM_ADDRESS_SIZE])
{
    int length =
        snprintf(text, JM_ADDRESS_SIZE, strchr(address->host, ':') ? "[%s]" : "%s", address->host);
    if (address->port >= 0)
        snprintf(text + length, JM_ADDRESS_SIZE - (size_t)length, ":%d", address->port);
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    if (address->sa_family != AF_INET6)
        return false;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127);
}

bool jm_host_is_loopback(const char *host)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, host, &v4.sin_addr) == 1)
        return is_loopback((struct sockaddr *)&v4);
    if (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1)
        return is_loopback((struct sockaddr *)&v6);
    return strcasecmp(host, "localhost") == 0 || strcasecmp(host, "localhost.") == 0;
}

static int listen_at(const struct addrinfo *place, int *port)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int on = 1, off = 0;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    struct sockaddr_in6 bound = {0}; /* The port is at the same place in both families. */
    socklen_t size = sizeof bound;
    /* The kernel cuts the backlog to its own limit. */
    if (bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, INT_MAX) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) < 0) {
        int rc = -errno;
        close(fd);
        return rc;
    }
    *port = ntohs(bound.sin6_port);
    return fd;
}

/* Of a name with addresses of both families, IPv4 is what every client can reach. */
static const struct addrinfo *preferred(const struct addrinfo *places)
{
    for (const struct addrinfo *place = places; place; place = place->ai_next)
        if (place->ai_family == AF_INET)
            return place;
    return places;
}

static bool has_ipv6(void)
{
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && close(fd) == 0;
}

int jm_address_listen(struct jm_address *address, bool may_be_public, bool *loopback,
                      struct jm_error *err)
{
    if (!address->host[0])
        snprintf(address->host, sizeof address->host, "%s", has_ipv6() ? "::" : "0.0.0.0");
    char text[JM_ADDRESS_SIZE], port[16];
    jm_address_format(address, text);
    snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *places;
    int rc = getaddrinfo(address->host, port, &hints, &places);
    if (rc != 0)
        return jm_fail(err, -EADDRNOTAVAIL, "cannot listen on %s: %s", text, gai_strerror(rc));
    const struct addrinfo *place = preferred(places);
    *loopback = is_loopback(place->ai_addr);
    rc = *loopback || may_be_public ? listen_at(place, &address->port) : -EPERM;
    freeaddrinfo(places);
    return rc < 0 ? jm_fail(err, rc, "cannot listen on %s: %s", text, strerror(-rc)) : rc;
}
