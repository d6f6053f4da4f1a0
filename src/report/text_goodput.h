/* The sections of a training job's text. Each appends whole lines, or nothing, unless it says so.
 */
#ifndef JM_REPORT_TEXT_GOODPUT_H
#define JM_REPORT_TEXT_GOODPUT_H

#include "report/text.h"

#define JM_ROW_QUEUED "queued to restart"
#define JM_ROW_NOT_SUBMITTED "not submitted"

/* The report's `goodput` if the job is told as one of training, else NULL. */
struct json_object *jm_training_of(struct json_object *report);

/* What a bucket is called in a table; NULL if `key` is not that of one. */
const char *jm_badput_row(const char *key);

/* Phrases: "43,200 steps"; "Goodput 77%."; and, as a sentence after a space, the largest loss
 * among the rows of jm_text_breakdown(). */
void jm_add_step_count(struct jm_buffer *out, struct json_object *goodput);
void jm_add_goodput_share(struct jm_buffer *out, struct json_object *goodput);
void jm_add_largest_loss(struct jm_buffer *out, struct json_object *goodput, bool whole);

/* A row of a table aligned "lrrl": a name, its time, and its share as a figure and a bar. `report`,
 * whose findings mark the bar, may be NULL. */
void jm_add_share_row(struct jm_table *table, struct json_object *report, const char *name,
                      double seconds, double elapsed);

/* Unless `whole`, the parts of start-up share a row, and so do the lesser custom events. */
/* `report` has the findings that rows point to, or is NULL. */
void jm_text_breakdown(struct json_object *goodput, struct json_object *report, bool whole,
                       struct jm_buffer *out);

/* The attempts and the progress. `report` tells how attempts ended, and may be NULL. */
void jm_text_training(struct json_object *goodput, struct json_object *report, size_t max_attempts,
                      struct jm_buffer *out);

/* What the ledger could not know, left out or took in. `report` may be NULL. */
void jm_text_goodput_notes(struct json_object *goodput, struct json_object *report,
                           struct jm_buffer *out);

/* One line each, in place of the bars of jm_text_time(). */
void jm_text_machine_time(struct json_object *report, struct jm_buffer *out);
void jm_text_step_spread(struct json_object *report, struct jm_buffer *out);

/* Whether the gauge came from the ledger, and so is not the user's. */
bool jm_is_goodput_gauge(struct json_object *report, const char *key);

#endif
