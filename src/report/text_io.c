/* The table of file I/O, from `run -e io`. */
#include <math.h>
#include <stdlib.h>

#include "analysis/io.h"
#include "base/array.h"
#include "report/text.h"

static const char *const works[] = {"read", "write", "sync", "metadata"};

struct row {
    struct json_object *system, *work;
    const char *name;
    double seconds;
};

static int costliest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void add_row(struct jm_table *table, const struct row *row)
{
    double calls = jm_json_number(row->work, "calls"), bytes = jm_json_number(row->work, "bytes");
    if (jm_says(row->system, "mountpoint", JM_IO_UNKNOWN))
        jm_table_add(table, "  missing files");
    else
        jm_table_printf(table, "  %s (%s)", jm_json_text_or(row->system, "mountpoint", "?"),
                        jm_json_text_or(row->system, "type", "?"));
    jm_table_add(table, row->name);
    jm_table_printf(table, "%7s", jm_duration(row->seconds).text);
    jm_table_add(table, jm_rough(calls).text);
    jm_table_add(table, bytes > 0 ? jm_bytes(bytes).text : "");
    jm_table_add(table, bytes > 0 ? jm_bytes(bytes / calls).text : "");
}

void jm_text_files(struct json_object *report, size_t max_rows, struct jm_buffer *out)
{
    struct json_object *systems = jm_json_get(report, "file_systems");
    struct row *rows = NULL;
    size_t count = 0;
    for (size_t i = 0; i < jm_json_length(systems); i++) {
        for (size_t j = 0; j < JM_COUNT(works); j++) {
            struct json_object *system = jm_json_at(systems, i);
            struct json_object *work = jm_json_get(system, works[j]);
            struct row *row = work ? JM_ARRAY_PUSH(rows, count) : NULL;
            out->failed |= work && !row;
            if (row)
                *row =
                    (struct row){system, work, works[j], fmax(jm_json_number(work, "seconds"), 0)};
        }
    }
    if (!rows)
        return;
    qsort(rows, count, sizeof *rows, costliest_first);
    static const char *const heads[] = {
        "File I/O, all ranks", "", "time", "calls", "data", "per call"};
    struct jm_table table = {.align = "llrrrr", .cut = JM_CUT_MIDDLE, .whole = max_rows == JM_ALL};
    for (size_t i = 0; i < JM_COUNT(heads); i++)
        jm_table_add(&table, heads[i]);
    for (size_t i = 0; i < count && i < max_rows; i++)
        add_row(&table, &rows[i]);
    jm_table_print(&table, out);
    free(rows);
}
