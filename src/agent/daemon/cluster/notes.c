#include "agent/daemon/cluster/notes.h"

#include <errno.h>

#include "formats/profile_file.h"
#include "store/relayed.h"

#define VERSION 1

void jm_job_note_put(struct jm_buffer *notes, const struct jm_job_note_head *head,
                     struct jm_span body)
{
    struct jm_buffer note = {0};
    jm_buffer_printf(&note, "%c", (char)head->kind);
    jm_wire_put_count(&note, VERSION);
    jm_wire_put_text(&note, head->job_id);
    jm_wire_put_text(&note, head->name);
    jm_wire_put_count(&note, head->is_last);
    jm_wire_put_number(&note, head->sent_time);
    jm_wire_put_count(&note, head->offset);
    jm_wire_put_span(&note, body);
    jm_wire_put_span(notes, jm_span_of(&note));
    notes->failed |= note.failed;
    jm_buffer_free(&note);
}

int jm_job_note_read(struct jm_span note, struct jm_job_note_head *head, struct jm_span *body)
{
    if (note.size == 0 || (note.data[0] != JM_NOTE_PART && note.data[0] != JM_NOTE_EVENTS))
        return -ENOMSG;
    struct jm_wire wire = jm_wire_open((struct jm_span){note.data + 1, note.size - 1});
    if (jm_wire_count(&wire) > VERSION)
        return -ENOTSUP;
    head->kind = (enum jm_note_kind)note.data[0];
    head->job_id = jm_wire_text(&wire, JM_NOTE_JOB_ID_MAX);
    head->name = jm_wire_text(&wire, NAME_MAX);
    head->is_last = jm_wire_count(&wire) != 0;
    head->sent_time = jm_wire_number(&wire);
    head->offset = jm_wire_count(&wire);
    *body = jm_wire_span(&wire);
    bool is_sound = !wire.failed && head->job_id[0] && jm_is_relayable_name(head->name) &&
                    body->size <= JM_NOTE_BODY_MAX;
    return is_sound ? 0 : -EBADMSG;
}

static bool fits(const struct jm_profile *profile, struct jm_buffer *out)
{
    jm_buffer_truncate(out, 0);
    jm_profile_encode(profile, out);
    return out->size <= JM_NOTE_BODY_MAX;
}

int jm_summary_encode(struct jm_profile *profile, struct jm_buffer *out)
{
    jm_series_set_free(&profile->tally.series);
    /* A root on the same machine would see a run gone before it has the summary of its end. */
    for (size_t i = 0; i < profile->run_count; i++)
        profile->runs[i].supervisor.space = 0;
    if (fits(profile, out))
        return jm_buffer_status(out);
    for (size_t i = 0; i < profile->tally.rank_count; i++)
        profile->tally.ranks[i].call_count = 0;
    jm_profile_add_gap(profile, "MPI functions of each rank",
                       "a node's summary had no room for them", NULL);
    return fits(profile, out) ? jm_buffer_status(out) : -EFBIG;
}
