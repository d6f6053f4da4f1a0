/* Megatron-LM's console output. Its step lines give the mean time since the line before, and in
 * older versions only the lines around training have dates. */
#include <string.h>

#include "formats/logs/dialect.h"
#include "formats/logs/wording.h"

/* A line that arrives this far from its date is a copy of an old one, or of another zone. */
static const double STALE_SECONDS = 600;

struct megatron {
    bool initialised;
    double initialised_date;
    double init_seconds;
    double load_seconds;
    bool knows_steps_done;
    uint64_t steps_done;
    bool timed_save; /* Since the last step line. */
};

static const char *after(const struct jm_text_line *line, const char *phrase)
{
    const char *at = strstr(line->lower, phrase);
    return at ? at + strlen(phrase) : NULL;
}

/* "name: 12.5", or "name ....: (11.0, 12.5)" over the ranks, of which the slowest counts. */
static double timer_seconds(const struct jm_text_line *line, const char *name)
{
    const char *at = after(line, name);
    if (!at || at[strspn(at, " .")] != ':')
        return NAN;
    at += strspn(at, " .:");
    if (*at == '(' && strchr(at, ','))
        at = strchr(at, ',') + 1;
    return jm_scan_seconds(at + strspn(at, " ")) / 1000;
}

static double date_of(const struct jm_text_line *line)
{
    double date = jm_find_date(line->text);
    if (fabs(date - line->arrival_time) > STALE_SECONDS)
        return line->arrival_time;
    return date >= JM_DAY_SECONDS ? date : NAN;
}

static void add_pause(struct jm_dialect_reading *reading, enum jm_phase phase, double start_date,
                      double seconds)
{
    const char *label = phase == JM_PHASE_CUSTOM ? JM_VALIDATION : NULL;
    jm_log_timeline_pause(reading->timeline,
                          (struct jm_pause){phase, label, start_date, seconds, false});
}

static struct jm_count find_iteration(const struct jm_text_line *line)
{
    for (const char *at = line->lower; (at = strstr(at, "iteration "));) {
        at += strlen("iteration ");
        struct jm_count count = jm_scan_count(at);
        if (count.total)
            return count;
    }
    return (struct jm_count){0};
}

static bool take_step(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct megatron *megatron = reading->state;
    const char *ms = after(line, "elapsed time per iteration (ms):");
    const char *at = ms ? ms : after(line, "elapsed time per iteration (s):");
    if (!at && !(reading->sure && after(line, "| consumed samples:")))
        return false;
    struct jm_count count = find_iteration(line);
    struct jm_step_report report = jm_report_of(line, count.number);
    report.total = count.total;
    if (at && (!line->torn || strchr(at, '|')))
        report.step_seconds = jm_scan_seconds(at + strspn(at, " ")) / (ms ? 1000 : 1);
    if (!count.found || isnan(report.step_seconds)) {
        if (reading->sure && !line->torn)
            reading->damage.skipped(reading->damage.context, line->number,
                                    "its iteration or its time per iteration cannot be read");
        return true;
    }
    report.date = date_of(line);
    reading->sure = true;
    megatron->timed_save = false;
    jm_log_timeline_report(reading->timeline, report);
    return true;
}

static void take_initialised(struct jm_dialect_reading *reading, double date)
{
    struct megatron *megatron = reading->state;
    /* It is measured between hosts, so it can be below zero. */
    double seconds = fmax(megatron->init_seconds, 0);
    jm_log_timeline_start(reading->timeline, date - seconds, true);
    add_pause(reading, JM_PHASE_ACCELERATOR_INIT, date - seconds, seconds);
    *megatron = (struct megatron){.initialised = true, .initialised_date = date};
}

static void take_ready(struct jm_dialect_reading *reading, double date)
{
    struct megatron *megatron = reading->state;
    jm_log_timeline_ready(reading->timeline, date,
                          megatron->knows_steps_done ? megatron->steps_done : JM_NO_STEP);
    if (megatron->initialised) {
        double from = megatron->initialised_date, seconds = date - from;
        double load = megatron->steps_done > 0 ? fmin(fmax(megatron->load_seconds, 0), seconds) : 0;
        add_pause(reading, JM_PHASE_CHECKPOINT_RESTORE, from, load);
        add_pause(reading, JM_PHASE_TRAINING_PREP, from + load, seconds - load);
    }
    *megatron = (struct megatron){0};
}

static void take_set_up(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct megatron *megatron = reading->state;
    const char *at;
    if ((at = after(line, "time to initialize megatron (seconds):"))) {
        megatron->init_seconds = jm_scan_seconds(at + strspn(at, " "));
    } else if (after(line, "[after megatron is initialized]")) {
        take_initialised(reading, date_of(line));
    } else if (after(line, "[before the start of training step]")) {
        take_ready(reading, date_of(line));
    } else if (after(line, "will start from random")) {
        megatron->knows_steps_done = true;
        megatron->steps_done = 0;
    } else if (after(line, "successfully loaded checkpoint") &&
               (at = after(line, "at iteration"))) {
        struct jm_count count = jm_scan_count(at);
        megatron->knows_steps_done = count.found;
        megatron->steps_done = count.found ? count.number : 0;
    } else if (!isnan(timer_seconds(line, "load-checkpoint"))) {
        megatron->load_seconds = timer_seconds(line, "load-checkpoint");
    }
}

static void take(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct megatron *megatron = reading->state;
    if (take_step(reading, line) || line->torn)
        return;
    take_set_up(reading, line);
    double save = timer_seconds(line, "save-checkpoint");
    double validation = timer_seconds(line, " evaluate");
    if (save > 0 && !megatron->timed_save) {
        megatron->timed_save = true;
        add_pause(reading, JM_PHASE_CHECKPOINT_SAVE, NAN, save);
    } else if (validation > 0) {
        add_pause(reading, JM_PHASE_CUSTOM, NAN, validation);
    } else if (after(line, "[after training is done]")) {
        jm_log_timeline_end(reading->timeline, date_of(line), true);
    } else if (after(line, " cancelled at ") || after(line, "[exiting program")) {
        jm_log_timeline_end(reading->timeline, date_of(line), false);
    }
}

const struct jm_dialect jm_dialect_megatron = {
    .name = "Megatron-LM",
    .state_size = sizeof(struct megatron),
    .take = take,
};
