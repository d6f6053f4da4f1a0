#include "agent/daemon/catalogue/errand.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/catalogue/kept_view.h"
#include "agent/daemon/catalogue/table.h"
#include "base/clock.h"
#include "base/text.h"

#define VERDICTS_MAX 64
#define REST_SECONDS 3.0 /* Between the verdicts on a running job: at least this, */
#define REST_FACTOR 50   /* and this many times as long as one takes. */
#define LARGE_JOB_BYTES 1e6

struct verdict {
    char *id;
    double written_time, bytes;
    double cost_seconds;
    double goodput_percent, lost_seconds;
    struct json_object *shown;  /* Members for the job in a list. */
    struct json_object *summed; /* What the overview adds up. */
};

struct jm_errand {
    const char *state_dir, *node_dir;
    bool scans;
    struct jm_archive_scan scan;
    struct verdict verdicts[VERDICTS_MAX];
    size_t count;
};

void jm_errand_destroy(struct jm_errand *errand)
{
    for (size_t i = 0; errand && i < errand->count; i++) {
        free(errand->verdicts[i].id);
        json_object_put(errand->verdicts[i].shown);
        json_object_put(errand->verdicts[i].summed);
    }
    if (errand)
        jm_archive_list_free(errand->scan.entries, errand->scan.count);
    free(errand);
}

static int add_due(void *context, const struct jm_row *row)
{
    struct jm_errand *errand = context;
    struct verdict *verdict = &errand->verdicts[errand->count];
    *verdict = (struct verdict){.written_time = jm_row_number(row, 1),
                                .bytes = jm_row_number(row, 2),
                                .goodput_percent = NAN,
                                .lost_seconds = NAN};
    if (jm_set_text(&verdict->id, jm_row_text(row, 0)) < 0 || !verdict->id)
        return -ENOMEM;
    errand->count++;
    return 0;
}

struct jm_errand *jm_errand_take(struct jm_job_index *index)
{
    struct jm_errand *errand = index->open ? calloc(1, sizeof *errand) : NULL;
    if (!errand)
        return NULL;
    errand->state_dir = index->state_dir;
    errand->node_dir = index->node_dir;
    errand->scans = index->next_scan_ns > 0 && jm_monotonic_ns() >= index->next_scan_ns;
    struct jm_query due = {
        "SELECT id, written_time, bytes FROM jobs INDEXED BY jobs_unjudged WHERE unjudged"
        " AND (state IS NOT 'running' OR rest_until <= ?) ORDER BY last_start_time DESC LIMIT ?",
        "dd", add_due, errand};
    jm_database_run(index->database, NULL, due, jm_unix_seconds(), (double)VERDICTS_MAX);
    if (errand->scans || errand->count > 0)
        return errand;
    jm_errand_destroy(errand);
    return NULL;
}

static void take_findings(struct verdict *verdict, struct json_object *findings)
{
    struct json_object *by_cause = jm_json_put_object(verdict->summed, "lost_seconds");
    verdict->lost_seconds = 0;
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        struct json_object *finding = jm_json_at(findings, i);
        const char *cause = jm_json_text_or(finding, "cause", "");
        double seconds = jm_json_number(finding, "lost_seconds");
        if (i == 0) {
            struct json_object *top = jm_json_put_object(verdict->shown, "top_finding");
            jm_json_put_text(top, "cause", cause);
            jm_json_put_text(top, "title", jm_json_text(finding, "title"));
        }
        if (seconds > 0) {
            verdict->lost_seconds += seconds;
            jm_json_put_seconds(by_cause, cause,
                                jm_add_known(jm_json_number(by_cause, cause), seconds));
        }
    }
    if (verdict->lost_seconds > 0)
        jm_json_put_seconds(verdict->shown, "lost_seconds", verdict->lost_seconds);
    jm_json_drop_if_empty(verdict->summed, "lost_seconds");
}

static void take_goodput(struct verdict *verdict, struct json_object *goodput)
{
    verdict->goodput_percent = jm_json_number(goodput, "goodput_percent");
    jm_json_put_number(verdict->shown, "goodput_percent", verdict->goodput_percent);
    jm_json_put_number(verdict->summed, "productive_seconds",
                       jm_json_number(goodput, "productive_seconds"));
    struct json_object *badput = jm_json_get(goodput, "badput_seconds");
    if (badput)
        jm_json_put(verdict->summed, "badput_seconds", json_object_get(badput));
}

static void judge(const struct jm_errand *errand, struct verdict *verdict)
{
    int64_t start_ns = jm_monotonic_ns();
    struct jm_report_source source = {.state_dir = errand->state_dir, .job_id = verdict->id};
    struct json_object *report = NULL;
    if (jm_report_build(&source, JM_REPORT_BRIEF, jm_unix_seconds(), &report, NULL) == 0) {
        verdict->shown = json_object_new_object();
        verdict->summed = json_object_new_object();
        take_findings(verdict, jm_json_get(report, "findings"));
        take_goodput(verdict, jm_json_get(report, "goodput"));
        jm_json_status();
    }
    verdict->cost_seconds = (double)(jm_monotonic_ns() - start_ns) / 1e9;
    const char *state = jm_json_text_or(jm_json_get(report, "job"), "state", "running");
    /* So that its page opens as quickly as a small job's, the first time too. */
    if (verdict->bytes > LARGE_JOB_BYTES && strcmp(state, "running") != 0) {
        struct jm_buffer view = {0};
        jm_kept_view_get(errand->node_dir, &source, &view, NULL);
        jm_buffer_free(&view);
    }
    json_object_put(report);
}

void jm_errand_run(struct jm_errand *errand)
{
    if (errand->scans)
        jm_archive_scan_make(errand->state_dir, &errand->scan);
    for (size_t i = 0; i < errand->count; i++)
        judge(errand, &errand->verdicts[i]);
}

static const char *text_of(struct json_object *value)
{
    return jm_json_first(value) ? json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN)
                                : NULL;
}

static int store(struct jm_job_index *index, const struct verdict *verdict, struct jm_error *err)
{
    struct jm_query query = {
        .sql = "UPDATE jobs SET unjudged = written_time IS NOT ?, rest_until = ?, goodput = ?,"
               " lost = ?, shown = ?, summed = ? WHERE id = ?",
        .types = "ddddttt",
    };
    double rest = fmax(REST_SECONDS, REST_FACTOR * verdict->cost_seconds);
    return jm_database_run(index->database, err, query, verdict->written_time,
                           jm_unix_seconds() + rest, verdict->goodput_percent,
                           verdict->lost_seconds, text_of(verdict->shown), text_of(verdict->summed),
                           verdict->id);
}

int jm_errand_hand_in(struct jm_job_index *index, const struct jm_errand *errand,
                      struct jm_error *err)
{
    int rc = errand->scans ? jm_job_index_take_scan(index, &errand->scan, err) : 0;
    if (rc < 0 || (rc = jm_job_index_begin(index, err)) < 0)
        return rc;
    for (size_t i = 0; i < errand->count && rc >= 0; i++)
        rc = store(index, &errand->verdicts[i], err);
    return jm_job_index_end(index, rc, err);
}
