/* A Google service account's key file, and its trade for an access token (RFC 7523). */
#ifndef JM_FORMATS_GOOGLE_ACCOUNT_H
#define JM_FORMATS_GOOGLE_ACCOUNT_H

#include "base/buffer.h"
#include "base/error.h"

/* Appends where to post, and the form that asks for a token to write metrics with. `now` is Unix
 * seconds. Fails with -EBADMSG, -ELIBACC or -ENOMEM; the message never quotes the key. */
int jm_google_token_request(const char *key_file_text, double now, struct jm_buffer *url,
                            struct jm_buffer *form, struct jm_error *err);

/* Appends the token in a reply, and returns the seconds that it lasts; NAN if there is none. */
double jm_google_token_read(const char *reply, struct jm_buffer *token);

#endif
