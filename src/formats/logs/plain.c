/* Text logs with no fixed format: their steps are found by common wording, or by a pattern. */
#include <string.h>

#include "formats/logs/epochs.h"
#include "formats/logs/pattern.h"
#include "formats/logs/prose.h"
#include "formats/logs/race.h"

/* A bare "time" that rises over this many lines counts from the start; else it is each step's. */
enum {
    VAGUE_LINES = 8
};
enum meaning {
    UNDECIDED,
    ELAPSED,
    EACH_STEP
};

/* Seconds above this are Unix time. */
static const double UNIX_TIME_FLOOR = 1e9;

struct plain {
    struct jm_prose prose;
    struct jm_epochs epochs;
    struct jm_race race;
    bool bare_time; /* The reports' `elapsed` is a "time" whose meaning is not stated. */
    enum meaning meaning;
    struct jm_step_report vague[VAGUE_LINES];
    size_t vague_count;
    bool has_timed_step;
    uint64_t last_step; /* As the last step's line had them. */
    enum jm_topic last_topic;
};

static void pass(struct jm_dialect_reading *reading, struct jm_step_report report)
{
    const struct plain *plain = reading->state;
    if (plain->meaning == EACH_STEP) {
        report.step_seconds = report.elapsed;
        report.elapsed = NAN;
    }
    jm_log_timeline_report(reading->timeline, report);
    if (plain->prose.only_time_of_day)
        reading->facts.has_dates = false;
}

static void decide_meaning(struct jm_dialect_reading *reading)
{
    struct plain *plain = reading->state;
    if (plain->vague_count == 0)
        return;
    bool rises = plain->vague[plain->vague_count - 1].elapsed > plain->vague[0].elapsed;
    for (size_t i = 1; i < plain->vague_count; i++)
        rises = rises && plain->vague[i].elapsed >= plain->vague[i - 1].elapsed;
    plain->meaning = rises ? ELAPSED : EACH_STEP;
    for (size_t i = 0; i < plain->vague_count; i++)
        pass(reading, plain->vague[i]);
    plain->vague_count = 0;
}

static void use(struct jm_dialect_reading *reading, struct jm_step_report report)
{
    struct plain *plain = reading->state;
    if (!plain->bare_time || plain->meaning != UNDECIDED) {
        pass(reading, report);
        return;
    }
    plain->vague[plain->vague_count++] = report;
    if (plain->vague_count == VAGUE_LINES)
        decide_meaning(reading);
}

static bool has_time(const struct jm_step_report *report)
{
    return !isnan(report->date) || !isnan(report->elapsed) || !isnan(report->step_seconds);
}

/* Takes a number that is only known to be "the time". */
static void set_bare_time(struct plain *plain, struct jm_step_report *report, double seconds)
{
    if (seconds > UNIX_TIME_FLOOR) {
        report->date = seconds;
    } else if (!isnan(seconds) && isnan(report->arrival_time)) {
        report->elapsed = seconds;
        plain->bare_time = true;
    }
}

static void find_times(struct plain *plain, const struct jm_text_line *line,
                       struct jm_step_report *report)
{
    report->date = jm_find_date(line->text);
    if (!isnan(report->date))
        return;
    double bare = jm_find_bare_time(line->lower), elapsed = jm_find_elapsed(line->lower);
    if (bare > UNIX_TIME_FLOOR || elapsed > UNIX_TIME_FLOOR) {
        report->date = fmax(bare, elapsed);
        return;
    }
    report->elapsed = elapsed;
    if (isnan(elapsed))
        report->step_seconds = jm_find_step_seconds(line->lower);
    if (!has_time(report))
        set_bare_time(plain, report, bare);
}

/* "Best so far: step 20" is no way back to step 20. */
static bool looks_back(const struct plain *plain, const char *lower, struct jm_count step)
{
    if (step.number >= plain->race.step)
        return false;
    for (const char *at = lower; (at = strstr(at, "best ")) && at < step.end; at++)
        if (at == lower || at[-1] == ' ')
            return true;
    return false;
}

static void take_plain(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct plain *plain = reading->state;
    uint64_t wording = 0;
    struct jm_count step = jm_find_step(line->lower, &wording);
    if (!step.found || jm_prose_topic(line->lower) != JM_TOPIC_NONE) {
        jm_prose_other(&plain->prose, reading->timeline, line, true, false);
        return;
    }
    if (looks_back(plain, line->lower, step))
        return;
    struct jm_step_report report = jm_report_of(line, step.number);
    report.total = step.total;
    find_times(plain, line, &report);
    /* A number that rises is too little to go on, unless the line's arrival times it. */
    if (!has_time(&report) && isnan(line->arrival_time))
        return;
    report.date = jm_prose_step(&plain->prose, line, report.date);
    if (!plain->race.has_leader || plain->race.leader == wording || step.total)
        jm_epochs_apply(&plain->epochs, jm_find_epoch(line->lower), &report);
    const struct jm_runner *passed = jm_race_offer(&plain->race, wording, report);
    for (size_t i = 0; i < passed->count; i++)
        use(reading, passed->reports[i]);
}

const struct jm_dialect jm_dialect_plain = {
    .name = "plain text",
    .state_size = sizeof(struct plain),
    .take = take_plain,
    .finish = decide_meaning,
};

