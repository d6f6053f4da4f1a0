/* The parts of an http:// or https:// URL. */
#ifndef JM_NET_URL_H
#define JM_NET_URL_H

#include <stdbool.h>

#include "base/buffer.h"
#include "net/address.h"

/* It points into the text. */
struct jm_url {
    bool tls;
    const char *userinfo; /* "user:password", still escaped; or NULL. */
    size_t userinfo_length;
    struct jm_address address;
    const char *target; /* The path and the query; either may be missing. */
    size_t target_length;
};

/* Without a scheme, it is http. 0 or -EINVAL; the message never has the password. */
int jm_url_parse(const char *text, struct jm_url *out, struct jm_error *err);

/* The byte that the %XX at `text` stands for, or -1. */
int jm_url_escaped_byte(const char *text);

/* Appends the text with its %XX decoded. */
void jm_add_unescaped(struct jm_buffer *out, const char *text, size_t length);

/* Checks a URL that a user gave, and appends it to `out` with http:// before it if it had no scheme
 * and `default_path` after it if it had no path. 0 or -EINVAL. */
int jm_url_complete(const char *text, const char *default_path, struct jm_buffer *out,
                    struct jm_error *err);

/* Appends the URL for a log or a label: without user and password. */
void jm_add_public_url(struct jm_buffer *out, const char *url);

/* Appends `text` percent-encoded, as one segment of a path or one value of a query. */
void jm_add_url_part(struct jm_buffer *out, const char *text);

#endif
