/* An event as one line of an event log. Async-signal-safe, and independent of the locale. */
#ifndef JM_SEGMENT_ENTRY_WRITER_H
#define JM_SEGMENT_ENTRY_WRITER_H

#include <stddef.h>

#include "segment/event.h"

#define JM_EVENT_LOG_HEADER "{\"jobmeter_events\":1}\n"
#define JM_ENTRY_MAX_BYTES 4096

/* Returns the length, with the newline, or 0 for an unknown kind or phase. Long texts are cut. */
size_t jm_entry_write(const struct jm_event *event, char line[JM_ENTRY_MAX_BYTES]);

#endif
