#include "formats/training_log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/logs/decoder.h"
#include "formats/logs/entries.h"
#include "formats/logs/splitter.h"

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
    struct jm_entries *entries;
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

static int take_line(void *context, const struct jm_log_line *line)
{
    struct jm_log_reader *reader = context;
    int rc = jm_entries_take(reader->entries, line, &reader->failure);
    if (reader->doubt_count && reader->facts.format)
        confirm_doubts(reader);
    return rc;
}

static int take_text(void *context, const char *text, size_t size)
{
    struct jm_log_reader *reader = context;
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
    jm_entries_destroy(reader->entries);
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
    reader->arrival_time = NAN;
    reader->splitter =
        (struct jm_splitter){.take = take_line, .context = reader, .damage = {skipped, reader}};
    reader->decoder =
        jm_decoder_create((struct jm_decoder_output){take_text, take_text, note_broken, reader});
    reader->entries =
        jm_entries_create(options->job_name, options->sink,
                          (struct jm_damage_sink){skipped_json, reader}, &reader->facts);
    if (!reader->decoder || !reader->entries) {
        jm_log_reader_destroy(reader);
        return jm_fail(err, -ENOMEM, "no memory to read the log");
    }
    *out = reader;
    return 0;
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
    return explain(reader, jm_decoder_feed(reader->decoder, bytes, size), err);
}

int jm_log_reader_next_file(struct jm_log_reader *reader, struct jm_error *err)
{
    int rc = jm_decoder_finish(reader->decoder);
    if (rc >= 0)
        rc = jm_splitter_finish(&reader->splitter);
    return explain(reader, rc, err);
}

int jm_log_reader_finish(struct jm_log_reader *reader, struct jm_error *err)
{
    int rc = jm_log_reader_next_file(reader, err);
    if (rc == 0)
        rc = explain(reader, jm_entries_finish(reader->entries, &reader->failure), err);
    if (rc == 0 && reader->facts.steps == 0)
        return jm_fail(err, -ENODATA, "no steps found; tried goodput entries");
    return rc;
}

struct jm_log_facts jm_log_reader_facts(const struct jm_log_reader *reader)
{
    return reader->facts;
}
