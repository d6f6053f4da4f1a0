/* An event log, or Google's entries. */
#include <string.h>

#include "formats/entry.h"
#include "formats/source_note.h"
#include "fuzz/targets.h"

void fuzz_events(const char *data, size_t size)
{
    struct jm_ledger *ledger = jm_ledger_create();
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *newline = memchr(data + at, '\n', size - at);
        length = newline ? (size_t)(newline - data) - at : size - at;
        struct jm_goodput so_far;
        if (!length)
            jm_ledger_summarize(ledger, JM_WHOLE_JOB, &so_far, NULL);
        jm_entry_parse(data + at, length, jm_ledger_sink(ledger), NULL);
        struct jm_log_facts facts;
        char format[JM_SOURCE_NAME_SIZE];
        jm_source_note_read(data + at, length, &facts, format);
    }
    fuzz_close_ledger(ledger);
}