struct match {
    const struct jm_text_line *line;
    struct jm_captures groups;
    char text[128];
};

/* A group's text, until the next call; empty if it did not match. */
static const char *text_of(struct match *match, enum jm_pattern_group group, const char *line)
{
    struct jm_capture capture = match->groups.group[group];
    size_t size = capture.to - capture.from;
    size = size < sizeof match->text ? size : sizeof match->text - 1;
    memcpy(match->text, line + capture.from, size);
    match->text[size] = '\0';
    return match->text + strspn(match->text, " \t");
}

static double seconds_of(struct match *match, enum jm_pattern_group group,
                         enum jm_pattern_group in_ms)
{
    const char *text = text_of(match, in_ms, match->line->lower);
    if (*text)
        return jm_scan_seconds(text) / (strstr(text, "ms") ? 1 : 1000);
    double seconds = jm_scan_seconds(text_of(match, group, match->line->lower));
    /* The unit may have been left just outside the group. */
    const char *next = match->line->lower + match->groups.group[group].to;
    return strncmp(next + (*next == ' '), "ms", 2) == 0 ? seconds / 1000 : seconds;
}

/* A count, with the total that follows it in the line, as in "12/100". */
static struct jm_count count_of(struct match *match, enum jm_pattern_group group)
{
    struct jm_count count = jm_scan_count(text_of(match, group, match->line->lower));
    struct jm_count in_line = jm_scan_count(match->line->lower + match->groups.group[group].from);
    count.total = count.found && in_line.number == count.number ? in_line.total : 0;
    return count;
}

/* False if a time that the pattern names cannot be read. */
static bool capture_times(struct plain *plain, struct match *match, struct jm_step_report *report)
{
    const struct jm_capture *group = match->groups.group;
    report->elapsed = seconds_of(match, JM_GROUP_ELAPSED, JM_GROUP_ELAPSED_MS);
    report->step_seconds = seconds_of(match, JM_GROUP_DURATION, JM_GROUP_DURATION_MS);
    if (!group[JM_GROUP_TIME].found && !group[JM_GROUP_TIME_MS].found) {
        if (has_time(report))
            report->date = jm_find_date(match->line->text);
        else
            find_times(plain, match->line, report);
        return true;
    }
    const char *text = text_of(match, JM_GROUP_TIME, match->line->text);
    report->date = jm_find_date(text);
    if (!isnan(report->date))
        return true;
    if (strpbrk(text, "-/"))
        return false;
    double seconds = seconds_of(match, JM_GROUP_TIME, JM_GROUP_TIME_MS);
    if (!has_time(report))
        set_bare_time(plain, report, seconds);
    return !isnan(seconds);
}

static const char *take_match(struct jm_dialect_reading *reading, struct match *match)
{
    struct plain *plain = reading->state;
    const struct jm_text_line *line = match->line;
    struct jm_count step = count_of(match, JM_GROUP_STEP), total = count_of(match, JM_GROUP_TOTAL);
    struct jm_count epoch = count_of(match, JM_GROUP_EPOCH);
    if (!step.found)
        return "what the pattern took for its step is not a whole number";
    struct jm_step_report report = jm_report_of(line, step.number);
    report.total = total.found ? total.number : step.total;
    if (!capture_times(plain, match, &report))
        return "what the pattern took for its time is neither a date nor seconds";
    if (!has_time(&report) && plain->has_timed_step && isnan(line->arrival_time))
        return "it has no time, unlike the steps before it";
    plain->last_step = step.number;
    plain->last_topic = jm_prose_topic(line->lower);
    plain->has_timed_step |= has_time(&report);
    report.date = jm_prose_step(&plain->prose, line, report.date);
    jm_epochs_apply(&plain->epochs, epoch.found ? epoch : jm_find_epoch(line->lower), &report);
    use(reading, report);
    return NULL;
}

/* A pattern may also match lines that only mention a step: a validation's, or a checkpoint's. */
static bool only_mentions(const struct plain *plain, struct match *match)
{
    enum jm_topic topic = jm_prose_topic(match->line->lower);
    return topic != JM_TOPIC_NONE && topic != plain->last_topic &&
           (topic == JM_TOPIC_RESTORE || count_of(match, JM_GROUP_STEP).number <= plain->last_step);
}

static void take_by_pattern(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct plain *plain = reading->state;
    struct match match = {.line = line};
    const char *why = NULL;
    reading->sure = true;
    int rc = jm_pattern_match(reading->pattern, line->text, line->size, &match.groups);
    if (rc < 0)
        why = "the pattern takes too long on it";
    else if (match.groups.group[JM_GROUP_STEP].found && !only_mentions(plain, &match))
        why = take_match(reading, &match);
    else
        jm_prose_other(&plain->prose, reading->timeline, line,
                       !jm_pattern_has(reading->pattern, JM_GROUP_START),
                       match.groups.group[JM_GROUP_START].found);
    if (why && !line->torn)
        reading->damage.skipped(reading->damage.context, line->number, why);
}

const struct jm_dialect jm_dialect_pattern = {
    .name = "text, by pattern",
    .state_size = sizeof(struct plain),
    .take = take_by_pattern,
    .finish = decide_meaning,
};
