/* Renders the list from jm_report_jobs(). Both append to `out`. */
#ifndef JM_REPORT_JOBS_H
#define JM_REPORT_JOBS_H

#include <json.h>

#include "base/buffer.h"

void jm_jobs_text(struct json_object *list, double now, struct jm_buffer *out);

/* RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe before it. */
void jm_jobs_csv(struct json_object *list, struct jm_buffer *out);

#endif
