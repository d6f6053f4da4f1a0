/* The notes in which a member tells the root of its jobs. No I/O. */
#ifndef JM_AGENT_DAEMON_CLUSTER_NOTES_H
#define JM_AGENT_DAEMON_CLUSTER_NOTES_H

#include "agent/daemon/tree.h"
#include "metrics/profile.h"

#define JM_NOTE_JOB_ID_MAX 8192
#define JM_NOTE_BODY_MAX ((size_t)1 << 20)

struct jm_job_note_head {
    enum jm_note_kind kind;
    const char *job_id;
    const char *name; /* Of the part or the log. */
    bool is_last;     /* The part has ended. */
    double sent_time; /* By the member's clock. */
    uint64_t offset;  /* Of the lines in their log. */
};

/* `body` is a summary, in the form of a profile, or lines of a log. */
void jm_job_note_put(struct jm_buffer *notes, const struct jm_job_note_head *head,
                     struct jm_span body);

/* What it gives points into `note`. Fails with -ENOMSG for another kind, -ENOTSUP for a newer
 * version, or -EBADMSG, as for a name that no part or log can have. */
int jm_job_note_read(struct jm_span note, struct jm_job_note_head *head, struct jm_span *body);

/* Leaves out the series, which the tree adds up, and what only this node can make sense of. Where
 * it is still too large, the ranks' calls go too. */
int jm_summary_encode(struct jm_profile *profile, struct jm_buffer *out);

#endif
