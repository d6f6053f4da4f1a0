/* A kind of text log. A new one is a source file and a line in the list in text.c. */
#ifndef JM_FORMATS_LOGS_DIALECT_H
#define JM_FORMATS_LOGS_DIALECT_H

#include "formats/logs/line.h"
#include "formats/logs/timeline.h"

/* A line without its colour codes. Both texts end with a NUL. */
struct jm_text_line {
    const char *text;
    const char *lower;
    size_t size;
    uint64_t number;
    double arrival_time;
    bool torn;
};

struct jm_pattern;

/* One dialect's attempt to read a log. */
struct jm_dialect_reading {
    struct jm_log_timeline *timeline;
    struct jm_log_facts facts;
    struct jm_damage_sink damage;
    struct jm_pattern *pattern; /* NULL unless one was given. */
    bool sure;                  /* The dialect sets it once the log can be no other. */
    void *state;                /* Starts as zeroes. */
};

struct jm_dialect {
    const char *name;
    bool is_json; /* Then a line that is not JSON is damaged. */
    size_t state_size;
    void (*take)(struct jm_dialect_reading *reading, const struct jm_text_line *line);
    void (*finish)(struct jm_dialect_reading *reading); /* May be NULL. */
};

extern const struct jm_dialect jm_dialect_megatron, jm_dialect_trainer_log,
    jm_dialect_trainer_state, jm_dialect_progress_bar, jm_dialect_plain, jm_dialect_pattern;

/* A report of `step` with no time yet but the line's arrival. */
static inline struct jm_step_report jm_report_of(const struct jm_text_line *line, uint64_t step)
{
    struct jm_step_report report = JM_UNTIMED_REPORT;
    report.step = step;
    report.arrival_time = line->arrival_time;
    report.torn = line->torn;
    return report;
}

#define JM_VALIDATION "validation"

#endif
