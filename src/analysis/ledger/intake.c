/* Turns events into entries. */
#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"

/* Beyond this a time is garbage, and would swallow the precision of every sum. */
#define MAX_TIME 1e11

int jm_intake_start(struct jm_ledger *ledger)
{
    ledger->previous_time = NAN;
    ledger->first_step_time = INFINITY;
    ledger->total_steps_time = ledger->clock.latest_time = -INFINITY;
    for (int account = 0; account < JM_ACCOUNT_COUNT; account++) {
        char bytes[] = {(char)account, '\0'};
        if (!jm_keys_intern(&ledger->span_keys, bytes, sizeof bytes))
            return -ENOMEM;
    }
    return 0;
}

static enum jm_ledger_account account_of(const struct jm_event *event)
{
    switch (event->phase) {
    case JM_PHASE_ACCELERATOR_INIT:
        return JM_ACCOUNT_INIT;
    case JM_PHASE_TRAINING_PREP:
        return JM_ACCOUNT_PREP;
    case JM_PHASE_DATA_LOADING:
        return event->blocking == JM_BLOCKING_NO ? JM_ACCOUNT_ASYNC_LOAD : JM_ACCOUNT_LOAD;
    case JM_PHASE_CHECKPOINT_SAVE:
        return JM_ACCOUNT_SAVE;
    case JM_PHASE_CHECKPOINT_RESTORE:
        return JM_ACCOUNT_RESTORE;
    case JM_PHASE_ELASTIC_WAIT:
        return event->label && strcasestr(event->label, "scale_up") ? JM_ACCOUNT_SCALE_UP
                                                                    : JM_ACCOUNT_SLICE_DOWN;
    case JM_PHASE_ELASTIC_REINIT:
        return JM_ACCOUNT_REINIT;
    default:
        return JM_ACCOUNT_CUSTOM;
    }
}

static struct jm_key *span_key(struct jm_ledger *ledger, const struct jm_event *event)
{
    enum jm_ledger_account account = account_of(event);
    if (account != JM_ACCOUNT_CUSTOM && event->phase != JM_PHASE_ELASTIC_WAIT)
        return ledger->span_keys.items[account];
    const char *label = event->label && *event->label ? event->label : "unknown";
    size_t size = strlen(label) + 2;
    if (size > ledger->scratch_size) {
        char *grown = realloc(ledger->scratch, size);
        if (!grown)
            return NULL;
        ledger->scratch = grown;
        ledger->scratch_size = size;
    }
    ledger->scratch[0] = (char)account;
    for (size_t i = 1; i < size; i++, label++)
        ledger->scratch[i] = (char)(*label >= 'a' && *label <= 'z' ? *label - 'a' + 'A' : *label);
    return jm_keys_intern(&ledger->span_keys, ledger->scratch, size);
}

static int file_key(struct jm_ledger *ledger, double time, enum jm_packed_entry_kind kind,
                    const struct jm_key *key)
{
    return key ? jm_clock_file(ledger, jm_packed_entry_make(time, kind, key->id)) : -ENOMEM;
}

static int add_edge(struct jm_ledger *ledger, const struct jm_event *event)
{
    bool begins = event->kind == JM_EVENT_BEGIN;
    enum jm_packed_entry_kind kind;
    if (event->phase == JM_PHASE_JOB) {
        kind = begins ? JM_ENTRY_JOB_START : JM_ENTRY_JOB_END;
    } else if (event->phase == JM_PHASE_PROCESS) {
        kind = begins ? JM_ENTRY_PROCESS_START : JM_ENTRY_PROCESS_END;
    } else {
        kind = event->blocking == JM_BLOCKING_YES ? JM_ENTRY_BLOCKING_LOAD : JM_ENTRY_BEGIN;
        return file_key(ledger, event->time, begins ? kind : JM_ENTRY_END, span_key(ledger, event));
    }
    return jm_clock_file(ledger, jm_packed_entry_make(event->time, kind, !begins && event->failed));
}

static int add_report(struct jm_ledger *ledger, const struct jm_event *event, double time)
{
    if (!(event->seconds >= 0 && event->seconds < MAX_TIME))
        return 0;
    const char *path = event->label ? event->label : "";
    const struct jm_key *directory = jm_keys_intern(&ledger->details, path, strlen(path) + 1);
    if (!directory)
        return -ENOMEM;
    struct jm_operation_report report = {event->seconds, event->step, directory->id,
                                         event->phase == JM_PHASE_CHECKPOINT_RESTORE};
    return file_key(ledger, time, JM_ENTRY_REPORT,
                    jm_keys_intern(&ledger->details, &report, sizeof report));
}

static int add_slices(struct jm_ledger *ledger, const struct jm_event *event)
{
    double total = event->slices.total;
    double shares[] = {event->slices.active / total, event->slices.available / total};
    if (!(total > 0 && shares[0] >= 0 && shares[1] >= 0 && isfinite(shares[0] + shares[1])))
        return 0;
    shares[0] = fmin(shares[0], 1);
    shares[1] = fmin(shares[1], 1);
    return file_key(ledger, event->time, JM_ENTRY_SLICES,
                    jm_keys_intern(&ledger->details, shares, sizeof shares));
}

static int add_event(struct jm_ledger *ledger, const struct jm_event *event)
{
    double time = event->time;
    if (event->kind == JM_EVENT_TOTAL_STEPS) {
        if (!(time < ledger->total_steps_time)) {
            ledger->total_steps = event->step;
            ledger->total_steps_time = time;
        }
        return 0;
    }
    if (event->kind == JM_EVENT_OPERATION && isnan(time))
        time = ledger->previous_time;
    if (!(fabs(time) < MAX_TIME))
        return 0;
    ledger->previous_time = time;
    switch (event->kind) {
    case JM_EVENT_STEP:
        if (event->step > JM_ENTRY_MAX_VALUE)
            return 0;
        return jm_clock_file(ledger, jm_packed_entry_make(time, JM_ENTRY_STEP, event->step));
    case JM_EVENT_BEGIN:
    case JM_EVENT_END:
        return add_edge(ledger, event);
    case JM_EVENT_OPERATION:
        return add_report(ledger, event, time);
    case JM_EVENT_SLICES:
        return add_slices(ledger, event);
    case JM_EVENT_STEPS_UNKNOWN:
        return jm_clock_file(ledger, jm_packed_entry_make(time, JM_ENTRY_STEPS_UNKNOWN, 0));
    default:
        return 0;
    }
}

int jm_ledger_add(struct jm_ledger *ledger, const struct jm_event *event)
{
    if (ledger->failed || add_event(ledger, event) < 0) {
        ledger->failed = true;
        return -ENOMEM;
    }
    return 0;
}
