#include "tree/member.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "tree/combiner.h"

#define JOIN_REST_MIN_NS (100 * JM_NS_PER_MS)
#define JOIN_REST_MAX_NS (2 * JM_NS_PER_SECOND)

/* A call is a flight with its channel in the lowest bits. */
#define CHANNEL_BITS 2

struct lane {
    struct jm_tree_member *member;
    struct jm_combiner *combiner;
    uint64_t last_flight;
    uint64_t last_old_flight; /* Those up to this went to an earlier parent. */
    bool busy; /* The node's own batch is in the combiner, with the lane as its asker. */
};

struct jm_tree_member {
    struct jm_tree_member_hooks hooks;
    struct jm_origin *origin;
    struct lane lanes[JM_TREE_BATCH_CHANNELS];
    int64_t period_ns, now_ns, tick_ns;
    bool parcel_due;
    bool doubts_root; /* Since it last joined, no root has said what it holds of this node. */
    uint64_t sent_sequence;
    int64_t acknowledged_ns;

    bool has_parent, wants_parent, joining;
    int64_t join_ns, join_rest_ns;
    uint64_t joins;
    char name[JM_TREE_NAME_MAX + 1], address[JM_TREE_ADDRESS_MAX + 1];
    char parent[JM_TREE_NAME_MAX + 1], parent_address[JM_TREE_ADDRESS_MAX + 1];
};

static void send_batch(void *context, uint64_t flight, const struct jm_batch *batch)
{
    struct lane *lane = context;
    struct jm_tree_member *member = lane->member;
    enum jm_tree_channel channel = (enum jm_tree_channel)(lane - member->lanes);
    struct jm_buffer message = {0};
    struct jm_batch signed_batch = *batch;
    signed_batch.sender = jm_origin_state(member->origin).id;
    jm_batch_encode(&signed_batch, &message);
    lane->last_flight = flight;
    member->hooks.post(member->hooks.context, member->parent_address, channel,
                       jm_message_of(&message), flight << CHANNEL_BITS | channel);
    jm_buffer_free(&message);
}

static void take_own_verdict(struct jm_tree_member *member, const struct jm_verdict *verdict)
{
    struct jm_wire refused = jm_wire_open(verdict->refused);
    struct jm_stamp held = {.sequence = member->sent_sequence};
    if (verdict->outcome == JM_BATCH_UNKNOWN)
        return;
    member->acknowledged_ns = member->now_ns;
    member->wants_parent |= verdict->misplaced.size > 0;
    if (member->sent_sequence == 0 ||
        (verdict->outcome == JM_BATCH_REFUSED && !jm_stamp_next(&refused, &held)) ||
        held.sequence == JM_ASKING_SEQUENCE)
        return;
    member->doubts_root = false;
    jm_origin_settle(member->origin, held.sequence);
    /* What has piled up behind a repeated parcel need not wait for a tick as well. */
    member->parcel_due |=
        verdict->outcome == JM_BATCH_REFUSED && jm_origin_state(member->origin).parcel_bytes == 0;
}

static void answer_batch(void *context, void *asker, const struct jm_verdict *verdict)
{
    struct lane *lane = context;
    struct jm_tree_member *member = lane->member;
    if (asker == lane) {
        lane->busy = false;
        if (lane == &member->lanes[JM_TREE_SUMS])
            take_own_verdict(member, verdict);
        else
            member->hooks.notes_done(member->hooks.context, verdict->outcome == JM_BATCH_APPLIED);
        return;
    }
    struct jm_buffer message = {0};
    jm_verdict_encode(verdict, member->now_ns - member->tick_ns, member->period_ns, &message);
    member->hooks.reply(member->hooks.context, asker, jm_message_of(&message));
    jm_buffer_free(&message);
}

