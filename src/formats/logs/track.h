/* The timeline's output: writes attempts, stretches of steps and the pauses in them as events. */
#ifndef JM_FORMATS_LOGS_TRACK_H
#define JM_FORMATS_LOGS_TRACK_H

#include "formats/logs/timeline.h"

#define JM_TRACK_PAUSES 64

struct jm_track {
    struct jm_event_sink sink;
    struct jm_log_facts *facts;
    int status;
    double written_time; /* Of the last event. */
    bool has_attempts;
    uint64_t written_step; /* The last to start. */
    uint64_t step;         /* The last to end, */
    double time;           /* and when. */
    double pace;           /* Recent seconds a step, or NAN. */
    uint64_t total;
    struct jm_pause pauses[JM_TRACK_PAUSES]; /* Not yet written. */
    size_t pause_count;
};

void jm_track_add_pause(struct jm_track *track, struct jm_pause pause);

/* The seconds of the waiting pauses: of those with a date, or of those without. */
double jm_track_paused(const struct jm_track *track, bool dated);

/* Writes the waiting pauses that have a date and are over by `time`. */
void jm_track_write_pauses(struct jm_track *track, double time);

void jm_track_begin(struct jm_track *track, double time);
void jm_track_end(struct jm_track *track, double time, bool finished);
void jm_track_total(struct jm_track *track, uint64_t total);

/* An attempt's first steps, `first` to `last`. */
void jm_track_first_steps(struct jm_track *track, uint64_t first, double start_time, uint64_t last,
                          double end_time);

/* The steps since the last stretch, up to `last`. */
void jm_track_steps(struct jm_track *track, uint64_t last, double end_time);

/* Writes what followed an attempt's last step, up to `limit`, and returns when that was over. With
 * `interrupted`, the step that was then under way starts too. */
double jm_track_tail(struct jm_track *track, double limit, bool interrupted);

#endif
