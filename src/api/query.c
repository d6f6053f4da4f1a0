#include "api/query.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>

#include "formats/quantity.h"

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

bool jm_query_limit_or_reply(struct jm_request *request, size_t *out)
{
    double limit = INFINITY;
    struct jm_error err;
    if (jm_query_number(request, "limit", jm_count_parse, &limit, &err) < 0 || limit < 1) {
        jm_reply_error(request, 400, "limit must be a whole number of at least 1");
        return false;
    }
    *out = limit < INT32_MAX ? (size_t)limit : SIZE_MAX;
    return true;
}
