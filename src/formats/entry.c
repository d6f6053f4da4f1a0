#include "formats/entry.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "formats/timestamp.h"

enum {
    EVENT_LOG_VERSION = 1
};

/* The keys that say more about an event, or hold something else than one. */
#define FIELDS(X)                                                \
    X(JOB_NAME, "job_name")                                      \
    X(STEP_COUNT, "step_count")                                  \
    X(STEP_START, "step_start_time")                             \
    X(CUSTOM_TYPE, "custom_badput_event_type")                   \
    X(WAIT_TYPE, "elastic_wait_event_type")                      \
    X(LABEL, "label")                                            \
    X(BLOCKING, "blocking")                                      \
    X(FAILED, "failed")                                          \
    X(TIME, "time")                                              \
    X(TOTAL_STEPS, "total_steps")                                \
    X(STEPS_UNKNOWN, "steps_unknown")                            \
    X(OPERATION, "event_type")                                   \
    X(STEP, "step")                                              \
    X(DIRECTORY, "directory")                                    \
    X(SAVE_START, "checkpoint_manager_blocking_start_time")      \
    X(SAVE_SECONDS, "checkpoint_manager_blocking_duration_secs") \
    X(RESTORE_START, "checkpoint_manager_start_time")            \
    X(RESTORE_SECONDS, "checkpoint_manager_duration_secs")       \
    X(SLICES_TIME, "elastic_slice_counts_timestamp")             \
    X(ACTIVE, "active_slices")                                   \
    X(AVAILABLE, "available_slices")                             \
    X(TOTAL, "total_slices")                                     \
    X(PAYLOAD, "jsonPayload")                                    \
    X(VERSION, "jobmeter_events")

enum field {
#define X(name, key) name,
    FIELDS(X)
#undef X
    FIELD_COUNT
};

static const char *const SPAN_NAMES[] = {
    [JM_PHASE_JOB] = "job",
    [JM_PHASE_ACCELERATOR_INIT] = "tpu_init",
    [JM_PHASE_TRAINING_PREP] = "training_prep",
    [JM_PHASE_DATA_LOADING] = "data_loading",
    [JM_PHASE_CHECKPOINT_SAVE] = "checkpoint_save",
    [JM_PHASE_CHECKPOINT_RESTORE] = "checkpoint_restore",
    [JM_PHASE_CUSTOM] = "custom_badput_event",
    [JM_PHASE_ELASTIC_WAIT] = "elastic_wait",
    [JM_PHASE_ELASTIC_REINIT] = "elastic_reinit",
    [JM_PHASE_PROCESS] = "process",
};

struct fields {
    uint32_t present; /* 1 << field. A null is absent. */
    struct jm_scanned values[FIELD_COUNT];
    bool has_span;
    enum jm_event_kind span_kind;
    enum jm_phase span_phase;
    struct jm_scanned span_time;
};

static const struct jm_scanned *get(const struct fields *fields, enum field field)
{
    static const struct jm_scanned absent = {.type = JM_SCANNED_NULL, .text = ""};
    return fields->present >> field & 1 ? &fields->values[field] : &absent;
}

static bool has(const struct fields *fields, enum field field)
{
    return get(fields, field)->type != JM_SCANNED_NULL;
}

static enum field find_field(const struct jm_scanned *key)
{
#define X(name, text)             \
    if (jm_scanned_is(key, text)) \
        return name;
    FIELDS(X)
#undef X
    return FIELD_COUNT;
}

static bool drop_suffix(struct jm_scanned *key, const char *suffix)
{
    size_t size = strlen(suffix);
    if (key->size < size || memcmp(key->text + key->size - size, suffix, size) != 0)
        return false;
    key->size -= size;
    return true;
}

