#include "collect/node/collector.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

/* A petabyte between two samples is a fault of the driver. */
#define IMPOSSIBLE_RISE (UINT64_C(1) << 50)
#define LONGEST_DELAY_SECONDS 300.0

static struct jm_series *get_series(struct jm_sampling *sampler,
                                    const struct jm_node_metric *metric, const char *labels)
{
    struct jm_buffer key = {0};
    jm_buffer_add(&key, metric->name);
    if (labels) {
        jm_buffer_add_char(&key, '{');
        jm_buffer_add(&key, labels);
        jm_buffer_add_char(&key, '}');
    }
    struct jm_series *series =
        key.failed ? NULL : jm_series_get(sampler->into, metric->kind, key.data, metric->help);
    jm_buffer_free(&key);
    return series;
}

void jm_emit(struct jm_sampling *sampler, struct jm_slot *slot, const struct jm_node_metric *metric,
             const char *labels, double value)
{
    if (!slot->series && !(slot->series = get_series(sampler, metric, labels)))
        return;
    if (metric->kind == JM_COUNTER)
        slot->series->total += value * metric->scale;
    else
        jm_gauge_observe(&slot->series->gauge, value * metric->scale, sampler->now);
}

uint64_t jm_rise(struct jm_slot *slot, uint64_t reading)
{
    uint64_t from = slot->known ? slot->previous : reading;
    if (!slot->known)
        slot->before_fall = 0;
    slot->previous = reading;
    slot->known = true;
    if (reading < from && !slot->before_fall)
        slot->before_fall = from;
    if (reading <= from)
        return 0;
    /* Some drivers give 0 while a link is down, and then carry on from where they were. */
    if (slot->before_fall > from && reading >= slot->before_fall)
        from = slot->before_fall;
    slot->before_fall = 0;
    return reading - from < IMPOSSIBLE_RISE ? reading - from : 0;
}

void jm_emit_reading(struct jm_sampling *sampler, struct jm_slot *slot,
                     const struct jm_node_metric *metric, const char *labels, uint64_t reading)
{
    uint64_t value = metric->kind == JM_COUNTER ? jm_rise(slot, reading) : reading;
    jm_emit(sampler, slot, metric, labels, (double)value);
}

void jm_add_label(struct jm_buffer *labels, const char *name, const char *value)
{
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, value);
    if (labels->size)
        jm_buffer_add_char(labels, ',');
    jm_buffer_add(labels, name);
    jm_buffer_add(labels, "=\"");
    jm_add_label_value(labels, jm_buffer_text(&valid));
    jm_buffer_add_char(labels, '"');
    labels->failed |= valid.failed;
    jm_buffer_free(&valid);
}

void jm_note(struct jm_sampling *sampler, int code, const char *reason)
{
    if (sampler->trouble->code == 0)
        *sampler->trouble = (struct jm_trouble){code, reason, sampler->err};
}

void jm_note_too_many(struct jm_sampling *sampler, size_t most, const char *things)
{
    if (sampler->trouble->code != 0)
        return;
    jm_error_set(&sampler->err,
                 "only the first %zu %s are measured; name others in %s to skip them", most, things,
                 JM_EXCLUDE_VARIABLE);
    jm_note(sampler, -E2BIG, "too many to measure all");
}

bool jm_is_excluded(const struct jm_sampling *sampler, const char *name)
{
    for (const char *at = sampler->exclude; at && *(at += strspn(at, ", "));) {
        char pattern[256];
        size_t length = strcspn(at, ",");
        if (length < sizeof pattern) {
            jm_copy_text(pattern, length + 1, at);
            if (fnmatch(pattern, name, 0) == 0)
                return true;
        }
        at += length;
    }
    return false;
}

void jm_backoff_update(struct jm_backoff *backoff, double now, bool failed)
{
    double delay = backoff->delay_seconds > 0 ? 2 * backoff->delay_seconds : 1;
    if (delay > LONGEST_DELAY_SECONDS)
        delay = LONGEST_DELAY_SECONDS;
    *backoff = failed ? (struct jm_backoff){now + delay, delay} : (struct jm_backoff){0};
}

bool jm_backoff_is_due(const struct jm_backoff *backoff, double now)
{
    return now >= backoff->retry_time;
}
