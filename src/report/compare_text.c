#include <math.h>
#include <string.h>

#include "base/array.h"
#include "report/compare.h"
#include "report/text_goodput.h"

#define MAX_ROWS 6
#define TEXT_WIDTH 16
/* Runs of one job differ by this much anyway. */
#define SAME_SHARE 0.02

struct style {
    const char *key, *label;
    struct jm_figure (*format)(double);
};

static const struct style resources[] = {
    {"wall_seconds", "wall time", jm_duration},
    {"cpu_seconds", "CPU time", jm_duration},
    {"peak_rss_bytes", "peak memory", jm_bytes},
    {"read_bytes", "read", jm_bytes},
    {"written_bytes", "written", jm_bytes},
    {"storage_read_bytes", "read from storage", jm_bytes},
    {"storage_written_bytes", "written to storage", jm_bytes},
    {"energy_joules", "energy", jm_energy},
    {"throttled_seconds", "throttled", jm_duration},
    {"oom_kills", "out-of-memory kills", jm_amount},
};

static struct jm_figure percent(double value)
{
    return jm_percent(value / 100);
}

static const struct style training[] = {
    {"goodput_percent", "share of the time", percent},
    {"disruptions", "disruptions", jm_amount},
    {"max_productive_step", "highest step kept", jm_amount},
    {"ideal_step_seconds", "ideal step", jm_duration},
};

static const struct style sections[] = {
    {"goodput", "Goodput", jm_amount},
    {"training_time", "Training time", jm_duration},
    {"time", "Time (mean rank)", jm_duration},
    {"resources", "Resources", jm_amount},
    {"mpi", "MPI, per rank", jm_duration},
    {"counters", "Your counters", jm_amount},
    {"gauges", "Your gauges (last)", jm_amount},
    {"histograms", "Your histograms (mean)", jm_amount},
    {"params", "Params", jm_amount},
};

static struct style style_of(struct json_object *comparison, const struct style *section,
                             const char *name)
{
    for (size_t i = 0; i < JM_COUNT(resources) && strcmp(section->key, "resources") == 0; i++)
        if (strcmp(name, resources[i].key) == 0)
            return resources[i];
    for (size_t i = 0; i < JM_COUNT(training) && strcmp(section->key, "goodput") == 0; i++)
        if (strcmp(name, training[i].key) == 0)
            return training[i];
    if (strcmp(section->key, "training_time") == 0)
        return (struct style){name, jm_badput_row(name) ? jm_badput_row(name) : "training",
                              jm_duration};
    for (enum jm_use use = 0; use < JM_USE_COUNT && strcmp(section->key, "time") == 0; use++)
        if (strcmp(name, jm_uses[use].key) == 0)
            return (struct style){name, jm_use_names(comparison, use).row, jm_duration};
    return (struct style){name, name, section->format};
}

static void add_value(struct jm_table *table, struct json_object *value, struct style style)
{
    struct jm_buffer text = {0};
    jm_add_cut(&text, jm_json_text_or(value, NULL, style.format(jm_json_number(value, NULL)).text),
               TEXT_WIDTH, JM_CUT_MIDDLE);
    jm_table_add(table, jm_buffer_text(&text));
    jm_drop_scratch(&table->cells, &text);
}

static void add_row(struct jm_table *table, struct json_object *row, struct style style)
{
    double change = jm_json_number(row, "change"), ratio = jm_json_number(row, "ratio");
    const char *sign = change < 0 ? "-" : "+";
    jm_table_printf(table, "  %s", style.label);
    add_value(table, jm_json_get(row, "a"), style);
    add_value(table, jm_json_get(row, "b"), style);
    struct jm_figure amount = style.format(fabs(change));
    bool changed = fabs(change) > 0 && amount.text[0] != '<';
    jm_table_printf(table, "%s%s", changed ? sign : "", changed ? amount.text : "");
    if (!changed || style.format == percent || !(jm_json_number(row, "a") > 0 && ratio >= 0) ||
        fabs(ratio - 1) < 0.005)
        jm_table_add(table, "");
    else if (ratio >= 3)
        jm_table_printf(table, "x%s", jm_rough(ratio).text);
    else
        jm_table_printf(table, "%s%s", sign, jm_percent(fabs(ratio - 1)).text);
}

static void add_plain_row(struct jm_table *table, const char *label, bool titles)
{
    jm_table_add(table, label);
    jm_table_add(table, titles ? "A" : "");
    jm_table_add(table, titles ? "B" : "");
    jm_table_add(table, titles ? "B - A" : "");
    jm_table_add(table, "");
}

