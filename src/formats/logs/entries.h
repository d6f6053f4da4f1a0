/* A log of goodput entries: Google's, jobmeter's own, or a Cloud Logging export of either. */
#ifndef JM_FORMATS_LOGS_ENTRIES_H
#define JM_FORMATS_LOGS_ENTRIES_H

#include "formats/logs/line.h"
#include "formats/training_log.h"

struct jm_entry_log;

/* NULL without memory. It keeps `facts` up to date, and names the format once it has seen it. */
struct jm_entry_log *jm_entry_log_create(const char *job_name, struct jm_event_sink sink,
                                         struct jm_damage_sink damage, struct jm_log_facts *facts);
void jm_entry_log_destroy(struct jm_entry_log *entries);

int jm_entry_log_take(struct jm_entry_log *entries, const struct jm_log_line *line,
                      struct jm_error *err);

/* Fails with -EINVAL if the log is of several jobs and none of them was chosen. */
int jm_entry_log_finish(struct jm_entry_log *entries, struct jm_error *err);

#endif
