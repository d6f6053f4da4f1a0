#include "formats/logs/prose.h"

#include <string.h>

#include "formats/logs/wording.h"

/* Starts this close together are the ranks of one launch. */
static const double ONE_LAUNCH_SECONDS = 20;
/* A time of day that falls by more than a change of clocks could has passed midnight. */
static const double MIDNIGHT_FALL_SECONDS = 2 * 3600;

#define SPEAKS_OF(line, ...) jm_find_stem(line, (const char *const[]){__VA_ARGS__, NULL})

enum jm_topic jm_prose_topic(const char *lower)
{
    bool names_file = SPEAKS_OF(lower, "checkpoint", "ckpt", "pth", "pt ", "safetensors", "model");
    if (names_file && SPEAKS_OF(lower, "saving", "saved", "wrote"))
        return JM_TOPIC_SAVE;
    if (SPEAKS_OF(lower, "resumed", "resuming", "resume from", "restored", "restoring"))
        return JM_TOPIC_RESTORE;
    if (SPEAKS_OF(lower, "loading", "loaded") && SPEAKS_OF(lower, "checkpoint", "ckpt"))
        return JM_TOPIC_RESTORE;
    /* A step's line may carry the last validation's loss beside its own. */
    bool trains = SPEAKS_OF(lower, "train_loss", "train loss", "lr") ||
                  (strstr(lower, "val_") && (strstr(lower, " loss") || strstr(lower, "\"loss")));
    if (jm_speaks_of_validation(lower) && !trains)
        return JM_TOPIC_VALIDATION;
    return JM_TOPIC_NONE;
}

static double advance(struct jm_prose *prose, const struct jm_text_line *line, double date)
{
    bool time_of_day = date < JM_DAY_SECONDS;
    if (isnan(date) || (time_of_day && !isnan(line->arrival_time)) ||
        (prose->has_date && time_of_day != prose->only_time_of_day))
        return NAN;
    if (time_of_day) {
        prose->days += date + prose->days * JM_DAY_SECONDS < prose->date - MIDNIGHT_FALL_SECONDS;
        date += prose->days * JM_DAY_SECONDS;
    }
    prose->has_date = true;
    prose->only_time_of_day = time_of_day;
    return prose->date = date;
}

double jm_prose_step(struct jm_prose *prose, const struct jm_text_line *line, double date)
{
    prose->start_waits = false;
    return advance(prose, line, date);
}

/* Of the letters alone, so that dates, ranks and line numbers make no difference. */
static uint64_t hash_words(const char *lower)
{
    uint64_t hash = 1;
    for (; *lower; lower++)
        if (*lower >= 'a' && *lower <= 'z')
            hash = hash * 1000003 + (uint64_t)*lower;
    return hash;
}

/* A program that starts again says again what it said first, or says that it resumes. */
static bool sounds_like_start(const struct jm_prose *prose, const char *lower)
{
    if (SPEAKS_OF(lower, "resum", "restart", "starting training", "start training",
                  "training start", "running training"))
        return !prose->start_waits && (!SPEAKS_OF(lower, "epoch") || SPEAKS_OF(lower, "resum"));
    return hash_words(lower) == prose->opening && !SPEAKS_OF(lower, "epoch") &&
           SPEAKS_OF(lower, "start", "launch", "working dir", "init", "config", "arg", "namespace",
                     "command", "version", "world", "seed", "device");
}

static void note_start(struct jm_prose *prose, struct jm_log_timeline *timeline, double date)
{
    if (prose->start_waits && !(date - prose->start_date > ONE_LAUNCH_SECONDS))
        return;
    prose->start_waits = true;
    prose->start_date = date;
    jm_log_timeline_start(timeline, date, false);
}

/* The time since the line before went to what this line speaks of, unless it only announces it. */
static void note_pause(struct jm_log_timeline *timeline, const char *lower, double from, double to)
{
    static const enum jm_phase phases[] = {
        [JM_TOPIC_VALIDATION] = JM_PHASE_CUSTOM,
        [JM_TOPIC_SAVE] = JM_PHASE_CHECKPOINT_SAVE,
        [JM_TOPIC_RESTORE] = JM_PHASE_CHECKPOINT_RESTORE,
    };
    enum jm_topic topic = jm_prose_topic(lower);
    if (topic == JM_TOPIC_NONE ||
        SPEAKS_OF(lower, "saving", "loading", "resuming", "restoring", "start", "running", "begin"))
        return;
    const char *label = topic == JM_TOPIC_VALIDATION ? JM_VALIDATION : NULL;
    jm_log_timeline_pause(timeline, (struct jm_pause){phases[topic], label, from, to - from, true});
}

void jm_prose_other(struct jm_prose *prose, struct jm_log_timeline *timeline,
                    const struct jm_text_line *line, bool find_starts, bool is_start)
{
    if (line->torn)
        return;
    bool is_first = !prose->has_date;
    double before = prose->date, date = advance(prose, line, jm_find_date(line->text));
    if (is_first && !isnan(date))
        prose->opening = hash_words(line->lower);
    if (is_start ||
        (find_starts && !isnan(date) && (is_first || sounds_like_start(prose, line->lower))))
        note_start(prose, timeline, date);
    /* Before the steps, a line that names validation is about its data or its settings. */
    else if (!is_first && !isnan(date) &&
             (!prose->start_waits || jm_prose_topic(line->lower) == JM_TOPIC_RESTORE))
        note_pause(timeline, line->lower, before, date);
}
