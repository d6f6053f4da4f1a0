/* Reading a request's parameters. */
#ifndef JM_API_QUERY_H
#define JM_API_QUERY_H

#include "net/server.h"

/* NULL for an empty one too, since a form sends the fields that were left blank. */
const char *jm_query_text(const struct jm_request *request, const char *name);

/* Leaves `out` alone if there is none. 0, or -EINVAL with a message that starts with the name. */
int jm_query_number(const struct jm_request *request, const char *name,
                    int (*parse)(const char *, double *, struct jm_error *), double *out,
                    struct jm_error *err);

/* Reads `limit`, which is SIZE_MAX if there is none. False after replying that it is bad. */
bool jm_query_limit_or_reply(struct jm_request *request, size_t *out);

#endif
