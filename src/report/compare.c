#include "report/compare.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "report/text_goodput.h"
#include "report/value.h"

/* Each picks one section's figures out of a report, as members of `figures`. */
typedef void pick_fn(struct json_object *report, struct json_object *figures);

static void copy_members(struct json_object *from, struct json_object *figures)
{
    for (jm_json_member entry = jm_json_first(from); entry; entry = entry->next)
        jm_json_put(figures, jm_json_key(entry), json_object_get(jm_json_value(entry)));
}

static void pick_time(struct json_object *report, struct json_object *figures)
{
    copy_members(jm_json_get(report, "time"), figures);
}

static void pick_goodput(struct json_object *report, struct json_object *figures)
{
    static const char *const keys[] = {"goodput_percent", "disruptions", "max_productive_step",
                                       "ideal_step_seconds"};
    for (size_t i = 0; i < JM_COUNT(keys); i++)
        jm_json_put_number(figures, keys[i],
                           jm_json_number(jm_json_get(report, "goodput"), keys[i]));
}

static void pick_training_time(struct json_object *report, struct json_object *figures)
{
    struct json_object *goodput = jm_json_get(report, "goodput");
    jm_json_put_number(figures, "productive", jm_json_number(goodput, "productive_seconds"));
    copy_members(jm_json_get(goodput, "badput_seconds"), figures);
}

static void pick_resources(struct json_object *report, struct json_object *figures)
{
    copy_members(jm_json_get(report, "resources"), figures);
}

static void pick_params(struct json_object *report, struct json_object *figures)
{
    copy_members(jm_json_get(report, "params"), figures);
}

static void pick_mpi(struct json_object *report, struct json_object *figures)
{
    struct json_object *functions = jm_json_get(jm_json_get(report, "mpi"), "functions");
    for (jm_json_member entry = jm_json_first(functions); entry; entry = entry->next)
        jm_json_put_number(figures, jm_json_key(entry),
                           jm_json_number(jm_json_value(entry), "seconds"));
}

static void pick_counters(struct json_object *report, struct json_object *figures)
{
    struct json_object *names = jm_histogram_names(report);
    struct json_object *counters = jm_json_get(report, "counters");
    for (jm_json_member entry = jm_json_first(counters); entry; entry = entry->next)
        if (jm_is_users_counter(names, jm_json_key(entry)))
            jm_json_put(figures, jm_json_key(entry), json_object_get(jm_json_value(entry)));
    json_object_put(names);
}

static void pick_users(struct json_object *all, const char *member, struct json_object *figures)
{
    for (jm_json_member entry = jm_json_first(all); entry; entry = entry->next)
        if (jm_is_users_series(jm_json_key(entry)))
            jm_json_put_number(figures, jm_json_key(entry),
                               jm_json_number(jm_json_value(entry), member));
}

static void pick_gauges(struct json_object *report, struct json_object *figures)
{
    struct json_object *gauges = jm_json_get(report, "gauges");
    pick_users(gauges, "last", figures);
    for (jm_json_member entry = jm_json_first(gauges); entry && figures; entry = entry->next)
        if (jm_is_goodput_gauge(report, jm_json_key(entry)))
            json_object_object_del(figures, jm_json_key(entry));
}

static void pick_histograms(struct json_object *report, struct json_object *figures)
{
    pick_users(jm_json_get(report, "histograms"), "avg", figures);
}

static void put_row(struct json_object *rows, const char *name, struct json_object *a,
                    struct json_object *b, bool seconds)
{
    struct json_object *row = jm_json_put_object(rows, NULL);
    jm_json_put_text(row, "name", name);
    if (a)
        jm_json_put(row, "a", json_object_get(a));
    if (b)
        jm_json_put(row, "b", json_object_get(b));
    double change = jm_json_number(b, NULL) - jm_json_number(a, NULL);
    (seconds ? jm_json_put_seconds : jm_json_put_number)(row, "change", change);
    jm_json_put_number(row, "ratio", jm_json_number(b, NULL) / jm_json_number(a, NULL));
}

/* Seconds that only one job has count in full. */
static double absolute_change(struct json_object *row)
{
    return fabs(fmax(jm_json_number(row, "b"), 0) - fmax(jm_json_number(row, "a"), 0));
}

