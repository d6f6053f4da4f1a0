#include "analysis/alerts/watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* A tick that comes this share of an interval early still takes the sample. */
#define EARLY_SHARE 0.01
/* `main` and the node never end, so their problems close once the series is gone for this long. */
#define GONE_SECONDS 300

struct jm_alert_track {
    struct jm_problem *problem;
    uint64_t window; /* A bit for each of the last samples that breached, the newest lowest. */
    unsigned clean_run;
    unsigned absent_run;
    double absent_time; /* Of the first sample of that run. */
    bool is_counter;
    double value; /* NAN while it is absent. */
    double previous, previous_time;
    char key[];
};

static struct jm_alert_track *add_track(struct jm_alert_watch *watch, const char *key)
{
    size_t size = strlen(key);
    if (watch->track_count >= JM_WATCH_SERIES_MAX)
        return NULL;
    struct jm_alert_track *track = calloc(1, sizeof *track + size + 1);
    if (!track)
        return NULL;
    memcpy(track->key, key, size + 1);
    track->value = track->previous = NAN;
    struct jm_alert_track **item = JM_ARRAY_PUSH(watch->tracks, watch->track_count);
    if (!item || jm_map_put(&watch->index, track->key, size, track) < 0) {
        watch->track_count -= item != NULL;
        free(track);
        return NULL;
    }
    return *item = track;
}

static void attach(struct jm_alert_watch *watch, struct jm_alert_track *track,
                   struct jm_problem *problem)
{
    track->problem = problem;
    problem->watched = true;
    watch->open_count++;
}

static void open_problem(struct jm_alert_watch *watch, struct jm_alert_book *book,
                         struct jm_alert_track *track, double reading, double now)
{
    if (watch->open_count >= JM_WATCH_PROBLEMS_MAX ||
        book->problems->open_count >= JM_OPEN_PROBLEMS_MAX) {
        book->refused++;
        return;
    }
    const struct jm_rule *rule = watch->rule;
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "name", rule->name);
    jm_json_put_text(value, "severity", rule->severity);
    jm_json_put_text(value, "node", book->node);
    jm_json_put_text(value, "scope", jm_alert_scope_name(rule->scope));
    jm_json_put_text(value, "job", watch->job);
    jm_json_put_text(value, "series", track->key);
    jm_json_put_text(value, "condition", rule->condition);
    jm_json_put_number(value, "value", reading);
    jm_json_put_text(value, "summary", rule->summary);
    struct jm_problem *problem = jm_problems_open(book->problems, value, now);
    if (problem)
        attach(watch, track, problem);
}

static void close_problem(struct jm_alert_watch *watch, struct jm_alert_book *book,
                          struct jm_alert_track *track, double now, const char *reason)
{
    jm_problems_close(book->problems, track->problem, now, reason);
    track->problem = NULL;
    track->window = 0;
    watch->open_count--;
}

void jm_alert_watch_close_all(struct jm_alert_watch *watch, struct jm_alert_book *book, double now,
                              const char *reason)
{
    for (size_t i = 0; i < watch->track_count; i++)
        if (watch->tracks[i]->problem)
            close_problem(watch, book, watch->tracks[i], now, reason);
}

void jm_alert_watch_free(struct jm_alert_watch *watch)
{
    for (size_t i = 0; i < watch->track_count; i++) {
        if (watch->tracks[i]->problem)
            watch->tracks[i]->problem->watched = false;
        free(watch->tracks[i]);
    }
    free(watch->tracks);
    jm_map_free(&watch->index);
}

static bool says(const struct jm_problem *problem, const char *key, const char *text)
{
    return strcmp(jm_json_text_or(problem->value, key, ""), text) == 0;
}

bool jm_alert_watch_adopt(struct jm_alert_watch *watch, struct jm_problem *problem)
{
    const struct jm_rule *rule = watch->rule;
    const char *key = jm_json_text(problem->value, "series");
    if (!key || !says(problem, "name", rule->name) ||
        !says(problem, "condition", rule->condition) || !says(problem, "severity", rule->severity))
        return false;
    struct jm_alert_track *track =
        jm_map_get(&watch->index, key, strlen(key)) ? NULL : add_track(watch, key);
    if (track)
        attach(watch, track, problem);
    return track;
}

bool jm_alert_watch_is_settled(const struct jm_alert_watch *watch)
{
    /* At worst a last breach opens a problem, the window fills, and the problem closes. */
    return watch->current &&
           (watch->track_count == 0 || watch->repeats > watch->rule->samples + watch->rule->clean);
}