static void add_section(struct jm_table *table, struct json_object *comparison,
                        const struct style *section)
{
    struct json_object *rows = jm_json_get(comparison, section->key);
    size_t count = jm_json_length(rows), shown = 0;
    for (size_t i = 0; i < count; i++) {
        struct json_object *row = jm_json_at(rows, i);
        const char *name = jm_json_text_or(row, "name", "");
        struct style style = style_of(comparison, section, name);
        bool ours = style.label != name;
        if (ours && !(jm_json_number(row, "a") > 0) && !(jm_json_number(row, "b") > 0))
            continue;
        if (shown++ == 0) {
            add_plain_row(table, "", false);
            add_plain_row(table, section->label, true);
        }
        if (!ours && shown > MAX_ROWS && i + 1 < count) {
            struct jm_buffer label = {0};
            jm_buffer_printf(&label, "  %s more: see --json", jm_amount((double)(count - i)).text);
            add_plain_row(table, jm_buffer_text(&label), false);
            jm_drop_scratch(&table->cells, &label);
            return;
        }
        add_row(table, row, style);
    }
}

static void add_jobs(struct json_object *jobs, struct jm_buffer *out)
{
    struct jm_table table = {.align = "llrll", .flexible = 4};
    struct jm_buffer text = {0};
    for (size_t i = 0; i < 2; i++) {
        struct json_object *job = jm_json_at(jobs, i);
        double size = jm_json_number(job, "size");
        jm_table_add(&table, i == 0 ? "A:" : "B:");
        jm_buffer_truncate(&text, 0);
        jm_add_cut(&text, jm_json_text_or(job, "id", ""), 24, JM_CUT_MIDDLE);
        jm_table_add(&table, jm_buffer_text(&text));
        size_t room = 48 - jm_width(jm_buffer_text(&text));
        if (size > 1)
            jm_table_printf(&table, "%s ranks", jm_amount(size).text);
        else
            jm_table_add(&table, "");
        jm_table_add(&table, jm_short_outcome(job).text);
        jm_buffer_truncate(&text, 0);
        jm_add_short_command(&text, jm_json_text_or(job, "command", ""), room);
        jm_table_add(&table, jm_buffer_text(&text));
    }
    jm_table_print(&table, out);
    jm_drop_scratch(out, &text);
}

/* The first row that moved the way the whole did, or NULL. */
static struct json_object *largest_change(struct json_object *rows, double whole_change)
{
    for (size_t i = 0; i < jm_json_length(rows); i++)
        if (jm_json_number(jm_json_at(rows, i), "change") * whole_change > 0)
            return jm_json_at(rows, i);
    return NULL;
}

static void add_verdict(struct json_object *comparison, struct jm_buffer *out)
{
    struct json_object *jobs = jm_json_get(comparison, "jobs");
    double a = jm_json_number(jm_json_at(jobs, 0), "wall_seconds");
    double b = jm_json_number(jm_json_at(jobs, 1), "wall_seconds");
    if (!(a > 0 && b > 0))
        return;
    struct jm_buffer line = {0};
    /* Where both jobs trained, that says more than what their processes did. */
    struct style section = {.key = "training_time"};
    struct json_object *most = largest_change(jm_json_get(comparison, section.key), b - a);
    if (!most) {
        section.key = "time";
        most = largest_change(jm_json_get(comparison, section.key), b - a);
    }
    double change = jm_json_number(most, "change");
    if (fabs(b - a) < SAME_SHARE * a)
        jm_buffer_add(&line, "B took about as long as A");
    else
        jm_buffer_printf(&line, "B took %s (%s) %s than A", jm_duration(fabs(b - a)).text,
                         jm_percent(fabs(b - a) / a).text, b > a ? "longer" : "less");
    if (fabs(change) >= SAME_SHARE * a)
        jm_buffer_printf(&line, "; the biggest %s is in %s, by %s", change > 0 ? "rise" : "drop",
                         style_of(comparison, &section, jm_json_text_or(most, "name", "")).label,
                         jm_duration(fabs(change)).text);
    jm_buffer_add_char(&line, '.');
    jm_add_wrapped(out, "", 0, &line, 0);
}

static void add_gaps(struct json_object *gaps, const char *side, const char *label,
                     struct jm_buffer *out)
{
    struct jm_buffer line = {0};
    for (size_t i = 0; i < jm_json_length(gaps); i++) {
        struct json_object *gap = jm_json_at(gaps, i);
        if (jm_says(gap, "job", side))
            jm_buffer_printf(&line, "%s%s%s", line.size ? ", " : "",
                             jm_json_get(gap, "file") ? "damaged " : "",
                             jm_json_text_or(gap, "what", "?"));
    }
    jm_add_wrapped(out, label, 2, &line, 2);
}

void jm_compare_text(struct json_object *comparison, struct jm_buffer *out)
{
    add_jobs(jm_json_get(comparison, "jobs"), out);
    add_verdict(comparison, out);
    struct jm_table table = {.align = "lrrrr", .cut = JM_CUT_MIDDLE};
    for (size_t i = 0; i < JM_COUNT(sections); i++)
        add_section(&table, comparison, &sections[i]);
    jm_table_print(&table, out);
    struct json_object *gaps = jm_json_get(comparison, "unchecked");
    jm_buffer_add(out, gaps ? "\n" : "");
    add_gaps(gaps, "a", "Not measured in A: ", out);
    add_gaps(gaps, "b", "Not measured in B: ", out);
}
