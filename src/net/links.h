/* The client's connections, each of which carries one request at a time and is then kept. */
#ifndef JM_NET_LINKS_H
#define JM_NET_LINKS_H

#include "net/client.h"

struct jm_outgoing {
    struct jm_address address; /* With its port. */
    bool tls;
    char *ca_file;            /* "" for the system's. */
    struct jm_tls_keys *keys; /* Or NULL. */
    char *method;
    struct jm_buffer target;
    struct jm_buffer headers; /* Names and values, each with its NUL. */
    struct jm_buffer body;
    size_t max_bytes;
};

/* `response` is filled in first. The link is then no longer the caller's. */
struct jm_link_user {
    struct jm_response *response;
    void (*done)(void *context, bool was_connected);
    void *context;
    void (*stream)(void *context, const char *bytes, size_t size); /* Or NULL. */
};

struct jm_links;
struct jm_link;

int jm_links_create(struct jm_loop *loop, struct jm_links **out);
void jm_links_destroy(struct jm_links *links);

/* One that is open to that server and not in use, or NULL. */
struct jm_link *jm_links_find(struct jm_links *links, const struct jm_outgoing *request);
/* A new one, to a numeric address of the server. */
int jm_links_open(struct jm_links *links, const struct jm_outgoing *request, const char *address,
                  struct jm_link **out, struct jm_error *err);

/* `done` follows once, perhaps before this returns, unless the link is closed first. */
void jm_link_send(struct jm_link *link, const struct jm_outgoing *request,
                  struct jm_link_user user);
/* Accepts NULL. */
void jm_link_close(struct jm_link *link);

#endif
