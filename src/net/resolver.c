#include "net/resolver.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "loop/queue.h"

#define LOOKUPS_MAX 1024
#define KEEP_NS (30 * JM_NS_PER_SECOND)
#define KEEP_FAILURE_NS JM_NS_PER_SECOND

struct lookup {
    struct jm_resolver *resolver;
    struct lookup *next;
    int64_t until_ns; /* INT64_MAX while the worker has it. */
    struct jm_host_addresses found;
    char host[];
};

struct jm_resolver {
    struct jm_queue *queue;
    jm_callback *answered;
    void *context;
    struct lookup *lookups;
};

int jm_resolver_create(struct jm_loop *loop, jm_callback *answered, void *context,
                       struct jm_resolver **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->answered = answered;
    (*out)->context = context;
    return jm_queue_create(loop, "names", LOOKUPS_MAX, &(*out)->queue);
}

static void forget_until(struct jm_resolver *resolver, int64_t now_ns)
{
    for (struct lookup **place = &resolver->lookups, *lookup; (lookup = *place);) {
        if (lookup->until_ns <= now_ns) {
            *place = lookup->next;
            free(lookup);
        } else {
            place = &lookup->next;
        }
    }
}

void jm_resolver_destroy(struct jm_resolver *resolver)
{
    if (!resolver)
        return;
    resolver->answered = NULL;
    if (!jm_queue_destroy(resolver->queue))
        return;
    forget_until(resolver, INT64_MAX);
    free(resolver);
}

static void find_addresses(const char *host, int flags, struct jm_host_addresses *out)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags}, *list = NULL;
    int code = getaddrinfo(host, NULL, &hints, &list);
    *out = (struct jm_host_addresses){.why = code ? gai_strerror(code) : "it has no address"};
    for (const struct addrinfo *at = list; at && out->count < JM_COUNT(out->texts);
         at = at->ai_next)
        out->count += getnameinfo(at->ai_addr, at->ai_addrlen, out->texts[out->count],
                                  sizeof out->texts[0], NULL, 0, NI_NUMERICHOST) == 0;
    if (list)
        freeaddrinfo(list);
}

static void look_up(void *context)
{
    struct lookup *lookup = context;
    find_addresses(lookup->host, 0, &lookup->found);
}

static void on_looked_up(void *context)
{
    struct lookup *lookup = context;
    lookup->until_ns = jm_monotonic_ns() + (lookup->found.count ? KEEP_NS : KEEP_FAILURE_NS);
    if (lookup->resolver->answered)
        lookup->resolver->answered(lookup->resolver->context);
}

int jm_resolve(struct jm_resolver *resolver, const char *host, struct jm_host_addresses *out)
{
    find_addresses(host, AI_NUMERICHOST, out);
    if (out->count > 0)
        return 0;
    forget_until(resolver, jm_monotonic_ns());
    struct lookup *lookup = resolver->lookups;
    while (lookup && strcmp(lookup->host, host) != 0)
        lookup = lookup->next;
    if (lookup && lookup->until_ns < INT64_MAX)
        *out = lookup->found;
    if (lookup)
        return lookup->until_ns < INT64_MAX ? 0 : -EINPROGRESS;
    size_t size = strlen(host) + 1;
    if (!(lookup = malloc(sizeof *lookup + size)))
        return -ENOMEM;
    *lookup = (struct lookup){.resolver = resolver, .until_ns = INT64_MAX};
    memcpy(lookup->host, host, size);
    int rc = jm_queue_submit(resolver->queue, look_up, on_looked_up, lookup);
    if (rc < 0) {
        free(lookup);
        return rc;
    }
    lookup->next = resolver->lookups;
    resolver->lookups = lookup;
    return -EINPROGRESS;
}
