#include "agent/daemon/tree/links.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "agent/daemon/listener.h"
#include "base/text.h"
#include "formats/json_scan.h"
#include "job/env.h"
#include "loop/log.h"

#define REPEAT_NS (600 * JM_NS_PER_SECOND)
#define QUIET_NS (5 * JM_NS_PER_SECOND)

struct post {
    struct jm_tree_links *links;
    struct jm_call_in_flight *flight; /* NULL if it could not start. */
    enum jm_tree_channel channel;
    uint64_t call;
    char to[JM_TREE_ADDRESS_MAX + 1];
    TAILQ_ENTRY(post) link;
};

/* The last failure that was logged. */
struct complaint {
    struct jm_error cause;
    int64_t time_ns;
};

struct jm_tree_links {
    struct jm_daemon *daemon;
    jm_tree_answered *answered;
    void *context;
    char given[JM_TREE_ADDRESS_MAX + 1], root[JM_TREE_ADDRESS_MAX + 1];
    char own[JM_TREE_ADDRESS_MAX + 1];
    bool any_host;
    TAILQ_HEAD(, post) posts;
    struct jm_watch *failure_timer;
    struct complaint of_join, of_batch;
    uint64_t sent_bytes, failures;
};

int jm_tree_address_parse(const char *text, char out[JM_TREE_ADDRESS_MAX + 1], struct jm_error *err)
{
    struct jm_url url;
    int rc = jm_url_parse(text, &url, err);
    if (rc < 0)
        return rc;
    if (url.userinfo || memchr(url.target, '?', url.target_length))
        return jm_fail(err, -EINVAL, "give a daemon's URL or HOST:PORT, with no user and no query");
    if (url.address.port < 0 && !strstr(text, "://"))
        url.address.port = JM_DEFAULT_PORT;
    else if (url.address.port < 0)
        url.address.port = url.tls ? 443 : 80;
    while (url.target_length > 0 && url.target[url.target_length - 1] == '/')
        url.target_length--;
    char address[JM_ADDRESS_SIZE];
    jm_address_format(&url.address, address);
    int length = snprintf(out, JM_TREE_ADDRESS_MAX + 1, "%s://%s%.*s", url.tls ? "https" : "http",
                          address, (int)url.target_length, url.target);
    if (length > JM_TREE_ADDRESS_MAX)
        return jm_fail(err, -EINVAL, "a URL has at most %d bytes here", JM_TREE_ADDRESS_MAX);
    return 0;
}

/* A node must not be led off TLS, nor to its own loopback by a root that is elsewhere. */
static bool may_use(const struct jm_tree_links *links, const char *address)
{
    struct jm_url given, url;
    return jm_url_parse(links->given, &given, NULL) == 0 &&
           jm_url_parse(address, &url, NULL) == 0 && (url.tls || !given.tls) &&
           (jm_host_is_loopback(given.address.host) || !jm_host_is_loopback(url.address.host));
}

static void find_own_address(struct jm_tree_links *links)
{
    const struct jm_daemon *daemon = links->daemon;
    const char *advertised = jm_config_text(daemon->config, "advertise");
    struct jm_address address = *jm_listener_address(daemon->listener);
    bool tls = jm_starts_with(jm_listener_url(daemon->listener), "https:");
    bool on_all = !*address.host || !strcmp(address.host, "0.0.0.0") || !strcmp(address.host, "::");
    if (on_all && gethostname(address.host, sizeof address.host - 1) < 0)
        return;
    char listened[JM_ADDRESS_SIZE], text[2 * JM_TREE_ADDRESS_MAX];
    jm_address_format(&address, listened);
    const char *scheme = advertised && strstr(advertised, "://") ? ""
                         : tls                                   ? "https://"
                                                                 : "http://";
    struct jm_address named;
    bool lacks_port = advertised &&
                      jm_address_parse(advertised, strlen(advertised), &named, NULL) == 0 &&
                      named.port < 0;
    snprintf(text, sizeof text, "%s%s%s", scheme, advertised ? advertised : listened,
             lacks_port ? strrchr(listened, ':') : "");
    if (jm_tree_address_parse(text, links->own, NULL) < 0 || !may_use(links, links->own))
        links->own[0] = '\0';
    /* A certificate has names, and seldom addresses. */
    links->any_host = *links->own && on_all && !advertised && !tls;
}

