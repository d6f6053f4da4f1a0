#include "agent/daemon/tree/uplink.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/outbox.h"
#include "agent/daemon/tree/links.h"
#include "agent/daemon/tree/node_notes.h"
#include "base/array.h"
#include "base/text.h"
#include "loop/log.h"
#include "net/tokens.h"
#include "tree/member.h"
#include "tree/topology.h"

struct jm_uplink {
    struct jm_tree *tree;
    struct jm_tree_member *member;
    struct jm_tree_links *links;
    struct jm_watch *timer;
    size_t *senders, sender_count; /* The feeds, by index, whose notes are under way. */
    char logged_parent[JM_TREE_NAME_MAX + 1];
    int64_t logged_ns;
    uint64_t noted_joins;
};

static void advance(void *context)
{
    struct jm_uplink *uplink = context;
    jm_tree_wake_at(uplink->timer, jm_tree_member_advance(uplink->member, jm_monotonic_ns()));
}

static void post(void *context, const char *address, enum jm_tree_channel channel,
                 struct jm_span message, uint64_t call)
{
    jm_tree_links_post(((struct jm_uplink *)context)->links, address, channel, message, call);
}

static void shift(void *context, int64_t delay_ns)
{
    jm_daemon_shift_ticks(((struct jm_uplink *)context)->tree->daemon, delay_ns);
}

/* A parent is told of once the root has answered through it, and again after a break. */
static void note_parent(struct jm_uplink *uplink, int64_t now_ns)
{
    struct jm_tree_member_state state = jm_tree_member_state(uplink->member);
    if (!state.parent || state.acknowledged_ns != now_ns || state.joins == uplink->noted_joins)
        return;
    uplink->noted_joins = state.joins;
    if (strcmp(state.parent, uplink->logged_parent) == 0 &&
        now_ns - uplink->logged_ns < JM_TREE_SILENCE_NS)
        return;
    jm_copy_text(uplink->logged_parent, sizeof uplink->logged_parent, state.parent);
    uplink->logged_ns = now_ns;
    jm_log("in the tree of %s, under %s", jm_uplink_root(uplink), state.parent);
}

static int answered(void *context, uint64_t call, struct jm_span message, struct jm_error *err)
{
    struct jm_uplink *uplink = context;
    int64_t now_ns = jm_monotonic_ns();
    uint64_t joins = uplink->noted_joins;
    int rc = jm_tree_member_answered(uplink->member, now_ns, call, message, err);
    note_parent(uplink, now_ns);
    if (joins != uplink->noted_joins)
        jm_node_notes_hurry(uplink->tree->node_notes);
    advance(uplink);
    return rc;
}

static void notes_done(void *context, bool stored)
{
    struct jm_uplink *uplink = context;
    for (size_t i = 0; i < uplink->sender_count; i++) {
        const struct jm_note_feed *feed = uplink->tree->feeds[uplink->senders[i]];
        if (feed->filled)
            feed->filled(feed->context, stored);
    }
    uplink->sender_count = 0;
}

static void send_notes(struct jm_uplink *uplink, int64_t now_ns)
{
    const struct jm_tree *tree = uplink->tree;
    struct jm_buffer notes = {0};
    for (size_t i = 0; i < tree->feed_count && notes.size < JM_TREE_PAYLOAD_MAX; i++) {
        const struct jm_note_feed *feed = tree->feeds[i];
        size_t before = notes.size;
        size_t *sender = JM_ARRAY_PUSH(uplink->senders, uplink->sender_count);
        if (!sender)
            break;
        *sender = i;
        if (feed->fill)
            feed->fill(feed->context, &notes, JM_TREE_PAYLOAD_MAX - before);
        uplink->sender_count -= notes.size == before && !notes.failed;
    }
    if (uplink->sender_count > 0 &&
        (notes.failed || jm_tree_member_send_notes(uplink->member, now_ns, jm_span_of(&notes)) < 0))
        notes_done(uplink, false);
    jm_buffer_free(&notes);
}

