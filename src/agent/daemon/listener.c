#include "agent/daemon/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/kubernetes.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "loop/child.h"
#include "loop/log.h"
#include "net/serving.h"

#define MAX_FILE_SIZE (1 << 20)

struct jm_listener {
    struct jm_address address;
    char url[JM_ADDRESS_SIZE + 8];
    size_t max_connections;
    struct jm_server_policy policy;
    struct jm_buffer tls_certificate, tls_key;
    struct jm_server *server;
};

static int parse_listen(const char *text, struct jm_address *out, struct jm_error *err)
{
    if (strstr(text, "://"))
        return jm_fail(err, -EINVAL, "give HOST:PORT, not a URL");
    int rc = jm_address_parse(text, strlen(text), out, err);
    if (rc == 0 && out->port < 0)
        return jm_fail(err, -EINVAL, "give HOST:PORT, such as 127.0.0.1:1337");
    return rc;
}

static int check_listen(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    struct jm_address address;
    return parse_listen(value->text, &address, err);
}

static int check_anonymous(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    unsigned access = 0;
    if (jm_access_parse(value->text, strlen(value->text), &access) < 0)
        return jm_fail(err, -EINVAL, "it takes push, metrics or read");
    return 0;
}

static int check_host(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    struct jm_address address;
    return jm_address_parse(value->text, strlen(value->text), &address, err);
}

static const struct jm_setting settings[] = {
    {"listen", JM_SETTING_TEXT, "HOST:PORT", "127.0.0.1:1337", "where to serve HTTP", .fixed = true,
     .check = check_listen},
    {"token-file", JM_SETTING_TEXT, "FILE", .help = "the tokens that clients need, one a line"},
    {"anonymous", JM_SETTING_LIST, "WHAT", .help = "what needs no token: push, metrics or read",
     .check = check_anonymous},
    {"insecure", JM_SETTING_SWITCH, .help = "listen beyond loopback without a token"},
    {"allow-host", JM_SETTING_LIST, "NAME", .help = "another name for a daemon on loopback",
     .check = check_host},
    {"tls-cert", JM_SETTING_TEXT, "FILE", .help = "serve HTTPS with this certificate",
     .fixed = true},
    {"tls-key", JM_SETTING_TEXT, "FILE", .help = "the certificate's key", .fixed = true},
    {"max-body-size", JM_SETTING_BYTES, NULL, "64MiB", "the largest request, also once unzipped",
     .min = 1, .max = 1 << 30},
    {"max-buffered-size", JM_SETTING_BYTES, NULL, "256MiB",
     "memory for all large requests, and as much for replies", .min = 1, .max = 1e15},
    {"max-json-depth", JM_SETTING_COUNT, NULL, "64", "the deepest nesting of a JSON request",
     .min = 1, .max = 1000},
    {"max-connections", JM_SETTING_COUNT, NULL, "16384", "the most clients at once", .min = 1,
     .max = 1e6, .fixed = true},
    {"client-timeout", JM_SETTING_DURATION, NULL, "30s",
     "how long a client may stall a request or a reply", .min = 0.1, .max = 86400},
    {"idle-timeout", JM_SETTING_DURATION, NULL, "10m",
     "how long a connection is kept between requests", .min = 0.1, .max = 30 * 86400},
    {0},
};

static void free_policy(struct jm_server_policy *policy)
{
    jm_tokens_free(&policy->tokens);
    for (size_t i = 0; i < policy->site.host_count; i++)
        free(policy->site.hosts[i]);
    free(policy->site.hosts);
}

static int read_tokens(const char *path, struct jm_tokens *out, struct jm_error *err)
{
    struct jm_buffer text = {0};
    struct jm_error why;
    int rc = jm_read_file(path, MAX_FILE_SIZE, &text, &why);
    if (rc < 0)
        jm_error_set(err, "token-file: %s", why.message);
    else if ((rc = jm_tokens_parse(jm_buffer_text(&text), text.size, out, &why)) < 0)
        jm_error_set(err, "token-file: %s: %s", path, why.message);
    jm_buffer_free(&text);
    struct stat status;
    if (rc == 0 && stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        jm_log("every user may read the tokens in %s; chmod o-r it", path);
    return rc;
}

static int add_host(struct jm_site *site, const char *text, struct jm_error *err)
{
    struct jm_address address;
    if (jm_address_parse(text, strlen(text), &address, NULL) < 0)
        return 0;
    char **slot = JM_ARRAY_PUSH(site->hosts, site->host_count);
    if (!slot || !(*slot = strdup(address.host)))
        return jm_fail(err, -ENOMEM, "no memory for host names");
    return 0;
}

static int read_hosts(const struct jm_config *config, struct jm_site *site, struct jm_error *err)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    gethostname(own_name, sizeof own_name - 1);
    int rc = add_host(site, own_name, err);
    if (rc == 0)
        rc = add_host(site, jm_config_text(config, "listen"), err);
    const struct jm_yaml *allowed = jm_config_tree(config, "allow-host");
    for (size_t i = 0; i < allowed->count && rc == 0; i++)
        rc = add_host(site, allowed->items[i].text, err);
    return rc;
}

