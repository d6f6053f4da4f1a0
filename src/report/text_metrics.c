/* The series: the user's own, and in the full report jobmeter's too. */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "metrics/profile.h"
#include "report/text_goodput.h"

bool jm_is_users_series(const char *key)
{
    return !jm_starts_with(key, "jobmeter_");
}

struct json_object *jm_histogram_names(struct json_object *report)
{
    static const char *const suffixes[] = {"_bucket", "_sum", "_count"};
    struct json_object *names = json_object_new_object();
    struct jm_buffer name = {0};
    for (jm_json_member histogram = jm_json_first(jm_json_get(report, "histograms")); histogram;
         histogram = histogram->next) {
        const char *key = jm_json_key(histogram);
        for (size_t i = 0; i < JM_COUNT(suffixes) && names; i++) {
            jm_buffer_truncate(&name, 0);
            jm_buffer_printf(&name, "%.*s%s", (int)strcspn(key, "{"), key, suffixes[i]);
            json_object_object_add(names, jm_buffer_text(&name), json_object_new_boolean(true));
        }
    }
    jm_buffer_free(&name);
    return names;
}

bool jm_is_users_counter(struct json_object *histogram_names, const char *key)
{
    struct jm_buffer name = {0};
    jm_buffer_append(&name, key, strcspn(key, "{"));
    bool flattened = jm_json_get(histogram_names, jm_buffer_text(&name)) != NULL;
    jm_buffer_free(&name);
    return jm_is_users_series(key) && !flattened;
}

static void describe_counter(struct jm_buffer *out, struct json_object *value, double seconds)
{
    double total = jm_json_number(value, NULL);
    jm_buffer_printf(out, "%s in all", jm_amount(total).text);
    if (seconds > 0 && total != 0)
        jm_buffer_printf(out, ", %s a second", jm_amount(total / seconds).text);
}

static void describe_gauge(struct jm_buffer *out, struct json_object *value, double seconds)
{
    (void)seconds;
    double min = jm_json_number(value, "min"), max = jm_json_number(value, "max");
    jm_buffer_printf(out, "last %s", jm_amount(jm_json_number(value, "last")).text);
    if (min < max)
        jm_buffer_printf(out, ", range %s to %s", jm_amount(min).text, jm_amount(max).text);
}

static void describe_histogram(struct jm_buffer *out, struct json_object *value, double seconds)
{
    (void)seconds;
    double count = jm_json_number(value, "count");
    if (!(count > 0)) {
        jm_buffer_add(out, "no values");
        return;
    }
    jm_buffer_printf(out, "mean %s of %s", jm_amount(jm_json_number(value, "avg")).text,
                     jm_amount(count).text);
    if (jm_json_get(value, "p50"))
        jm_buffer_printf(out, "; 50%% <= %s", jm_amount(jm_json_number(value, "p50")).text);
    if (jm_json_get(value, "p99"))
        jm_buffer_printf(out, ", 99%% <= %s", jm_amount(jm_json_number(value, "p99")).text);
}

static const struct {
    const char *member;
    void (*describe)(struct jm_buffer *out, struct json_object *value, double seconds);
} kinds[] = {
    {"counters", describe_counter},
    {"gauges", describe_gauge},
    {"histograms", describe_histogram},
};

struct listing {
    struct json_object *report;
    struct json_object *histogram_names;
    bool native;
};

static bool repeats_goodput(const char *key)
{
    return jm_starts_with(key, "jobmeter_goodput_") || jm_starts_with(key, "jobmeter_badput_");
}

static bool is_listed(const struct listing *listing, size_t kind, const char *key)
{
    if (kinds[kind].describe == describe_gauge && jm_is_goodput_gauge(listing->report, key))
        return false;
    if (listing->native)
        return !jm_is_users_series(key) && !repeats_goodput(key) &&
               !jm_starts_with(key, JM_SERIES_JOB_GPU);
    return kinds[kind].describe == describe_counter
               ? jm_is_users_counter(listing->histogram_names, key)
               : jm_is_users_series(key);
}

