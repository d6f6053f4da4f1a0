/* Every host may report a checkpoint operation. This makes one span of their reports. */
#include <errno.h>

#include "analysis/ledger/book.h"
#include "base/array.h"
#include "base/hash.h"

/* A merged entry's value is its microseconds, above some bits that tell operations apart. */
enum {
    IDENTITY_BITS = 16
};

double jm_operation_seconds(struct jm_packed_entry merged)
{
    return (double)(jm_packed_entry_value(merged) >> IDENTITY_BITS) / 1e6;
}

static struct jm_packed_entry merged_entry(const struct jm_operation *operation)
{
    uint64_t us = (uint64_t)fmin(operation->seconds_sum / operation->reports * 1e6 + 0.5,
                                 (double)(JM_ENTRY_MAX_VALUE >> IDENTITY_BITS));
    return jm_packed_entry_make(operation->first_start + operation->delay_sum / operation->reports,
                                operation->restore ? JM_ENTRY_RESTORE : JM_ENTRY_SAVE,
                                us << IDENTITY_BITS | operation->identity);
}

/* The operations before `settled` have all their reports already. */
static int take_report(struct jm_ledger *ledger, struct jm_packed_entry entry, size_t settled)
{
    struct jm_operation_report report;
    memcpy(&report, ledger->details.items[jm_packed_entry_value(entry)]->bytes, sizeof report);
    uint64_t identity[] = {report.step, report.directory, report.restore};
    struct jm_key *key = jm_keys_intern(&ledger->operation_keys, identity, sizeof identity);
    if (!key)
        return -ENOMEM;
    size_t count = ledger->operation_count;
    if (key->latest == JM_NO_INDEX || entry.time > ledger->operations[key->latest].first_end) {
        if (!JM_ARRAY_PUSH(ledger->operations, ledger->operation_count))
            return -ENOMEM;
        double end = entry.time + report.seconds;
        ledger->operations[count] = (struct jm_operation){
            .first_start = entry.time,
            .first_end = end,
            .reach = count ? fmax(end, ledger->operations[count - 1].reach) : end,
            .key = key->id,
            .previous = key->latest,
            .identity = (uint16_t)jm_hash(identity, sizeof identity, 0),
            .restore = report.restore,
        };
        key->latest = (uint32_t)count;
    }
    if (key->latest >= settled) {
        struct jm_operation *operation = &ledger->operations[key->latest];
        operation->delay_sum += entry.time - operation->first_start;
        operation->seconds_sum += report.seconds;
        operation->reports++;
    }
    return 0;
}

int jm_operations_update(struct jm_ledger *ledger)
{
    double time = jm_entries_take_change(&ledger->reports);
    if (time == INFINITY)
        return 0;
    size_t settled = JM_COUNT_BELOW(ledger->operations, ledger->operation_count, reach, time);
    while (ledger->operation_count > settled) {
        const struct jm_operation *undone = &ledger->operations[--ledger->operation_count];
        jm_entries_remove(&ledger->entries, merged_entry(undone));
        ledger->operation_keys.items[undone->key]->latest = undone->previous;
        time = fmin(time, undone->first_start);
    }
    for (size_t i = jm_entries_before(&ledger->reports, time); i < ledger->reports.count; i++)
        if (take_report(ledger, ledger->reports.items[i], settled) < 0)
            return -ENOMEM;
    for (size_t i = settled; i < ledger->operation_count; i++) {
        struct jm_packed_entry entry = merged_entry(&ledger->operations[i]);
        ledger->operations[i].latest_end =
            fmax(entry.time + jm_operation_seconds(entry),
                 i ? ledger->operations[i - 1].latest_end : -INFINITY);
        if (jm_entries_add(&ledger->entries, entry) < 0)
            return -ENOMEM;
    }
    return jm_entries_settle(&ledger->entries);
}
