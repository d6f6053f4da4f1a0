/* Other daemons' posts: who may send them, and which side of the tree takes them. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/daemon/listener.h"
#include "agent/daemon/tree/hub.h"
#include "agent/daemon/tree/links.h"
#include "agent/daemon/tree/uplink.h"
#include "formats/json.h"
#include "loop/log.h"

static int status_of(int code)
{
    switch (code) {
    case -EBADMSG:
    case -ENOTSUP:
    case -EINVAL:
        return 400;
    case -EACCES:
        return 401;
    case -EPERM:
        return 403;
    case -EEXIST:
    case -ENOTCONN:
    case -ELOOP:
        return 409;
    case -E2BIG:
        return 413;
    case -EDQUOT:
        return 429;
    default:
        return 503;
    }
}

static void name_the_root(const struct jm_tree *tree, struct jm_request *request)
{
    const char *root = jm_uplink_root(tree->uplink);
    struct jm_error why;
    jm_error_set(&why, "%s is not a root: it has --join %s", tree->daemon->name, root);
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "error", why.message);
    jm_json_put_text(value, "root", root);
    jm_reply_json(request, JM_HTTP_MISDIRECTED, value);
}

/* Others are sent to this address with the token, so it is checked like a setting. */
static int settle_address(const struct jm_tree *tree, const struct jm_request *request,
                          const char *given, char out[JM_TREE_ADDRESS_MAX + 1],
                          struct jm_error *err)
{
    struct jm_url url;
    int rc = *given ? jm_tree_address_parse(given, out, err) : 0;
    if (rc < 0 || !jm_request_query(request, JM_TREE_ANY_HOST) ||
        jm_url_parse(out, &url, NULL) < 0 || url.tls ||
        !jm_request_peer_host(request, url.address.host, sizeof url.address.host))
        return rc;
    if (jm_host_is_loopback(url.address.host) &&
        !jm_host_is_loopback(jm_listener_address(tree->daemon->listener)->host))
        return 0;
    char address[JM_ADDRESS_SIZE];
    jm_address_format(&url.address, address);
    snprintf(out, JM_TREE_ADDRESS_MAX + 1, "http://%s", address);
    return 0;
}

static int take_join(struct jm_tree *tree, struct jm_span message, struct jm_request *request,
                     struct jm_error *err)
{
    struct jm_join join;
    char address[JM_TREE_ADDRESS_MAX + 1] = "";
    int rc = jm_join_decode(message, &join, err);
    if (rc < 0 || (rc = settle_address(tree, request, join.address, address, err)) < 0)
        return rc;
    if (jm_tree_become_root(tree, err) < 0)
        return -EIO;
    struct jm_buffer settled = {0};
    join.address = address;
    jm_join_encode(&join, &settled);
    rc = settled.failed
             ? jm_fail(err, -ENOMEM, "no memory")
             : jm_hub_receive(tree->hub, JM_TREE_JOIN, jm_span_of(&settled), request, err);
    jm_buffer_free(&settled);
    return rc;
}

static int take(struct jm_tree *tree, enum jm_tree_channel channel, struct jm_request *request,
                struct jm_error *err)
{
    struct jm_span message = {request->body_size ? request->body : "", request->body_size};
    uid_t user;
    /* A node speaks for every job, and so for every user. */
    if (jm_request_local_user(request, &user) && user != 0 && user != geteuid())
        return jm_fail(err, -EPERM, "another user's daemon needs a token to join this one");
    if (tree->stopping || (jm_tree_is_member(tree) && !tree->uplink))
        return jm_fail(err, -EBUSY, "this daemon is starting or stopping");
    if (tree->uplink && channel == JM_TREE_JOIN) {
        name_the_root(tree, request);
        return 0;
    }
    if (tree->uplink)
        return jm_uplink_receive(tree->uplink, channel, message, request, err);
    if (channel == JM_TREE_JOIN)
        return take_join(tree, message, request, err);
    if (tree->roll)
        return jm_hub_receive(tree->hub, channel, message, request, err);
    int rc = jm_batch_decode(channel, message, &(struct jm_batch){0}, err);
    return rc < 0 ? rc : jm_fail(err, -ENOTCONN, "%s has no tree; join first", tree->daemon->name);
}

void jm_tree_receive(struct jm_tree *tree, enum jm_tree_channel channel, struct jm_request *request)
{
    struct jm_error err;
    tree->received[channel]++;
    tree->received_bytes += request->body_size;
    int rc = take(tree, channel, request, &err);
    if (rc == 0)
        return;
    tree->refused++;
    jm_log_rarely("refused another node's message: %s", err.message);
    jm_reply_error(request, status_of(rc), "%s", err.message);
}
