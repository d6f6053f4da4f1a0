/* Turns what ordinary logs say into events. Such a log reports now and then that a step has ended,
 * by a clock that may be coarse, jump or start again; the ledger wants to know when steps and
 * attempts start. The events' times never fall. */
#ifndef JM_FORMATS_LOGS_TIMELINE_H
#define JM_FORMATS_LOGS_TIMELINE_H

#include <math.h>

#include "formats/training_log.h"

/* Step `step` has ended. Of its times, the first that is not NAN is used. */
struct jm_step_report {
    uint64_t step;
    uint64_t total; /* 0 if unknown. */
    double date;
    double arrival_time;
    double elapsed;      /* Since training started. */
    double step_seconds; /* The mean since the report before. */
    bool torn;           /* Its numbers may have lost digits. */
};

#define JM_UNTIMED_REPORT \
    ((struct jm_step_report){.date = NAN, .arrival_time = NAN, .elapsed = NAN, .step_seconds = NAN})

#define JM_NO_STEP UINT64_MAX

/* Something other than stepping, between two reports. */
struct jm_pause {
    enum jm_phase phase;
    const char *label; /* A constant, or NULL. */
    double start_date; /* NAN if only its length is known. */
    double seconds;
    bool guessed; /* From the lines around it: it counts only as far as the steps were delayed. */
};

struct jm_log_timeline;

/* NULL without memory. It keeps `facts` up to date, except for the format's name. */
struct jm_log_timeline *jm_log_timeline_create(struct jm_event_sink sink,
                                               struct jm_log_facts *facts);
void jm_log_timeline_destroy(struct jm_log_timeline *timeline);

void jm_log_timeline_report(struct jm_log_timeline *timeline, struct jm_step_report report);
void jm_log_timeline_pause(struct jm_log_timeline *timeline, struct jm_pause pause);

/* The program started; `date` may be NAN. Unless it is `certain`, it counts only if the steps then
 * go back or stall, since another process may write to the same log. */
void jm_log_timeline_start(struct jm_log_timeline *timeline, double date, bool certain);

/* After a start: training begins at `date`, or NAN, having done `steps_done`, or JM_NO_STEP. */
void jm_log_timeline_ready(struct jm_log_timeline *timeline, double date, uint64_t steps_done);

/* The program ended, by finishing or by being stopped. `date` may be NAN. */
void jm_log_timeline_end(struct jm_log_timeline *timeline, double date, bool finished);

/* Passes on the latest report without waiting for the clock to move. */
void jm_log_timeline_flush(struct jm_log_timeline *timeline);
void jm_log_timeline_finish(struct jm_log_timeline *timeline);

/* 0, or the sink's first error, after which nothing more is passed on. */
int jm_log_timeline_status(const struct jm_log_timeline *timeline);

#endif
