/* One rule on one view, with what it remembers of each series there. */
#ifndef JM_ANALYSIS_ALERTS_WATCH_H
#define JM_ANALYSIS_ALERTS_WATCH_H

#include "analysis/alerts/problems.h"
#include "analysis/alerts/rule.h"
#include "metrics/series.h"

/* So that one job cannot use up what all share. */
#define JM_WATCH_SERIES_MAX 10000
#define JM_WATCH_PROBLEMS_MAX 100

/* What all watches share. */
struct jm_alert_book {
    const char *node;
    struct jm_problems *problems;
    uint64_t refused; /* Samples that a limit kept from counting. */
};

/* Set the first two members, and zero the rest. */
struct jm_alert_watch {
    const struct jm_rule *rule;
    const char *job; /* NULL outside JM_ALERT_JOB. */
    struct jm_alert_track **tracks;
    size_t track_count;
    struct jm_map index;
    size_t open_count;
    double sample_time; /* Of the last sample. */
    double due_time;
    unsigned repeats; /* Samples since the view was last read. */
    bool current;     /* The view has not changed since then. */
};

/* Its problems stay open, and are no longer `watched`. */
void jm_alert_watch_free(struct jm_alert_watch *watch);
void jm_alert_watch_close_all(struct jm_alert_watch *watch, struct jm_alert_book *book, double now,
                              const char *reason);

/* Takes over an open problem, if its rule would have opened that one. */
bool jm_alert_watch_adopt(struct jm_alert_watch *watch, struct jm_problem *problem);

/* Whether more samples of an unchanged view would change nothing. */
bool jm_alert_watch_is_settled(const struct jm_alert_watch *watch);
/* The view has changed since `last_tick`. */
void jm_alert_watch_wake(struct jm_alert_watch *watch, double last_tick);

bool jm_alert_watch_is_due(const struct jm_alert_watch *watch, double now);
/* `view` is NULL if the watch is `current`. */
void jm_alert_watch_sample(struct jm_alert_watch *watch, struct jm_alert_book *book,
                           const struct jm_series_set *view, double now);

/* Calls back with each series that the rule picks and that has a value. */
typedef void jm_value_visitor(void *context, const char *key, double value, bool is_counter);
void jm_rule_each_value(const struct jm_rule *rule, const struct jm_series_set *view,
                        jm_value_visitor *visit, void *context);

#endif
