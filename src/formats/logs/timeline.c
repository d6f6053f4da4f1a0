#include "formats/logs/timeline.h"

#include <stdlib.h>

#include "formats/logs/track.h"

enum {
    MAX_STARTS = 256
};

/* Dates in whole seconds, and lines from several ranks, disagree by up to this. */
static const double CLOCK_SLACK_SECONDS = 1;
/* Steps have stalled if they took this many times as long as usual. */
static const double STALL_FACTOR = 3;

enum stage {
    BEFORE_STEPS,
    FIRST_REPORT, /* It waits for the second, which shows how many steps a report covers. */
    STEPPING,
};

struct jm_log_timeline {
    struct jm_track track;
    enum stage stage;
    struct jm_step_report last;
    double last_time;  /* While STEPPING. The track is behind it until the clock moves. */
    uint64_t interval; /* Steps between the last two reports, or 0. */
    double shift;      /* Added to dates, to undo their clock's jumps back. */

    /* Since the last report. */
    double starts[MAX_STARTS];
    size_t start_count;
    bool surely_started;
    double ready_date;
    uint64_t steps_done;
    bool ended, finished;
    double end_date;
};

static void forget_starts(struct jm_log_timeline *timeline)
{
    timeline->start_count = 0;
    timeline->surely_started = false;
    timeline->ready_date = NAN;
    timeline->steps_done = JM_NO_STEP;
}

struct jm_log_timeline *jm_log_timeline_create(struct jm_event_sink sink,
                                               struct jm_log_facts *facts)
{
    struct jm_log_timeline *timeline = calloc(1, sizeof *timeline);
    if (!timeline)
        return NULL;
    timeline->track = (struct jm_track){.sink = sink, .facts = facts, .pace = NAN};
    timeline->end_date = NAN;
    forget_starts(timeline);
    return timeline;
}

void jm_log_timeline_destroy(struct jm_log_timeline *timeline)
{
    free(timeline);
}

int jm_log_timeline_status(const struct jm_log_timeline *timeline)
{
    return timeline->track.status;
}

static double date_of(const struct jm_step_report *report)
{
    return isnan(report->date) ? report->arrival_time : report->date;
}

/* NAN if the log has no times, and below zero if its dates went back. */
static double seconds_between(const struct jm_step_report *from, const struct jm_step_report *to)
{
    double by_date = date_of(to) - date_of(from);
    if (!isnan(by_date))
        return by_date;
    if (!isnan(to->elapsed))
        return to->elapsed >= from->elapsed ? to->elapsed - from->elapsed : to->elapsed;
    return to->step > from->step ? (double)(to->step - from->step) * to->step_seconds : NAN;
}

/* A date on the track's clock. One before `earliest` shows that its own clock was set back. */
static double place_date(struct jm_log_timeline *timeline, double date, double earliest,
                         double guess)
{
    if (date + timeline->shift < earliest - CLOCK_SLACK_SECONDS)
        timeline->shift = earliest + fmax(guess, 0) - date;
    return fmax(date + timeline->shift, earliest);
}

/* Writes the starts up to `limit`, each but the last as an attempt that never reached a step. */
static bool write_starts(struct jm_log_timeline *timeline, double limit)
{
    struct jm_track *track = &timeline->track;
    size_t count = 0;
    for (; count < timeline->start_count && !(timeline->starts[count] > limit); count++) {
        if (count > 0) {
            jm_track_write_pauses(track, timeline->starts[count] + timeline->shift);
            jm_track_end(track, track->written_time, false);
        }
        jm_track_begin(track,
                       place_date(timeline, timeline->starts[count], track->written_time, 0));
    }
    return count > 0;
}

/* The first of the steps that an attempt's first report covers. */
static uint64_t first_step(const struct jm_log_timeline *timeline)
{
    const struct jm_step_report *report = &timeline->last;
    uint64_t step = report->step, lowest = step > 0;
    if (timeline->steps_done < step)
        return timeline->steps_done + 1;
    bool time_for_all = !(report->elapsed < 0.8 * (double)step * timeline->track.pace);
    if (!timeline->track.has_attempts && !isnan(report->elapsed) && time_for_all)
        return lowest;
    if (timeline->interval == 0)
        return step;
    return step + 1 >= timeline->interval ? step + 1 - timeline->interval : lowest;
}

