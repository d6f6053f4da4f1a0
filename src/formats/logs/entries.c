#include "formats/logs/entries.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/logs/shapes.h"

enum {
    NAMES_SHOWN = 8
};

struct held_event {
    struct jm_event event;
    char *label;
};

struct jm_entry_log {
    struct jm_event_sink sink;
    struct jm_damage_sink damage;
    struct jm_log_facts *facts;
    bool is_own_log; /* That is one job, whatever names its entries have. */
    char *chosen;
    char *names[NAMES_SHOWN + 1]; /* As they first came. */
    size_t name_count;
    /* An export may run from the newest entry to the oldest, and the order of ties matters. */
    struct held_event *held;
    size_t held_count;
    struct jm_shapes shapes;
};

struct jm_entry_log *jm_entry_log_create(const char *job_name, struct jm_event_sink sink,
                                         struct jm_damage_sink damage, struct jm_log_facts *facts)
{
    struct jm_entry_log *entries = calloc(1, sizeof *entries);
    if (!entries || jm_set_text(&entries->chosen, job_name) < 0) {
        free(entries);
        return NULL;
    }
    entries->sink = sink;
    entries->damage = damage;
    entries->facts = facts;
    return entries;
}

void jm_entry_log_destroy(struct jm_entry_log *entries)
{
    if (!entries)
        return;
    for (size_t i = 0; i < entries->name_count; i++)
        free(entries->names[i]);
    for (size_t i = 0; i < entries->held_count; i++)
        free(entries->held[i].label);
    free(entries->held);
    free(entries->chosen);
    free(entries);
}

/* 1 if the entry is of the job that is being read, 0 if not, or -ENOMEM. */
static int is_wanted(struct jm_entry_log *entries, const char *name)
{
    if (!name || entries->is_own_log)
        return 1;
    size_t index = 0;
    while (index < entries->name_count && strcmp(entries->names[index], name) != 0)
        index++;
    if (index == entries->name_count && index < JM_COUNT(entries->names)) {
        if (jm_set_text(&entries->names[index], name) < 0)
            return -ENOMEM;
        entries->name_count++;
    }
    return entries->chosen ? strcmp(entries->chosen, name) == 0 : index == 0;
}

static int pass(struct jm_entry_log *entries, const struct jm_event *event)
{
    entries->facts->steps += event->kind == JM_EVENT_STEP;
    return entries->sink.take(entries->sink.context, event);
}

static int hold(struct jm_entry_log *entries, const struct jm_event *event)
{
    struct held_event *held = JM_ARRAY_PUSH(entries->held, entries->held_count);
    if (!held || jm_set_text(&held->label, event->label) < 0)
        return -ENOMEM;
    held->event = *event;
    held->event.label = held->label;
    if (event->job_name)
        held->event.job_name = entries->chosen ? entries->chosen : entries->names[0];
    return 0;
}

static void name_format(struct jm_entry_log *entries, const struct jm_entry *entry)
{
    struct jm_log_facts *facts = entries->facts;
    facts->format = entry->is_header  ? "jobmeter events"
                    : entry->exported ? "Cloud Logging export"
                                      : "goodput entries";
    facts->shown_phases = (1U << (JM_PHASE_PROCESS + 1)) - 1;
    facts->has_durations = facts->has_dates = facts->shows_downtime = true;
}

static int take_entry(struct jm_entry_log *entries, const struct jm_log_line *line,
                      const struct jm_entry *entry)
{
    entries->is_own_log |= entry->is_header;
    /* Other logs have the keys of a total too. */
    bool proves_format = entry->has_event && entry->event.kind != JM_EVENT_TOTAL_STEPS;
    if (!entries->facts->format && (proves_format || entry->is_header))
        name_format(entries, entry);
    if (!entries->facts->format || !entry->has_event)
        return 0;
    int rc = is_wanted(entries, entry->event.job_name);
    if (rc <= 0)
        return rc;
    if (entry->exported && isnan(line->arrival_time))
        return hold(entries, &entry->event);
    jm_shapes_learn(&entries->shapes, line->text, line->size, entry);
    return pass(entries, &entry->event);
}

