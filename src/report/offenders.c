#include "report/offenders.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "analysis/offenders.h"
#include "base/clock.h"
#include "report/layout.h"
#include "report/report.h"
#include "report/words.h"
#include "store/archive.h"

#define MAX_ROWS 20

/* A job that cannot be read tells nothing of any host. */
static int add_job(struct jm_offenders *offenders, const char *state_dir, const char *job_id,
                   double now)
{
    struct jm_report_source source = {
        .state_dir = state_dir, .job_id = job_id, .skips_traces = true};
    struct json_object *report = NULL;
    int rc = jm_report_build(&source, JM_REPORT_BRIEF, now, &report, NULL);
    if (rc == 0)
        rc = jm_offenders_add(offenders, report);
    json_object_put(report);
    return rc == -ENOMEM ? rc : 0;
}

int jm_report_offenders(const char *state_dir, double now, double since_seconds,
                        double patience_seconds, struct json_object **out, struct jm_error *err)
{
    struct jm_archive_entry *entries = NULL;
    size_t count = 0, unread = 0;
    int rc = jm_archive_list(state_dir, &entries, &count, err);
    if (rc < 0)
        return rc;
    struct jm_offenders offenders = {0};
    int64_t start_ns = jm_monotonic_ns();
    for (size_t i = 0; i < count && rc == 0 && !(entries[i].written_time < now - since_seconds);
         i++) {
        if ((double)(jm_monotonic_ns() - start_ns) / 1e9 > patience_seconds)
            unread++;
        else
            rc = add_job(&offenders, state_dir, entries[i].job_id, now);
    }
    jm_archive_list_free(entries, count);
    struct json_object *value = json_object_new_object();
    jm_put_offenders(value, &offenders);
    if (unread > 0)
        jm_json_put_number(value, "unread_jobs", (double)unread);
    jm_offenders_free(&offenders);
    if (jm_json_status() < 0 || rc < 0) {
        json_object_put(value);
        return jm_fail(err, -ENOMEM, "no memory for the list of hosts");
    }
    *out = value;
    return 0;
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return false;
    return name[0];
}

void jm_add_excluded(struct json_object *offenders, struct jm_buffer *out)
{
    struct json_object *names = jm_json_get(offenders, "exclude");
    const char *comma = "";
    for (size_t i = 0; i < jm_json_length(names); i++) {
        const char *name = jm_json_text_or(jm_json_at(names, i), NULL, "");
        if (is_plain_name(name)) {
            /* Slurm knows a host without its domain. */
            size_t length = isalpha((unsigned char)name[0]) ? strcspn(name, ".") : strlen(name);
            jm_buffer_printf(out, "%s%.*s", comma, (int)length, name);
            comma = ",";
        }
    }
}

static const char *main_cause(struct json_object *host)
{
    jm_json_member most = jm_json_first(jm_json_get(host, "causes"));
    for (jm_json_member each = most; each; each = each->next)
        if (jm_json_number(jm_json_value(each), NULL) > jm_json_number(jm_json_value(most), NULL))
            most = each;
    return most ? jm_json_key(most) : "";
}

static bool is_affected(struct json_object *host)
{
    return jm_json_number(host, "affected_jobs") > 0;
}

static void add_table(struct json_object *hosts, size_t rows, struct jm_buffer *out)
{
    static const char *const titles[] = {"HOST",     "LOST",   "USED",   "SHARE",
                                         "JOBS HIT", "MOSTLY", "LATEST", NULL};
    struct jm_table table = {
        .align = "lrrrrll", .flexible = 6, .first_width = 20, .cut = JM_CUT_MIDDLE};
    for (size_t i = 0; titles[i]; i++)
        jm_table_add(&table, titles[i]);
    for (size_t i = 0; i < rows; i++) {
        struct json_object *host = jm_json_at(hosts, i);
        jm_table_add(&table, jm_json_text_or(host, "name", "?"));
        jm_table_add(&table, jm_duration(jm_json_number(host, "lost_seconds")).text);
        jm_table_add(&table, jm_duration(jm_json_number(host, "used_seconds")).text);
        jm_table_add(&table, jm_percent(jm_json_number(host, "lost_share")).text);
        jm_table_printf(&table, "%s of %s", jm_amount(jm_json_number(host, "affected_jobs")).text,
                        jm_amount(jm_json_number(host, "jobs")).text);
        jm_table_add(&table, main_cause(host));
        jm_table_add(&table,
                     jm_json_text_or(jm_json_at(jm_json_get(host, "job_ids"), 0), NULL, ""));
    }
    jm_table_print(&table, out);
}

