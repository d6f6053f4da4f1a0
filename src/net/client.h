/* The HTTP client. It verifies certificates and host names, follows no redirect, uses no proxy, and
 * looks names up off the loop. Only the loop's thread calls it. */
#ifndef JM_NET_CLIENT_H
#define JM_NET_CLIENT_H

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "loop/loop.h"
#include "net/tls.h"
#include "net/url.h"

/* All of it is copied. Zeroes give a GET, 10 s and 64 MB. */
struct jm_fetch {
    const char *url; /* http:// or https://. User and password in it become basic authentication. */
    const char *method;
    const char *const *headers;     /* Name, value, name, value, NULL. */
    const char *token;              /* For Authorization: Bearer. */
    const char *ca_file;            /* In place of the system's authorities. */
    const struct jm_tls_keys *keys; /* May be NULL. */
    const void *body;
    size_t body_size;
    int64_t timeout_ns; /* For all of it. */
    size_t max_bytes;   /* Of the reply, also once unzipped. */
    /* If set, a reply with status 200 is handed over as it comes, with no limit: first no bytes,
     * then each piece. It gets `done`'s context, and may cancel the call. */
    void (*stream)(void *context, const char *bytes, size_t size);
};

struct jm_response {
    int code;              /* 0 if there was a reply, else a negative errno. */
    struct jm_error error; /* Why there was none, without the URL's password. */
    int status;
    char content_type[128];
    double retry_after_seconds; /* NAN if it does not say. */
    double date;                /* By the server's clock, in whole seconds; 0 if it does not say. */
    struct jm_buffer body;      /* Unzipped. */
};

/* Keeps connections alive between calls, and loads nothing before the first. A request that gets no
 * reply on a kept connection is sent once more on a new one, so it must be safe to repeat. */
struct jm_http_client;
int jm_http_client_create(struct jm_loop *loop, struct jm_http_client **out);
/* Cancels what is under way. */
void jm_http_client_destroy(struct jm_http_client *client);

/* `done` is called once, later, and may take the body. NULL without memory. */
struct jm_call_in_flight;
struct jm_call_in_flight *jm_http_start(struct jm_http_client *client, const struct jm_fetch *fetch,
                                        void (*done)(void *context, struct jm_response *response),
                                        void *context);
/* `done` is then not called. Accepts NULL. */
void jm_http_cancel(struct jm_call_in_flight *call);

/* For commands: waits for the reply. Returns `out->code`; free `out->body` in any case. */
int jm_http_fetch(const struct jm_fetch *fetch, struct jm_response *out);

#endif