static void note_span(struct fields *fields, struct jm_scanned key, const struct jm_scanned *value)
{
    bool begins = drop_suffix(&key, "_start_time");
    if (!begins && !drop_suffix(&key, "_end_time"))
        return;
    for (size_t phase = 0; phase < JM_COUNT(SPAN_NAMES); phase++) {
        if (jm_scanned_is(&key, SPAN_NAMES[phase])) {
            fields->has_span = true;
            fields->span_kind = begins ? JM_EVENT_BEGIN : JM_EVENT_END;
            fields->span_phase = (enum jm_phase)phase;
            fields->span_time = *value;
            return;
        }
    }
}

static bool collect(const char *text, size_t size, struct fields *fields)
{
    fields->present = 0;
    fields->has_span = false;
    struct jm_json_scan scan = jm_json_scan_open(text, size);
    struct jm_scanned key, value;
    char plain[64];
    while (jm_json_scan_next(&scan, &key, &value)) {
        if (value.type == JM_SCANNED_NULL)
            continue;
        if (memchr(key.text, '\\', key.size)) {
            jm_scanned_copy(&key, plain, sizeof plain);
            key.text = plain;
            key.size = strlen(plain);
        }
        enum field field = find_field(&key);
        if (field == FIELD_COUNT) {
            note_span(fields, key, &value);
        } else {
            fields->present |= 1U << field;
            fields->values[field] = value;
        }
    }
    return !scan.failed && scan.closer == '}';
}

static const char *copy_text(const struct jm_scanned *value, char to[JM_ENTRY_MAX_BYTES])
{
    if (value->type != JM_SCANNED_STRING && value->type != JM_SCANNED_NUMBER)
        return NULL;
    jm_scanned_copy(value, to, JM_ENTRY_MAX_BYTES);
    return to;
}

static int set_time(struct jm_entry *entry, const struct jm_scanned *value, struct jm_error *err)
{
    double time = jm_scanned_number(value);
    if (isnan(time) && value->type == JM_SCANNED_STRING) {
        const char *end = value->text + value->size;
        if (jm_scan_date(value->text, end, &time) != end)
            time = NAN;
    }
    if (!(time >= 0 && time < JM_MAX_TIME))
        return jm_fail(err, -EBADMSG, "its time is missing, or not in Unix seconds");
    entry->time = *value;
    entry->event.time = time;
    return 0;
}

static int set_step(struct jm_entry *entry, const struct jm_scanned *value, struct jm_error *err)
{
    double step = jm_scanned_number(value);
    if (!(step >= 0 && step <= JM_MAX_STEP) || (double)(uint64_t)step != step)
        return jm_fail(err, -EBADMSG, "its step is missing, or not a whole number from 0 to 2^53");
    entry->step = *value;
    entry->event.step = (uint64_t)step;
    return 0;
}

static int read_span(const struct fields *fields, struct jm_entry *entry, struct jm_error *err)
{
    struct jm_event *event = &entry->event;
    event->kind = fields->span_kind;
    event->phase = fields->span_phase;
    enum field type = event->phase == JM_PHASE_ELASTIC_WAIT ? WAIT_TYPE : CUSTOM_TYPE;
    event->label = copy_text(get(fields, has(fields, type) ? type : LABEL), entry->label);
    event->failed = get(fields, FAILED)->type == JM_SCANNED_TRUE;
    if (get(fields, BLOCKING)->type == JM_SCANNED_TRUE)
        event->blocking = JM_BLOCKING_YES;
    if (get(fields, BLOCKING)->type == JM_SCANNED_FALSE)
        event->blocking = JM_BLOCKING_NO;
    return set_time(entry, &fields->span_time, err);
}

