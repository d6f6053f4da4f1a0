/* Reads the clock of a text log with no fixed format, and the lines between its steps: starts,
 * validation, saves and restores. */
#ifndef JM_FORMATS_LOGS_PROSE_H
#define JM_FORMATS_LOGS_PROSE_H

#include "formats/logs/dialect.h"

/* All zeroes before the first line. */
struct jm_prose {
    bool has_date;
    bool only_time_of_day;
    double date; /* Of the last line with one. */
    double days;
    uint64_t opening; /* A hash of the first line's words. */
    bool start_waits; /* For its first step. */
    double start_date;
};

enum jm_topic {
    JM_TOPIC_NONE,
    JM_TOPIC_VALIDATION,
    JM_TOPIC_SAVE,
    JM_TOPIC_RESTORE
};

enum jm_topic jm_prose_topic(const char *lower);

/* Takes what jm_find_date() gave for a step's line, and returns the date to report. */
double jm_prose_step(struct jm_prose *prose, const struct jm_text_line *line, double date);

/* Takes a line that is no step's. With `find_starts` false, only `is_start` makes it a start. */
void jm_prose_other(struct jm_prose *prose, struct jm_log_timeline *timeline,
                    const struct jm_text_line *line, bool find_starts, bool is_start);

#endif
