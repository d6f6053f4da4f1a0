/* What Hugging Face's Trainer leaves: trainer_log.jsonl, trainer_state.json, and its console. */
#include <string.h>

#include "formats/entry.h"
#include "formats/logs/dialect.h"
#include "formats/logs/epochs.h"

/* Null if the text is not an object with that member. */
static struct jm_scanned member(const char *text, size_t size, const char *name)
{
    struct jm_json_scan scan = jm_json_scan_open(text, size);
    struct jm_scanned key, value, absent = {.type = JM_SCANNED_NULL, .text = ""}, found = absent;
    while (jm_json_scan_next(&scan, &key, &value))
        if (jm_scanned_is(&key, name))
            found = value;
    return scan.failed ? absent : found;
}

/* JM_NO_STEP if it is not a count. */
static uint64_t count_of(struct jm_scanned value)
{
    double number = jm_scanned_number(&value);
    return number >= 0 && number <= JM_MAX_STEP ? (uint64_t)number : JM_NO_STEP;
}

static uint64_t total_of(struct jm_scanned value)
{
    uint64_t count = count_of(value);
    return count == JM_NO_STEP ? 0 : count;
}

static void add_validation(struct jm_dialect_reading *reading, double seconds)
{
    jm_log_timeline_pause(reading->timeline,
                          (struct jm_pause){JM_PHASE_CUSTOM, JM_VALIDATION, NAN, seconds, false});
}

static void take_log_line(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    struct jm_step_report *last = reading->state;
    if (!reading->sure && !strstr(line->text, "\"current_steps\""))
        return;
    struct jm_step_report report =
        jm_report_of(line, count_of(member(line->text, line->size, "current_steps")));
    report.total = total_of(member(line->text, line->size, "total_steps"));
    struct jm_scanned elapsed = member(line->text, line->size, "elapsed_time");
    report.elapsed = jm_scan_seconds(elapsed.text);
    report.torn = false; /* Its JSON is whole. */
    if (report.step == JM_NO_STEP || isnan(report.elapsed)) {
        if (reading->sure && !line->torn)
            reading->damage.skipped(reading->damage.context, line->number,
                                    "it is not a JSON object with current_steps and elapsed_time");
        return;
    }
    if (reading->sure && report.elapsed < last->elapsed)
        jm_log_timeline_start(reading->timeline, NAN, true);
    else if (reading->sure && report.step == last->step && strstr(line->text, "\"eval_"))
        add_validation(reading, report.elapsed - last->elapsed);
    reading->sure = true;
    jm_log_timeline_report(reading->timeline, report);
    *last = report;
}

const struct jm_dialect jm_dialect_trainer_log = {
    .name = "Hugging Face trainer_log.jsonl",
    .is_json = true,
    .state_size = sizeof(struct jm_step_report),
    .take = take_log_line,
};

/* The file has no time for any step, only the runtime of the attempt that finished. */
static void take_state(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    if (reading->sure || !strstr(line->text, "\"log_history\""))
        return;
    struct jm_step_report report = JM_UNTIMED_REPORT;
    report.step = count_of(member(line->text, line->size, "global_step"));
    report.total = total_of(member(line->text, line->size, "max_steps"));
    if (report.step == JM_NO_STEP)
        return;
    struct jm_scanned history = member(line->text, line->size, "log_history"), key, item;
    struct jm_json_scan scan = jm_json_scan_open(history.text, history.size);
    while (jm_json_scan_next(&scan, &key, &item)) {
        struct jm_scanned runtime = member(item.text, item.size, "train_runtime");
        double seconds = jm_scanned_number(&runtime);
        if (seconds >= 0 && seconds < JM_MAX_TIME)
            report.elapsed = seconds;
    }
    reading->sure = true;
    jm_log_timeline_report(reading->timeline, report);
    if (!isnan(report.elapsed))
        jm_log_timeline_end(reading->timeline, NAN, true);
    reading->facts.has_durations = false;
    reading->facts.runtime_seconds = report.elapsed;
}

const struct jm_dialect jm_dialect_trainer_state = {
    .name = "Hugging Face trainer_state.json",
    .take = take_state,
};

struct bars {
    uint64_t total; /* Of the training bar. Validation draws its own, with another total. */
    bool stepped;
    struct jm_epochs epochs;
};

/* Trainer's bar has no title. Those of downloads and data sets have. */
static bool is_training_bar(const char *lower, const char *percent)
{
    static const char *const wanted[] = {"epoch", "train", "step", "iter", NULL};
    char title[128];
    while (percent > lower && strchr("0123456789 ", percent[-1]))
        percent--;
    size_t size = (size_t)(percent - lower);
    if (size == 0 || percent[-1] != ':')
        return true;
    jm_copy_lower(title, lower, size < sizeof title ? size : sizeof title - 1);
    /* A launcher may put the rank first. */
    bool untitled = size >= 2 && strchr("0123456789]", percent[-2]) && !strstr(title, "proc");
    return (untitled || jm_find_stem(title, wanted)) && !jm_speaks_of_validation(title) &&
           !strstr(title, "split") && !strstr(title, "dataset");
}

/* " 10%|#    | 50/500 [00:30<04:30,  1.66it/s]" */
static void take_bar(struct jm_dialect_reading *reading, const struct jm_text_line *line,
                     const char *percent)
{
    struct bars *bars = reading->state;
    const char *edge = strchr(percent + 2, '|');
    struct jm_count count = jm_scan_count(edge ? edge + 1 : "");
    if (!count.total || strncmp(count.end, " [", 2) != 0 || !strchr(count.end, '<') ||
        (bars->stepped && count.total != bars->total) || !is_training_bar(line->lower, percent))
        return;
    struct jm_count epoch = jm_find_epoch(line->lower);
    epoch.found = epoch.found && epoch.end < percent;
    if (count.number == 0) {
        bars->total = bars->total ? bars->total : count.total;
        if (bars->stepped && !epoch.found)
            jm_log_timeline_ready(reading->timeline, NAN, JM_NO_STEP);
        return;
    }
    if (bars->total && count.total != bars->total)
        return;
    struct jm_step_report report = jm_report_of(line, count.number);
    report.total = bars->total = count.total;
    report.elapsed = jm_scan_seconds(count.end + 2);
    bars->stepped = true;
    jm_epochs_apply(&bars->epochs, epoch, &report);
    jm_log_timeline_report(reading->timeline, report);
}

static void take_console_line(struct jm_dialect_reading *reading, const struct jm_text_line *line)
{
    static const char runtime_key[] = "'eval_runtime':";
    struct bars *bars = reading->state;
    const char *percent = strstr(line->lower, "%|"), *runtime = strstr(line->lower, runtime_key);
    if (percent)
        take_bar(reading, line, percent);
    if (runtime && !line->torn) {
        runtime += strlen(runtime_key);
        add_validation(reading, jm_scan_seconds(runtime + strspn(runtime, " '")));
    }
    if (bars->stepped &&
        (strstr(line->lower, "{'loss':") || strstr(line->lower, "{'train_runtime':"))) {
        reading->sure = true;
        reading->facts.format = "Hugging Face Trainer console";
    }
}

const struct jm_dialect jm_dialect_progress_bar = {
    .name = "tqdm progress bar",
    .state_size = sizeof(struct bars),
    .take = take_console_line,
};