static void read_member(const struct jm_buffer *json, const char *name, char *to, size_t size)
{
    struct jm_json_scan scan = jm_json_scan_open(jm_buffer_text(json), json->size);
    for (struct jm_scanned key, value; jm_json_scan_next(&scan, &key, &value);)
        if (jm_scanned_is(&key, name) && value.type == JM_SCANNED_STRING)
            jm_scanned_copy(&value, to, size);
}

static void explain(const struct jm_response *response, struct jm_error *why)
{
    char said[300] = "it is not a jobmeter daemon that knows of trees";
    read_member(&response->body, "error", said, sizeof said);
    if (response->code < 0)
        *why = response->error;
    else if (response->status == 401 || response->status == 403)
        jm_error_set(why, "%d, %s; give this node the root's full token, by --token-file",
                     response->status, said);
    else
        jm_error_set(why, "%d, %s", response->status, said);
}

static void complain(struct jm_tree_links *links, const struct post *post,
                     const struct jm_error *why)
{
    bool is_join = post->channel == JM_TREE_JOIN;
    struct complaint *last = is_join ? &links->of_join : &links->of_batch;
    int64_t now_ns = jm_monotonic_ns();
    bool is_new = strcmp(last->cause.message, why->message) != 0;
    links->failures++;
    if (last->time_ns > 0 && now_ns - last->time_ns < (is_new ? QUIET_NS : REPEAT_NS))
        return;
    *last = (struct complaint){*why, now_ns};
    jm_log("cannot %s %s: %s; trying again", is_join ? "join" : "send to", post->to, why->message);
}

/* A member names the root. If that one fails, the member is asked again. */
static bool follow(struct jm_tree_links *links, const struct jm_response *response)
{
    char named[JM_TREE_ADDRESS_MAX + 1] = "", root[JM_TREE_ADDRESS_MAX + 1];
    bool asked_given = strcmp(links->root, links->given) == 0;
    if (response->status == JM_HTTP_MISDIRECTED && asked_given)
        read_member(&response->body, "root", named, sizeof named);
    bool follows = *named && jm_tree_address_parse(named, root, NULL) == 0 &&
                   may_use(links, root) && strcmp(root, links->given) != 0;
    jm_copy_text(links->root, sizeof links->root, follows ? root : links->given);
    if (follows)
        jm_log_rarely("%s is not the root; joining its root, %s", links->given, root);
    return follows;
}

static void on_response(void *context, struct jm_response *response)
{
    struct post *post = context;
    struct jm_tree_links *links = post->links;
    TAILQ_REMOVE(&links->posts, post, link);
    struct jm_error why = {0};
    bool is_answer = response->code == 0 && response->status == 200;
    bool is_followed = !is_answer && post->channel == JM_TREE_JOIN && follow(links, response);
    struct jm_span message = is_answer ? jm_span_of(&response->body) : (struct jm_span){"", 0};
    int rc = links->answered(links->context, post->call, message, &why);
    if (!is_answer)
        explain(response, &why);
    if (rc < 0 && !is_followed)
        complain(links, post, &why);
    else if (rc == 0)
        (post->channel == JM_TREE_JOIN ? &links->of_join : &links->of_batch)->cause.message[0] = 0;
    free(post);
}

static void fail_unstarted(void *context)
{
    struct jm_tree_links *links = context;
    struct post *post = TAILQ_FIRST(&links->posts);
    while (post && post->flight)
        post = TAILQ_NEXT(post, link);
    if (!post)
        return;
    struct jm_response response = {.code = -EINVAL};
    jm_error_set(&response.error, "%s",
                 may_use(links, post->to) ? "no memory"
                                          : "it lacks TLS, or is on another machine's loopback");
    jm_timer_set(links->failure_timer, 0);
    on_response(post, &response);
}

