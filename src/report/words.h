/* Phrases about a job, from the members of its report. */
#ifndef JM_REPORT_WORDS_H
#define JM_REPORT_WORDS_H

#include "formats/json.h"
#include "formats/signals.h"
#include "formats/units.h"
#include "report/layout.h"
#include "report/uses.h"

/* A sorted array of names, as in "n[11-14,17],gpu3", or "64 hosts" if that is wider than `width`.
 */
void jm_add_hosts(struct jm_buffer *out, struct json_object *hosts, size_t width);

/* A command in at most `width` columns, first without its folders and then without its launcher. */
void jm_add_short_command(struct jm_buffer *out, const char *command, size_t width);

/* For a job, an attempt, a step or a rank: "completed", "exit 3", "SIGTERM", "lost". */
struct jm_figure jm_short_outcome(struct json_object *value);

/* Whether the value's member is this text. */
bool jm_says(struct json_object *value, const char *key, const char *text);

/* The entry of `unchecked` whose `what` starts so, or that has the member `key`; else NULL. */
struct json_object *jm_gap_about(struct json_object *report, const char *what);
struct json_object *jm_gap_with(struct json_object *report, const char *key);

/* As jm_uses has them, but idle time is not called that where it may be I/O. */
struct jm_use_names jm_use_names(struct json_object *report, enum jm_use use);

/* The seconds of one use, with 0 for unknown. */
double jm_use_seconds(struct json_object *value, enum jm_use use);

#endif