/* What only one job has comes after what changed, and before what did not. */
static double relative_change(struct json_object *row)
{
    struct json_object *a = jm_json_get(row, "a"), *b = jm_json_get(row, "b");
    if (!a || !b)
        return 0;
    if (json_object_equal(a, b))
        return -1;
    double larger = fmax(fabs(jm_json_number(a, NULL)), fabs(jm_json_number(b, NULL)));
    double change = fabs(jm_json_number(row, "change")) / larger;
    return isnan(change) ? 1 : change;
}

static int order_by(double (*change)(struct json_object *), const void *left, const void *right)
{
    struct json_object *a = *(struct json_object *const *)left;
    struct json_object *b = *(struct json_object *const *)right;
    if (change(a) != change(b))
        return change(a) > change(b) ? -1 : 1;
    return strcmp(jm_json_text_or(a, "name", ""), jm_json_text_or(b, "name", ""));
}

static int by_absolute_change(const void *a, const void *b)
{
    return order_by(absolute_change, a, b);
}

static int by_relative_change(const void *a, const void *b)
{
    return order_by(relative_change, a, b);
}

static void put_section(struct json_object *comparison, const char *key, pick_fn *pick,
                        bool seconds, struct json_object *const reports[2])
{
    struct json_object *a = json_object_new_object(), *b = json_object_new_object();
    pick(reports[0], a);
    pick(reports[1], b);
    struct json_object *rows = jm_json_put_array(comparison, key);
    for (jm_json_member entry = jm_json_first(a); entry; entry = entry->next)
        put_row(rows, jm_json_key(entry), jm_json_value(entry), jm_json_get(b, jm_json_key(entry)),
                seconds);
    for (jm_json_member entry = jm_json_first(b); entry; entry = entry->next)
        if (!jm_json_get(a, jm_json_key(entry)))
            put_row(rows, jm_json_key(entry), NULL, jm_json_value(entry), seconds);
    if (rows)
        json_object_array_sort(rows, seconds ? by_absolute_change : by_relative_change);
    jm_json_drop_if_empty(comparison, key);
    json_object_put(a);
    json_object_put(b);
}

static void put_gaps(struct json_object *unchecked, struct json_object *report, const char *side)
{
    struct json_object *gaps = jm_json_get(report, "unchecked");
    for (size_t i = 0; i < jm_json_length(gaps); i++) {
        struct json_object *gap = jm_json_put_object(unchecked, NULL);
        jm_json_put_text(gap, "job", side);
        copy_members(jm_json_at(gaps, i), gap);
    }
}

int jm_compare_build(struct json_object *a, struct json_object *b, struct json_object **out)
{
    struct json_object *const reports[] = {a, b};
    struct json_object *comparison = json_object_new_object();
    jm_json_put_number(comparison, "format", JM_REPORT_FORMAT);
    struct json_object *jobs = jm_json_put_array(comparison, "jobs");
    copy_members(jm_json_get(a, "job"), jm_json_put_object(jobs, NULL));
    copy_members(jm_json_get(b, "job"), jm_json_put_object(jobs, NULL));
    put_section(comparison, "goodput", pick_goodput, false, reports);
    put_section(comparison, "training_time", pick_training_time, true, reports);
    put_section(comparison, "time", pick_time, true, reports);
    put_section(comparison, "resources", pick_resources, false, reports);
    put_section(comparison, "mpi", pick_mpi, true, reports);
    put_section(comparison, "counters", pick_counters, false, reports);
    put_section(comparison, "gauges", pick_gauges, false, reports);
    put_section(comparison, "histograms", pick_histograms, false, reports);
    put_section(comparison, "params", pick_params, false, reports);
    struct json_object *unchecked = jm_json_put_array(comparison, "unchecked");
    put_gaps(unchecked, a, "a");
    put_gaps(unchecked, b, "b");
    jm_json_drop_if_empty(comparison, "unchecked");
    if (jm_json_status() < 0) {
        json_object_put(comparison);
        return -ENOMEM;
    }
    *out = comparison;
    return 0;
}
