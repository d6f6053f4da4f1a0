/* Where the time went: the bars, and the MPI calls. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/text_goodput.h"

/* A row with less of the time than this is empty. */
#define LEAST_SHARE 0.001

static const char *io_note(struct json_object *report)
{
    if (jm_json_get(report, "file_systems"))
        return "I/O time is from timing file calls, and from waits that the kernel shows";
    if (jm_says(report, "io_method", "delay_accounting"))
        return "I/O time is from the kernel's delay accounting";
    if (jm_says(report, "io_method", "process_states"))
        return "I/O time is estimated by sampling process states";
    return "I/O time could not be measured";
}

static bool used_mpi_files(struct json_object *report)
{
    for (jm_json_member function =
             jm_json_first(jm_json_get(jm_json_get(report, "mpi"), "functions"));
         function; function = function->next)
        if (jm_starts_with(jm_json_key(function), "MPI_File_"))
            return true;
    return false;
}

static const char *const causes_in[JM_USE_COUNT] = {
    [JM_USE_MPI] = JM_CAUSES_OF_WAITING,
    [JM_USE_IO] = " io_bound small_io memory_pressure ",
    [JM_USE_CPU_WAIT] = " cpu_contention cpu_throttled ",
};

static void add_row(struct jm_table *table, struct json_object *report, const char *name,
                    double seconds, const char *causes)
{
    double wall = jm_json_number(jm_json_get(report, "resources"), "wall_seconds");
    double share = fmin(seconds / wall, 1);
    if (share < LEAST_SHARE)
        return;
    jm_table_printf(table, "  %-15s", name);
    jm_table_printf(table, "%7s", jm_duration(seconds).text);
    jm_table_printf(table, "%4s", jm_percent(share).text);
    jm_table_add_bar(table, share, report, causes);
}

/* Returns what they leave of the time between runs. */
static double add_queue_rows(struct jm_table *table, struct json_object *report, double down)
{
    struct json_object *attempts = jm_json_get(report, "attempts");
    double queued = 0, not_submitted = 0, end = NAN;
    for (size_t i = 0; i < jm_json_length(attempts); i++) {
        struct json_object *attempt = jm_json_at(attempts, i);
        double start = jm_json_number(attempt, "start_time");
        double submit = jm_json_number(attempt, "submit_time");
        double grant = submit + jm_json_number(attempt, "queued_seconds");
        if (end < start && !isnan(grant)) {
            not_submitted += fmax(fmin(submit, start) - end, 0);
            queued += fmax(fmin(grant, start) - fmax(submit, end), 0);
        }
        end = fmax(end, start + jm_json_number(attempt, "wall_seconds"));
    }
    add_row(table, report, JM_ROW_QUEUED, queued, NULL);
    add_row(table, report, JM_ROW_NOT_SUBMITTED, not_submitted, NULL);
    return down - queued - not_submitted;
}

void jm_text_time(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *job = jm_json_get(report, "job");
    double wall = jm_json_number(jm_json_get(report, "resources"), "wall_seconds");
    if (!(wall > 0) || !jm_json_get(report, "time"))
        return;
    jm_buffer_printf(out, "Where the %stime went%s\n", jm_training_of(report) ? "machine's " : "",
                     jm_json_number(job, "measured_ranks") > 1 ? " (mean rank)" : "");
    struct jm_table table = {.align = "lrrl"};
    for (enum jm_use use = 0; use < JM_USE_COUNT; use++) {
        double seconds = jm_use_seconds(report, use);
        if (use == JM_USE_DOWN)
            seconds = add_queue_rows(&table, report, seconds);
        add_row(&table, report, jm_use_names(report, use).row, seconds, causes_in[use]);
    }
    jm_table_print(&table, out);
    if (jm_json_number(job, "measured_ranks") == 0)
        return;
    jm_buffer_printf(out, "  (%s%s)\n", io_note(report),
                     used_mpi_files(report) ? "; MPI_File_* is timed" : "");
}

struct function {
    const char *name;
    double seconds, calls, bytes;
};

static int costliest_first(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void add_figures(struct jm_table *table, struct function function)
{
    jm_table_printf(table, "%7s", jm_duration(function.seconds).text);
    jm_table_add(table, jm_rough(function.calls).text);
    jm_table_add(table, function.bytes > 0 ? jm_bytes(function.bytes).text : "");
}

static void add_functions(struct jm_table *table, const struct function *functions, size_t count,
                          size_t max_rows)
{
    size_t shown = count <= max_rows ? count : max_rows - 1;
    struct function others = {0};
    for (size_t i = 0; i < count; i++) {
        if (i < shown) {
            jm_table_printf(table, "  %-15s", functions[i].name);
            add_figures(table, functions[i]);
        } else {
            others.seconds += functions[i].seconds;
            others.calls += functions[i].calls;
            others.bytes += functions[i].bytes;
        }
    }
    if (shown < count) {
        jm_table_printf(table, "  %zu others", count - shown);
        add_figures(table, others);
    }
}

void jm_text_mpi(struct json_object *report, size_t max_rows, struct jm_buffer *out)
{
    struct json_object *all = jm_json_get(jm_json_get(report, "mpi"), "functions");
    if (!jm_json_first(all))
        return;
    struct function *functions = calloc((size_t)json_object_object_length(all), sizeof *functions);
    if (!functions) {
        out->failed = true;
        return;
    }
    size_t count = 0;
    for (jm_json_member entry = jm_json_first(all); entry; entry = entry->next) {
        struct json_object *value = jm_json_value(entry);
        functions[count++] = (struct function){
            jm_json_key(entry), fmax(jm_json_number(value, "seconds"), 0),
            fmax(jm_json_number(value, "calls"), 0), fmax(jm_json_number(value, "bytes"), 0)};
    }
    qsort(functions, count, sizeof *functions, costliest_first);
    struct jm_table table = {.align = "lrrr", .whole = max_rows == JM_ALL};
    jm_table_add(&table, "MPI, per rank");
    jm_table_add(&table, "time");
    jm_table_add(&table, "calls");
    jm_table_add(&table, used_mpi_files(report) ? "data" : "sent");
    add_functions(&table, functions, count, max_rows);
    jm_table_print(&table, out);
    free(functions);
}
