#include "report/problems.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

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
        jm_buffer_printf(text, " on %s", node);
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

static void add_problem(struct jm_buffer *out, struct json_object *problem, double now)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%s (%s)", jm_json_text_or(problem, "name", "?"),
                     jm_json_text_or(problem, "severity", "warning"));
    add_place(&text, problem);
    jm_add_wrapped(out, "", INDENT / 2, &text, 0);
    jm_buffer_add(&text, jm_json_text_or(problem, "summary", ""));
    jm_add_wrapped(out, "", INDENT, &text, 0);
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