int jm_tree_member_create(const char *name, const char *address, int64_t period_ns,
                          struct jm_origin *origin, struct jm_tree_member_hooks hooks,
                          struct jm_tree_member **out)
{
    struct jm_tree_member *member = malloc(sizeof *member);
    if (!member)
        return -ENOMEM;
    *member = (struct jm_tree_member){
        .hooks = hooks, .origin = origin, .period_ns = period_ns, .wants_parent = true};
    jm_copy_text(member->name, sizeof member->name, name);
    jm_copy_text(member->address, sizeof member->address, address);
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++) {
        struct lane *lane = &member->lanes[i];
        lane->member = member;
        struct jm_combiner_hooks combiner_hooks = {send_batch, answer_batch, lane};
        if (jm_combiner_create((enum jm_tree_channel)i, period_ns, combiner_hooks,
                               &lane->combiner) < 0) {
            jm_tree_member_destroy(member);
            return -ENOMEM;
        }
    }
    *out = member;
    return 0;
}

void jm_tree_member_destroy(struct jm_tree_member *member)
{
    for (int i = 0; member && i < JM_TREE_BATCH_CHANNELS; i++)
        jm_combiner_destroy(member->lanes[i].combiner);
    free(member);
}

static int submit_own(struct lane *lane, struct jm_stamp stamp, struct jm_span payload)
{
    struct jm_buffer stamps = {0};
    jm_stamp_put(&stamps, stamp);
    struct jm_batch batch = {.stamps = jm_span_of(&stamps), .payload = payload};
    int rc = stamps.failed
                 ? -ENOMEM
                 : jm_combiner_take(lane->combiner, lane->member->now_ns, &batch, lane, NULL);
    lane->busy = rc == 0;
    jm_buffer_free(&stamps);
    return rc;
}

void jm_tree_member_tick(struct jm_tree_member *member, int64_t now_ns)
{
    member->tick_ns = now_ns;
    member->parcel_due = true;
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++) {
        jm_combiner_hurry(member->lanes[i].combiner);
        jm_combiner_expect_tick(member->lanes[i].combiner, now_ns + member->period_ns);
    }
}

int jm_tree_member_send_notes(struct jm_tree_member *member, int64_t now_ns, struct jm_span notes)
{
    struct lane *lane = &member->lanes[JM_TREE_NOTES];
    member->now_ns = now_ns;
    if (lane->busy || notes.size > JM_TREE_PAYLOAD_MAX)
        return lane->busy ? -EBUSY : -E2BIG;
    return submit_own(lane, (struct jm_stamp){jm_origin_state(member->origin).id, 0}, notes);
}

static void join(struct jm_tree_member *member)
{
    struct jm_join request = {jm_origin_state(member->origin).id, member->name, member->address,
                              member->has_parent ? "" : member->parent, member->period_ns};
    struct jm_buffer message = {0};
    jm_join_encode(&request, &message);
    member->joining = true;
    member->joins++;
    member->hooks.post(member->hooks.context, "", JM_TREE_JOIN, jm_message_of(&message),
                       JM_TREE_JOIN);
    jm_buffer_free(&message);
}

int64_t jm_tree_member_advance(struct jm_tree_member *member, int64_t now_ns)
{
    struct lane *sums = &member->lanes[JM_TREE_SUMS];
    member->now_ns = now_ns;
    if (member->parcel_due && !sums->busy && member->has_parent) {
        struct jm_span payload;
        struct jm_stamp stamp = jm_origin_parcel(member->origin, &payload);
        if (stamp.sequence == 0 && member->doubts_root &&
            jm_origin_state(member->origin).sequence > 0)
            stamp.sequence = JM_ASKING_SEQUENCE;
        member->sent_sequence = stamp.sequence;
        member->parcel_due = false;
        submit_own(sums, stamp, payload);
        jm_combiner_hurry(sums->combiner);
    }
    int64_t next_ns = INT64_MAX;
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++) {
        int64_t due_ns = jm_combiner_advance(member->lanes[i].combiner, now_ns, member->has_parent);
        next_ns = due_ns < next_ns ? due_ns : next_ns;
    }
    if (member->wants_parent && !member->joining && now_ns >= member->join_ns)
        join(member);
    else if (member->wants_parent && !member->joining && member->join_ns < next_ns)
        next_ns = member->join_ns;
    return member->parcel_due && !sums->busy && member->has_parent ? now_ns : next_ns;
}

