#include "agent/daemon/probes/spec.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/quantity.h"
#include "net/url.h"

enum {
    URL_BYTES_MAX = 1024,
    UPSTREAMS_MAX = 16,
};

static const struct jm_check_spec blank = {
    .interval_seconds = NAN, .timeout_seconds = NAN, .limit_seconds = NAN};

/* A single text counts as a list of one. */
static size_t length_of(const struct jm_yaml *list)
{
    return list->kind == JM_YAML_LIST ? list->count : list->kind != JM_YAML_NULL;
}

static const struct jm_yaml *item_of(const struct jm_yaml *list, size_t index)
{
    return list->kind == JM_YAML_LIST ? &list->items[index] : list;
}

static int read_text(const struct jm_yaml *value, const char **out, struct jm_error *err)
{
    if (!value->text || !*value->text)
        return jm_fail(err, -EINVAL, "this takes a single text");
    if (out)
        *out = value->text;
    return 0;
}

static int read_seconds(const struct jm_yaml *value, double *out, struct jm_error *err)
{
    int rc = read_text(value, NULL, err);
    if (rc < 0 || (rc = jm_seconds_parse(value->text, out, err)) < 0)
        return rc;
    if (!(*out >= JM_PROBE_SECONDS_MIN && *out <= JM_PROBE_SECONDS_MAX))
        return jm_fail(err, -EINVAL, "give from 0.01 s to 1d, not %.64s", value->text);
    return 0;
}

static int read_url(const struct jm_yaml *value, char **out, struct jm_address *address,
                    struct jm_error *err)
{
    int rc = read_text(value, NULL, err);
    if (rc == 0 && strlen(value->text) > URL_BYTES_MAX)
        return jm_fail(err, -EINVAL, "the URL is longer than the limit of %d bytes", URL_BYTES_MAX);
    struct jm_buffer whole = {0};
    struct jm_url url;
    if (rc == 0 && (rc = jm_url_complete(value->text, "/", &whole, err)) == 0 &&
        (rc = jm_url_parse(jm_buffer_text(&whole), &url, err)) == 0) {
        *address = url.address;
        if (address->port < 0)
            address->port = url.tls ? 443 : 80;
        if (!(*out = jm_buffer_take(&whole)))
            rc = -ENOMEM;
    }
    jm_buffer_free(&whole);
    return rc;
}

static bool status_matches(const char *pattern, int status)
{
    return pattern[1] == 'x' ? pattern[0] - '0' == status / 100
                             : strtol(pattern, NULL, 10) == status;
}

bool jm_check_accepts(const struct jm_check_spec *spec, int status)
{
    for (size_t i = 0; spec->status && i < length_of(spec->status); i++)
        if (status_matches(item_of(spec->status, i)->text, status))
            return true;
    return !spec->status && status >= 200 && status < 400;
}

static int read_status(const struct jm_yaml *value, struct jm_check_spec *out, struct jm_error *err)
{
    bool good = length_of(value) > 0;
    for (size_t i = 0; good && i < length_of(value); i++) {
        const char *text = item_of(value, i)->text;
        good = text && strlen(text) == 3 && *text >= '1' && *text <= '5' &&
               (strspn(text, "0123456789") == 3 || strcmp(text + 1, "xx") == 0);
    }
    out->status = value;
    return good ? 0 : jm_fail(err, -EINVAL, "give a status such as 200 or 2xx, or a list of them");
}

static int read_command(const struct jm_yaml *value, struct jm_check_spec *out,
                        struct jm_error *err)
{
    size_t count = length_of(value);
    const char **at = out->argv = calloc(count + 3, sizeof *out->argv);
    if (!at)
        return -ENOMEM;
    if (value->kind == JM_YAML_TEXT) {
        *at++ = "/bin/sh";
        *at++ = "-c";
    }
    bool good = count > 0;
    for (size_t i = 0; good && i < count; i++)
        good = (at[i] = item_of(value, i)->text) && (i > 0 || *at[0]);
    return good ? 0 : jm_fail(err, -EINVAL, "give a line for the shell, or a list of words");
}

