/* The Metric Proxy's routes that write a value of `main`. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/daemon/compat/proxy.h"
#include "api/compat/proxy_reply.h"
#include "segment/compat/proxy_key.h"

static int status_of(int code)
{
    if (code == -ENOENT || code == -EBADMSG)
        return 400;
    if (code == -E2BIG)
        return 413;
    return code == -EDQUOT ? 429 : 503;
}

static void write_key(struct jm_request *request, struct json_object *body,
                      enum jm_proxy_write verb, const char *operation)
{
    const char *name = jm_proxy_required(request, body, "key"), *number = "0";
    if (!name ||
        (verb != JM_PROXY_DECLARE && !(number = jm_proxy_required(request, body, "value"))))
        return;
    char key[JM_SERIES_NAME_SIZE], *end;
    struct jm_error err, why;
    double value = strtod(number, &end);
    int rc;
    if (jm_proxy_key(name, key, &why) < 0)
        rc = jm_fail(&err, -EBADMSG, "bad key: %.400s", why.message);
    else if (*end || !isfinite(value))
        rc = jm_fail(&err, -EBADMSG, "the value \"%.80s\" is not a finite number", number);
    else
        rc = jm_proxy_write(request->context, verb, key, jm_proxy_argument(request, body, "doc"),
                            value, &err);
    if (rc < 0)
        jm_proxy_refuse(request, status_of(rc), err.message);
    else
        jm_proxy_acknowledge(request, operation);
}

static void declare(struct jm_request *request, struct json_object *body)
{
    write_key(request, body, JM_PROXY_DECLARE, "push");
}

static void set(struct jm_request *request, struct json_object *body)
{
    write_key(request, body, JM_PROXY_SET, "set");
}

static void add(struct jm_request *request, struct json_object *body)
{
    write_key(request, body, JM_PROXY_ADD, "inc");
}

static void handle_push(struct jm_request *request)
{
    jm_proxy_with_body(request, declare);
}

static void handle_set(struct jm_request *request)
{
    jm_proxy_with_body(request, set);
}

static void handle_accumulate(struct jm_request *request)
{
    jm_proxy_with_body(request, add);
}

static void handle_period(struct jm_request *request)
{
    const struct jm_daemon *daemon = request->context;
    char text[JM_NUMBER_SIZE];
    snprintf(text, sizeof text, "%.0f", daemon->period_seconds * 1000);
    jm_proxy_acknowledge(request, text);
}

#define KEY JM_OPENAPI_QUERY("key", "string", "A metric's name, with any labels")
#define DONE JM_PROXY_REPLIES("It is stored", JM_PROXY_ACK)
#define WRITER(path, handle, summary, name, description)                                        \
    {JM_GET,                                                                                    \
     path,                                                                                      \
     JM_ACCESS_PUSH,                                                                            \
     handle,                                                                                    \
     "Metric Proxy: " summary,                                                                  \
     JM_PROXY_QUERY(KEY "," JM_OPENAPI_QUERY(name, "string", description)) DONE},               \
    {                                                                                           \
        JM_POST, path, JM_ACCESS_PUSH, handle, "Metric Proxy: " summary,                        \
            JM_PROXY_BODY(JM_PROXY_MEMBER("key", "string") "," JM_PROXY_MEMBER(name, "string")) \
                DONE                                                                            \
    }

const struct jm_route jm_routes_proxy_values[] = {
    WRITER("/push", handle_push, "declare a key of main", "doc", "Its help"),
    WRITER("/set", handle_set, "set a key of main", "value", "Its new value"),
    WRITER("/accumulate", handle_accumulate, "add to a key of main", "value", "The amount"),
    {JM_GET, "/period", JM_ACCESS_READ, handle_period, "Metric Proxy: the sampling period",
     JM_PROXY_REPLIES("`operation` holds it, in milliseconds", JM_PROXY_ACK)},
    {0},
};