void jm_uplink_tick(struct jm_uplink *uplink)
{
    int64_t now_ns = jm_monotonic_ns();
    jm_outbox_collect(uplink->tree->daemon->outbox);
    if (uplink->sender_count == 0 && jm_uplink_parent(uplink))
        send_notes(uplink, now_ns);
    jm_tree_member_tick(uplink->member, now_ns);
    advance(uplink);
}

/* A node with a token for the root and none of its own must not lend that token to anybody. */
static bool is_trusted(const struct jm_uplink *uplink, const struct jm_request *request)
{
    const char *text = jm_tree_links_token(uplink->links);
    if (!text || jm_request_has_token(request))
        return true;
    struct jm_token token = {(char *)text, strlen(text), JM_ACCESS_ALL};
    return jm_tokens_grant(&(struct jm_tokens){&token, 1},
                           jm_request_header(request, "Authorization")) != 0;
}

int jm_uplink_receive(struct jm_uplink *uplink, enum jm_tree_channel channel,
                      struct jm_span message, struct jm_request *request, struct jm_error *err)
{
    if (!is_trusted(uplink, request))
        return jm_fail(err, -EACCES, "this needs the tree's token");
    int rc =
        jm_tree_member_receive(uplink->member, jm_monotonic_ns(), channel, message, request, err);
    advance(uplink);
    return rc;
}

struct jm_uplink *jm_uplink_create(struct jm_tree *tree)
{
    struct jm_daemon *daemon = tree->daemon;
    struct jm_uplink *uplink = calloc(1, sizeof *uplink);
    if (!uplink)
        return NULL;
    uplink->tree = tree;
    struct jm_tree_member_hooks hooks = {post, jm_tree_reply, notes_done, shift, uplink};
    if ((uplink->timer = jm_watch_timer(daemon->loop, advance, uplink)) &&
        (uplink->links = jm_tree_links_create(daemon, answered, uplink)) &&
        jm_tree_member_create(daemon->name, jm_tree_links_own_address(uplink->links),
                              llround(daemon->period_seconds * 1e9),
                              jm_outbox_origin(daemon->outbox), hooks, &uplink->member) == 0)
        return uplink;
    jm_uplink_destroy(uplink);
    return NULL;
}

void jm_uplink_destroy(struct jm_uplink *uplink)
{
    if (!uplink)
        return;
    jm_tree_member_destroy(uplink->member);
    jm_tree_links_destroy(uplink->links);
    jm_watch_destroy(uplink->timer);
    free(uplink->senders);
    free(uplink);
}

bool jm_uplink_is_delivering(const struct jm_uplink *uplink)
{
    struct jm_tree_member_state state = jm_tree_member_state(uplink->member);
    struct jm_origin_state origin = jm_origin_state(jm_outbox_origin(uplink->tree->daemon->outbox));
    return state.parent && state.acknowledged_ns > 0 &&
           (origin.waiting_jobs > 0 || origin.parcel_bytes > 0 || uplink->sender_count > 0);
}

const char *jm_uplink_root(const struct jm_uplink *uplink)
{
    return jm_tree_links_root(uplink->links);
}

const char *jm_uplink_parent(const struct jm_uplink *uplink)
{
    return jm_tree_member_state(uplink->member).parent;
}

const struct jm_tree_links *jm_uplink_links(const struct jm_uplink *uplink)
{
    return uplink->links;
}

void jm_uplink_describe(const struct jm_uplink *uplink, struct jm_series_set *into)
{
    struct jm_tree_member_state state = jm_tree_member_state(uplink->member);
    jm_describe(into, "jobmeter_daemon_tree_joined", "1 while this node has a parent",
                state.parent != NULL);
    jm_describe(into, "jobmeter_daemon_tree_joins_total", "Times that it asked for a parent",
                (double)state.joins);
    jm_describe(into, "jobmeter_daemon_tree_root_silence_seconds",
                "Time since the root last answered this node",
                state.acknowledged_ns ? (double)(jm_monotonic_ns() - state.acknowledged_ns) / 1e9
                                      : NAN);
    jm_tree_links_describe(uplink->links, into);
}