static int read_headers(const struct jm_yaml *value, struct jm_check_spec *out,
                        struct jm_error *err)
{
    if (value->kind != JM_YAML_MAP)
        return jm_fail(err, -EINVAL, "give a map, such as {Accept: text/html}");
    if (!(out->headers = calloc(2 * value->count + 1, sizeof *out->headers)))
        return -ENOMEM;
    for (size_t i = 0; i < value->count; i++) {
        const struct jm_yaml *header = &value->items[i];
        if (!header->text || strpbrk(header->text, "\r\n") || strpbrk(header->key, "\r\n :"))
            return jm_fail(err, -EINVAL, "each needs a plain name and one line of text");
        out->headers[2 * i] = header->key;
        out->headers[2 * i + 1] = header->text;
    }
    return 0;
}

static int read_method(const struct jm_yaml *value, struct jm_check_spec *out, struct jm_error *err)
{
    static const char *const methods[] = {"GET", "HEAD", "POST", "PUT"};
    for (size_t i = 0; value->text && i < JM_COUNT(methods); i++)
        if (strcasecmp(value->text, methods[i]) == 0)
            out->method = methods[i];
    return out->method ? 0 : jm_fail(err, -EINVAL, "give GET, HEAD, POST or PUT");
}

static int read_host(const struct jm_yaml *value, struct jm_address *out, struct jm_error *err)
{
    int rc = read_text(value, NULL, err);
    if (rc < 0 || (rc = jm_address_parse(value->text, strlen(value->text), out, err)) < 0)
        return rc;
    out->port = out->port < 0 ? 0 : out->port;
    return *out->host ? 0 : jm_fail(err, -EINVAL, "give a node's name, or NAME:PORT");
}

/* `host` says where a URL is served, when its own host does not. */
static int move_to(const struct jm_yaml *host, struct jm_address *address, struct jm_error *err)
{
    int port = address->port, rc = host ? read_host(host, address, err) : 0;
    address->port = address->port ? address->port : port;
    return rc;
}

static int read_upstream(const struct jm_yaml *value, struct jm_upstream_spec *out,
                         struct jm_error *err)
{
    if (value->kind != JM_YAML_MAP)
        return value->text && strchr(value->text, '/')
                   ? read_url(value, &out->check.url, &out->address, err)
                   : read_host(value, &out->address, err);
    const struct jm_yaml *url = jm_yaml_get(value, "url"), *host = jm_yaml_get(value, "host");
    if (!url || value->count != 1 + (size_t)(host != NULL))
        return jm_fail(err, -EINVAL, "give NODE:PORT, a URL, or {url: URL, host: NODE}");
    int rc = read_url(url, &out->check.url, &out->address, err);
    return rc < 0 ? rc : move_to(host, &out->address, err);
}

static int read_upstreams(const struct jm_yaml *list, struct jm_probe_spec *spec, size_t *line,
                          struct jm_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < length_of(list); i++) {
        *line = item_of(list, i)->line;
        if (spec->upstream_count == UPSTREAMS_MAX)
            return jm_fail(err, -EINVAL, "more hosts and upstreams than the limit of %d",
                           UPSTREAMS_MAX);
        struct jm_upstream_spec *upstream = JM_ARRAY_PUSH(spec->upstreams, spec->upstream_count);
        if (!upstream)
            return -ENOMEM;
        upstream->check = blank;
        rc = read_upstream(item_of(list, i), upstream, err);
    }
    return rc;
}

static int read_severity(const struct jm_yaml *value, const char **out, struct jm_error *err)
{
    static const char *const levels[] = {"info", "warning", "critical"};
    for (size_t i = 0; value->text && i < JM_COUNT(levels); i++)
        if (strcmp(value->text, levels[i]) == 0)
            *out = levels[i];
    return *out ? 0 : jm_fail(err, -EINVAL, "give info, warning or critical");
}

