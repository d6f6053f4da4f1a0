#include "agent/daemon/cluster/inbox.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/cluster/notes.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "formats/profile_file.h"
#include "loop/log.h"
#include "store/archive.h"
#include "store/relayed.h"

#define MAX_WAITING_BYTES ((size_t)64 << 20)
/* For more ends than this, one sync of their whole file system is the quicker. */
#define MAX_SINGLE_SYNCS 8

struct note {
    struct jm_job_note_head head;
    struct jm_span body;
    int code;
};

struct delivery {
    struct jm_inbox *inbox;
    double time;
    struct note *notes;
    size_t count, ends;
    bool must_come_again;
    void (*done)(void *ticket, bool stored);
    void *ticket;
    size_t size;
    char bytes[];
};

static int store_summary(const struct delivery *delivery, const struct note *note,
                         struct jm_error *err)
{
    const struct jm_job_note_head *head = &note->head;
    struct jm_profile summary;
    jm_profile_init(&summary);
    int rc = jm_profile_decode(note->body.data, note->body.size, &summary, err);
    /* So its silence is judged by this clock, whatever the member's says. */
    double skew_seconds = delivery->time - head->sent_time;
    if (isfinite(skew_seconds) && fabs(skew_seconds) > 1)
        summary.clock_step_seconds = jm_add_known(summary.clock_step_seconds, skew_seconds);
    if (rc == 0)
        rc = jm_summary_save(delivery->inbox->daemon->state_dir, head->job_id, head->name, &summary,
                             head->is_last && delivery->ends <= MAX_SINGLE_SYNCS, err);
    jm_profile_free(&summary);
    return rc;
}

static void store(void *context)
{
    struct delivery *delivery = context;
    const char *state_dir = delivery->inbox->daemon->state_dir;
    for (struct note *note = delivery->notes; note < delivery->notes + delivery->count; note++) {
        const struct jm_job_note_head *head = &note->head;
        struct jm_event_lines lines = {state_dir, head->job_id, head->name, note->body.data,
                                       note->body.size};
        struct jm_error err = {""};
        note->code = head->kind == JM_NOTE_PART ? store_summary(delivery, note, &err)
                                                : jm_log_copy_write(&lines, head->offset, &err);
        if (note->code < 0)
            jm_log_rarely("cannot store %s of job %.200s: %s", head->name, head->job_id,
                          err.message);
        delivery->must_come_again |= jm_failure_may_pass(note->code);
    }
    if (delivery->ends > MAX_SINGLE_SYNCS && !jm_archive_sync(state_dir))
        delivery->must_come_again = true;
}

static void answer(struct delivery *delivery, bool stored)
{
    delivery->inbox->waiting_bytes -= delivery->size;
    delivery->done(delivery->ticket, stored);
    free(delivery->notes);
    free(delivery);
}

static void on_stored(void *context)
{
    struct delivery *delivery = context;
    struct jm_inbox *inbox = delivery->inbox;
    for (size_t i = 0; i < delivery->count; i++) {
        const struct jm_job_note_head *head = &delivery->notes[i].head;
        int code = delivery->notes[i].code;
        inbox->stored += code == 0;
        inbox->refused += code < 0;
        if (head->kind == JM_NOTE_PART)
            jm_merged_jobs_hear(inbox->jobs, head->job_id, head->name, head->is_last);
        else if (code == 0)
            jm_views_note_stored(inbox->daemon->views, head->job_id, true);
    }
    answer(delivery, !delivery->must_come_again);
}

/* One that makes no sense is passed over, or it would hold up the others for ever. */
static int read_notes(struct delivery *delivery)
{
    struct jm_wire wire = jm_wire_open((struct jm_span){delivery->bytes, delivery->size});
    while (jm_wire_has_more(&wire)) {
        struct note note = {0};
        int rc = jm_job_note_read(jm_wire_span(&wire), &note.head, &note.body);
        if (rc < 0 && rc != -ENOMSG) {
            delivery->inbox->refused++;
            jm_log_rarely("passed over a node's note that is %s",
                          rc == -ENOTSUP ? "from a newer jobmeter" : "damaged");
        }
        if (rc < 0)
            continue;
        if (!JM_ARRAY_PUSH(delivery->notes, delivery->count))
            return -ENOMEM;
        delivery->notes[delivery->count - 1] = note;
        delivery->ends += note.head.kind == JM_NOTE_PART && note.head.is_last;
    }
    return 0;
}

static void take(void *context, struct jm_span notes, void (*done)(void *ticket, bool stored),
                 void *ticket)
{
    struct jm_inbox *inbox = context;
    struct delivery *delivery =
        inbox->waiting_bytes < MAX_WAITING_BYTES ? malloc(sizeof *delivery + notes.size) : NULL;
    if (!delivery) {
        done(ticket, false);
        return;
    }
    *delivery = (struct delivery){.inbox = inbox,
                                  .time = jm_unix_seconds(),
                                  .done = done,
                                  .ticket = ticket,
                                  .size = notes.size};
    memcpy(delivery->bytes, notes.data, notes.size);
    inbox->waiting_bytes += notes.size;
    int rc = read_notes(delivery);
    if (rc == 0 && delivery->count == 0)
        answer(delivery, true);
    else if (rc < 0 || jm_queue_submit(inbox->queue, store, on_stored, delivery) < 0)
        answer(delivery, false);
}

int jm_inbox_start(struct jm_inbox *inbox)
{
    inbox->feed = (struct jm_note_feed){.take = take, .context = inbox};
    return jm_tree_add_note_feed(inbox->daemon->tree, &inbox->feed);
}
