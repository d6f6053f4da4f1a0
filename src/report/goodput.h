/* A ledger's summary as the report's `goodput` member, and that member as text. */
#ifndef JM_REPORT_GOODPUT_H
#define JM_REPORT_GOODPUT_H

#include "analysis/ledger.h"
#include "base/buffer.h"
#include "formats/json.h"
#include "formats/training_log.h"

/* Fills `value`. Check jm_json_status() afterwards. */
void jm_put_goodput(struct json_object *value, const struct jm_goodput *goodput,
                    const struct jm_log_facts *facts);

/* Appends the whole text of `jobmeter goodput`. `name` is that of the file or job. */
void jm_goodput_text(struct json_object *goodput, const char *name, struct jm_buffer *out);

#endif
