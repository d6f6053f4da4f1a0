/* A training job's attempts and progress, what its ledger could not know, and the whole text of
 * `jobmeter goodput`. */
#include "report/text_goodput.h"

#include <math.h>
#include <string.h>

#include "analysis/compat/goodput_series.h"
#include "base/text.h"
#include "report/goodput.h"
#include "report/watched.h"

#define HOSTS_WIDTH 12
#define SHOWN_ATTEMPTS 3
/* Two records of one instant differ by less than this. */
#define SAME_INSTANT_SECONDS 0.001
/* Two records of one job's length differ by less than this share. */
#define SAME_SPAN_SHARE 0.05

struct json_object *jm_training_of(struct json_object *report)
{
    struct json_object *goodput = jm_json_get(report, "goodput");
    bool stepped = jm_json_get(jm_json_get(goodput, "progress"), "step");
    if (jm_is_watched_goodput(goodput))
        return NULL;
    return stepped || !jm_json_get(report, "time") ? goodput : NULL;
}

bool jm_is_goodput_gauge(struct json_object *report, const char *key)
{
    struct json_object *goodput = jm_json_get(report, "goodput");
    if (strcmp(key, JM_SERIES_IDEAL_STEP) != 0)
        return goodput && jm_is_labelled_goodput_gauge(key);
    /* A user's gauge may have this name too, and then it is the one that is kept. */
    return jm_json_number(jm_json_get(jm_json_get(report, "gauges"), key), "last") ==
           jm_json_number(goodput, "ideal_step_seconds");
}

static double first_step(struct json_object *goodput)
{
    struct json_object *attempts = jm_json_get(goodput, "attempts");
    double first = NAN;
    for (size_t i = 0; i < jm_json_length(attempts) && isnan(first); i++)
        first = jm_json_number(jm_json_at(attempts, i), "first_step");
    return first;
}

void jm_add_step_count(struct jm_buffer *out, struct json_object *goodput)
{
    double step = jm_json_number(jm_json_get(goodput, "progress"), "step");
    double first = first_step(goodput), count = step + (first == 0);
    struct json_object *attempts = jm_json_get(goodput, "attempts");
    struct json_object *latest = jm_json_at(attempts, jm_json_length(attempts) - 1);
    if (isnan(step))
        jm_buffer_add(out, "no steps");
    else if (first <= 1 && json_object_get_boolean(jm_json_get(latest, "ended_cleanly")) &&
             !jm_json_get(goodput, "steps_unknown"))
        jm_buffer_printf(out, "%s step%s", jm_amount(count).text, jm_plural(count));
    else
        jm_buffer_printf(out, "at step %s", jm_amount(step).text);
}

/* The attempt of `run` in which the ledger's attempt began, or NULL. */
static struct json_object *observed_attempt(struct json_object *report, struct json_object *attempt)
{
    struct json_object *all = jm_json_get(report, "attempts");
    double start = jm_json_number(attempt, "start_time");
    for (size_t i = jm_json_length(all); i-- > 0;) {
        struct json_object *observed = jm_json_at(all, i);
        if (jm_json_number(observed, "start_time") <= start + SAME_INSTANT_SECONDS)
            return start > jm_json_number(observed, "end_time") ? NULL : observed;
    }
    return NULL;
}

static void add_ending(struct jm_table *table, struct json_object *report,
                       struct json_object *attempt, struct json_object *next)
{
    struct json_object *observed = observed_attempt(report, attempt);
    struct jm_figure ending = {"cut short"};
    /* One `run` may hold several attempts, and saw only the end of the last. */
    if (observed && observed != observed_attempt(report, next))
        ending = jm_short_outcome(observed);
    else if (json_object_get_boolean(jm_json_get(attempt, "ended_cleanly")))
        ending = (struct jm_figure){"completed"};
    else if (!next && jm_says(jm_json_get(report, "job"), "state", "running"))
        ending = (struct jm_figure){"running"};
    else if (!next)
        ending = (struct jm_figure){"no end logged"};
    double redone = jm_json_number(attempt, "redone_steps");
    if (redone > 0)
        jm_table_printf(table, "%s, %s redone", ending.text, jm_amount(redone).text);
    else
        jm_table_add(table, ending.text);
}

static void add_place(struct jm_table *table, struct json_object *report,
                      struct json_object *observed)
{
    struct jm_buffer place = {0};
    jm_buffer_add(&place, jm_json_text_or(observed, "scheduler_id", ""));
    if (observed && jm_json_length(jm_json_get(jm_json_get(report, "job"), "hosts")) > 1) {
        jm_buffer_add(&place, place.size > 0 ? " " : "");
        jm_add_hosts(&place, jm_json_get(observed, "hosts"), HOSTS_WIDTH);
    }
    jm_table_add(table, jm_buffer_text(&place));
    jm_drop_scratch(&table->cells, &place);
}

