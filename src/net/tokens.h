/* Tokens, and what each may do. */
#ifndef JM_NET_TOKENS_H
#define JM_NET_TOKENS_H

#include <stddef.h>

#include "base/error.h"
#include "net/server.h"

#define JM_ACCESS_ALL (JM_ACCESS_METRICS | JM_ACCESS_READ | JM_ACCESS_PUSH | JM_ACCESS_ADMIN)
#define JM_MAX_TOKEN_LENGTH 4096

struct jm_token {
    char *text;
    size_t length;
    unsigned access;
};

/* All zeroes is none. */
struct jm_tokens {
    struct jm_token *items;
    size_t count;
};

/* Each line is a token and then, if it is limited, what it may do: "s3cret read,push". There must
 * be one at least. No message quotes the text. Free `out` in any case. */
int jm_tokens_parse(const char *text, size_t size, struct jm_tokens *out, struct jm_error *err);
void jm_tokens_free(struct jm_tokens *tokens);

/* What an Authorization header, which may be NULL, grants: 0 if it has none of the tokens. The time
 * taken does not tell how much of a token was right. */
unsigned jm_tokens_grant(const struct jm_tokens *tokens, const char *authorization);

/* The first that may do everything, or NULL. */
const char *jm_tokens_full(const struct jm_tokens *tokens);

/* Adds the access that a list like "push,metrics" names. 0 or -EINVAL. */
int jm_access_parse(const char *text, size_t length, unsigned *access);

#endif
