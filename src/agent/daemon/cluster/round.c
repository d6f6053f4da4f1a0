#include "agent/daemon/cluster/round.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/profile_file.h"
#include "loop/log.h"
#include "store/archive.h"
#include "store/relayed.h"

#define ROUND_BYTES ((size_t)512 << 10)

static void put(struct jm_note_round *round, const struct jm_round_item *item,
                enum jm_note_kind kind, const struct jm_buffer *body)
{
    struct jm_job_note_head head = {.kind = kind,
                                    .job_id = item->job_id,
                                    .name = item->name,
                                    .is_last = item->is_last,
                                    .sent_time = jm_unix_seconds(),
                                    .offset = item->offset};
    jm_job_note_put(&round->notes, &head, jm_span_of(body));
}

static int put_summary(struct jm_note_round *round, const struct jm_round_item *item,
                       struct jm_buffer *scratch)
{
    struct jm_profile profile;
    jm_profile_init(&profile);
    int rc = item->profile.size
                 ? jm_profile_decode(item->profile.data, item->profile.size, &profile, NULL)
                 : jm_archive_load(round->state_dir, item->job_id, item->name, &profile, NULL);
    if (rc == 0 && (rc = jm_summary_encode(&profile, scratch)) == 0)
        put(round, item, JM_NOTE_PART, scratch);
    jm_profile_free(&profile);
    return rc;
}

static void write_item(struct jm_note_round *round, struct jm_round_item *item,
                       struct jm_buffer *scratch)
{
    int more = jm_log_read_from(round->state_dir, item->job_id, item->name, item->offset,
                                ROUND_BYTES, scratch);
    if (scratch->size > 0)
        put(round, item, JM_NOTE_EVENTS, scratch);
    item->offset += scratch->size;
    /* A summary that shows an end has all of its events before it. */
    bool waits = item->is_last && more > 0;
    int rc = item->wants_summary && !waits ? put_summary(round, item, scratch) : 0;
    if (rc == 0 && more < 0)
        rc = more;
    if (rc < 0)
        jm_log_rarely("cannot tell the root of %s of job %.200s: %s", item->name, item->job_id,
                      strerror(-rc));
    item->is_whole = more <= 0 && !jm_failure_may_pass(rc);
}

void jm_note_round_write(struct jm_note_round *round)
{
    struct jm_buffer scratch = {0};
    while (round->reached < round->count && round->notes.size < ROUND_BYTES)
        write_item(round, &round->items[round->reached++], &scratch);
    jm_buffer_free(&scratch);
}

void jm_note_round_free(struct jm_note_round *round)
{
    for (size_t i = 0; i < round->count; i++)
        jm_buffer_free(&round->items[i].profile);
    free(round->items);
    jm_buffer_free(&round->notes);
    *round = (struct jm_note_round){0};
}