static void add_earlier(struct json_object *attempts, size_t count, struct jm_buffer *out)
{
    double redone = 0;
    for (size_t i = 0; i < count; i++)
        redone += fmax(jm_json_number(jm_json_at(attempts, i), "redone_steps"), 0);
    jm_buffer_printf(out, "%s earlier attempt%s", jm_amount((double)count).text,
                     jm_plural((double)count));
    if (redone > 0)
        jm_buffer_printf(out, ", with %s step%s redone", jm_amount(redone).text, jm_plural(redone));
    jm_buffer_add_char(out, '\n');
}

static void add_attempts(struct json_object *attempts, struct json_object *report, size_t max_rows,
                         struct jm_buffer *out)
{
    size_t count = jm_json_length(attempts), first = count > max_rows ? count - max_rows : 0;
    if (count < 2)
        return;
    if (first > 0)
        add_earlier(attempts, first, out);
    struct jm_table table = {.align = "llrll", .flexible = 1};
    for (size_t i = first; i < count; i++) {
        struct json_object *attempt = jm_json_at(attempts, i);
        double seconds = jm_json_number(attempt, "wall_seconds");
        jm_table_printf(&table, "Attempt %zu", i + 1);
        add_place(&table, report, observed_attempt(report, attempt));
        jm_table_add(&table, isnan(seconds) ? "" : jm_duration(seconds).text);
        if (jm_json_get(attempt, "first_step"))
            jm_table_printf(&table, "steps %s-%s",
                            jm_amount(jm_json_number(attempt, "first_step")).text,
                            jm_amount(jm_json_number(attempt, "last_step")).text);
        else
            jm_table_add(&table, "no steps");
        add_ending(&table, report, attempt, jm_json_at(attempts, i + 1));
    }
    jm_table_print(&table, out);
}

/* Disruptions that are not restarts. */
static void add_rollbacks(struct json_object *goodput, struct jm_buffer *out)
{
    double count = jm_json_number(goodput, "disruptions") + 1 -
                   (double)jm_json_length(jm_json_get(goodput, "attempts"));
    if (count > 0)
        jm_buffer_printf(out, "%-*s%s time%s to an earlier step, without a restart\n",
                         JM_LABEL_WIDTH, "Rewound", jm_amount(count).text, jm_plural(count));
}

static void add_progress(struct json_object *progress, struct jm_buffer *out)
{
    double percent = jm_json_number(progress, "percent");
    double eta = jm_json_number(progress, "eta_seconds");
    if (!(percent < 100))
        return;
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "step %s of %s (%s)", jm_amount(jm_json_number(progress, "step")).text,
                     jm_amount(jm_json_number(progress, "total_steps")).text,
                     jm_percent(fmin(percent, 99) / 100).text);
    if (eta > 0)
        jm_buffer_printf(&line, ", about %s to go", jm_duration(eta).text);
    jm_add_wrapped(out, "Progress", JM_LABEL_WIDTH, &line, 1);
}

static void add_pace(struct json_object *goodput, struct jm_buffer *out)
{
    double ideal = jm_json_number(goodput, "ideal_step_seconds");
    double deviation = jm_json_number(goodput, "step_time_deviation_seconds");
    struct jm_buffer line = {0};
    if (ideal > 0)
        jm_buffer_printf(&line, "ideally %s a step", jm_duration(ideal).text);
    if (ideal > 0 && deviation >= 0.005 * ideal)
        jm_buffer_printf(&line, ", with a deviation of %s (%s)", jm_duration(deviation).text,
                         jm_percent(deviation / ideal).text);
    if (jm_json_get(goodput, "runtime_seconds"))
        jm_buffer_printf(&line, "the log gives only a total, of %s",
                         jm_duration(jm_json_number(goodput, "runtime_seconds")).text);
    jm_add_wrapped(out, "Pace", JM_LABEL_WIDTH, &line, 1);
}

void jm_text_training(struct json_object *goodput, struct json_object *report, size_t max_attempts,
                      struct jm_buffer *out)
{
    add_attempts(jm_json_get(goodput, "attempts"), report, max_attempts, out);
    add_rollbacks(goodput, out);
    add_progress(jm_json_get(goodput, "progress"), out);
    add_pace(goodput, out);
}

static void add_unknown(struct json_object *goodput, struct jm_buffer *out)
{
    struct json_object *unknown = jm_json_get(goodput, "unknown");
    if (!unknown || !jm_json_get(goodput, "elapsed_seconds"))
        return;
    struct jm_buffer line = {0};
    for (size_t i = 0; i < jm_json_length(unknown); i++) {
        const char *row = jm_badput_row(jm_json_text_or(jm_json_at(unknown, i), NULL, ""));
        if (row)
            jm_buffer_printf(&line, "%s%s", line.size ? ", " : "", row);
    }
    jm_buffer_add(&line, " (the log cannot show them)");
    jm_add_wrapped(out, "Unknown: ", 2, &line, 0);
}

