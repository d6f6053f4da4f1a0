/* The client's side of TLS. OpenSSL is loaded with the first use. */
#ifndef JM_NET_TLS_H
#define JM_NET_TLS_H

#include "loop/loop.h"

struct bufferevent;

/* The authorities of each file that has been used, and the latest keys. NULL is empty. */
struct jm_authorities;
void jm_authorities_free(struct jm_authorities *authorities);

/* Texts in PEM, for one server. Any may be NULL. */
struct jm_tls_keys {
    const char *authorities;       /* In place of a file's or the system's. */
    const char *certificate, *key; /* The client's own. */
    const char *server_name;       /* What the server's certificate is for, if not the host. */
};

/* NULL without memory. Release it with free(). */
struct jm_tls_keys *jm_tls_keys_copy(const struct jm_tls_keys *keys);
/* Equal for equal keys, and 0 for NULL. */
uint64_t jm_tls_keys_hash(const struct jm_tls_keys *keys);

/* Makes an unconnected stream that accepts only a certificate for `host`, from `ca_file` or, if
 * that is "", from the system's authorities. `keys` may be NULL. */
int jm_tls_open(struct jm_authorities **authorities, struct jm_loop *loop, const char *host,
                const char *ca_file, const struct jm_tls_keys *keys, struct bufferevent **out,
                struct jm_error *err);

/* Why TLS failed on that stream, or NULL if it did not. */
const char *jm_tls_failure(struct bufferevent *stream);

#endif
