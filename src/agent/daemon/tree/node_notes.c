#include "agent/daemon/tree/node_notes.h"

#include <math.h>
#include <stdlib.h>

#include "agent/daemon/tree/roll.h"
#include "base/hash.h"
#include "loop/log.h"
#include "tree/sums.h"

/* Leaves most of the room to the notes about jobs. */
#define SERIES_BYTES_MAX ((size_t)1 << 20)

struct jm_node_notes {
    struct jm_tree *tree;
    struct jm_note_feed feed;
    uint64_t start, number;
    int64_t due_ns;
};

static void encode(struct jm_node_notes *notes, struct jm_buffer *note)
{
    struct jm_tree *tree = notes->tree;
    struct jm_series_set view = {0};
    double figures[JM_FIGURE_COUNT];
    note->failed = jm_figures_read(tree->daemon, &tree->cpu, &view, figures) < 0;
    jm_buffer_add_char(note, JM_NOTE_NODE);
    jm_wire_put_text(note, tree->daemon->name);
    jm_wire_put_count(note, notes->start);
    jm_wire_put_count(note, ++notes->number);
    jm_wire_put_count(note, JM_FIGURE_COUNT);
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++)
        jm_wire_put_number(note, figures[i]);
    struct jm_sums_writer writer = {.out = note};
    size_t count = 0;
    while (count < view.count && note->size < SERIES_BYTES_MAX)
        jm_sums_write(&writer, "", view.items[count++]);
    if (count < view.count)
        jm_log_rarely("the root gets only %zu of this node's %zu series, which fill 1 MiB", count,
                      view.count);
    jm_series_set_free(&view);
}

static void fill(void *context, struct jm_buffer *out, size_t room)
{
    struct jm_node_notes *notes = context;
    int64_t now_ns = jm_monotonic_ns();
    if (now_ns < notes->due_ns)
        return;
    struct jm_buffer note = {0};
    encode(notes, &note);
    if (!note.failed && note.size + sizeof(uint64_t) <= room) {
        jm_wire_put_span(out, jm_span_of(&note));
        notes->due_ns = now_ns + JM_NODE_NOTE_SECONDS * JM_NS_PER_SECOND;
    }
    jm_buffer_free(&note);
}

static void filled(void *context, bool stored)
{
    if (!stored)
        jm_node_notes_hurry(context);
}

static bool decode(struct jm_span span, struct jm_node_note *out)
{
    if (span.size == 0 || span.data[0] != JM_NOTE_NODE || span.size > 2 * SERIES_BYTES_MAX)
        return false;
    struct jm_wire wire = jm_wire_open((struct jm_span){span.data + 1, span.size - 1});
    out->name = jm_wire_text(&wire, JM_TREE_NAME_MAX);
    out->start = jm_wire_count(&wire);
    out->number = jm_wire_count(&wire);
    uint64_t count = jm_wire_count(&wire);
    for (size_t i = 0; i < JM_FIGURE_COUNT; i++)
        out->figures[i] = i < count ? jm_wire_number(&wire) : NAN;
    for (size_t i = JM_FIGURE_COUNT; i < count && !wire.failed; i++)
        jm_wire_number(&wire);
    out->series = jm_wire_rest(&wire);
    return !wire.failed;
}

static void take(void *context, struct jm_span all, void (*done)(void *ticket, bool stored),
                 void *ticket)
{
    const struct jm_node_notes *notes = context;
    struct jm_node_note note;
    for (struct jm_wire wire = jm_wire_open(all); jm_wire_has_more(&wire);)
        if (decode(jm_wire_span(&wire), &note))
            jm_roll_take_note(notes->tree->roll, &note);
    done(ticket, true);
}

struct jm_node_notes *jm_node_notes_create(struct jm_tree *tree)
{
    struct jm_node_notes *notes = malloc(sizeof *notes);
    if (!notes)
        return NULL;
    *notes = (struct jm_node_notes){tree, {fill, filled, take, notes}, .start = jm_unique_bits()};
    if (jm_tree_add_note_feed(tree, &notes->feed) == 0)
        return notes;
    free(notes);
    return NULL;
}

void jm_node_notes_hurry(struct jm_node_notes *notes)
{
    notes->due_ns = 0;
}
