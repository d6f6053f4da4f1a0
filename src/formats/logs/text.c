#include "formats/logs/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "formats/logs/dialect.h"
#include "formats/logs/pattern.h"
#include "formats/logs/wording.h"

/* Of two that read as many steps, the earlier is chosen. */
static const struct jm_dialect *const DIALECTS[] = {
    &jm_dialect_megatron, &jm_dialect_trainer_log,  &jm_dialect_trainer_state,
    &jm_dialect_plain,    &jm_dialect_progress_bar,
};

/* A dialect that is never sure is chosen after this many steps, so that few events are held. */
enum {
    ENOUGH_STEPS = 2000,
    ENOUGH_LIVE_STEPS = 2
};

struct candidate {
    struct jm_text_log *log;
    const struct jm_dialect *dialect;
    struct jm_dialect_reading reading;
    struct jm_event *held; /* Their labels are constants. */
    size_t held_count;
};

struct jm_text_log {
    struct jm_event_sink sink;
    struct jm_pattern *pattern;
    struct candidate candidates[JM_COUNT(DIALECTS)];
    size_t count;
    struct candidate *chosen;
    struct jm_buffer text, lower;
};

static int take_event(void *context, const struct jm_event *event)
{
    struct candidate *candidate = context;
    const struct jm_text_log *log = candidate->log;
    if (log->chosen == candidate)
        return log->sink.take(log->sink.context, event);
    struct jm_event *held = JM_ARRAY_PUSH(candidate->held, candidate->held_count);
    if (!held)
        return -ENOMEM;
    *held = *event;
    return 0;
}

void jm_text_log_destroy(struct jm_text_log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->count; i++) {
        jm_log_timeline_destroy(log->candidates[i].reading.timeline);
        free(log->candidates[i].reading.state);
        free(log->candidates[i].held);
    }
    jm_pattern_destroy(log->pattern);
    jm_buffer_free(&log->text);
    jm_buffer_free(&log->lower);
    free(log);
}

static bool add_candidate(struct jm_text_log *log, const struct jm_dialect *dialect,
                          struct jm_damage_sink damage)
{
    struct candidate *candidate = &log->candidates[log->count++];
    struct jm_dialect_reading *reading = &candidate->reading;
    candidate->log = log;
    candidate->dialect = dialect;
    reading->facts = (struct jm_log_facts){.format = dialect->name, .runtime_seconds = NAN};
    reading->damage = damage;
    reading->pattern = log->pattern;
    reading->state = calloc(1, dialect->state_size + 1);
    reading->timeline =
        jm_log_timeline_create((struct jm_event_sink){take_event, candidate}, &reading->facts);
    return reading->state && reading->timeline;
}

int jm_text_log_create(const char *pattern, struct jm_event_sink sink, struct jm_damage_sink damage,
                       struct jm_text_log **out, struct jm_error *err)
{
    struct jm_text_log *log = calloc(1, sizeof *log);
    if (!log)
        return jm_fail(err, -ENOMEM, "no memory to read the log");
    log->sink = sink;
    int rc = pattern ? jm_pattern_create(pattern, &log->pattern, err) : 0;
    for (size_t i = 0; rc == 0 && i < (pattern ? 1 : JM_COUNT(DIALECTS)); i++)
        if (!add_candidate(log, pattern ? &jm_dialect_pattern : DIALECTS[i], damage))
            rc = jm_fail(err, -ENOMEM, "no memory to read the log");
    if (rc < 0)
        jm_text_log_destroy(log);
    else
        *out = log;
    return rc;
}

static int choose(struct jm_text_log *log, struct candidate *candidate)
{
    log->chosen = candidate;
    int rc = jm_log_timeline_status(candidate->reading.timeline);
    for (size_t i = 0; i < candidate->held_count && rc >= 0; i++)
        rc = log->sink.take(log->sink.context, &candidate->held[i]);
    return rc;
}

/* A terminal's control sequence: ESC [, parameters, and a final letter. */
static const char *skip_escape(const char *at, const char *end)
{
    if (++at == end || *at != '[')
        return at;
    for (at++; at < end && *at >= ' ' && *at < '@';)
        at++;
    return at + (at < end);
}

/* Text copied from a web page has them. */
static void replace_no_break_spaces(struct jm_buffer *text)
{
    char *to = text->size ? strstr(text->data, "\xc2\xa0") : NULL;
    if (!to)
        return;
    for (const char *at = to; *at; at++) {
        bool is_space = at[0] == '\xc2' && at[1] == '\xa0';
        *to++ = (char)(is_space ? ' ' : *at);
        at += is_space;
    }
    jm_buffer_truncate(text, (size_t)(to - text->data));
}

static int clean(struct jm_text_log *log, const struct jm_log_line *line)
{
    jm_buffer_truncate(&log->text, 0);
    for (const char *at = line->text, *end = at + line->size; at < end;) {
        const char *escape = memchr(at, '\033', (size_t)(end - at));
        jm_buffer_append(&log->text, at, (size_t)((escape ? escape : end) - at));
        at = escape ? skip_escape(escape, end) : end;
    }
    replace_no_break_spaces(&log->text);
    char *lower = jm_buffer_reserve(&log->lower, log->text.size + 1);
    if (!lower || log->text.failed)
        return -ENOMEM;
    jm_copy_lower(lower, jm_buffer_text(&log->text), log->text.size);
    return 0;
}

int jm_text_log_take(struct jm_text_log *log, const struct jm_log_line *line)
{
    if (clean(log, line) < 0)
        return -ENOMEM;
    struct jm_text_line text = {
        jm_buffer_text(&log->text), log->lower.data, log->text.size, line->number,
        line->arrival_time,         line->torn};
    if (!text.text[strspn(text.text, " \t")])
        return 0;
    if (log->chosen) {
        log->chosen->dialect->take(&log->chosen->reading, &text);
        return jm_log_timeline_status(log->chosen->reading.timeline);
    }
    uint64_t enough = isnan(line->arrival_time) ? ENOUGH_STEPS : ENOUGH_LIVE_STEPS;
    for (size_t i = 0; i < log->count; i++) {
        struct candidate *candidate = &log->candidates[i];
        candidate->dialect->take(&candidate->reading, &text);
        if (candidate->reading.sure || candidate->reading.facts.steps >= enough)
            return choose(log, candidate);
    }
    return 0;
}

int jm_text_log_flush(struct jm_text_log *log)
{
    if (!log->chosen)
        return 0;
    jm_log_timeline_flush(log->chosen->reading.timeline);
    return jm_log_timeline_status(log->chosen->reading.timeline);
}

int jm_text_log_finish(struct jm_text_log *log)
{
    struct candidate *best = log->chosen;
    for (size_t i = 0; i < log->count; i++) {
        struct candidate *candidate = &log->candidates[i];
        if (log->chosen && candidate != log->chosen)
            continue;
        if (candidate->dialect->finish)
            candidate->dialect->finish(&candidate->reading);
        jm_log_timeline_finish(candidate->reading.timeline);
        if (candidate->reading.facts.steps > (best ? best->reading.facts.steps : 0))
            best = candidate;
    }
    if (!best)
        return 0;
    return log->chosen ? jm_log_timeline_status(best->reading.timeline) : choose(log, best);
}

const struct jm_log_facts *jm_text_log_facts(const struct jm_text_log *log)
{
    return log->chosen ? &log->chosen->reading.facts : NULL;
}

bool jm_text_log_is_json(const struct jm_text_log *log)
{
    return log->chosen && log->chosen->dialect->is_json;
}
