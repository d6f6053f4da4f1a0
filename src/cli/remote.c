#include "cli/remote.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "formats/json.h"
#include "job/env.h"
#include "net/client.h"

#define TIMEOUT_NS (30 * JM_NS_PER_SECOND)
#define REPLY_BYTES_MAX ((size_t)1 << 30)

const char *jm_cli_url(const struct jm_args *args)
{
    static char with_port[JM_ADDRESS_SIZE];
    bool is_flagged = jm_flag(args, "url") || jm_flag(args, "state-dir");
    const char *given = is_flagged ? jm_flag(args, "url") : jm_env_text(environ, "JOBMETER_URL");
    bool is_host = given && *given && !strpbrk(given, ":/");
    return is_host && jm_path(with_port, sizeof with_port, "%s:%d", given, JM_DEFAULT_PORT) == 0
               ? with_port
               : given;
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

struct json_object *jm_cli_ask_jobs(const char *url)
{
    struct json_object *list = json_object_new_object(), *jobs = jm_json_put_array(list, "jobs");
    struct jm_buffer path = {0};
    jm_buffer_add(&path, "/api/v1/jobs?limit=1000&after=");
    for (size_t start = path.size, count = 1; count > 0;) {
        struct json_object *page = jm_cli_ask(url, jm_buffer_text(&path));
        struct json_object *items = jm_json_get(page, "jobs");
        for (size_t i = 0; i < jm_json_length(items); i++)
            jm_json_put(jobs, NULL, json_object_get(jm_json_at(items, i)));
        count = jm_json_text(page, "next") ? jm_json_length(items) : 0;
        jm_buffer_truncate(&path, start);
        jm_add_url_part(&path, jm_json_text_or(page, "next", ""));
        if (!page) {
            json_object_put(list);
            list = NULL;
        }
        json_object_put(page);
    }
    jm_buffer_free(&path);
    return list;
}

char *jm_cli_ask_newest(const char *url)
{
    struct json_object *page = jm_cli_ask(url, "/api/v1/jobs?limit=1");
    const char *id = jm_json_text(jm_json_at(jm_json_get(page, "jobs"), 0), "id");
    char *copy = id ? strdup(id) : NULL;
    if (page && !copy)
        jm_cli_warn("that daemon has no jobs");
    json_object_put(page);
    return copy;
}

struct json_object *jm_cli_ask_job(const struct jm_args *args, const char *job_id,
                                   const char *route, const char *const *flags)
{
    const char *url = jm_cli_url(args);
    char *newest = job_id ? NULL : jm_cli_ask_newest(url);
    if (!job_id && !newest)
        return NULL;
    struct jm_buffer path = {0};
    jm_buffer_add(&path, "/api/v1/jobs/");
    jm_add_url_part(&path, job_id ? job_id : newest);
    jm_buffer_add(&path, route);
    for (char separator = '?'; flags && *flags; flags++) {
        if (jm_flag(args, *flags)) {
            jm_buffer_printf(&path, "%c%s=", separator, *flags);
            jm_add_url_part(&path, jm_flag(args, *flags));
            separator = '&';
        }
    }
    struct json_object *value = jm_cli_ask(url, jm_buffer_text(&path));
    jm_buffer_free(&path);
    free(newest);
    return value;
}
