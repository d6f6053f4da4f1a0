/* Two jobs side by side. */
#ifndef JM_REPORT_COMPARE_H
#define JM_REPORT_COMPARE_H

#include <json.h>

#include "base/buffer.h"

/* Takes two reports of any detail. Release `*out` with json_object_put(). 0 or -ENOMEM. */
int jm_compare_build(struct json_object *a, struct json_object *b, struct json_object **out);

/* Appends to `out`. */
void jm_compare_text(struct json_object *comparison, struct jm_buffer *out);

#endif
