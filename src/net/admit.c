/* Deciding from a request's headers whether it reaches a route. */
#include <string.h>

#include "base/array.h"
#include "net/connection.h"

static const struct {
    const char *name;
    enum jm_method method;
} methods[] = {
    {"GET", JM_GET}, {"HEAD", JM_GET}, {"POST", JM_POST}, {"PUT", JM_PUT}, {"DELETE", JM_DELETE},
};

static unsigned method_named(const char *name)
{
    for (size_t i = 0; i < JM_COUNT(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            return methods[i].method;
    return 0;
}

static bool is_page(const struct jm_request *request)
{
    return request->route && request->route->access == JM_ACCESS_PAGE;
}

/* Someone followed a link to it. A frame or a script would have another destination. */
static bool is_visit(const struct jm_request *request)
{
    const char *destination = jm_request_header(request, "Sec-Fetch-Dest");
    return is_page(request) && destination && strcmp(destination, "document") == 0;
}

static bool check_site(struct jm_request *request, const struct jm_site *site)
{
    const char *foreign = jm_foreign_header(
        site, jm_request_header(request, "Host"), jm_request_header(request, "Origin"),
        is_visit(request) ? NULL : jm_request_header(request, "Sec-Fetch-Site"));
    if (foreign && strcmp(foreign, "Host") == 0)
        jm_reply_error(request, 403,
                       "the Host header names another site; if that name is this daemon's, give "
                       "it to --allow-host");
    else if (foreign)
        jm_reply_error(request, 403, "the %s header shows that another site made this request",
                       foreign);
    return !foreign;
}

static const char *deed(unsigned access)
{
    if (access & JM_ACCESS_ADMIN)
        return "make this change";
    return access & JM_ACCESS_PUSH ? "push" : "read this";
}

static bool check_token(struct jm_exchange *exchange, const struct jm_server_policy *policy)
{
    struct jm_request *request = &exchange->request;
    if (policy->tokens.count == 0)
        return true;
    const char *header = jm_request_header(request, "Authorization");
    unsigned granted = jm_tokens_grant(&policy->tokens, header);
    exchange->has_token = granted != 0;
    if (is_page(request)) {
        request->lacks_token = !((granted | policy->anonymous) & JM_ACCESS_READ);
        if (request->lacks_token)
            jm_reply_header(request, "WWW-Authenticate", "Bearer realm=\"jobmeter\"");
        return true;
    }
    /* Which routes there are is not for strangers to find out. */
    if (request->route ? !(request->route->access & ~(granted | policy->anonymous)) : granted != 0)
        return true;
    if (granted) {
        jm_reply_error(request, 403, "this token may not %s", deed(request->route->access));
        return false;
    }
    jm_reply_header(request, "WWW-Authenticate", "Bearer realm=\"jobmeter\"");
    /* A browser would put its own prompt over the page's. */
    if (!jm_request_header(request, "X-Requested-With"))
        jm_reply_header(request, "WWW-Authenticate", "Basic realm=\"jobmeter\"");
    jm_reply_error(request, 401, "%s",
                   header ? "this token is not known"
                          : "this needs a token, as Authorization: Bearer or as a password");
    return false;
}

static void reply_no_route(struct jm_request *request, const char *method, unsigned allowed)
{
    if (!allowed) {
        jm_reply_error(request, 404, "there is no route %.200s; /api/v1/openapi.json lists them",
                       request->path);
        return;
    }
    struct jm_buffer names = {0};
    for (size_t i = 0; i < JM_COUNT(methods); i++)
        if (allowed & methods[i].method)
            jm_buffer_printf(&names, "%s%s", names.size ? ", " : "", methods[i].name);
    jm_reply_header(request, "Allow", jm_buffer_text(&names));
    jm_reply_error(request, 405, "%.200s takes %s, not %.20s", request->path,
                   jm_buffer_text(&names), method);
    jm_buffer_free(&names);
}

void jm_admit(struct jm_connection *connection, const char *method)
{
    const struct jm_server_spec *spec = &connection->server->spec;
    struct jm_exchange *exchange = &connection->exchange;
    struct jm_request *request = &exchange->request;
    if (!exchange->target.length) {
        jm_reply_error(request, 400, "the URL has no path, a bad %%XX escape or a NUL");
        return;
    }
    unsigned allowed;
    request->context = spec->context;
    request->method = method_named(method);
    request->path = exchange->target.path;
    request->route =
        jm_route_find(spec->routes, request->method, &exchange->target, request->params, &allowed);
    if (check_site(request, &spec->policy->site) && check_token(exchange, spec->policy) &&
        !request->route)
        reply_no_route(request, method, allowed);
}
