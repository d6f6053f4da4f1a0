#include "cli/remote.h"

#include <unistd.h>

#include "base/clock.h"
#include "formats/json.h"
#include "job/env.h"
#include "net/client.h"

#define TIMEOUT_NS (30 * JM_NS_PER_SECOND)
#define REPLY_BYTES_MAX ((size_t)1 << 30)

const char *jm_cli_url(const struct jm_args *args)
{
    if (jm_flag(args, "url") || jm_flag(args, "state-dir"))
        return jm_flag(args, "url");
    return jm_env_text(environ, "JOBMETER_URL");
}

static struct json_object *take_reply(const char *daemon, const struct jm_response *response)
{
    struct json_object *value =
        response->code < 0 ? NULL : json_tokener_parse(jm_buffer_text(&response->body));
    if (response->status == 200 && json_object_is_type(value, json_type_object))
        return value;
    if (response->code < 0)
        jm_cli_warn("%s: %s", daemon, response->error.message);
    else if (jm_json_text(value, "error"))
        jm_cli_warn("%s: %s%s", daemon, jm_json_text(value, "error"),
                    response->status == 401 ? "; set JOBMETER_TOKEN" : "");
    else
        jm_cli_warn("%s answered %d, but not as jobmeter does", daemon, response->status);
    json_object_put(value);
    return NULL;
}

struct json_object *jm_cli_ask(const char *url, const char *path)
{
    struct jm_buffer whole = {0}, daemon = {0};
    struct jm_response response = {0};
    struct json_object *value = NULL;
    if (jm_url_complete(url, "", &whole, &response.error) < 0) {
        jm_cli_warn("the daemon's URL: %s", response.error.message);
    } else {
        while (whole.size > 0 && whole.data[whole.size - 1] == '/')
            jm_buffer_truncate(&whole, whole.size - 1);
        jm_add_public_url(&daemon, jm_buffer_text(&whole));
        jm_buffer_add(&whole, path);
        struct jm_fetch fetch = {
            .url = jm_buffer_text(&whole),
            .token = jm_env_text(environ, "JOBMETER_TOKEN"),
            .timeout_ns = TIMEOUT_NS,
            .max_bytes = REPLY_BYTES_MAX,
        };
        jm_http_fetch(&fetch, &response);
        value = take_reply(jm_buffer_text(&daemon), &response);
    }
    jm_buffer_free(&response.body);
    jm_buffer_free(&whole);
    jm_buffer_free(&daemon);
    return value;
}