int jm_tree_member_receive(struct jm_tree_member *member, int64_t now_ns,
                           enum jm_tree_channel channel, struct jm_span message, void *asker,
                           struct jm_error *err)
{
    if (channel == JM_TREE_JOIN)
        return jm_fail(err, -EINVAL, "%s is not the root of its tree", member->name);
    return jm_combiner_receive(member->lanes[channel].combiner, now_ns, message, asker, err);
}

static int take_placement(struct jm_tree_member *member, struct jm_span message,
                          struct jm_error *err)
{
    /* Each join puts off the next for longer, until a parent answers; and nodes spread out. */
    int64_t rest_ns =
        member->join_rest_ns < JOIN_REST_MIN_NS ? JOIN_REST_MIN_NS : member->join_rest_ns;
    uint64_t jitter = jm_hash_text(member->name, member->joins) % (uint64_t)(rest_ns / 2);
    member->join_ns = member->now_ns + rest_ns - (int64_t)jitter;
    member->join_rest_ns = rest_ns < JOIN_REST_MAX_NS / 2 ? 2 * rest_ns : JOIN_REST_MAX_NS;
    member->joining = false;

    struct jm_placement placement;
    int rc = jm_placement_decode(message, &placement, err);
    if (rc < 0)
        return rc;
    jm_copy_text(member->parent, sizeof member->parent, placement.parent);
    jm_copy_text(member->parent_address, sizeof member->parent_address, placement.address);
    member->parcel_due |= !member->has_parent;
    member->has_parent = member->doubts_root = true;
    member->wants_parent = false;
    for (int i = 0; i < JM_TREE_BATCH_CHANNELS; i++)
        member->lanes[i].last_old_flight = member->lanes[i].last_flight;
    return 0;
}

/* Ticking just before the parent makes one batch of a whole subtree, with little waiting. */
static void fall_into_step(struct jm_tree_member *member, const struct jm_verdict *verdict)
{
    int64_t period_ns = member->period_ns, slack_ns = jm_tree_lead_ns(period_ns) / 2;
    int64_t apart_ns = (member->now_ns + verdict->next_ns - member->tick_ns) % period_ns;
    if (verdict->period_ns == period_ns && apart_ns > slack_ns && apart_ns < period_ns - slack_ns) {
        member->tick_ns = member->now_ns + verdict->next_ns - period_ns;
        member->hooks.shift(member->hooks.context, verdict->next_ns);
    }
}

int jm_tree_member_answered(struct jm_tree_member *member, int64_t now_ns, uint64_t call,
                            struct jm_span message, struct jm_error *err)
{
    uint64_t channel = call & ((1U << CHANNEL_BITS) - 1), flight = call >> CHANNEL_BITS;
    member->now_ns = now_ns;
    if (channel >= JM_TREE_BATCH_CHANNELS)
        return take_placement(member, message, err);
    struct lane *lane = &member->lanes[channel];
    bool from_parent = flight > lane->last_old_flight;
    struct jm_verdict verdict;
    int rc = jm_verdict_decode(message, &verdict, err);
    if (rc < 0) {
        member->has_parent &= !from_parent;
        member->wants_parent |= from_parent;
        jm_combiner_retry(lane->combiner, flight);
        return rc;
    }
    if (from_parent && channel == JM_TREE_SUMS) {
        member->join_rest_ns = verdict.outcome == JM_BATCH_UNKNOWN ? member->join_rest_ns : 0;
        fall_into_step(member, &verdict);
    }
    jm_combiner_settle(lane->combiner, flight, &verdict);
    return 0;
}

struct jm_tree_member_state jm_tree_member_state(const struct jm_tree_member *member)
{
    return (struct jm_tree_member_state){member->has_parent ? member->parent : NULL,
                                         member->parent_address, member->acknowledged_ns,
                                         member->joins};
}
