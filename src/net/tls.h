/* The client's side of TLS. OpenSSL is loaded with the first use. */
#ifndef JM_NET_TLS_H
#define JM_NET_TLS_H

#include "loop/loop.h"

struct bufferevent;

/* The authorities of each file that has been used. NULL is empty. */
struct jm_authorities;
void jm_authorities_free(struct jm_authorities *authorities);

/* Makes an unconnected stream that accepts only a certificate for `host`, from `ca_file` or, if
 * that is "", from the system's authorities. */
int jm_tls_open(struct jm_authorities **authorities, struct jm_loop *loop, const char *host,
                const char *ca_file, struct bufferevent **out, struct jm_error *err);

/* Why TLS failed on that stream, or NULL if it did not. */
const char *jm_tls_failure(struct bufferevent *stream);

#endif
