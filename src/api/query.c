#include "api/query.h"

#include <errno.h>

const char *jm_query_text(const struct jm_request *request, const char *name)
{
    const char *text = jm_request_query(request, name);
    return text && *text ? text : NULL;
}

int jm_query_number(const struct jm_request *request, const char *name,
                    int (*parse)(const char *, double *, struct jm_error *), double *out,
                    struct jm_error *err)
{
    struct jm_error why;
    const char *text = jm_query_text(request, name);
    return text && parse(text, out, &why) < 0 ? jm_fail(err, -EINVAL, "%s: %s", name, why.message)
                                              : 0;
}
