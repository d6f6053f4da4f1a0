/* The lower part of `jobmeter top`: one job's findings, GPUs and ranks. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "report/top.h"
#include "report/words.h"

#define HOST_WIDTH 12
#define LEAST_WRAP_WIDTH 16
/* Over less, a share is mostly rounding. */
#define LEAST_RECENT_SECONDS 0.5

static const char *const orders[] = {"rank", "most compute", "most MPI", "most memory"};
static const enum jm_use uses[] = {JM_USE_COMPUTE, JM_USE_MPI, JM_USE_IO, JM_USE_CPU_WAIT,
                                   JM_USE_IDLE};

struct rank_row {
    struct json_object *value;
    double rank, key, cpu, shares[JM_COUNT(uses)];
};

static void add_paragraph(struct jm_buffer *out, const char *text, size_t columns)
{
    struct jm_buffer safe = {0}, word = {0};
    jm_add_printable(&safe, text);
    size_t used = 0;
    for (const char *at = jm_buffer_text(&safe); *at; at += strspn(at, " ")) {
        jm_buffer_truncate(&word, 0);
        jm_buffer_append(&word, at, strcspn(at, " "));
        at += strcspn(at, " ");
        size_t width = jm_width(jm_buffer_text(&word));
        if (used && used + 1 + width > (columns > LEAST_WRAP_WIDTH ? columns : LEAST_WRAP_WIDTH)) {
            jm_buffer_add_char(out, '\n');
            used = 0;
        }
        jm_buffer_printf(out, "%s%s", used ? " " : "  ", jm_buffer_text(&word));
        used += (used ? 1 : 2) + width;
    }
    jm_buffer_add(out, used ? "\n" : "");
    jm_drop_scratch(out, &word);
    jm_drop_scratch(out, &safe);
}

static void add_summary(const struct jm_top_view *view, struct jm_buffer *out)
{
    struct json_object *report = view->report, *job = jm_json_get(report, "job");
    struct json_object *progress = jm_json_get(report, "progress");
    struct jm_buffer text = {0};
    jm_buffer_add(&text, jm_json_text_or(job, "id", ""));
    if (jm_json_length(jm_json_get(job, "hosts"))) {
        jm_buffer_add(&text, " on ");
        jm_add_hosts(&text, jm_json_get(job, "hosts"), 2 * (size_t)HOST_WIDTH);
    }
    if (jm_json_get(progress, "step"))
        jm_buffer_printf(&text, ", step %s", jm_amount(jm_json_number(progress, "step")).text);
    if (jm_json_get(progress, "total_steps"))
        jm_buffer_printf(&text, " of %s", jm_amount(jm_json_number(progress, "total_steps")).text);
    if (jm_json_number(progress, "eta_seconds") > 0)
        jm_buffer_printf(&text, ", %s to go",
                         jm_duration(jm_json_number(progress, "eta_seconds")).text);
    jm_buffer_add_char(out, '\t');
    jm_add_printable(out, jm_buffer_text(&text));
    jm_buffer_add_char(out, '\n');
    jm_buffer_truncate(&text, 0);
    double wall = jm_json_number(jm_json_get(report, "resources"), "wall_seconds");
    for (size_t i = 0; i < JM_COUNT(uses); i++) {
        double share = jm_use_seconds(report, uses[i]) / wall;
        if (share >= 0.005)
            jm_buffer_printf(&text, "%s%s %s", text.size ? ", " : "", jm_percent(share).text,
                             jm_use_names(report, uses[i]).row);
    }
    add_paragraph(out, jm_buffer_text(&text), view->columns);
    jm_drop_scratch(out, &text);
}

static void add_findings(const struct jm_top_view *view, struct jm_buffer *out)
{
    struct json_object *findings = jm_json_get(view->report, "findings");
    if (!jm_json_length(findings))
        jm_buffer_add(out, "  No findings.\n");
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        struct json_object *finding = jm_json_at(findings, i);
        jm_buffer_add(out, "\n\t");
        jm_add_printable(out, jm_json_text_or(finding, "cause", ""));
        if (jm_json_get(finding, "lost_seconds"))
            jm_buffer_printf(out, ", %s lost",
                             jm_duration(jm_json_number(finding, "lost_seconds")).text);
        jm_buffer_add(out, ": ");
        jm_add_printable(out, jm_json_text_or(finding, "title", ""));
        jm_buffer_add_char(out, '\n');
        add_paragraph(out, jm_json_text_or(finding, "evidence", ""), view->columns);
        add_paragraph(out, jm_json_text_or(finding, "advice", ""), view->columns);
    }
}

/* The same item of the previous report, if it has one at that place and the job still runs. */
static struct json_object *before(const struct jm_top_view *view, const char *list, size_t index,
                                  const char *key)
{
    struct json_object *now = jm_json_at(jm_json_get(view->report, list), index);
    struct json_object *then = jm_json_at(jm_json_get(view->previous, list), index);
    return jm_says(jm_json_get(view->report, "job"), "state", "running") &&
                   json_object_equal(jm_json_get(now, key), jm_json_get(then, key))
               ? then
               : NULL;
}

static double rise(struct json_object *now, struct json_object *then, const char *key)
{
    double earlier = jm_json_number(then, key), rise = jm_json_number(now, key) - fmax(earlier, 0);
    return rise < 0 ? 0 : rise;
}

