/* Entries as JSON objects, one a line: Google's goodput entries, and jobmeter's event log, which
 * adds a few keys to them. docs/events.md lists the keys; segment/entry_writer.h writes them. */
#ifndef JM_FORMATS_ENTRY_H
#define JM_FORMATS_ENTRY_H

#include <stddef.h>

#include "base/error.h"
#include "segment/event.h"

/* Passes on the event in one entry, if it has one; an object with no known key is no error. `line`
 * is used as scratch space and needs no NUL. Fails with -EBADMSG if it is damaged, -ENOTSUP if it
 * is the header of a newer version's log, or the sink's error. */
int jm_entry_parse(char *line, size_t size, struct jm_event_sink sink, struct jm_error *err);

#endif