/* Free `out` in any case. */
static int read_policy(const struct jm_config *config, struct jm_server_policy *out,
                       struct jm_error *err)
{
    *out = (struct jm_server_policy){
        .max_body_size = (size_t)jm_config_number(config, "max-body-size"),
        .max_buffered_size = (size_t)jm_config_number(config, "max-buffered-size"),
        .max_json_depth = (int)jm_config_number(config, "max-json-depth"),
        .client_timeout_ns =
            (int64_t)(jm_config_number(config, "client-timeout") * JM_NS_PER_SECOND),
        .idle_timeout_ns = (int64_t)(jm_config_number(config, "idle-timeout") * JM_NS_PER_SECOND),
    };
    const struct jm_yaml *anonymous = jm_config_tree(config, "anonymous");
    for (size_t i = 0; i < anonymous->count; i++)
        jm_access_parse(anonymous->items[i].text, strlen(anonymous->items[i].text),
                        &out->anonymous);
    const char *path = jm_config_text(config, "token-file");
    int rc = path ? read_tokens(path, &out->tokens, err) : 0;
    return rc < 0 ? rc : read_hosts(config, &out->site, err);
}

static bool may_be_public(const struct jm_config *config)
{
    return jm_config_text(config, "token-file") || jm_config_switch(config, "insecure");
}

static int fail_public(const struct jm_config *config, struct jm_error *err)
{
    return jm_fail(err, -EINVAL,
                   "other machines can reach %s, so give --token-file FILE, or --insecure to let "
                   "anybody in",
                   jm_config_text(config, "listen"));
}

static int read_tls(const struct jm_config *config, struct jm_listener *listener,
                    struct jm_error *err)
{
    const char *certificate = jm_config_text(config, "tls-cert");
    const char *key = jm_config_text(config, "tls-key");
    if (!certificate != !key)
        return jm_fail(err, -EINVAL, "--tls-cert and --tls-key go together");
    if (!key)
        return 0;
    int rc = jm_read_file(certificate, MAX_FILE_SIZE, &listener->tls_certificate, err);
    return rc < 0 ? rc : jm_read_file(key, MAX_FILE_SIZE, &listener->tls_key, err);
}

/* Raises the limit on open files, and leaves a share of it to the rest of the daemon. */
static size_t connections_possible(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return wanted;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    size_t files = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    size_t kept = MIN(files / 2, files / 8 + JM_SPARE_CONNECTIONS);
    if (files - kept < wanted)
        jm_log("the limit of %zu open files (ulimit -Hn) allows only %zu connections", files,
               files - kept);
    return MIN(wanted, files - kept);
}

/* So whatever happens in the cluster after the daemon's first answer is counted. */
static bool is_starting(void *context)
{
    const struct jm_daemon *daemon = context;
    return daemon->kubernetes && jm_kubernetes_is_starting(daemon->kubernetes);
}

