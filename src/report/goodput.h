/* A ledger's summary as the report's `goodput` member, and that member as text. */
#ifndef JM_REPORT_GOODPUT_H
#define JM_REPORT_GOODPUT_H

#include "analysis/ledger.h"
#include "base/buffer.h"
#include "formats/json.h"
#include "formats/training_log.h"

/* Reads from, to, window and ideal-step, as `get` gives them; NULL is not given. Messages put
 * `prefix` before those names. 0 or -EINVAL. */
int jm_goodput_query_parse(const char *(*get)(const void *context, const char *name),
                           const void *context, const char *prefix, struct jm_ledger_query *out,
                           struct jm_error *err);

/* -EINVAL if such a log cannot answer the query. The message goes after the log's name. */
int jm_goodput_query_check(const struct jm_ledger_query *query, const struct jm_log_facts *facts,
                           const char *prefix, struct jm_error *err);

/* Fills `value`. Check jm_json_status() afterwards. */
void jm_put_goodput(struct json_object *value, const struct jm_goodput *goodput,
                    const struct jm_log_facts *facts);

/* Appends the whole text of `jobmeter goodput`. `name` is that of the file or job. */
void jm_goodput_text(struct json_object *goodput, const char *name, struct jm_buffer *out);

#endif