static int read_operation(const struct fields *fields, struct jm_entry *entry, struct jm_error *err)
{
    const struct jm_scanned *type = get(fields, OPERATION);
    bool saves = jm_scanned_is(type, "save");
    bool restores = jm_scanned_is(type, "restore") || jm_scanned_is(type, "emergency_restore");
    enum field start = saves ? SAVE_START : RESTORE_START;
    enum field seconds = saves ? SAVE_SECONDS : RESTORE_SECONDS;
    entry->has_event = (saves || restores) && has(fields, seconds);
    if (!entry->has_event)
        return 0;
    struct jm_event *event = &entry->event;
    event->kind = JM_EVENT_OPERATION;
    event->phase = saves ? JM_PHASE_CHECKPOINT_SAVE : JM_PHASE_CHECKPOINT_RESTORE;
    event->label = copy_text(get(fields, DIRECTORY), entry->label);
    event->seconds = jm_scanned_number(get(fields, seconds));
    if (!(event->seconds >= 0 && event->seconds < JM_MAX_TIME))
        return jm_fail(err, -EBADMSG, "its duration is not a number of seconds, 0 or more");
    int rc = has(fields, STEP) ? set_step(entry, get(fields, STEP), err) : 0;
    return rc < 0 || !has(fields, start) ? rc : set_time(entry, get(fields, start), err);
}

static int read_slices(const struct fields *fields, struct jm_entry *entry, struct jm_error *err)
{
    entry->event.kind = JM_EVENT_SLICES;
    entry->event.slices.active = jm_scanned_number(get(fields, ACTIVE));
    entry->event.slices.available = jm_scanned_number(get(fields, AVAILABLE));
    entry->event.slices.total = jm_scanned_number(get(fields, TOTAL));
    return set_time(entry, get(fields, SLICES_TIME), err);
}

static int read_count(const struct fields *fields, enum field count, enum field time,
                      struct jm_entry *entry, struct jm_error *err)
{
    entry->event.kind = count == STEP_COUNT ? JM_EVENT_STEP : JM_EVENT_TOTAL_STEPS;
    int rc = set_step(entry, get(fields, count), err);
    return rc < 0 ? rc : set_time(entry, get(fields, time), err);
}

static int read_event(const struct fields *fields, struct jm_entry *entry, struct jm_error *err)
{
    entry->has_event = true;
    if (has(fields, STEP_COUNT) || has(fields, STEP_START))
        return read_count(fields, STEP_COUNT, STEP_START, entry, err);
    if (fields->has_span)
        return read_span(fields, entry, err);
    if (has(fields, OPERATION))
        return read_operation(fields, entry, err);
    if (has(fields, SLICES_TIME))
        return read_slices(fields, entry, err);
    if (has(fields, TOTAL_STEPS) && has(fields, TIME))
        return read_count(fields, TOTAL_STEPS, TIME, entry, err);
    if (get(fields, STEPS_UNKNOWN)->type == JM_SCANNED_TRUE) {
        entry->event.kind = JM_EVENT_STEPS_UNKNOWN;
        return set_time(entry, get(fields, TIME), err);
    }
    entry->has_event = false;
    return 0;
}

int jm_entry_read(const char *line, size_t size, struct jm_entry *entry, struct jm_error *err)
{
    struct fields fields;
    entry->has_event = entry->is_header = entry->exported = false;
    if (!collect(line, size, &fields))
        return jm_fail(err, -EBADMSG, "it is not a whole JSON object");
    struct jm_scanned payload = *get(&fields, PAYLOAD);
    if (payload.type == JM_SCANNED_OBJECT)
        entry->exported = collect(payload.text, payload.size, &fields);

    double version = jm_scanned_number(get(&fields, VERSION));
    if (version > EVENT_LOG_VERSION)
        return jm_fail(err, -ENOTSUP,
                       "the event log has version %g, and this jobmeter reads up to version %d; "
                       "use a newer jobmeter",
                       version, EVENT_LOG_VERSION);
    entry->is_header = !isnan(version);
    entry->time = entry->step = (struct jm_scanned){.type = JM_SCANNED_NULL};
    entry->event = (struct jm_event){
        .time = NAN,
        .job_name = copy_text(get(&fields, JOB_NAME), entry->job_name),
    };
    return read_event(&fields, entry, err);
}

int jm_entry_parse(const char *line, size_t size, struct jm_event_sink sink, struct jm_error *err)
{
    struct jm_entry entry;
    int rc = jm_entry_read(line, size, &entry, err);
    return rc < 0 || !entry.has_event ? rc : sink.take(sink.context, &entry.event);
}