struct jm_fetch jm_tree_links_fetch(const struct jm_tree_links *links, const char *url)
{
    return (struct jm_fetch){
        .url = url,
        .token = jm_tree_links_token(links),
        .ca_file = jm_config_text(links->daemon->config, "tls-ca"),
        .timeout_ns = JM_TREE_TIMEOUT_NS,
        .max_bytes = JM_TREE_MESSAGE_MAX,
    };
}

void jm_tree_links_post(struct jm_tree_links *links, const char *address,
                        enum jm_tree_channel channel, struct jm_span message, uint64_t call)
{
    /* The core must get an answer, and cannot go on without one. */
    struct post *post = calloc(1, sizeof *post);
    if (!post) {
        jm_log("no memory to reach the tree; stopping");
        jm_loop_stop(links->daemon->loop);
        return;
    }
    *post = (struct post){.links = links, .channel = channel, .call = call};
    jm_copy_text(post->to, sizeof post->to, *address ? address : links->root);
    TAILQ_INSERT_TAIL(&links->posts, post, link);
    char url[JM_TREE_ADDRESS_MAX + 64];
    snprintf(url, sizeof url, "%s" JM_TREE_PATH "%s%s", post->to, jm_tree_channel_name(channel),
             channel == JM_TREE_JOIN && links->any_host ? "?" JM_TREE_ANY_HOST : "");
    struct jm_fetch fetch = jm_tree_links_fetch(links, url);
    fetch.method = "POST";
    fetch.headers = (const char *const[]){"Content-Type", JM_TREE_TYPE, NULL};
    fetch.body = message.data;
    fetch.body_size = message.size;
    if (message.size > 0 && may_use(links, post->to))
        post->flight = jm_http_start(links->daemon->client, &fetch, on_response, post);
    if (post->flight)
        links->sent_bytes += message.size;
    else
        jm_timer_set(links->failure_timer, 0);
}

struct jm_tree_links *jm_tree_links_create(struct jm_daemon *daemon, jm_tree_answered *answered,
                                           void *context)
{
    struct jm_tree_links *links = malloc(sizeof *links);
    if (!links)
        return NULL;
    *links = (struct jm_tree_links){.daemon = daemon, .answered = answered, .context = context};
    TAILQ_INIT(&links->posts);
    if (!(links->failure_timer = jm_watch_timer(daemon->loop, fail_unstarted, links))) {
        free(links);
        return NULL;
    }
    jm_tree_address_parse(jm_config_text(daemon->config, "join"), links->given, NULL);
    memcpy(links->root, links->given, sizeof links->root);
    find_own_address(links);
    return links;
}

void jm_tree_links_destroy(struct jm_tree_links *links)
{
    if (!links)
        return;
    for (struct post *post = TAILQ_FIRST(&links->posts), *next; post; post = next) {
        next = TAILQ_NEXT(post, link);
        jm_http_cancel(post->flight);
        free(post);
    }
    jm_watch_destroy(links->failure_timer);
    free(links);
}

const char *jm_tree_links_root(const struct jm_tree_links *links)
{
    return links->root;
}

const char *jm_tree_links_own_address(const struct jm_tree_links *links)
{
    return links->own;
}

const char *jm_tree_links_token(const struct jm_tree_links *links)
{
    const char *token = jm_listener_token(links->daemon->listener);
    return token ? token : jm_env_text(environ, "JOBMETER_TOKEN");
}

void jm_tree_links_describe(const struct jm_tree_links *links, struct jm_series_set *into)
{
    jm_describe(into, "jobmeter_daemon_tree_sent_bytes_total", "Bytes of messages sent up the tree",
                (double)links->sent_bytes);
    jm_describe(into, "jobmeter_daemon_tree_send_failures_total", "Messages that got no answer",
                (double)links->failures);
}
