#include "formats/logs/track.h"

/* The ledger puts a job's start before anything else of the same instant, so attempts are parted.
 */
static const double ATTEMPT_GAP_SECONDS = 1e-6;

static void write_event(struct jm_track *track, struct jm_event event)
{
    event.time = track->written_time = fmax(event.time, track->written_time);
    int rc = track->status < 0 ? 0 : track->sink.take(track->sink.context, &event);
    if (rc < 0)
        track->status = rc;
}

static void write_step(struct jm_track *track, uint64_t step, double time)
{
    track->written_step = step;
    write_event(track, (struct jm_event){.kind = JM_EVENT_STEP, .step = step, .time = time});
}

static void write_span(struct jm_track *track, const struct jm_pause *pause, double from, double to)
{
    if (!(to > from && to > track->written_time))
        return;
    track->facts->shown_phases |= 1U << pause->phase;
    struct jm_event event = {JM_EVENT_BEGIN, pause->phase, .time = from, .label = pause->label};
    write_event(track, event);
    event.kind = JM_EVENT_END;
    event.time = to;
    write_event(track, event);
}

static double end_of(const struct jm_pause *pause)
{
    return pause->start_date + pause->seconds;
}

void jm_track_add_pause(struct jm_track *track, struct jm_pause pause)
{
    if (!(pause.seconds > 0))
        return;
    if (track->pause_count > 0) {
        struct jm_pause *last = &track->pauses[track->pause_count - 1];
        if (last->phase == pause.phase && fabs(end_of(last) - pause.start_date) < 1e-3) {
            last->seconds += pause.seconds;
            return;
        }
    }
    if (track->pause_count < JM_TRACK_PAUSES)
        track->pauses[track->pause_count++] = pause;
}

double jm_track_paused(const struct jm_track *track, bool dated)
{
    double seconds = 0;
    for (size_t i = 0; i < track->pause_count; i++)
        if (dated == !isnan(track->pauses[i].start_date))
            seconds += track->pauses[i].seconds;
    return seconds;
}

void jm_track_write_pauses(struct jm_track *track, double time)
{
    size_t kept = 0;
    for (size_t i = 0; i < track->pause_count; i++) {
        const struct jm_pause *pause = &track->pauses[i];
        if (end_of(pause) <= time)
            write_span(track, pause, pause->start_date, end_of(pause));
        else
            track->pauses[kept++] = *pause;
    }
    track->pause_count = kept;
}

void jm_track_begin(struct jm_track *track, double time)
{
    if (track->has_attempts)
        time = fmax(time, track->written_time + ATTEMPT_GAP_SECONDS);
    track->has_attempts = true;
    track->total = 0;
    write_event(track, (struct jm_event){JM_EVENT_BEGIN, JM_PHASE_JOB, .time = time});
}

void jm_track_end(struct jm_track *track, double time, bool finished)
{
    write_event(track,
                (struct jm_event){JM_EVENT_END, JM_PHASE_JOB, .failed = !finished, .time = time});
}

void jm_track_total(struct jm_track *track, uint64_t total)
{
    if (total == 0 || total == track->total)
        return;
    track->total = total;
    write_event(track, (struct jm_event){.kind = JM_EVENT_TOTAL_STEPS, .step = total});
}

/* They stay one stretch, so that the ledger finds all of the start-up in them. */
void jm_track_first_steps(struct jm_track *track, uint64_t first, double start_time, uint64_t last,
                          double end_time)
{
    track->written_step = JM_NO_STEP;
    if (first <= last)
        write_step(track, first, start_time);
    track->step = last;
    track->time = fmax(end_time, track->written_time);
}

/* How much of the guessed pauses the steps' delay does not bear out. */
static double unproven_seconds(const struct jm_track *track, double delay)
{
    double guessed = 0;
    for (size_t i = 0; i < track->pause_count; i++)
        guessed += track->pauses[i].guessed ? track->pauses[i].seconds : 0;
    /* Steps that nearly kept their pace ran beside whatever wrote those lines. */
    return delay < guessed / 4 ? guessed : fmax(0, guessed - delay);
}

/* Writes the waiting pauses, up to `limit`, and returns their seconds. Guessed ones lose `unproven`
 * seconds from their start, where steps may still have run. */
static double write_between(struct jm_track *track, double limit, double unproven)
{
    double seconds = 0;
    size_t kept = 0;
    for (size_t i = 0; i < track->pause_count; i++) {
        const struct jm_pause *pause = &track->pauses[i];
        if (pause->start_date >= limit) {
            track->pauses[kept++] = *pause;
            continue;
        }
        double earliest = fmax(track->time, track->written_time);
        double start = isnan(pause->start_date) ? earliest : pause->start_date;
        double cut = pause->guessed ? fmin(unproven, pause->seconds) : 0;
        double from = fmax(start + cut, earliest), to = fmin(start + pause->seconds, limit);
        unproven -= cut;
        write_span(track, pause, from, to);
        seconds += fmax(0, to - from);
    }
    track->pause_count = kept;
    return seconds;
}

void jm_track_steps(struct jm_track *track, uint64_t last, double end_time)
{
    double width = (double)(last - track->step), seconds = fmax(0, end_time - track->time);
    write_step(track, track->step + 1, track->time);
    double unproven = unproven_seconds(track, seconds - width * track->pace);
    double pace = (seconds - write_between(track, end_time, unproven)) / width;
    if (last > track->written_step)
        write_step(track, last, end_time - pace);
    /* One stall moves the pace only a little. */
    track->pace = track->pace > 0 ? 0.7 * track->pace + 0.3 * fmin(pace, 2 * track->pace) : pace;
    track->step = last;
    track->time += seconds;
}

double jm_track_tail(struct jm_track *track, double limit, bool interrupted)
{
    if (interrupted) {
        write_step(track, track->step + 1, track->time);
    } else if (track->written_step != track->step) {
        /* A lone stretch: its steps are taken to be alike. */
        double width = (double)(track->step - track->written_step) + 1;
        double seconds = track->written_step == JM_NO_STEP ? 0 : track->time - track->written_time;
        write_step(track, track->step, track->time - seconds / fmax(width, 1));
    }
    write_between(track, limit, 0);
    return fmax(track->time, track->written_time);
}
