#include "agent/daemon/catalogue/index.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "loop/log.h"
#include "report/report.h"
#include "store/archive_prune.h"
#include "store/database.h"

#define QUICK_SCAN_NS (100 * JM_NS_PER_MS)
#define SCAN_REST_FACTOR 10
#define SCAN_REST_MAX_NS (60 * JM_NS_PER_SECOND)

static const char *const schema[] = {
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, command TEXT, user TEXT, state TEXT, start_time REAL,"
    " last_start_time REAL, last_time REAL, written_time REAL, bytes REAL, json TEXT);"
    "CREATE INDEX jobs_by_start ON jobs (last_start_time DESC, id);"
    "CREATE INDEX jobs_by_age ON jobs (last_time)",
};

struct jm_job_index {
    const char *state_dir;
    struct jm_database *database;
    bool open; /* An empty archive needs no database. */
    int64_t next_scan_ns;
};

int jm_job_index_create(const char *state_dir, const char *node_dir, struct jm_job_index **out)
{
    char path[PATH_MAX];
    int rc = jm_path(path, sizeof path, "%s/catalogue.db", node_dir);
    if (rc < 0 || !(*out = calloc(1, sizeof **out)))
        return rc < 0 ? rc : -ENOMEM;
    (*out)->state_dir = state_dir;
    return jm_database_create(path, &(*out)->database);
}

void jm_job_index_destroy(struct jm_job_index *index)
{
    if (index)
        jm_database_destroy(index->database);
    free(index);
}

static int run(struct jm_job_index *index, const char *sql, struct jm_error *err)
{
    return jm_database_run(index->database, err, (struct jm_query){.sql = sql});
}

static int open_table(struct jm_job_index *index, struct jm_error *err)
{
    int rc = jm_database_migrate(index->database, "catalogue", schema, JM_COUNT(schema), err);
    /* What a power cut takes is read from the archive again. */
    if (rc == 0)
        rc = run(index, "PRAGMA synchronous = NORMAL", err);
    index->open = rc >= 0;
    return rc;
}

/* Releases `job`. One that is not in the archive yet has no `entry`, and replaces no other row. */
static int put_row(struct jm_job_index *index, const char *id, struct json_object *job,
                   const struct jm_archive_entry *entry, struct jm_error *err)
{
    uint64_t bytes = 0;
    if (entry)
        jm_archive_remove(index->state_dir, entry, true, &bytes, NULL);
    double written_time = entry ? entry->written_time : NAN;
    double end_time = jm_json_number(job, "end_time");
    const char *json = json_object_to_json_string_ext(job, JSON_C_TO_STRING_PLAIN);
    struct jm_query query = {
        .sql = entry ? "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                     : "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        .types = "ttttdddddt",
    };
    int rc = !json || jm_json_status() < 0
                 ? jm_fail(err, -ENOMEM, "no memory for the list of jobs")
                 : jm_database_run(index->database, err, query, id, jm_json_text(job, "command"),
                                   jm_json_text(job, "user"), jm_json_text(job, "state"),
                                   jm_json_number(job, "start_time"), jm_job_last_start(job),
                                   isnan(end_time) ? written_time : end_time, written_time,
                                   (double)bytes, json);
    json_object_put(job);
    return rc;
}

static int read_entry(struct jm_job_index *index, const struct jm_archive_entry *entry,
                      struct jm_error *err)
{
    struct json_object *job = json_object_new_object();
    int rc = jm_report_outline(index->state_dir, entry->job_id, jm_unix_seconds(), job, err);
    if (rc >= 0)
        return put_row(index, entry->job_id, job, entry, err);
    json_object_put(job);
    return rc;
}

static int take_known_job(struct jm_job_index *index, const struct jm_known_job *known,
                          struct jm_error *err)
{
    if (!known->saved) {
        struct json_object *job = json_object_new_object();
        jm_json_put_text(job, "id", known->id);
        jm_json_put_text(job, "state", "running");
        jm_json_put_seconds(job, "start_time", known->start_time);
        return put_row(index, known->id, job, NULL, err);
    }
    struct jm_archive_entry *entry;
    size_t count;
    int rc = jm_archive_find(index->state_dir, known->id, &entry, &count) == 0 && count > 0
                 ? read_entry(index, entry, err)
                 : 0;
    jm_archive_list_free(entry, count);
    return rc;
}