static void write_dated_opening(struct jm_log_timeline *timeline, uint64_t first, double seconds)
{
    struct jm_track *track = &timeline->track;
    const struct jm_step_report *report = &timeline->last;
    bool started = write_starts(timeline, date_of(report));
    double end = place_date(timeline, date_of(report), track->written_time, 0);
    if (isnan(seconds) && (started || track->has_attempts || isnan(report->date)))
        seconds = (double)(report->step - first + 1) * track->pace;
    if (isnan(seconds))
        first = report->step + 1; /* The log shows nothing before this report. */
    double start = end - fmax(seconds, 0);
    if (!isnan(timeline->ready_date))
        start = fmin(timeline->ready_date + timeline->shift, end);
    if (!started)
        jm_track_begin(track, start);
    jm_track_write_pauses(track, end);
    jm_track_first_steps(track, first, start, report->step, end);
}

static void write_undated_opening(struct jm_log_timeline *timeline, uint64_t first, double seconds)
{
    struct jm_track *track = &timeline->track;
    double ready = timeline->ready_date;
    if (!write_starts(timeline, INFINITY))
        jm_track_begin(track, ready + timeline->shift);
    jm_track_write_pauses(track, INFINITY);
    double start = fmax(ready + timeline->shift, track->written_time);
    jm_track_first_steps(track, first, start, timeline->last.step, start + fmax(seconds, 0));
}

/* Writes an attempt up to its first report. */
static void open_attempt(struct jm_log_timeline *timeline)
{
    const struct jm_step_report *report = &timeline->last;
    uint64_t first = first_step(timeline);
    double seconds = report->elapsed;
    if (isnan(seconds))
        seconds = (double)(report->step - first + 1) * report->step_seconds;
    if (isnan(date_of(report)))
        write_undated_opening(timeline, first, seconds);
    else
        write_dated_opening(timeline, first, isnan(report->date) ? NAN : seconds);
    jm_track_total(&timeline->track, report->total);
    timeline->last_time = timeline->track.time;
    timeline->stage = STEPPING;
    forget_starts(timeline);
}

void jm_log_timeline_flush(struct jm_log_timeline *timeline)
{
    if (timeline->stage != STEPPING || timeline->last.step == timeline->track.step)
        return;
    jm_track_steps(&timeline->track, timeline->last.step, timeline->last_time);
    jm_track_total(&timeline->track, timeline->last.total);
}

static bool has_finished(const struct jm_log_timeline *timeline, bool is_last)
{
    uint64_t total = timeline->last.total;
    if (total && timeline->last.step + timeline->interval >= total + (timeline->interval > 1))
        return true;
    return timeline->ended ? timeline->finished : is_last && !total;
}

/* The last attempt of a log that stops short of its total is left open: it may be running. */
static void close_attempt(struct jm_log_timeline *timeline, bool is_last)
{
    struct jm_track *track = &timeline->track;
    if (timeline->stage == FIRST_REPORT)
        open_attempt(timeline);
    jm_log_timeline_flush(timeline);
    bool finished = has_finished(timeline, is_last);
    double limit = timeline->start_count ? timeline->starts[0] + timeline->shift : NAN;
    double end = timeline->end_date + timeline->shift;
    bool interrupted = !finished && (is_last || end > track->time);
    end = fmax(end, jm_track_tail(track, isnan(limit) ? INFINITY : limit, interrupted));
    if (finished || timeline->ended || !is_last)
        jm_track_end(track, end, finished);
    timeline->stage = BEFORE_STEPS;
    timeline->ended = false;
    timeline->end_date = NAN;
}

static double time_of(struct jm_log_timeline *timeline, const struct jm_step_report *report)
{
    const struct jm_track *track = &timeline->track;
    double width = (double)(report->step - timeline->last.step), usual = width * track->pace;
    if (!isnan(date_of(report))) {
        double time = place_date(timeline, date_of(report), timeline->last_time, usual);
        double finer = timeline->last_time + width * report->step_seconds;
        bool coarse = report->date == floor(report->date);
        return coarse && fabs(finer - time) < CLOCK_SLACK_SECONDS ? finer : time;
    }
    double seconds = fmax(seconds_between(&timeline->last, report), 0);
    /* Some programs stop the step timer for a pause, and some leave it running. */
    double paused = jm_track_paused(track, false);
    bool left_out = isnan(report->elapsed) && seconds - usual < paused / 2;
    return timeline->last_time + seconds + (left_out ? paused : 0);
}

static void carry_on(struct jm_log_timeline *timeline, const struct jm_step_report *report)
{
    timeline->interval = report->step - timeline->last.step;
    if (timeline->stage == FIRST_REPORT) {
        double pace = seconds_between(&timeline->last, report) / (double)timeline->interval;
        timeline->track.pace = pace >= 0 ? pace : NAN;
        open_attempt(timeline);
    }
    double time = time_of(timeline, report);
    /* Reports of one instant are one stretch, or a coarse clock would show steps of no length. */
    if (time > timeline->last_time)
        jm_log_timeline_flush(timeline);
    timeline->last_time = time;
    timeline->ended = false;
    timeline->end_date = NAN;
    forget_starts(timeline);
}

