/* The sections of the text report. Each appends whole lines, or nothing. */
#ifndef JM_REPORT_TEXT_H
#define JM_REPORT_TEXT_H

#include <stdint.h>

#include "report/words.h"

/* As a limit on rows: all of them, with nothing cut. */
#define JM_ALL SIZE_MAX

/* The width of a label such as "Memory". */
#define JM_LABEL_WIDTH 9

/* Moves a section to `out`, set off by an empty line, if it has anything to say. */
void jm_add_section(struct jm_buffer *out, struct jm_buffer *section);

/* The outcome and the verdict. */
void jm_text_headline(struct json_object *report, struct jm_buffer *out);

/* The first `max_findings` come with their evidence and advice. */
void jm_text_findings(struct json_object *report, size_t max_findings, struct jm_buffer *out);
/* The finding that ended the job or holds it still, or NULL. */
struct json_object *jm_decisive_finding(struct json_object *report);
/* Adds a sentence on what the findings cost, and returns true; unless they have no price to name.
 */
bool jm_add_savings(struct jm_buffer *out, struct json_object *report);

#define JM_BAR_WIDTH 40
#define JM_CAUSES_OF_WAITING " straggler load_imbalance "

/* A row's bar, which points to the report's findings of those `causes`: a text with a space on both
 * sides of each. Either may be NULL. */
void jm_table_add_bar(struct jm_table *table, double share, struct json_object *report,
                      const char *causes);

void jm_text_time(struct json_object *report, struct jm_buffer *out);
void jm_text_mpi(struct json_object *report, size_t max_rows, struct jm_buffer *out);
void jm_text_files(struct json_object *report, size_t max_rows, struct jm_buffer *out);
void jm_text_resources(struct json_object *report, size_t max_attempts, struct jm_buffer *out);
void jm_text_gpus(struct json_object *report, struct jm_buffer *out);
void jm_text_metrics(struct json_object *report, size_t max_rows, struct jm_buffer *out);
void jm_text_gaps(struct json_object *report, size_t max_gaps, struct jm_buffer *out);

/* Only in the full report. */
void jm_text_details(struct json_object *report, struct jm_buffer *out);
void jm_text_gpu_table(struct json_object *gpus, struct jm_buffer *out);
void jm_text_native_series(struct json_object *report, struct jm_buffer *out);

/* What about its GPUs keeps a job from a clean bill of health, as a clause; or NULL. */
const char *jm_gpu_reservation(struct json_object *report);

/* How far apart the least and the most busy rank were, as a share of the latter; else NAN. */
double jm_rank_spread(struct json_object *report);

/* How long any launch was running, and the cores that were busy on average; else NAN. */
double jm_running_seconds(struct json_object *report);
double jm_cores_used(struct json_object *report);

/* Whether the series is the user's own, and for a counter, no part of a histogram. */
bool jm_is_users_series(const char *key);
bool jm_is_users_counter(struct json_object *histogram_names, const char *key);

/* For the above; release it with json_object_put(). */
struct json_object *jm_histogram_names(struct json_object *report);

#endif