static void add_resume_note(struct json_object *goodput, bool of_job, struct jm_buffer *out)
{
    struct jm_buffer line = {0};
    if (jm_json_get(goodput, "steps_unknown"))
        jm_buffer_add(&line, "jobmeter could not know which step training resumed from, so step "
                             "numbers may be off and steps redone are not counted.");
    jm_add_wrapped(out, "Note: ", 2, &line, 0);
    if (!jm_json_get(goodput, "starts_mid_training"))
        return;
    /* Steps whose numbers are unknown count from 0. */
    if (first_step(goodput) > 0)
        jm_buffer_printf(&line, "Training resumed at step %s", jm_amount(first_step(goodput)).text);
    else
        jm_buffer_add(&line, "Training resumed from a checkpoint");
    jm_buffer_printf(&line, ", and what came before is not here. %s",
                     of_job ? "To join resubmissions, give each the same name: "
                              "jobmeter run -j NAME -- COMMAND"
                            : "Join the logs, or give each resubmission the same name with "
                              "jobmeter run -j NAME.");
    jm_add_wrapped(out, "Note: ", 2, &line, 0);
}

/* Why the breakdown does not sum to the time in the first line. */
static void add_span_note(struct json_object *goodput, struct json_object *job,
                          struct jm_buffer *out)
{
    struct jm_buffer line = {0};
    double earlier = jm_json_number(goodput, "earlier_runs");
    double elapsed = jm_json_number(goodput, "elapsed_seconds");
    if (earlier > 0)
        jm_buffer_printf(&line, "Goodput is of the last %s; it leaves out %s earlier run%s.",
                         jm_duration(elapsed).text, jm_amount(earlier).text, jm_plural(earlier));
    else if (elapsed > (1 + SAME_SPAN_SHARE) * jm_json_number(job, "wall_seconds") &&
             (double)jm_json_length(jm_json_get(goodput, "attempts")) >
                 jm_json_number(job, "attempts"))
        jm_buffer_printf(&line,
                         "Goodput is of %s: it includes attempts under the same name that ran "
                         "under other job ids, or outside jobmeter run.",
                         jm_duration(elapsed).text);
    jm_add_wrapped(out, "Note: ", 2, &line, 0);
}

void jm_text_goodput_notes(struct json_object *goodput, struct json_object *report,
                           struct jm_buffer *out)
{
    double damaged = jm_json_number(goodput, "damaged_lines");
    if (jm_is_watched_goodput(goodput))
        return;
    add_resume_note(goodput, report != NULL, out);
    add_span_note(goodput, jm_json_get(report, "job"), out);
    add_unknown(goodput, out);
    if (damaged > 0)
        jm_buffer_printf(out, "Skipped %s damaged line%s.\n", jm_amount(damaged).text,
                         jm_plural(damaged));
}

static void add_title(struct json_object *goodput, const char *name, struct jm_buffer *out)
{
    static const char prefix[] = "jobmeter: ";
    struct jm_buffer rest = {0}, line = {0};
    double disruptions = jm_json_number(goodput, "disruptions");
    if (jm_json_get(goodput, "elapsed_seconds"))
        jm_buffer_printf(&rest, " over %s",
                         jm_duration(jm_json_number(goodput, "elapsed_seconds")).text);
    jm_buffer_printf(&rest, " (to step %s, %s disruption%s)",
                     jm_amount(jm_json_number(goodput, "max_productive_step")).text,
                     disruptions > 0 ? jm_amount(disruptions).text : "no", jm_plural(disruptions));
    size_t used = strlen(prefix) + rest.size;
    if (used + jm_width(name) > JM_COLUMNS && *jm_base_name(name))
        name = jm_base_name(name);
    jm_add_cut(&line, name, used + 4 < JM_COLUMNS ? JM_COLUMNS - used : 4, JM_CUT_MIDDLE);
    jm_buffer_add(&line, jm_buffer_text(&rest));
    jm_add_wrapped(out, prefix, 0, &line, 1);
    jm_drop_scratch(out, &rest);
}

void jm_goodput_text(struct json_object *goodput, const char *name, struct jm_buffer *out)
{
    struct jm_buffer section = {0};
    if (jm_is_watched_goodput(goodput)) {
        jm_buffer_printf(&section, "%s logged no steps. ", name);
        jm_add_watched_verdict(&section, goodput);
        jm_add_wrapped(out, "jobmeter: ", 0, &section, 0);
        jm_text_watched_time(goodput, &section);
        jm_add_section(out, &section);
        return;
    }
    add_title(goodput, name, out);
    jm_add_goodput_share(&section, goodput);
    jm_add_largest_loss(&section, goodput, true);
    jm_add_wrapped(out, "", 0, &section, 2);
    jm_text_breakdown(goodput, NULL, true, &section);
    jm_add_section(out, &section);
    jm_text_training(goodput, NULL, SHOWN_ATTEMPTS, &section);
    jm_add_section(out, &section);
    jm_text_goodput_notes(goodput, NULL, &section);
    jm_add_section(out, &section);
}
