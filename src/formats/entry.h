/* Entries as JSON objects, one a line: Google's goodput entries, and jobmeter's event log, which
 * adds a few keys to them. docs/events.md lists the keys; segment/entry_writer.h writes them. */
#ifndef JM_FORMATS_ENTRY_H
#define JM_FORMATS_ENTRY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "formats/json_scan.h"
#include "segment/entry_writer.h"
#include "segment/event.h"

/* Passes on the event in one entry, if it has one; an object with no known key is no error. `line`
 * needs no NUL. Fails with -EBADMSG if it is damaged, -ENOTSUP if it
 * is the header of a newer version's log, or the sink's error. */
int jm_entry_parse(const char *line, size_t size, struct jm_event_sink sink, struct jm_error *err);

/* Beyond these a number is damage: 2^53, and the year 9999. */
#define JM_MAX_STEP 9007199254740992.0
#define JM_MAX_TIME 253402300800.0

/* An entry, with the texts that its event points to. */
struct jm_entry {
    bool has_event;
    bool is_header; /* Of jobmeter's own log. */
    bool exported;  /* It came wrapped, as Cloud Logging exports it. */
    struct jm_event event;
    struct jm_scanned time; /* Where the line gave the event's time and step. */
    struct jm_scanned step;
    char label[JM_ENTRY_MAX_BYTES];
    char job_name[JM_ENTRY_MAX_BYTES];
};

/* Fails as jm_entry_parse() does. `has_event` and the kind then still tell what it was to be. */
int jm_entry_read(const char *line, size_t size, struct jm_entry *entry, struct jm_error *err);

#endif
