/* What daemons say to each other. Each message starts with "JT", a version and a letter.
 *
 * A node asks the root for a parent with a join, and gets a placement. It sends its parent batches,
 * and gets for each the root's verdict. What is decoded points into the message. */
#ifndef JM_TREE_MESSAGES_H
#define JM_TREE_MESSAGES_H

#include "base/clock.h"
#include "base/error.h"
#include "tree/wire.h"

enum jm_tree_channel {
    JM_TREE_SUMS,  /* Increases, which are merged on the way and count exactly once. */
    JM_TREE_NOTES, /* Anything else, which is passed on as it is and may arrive twice. */
    JM_TREE_JOIN,
};
#define JM_TREE_BATCH_CHANNELS 2

#define JM_TREE_MESSAGE_MAX ((size_t)16 << 20)
/* Of what one node puts into a batch. */
#define JM_TREE_PAYLOAD_MAX ((size_t)4 << 20)
#define JM_TREE_NAME_MAX 255
#define JM_TREE_ADDRESS_MAX 511

/* Every batch is answered within the first, so a parent that takes the second has failed. */
#define JM_TREE_PATIENCE_NS (2 * JM_NS_PER_SECOND)
#define JM_TREE_TIMEOUT_NS (3 * JM_NS_PER_SECOND)

/* How long before its parent a child ticks. */
static inline int64_t jm_tree_lead_ns(int64_t period_ns)
{
    return (period_ns < JM_NS_PER_SECOND ? period_ns : JM_NS_PER_SECOND) / 8;
}

/* An origin's part in a batch, or in a verdict the last of its parts that the root has applied. */
struct jm_stamp {
    uint64_t origin;
    uint64_t sequence; /* From 1. In a batch, 0 only says that the origin is alive. */
};

/* It continues no sequence, so the root refuses it, and thereby says what it holds. */
#define JM_ASKING_SEQUENCE UINT64_MAX

void jm_stamp_put(struct jm_buffer *stamps, struct jm_stamp stamp);
/* False at the end. */
bool jm_stamp_next(struct jm_wire *stamps, struct jm_stamp *out);

struct jm_batch {
    uint64_t hops;
    struct jm_span stamps;
    struct jm_span payload; /* Sums, or notes: each a span. */
    uint64_t sender;        /* The origin of the node that made it. */
};

enum jm_outcome_kind {
    JM_BATCH_APPLIED,
    JM_BATCH_REFUSED, /* None of it, because of the origins in `refused`. */
    JM_BATCH_UNKNOWN, /* The root could not be heard in time; send it again. */
};

struct jm_verdict {
    enum jm_outcome_kind outcome;
    struct jm_span refused;   /* Stamps. */
    struct jm_span misplaced; /* Stamps of the origins that are to join again. */
    int64_t period_ns;        /* The parent's. */
    uint64_t sender;          /* The batch's; it is not sent back. */
    int64_t next_ns;          /* In how long it would best like the next batch. */
};

struct jm_join {
    uint64_t origin;
    const char *name;
    const char *address;       /* Where children reach it, or "" if they cannot. */
    const char *failed_parent; /* The name of one that did not answer, or "". */
    int64_t period_ns;
};

struct jm_placement {
    const char *parent;
    const char *address; /* "" for the root. */
};

/* Empty if memory ran out while it was written. */
static inline struct jm_span jm_message_of(const struct jm_buffer *buffer)
{
    return buffer->failed ? (struct jm_span){"", 0} : jm_span_of(buffer);
}

void jm_batch_encode(const struct jm_batch *batch, struct jm_buffer *out);
/* Sets the verdict's timing from that of the node that answers. */
void jm_verdict_encode(const struct jm_verdict *verdict, int64_t since_tick_ns, int64_t period_ns,
                       struct jm_buffer *out);
void jm_join_encode(const struct jm_join *join, struct jm_buffer *out);
void jm_placement_encode(const struct jm_placement *placement, struct jm_buffer *out);

/* Each checks all of it. They fail with -EBADMSG, -E2BIG, -ENOMEM, or -ENOTSUP for another version.
 */
int jm_batch_decode(enum jm_tree_channel channel, struct jm_span message, struct jm_batch *out,
                    struct jm_error *err);
int jm_verdict_decode(struct jm_span message, struct jm_verdict *out, struct jm_error *err);
int jm_join_decode(struct jm_span message, struct jm_join *out, struct jm_error *err);
int jm_placement_decode(struct jm_span message, struct jm_placement *out, struct jm_error *err);

#endif