static bool is_restart(const struct jm_log_timeline *timeline, const struct jm_step_report *report)
{
    const struct jm_step_report *last = &timeline->last;
    double seconds = seconds_between(last, report), pace = timeline->track.pace;
    if (report->step < last->step) {
        /* Ranks that share a log may write a little out of turn. */
        bool late_rank = last->step - report->step <= 2 * timeline->interval &&
                         fabs(seconds) < (double)timeline->interval * pace / 2;
        return !late_rank;
    }
    double usual = fmax((double)(report->step - last->step), (double)timeline->interval) * pace;
    double unexplained = seconds - jm_track_paused(&timeline->track, true);
    return timeline->stage == STEPPING && timeline->start_count > 0 &&
           unexplained > STALL_FACTOR * usual + CLOCK_SLACK_SECONDS;
}

static bool is_believable(const struct jm_log_timeline *timeline,
                          const struct jm_step_report *report)
{
    const struct jm_step_report *last = &timeline->last;
    if (!report->torn || timeline->stage == BEFORE_STEPS)
        return true;
    return report->step > last->step && report->total == last->total &&
           isnan(report->date) == isnan(last->date) && !(report->date < last->date) &&
           isnan(report->elapsed) == isnan(last->elapsed) && !(report->elapsed < last->elapsed) &&
           isnan(report->step_seconds) == isnan(last->step_seconds);
}

static void note_facts(struct jm_log_timeline *timeline, const struct jm_step_report *report)
{
    struct jm_log_facts *facts = timeline->track.facts;
    bool dated = !isnan(date_of(report)) || !isnan(timeline->ready_date);
    facts->steps++;
    facts->has_durations |= dated || !isnan(report->elapsed) || !isnan(report->step_seconds);
    facts->has_dates |= dated;
    facts->shows_downtime |= dated;
    facts->shown_phases |= 1U << JM_PHASE_JOB;
}

void jm_log_timeline_report(struct jm_log_timeline *timeline, struct jm_step_report report)
{
    if (!is_believable(timeline, &report))
        return;
    /* Pauses that came before the last report must not be counted against this one. */
    if (timeline->track.pause_count > 0)
        jm_log_timeline_flush(timeline);
    if (timeline->stage != BEFORE_STEPS && is_restart(timeline, &report))
        close_attempt(timeline, false);
    if (timeline->stage != BEFORE_STEPS && report.step <= timeline->last.step)
        return;
    note_facts(timeline, &report);
    if (timeline->stage == BEFORE_STEPS)
        timeline->stage = FIRST_REPORT;
    else
        carry_on(timeline, &report);
    timeline->last = report;
}

void jm_log_timeline_pause(struct jm_log_timeline *timeline, struct jm_pause pause)
{
    if (timeline->stage == BEFORE_STEPS && isnan(pause.start_date))
        return;
    jm_log_timeline_flush(timeline);
    pause.start_date += timeline->shift;
    jm_track_add_pause(&timeline->track, pause);
}

void jm_log_timeline_start(struct jm_log_timeline *timeline, double date, bool certain)
{
    if (certain && timeline->stage != BEFORE_STEPS)
        close_attempt(timeline, false);
    timeline->surely_started |= certain;
    timeline->start_count -= timeline->start_count == MAX_STARTS;
    timeline->starts[timeline->start_count++] = date;
}

void jm_log_timeline_ready(struct jm_log_timeline *timeline, double date, uint64_t steps_done)
{
    if (timeline->stage != BEFORE_STEPS)
        close_attempt(timeline, false);
    timeline->ready_date = date;
    timeline->steps_done = steps_done;
}

void jm_log_timeline_end(struct jm_log_timeline *timeline, double date, bool finished)
{
    if (timeline->stage == BEFORE_STEPS || timeline->ended)
        return;
    timeline->ended = true;
    timeline->finished = finished;
    timeline->end_date = date;
}

void jm_log_timeline_finish(struct jm_log_timeline *timeline)
{
    if (timeline->stage != BEFORE_STEPS)
        close_attempt(timeline, true);
    else if (timeline->track.has_attempts && timeline->surely_started &&
             write_starts(timeline, INFINITY))
        jm_track_write_pauses(&timeline->track, INFINITY);
    forget_starts(timeline);
}