struct comparison {
    struct jm_map unread;  /* Entries by id. */
    struct jm_buffer gone; /* Ids, each with its NUL. */
};

static int compare_row(void *context, const struct jm_row *row)
{
    struct comparison *comparison = context;
    const char *id = jm_row_text(row, 0);
    const struct jm_archive_entry *entry =
        id ? jm_map_get(&comparison->unread, id, strlen(id)) : NULL;
    if (entry && entry->written_time == jm_row_number(row, 1))
        jm_map_remove(&comparison->unread, id, strlen(id));
    else if (id && !entry)
        jm_buffer_append(&comparison->gone, id, strlen(id) + 1);
    return jm_buffer_status(&comparison->gone);
}

static int follow_archive(struct jm_job_index *index, struct jm_archive_entry *entries,
                          size_t count, struct jm_error *err)
{
    struct comparison comparison = {0};
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = jm_map_put(&comparison.unread, entries[i].job_id, strlen(entries[i].job_id),
                        &entries[i]);
    /* A running job's state changes with time alone, and one that was unreadable may be no more. */
    struct jm_query rows = {
        "SELECT id, CASE WHEN state != 'running' THEN written_time END FROM jobs", NULL,
        compare_row, &comparison};
    if (rc == 0)
        rc = jm_database_run(index->database, err, rows);
    struct jm_query forget = {.sql = "DELETE FROM jobs WHERE id = ?", .types = "t"};
    for (size_t at = 0; at < comparison.gone.size && rc >= 0;
         at += strlen(comparison.gone.data + at) + 1)
        rc = jm_database_run(index->database, err, forget, comparison.gone.data + at);
    for (size_t i = 0; i < count && rc >= 0; i++)
        if (jm_map_get(&comparison.unread, entries[i].job_id, strlen(entries[i].job_id)))
            rc = read_entry(index, &entries[i], err);
    jm_map_free(&comparison.unread);
    jm_buffer_free(&comparison.gone);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the list of jobs") : rc;
}

static int update(struct jm_job_index *index, const struct jm_job_news *news, bool scan,
                  struct jm_error *err)
{
    struct jm_archive_entry *entries = NULL;
    size_t count = 0;
    int rc = scan ? jm_archive_list(index->state_dir, &entries, &count, err) : 0;
    if (rc == 0 && !index->open && count + news->count > 0)
        rc = open_table(index, err);
    if (rc >= 0 && index->open && (rc = run(index, "BEGIN", err)) >= 0) {
        rc = scan ? follow_archive(index, entries, count, err) : 0;
        for (size_t i = 0; i < news->count && rc >= 0; i++)
            if (news->jobs[i].saved ? !scan : news->jobs[i].running)
                rc = take_known_job(index, &news->jobs[i], err);
        if (rc < 0 || (rc = run(index, "COMMIT", err)) < 0)
            run(index, "ROLLBACK", NULL);
    }
    jm_archive_list_free(entries, count);
    return rc < 0 ? rc : 0;
}

int jm_job_index_update(struct jm_job_index *index, const struct jm_job_news *news,
                        struct jm_error *err)
{
    int64_t start_ns = jm_monotonic_ns();
    bool scan = news->rescan || start_ns >= index->next_scan_ns;
    int rc = update(index, news, scan, err);
    if (rc == -EBADMSG || rc == -ENOTSUP) {
        jm_log("%s; rebuilding it from the archive", err->message);
        jm_database_delete(index->database);
        index->open = false;
        rc = update(index, news, scan = true, err);
    }
    int64_t end_ns = jm_monotonic_ns(), rest_ns = SCAN_REST_FACTOR * (end_ns - start_ns);
    if (rc < 0 || (scan && end_ns - start_ns < QUICK_SCAN_NS))
        index->next_scan_ns = 0;
    else if (scan)
        index->next_scan_ns = end_ns + (rest_ns < SCAN_REST_MAX_NS ? rest_ns : SCAN_REST_MAX_NS);
    return rc;
}