/* Deals the rows out to the kinds in turn, so that many counters do not hide the one gauge. Returns
 * how many series are left out. */
static size_t deal_rows(const struct listing *listing, size_t max_rows,
                        size_t rows[JM_COUNT(kinds)])
{
    size_t counts[JM_COUNT(kinds)] = {0}, left = 0;
    for (size_t kind = 0; kind < JM_COUNT(kinds); kind++) {
        for (jm_json_member entry = jm_json_first(jm_json_get(listing->report, kinds[kind].member));
             entry; entry = entry->next)
            counts[kind] += is_listed(listing, kind, jm_json_key(entry));
        left += counts[kind];
    }
    for (size_t kind = 0; left > 0 && max_rows > 0; kind = (kind + 1) % JM_COUNT(kinds)) {
        if (rows[kind] < counts[kind]) {
            rows[kind]++;
            left--;
            max_rows--;
        }
    }
    return left;
}

/* Each row is laid out by itself, so that one long key or figure does not break all the others. */
static void add_whole_row(struct jm_buffer *out, const char *key, struct jm_buffer *figures)
{
    struct jm_buffer row = {0};
    jm_add_printable(&row, key);
    size_t used = jm_width(jm_buffer_text(&row)) + figures->size + 4;
    int padding = used < JM_COLUMNS ? (int)(JM_COLUMNS - used) : 0;
    if (used <= JM_COLUMNS)
        jm_buffer_printf(&row, "  %*s%s", padding, "", jm_buffer_text(figures));
    jm_add_wrapped(out, "  ", 2, &row, 0);
    if (used > JM_COLUMNS)
        jm_add_wrapped(out, "", 6, figures, 0);
}

static void list_series(const struct listing *listing, const char *title, size_t max_rows,
                        struct jm_buffer *out)
{
    size_t rows[JM_COUNT(kinds)] = {0}, left_out = deal_rows(listing, max_rows, rows);
    struct jm_table table = {.align = "ll", .cut = JM_CUT_MIDDLE};
    if (rows[0] + rows[1] + rows[2] == 0)
        return;
    if (left_out > 0)
        jm_buffer_printf(out, "%s (and %s more)\n", title, jm_amount((double)left_out).text);
    else
        jm_buffer_printf(out, "%s\n", title);
    struct jm_buffer figures = {0};
    for (size_t kind = 0; kind < JM_COUNT(kinds); kind++) {
        for (jm_json_member entry = jm_json_first(jm_json_get(listing->report, kinds[kind].member));
             entry; entry = entry->next) {
            if (rows[kind] == 0 || !is_listed(listing, kind, jm_json_key(entry)))
                continue;
            rows[kind]--;
            jm_buffer_truncate(&figures, 0);
            kinds[kind].describe(&figures, jm_json_value(entry),
                                 listing->native ? NAN : jm_running_seconds(listing->report));
            if (max_rows == JM_ALL) {
                add_whole_row(out, jm_json_key(entry), &figures);
                continue;
            }
            jm_table_printf(&table, "  %s", jm_json_key(entry));
            jm_table_add(&table, jm_buffer_text(&figures));
        }
    }

    jm_table_print(&table, out);
    jm_drop_scratch(out, &figures);
}

void jm_text_metrics(struct json_object *report, size_t max_rows, struct jm_buffer *out)
{
    struct listing listing = {.report = report, .histogram_names = jm_histogram_names(report)};
    list_series(&listing, "Your metrics", max_rows, out);
    json_object_put(listing.histogram_names);
}

void jm_text_native_series(struct json_object *report, struct jm_buffer *out)
{
    struct listing listing = {.report = report, .native = true};
    list_series(&listing, "Processes, MPI, cgroups and nodes, over all hosts", JM_ALL, out);
}
