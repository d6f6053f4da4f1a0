#include "report/jobs.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "report/words.h"

/* With the columns of fixed width, these fill a line. */
#define ID_AND_COMMAND_WIDTH 38
#define LEAST_COMMAND_WIDTH 14

static void add_row(struct jm_table *table, struct json_object *job, double now,
                    size_t command_width)
{
    double start = fmax(jm_json_number(job, "start_time"), jm_json_number(job, "last_start_time"));
    jm_table_add(table, jm_json_text_or(job, "id", ""));
    jm_table_add(table, jm_short_date(start, now).text);
    jm_table_add(table, jm_duration(jm_json_number(job, "wall_seconds")).text);
    jm_table_add(table, jm_amount(jm_json_number(job, "size")).text);
    jm_table_add(table, jm_json_get(job, "state") ? jm_short_outcome(job).text : "-");
    struct jm_buffer command = {0};
    jm_add_short_command(&command,
                         jm_json_text_or(job, "command", jm_json_text_or(job, "error", "")),
                         command_width);
    jm_table_add(table, jm_buffer_text(&command));
    jm_drop_scratch(&table->cells, &command);
}

void jm_jobs_text(struct json_object *list, double now, struct jm_buffer *out)
{
    static const char *const titles[] = {"Job", "started", "time", "ranks", "state", "command"};
    struct json_object *jobs = jm_json_get(list, "jobs");
    /* An id is what the other commands need, so it is never cut. */
    struct jm_table table = {.align = "llrrll", .whole = true};
    size_t id_width = strlen(titles[0]);
    for (size_t i = 0; i < jm_json_length(jobs); i++) {
        size_t width = jm_width(jm_json_text_or(jm_json_at(jobs, i), "id", ""));
        if (width > id_width && width <= ID_AND_COMMAND_WIDTH - LEAST_COMMAND_WIDTH)
            id_width = width;
    }
    table.first_width = id_width;
    table.flexible = JM_COUNT(titles) - 1;
    for (size_t i = 0; i < JM_COUNT(titles); i++)
        jm_table_add(&table, titles[i]);
    for (size_t i = 0; i < jm_json_length(jobs); i++)
        add_row(&table, jm_json_at(jobs, i), now, ID_AND_COMMAND_WIDTH - id_width);
    jm_table_print(&table, out);
}

static void add_text_field(struct jm_buffer *out, const char *text)
{
    const char *first = text + strspn(text, " ");
    bool formula = *first && strchr("=+-@\t\r\n", *first);
    bool quoted = text[strcspn(text, ",\";\t\r\n")] != '\0';
    jm_buffer_printf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"')
            jm_buffer_add(out, "\"\"");
        else if ((byte < ' ' && !strchr("\t\r\n", byte)) || byte == 0x7f)
            jm_buffer_printf(out, "\\x%02x", byte);
        else
            jm_buffer_add_char(out, *text);
    }
    jm_buffer_add(out, quoted ? "\"" : "");
}

static void add_field(struct jm_buffer *out, struct json_object *value)
{
    if (isfinite(jm_json_number(value, NULL))) {
        char number[JM_NUMBER_SIZE];
        jm_format_number(number, jm_json_number(value, NULL));
        jm_buffer_add(out, number);
        return;
    }
    struct jm_buffer text = {0};
    jm_buffer_add(&text, jm_json_text_or(value, NULL, ""));
    for (size_t i = 0; i < jm_json_length(value); i++)
        jm_buffer_printf(&text, "%s%s", i > 0 ? " " : "",
                         jm_json_text_or(jm_json_at(value, i), NULL, ""));
    add_text_field(out, jm_buffer_text(&text));
    jm_drop_scratch(out, &text);
}

void jm_jobs_csv(struct json_object *list, struct jm_buffer *out)
{
    /* Add only at the end. */
    static const char *const columns[] = {
        "id",         "command",       "user",         "state",    "exit_code", "signal",
        "start_time", "end_time",      "wall_seconds", "attempts", "size",      "measured_ranks",
        "hosts",      "missing_hosts", "partition",    "cluster",  "run_dir",
    };
    struct json_object *jobs = jm_json_get(list, "jobs");
    for (size_t row = 0; row <= jm_json_length(jobs); row++) {
        for (size_t i = 0; i < JM_COUNT(columns); i++) {
            if (row == 0)
                jm_buffer_add(out, columns[i]);
            else
                add_field(out, jm_json_get(jm_json_at(jobs, row - 1), columns[i]));
            jm_buffer_add(out, i + 1 < JM_COUNT(columns) ? "," : "\r\n");
        }
    }
}