struct page {
    struct json_object *value, *jobs;
    size_t limit;
    struct jm_buffer next;
};

static int add_to_page(void *context, const struct jm_row *row)
{
    struct page *page = context;
    if (jm_json_length(page->jobs) == page->limit) {
        jm_json_put_text(page->value, "next", jm_buffer_text(&page->next));
        return 0;
    }
    const char *json = jm_row_text(row, 0), *place = jm_row_text(row, 2);
    if (!json || !place || !jm_json_put(page->jobs, NULL, json_tokener_parse(json)))
        return -ENOMEM;
    jm_buffer_truncate(&page->next, 0);
    jm_buffer_printf(&page->next, "%.17g_%s", jm_row_number(row, 1), place);
    return jm_buffer_status(&page->next);
}

int jm_job_index_list(struct jm_job_index *index, const struct jm_job_filter *filter,
                      struct json_object **out, struct jm_error *err)
{
    /* A place is a start time and an id in hex, so it needs no escaping in a URL. */
    char *id = "_";
    double start_time = filter->after ? strtod(filter->after, &id) : INFINITY;
    if (*id++ != '_' || isnan(start_time))
        return jm_fail(err, -EINVAL, "after: \"%.64s\" is not the `next` of a page", filter->after);
    struct page page = {.value = json_object_new_object(), .limit = filter->limit};
    page.jobs = jm_json_put_array(page.value, "jobs");
    if (page.limit == 0 || page.limit > JM_PAGE_JOBS_MAX)
        page.limit = JM_PAGE_JOBS_MAX;
    struct jm_query query = {
        "SELECT json, last_start_time, hex(id) FROM jobs"
        " WHERE last_start_time <= ?1 AND (last_start_time < ?1 OR hex(id) > ?2)"
        " AND (?3 IS NULL OR instr(command, ?3)) AND (?4 IS NULL OR user = ?4)"
        " AND (?5 IS NULL OR state = ?5 OR (?5 = 'finished' AND state IS NOT 'running'))"
        " AND (?6 = 0 OR state = 'running' OR last_time >= ?6) AND (?7 = 0 OR start_time <= ?7)"
        " ORDER BY last_start_time DESC, id LIMIT ?8 + 1",
        "dttttddd", add_to_page, &page};
    int rc = index->open ? jm_database_run(index->database, err, query, start_time, id,
                                           filter->command, filter->user, filter->state,
                                           filter->from, filter->to, (double)page.limit)
                         : 0;
    jm_buffer_free(&page.next);
    if (jm_json_status() < 0 || rc == -ENOMEM)
        rc = jm_fail(err, -ENOMEM, "no memory for the list of jobs");
    if (rc < 0)
        json_object_put(page.value);
    else
        *out = page.value;
    return rc;
}

struct age_visit {
    int (*visit)(void *context, const struct jm_aged_job *job);
    void *context;
};

static int visit_aged(void *context, const struct jm_row *row)
{
    struct age_visit *visit = context;
    struct jm_aged_job job = {jm_row_text(row, 0), jm_row_number(row, 1), jm_row_number(row, 2),
                              jm_row_number(row, 3)};
    return job.id ? visit->visit(visit->context, &job) : -ENOMEM;
}

int jm_job_index_each_oldest(struct jm_job_index *index,
                             int (*visit)(void *context, const struct jm_aged_job *job),
                             void *context, struct jm_error *err)
{
    struct jm_query query = {
        "SELECT id, last_time, bytes, (SELECT total(bytes) FROM jobs) FROM jobs"
        " WHERE state IS NOT 'running' ORDER BY last_time",
        NULL, visit_aged, &(struct age_visit){visit, context}};
    return index->open ? jm_database_run(index->database, err, query) : 0;
}
