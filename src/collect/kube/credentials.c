#include "collect/kube/credentials.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/plain_text.h"
#include "formats/yaml_tree.h"
#include "net/url.h"

#define FILE_BYTES_MAX ((size_t)16 << 20)
#define SPACES " \t\r\n"

void jm_kube_credentials_free(struct jm_kube_credentials *credentials)
{
    free(credentials->server);
    free(credentials->namespace);
    free(credentials->token);
    free(credentials->authorities);
    free(credentials->certificate);
    free(credentials->key);
    free(credentials->server_name);
    *credentials = (struct jm_kube_credentials){0};
}

static int keep_trimmed(const char *text, char **out, struct jm_error *err)
{
    text += strspn(text, SPACES);
    size_t size = strlen(text);
    while (size > 0 && strchr(SPACES, text[size - 1]))
        size--;
    free(*out);
    return (*out = strndup(text, size)) ? 0 : jm_fail(err, -ENOMEM, "no memory");
}

static int read_text(const char *path, struct jm_buffer *out, struct jm_error *err)
{
    struct jm_buffer bytes = {0};
    struct jm_error why;
    int rc = jm_read_file(path, FILE_BYTES_MAX, &bytes, err);
    if (rc >= 0 &&
        (rc = jm_plain_text(jm_buffer_text(&bytes), bytes.size, FILE_BYTES_MAX, out, &why)) < 0)
        jm_error_set(err, "%.300s: %.200s", path,
                     rc == -EBADMSG ? "this is not text" : why.message);
    jm_buffer_free(&bytes);
    return rc;
}

/* A relative `name` is in the first `dir_size` bytes of `dir`, which end with a slash. */
static int read_beside(const char *dir, size_t dir_size, const char *name, char **out,
                       struct jm_error *err)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%.*s%s", *name == '/' ? 0 : (int)dir_size, dir, name) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the path of %.100s is too long", name);
    struct jm_buffer text = {0};
    int rc = read_text(path, &text, err);
    if (rc >= 0 && (rc = keep_trimmed(jm_buffer_text(&text), out, err)) == 0 && !**out)
        rc = jm_fail(err, -ENODATA, "%.400s is empty", path);
    jm_buffer_free(&text);
    return rc;
}

struct reading {
    const char *path;
    struct jm_kube_credentials *out;
    struct jm_error *err;
};

#define FAIL_AT(reading, node, format, ...)                                                       \
    jm_fail((reading)->err, -EBADMSG, "%.200s: line %zu: " format, (reading)->path, (node)->line, \
            __VA_ARGS__)

static const struct jm_yaml *given(const struct jm_yaml *map, const char *key)
{
    const struct jm_yaml *value = jm_yaml_get(map, key);
    return value && value->kind == JM_YAML_TEXT && *value->text ? value : NULL;
}

/* As the `cluster` of the item of `clusters` with that name. */
static int find_entry(const struct reading *reading, const struct jm_yaml *config, const char *what,
                      const char *name, const struct jm_yaml **out)
{
    static const struct jm_yaml empty;
    char key[16];
    snprintf(key, sizeof key, "%ss", what);
    const struct jm_yaml *list = jm_yaml_get(config, key);
    for (size_t i = 0; list && i < list->count; i++) {
        const struct jm_yaml *own = given(&list->items[i], "name");
        if (own && strcmp(own->text, name) == 0) {
            *out = jm_yaml_get(&list->items[i], what) ? jm_yaml_get(&list->items[i], what) : &empty;
            return 0;
        }
    }
    return jm_fail(reading->err, -EBADMSG, "%.200s has no %s named '%.200s'", reading->path, what,
                   name);
}

static int decode(const char *text, char **out)
{
    struct jm_buffer packed = {0}, bytes = {0};
    for (; *text; text++)
        if (!strchr(SPACES, *text))
            jm_buffer_add_char(&packed, *text);
    bool ok = jm_base64_decode(jm_buffer_text(&packed), packed.size, &bytes);
    *out = jm_buffer_take(&bytes);
    jm_buffer_free(&packed);
    return ok && *out ? 0 : -EBADMSG;
}

static int read_named_file(const struct reading *reading, const struct jm_yaml *name, char **out)
{
    struct jm_error why;
    size_t dir_size = (size_t)(jm_base_name(reading->path) - reading->path);
    return read_beside(reading->path, dir_size, name->text, out, &why) < 0
               ? FAIL_AT(reading, name, "%.250s", why.message)
               : 0;
}

/* From KEY-data, or else from the file that KEY names. */
static int read_pem(const struct reading *reading, const struct jm_yaml *map, const char *key,
                    char **out)
{
    char data_key[64];
    snprintf(data_key, sizeof data_key, "%s-data", key);
    const struct jm_yaml *data = given(map, data_key), *file = given(map, key);
    if (data && decode(data->text, out) < 0)
        return FAIL_AT(reading, data, "%s is not base64", data_key);
    if (!data && file && read_named_file(reading, file, out) < 0)
        return -EBADMSG;
    const struct jm_yaml *source = data ? data : file;
    return source && *out && !strstr(*out, "-----BEGIN ")
               ? FAIL_AT(reading, source, "%s is not in PEM", source->key)
               : 0;
}

static int copy_given(const struct reading *reading, const struct jm_yaml *map, const char *key,
                      char **out)
{
    return given(map, key) ? keep_trimmed(given(map, key)->text, out, reading->err) : 0;
}

