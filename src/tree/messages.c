#include "tree/messages.h"

#include <errno.h>
#include <string.h>

#include "tree/sums.h"

#define VERSION 1
#define HEADER_SIZE 4
#define PERIOD_MAX_NS (86400 * JM_NS_PER_SECOND)

static void put_header(struct jm_buffer *out, char letter)
{
    jm_buffer_append(out, (char[]){'J', 'T', VERSION, letter}, HEADER_SIZE);
}

static int open_message(struct jm_span message, char letter, struct jm_wire *wire,
                        struct jm_error *err)
{
    if (message.size > JM_TREE_MESSAGE_MAX)
        return jm_fail(err, -E2BIG, "a tree message has at most %zu bytes", JM_TREE_MESSAGE_MAX);
    if (message.size < HEADER_SIZE || memcmp(message.data, "JT", 2) != 0)
        return jm_fail(err, -EBADMSG, "this is no message of jobmeter's tree");
    if (message.data[2] != VERSION)
        return jm_fail(err, -ENOTSUP, "a tree message has version %d, but this jobmeter reads %d",
                       (unsigned char)message.data[2], VERSION);
    *wire = jm_wire_open((struct jm_span){message.data + HEADER_SIZE, message.size - HEADER_SIZE});
    wire->failed = message.data[3] != letter;
    return 0;
}

/* Bytes after the known members are for later versions to use. */
static int close_message(const struct jm_wire *wire, const char *what, struct jm_error *err)
{
    return wire->failed ? jm_fail(err, -EBADMSG, "the tree's %s is damaged", what) : 0;
}

void jm_stamp_put(struct jm_buffer *stamps, struct jm_stamp stamp)
{
    jm_wire_put_count(stamps, stamp.origin);
    jm_wire_put_count(stamps, stamp.sequence);
}

bool jm_stamp_next(struct jm_wire *stamps, struct jm_stamp *out)
{
    if (!jm_wire_has_more(stamps))
        return false;
    out->origin = jm_wire_count(stamps);
    out->sequence = jm_wire_count(stamps);
    return !stamps->failed;
}

/* `*numbered` is set if any has a sequence. */
static struct jm_span read_stamps(struct jm_wire *wire, bool *numbered)
{
    struct jm_span span = jm_wire_span(wire);
    struct jm_wire stamps = jm_wire_open(span);
    for (struct jm_stamp stamp; jm_stamp_next(&stamps, &stamp);)
        *numbered |= stamp.sequence > 0;
    wire->failed |= stamps.failed;
    return span;
}

static int64_t read_period(struct jm_wire *wire)
{
    uint64_t ns = jm_wire_count(wire);
    wire->failed |= ns > (uint64_t)PERIOD_MAX_NS;
    return wire->failed ? 0 : (int64_t)ns;
}

void jm_batch_encode(const struct jm_batch *batch, struct jm_buffer *out)
{
    put_header(out, 'B');
    jm_wire_put_count(out, batch->hops);
    jm_wire_put_span(out, batch->stamps);
    jm_wire_put_span(out, batch->payload);
    jm_wire_put_count(out, batch->sender);
}

int jm_batch_decode(enum jm_tree_channel channel, struct jm_span message, struct jm_batch *out,
                    struct jm_error *err)
{
    struct jm_wire wire;
    int rc = open_message(message, 'B', &wire, err);
    if (rc < 0)
        return rc;
    bool numbered = false;
    out->hops = jm_wire_count(&wire);
    out->stamps = read_stamps(&wire, &numbered);
    out->payload = jm_wire_span(&wire);
    out->sender = jm_wire_has_more(&wire) ? jm_wire_count(&wire) : 0;
    if (channel == JM_TREE_NOTES) {
        struct jm_wire notes = jm_wire_open(out->payload);
        while (jm_wire_has_more(&notes))
            jm_wire_span(&notes);
        wire.failed |= notes.failed;
    } else if ((rc = jm_sums_read(out->payload, NULL, NULL)) == -ENOMEM) {
        return jm_fail(err, rc, "no memory for a batch");
    } else {
        wire.failed |= rc < 0 || (out->payload.size > 0 && !numbered);
    }
    return close_message(&wire, "batch", err);
}

void jm_verdict_encode(const struct jm_verdict *verdict, int64_t since_tick_ns, int64_t period_ns,
                       struct jm_buffer *out)
{
    int64_t next_ns = -(since_tick_ns + jm_tree_lead_ns(period_ns)) % period_ns;
    put_header(out, 'V');
    jm_wire_put_count(out, verdict->outcome);
    jm_wire_put_span(out, verdict->refused);
    jm_wire_put_span(out, verdict->misplaced);
    jm_wire_put_count(out, (uint64_t)period_ns);
    jm_wire_put_count(out, (uint64_t)(next_ns < 0 ? next_ns + period_ns : next_ns));
}

int jm_verdict_decode(struct jm_span message, struct jm_verdict *out, struct jm_error *err)
{
    struct jm_wire wire;
    int rc = open_message(message, 'V', &wire, err);
    if (rc < 0)
        return rc;
    bool numbered = false;
    uint64_t outcome = jm_wire_count(&wire);
    wire.failed |= outcome > JM_BATCH_UNKNOWN;
    out->outcome = wire.failed ? JM_BATCH_UNKNOWN : (enum jm_outcome_kind)outcome;
    out->refused = read_stamps(&wire, &numbered);
    out->misplaced = read_stamps(&wire, &numbered);
    out->period_ns = read_period(&wire);
    out->next_ns = read_period(&wire);
    return close_message(&wire, "verdict", err);
}

void jm_join_encode(const struct jm_join *join, struct jm_buffer *out)
{
    put_header(out, 'J');
    jm_wire_put_count(out, join->origin);
    jm_wire_put_text(out, join->name);
    jm_wire_put_text(out, join->address);
    jm_wire_put_text(out, join->failed_parent);
    jm_wire_put_count(out, (uint64_t)join->period_ns);
}

int jm_join_decode(struct jm_span message, struct jm_join *out, struct jm_error *err)
{
    struct jm_wire wire;
    int rc = open_message(message, 'J', &wire, err);
    if (rc < 0)
        return rc;
    out->origin = jm_wire_count(&wire);
    out->name = jm_wire_text(&wire, JM_TREE_NAME_MAX);
    out->address = jm_wire_text(&wire, JM_TREE_ADDRESS_MAX);
    out->failed_parent = jm_wire_text(&wire, JM_TREE_NAME_MAX);
    out->period_ns = read_period(&wire);
    wire.failed |= !*out->name || out->origin == 0;
    return close_message(&wire, "join", err);
}

void jm_placement_encode(const struct jm_placement *placement, struct jm_buffer *out)
{
    put_header(out, 'P');
    jm_wire_put_text(out, placement->parent);
    jm_wire_put_text(out, placement->address);
}

int jm_placement_decode(struct jm_span message, struct jm_placement *out, struct jm_error *err)
{
    struct jm_wire wire;
    int rc = open_message(message, 'P', &wire, err);
    if (rc < 0)
        return rc;
    out->parent = jm_wire_text(&wire, JM_TREE_NAME_MAX);
    out->address = jm_wire_text(&wire, JM_TREE_ADDRESS_MAX);
    return close_message(&wire, "placement", err);
}
