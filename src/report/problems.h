/* Renders the array of problems that the API gives. */
#ifndef JM_REPORT_PROBLEMS_H
#define JM_REPORT_PROBLEMS_H

#include <json.h>

#include "base/buffer.h"

/* Appends every open problem, and the first `max_closed` closed ones. */
void jm_problems_text(struct json_object *problems, size_t max_closed, double now,
                      struct jm_buffer *out);

#endif
