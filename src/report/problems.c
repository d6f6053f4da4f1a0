#include "report/problems.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "metrics/key.h"
#include "report/words.h"

#define INDENT 4

static void add_place(struct jm_buffer *text, struct json_object *problem)
{
    const char *job = jm_json_text(problem, "job"), *node = jm_json_text(problem, "node");
    if (job)
        jm_buffer_printf(text, " in job %s", job);
    else if (jm_says(problem, "scope", "main"))
        jm_buffer_add(text, " in all jobs together");
    if (node)
        jm_buffer_printf(text, job ? ", seen on %s" : " on %s", node);
}

static void add_times(struct jm_buffer *text, struct json_object *problem, double now)
{
    double start = jm_json_number(problem, "start_time"), end = jm_json_number(problem, "end_time");
    jm_buffer_printf(text, "%s %s, for %s", isnan(end) ? "Since" : "From",
                     jm_short_date(start, now).text,
                     jm_duration(fmax((isnan(end) ? now : end) - start, 0)).text);
    if (jm_says(problem, "end_reason", "job_ended"))
        jm_buffer_add(text, ", until the job ended");
    else if (jm_says(problem, "end_reason", "series_gone"))
        jm_buffer_add(text, ", until its series was gone");
    else if (jm_says(problem, "end_reason", "superseded"))
        jm_buffer_add(text, ", until it began to fail");
    else if (jm_says(problem, "end_reason", "new_baseline"))
        jm_buffer_add(text, ", until that became its baseline");
    else if (jm_says(problem, "end_reason", "probe_removed"))
        jm_buffer_add(text, ", until the probe was removed");
    else if (jm_says(problem, "end_reason", "rule_removed"))
        jm_buffer_add(text, ", until its rule was changed or removed");
}

static void add_reading(struct jm_buffer *text, struct json_object *problem)
{
    const char *condition = jm_json_text_or(problem, "condition", "");
    const char *series = jm_json_text_or(problem, "series", "");
    double value = jm_json_number(problem, "value");
    jm_buffer_add(text, condition);
    if (isfinite(value))
        jm_buffer_printf(text, ", at %s", jm_amount(value).text);
    if (strchr(series, '{') && !strstr(condition, series))
        jm_buffer_printf(text, " for %s", series);
}

/* The built-in rules on GPUs watch series whose labels say more than their values. */
static bool add_gpu_reading(struct jm_buffer *text, struct json_object *problem)
{
    const char *series = jm_json_text_or(problem, "series", "");
    const char *condition = jm_json_text_or(problem, "condition", "");
    bool is_xid = jm_starts_with(series, "jobmeter_gpu_xid_recent{");
    bool is_flag = jm_starts_with(series, "jobmeter_gpu_") && jm_ends_with(condition, " > 0") &&
                   jm_json_number(problem, "value") == 1 &&
                   jm_starts_with(jm_json_text_or(problem, "name", ""), "Gpu");
    struct jm_buffer label = {0};
    bool fits = (is_xid || is_flag) && jm_key_label(series, "gpu", &label);
    if (fits)
        jm_buffer_printf(text, "GPU %s", jm_buffer_text(&label));
    static const char *const parts[][2] = {{"uuid", " (%s)"},
                                           {"xid", " had Xid %s"},
                                           {"meaning", ": %s"},
                                           {"advice", ". What to do: %s."}};
    for (size_t i = 0; fits && i < JM_COUNT(parts); i++) {
        const char *form = parts[i][1], *gap = strstr(form, "%s");
        if (jm_key_label(series, parts[i][0], &label))
            jm_buffer_printf(text, "%.*s%s%s", (int)(gap - form), form, jm_buffer_text(&label),
                             gap + 2);
    }
    jm_buffer_free(&label);
    return fits;
}

static void add_diagnosis(struct jm_buffer *out, struct json_object *problem)
{
    struct jm_buffer text = {0};
    struct json_object *chain = jm_json_get(problem, "chain");
    for (size_t i = 1; i < jm_json_length(chain); i++) {
        jm_buffer_add(&text, jm_json_text_or(jm_json_at(chain, i), "text", ""));
        jm_add_wrapped(out, "    ->", INDENT + 3, &text, 0);
    }
    struct json_object *findings = jm_json_get(problem, "findings");
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        struct json_object *finding = jm_json_at(findings, i);
        /* The chain is the evidence for the first. */
        jm_buffer_printf(&text, "%s (%s): ", i ? "Also" : "Cause",
                         jm_json_text_or(finding, "cause", "unknown"));
        jm_buffer_printf(&text, "%s%s %s", jm_json_text_or(finding, i ? "evidence" : "title", ""),
                         i ? "" : ".", jm_json_text_or(finding, "advice", ""));
        jm_add_wrapped(out, "", INDENT, &text, 0);
    }
    if (jm_json_length(findings) == 0)
        jm_buffer_add(&text, "No cause was found in the GPUs or CPUs behind it.");
    jm_add_wrapped(out, "", INDENT, &text, 0);
    struct json_object *gaps = jm_json_get(problem, "unchecked");
    for (size_t i = 0; i < jm_json_length(gaps); i++) {
        jm_buffer_printf(&text, "Not checked: %s, as %s.",
                         jm_json_text_or(jm_json_at(gaps, i), "what", ""),
                         jm_json_text_or(jm_json_at(gaps, i), "why", ""));
        jm_add_wrapped(out, "", INDENT, &text, 0);
    }
}

static void add_problem(struct jm_buffer *out, struct json_object *problem, double now)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%s (%s)", jm_json_text_or(problem, "name", "?"),
                     jm_json_text_or(problem, "severity", "warning"));
    add_place(&text, problem);
    jm_add_wrapped(out, "", INDENT / 2, &text, 0);
    jm_buffer_add(&text, jm_json_text_or(problem, "summary", ""));
    jm_add_wrapped(out, "", INDENT, &text, 0);
    if (jm_json_get(problem, "probe"))
        add_diagnosis(out, problem);
    else if (!add_gpu_reading(&text, problem))
        add_reading(&text, problem);
    jm_add_wrapped(out, "", INDENT, &text, 0);
    add_times(&text, problem, now);
    jm_add_wrapped(out, "", INDENT, &text, 0);
}

/* Returns how many there are in that state. */
static size_t add_section(struct jm_buffer *out, struct json_object *problems, const char *state,
                          const char *title, size_t max, double now)
{
    size_t count = 0;
    for (size_t i = 0; i < jm_json_length(problems); i++) {
        struct json_object *problem = jm_json_at(problems, i);
        if (!jm_says(problem, "state", state))
            continue;
        if (count == 0)
            jm_buffer_add(out, title);
        if (count++ < max)
            add_problem(out, problem, now);
    }
    return count;
}

void jm_problems_text(struct json_object *problems, size_t max_closed, double now,
                      struct jm_buffer *out)
{
    if (add_section(out, problems, "open", "Open\n", SIZE_MAX, now) == 0)
        jm_buffer_add(out, "No problem is open.\n");
    size_t closed = add_section(out, problems, "closed", "\nClosed\n", max_closed, now);
    if (closed > max_closed)
        jm_buffer_printf(out, "  and %zu more; see them with --all\n", closed - max_closed);
}
