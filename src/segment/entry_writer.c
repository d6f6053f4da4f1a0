#include "segment/entry_writer.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* Two texts of this size and the longest keys fit in a line. */
#define TEXT_MAX_BYTES 1800
/* Its microseconds fit in 63 bits. */
#define NUMBER_LIMIT 9e12

#define PUT(at, literal) ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static const struct {
    const char *name;
    const char *label_key; /* NULL for "label". */
} phases[] = {
    [JM_PHASE_JOB] = {"job", NULL},
    [JM_PHASE_ACCELERATOR_INIT] = {"tpu_init", NULL},
    [JM_PHASE_TRAINING_PREP] = {"training_prep", NULL},
    [JM_PHASE_DATA_LOADING] = {"data_loading", NULL},
    [JM_PHASE_CHECKPOINT_SAVE] = {"checkpoint_save", NULL},
    [JM_PHASE_CHECKPOINT_RESTORE] = {"checkpoint_restore", NULL},
    [JM_PHASE_CUSTOM] = {"custom_badput_event", "custom_badput_event_type"},
    [JM_PHASE_ELASTIC_WAIT] = {"elastic_wait", "elastic_wait_event_type"},
    [JM_PHASE_ELASTIC_REINIT] = {"elastic_reinit", NULL},
    [JM_PHASE_PROCESS] = {"process", NULL},
};

static char *put_pair(char *at, uint32_t pair)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    return (char *)memcpy(at, &pairs[2 * (size_t)pair], 2) + 2;
}

static char *put_four(char *at, uint32_t number)
{
    return put_pair(put_pair(at, number / 100), number % 100);
}

static char *put_small(char *at, uint32_t number)
{
    if (number >= 1000)
        return put_four(at, number);
    if (number >= 100)
        *at++ = (char)('0' + number / 100);
    if (number >= 10)
        return put_pair(at, number % 100);
    *at = (char)('0' + number);
    return at + 1;
}

/* In groups, whose divisions do not wait for each other. */
static char *put_whole(char *at, uint64_t number)
{
    if (number < 10000)
        return put_small(at, (uint32_t)number);
    uint64_t high = number / 100000000;
    uint32_t low = (uint32_t)(number % 100000000);
    if (high == 0)
        return put_four(put_small(at, low / 10000), low % 10000);
    at = high < 10000 ? put_small(at, (uint32_t)high) : put_whole(at, high);
    return put_four(put_four(at, low / 10000), low % 10000);
}

static char *put_number(char *at, double number)
{
    if (!(fabs(number) < NUMBER_LIMIT))
        return PUT(at, "null");
    if (number < 0)
        *at++ = '-';
    int64_t micros = (int64_t)(fabs(number) * 1e6 + 0.5);
    uint32_t fraction = (uint32_t)(micros % 1000000);
    at = put_whole(at, (uint64_t)(micros / 1000000));
    if (fraction == 0)
        return at;
    *at++ = '.';
    return put_four(put_pair(at, fraction / 10000), fraction % 10000);
}

static char *put_text(char *at, const char *key, const char *text)
{
    at = PUT(stpcpy(PUT(at, ",\""), key), "\":\"");
    for (const char *limit = at + TEXT_MAX_BYTES; *text && at < limit;) {
        uint32_t code = (unsigned char)*text;
        size_t length = code < 0x80 ? 1 : jm_utf8_decode(text, &code);
        if (length == 0) {
            at = PUT(at, "\xef\xbf\xbd");
        } else if (code < ' ') {
            at = PUT(at, "\\u00");
            *at++ = (char)('0' + code / 16);
            *at++ = "0123456789abcdef"[code % 16];
        } else {
            if (code == '"' || code == '\\')
                *at++ = '\\';
            for (size_t i = 0; i < length; i++)
                *at++ = text[i];
        }
        text += length ? length : 1;
    }
    return PUT(at, "\"");
}

static char *put_span(char *at, const struct jm_event *event)
{
    at = stpcpy(PUT(at, "\""), phases[event->phase].name);
    at = event->kind == JM_EVENT_BEGIN ? PUT(at, "_start_time\":") : PUT(at, "_end_time\":");
    at = put_number(at, event->time);
    const char *key = phases[event->phase].label_key;
    if (event->label)
        at = put_text(at, key ? key : "label", event->label);
    if (event->blocking != JM_BLOCKING_UNSAID)
        at = stpcpy(PUT(at, ",\"blocking\":"),
                    event->blocking == JM_BLOCKING_YES ? "true" : "false");
    return event->failed ? PUT(at, ",\"failed\":true") : at;
}

static char *put_operation(char *at, const struct jm_event *event)
{
    bool save = event->phase == JM_PHASE_CHECKPOINT_SAVE;
    const char *pair = save ? ",\"checkpoint_manager_blocking" : ",\"checkpoint_manager";
    at = stpcpy(PUT(at, "\"event_type\":"), save ? "\"save\"" : "\"restore\"");
    at = put_whole(PUT(at, ",\"step\":"), event->step);
    at = put_text(at, "directory", event->label ? event->label : "");
    at = put_number(PUT(stpcpy(at, pair), "_start_time\":"), event->time);
    return put_number(PUT(stpcpy(at, pair), "_duration_secs\":"), event->seconds);
}

static char *put_slices(char *at, const struct jm_event *event)
{
    at = put_number(PUT(at, "\"active_slices\":"), event->slices.active);
    at = put_number(PUT(at, ",\"available_slices\":"), event->slices.available);
    at = put_number(PUT(at, ",\"total_slices\":"), event->slices.total);
    return put_number(PUT(at, ",\"elastic_slice_counts_timestamp\":"), event->time);
}

static char *put_members(char *at, const struct jm_event *event)
{
    switch (event->kind) {
    case JM_EVENT_STEP:
        at = put_whole(PUT(at, "\"step_count\":"), event->step);
        return put_number(PUT(at, ",\"step_start_time\":"), event->time);
    case JM_EVENT_BEGIN:
    case JM_EVENT_END:
        return (size_t)event->phase < JM_COUNT(phases) ? put_span(at, event) : NULL;
    case JM_EVENT_OPERATION:
        return put_operation(at, event);
    case JM_EVENT_SLICES:
        return put_slices(at, event);
    case JM_EVENT_TOTAL_STEPS:
        at = put_whole(PUT(at, "\"total_steps\":"), event->step);
        return put_number(PUT(at, ",\"time\":"), event->time);
    case JM_EVENT_STEPS_UNKNOWN:
        return put_number(PUT(at, "\"steps_unknown\":true,\"time\":"), event->time);
    default:
        return NULL;
    }
}

size_t jm_entry_write(const struct jm_event *event, char line[JM_ENTRY_MAX_BYTES])
{
    char *at = put_members(PUT(line, "{"), event);
    if (!at)
        return 0;
    if (event->job_name)
        at = put_text(at, "job_name", event->job_name);
    return (size_t)(PUT(at, "}\n") - line);
}
