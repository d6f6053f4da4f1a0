#include "formats/training_log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/logs/decoder.h"
#include "formats/logs/entries.h"
#include "formats/logs/splitter.h"
#include "formats/logs/tensorboard.h"
#include "formats/logs/text.h"

enum {
    DOUBTS_KEPT = 32
};

/* A line that is damaged if the log turns out to be JSON. */
struct doubt {
    uint64_t line;
    char why[96];
};

struct jm_log_reader {
    void (*damage)(void *context, uint64_t line, const char *why);
    void *damage_context;
    struct jm_log_facts facts;
    struct jm_decoder *decoder;
    struct jm_splitter splitter;
    struct jm_event_sink sink;
    bool has_pattern;
    struct jm_entry_log *entries;
    struct jm_text_log *text;
    struct jm_tensorboard_reader *board; /* NULL until there are records. */
    struct doubt doubts[DOUBTS_KEPT];
    uint64_t doubt_count;
    double arrival_time;
    struct jm_error failure; /* Empty if the code says it all. */
};

static void skipped(void *context, uint64_t line, const char *why)
{
    struct jm_log_reader *reader = context;
    reader->facts.damaged_lines++;
    if (reader->damage)
        reader->damage(reader->damage_context, line, why);
}

static void skipped_json(void *context, uint64_t line, const char *why)
{
    struct jm_log_reader *reader = context;
    if (reader->facts.format) {
        skipped(reader, line, why);
    } else if (reader->doubt_count++ < DOUBTS_KEPT) {
        struct doubt *doubt = &reader->doubts[reader->doubt_count - 1];
        doubt->line = line;
        jm_copy_text(doubt->why, sizeof doubt->why, why);
    }
}

static void confirm_doubts(struct jm_log_reader *reader)
{
    uint64_t named = reader->doubt_count < DOUBTS_KEPT ? reader->doubt_count : DOUBTS_KEPT;
    for (uint64_t i = 0; i < named; i++)
        skipped(reader, reader->doubts[i].line, reader->doubts[i].why);
    reader->facts.damaged_lines += reader->doubt_count - named;
    reader->doubt_count = 0;
}

/* Entries are tried first. Once they have named the format, the other dialects are spared. */
static int take_line(void *context, const struct jm_log_line *line)
{
    struct jm_log_reader *reader = context;
    int rc = 0;
    if (reader->facts.format || !(reader->has_pattern || jm_text_log_facts(reader->text)))
        rc = jm_entry_log_take(reader->entries, line, &reader->failure);
    if (rc >= 0 && !reader->facts.format)
        rc = jm_text_log_take(reader->text, line);
    if (reader->doubt_count && (reader->facts.format || jm_text_log_is_json(reader->text)))
        confirm_doubts(reader);
    return rc;
}

static int take_records(void *context, const char *bytes, size_t size)
{
    struct jm_log_reader *reader = context;
    if (!reader->board)
        reader->board = jm_tensorboard_reader_create(
            reader->sink, (struct jm_damage_sink){skipped, reader}, &reader->facts);
    if (!reader->board)
        return -ENOMEM;
    return jm_tensorboard_reader_feed(reader->board, bytes, size, !isnan(reader->arrival_time));
}

static int take_text(void *context, const char *text, size_t size)
{
    struct jm_log_reader *reader = context;
    /* Among event files, this is one whose first record is damaged. */
    if (reader->board)
        return take_records(reader, text, size);
    return jm_splitter_feed(&reader->splitter, text, size, reader->arrival_time);
}

static void note_broken(void *context, const char *why)
{
    struct jm_log_reader *reader = context;
    skipped(reader, jm_splitter_line(&reader->splitter), why);
}

void jm_log_reader_destroy(struct jm_log_reader *reader)
{
    if (!reader)
        return;
    jm_decoder_destroy(reader->decoder);
    jm_splitter_free(&reader->splitter);
    jm_entry_log_destroy(reader->entries);
    jm_text_log_destroy(reader->text);
    jm_tensorboard_reader_destroy(reader->board);
    free(reader);
}

int jm_log_reader_create(const struct jm_log_options *options, struct jm_log_reader **out,
                         struct jm_error *err)
{
    struct jm_log_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return jm_fail(err, -ENOMEM, "no memory to read the log");
    reader->damage = options->damage;
    reader->damage_context = options->damage_context;
    reader->sink = options->sink;
    reader->has_pattern = options->pattern;
    reader->arrival_time = reader->facts.runtime_seconds = NAN;
    reader->splitter =
        (struct jm_splitter){.take = take_line, .context = reader, .damage = {skipped, reader}};
    reader->decoder =
        jm_decoder_create((struct jm_decoder_output){take_text, take_records, note_broken, reader});
    reader->entries =
        jm_entry_log_create(options->job_name, options->sink,
                            (struct jm_damage_sink){skipped_json, reader}, &reader->facts);
    int rc = reader->decoder && reader->entries
                 ? jm_text_log_create(options->pattern, options->sink, reader->splitter.damage,
                                      &reader->text, err)
                 : jm_fail(err, -ENOMEM, "no memory to read the log");
    if (rc < 0)
        jm_log_reader_destroy(reader);
    else
        *out = reader;
    return rc;
}

static int explain(const struct jm_log_reader *reader, int rc, struct jm_error *err)
{
    if (rc >= 0)
        return 0;
    return jm_fail(err, rc, "%s",
                   *reader->failure.message ? reader->failure.message : strerror(-rc));
}

int jm_log_reader_feed(struct jm_log_reader *reader, const void *bytes, size_t size,
                       double arrival_time, struct jm_error *err)
{
    reader->arrival_time = arrival_time;
    int rc = jm_decoder_feed(reader->decoder, bytes, size);
    if (rc >= 0 && !isnan(arrival_time))
        rc = jm_text_log_flush(reader->text);
    return explain(reader, rc, err);
}

int jm_log_reader_next_file(struct jm_log_reader *reader, struct jm_error *err)
{
    int rc = jm_decoder_finish(reader->decoder);
    if (rc >= 0)
        rc = reader->board ? jm_tensorboard_reader_next_file(reader->board)
                           : jm_splitter_finish(&reader->splitter);
    return explain(reader, rc, err);
}

static int finish_format(struct jm_log_reader *reader)
{
    if (reader->board)
        return jm_tensorboard_reader_finish(reader->board);
    if (reader->facts.format)
        return jm_entry_log_finish(reader->entries, &reader->failure);
    return jm_text_log_finish(reader->text);
}

int jm_log_reader_finish(struct jm_log_reader *reader, struct jm_error *err)
{
    int rc = jm_log_reader_next_file(reader, err);
    if (rc == 0)
        rc = explain(reader, finish_format(reader), err);
    if (rc < 0 || jm_log_reader_facts(reader).steps > 0)
        return rc;
    if (reader->has_pattern && !reader->board)
        return jm_fail(err, -ENODATA, "no steps found: the pattern gave none on any line");
    return jm_fail(
        err, -ENODATA,
        "no steps found; tried goodput entries (JSON Lines or a Cloud Logging export), "
        "TensorBoard, Megatron-LM, Hugging Face, progress bars, and text with a step and "
        "a time on each line. Lines with no time need run --steps-from. For other text, give "
        "--pattern 'step (?P<step>\\d+)'");
}

struct jm_log_facts jm_log_reader_facts(const struct jm_log_reader *reader)
{
    const struct jm_log_facts *text = jm_text_log_facts(reader->text);
    struct jm_log_facts facts = text ? *text : reader->facts;
    facts.damaged_lines = reader->facts.damaged_lines;
    return facts;
}