static int read_cluster(const struct reading *reading, const struct jm_yaml *cluster)
{
    const struct jm_yaml *server = given(cluster, "server"), *proxy = given(cluster, "proxy-url");
    const struct jm_yaml *insecure = given(cluster, "insecure-skip-tls-verify");
    if (!server)
        return FAIL_AT(reading, cluster, "%s", "the cluster has no server");
    if (insecure && strcasecmp(insecure->text, "false") != 0)
        return FAIL_AT(reading, insecure, "%s",
                       "jobmeter always verifies the server; replace insecure-skip-tls-verify "
                       "with certificate-authority");
    if (proxy)
        return FAIL_AT(reading, proxy, "%s", "jobmeter uses no proxy; remove proxy-url");
    struct jm_buffer url = {0};
    jm_buffer_printf(&url, "%s%s", strstr(server->text, "://") ? "" : "https://", server->text);
    while (url.size > 0 && url.data[url.size - 1] == '/')
        jm_buffer_truncate(&url, url.size - 1);
    struct jm_url parsed;
    struct jm_error why = {"no memory"};
    if (!(reading->out->server = jm_buffer_take(&url)) ||
        jm_url_parse(reading->out->server, &parsed, &why) < 0)
        return FAIL_AT(reading, server, "%.250s", why.message);
    int rc = copy_given(reading, cluster, "tls-server-name", &reading->out->server_name);
    return rc < 0 ? rc
                  : read_pem(reading, cluster, "certificate-authority", &reading->out->authorities);
}

static int read_user(const struct reading *reading, const struct jm_yaml *user)
{
    static const char *const foreign[] = {"exec", "auth-provider", "username", "as"};
    struct jm_kube_credentials *out = reading->out;
    int rc = given(user, "tokenFile")
                 ? read_named_file(reading, given(user, "tokenFile"), &out->token)
                 : copy_given(reading, user, "token", &out->token);
    if (rc < 0 || (rc = read_pem(reading, user, "client-certificate", &out->certificate)) < 0 ||
        (rc = read_pem(reading, user, "client-key", &out->key)) < 0)
        return rc;
    if (!out->certificate != !out->key)
        return FAIL_AT(reading, user, "%s", "give both client-certificate and client-key");
    for (size_t i = 0; i < JM_COUNT(foreign); i++) {
        const struct jm_yaml *way = jm_yaml_get(user, foreign[i]);
        bool is_needed = !(out->token || out->certificate) || strcmp(foreign[i], "as") == 0;
        if (way && way->kind != JM_YAML_NULL && is_needed)
            return FAIL_AT(reading, way,
                           "jobmeter cannot sign in with '%s'; give a token, a tokenFile or a "
                           "client certificate (see `kubectl create token`)",
                           foreign[i]);
    }
    return 0;
}

static int read_config(const struct reading *reading, const struct jm_yaml *config,
                       const char *name)
{
    const struct jm_yaml *context = NULL, *entry = NULL, *all = jm_yaml_get(config, "contexts");
    const struct jm_yaml *current = given(config, "current-context");
    if (!all || all->count == 0)
        return jm_fail(reading->err, -EBADMSG, "%.300s has no contexts; is it a kubeconfig?",
                       reading->path);
    if (!current && all->count == 1)
        current = given(&all->items[0], "name");
    if (!name && !current)
        return jm_fail(reading->err, -EBADMSG,
                       "%.300s has no current-context; choose one with --kubernetes-context",
                       reading->path);
    int rc = find_entry(reading, config, "context", name ? name : current->text, &context);
    if (rc < 0 || (rc = copy_given(reading, context, "namespace", &reading->out->namespace)) < 0)
        return rc;
    const struct jm_yaml *cluster = given(context, "cluster"), *user = given(context, "user");
    if ((rc = find_entry(reading, config, "cluster", cluster ? cluster->text : "", &entry)) < 0 ||
        (rc = read_cluster(reading, entry)) < 0 || !user ||
        (rc = find_entry(reading, config, "user", user->text, &entry)) < 0)
        return rc;
    return read_user(reading, entry);
}

int jm_kubeconfig_read(const char *path, const char *context, struct jm_kube_credentials *out,
                       struct jm_error *err)
{
    struct jm_buffer text = {0};
    struct jm_yaml config = {0};
    struct jm_error why;
    *out = (struct jm_kube_credentials){0};
    int rc = read_text(path, &text, err);
    if (rc >= 0 && (rc = jm_yaml_parse(jm_buffer_text(&text), text.size, &config, &why)) < 0)
        jm_error_set(err, "%.200s: %.300s", path, why.message);
    if (rc >= 0)
        rc = read_config(&(struct reading){path, out, err}, &config, context);
    jm_yaml_free(&config);
    jm_buffer_free(&text);
    return rc;
}

int jm_kube_account_read(const char *dir, const char *host, const char *port,
                         struct jm_kube_credentials *out, struct jm_error *err)
{
    *out = (struct jm_kube_credentials){0};
    if (!host || !*host)
        return jm_fail(err, -ENOENT,
                       "KUBERNETES_SERVICE_HOST is not set, so this is no pod; give --kubeconfig");
    struct jm_buffer url = {0};
    bool is_v6 = strchr(host, ':') != NULL;
    jm_buffer_printf(&url, "https://%s%s%s:%s", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
                     port && *port ? port : "443");
    if (!(out->server = jm_buffer_take(&url)))
        return jm_fail(err, -ENOMEM, "no memory");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/", dir);
    int rc = read_beside(folder, strlen(folder), "token", &out->token, err);
    if (rc == 0)
        rc = read_beside(folder, strlen(folder), "ca.crt", &out->authorities, err);
    if (rc == 0)
        read_beside(folder, strlen(folder), "namespace", &out->namespace, NULL);
    return rc;
}
