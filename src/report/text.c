/* Puts the sections together, with as many rows as fit on a screen. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "report/report.h"
#include "report/text_goodput.h"
#include "report/watched.h"

#define SCREEN_LINES 32
/* A longer id would crowd out the report. */
#define MAX_PASTED_ID_BYTES 300

struct rows {
    size_t functions, attempts, metrics, gaps, findings;
};

void jm_add_section(struct jm_buffer *out, struct jm_buffer *section)
{
    if (section->size > 0)
        jm_buffer_printf(out, "\n%s", section->data);
    jm_drop_scratch(out, section);
}

static void add_pointer(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *archived = jm_json_get(report, "archived");
    if (archived && !json_object_get_boolean(archived))
        return;
    const char *id = jm_json_text_or(jm_json_get(report, "job"), "id", "");
    /* Bytes that are not UTF-8 did not survive in the report's id. */
    bool usable = *id && strlen(id) <= MAX_PASTED_ID_BYTES && !strstr(id, "\xef\xbf\xbd");
    struct jm_buffer command = {0};
    jm_buffer_add(&command, "jobmeter report ");
    if (usable && *id != '-') {
        jm_add_shell_word(&command, id);
        jm_buffer_add_char(&command, ' ');
    }
    jm_buffer_add(&command, "--full");
    const char *url = jm_json_text(report, "url"),
               *place = url ? url : jm_json_text(report, "state_dir");
    if (place) {
        jm_buffer_add(&command, url ? " --url " : " --state-dir ");
        jm_add_shell_word(&command, place);
    }
    if (usable && *id == '-') {
        jm_buffer_add(&command, " -- ");
        jm_add_shell_word(&command, id);
    }
    jm_add_pasteable(
        out, usable ? "More: " : "More, while this is the newest job: ", jm_buffer_text(&command));
    jm_drop_scratch(out, &command);
}

static void render(struct json_object *report, struct rows rows, bool full, struct jm_buffer *out)
{
    struct jm_buffer section = {0};
    struct json_object *goodput = jm_training_of(report);
    jm_text_headline(report, out);
    jm_text_findings(report, rows.findings, &section);
    jm_add_section(out, &section);
    jm_text_breakdown(goodput, report, full, &section);
    jm_add_section(out, &section);
    /* Without a part that was measured, all of the time would be of no known use. */
    bool is_outside_view = jm_is_seen_from_outside(report);
    if (is_outside_view)
        jm_text_watched_time(jm_json_get(report, "goodput"), &section);
    else if (!goodput || full)
        jm_text_time(report, &section);
    jm_add_section(out, &section);
    if (rows.functions > 0)
        jm_text_mpi(report, rows.functions, &section);
    jm_add_section(out, &section);
    if (rows.functions > 0)
        jm_text_files(report, rows.functions, &section);
    jm_add_section(out, &section);
    jm_text_kubernetes(report, &section);
    jm_text_resources(report, rows.attempts, &section);
    jm_add_section(out, &section);
    jm_text_metrics(report, rows.metrics, &section);
    jm_add_section(out, &section);
    if (full) {
        jm_text_details(report, &section);
        jm_add_section(out, &section);
        jm_text_native_series(report, &section);
        jm_add_section(out, &section);
    }
    jm_text_goodput_notes(jm_json_get(report, "goodput"), report, &section);
    jm_text_gaps(report, rows.gaps, &section);
    if (!full)
        add_pointer(report, &section);
    jm_add_section(out, &section);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        count++;
    return count;
}

static void add_without_empty_lines(struct jm_buffer *out, const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        if (end > text)
            jm_buffer_append(out, text, (size_t)(end - text) + 1);
}

void jm_report_text(struct json_object *report, bool full, struct jm_buffer *out)
{
    static const struct rows ever_fewer[] = {
        {4, 3, 6, 4, 3}, {4, 3, 4, 2, 3}, {4, 2, 3, 2, 3}, {3, 1, 3, 1, 3}, {2, 1, 2, 1, 3},
    };
    if (full) {
        render(report, (struct rows){JM_ALL, JM_ALL, JM_ALL, JM_ALL, JM_ALL}, true, out);
        return;
    }
    struct jm_buffer text = {0};
    bool fits = false;
    for (size_t i = 0; i < JM_COUNT(ever_fewer) && !fits; i++) {
        jm_buffer_truncate(&text, 0);
        render(report, ever_fewer[i], false, &text);
        fits = count_lines(jm_buffer_text(&text)) <= SCREEN_LINES;
    }
    /* Beside goodput or findings, MPI calls and metrics matter least. */
    bool says_more = jm_training_of(report) || jm_json_length(jm_json_get(report, "findings")) > 0;
    for (size_t findings = 3; !fits && says_more && findings > 0; findings--) {
        jm_buffer_truncate(&text, 0);
        render(report, (struct rows){.attempts = 1, .gaps = 1, .findings = findings}, false, &text);
        fits = count_lines(jm_buffer_text(&text)) <= SCREEN_LINES;
    }
    if (fits)
        jm_buffer_add(out, jm_buffer_text(&text));
    else
        add_without_empty_lines(out, jm_buffer_text(&text));
    jm_drop_scratch(out, &text);
}
