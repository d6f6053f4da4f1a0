/* JSON Web Tokens, signed with RS256 (RFC 7519 and 7518). */
#ifndef JM_FORMATS_JWT_H
#define JM_FORMATS_JWT_H

#include "base/error.h"
#include "formats/json.h"

/* Appends the token. `private_key` is an RSA key in PEM with no passphrase, and `key_id` may be
 * NULL. Fails with -EBADMSG for any other key, -ELIBACC or -ENOMEM. */
int jm_jwt_sign(struct json_object *claims, const char *private_key, const char *key_id,
                struct jm_buffer *out, struct jm_error *err);

#endif