/* A writer that died in mid-line leaves the next one's first entry at the end of that line. */
static int salvage(struct jm_entry_log *entries, const struct jm_log_line *line,
                   struct jm_entry *entry)
{
    const char *brace = memrchr(line->text, '{', line->size);
    if (line->text[0] != '{' || brace == line->text)
        return 0;
    struct jm_log_line rest = *line;
    rest.text = brace;
    rest.size -= (size_t)(brace - line->text);
    return jm_entry_read(rest.text, rest.size, entry, NULL) < 0 ? 0
                                                                : take_entry(entries, &rest, entry);
}

static bool is_blank(const struct jm_log_line *line)
{
    for (size_t i = 0; i < line->size; i++)
        if (line->text[i] != ' ' && line->text[i] != '\t')
            return false;
    return true;
}

static int take_new_shape(struct jm_entry_log *entries, const struct jm_log_line *line,
                          struct jm_error *err)
{
    struct jm_entry entry;
    struct jm_error why;
    int rc = jm_entry_read(line->text, line->size, &entry, &why);
    if (rc == 0)
        return take_entry(entries, line, &entry);
    if (rc != -EBADMSG)
        return jm_fail(err, rc, "%s", why.message);
    /* A span's key proves the format even so, and the user then learns what is wrong. */
    if (!entries->facts->format && entry.has_event && entry.event.kind == JM_EVENT_BEGIN)
        name_format(entries, &entry);
    if (!line->torn && !is_blank(line))
        entries->damage.skipped(entries->damage.context, line->number, why.message);
    return salvage(entries, line, &entry);
}

int jm_entry_log_take(struct jm_entry_log *entries, const struct jm_log_line *line,
                      struct jm_error *err)
{
    const struct jm_event *event = jm_shapes_match(&entries->shapes, line->text, line->size);
    return event ? pass(entries, event) : take_new_shape(entries, line, err);
}

static int pass_held(struct jm_entry_log *entries)
{
    size_t count = entries->held_count, rises = 0, falls = 0;
    for (size_t i = 1; i < count; i++) {
        rises += entries->held[i].event.time > entries->held[i - 1].event.time;
        falls += entries->held[i].event.time < entries->held[i - 1].event.time;
    }
    int rc = 0;
    for (size_t i = 0; i < count && rc >= 0; i++)
        rc = pass(entries, &entries->held[falls > rises ? count - 1 - i : i].event);
    return rc;
}

static int fail_naming_jobs(const struct jm_entry_log *entries, struct jm_error *err)
{
    struct jm_buffer text = {0};
    if (entries->chosen) {
        jm_buffer_add(&text, "the log has no steps of the job '");
        jm_add_printable(&text, entries->chosen);
        jm_buffer_add(&text, "'; its jobs are");
    } else {
        jm_buffer_add(&text, "the log mixes several jobs; choose one of");
    }
    for (size_t i = 0; i < entries->name_count; i++) {
        jm_buffer_add(&text, i == NAMES_SHOWN ? " and more" : i > 0 ? ", '" : " '");
        if (i < NAMES_SHOWN) {
            jm_add_printable(&text, entries->names[i]);
            jm_buffer_add_char(&text, '\'');
        }
    }
    jm_error_set(err, "%s", jm_buffer_text(&text));
    jm_buffer_free(&text);
    return -EINVAL;
}

int jm_entry_log_finish(struct jm_entry_log *entries, struct jm_error *err)
{
    int rc = pass_held(entries);
    if (rc < 0)
        return rc;
    bool unsettled = entries->chosen ? entries->facts->steps == 0 && entries->name_count > 0
                                     : entries->name_count > 1;
    return unsettled ? fail_naming_jobs(entries, err) : 0;
}