static void add_gpus(const struct jm_top_view *view, struct jm_buffer *out)
{
    struct json_object *gpus = jm_json_get(view->report, "gpus");
    if (jm_json_length(gpus))
        jm_buffer_printf(out, "\n\t%6s  %-*s  %5s  %5s  %8s  %6s  name\n", "GPU", HOST_WIDTH,
                         "host", "now", "mean", "peak mem", "power");
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        struct json_object *gpu = jm_json_at(gpus, i), *then = before(view, "gpus", i, "uuid");
        double held = rise(gpu, then, "held_seconds");
        held = held >= LEAST_RECENT_SECONDS ? held : NAN;
        double watts = rise(gpu, then, "energy_joules") / held;
        char power[16] = "-";
        if (isfinite(watts))
            snprintf(power, sizeof power, "%.0f W", fmin(watts, 1e6));
        jm_top_cell(out, 6, jm_amount(jm_json_number(gpu, "index")).text);
        jm_top_cell(out, -HOST_WIDTH, jm_json_text_or(gpu, "host", "-"));
        jm_top_cell(out, 5, jm_percent(then ? rise(gpu, then, "used_seconds") / held : NAN).text);
        jm_top_cell(out, 5, jm_percent(jm_json_number(gpu, "utilization")).text);
        jm_top_cell(out, 8, jm_bytes(jm_json_number(gpu, "peak_memory_bytes")).text);
        jm_top_cell(out, 6, power);
        jm_add_printable(out, jm_json_text_or(gpu, "name", jm_json_text_or(gpu, "uuid", "")));
        jm_buffer_add_char(out, '\n');
    }
}

static double seconds_of(struct json_object *rank)
{
    double seconds = 0;
    for (size_t i = 0; i < JM_COUNT(uses); i++)
        seconds += jm_use_seconds(rank, uses[i]);
    return seconds;
}

/* Returns whether its figures are recent ones. */
static bool fill_row(const struct jm_top_view *view, size_t index, struct rank_row *row)
{
    struct json_object *rank = jm_json_at(jm_json_get(view->report, "ranks"), index);
    struct json_object *then = before(view, "ranks", index, "rank");
    if (seconds_of(rank) - seconds_of(then) < LEAST_RECENT_SECONDS)
        then = NULL;
    double seconds = seconds_of(rank) - seconds_of(then);
    *row = (struct rank_row){rank, jm_json_number(rank, "rank"),
                             .cpu = rise(rank, then, "cpu_seconds") / seconds};
    for (size_t i = 0; i < JM_COUNT(uses); i++)
        row->shares[i] =
            rise(jm_json_get(rank, "time"), jm_json_get(then, "time"), jm_uses[uses[i]].key) /
            seconds;
    const double keys[JM_COUNT(orders)] = {0, row->shares[0], row->shares[1],
                                           jm_json_number(rank, "peak_rss_bytes")};
    row->key = fmax(keys[view->order % JM_COUNT(orders)], 0);
    return then;
}

static int by_key(const void *left, const void *right)
{
    const struct rank_row *a = left, *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* The cause of the first finding that names the rank. */
static const char *cause_of(struct json_object *report, double rank)
{
    struct json_object *findings = jm_json_get(report, "findings");
    for (size_t i = 0; i < jm_json_length(findings); i++)
        if (jm_json_number(jm_json_at(findings, i), "rank") == rank)
            return jm_json_text_or(jm_json_at(findings, i), "cause", "");
    return "";
}

static void add_ranks(const struct jm_top_view *view, struct jm_buffer *out)
{
    size_t count = jm_json_length(jm_json_get(view->report, "ranks"));
    struct rank_row *rows = count ? calloc(count, sizeof *rows) : NULL;
    if (!rows)
        return;
    bool is_recent = false;
    for (size_t i = 0; i < count; i++)
        is_recent |= fill_row(view, i, &rows[i]);
    qsort(rows, count, sizeof *rows, by_key);
    jm_buffer_printf(out, "\nRanks %s, by %s\n", is_recent ? "just now" : "over the whole job",
                     orders[view->order % JM_COUNT(orders)]);
    jm_buffer_printf(out, "\t%6s  %-*s  %5s  %7s  %4s  %4s  %4s  %4s  %8s\n", "Rank", HOST_WIDTH,
                     "host", "CPU", "compute", "MPI", "I/O", "wait", "idle", "peak mem");
    for (const struct rank_row *row = rows; row < rows + count; row++) {
        jm_top_cell(out, 6, jm_amount(row->rank).text);
        jm_top_cell(out, -HOST_WIDTH, jm_json_text_or(row->value, "host", "-"));
        jm_top_cell(out, 5, jm_percent(row->cpu).text);
        for (size_t i = 0; i < JM_COUNT(uses); i++)
            jm_top_cell(out, i == 0 ? 7 : 4, jm_percent(row->shares[i]).text);
        jm_top_cell(out, 8, jm_bytes(jm_json_number(row->value, "peak_rss_bytes")).text);
        jm_add_printable(out, cause_of(view->report, row->rank));
        jm_buffer_add_char(out, '\n');
    }
    free(rows);
}

void jm_top_details(const struct jm_top_view *view, struct jm_buffer *out)
{
    if (!view->report) {
        jm_buffer_add(out, view->trouble ? "" : "Reading...\n");
        return;
    }
    add_summary(view, out);
    add_findings(view, out);
    add_gpus(view, out);
    add_ranks(view, out);
}