void jm_offenders_text(struct json_object *offenders, struct jm_buffer *out)
{
    struct json_object *hosts = jm_json_get(offenders, "hosts");
    size_t count = jm_json_length(hosts), affected = 0;
    while (affected < count && is_affected(jm_json_at(hosts, affected)))
        affected++;
    if (affected > 0)
        add_table(hosts, affected < MAX_ROWS ? affected : MAX_ROWS, out);
    struct jm_buffer text = {0}, excluded = {0};
    double jobs = jm_json_number(offenders, "jobs");
    jm_buffer_printf(&text, "In %s job%s, time was lost to %zu of %zu host%s", jm_amount(jobs).text,
                     jm_plural(jobs), affected, count, jm_plural((double)count));
    jm_buffer_add(&text, affected > MAX_ROWS ? "; --json has them all." : ".");
    if (jm_json_get(offenders, "unread_jobs"))
        jm_buffer_printf(&text, " There was no time to read %s older ones.",
                         jm_amount(jm_json_number(offenders, "unread_jobs")).text);
    jm_add_excluded(offenders, &excluded);
    if (affected > 0)
        jm_buffer_add(&text, excluded.size ? " To avoid the repeat offenders:"
                                           : " None is a repeat offender.");
    jm_add_wrapped(out, "", 0, &text, 0);
    if (excluded.size)
        jm_buffer_printf(out, "  --exclude=%s\n", jm_buffer_text(&excluded));
    jm_drop_scratch(out, &text);
    jm_drop_scratch(out, &excluded);
}

/* The daemon's entry for the host with its losses added, or else the host's own. */
static struct json_object *node_for(struct json_object *host, struct json_object *by_name)
{
    struct json_object *node = jm_json_get(by_name, jm_json_text_or(host, "name", ""));
    for (jm_json_member each = jm_json_first(host); node && each; each = each->next)
        jm_json_put(node, jm_json_key(each), json_object_get(jm_json_value(each)));
    return node ? node : host;
}

void jm_nodes_add_offenders(struct json_object *list, struct json_object *offenders)
{
    struct json_object *nodes = jm_json_get(list, "nodes"),
                       *hosts = jm_json_get(offenders, "hosts");
    struct json_object *by_name = json_object_new_object(), *all = json_object_new_array();
    for (size_t i = 0; i < jm_json_length(nodes); i++)
        jm_json_put(by_name, jm_json_text_or(jm_json_at(nodes, i), "name", ""),
                    json_object_get(jm_json_at(nodes, i)));
    for (size_t i = 0; i < jm_json_length(hosts); i++) {
        struct json_object *node = node_for(jm_json_at(hosts, i), by_name);
        if (is_affected(node))
            jm_json_put(all, NULL, json_object_get(node));
    }
    for (size_t i = 0; i < jm_json_length(nodes); i++)
        if (!is_affected(jm_json_at(nodes, i)))
            jm_json_put(all, NULL, json_object_get(jm_json_at(nodes, i)));
    for (size_t i = 0; i < jm_json_length(hosts); i++) {
        struct json_object *host = jm_json_at(hosts, i);
        if (!is_affected(host) && !jm_json_get(by_name, jm_json_text_or(host, "name", "")))
            jm_json_put(all, NULL, json_object_get(host));
    }
    jm_json_put(list, "nodes", all);
    static const char *const copied[] = {"exclude", "jobs", "unread_jobs", NULL};
    for (size_t i = 0; copied[i]; i++)
        if (jm_json_get(offenders, copied[i]))
            jm_json_put(list, copied[i], json_object_get(jm_json_get(offenders, copied[i])));
    json_object_put(by_name);
}
