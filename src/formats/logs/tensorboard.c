#include "formats/logs/tensorboard.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "formats/entry.h"
#include "formats/logs/race.h"
#include "formats/logs/wording.h"
#include "formats/tfrecord.h"

/* Larger records hold images or graphs, and are passed over. */
enum {
    RECORD_MAX_BYTES = 1 << 20
};

/* Field numbers in TensorFlow's event.proto and summary.proto, and protobuf's wire types. */
enum {
    WALL_TIME = 1,
    STEP = 2,
    FILE_VERSION = 3,
    SUMMARY = 5,
    SUMMARY_VALUE = 1,
    VALUE_TAG = 1
};
enum {
    VARINT = 0,
    FIXED64 = 1,
    DELIMITED = 2,
    FIXED32 = 5
};

struct jm_tensorboard_reader {
    struct jm_log_timeline *timeline;
    struct jm_damage_sink damage;
    struct jm_buffer held;
    uint64_t records;
    uint64_t to_skip;
    bool lost; /* Looking for the next record's head. */

    struct jm_race race;
    double opened; /* When this file was, until its first step is used; else NAN. */
    bool beside;   /* This file was written beside the one before, by another rank. */
    bool has_training_tag;
    struct jm_step_report last; /* The last that was used. */
    uint64_t interval;
    bool has_closing;
    struct jm_step_report closing; /* A little past `last`, under any tag. */
};

struct jm_tensorboard_reader *jm_tensorboard_reader_create(struct jm_event_sink sink,
                                                           struct jm_damage_sink damage,
                                                           struct jm_log_facts *facts)
{
    struct jm_tensorboard_reader *board = calloc(1, sizeof *board);
    if (!board || !(board->timeline = jm_log_timeline_create(sink, facts))) {
        free(board);
        return NULL;
    }
    facts->format = "TensorBoard";
    board->damage = damage;
    board->opened = NAN;
    board->last = JM_UNTIMED_REPORT;
    return board;
}

void jm_tensorboard_reader_destroy(struct jm_tensorboard_reader *board)
{
    if (!board)
        return;
    jm_log_timeline_destroy(board->timeline);
    jm_buffer_free(&board->held);
    free(board);
}

struct bytes {
    const char *at, *end;
};

struct field {
    uint64_t number, type, value;
    struct bytes bytes;
};

