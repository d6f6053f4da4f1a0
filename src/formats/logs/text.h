/* Reads a text log in every dialect at once, until one of them proves to be the log's. */
#ifndef JM_FORMATS_LOGS_TEXT_H
#define JM_FORMATS_LOGS_TEXT_H

#include "formats/logs/line.h"
#include "formats/training_log.h"

struct jm_text_log;

/* `pattern` may be NULL. Fails as jm_pattern_create() does. */
int jm_text_log_create(const char *pattern, struct jm_event_sink sink, struct jm_damage_sink damage,
                       struct jm_text_log **out, struct jm_error *err);
void jm_text_log_destroy(struct jm_text_log *log);

int jm_text_log_take(struct jm_text_log *log, const struct jm_log_line *line);

/* For a live log: passes on all that has been read. */
int jm_text_log_flush(struct jm_text_log *log);
int jm_text_log_finish(struct jm_text_log *log);

/* NULL until the dialect is known. */
const struct jm_log_facts *jm_text_log_facts(const struct jm_text_log *log);
bool jm_text_log_is_json(const struct jm_text_log *log);

#endif
