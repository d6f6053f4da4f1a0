#include "analysis/ledger.h"

#include <errno.h>
#include <stdlib.h>

#include "analysis/ledger/book.h"

struct jm_ledger *jm_ledger_create(void)
{
    struct jm_ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger && jm_intake_start(ledger) < 0) {
        jm_ledger_destroy(ledger);
        return NULL;
    }
    return ledger;
}

void jm_ledger_destroy(struct jm_ledger *ledger)
{
    if (!ledger)
        return;
    jm_keys_free(&ledger->span_keys);
    jm_keys_free(&ledger->details);
    jm_keys_free(&ledger->clock.lives_seen);
    jm_keys_free(&ledger->operation_keys);
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++)
        free(ledger->accounts[i].items);
    for (size_t i = 0; i < ledger->named_count; i++)
        free(ledger->named[i].items);
    void *arrays[] = {
        ledger->entries.items,   ledger->lives.items, ledger->reports.items,
        ledger->scratch,         ledger->clock.eras,  ledger->clock.suspects,
        ledger->observed,        ledger->operations,  ledger->attempts,
        ledger->steps,           ledger->segments,    ledger->spans,
        ledger->closings,        ledger->first_loads, ledger->slices,
        ledger->covered.items,   ledger->named,       ledger->saves,
        ledger->durations.nodes, ledger->custom_out,  ledger->attempts_out,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    free(ledger);
}

static int take_event(void *ledger, const struct jm_event *event)
{
    return jm_ledger_add(ledger, event);
}

struct jm_event_sink jm_ledger_sink(struct jm_ledger *ledger)
{
    return (struct jm_event_sink){take_event, ledger};
}

int jm_ledger_observe(struct jm_ledger *ledger, const struct jm_observed_attempt *attempts,
                      size_t count)
{
    struct jm_observed_attempt *copy = reallocarray(ledger->observed, count + 1, sizeof *copy);
    if (!copy)
        return -ENOMEM;
    ledger->observed = copy;
    ledger->observed_count = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(attempts[i].start_time) && !isinf(attempts[i].end_time))
            copy[ledger->observed_count++] = attempts[i];
    return 0;
}

static int catch_up(struct jm_ledger *ledger, double now)
{
    if (jm_entries_settle(&ledger->entries) < 0 || jm_entries_settle(&ledger->lives) < 0 ||
        jm_entries_settle(&ledger->reports) < 0 || jm_operations_update(ledger) < 0)
        return -ENOMEM;
    double changed_time = jm_entries_take_change(&ledger->entries);
    if (jm_attempts_update(ledger, now, &changed_time) < 0 ||
        jm_sweep_update(ledger, &changed_time) < 0)
        return -ENOMEM;
    jm_runs_update(ledger, &changed_time);
    if (jm_owners_update(ledger, changed_time) < 0)
        return -ENOMEM;
    return jm_pace_update(ledger, changed_time);
}

static int fill(struct jm_ledger *ledger, struct jm_ledger_query query, struct jm_goodput *out)
{
    *out = (struct jm_goodput){0};
    if (jm_totals_fill(ledger, query, out) < 0)
        return -ENOMEM;
    jm_pace_fill(ledger, query.ideal_step_seconds, out);
    return jm_progress_fill(ledger, query.now, out);
}

int jm_ledger_summarize(struct jm_ledger *ledger, struct jm_ledger_query query,
                        struct jm_goodput *out, struct jm_error *err)
{
    if (isinf(query.now))
        query.now = NAN;
    ledger->failed = ledger->failed || catch_up(ledger, query.now) < 0;
    if (!ledger->failed && ledger->entries.count + ledger->lives.count == 0)
        return jm_fail(err, -ENODATA, "no step or phase has been logged");
    if (ledger->failed || fill(ledger, query, out) < 0)
        return jm_fail(err, -ENOMEM, "no memory for a ledger of %zu entries",
                       ledger->entries.count);
    return 0;
}