static bool read_varint(struct bytes *from, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && from->at < from->end; shift += 7) {
        unsigned char byte = (unsigned char)*from->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_field(struct bytes *from, struct field *field)
{
    uint64_t key;
    if (!read_varint(from, &key))
        return false;
    *field = (struct field){.number = key >> 3, .type = key & 7};
    if (field->type == VARINT)
        return read_varint(from, &field->value);
    uint64_t size = field->type == FIXED64 ? 8 : 4;
    if (field->type == DELIMITED ? !read_varint(from, &size)
                                 : field->type != FIXED64 && field->type != FIXED32)
        return false;
    if (size > (uint64_t)(from->end - from->at))
        return false;
    field->bytes = (struct bytes){from->at, from->at + size};
    if (field->type == FIXED64)
        field->value = jm_little_endian(from->at, 8);
    from->at += size;
    return true;
}

static bool find_message(struct bytes *from, uint64_t number, struct bytes *out)
{
    for (struct field field; read_field(from, &field);) {
        if (field.number == number && field.type == DELIMITED) {
            *out = field.bytes;
            return true;
        }
    }
    return false;
}

static void use(struct jm_tensorboard_reader *board, struct jm_step_report report)
{
    if (board->beside && report.step <= board->last.step)
        return;
    if (!isnan(board->opened) && !board->beside && report.date >= board->opened) {
        jm_log_timeline_start(board->timeline, board->opened, true);
        board->opened = NAN;
    }
    jm_log_timeline_report(board->timeline, report);
    if (report.step > board->last.step)
        board->interval = report.step - board->last.step;
    board->last = report;
    board->has_closing = false;
}

static void take_point(struct jm_tensorboard_reader *board, struct bytes name,
                       struct jm_step_report report)
{
    char tag[128];
    size_t size = (size_t)(name.end - name.at);
    jm_copy_lower(tag, name.at, size < sizeof tag ? size : sizeof tag - 1);
    if (jm_starts_with(tag, "_hparams_") || strcmp(tag, "hp_metric") == 0 ||
        jm_ends_with(tag, "/text_summary"))
        return;
    /* Validation may count its own batches. */
    bool validates = jm_speaks_of_validation(tag);
    board->has_training_tag |= !validates;
    if (validates && board->has_training_tag)
        return;
    const struct jm_runner *passed = jm_race_offer(&board->race, jm_hash(name.at, size, 0), report);
    for (size_t i = 0; i < passed->count; i++)
        use(board, passed->reports[i]);
    bool just_past =
        report.step > board->last.step && report.step - board->last.step <= board->interval;
    if (!board->race.has_leader || just_past) {
        board->closing = report;
        board->has_closing = true;
    }
}

static void take_event(struct jm_tensorboard_reader *board, struct bytes event)
{
    struct jm_step_report report = JM_UNTIMED_REPORT;
    struct bytes summary = {event.at, event.at}, value, tag;
    bool opens = false;
    for (struct field field; read_field(&event, &field);) {
        if (field.number == WALL_TIME && field.type == FIXED64)
            memcpy(&report.date, &field.value, sizeof report.date);
        else if (field.number == STEP && field.type == VARINT)
            report.step = field.value;
        else if (field.number == SUMMARY && field.type == DELIMITED)
            summary = field.bytes;
        opens |= field.number == FILE_VERSION;
    }
    if (!(report.date > 0 && report.date < JM_MAX_TIME) || (double)report.step > JM_MAX_STEP)
        return;
    if (opens) {
        board->opened = report.date;
        board->beside = report.date < board->last.date;
    }
    while (find_message(&summary, SUMMARY_VALUE, &value))
        if (find_message(&value, VALUE_TAG, &tag))
            take_point(board, tag, report);
}

/* Moves on by a byte: the next head may lie inside what a torn record claimed. */
static size_t lose_place(struct jm_tensorboard_reader *board)
{
    if (!board->lost)
        board->damage.skipped(board->damage.context, ++board->records,
                              "the record does not match its checksum");
    board->lost = true;
    return 1;
}

/* Returns how many bytes it used: 0 if it needs more. */
static size_t take_record(struct jm_tensorboard_reader *board, const char *at, size_t available)
{
    if (board->to_skip > 0) {
        size_t count = board->to_skip < available ? (size_t)board->to_skip : available;
        board->to_skip -= count;
        return count;
    }
    uint64_t size;
    if (available < JM_TFRECORD_HEAD_BYTES)
        return 0;
    if (!jm_tfrecord_head(at, &size) || size > UINT32_MAX)
        return lose_place(board);
    const char *data = at + JM_TFRECORD_HEAD_BYTES;
    size_t used = JM_TFRECORD_HEAD_BYTES;
    if (size > RECORD_MAX_BYTES) {
        board->to_skip = size + JM_TFRECORD_TAIL_BYTES;
    } else {
        used += size + JM_TFRECORD_TAIL_BYTES;
        if (available < used)
            return 0;
        board->lost = false;
        if (!jm_tfrecord_intact(data, size))
            return lose_place(board);
        take_event(board, (struct bytes){data, data + size});
    }
    board->records++;
    return used;
}

int jm_tensorboard_reader_feed(struct jm_tensorboard_reader *board, const char *bytes, size_t size,
                               bool live)
{
    struct jm_buffer *held = &board->held;
    jm_buffer_append(held, bytes, size);
    if (held->failed || held->size == 0)
        return jm_buffer_status(held);
    size_t done = 0;
    for (size_t used; (used = take_record(board, held->data + done, held->size - done)) > 0;)
        done += used;
    if (done > 0)
        memmove(held->data, held->data + done, held->size - done);
    jm_buffer_truncate(held, held->size - done);
    if (live)
        jm_log_timeline_flush(board->timeline);
    return jm_log_timeline_status(board->timeline);
}

int jm_tensorboard_reader_next_file(struct jm_tensorboard_reader *board)
{
    jm_buffer_truncate(&board->held, 0);
    board->records = board->to_skip = 0;
    board->lost = false;
    return jm_log_timeline_status(board->timeline);
}

int jm_tensorboard_reader_finish(struct jm_tensorboard_reader *board)
{
    if (board->has_closing) {
        /* The summary of a run may go to a file of its own. */
        if (board->race.has_leader)
            board->opened = NAN;
        use(board, board->closing);
    }
    jm_log_timeline_finish(board->timeline);
    return jm_log_timeline_status(board->timeline);
}