static int read_member(const struct jm_yaml *value, struct jm_probe_spec *spec, size_t *line,
                       struct jm_error *err)
{
    struct jm_check_spec *check = &spec->check;
    const struct {
        const char *key, **text;
        double *seconds;
    } plain[] = {
        {"name", NULL, NULL},
        {"host", NULL, NULL},
        {"body", &check->body, NULL},
        {"contains", &check->contains, NULL},
        {"lacks", &check->lacks, NULL},
        {"tls-ca", &check->ca_file, NULL},
        {"interval", NULL, &check->interval_seconds},
        {"timeout", NULL, &check->timeout_seconds},
        {"slower-than", NULL, &check->limit_seconds},
    };
    char key[32];
    jm_copy_text(key, sizeof key, value->key);
    for (char *bar; (bar = strchr(key, '_'));)
        *bar = '-';
    for (size_t i = 0; i < JM_COUNT(plain); i++)
        if (strcmp(key, plain[i].key) == 0)
            return plain[i].seconds ? read_seconds(value, plain[i].seconds, err)
                                    : read_text(value, plain[i].text, err);
    if (strcmp(key, "url") == 0)
        return read_url(value, &check->url, &spec->address, err);
    if (strcmp(key, "command") == 0)
        return read_command(value, check, err);
    if (strcmp(key, "method") == 0)
        return read_method(value, check, err);
    if (strcmp(key, "headers") == 0)
        return read_headers(value, check, err);
    if (strcmp(key, "status") == 0)
        return read_status(value, check, err);
    if (strcmp(key, "severity") == 0)
        return read_severity(value, &spec->severity, err);
    if (strcmp(key, "hosts") == 0 || strcmp(key, "upstreams") == 0)
        return read_upstreams(value, spec, line, err);
    return jm_fail(err, -EINVAL,
                   "a probe has no such key; it has name, url, command, method, headers, body, "
                   "tls-ca, status, contains, lacks, slower-than, interval, timeout, severity, "
                   "host, hosts and upstreams");
}

static int read_map(struct jm_probe_spec *spec, size_t *line, struct jm_error *err)
{
    const struct jm_yaml *map = &spec->source, *host = jm_yaml_get(map, "host");
    for (size_t i = 0; i < map->count; i++) {
        struct jm_error why = {"no memory"};
        *line = map->items[i].line;
        int rc = read_member(&map->items[i], spec, line, &why);
        if (rc < 0)
            return jm_fail(err, rc, "%.64s: %.400s", map->items[i].key, why.message);
    }
    *line = map->line;
    const struct jm_check_spec *check = &spec->check;
    if (!check->url && !(check->argv && jm_yaml_get(map, "name")))
        return jm_fail(err, -EINVAL, "a probe needs a url, or a command and a name");
    if (check->argv && (check->status || check->method || check->headers || check->body))
        return jm_fail(err, -EINVAL, "a command has no status, method, headers or body");
    return move_to(host, &spec->address, err);
}

int jm_probe_spec_parse(const struct jm_yaml *value, struct jm_probe_spec *out, size_t *line,
                        struct jm_error *err)
{
    *out = (struct jm_probe_spec){.check = blank};
    *line = value->line;
    jm_error_set(err, "no memory for a probe");
    int rc = jm_yaml_copy(&out->source, value);
    if (rc == 0)
        rc = value->kind == JM_YAML_MAP ? read_map(out, line, err)
                                        : read_url(value, &out->check.url, &out->address, err);
    if (rc < 0)
        return rc;
    struct jm_buffer text = {0};
    if (out->check.url) {
        jm_add_public_url(&text, out->check.url);
        if (!(out->public_url = jm_buffer_take(&text)))
            return -ENOMEM;
    }
    const struct jm_yaml *name = jm_yaml_get(value, "name");
    if (name && strlen(name->text) > URL_BYTES_MAX)
        return jm_fail(err, -EINVAL, "the name is longer than the limit of %d bytes",
                       URL_BYTES_MAX);
    jm_add_utf8(&text, name ? name->text : out->public_url);
    for (size_t i = 0; i < out->upstream_count; i++) {
        out->upstreams[i].check.interval_seconds = out->check.interval_seconds;
        out->upstreams[i].check.timeout_seconds = out->check.timeout_seconds;
        out->upstreams[i].check.ca_file = out->check.ca_file;
    }
    return (out->name = jm_buffer_take(&text)) ? 0 : -ENOMEM;
}

void jm_probe_spec_free(struct jm_probe_spec *spec)
{
    for (size_t i = 0; i < spec->upstream_count; i++)
        free(spec->upstreams[i].check.url);
    free(spec->upstreams);
    free(spec->check.url);
    free(spec->check.argv);
    free(spec->check.headers);
    free(spec->public_url);
    free(spec->name);
    jm_yaml_free(&spec->source);
    *spec = (struct jm_probe_spec){0};
}
