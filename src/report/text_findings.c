/* Findings: culprit and cost, then the evidence, then the fix. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "report/text.h"

#define INDENT 3
#define BRIEF_EVIDENCE_LINES 5
#define BRIEF_ADVICE_LINES 3
/* The most that the brief report numbers, and so that a row may point to. */
#define MARKED_FINDINGS 3

static struct json_object *findings_of(struct json_object *report)
{
    return jm_json_get(report, "findings");
}

static bool is_decisive(struct json_object *finding)
{
    return json_object_get_boolean(jm_json_get(finding, "decisive"));
}

struct json_object *jm_decisive_finding(struct json_object *report)
{
    struct json_object *first = jm_json_at(findings_of(report), 0);
    return is_decisive(first) ? first : NULL;
}

/* Appends `before`, the GPU-hours and `after`; or nothing if they are under one. */
static void add_gpu_hours(struct jm_buffer *out, struct json_object *report, double seconds,
                          const char *before, const char *after)
{
    struct json_object *resources = jm_json_get(report, "resources");
    double running = jm_running_seconds(report);
    double hours = seconds / 3600 * jm_json_number(resources, "gpu_held_seconds") / running;
    if (isfinite(hours) && hours >= 1)
        jm_buffer_printf(out, "%s%s GPU-hour%s%s", before, jm_amount(round(hours)).text,
                         jm_plural(round(hours)), after);
}

bool jm_add_savings(struct jm_buffer *out, struct json_object *report)
{
    static const char *const numbers[] = {"One fix", "Two fixes", "Three fixes"};
    struct json_object *findings = findings_of(report), *job = jm_json_get(report, "job");
    size_t count = 0;
    double lost = 0;
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        double seconds = jm_json_number(jm_json_at(findings, i), "lost_seconds");
        count += seconds > 0;
        lost += fmax(seconds, 0);
    }
    if (count == 0 || jm_decisive_finding(report))
        return false;
    jm_buffer_add(out, out->size > 0 ? " " : "");
    if (count <= JM_COUNT(numbers))
        jm_buffer_add(out, numbers[count - 1]);
    else
        jm_buffer_printf(out, "%zu fixes", count);
    jm_buffer_printf(out, " would have saved about %s%s", jm_duration(lost).text,
                     jm_says(job, "state", "running") ? " so far" : "");
    size_t size = out->size;
    double wall = fmax(jm_json_number(job, "wall_seconds"),
                       jm_json_number(jm_json_get(report, "goodput"), "elapsed_seconds"));
    add_gpu_hours(out, report, lost, " (", ")");
    if (out->size == size && lost <= wall)
        jm_buffer_printf(out, " (%s of the time)", jm_percent(lost / wall).text);
    jm_buffer_add_char(out, '.');
    return true;
}

static void add_heading(struct json_object *report, struct json_object *finding, size_t number,
                        bool whole, struct jm_buffer *out)
{
    const char *title = jm_json_text_or(finding, "title", jm_json_text_or(finding, "cause", "?"));
    double lost = jm_json_number(finding, "lost_seconds");
    struct jm_buffer cost = {0}, line = {0};
    char label[24];
    snprintf(label, sizeof label, "%zu. ", number);
    if (lost > 0)
        jm_buffer_add(&cost, jm_duration(lost).text);
    add_gpu_hours(&cost, report, lost, ", ", "");
    size_t room = JM_COLUMNS - strlen(label) - cost.size - 2;
    jm_add_cut(&line, title, JM_ALL / 2, JM_CUT_END);
    size_t width = jm_width(jm_buffer_text(&line));
    if (width <= room && cost.size > 0) {
        jm_buffer_printf(out, "%s%s%*s%s\n", label, jm_buffer_text(&line), (int)(room - width + 2),
                         "", cost.data);
        jm_drop_scratch(out, &line);
    } else {
        if (cost.size > 0)
            jm_buffer_printf(&line, " (%s)", cost.data);
        jm_add_wrapped(out, label, INDENT, &line, whole ? 0 : 2);
    }
    jm_drop_scratch(out, &cost);
}

static void add_sentences(struct json_object *finding, const char *key, const char *label,
                          size_t max_lines, struct jm_buffer *out)
{
    struct jm_buffer text = {0};
    if (jm_json_text(finding, key))
        jm_buffer_printf(&text, "%s%s", label, jm_json_text(finding, key));
    jm_add_wrapped(out, "", INDENT, &text, max_lines);
}

void jm_text_findings(struct json_object *report, size_t max_findings, struct jm_buffer *out)
{
    struct json_object *findings = findings_of(report);
    size_t count = jm_json_length(findings);
    bool whole = max_findings == JM_ALL;
    double rest = 0;
    for (size_t i = 0; i < count; i++) {
        struct json_object *finding = jm_json_at(findings, i);
        if (i >= MARKED_FINDINGS && !whole) {
            rest += fmax(jm_json_number(finding, "lost_seconds"), 0);
            continue;
        }
        add_heading(report, finding, i + 1, whole, out);
        if (i >= max_findings)
            continue;
        add_sentences(finding, "evidence", "", whole ? 0 : BRIEF_EVIDENCE_LINES, out);
        add_sentences(finding, "advice", "Fix: ", whole ? 0 : BRIEF_ADVICE_LINES, out);
    }
    if (count > MARKED_FINDINGS && !whole)
        jm_buffer_printf(out, "   And %zu more, which cost %s.\n", count - MARKED_FINDINGS,
                         jm_duration(rest).text);
}

static void add_marks(struct jm_buffer *out, struct json_object *report, const char *causes)
{
    size_t size = out->size;
    for (size_t i = 0; causes && i < MARKED_FINDINGS; i++) {
        char word[64];
        snprintf(word, sizeof word, " %.60s ",
                 jm_json_text_or(jm_json_at(findings_of(report), i), "cause", "?"));
        if (strstr(causes, word))
            jm_buffer_printf(out, "%s%zu", out->size == size ? "  (see " : ", ", i + 1);
    }
    if (out->size > size)
        jm_buffer_add_char(out, ')');
}

void jm_table_add_bar(struct jm_table *table, double share, struct json_object *report,
                      const char *causes)
{
    struct jm_buffer cell = {0};
    size_t length = (size_t)lround(share * JM_BAR_WIDTH);
    jm_buffer_add(&cell, length > 0 ? "" : ".");
    for (size_t i = 0; i < length; i++)
        jm_buffer_add_char(&cell, '#');
    size_t bare = cell.size;
    add_marks(&cell, report, causes);
    if (cell.size > JM_BAR_WIDTH)
        jm_buffer_truncate(&cell, bare);
    jm_table_add(table, jm_buffer_text(&cell));
    jm_drop_scratch(&table->cells, &cell);
}
