#include "cli/top_feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "report/words.h"
#include "store/archive.h"

#define MOST_JOBS 200
#define LIST_ROUTE "/api/v1/jobs?limit=200"
/* Judging a job takes reading all of it, so each reading does only so much of that. */
#define JUDGING_NS (300 * JM_NS_PER_MS)

static struct json_object *copy_of(struct json_object *value)
{
    struct json_object *copy = NULL;
    return value && json_object_deep_copy(value, &copy, NULL) == 0 ? copy : NULL;
}

static bool is_running(struct json_object *job)
{
    return jm_says(job, "state", "running");
}

/* With the members that a daemon's list adds. NULL if the job cannot be read. */
static struct json_object *judged_row(const char *state_dir, const char *job_id)
{
    struct jm_report_source source = {.state_dir = state_dir, .job_id = job_id};
    struct json_object *report = NULL;
    if (jm_report_build(&source, JM_REPORT_BRIEF, jm_unix_seconds(), &report, NULL) < 0)
        return NULL;
    struct json_object *row = json_object_get(jm_json_get(report, "job"));
    jm_json_put_number(row, "goodput_percent",
                       jm_json_number(jm_json_get(report, "goodput"), "goodput_percent"));
    jm_json_put_text(jm_json_put_object(row, "top_finding"), "cause",
                     jm_json_text(jm_json_at(jm_json_get(report, "findings"), 0), "cause"));
    json_object_put(report);
    return row;
}

static struct json_object *row_of(struct jm_top_feed *feed, const struct jm_archive_entry *entry,
                                  int64_t deadline_ns)
{
    struct json_object *row = jm_json_get(feed->finished, entry->job_id);
    if (jm_json_number(row, "written_time") == entry->written_time)
        return copy_of(row);
    row = jm_monotonic_ns() < deadline_ns ? judged_row(feed->state_dir, entry->job_id) : NULL;
    if (!row) {
        row = json_object_new_object();
        jm_report_outline(feed->state_dir, entry->job_id, jm_unix_seconds(), row, NULL);
    } else if (!is_running(row)) {
        jm_json_put_number(row, "written_time", entry->written_time);
        jm_json_put(feed->finished, entry->job_id, copy_of(row));
    }
    return row;
}

static struct json_object *read_jobs(struct jm_top_feed *feed)
{
    struct jm_archive_entry *entries = NULL;
    size_t count = 0;
    if (jm_archive_list(feed->state_dir, &entries, &count, &feed->trouble) < 0)
        return NULL;
    if (!feed->finished || json_object_object_length(feed->finished) > 4 * MOST_JOBS) {
        json_object_put(feed->finished);
        feed->finished = json_object_new_object();
    }
    struct json_object *jobs = json_object_new_array();
    int64_t deadline_ns = jm_monotonic_ns() + JUDGING_NS;
    for (size_t i = 0; i < count && i < MOST_JOBS; i++)
        jm_json_put(jobs, NULL, row_of(feed, &entries[i], deadline_ns));
    jm_archive_list_free(entries, count);
    return jobs;
}

static bool has_job(struct json_object *jobs, const char *job_id)
{
    for (size_t i = 0; job_id && i < jm_json_length(jobs); i++)
        if (jm_says(jm_json_at(jobs, i), "id", job_id))
            return true;
    return false;
}

/* A job that has run for long is not among the newest. */
static struct json_object *ask_jobs(struct jm_top_feed *feed)
{
    static const char *const routes[] = {LIST_ROUTE "&state=running", LIST_ROUTE};
    struct json_object *jobs = json_object_new_array();
    for (size_t i = 0; i < 2 && jobs; i++) {
        struct json_object *page = jm_cli_ask(feed->url, routes[i]);
        struct json_object *items = jm_json_get(page, "jobs");
        for (size_t j = 0; j < jm_json_length(items); j++)
            if (!has_job(jobs, jm_json_text(jm_json_at(items, j), "id")))
                jm_json_put(jobs, NULL, json_object_get(jm_json_at(items, j)));
        if (page && !items)
            jm_error_set(&feed->trouble,
                         "the reply is no list of jobs; is that a jobmeter daemon?");
        if (!items) {
            json_object_put(jobs);
            jobs = NULL;
        }
        json_object_put(page);
    }
    return jobs;
}

static int running_then_newest(const void *left, const void *right)
{
    struct json_object *a = *(struct json_object *const *)left;
    struct json_object *b = *(struct json_object *const *)right;
    if (is_running(a) != is_running(b))
        return is_running(a) ? -1 : 1;
    if (jm_job_last_start(a) != jm_job_last_start(b))
        return jm_job_last_start(a) > jm_job_last_start(b) ? -1 : 1;
    return strcmp(jm_json_text_or(a, "id", ""), jm_json_text_or(b, "id", ""));
}

void jm_top_feed_read(struct jm_top_feed *feed)
{
    feed->trouble.message[0] = '\0';
    jm_cli_divert_warnings(&feed->trouble);
    feed->jobs = feed->url ? ask_jobs(feed) : read_jobs(feed);
    if (jm_json_length(feed->jobs)) {
        json_object_array_sort(feed->jobs, running_then_newest);
        if (!has_job(feed->jobs, feed->job_id))
            jm_set_text(&feed->job_id, jm_json_text(jm_json_at(feed->jobs, 0), "id"));
        if (feed->job_id)
            feed->report = jm_cli_report(feed->args, feed->job_id, JM_REPORT_WHOLE);
    }
    jm_cli_divert_warnings(NULL);
}

void jm_top_feed_free(struct jm_top_feed *feed)
{
    free(feed->job_id);
    json_object_put(feed->jobs);
    json_object_put(feed->report);
    json_object_put(feed->finished);
}