static int serve(struct jm_daemon *daemon, struct jm_listener *listener, struct jm_error *err)
{
    const struct jm_config *config = daemon->config;
    bool *loopback = &listener->policy.site.loopback, tls = jm_config_text(config, "tls-key");
    int fd = jm_address_listen(&listener->address, may_be_public(config), loopback, err);
    if (fd < 0)
        return fd == -EPERM && !may_be_public(config) && !*loopback ? fail_public(config, err) : fd;
    listener->max_connections =
        connections_possible((size_t)jm_config_number(config, "max-connections"));
    struct jm_server_spec spec = {
        .socket = fd,
        .routes = daemon->routes,
        .context = daemon,
        .policy = &listener->policy,
        .max_connections = listener->max_connections,
        .tls_certificate = tls ? jm_buffer_text(&listener->tls_certificate) : NULL,
        .tls_key = tls ? jm_buffer_text(&listener->tls_key) : NULL,
        .is_starting = is_starting,
    };
    char address[JM_ADDRESS_SIZE];
    jm_address_format(&listener->address, address);
    snprintf(listener->url, sizeof listener->url, "%s://%s", tls ? "https" : "http", address);
    return jm_server_create(daemon->loop, &spec, &listener->server, err);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_listener *listener = daemon->listener = calloc(1, sizeof *listener);
    if (!listener)
        return jm_fail(err, -ENOMEM, "no memory for the listener");
    int rc = parse_listen(jm_config_text(daemon->config, "listen"), &listener->address, err);
    if (rc == 0)
        rc = read_policy(daemon->config, &listener->policy, err);
    if (rc == 0)
        rc = read_tls(daemon->config, listener, err);
    if (rc == 0)
        rc = serve(daemon, listener, err);
    if (rc < 0)
        return rc;
    /* GnuTLS comes with libmicrohttpd, and most of it runs only while it loads. */
    jm_shed_code_pages();
    jm_log("listening on %s", listener->url);
    return 0;
}

static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_server_policy *running = &daemon->listener->policy, policy;
    if (!running->site.loopback && !may_be_public(daemon->config))
        return fail_public(daemon->config, err);
    int rc = read_policy(daemon->config, &policy, err);
    policy.site.loopback = running->site.loopback;
    free_policy(rc < 0 ? &policy : running);
    if (rc == 0)
        *running = policy;
    return rc;
}

static void tick(struct jm_daemon *daemon, double now)
{
    (void)now;
    jm_server_trim(daemon->listener->server);
}

static void describe_outcomes(const struct jm_server_counts *counts, struct jm_series_set *into)
{
    char key[128];
    for (int status = 0; status < JM_STATUS_COUNT; status++) {
        if (counts->replies[status] == 0 && status != 200)
            continue;
        snprintf(key, sizeof key, "jobmeter_daemon_http_requests_total{code=\"%d\"}", status);
        jm_describe(into, key, "HTTP requests answered, by status.",
                    (double)counts->replies[status]);
    }
    for (enum jm_limit limit = 0; limit < JM_LIMIT_COUNT; limit++) {
        snprintf(key, sizeof key, "jobmeter_daemon_http_refused_total{limit=\"%s\"}",
                 jm_limit_name(limit));
        jm_describe(into, key, "Requests and connections that went past a limit.",
                    (double)counts->refused[limit]);
    }
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    if (!daemon->listener || !daemon->listener->server)
        return;
    const struct jm_server_counts *counts = jm_server_counts(daemon->listener->server);
    describe_outcomes(counts, into);
    jm_describe(into, "jobmeter_daemon_http_connections", "Open connections.",
                (double)counts->connections);
    jm_describe(into, "jobmeter_daemon_http_max_connections", "The most connections at once.",
                (double)daemon->listener->max_connections);
    jm_describe(into, "jobmeter_daemon_http_accepted_connections_total", "Connections accepted.",
                (double)counts->accepted);
    jm_describe(into, "jobmeter_daemon_http_received_bytes_total", "Bytes of request bodies.",
                (double)counts->received_bytes);
    jm_describe(into, "jobmeter_daemon_http_buffered_bytes",
                "Memory held by requests and replies under way.",
                (double)(counts->body_bytes + counts->reply_bytes));
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_listener *listener = daemon->listener;
    if (!listener)
        return true;
    jm_server_destroy(listener->server);
    free_policy(&listener->policy);
    jm_buffer_free(&listener->tls_certificate);
    jm_buffer_free(&listener->tls_key);
    free(listener);
    daemon->listener = NULL;
    return true;
}

const struct jm_address *jm_listener_address(const struct jm_listener *listener)
{
    return &listener->address;
}

const char *jm_listener_url(const struct jm_listener *listener)
{
    return listener->url;
}

const char *jm_listener_token(const struct jm_listener *listener)
{
    return jm_tokens_full(&listener->policy.tokens);
}

const struct jm_service jm_service_listener = {
    .settings = settings,
    .start = start,
    .reload = reload,
    .tick = tick,
    .describe = describe,
    .stop = stop,
};