void jm_alert_watch_wake(struct jm_alert_watch *watch, double last_tick)
{
    if (jm_alert_watch_is_settled(watch) && last_tick > watch->sample_time) {
        /* The samples that were skipped had the same values, and the next rate starts from them. */
        double interval = watch->rule->interval_seconds;
        double skipped =
            interval > 0 ? last_tick - fmod(last_tick - watch->sample_time, interval) : last_tick;
        for (size_t i = 0; i < watch->track_count; i++)
            if (!isnan(watch->tracks[i]->value))
                watch->tracks[i]->previous_time = skipped;
        watch->sample_time = skipped;
        watch->due_time = skipped + interval;
    }
    watch->current = false;
}

bool jm_alert_watch_is_due(const struct jm_alert_watch *watch, double now)
{
    bool clock_went_back = now < watch->sample_time;
    return !jm_alert_watch_is_settled(watch) &&
           (clock_went_back ||
            now >= watch->due_time - EARLY_SHARE * watch->rule->interval_seconds);
}

struct reading {
    struct jm_alert_watch *watch;
    struct jm_alert_book *book;
};

static void take_value(void *context, const char *key, double value, bool is_counter)
{
    struct reading *reading = context;
    struct jm_alert_watch *watch = reading->watch;
    struct jm_alert_track *track = jm_map_get(&watch->index, key, strlen(key));
    if (!track && !watch->rule->rate && !jm_rule_is_breached(watch->rule, value))
        return;
    if (!track && !(track = add_track(watch, key))) {
        reading->book->refused++;
        return;
    }
    track->value = value;
    track->is_counter = is_counter;
}

/* NAN if there is none: at the first value, and where a counter started again. */
static double take_rate(struct jm_alert_track *track, double now)
{
    if (isnan(track->value))
        return NAN;
    double change = track->value - track->previous, seconds = now - track->previous_time;
    track->previous = track->value;
    track->previous_time = now;
    return seconds > 0 && !(track->is_counter && change < 0) ? change / seconds : NAN;
}

static void judge(struct jm_alert_watch *watch, struct jm_alert_book *book,
                  struct jm_alert_track *track, double now)
{
    const struct jm_rule *rule = watch->rule;
    track->absent_run = isnan(track->value) ? track->absent_run + 1 : 0;
    if (track->absent_run <= 1)
        track->absent_time = now;
    else if (track->problem && !watch->job && now - track->absent_time >= GONE_SECONDS)
        close_problem(watch, book, track, now, "series_gone");
    double reading = rule->rate ? take_rate(track, now) : track->value;
    if (isnan(reading))
        return;
    bool breached = jm_rule_is_breached(rule, reading);
    track->window = (track->window << 1 | breached) & (UINT64_MAX >> (64 - rule->samples));
    track->clean_run = breached ? 0 : track->clean_run + 1;
    if (track->problem && track->clean_run >= rule->clean)
        close_problem(watch, book, track, now, "cleared");
    else if (!track->problem && breached &&
             (unsigned)__builtin_popcountll(track->window) >= rule->breaches)
        open_problem(watch, book, track, reading, now);
}

static bool is_worth_keeping(const struct jm_rule *rule, const struct jm_alert_track *track)
{
    return track->problem ||
           (track->absent_run <= JM_RULE_SAMPLES_MAX && (rule->rate || track->window));
}

void jm_alert_watch_sample(struct jm_alert_watch *watch, struct jm_alert_book *book,
                           const struct jm_series_set *view, double now)
{
    if (view) {
        for (size_t i = 0; i < watch->track_count; i++)
            watch->tracks[i]->value = NAN;
        jm_rule_each_value(watch->rule, view, take_value, &(struct reading){watch, book});
    }
    watch->repeats = view ? 0 : watch->repeats + 1;
    watch->current = true;
    size_t kept = 0;
    for (size_t i = 0; i < watch->track_count; i++) {
        struct jm_alert_track *track = watch->tracks[i];
        judge(watch, book, track, now);
        if (is_worth_keeping(watch->rule, track)) {
            watch->tracks[kept++] = track;
        } else {
            jm_map_remove(&watch->index, track->key, strlen(track->key));
            free(track);
        }
    }
    watch->track_count = kept;
    /* Late ticks do not add up to a longer interval. */
    double interval = watch->rule->interval_seconds;
    bool on_time = fabs(now - watch->due_time) < interval;
    watch->due_time = (on_time ? watch->due_time : now) + interval;
    watch->sample_time = now;
}
