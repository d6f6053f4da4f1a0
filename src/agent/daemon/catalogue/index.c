#include "agent/daemon/catalogue/index.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/catalogue/kept_view.h"
#include "agent/daemon/catalogue/table.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "loop/log.h"
#include "report/view.h"
#include "store/archive_prune.h"

#define QUICK_SCAN_NS (100 * JM_NS_PER_MS)
#define SCAN_REST_FACTOR 10
#define SCAN_REST_MAX_NS (60 * JM_NS_PER_SECOND)

/* Rows come back from the archive, so a step may start afresh. The indexes hold what searches and
 * sums read, so that those leave the wide rows alone. */
static const char *const schema[] = {
    "CREATE TABLE jobs (id TEXT PRIMARY KEY)",

    "DROP TABLE jobs;"
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, command TEXT, user TEXT, state TEXT, start_time REAL,"
    " last_start_time REAL, last_time REAL, written_time REAL, bytes REAL, duration REAL,"
    " unjudged INTEGER DEFAULT 1, rest_until REAL DEFAULT 0, goodput REAL, lost REAL, shown TEXT,"
    " summed TEXT, json TEXT);"
    "CREATE INDEX jobs_by_start ON jobs (last_start_time DESC, id, command, user, state);"
    "CREATE INDEX jobs_by_state ON jobs (state, last_start_time DESC, id, written_time);"
    "CREATE INDEX jobs_by_command ON jobs (command, last_start_time DESC, id, state, duration);"
    "CREATE INDEX jobs_by_age ON jobs (last_time, state, duration, lost, goodput);"
    "CREATE INDEX jobs_by_duration ON jobs (duration);"
    "CREATE INDEX jobs_by_goodput ON jobs (goodput);"
    "CREATE INDEX jobs_by_lost ON jobs (lost);"
    "CREATE INDEX jobs_by_brevity ON jobs (duration IS NULL, duration);"
    "CREATE INDEX jobs_by_badput ON jobs (goodput IS NULL, goodput);"
    "CREATE INDEX jobs_by_health ON jobs (lost IS NULL, lost);"
    "CREATE INDEX jobs_unjudged ON jobs (last_start_time DESC) WHERE unjudged",
};

#define INSERT_JOB                                                                                \
    "INSERT INTO jobs (id, command, user, state, start_time, last_start_time, last_time,"         \
    " written_time, bytes, duration, json) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)" \
    " ON CONFLICT (id) DO "

int jm_job_index_create(const char *state_dir, const char *node_dir, struct jm_job_index **out)
{
    char path[PATH_MAX];
    int rc = jm_path(path, sizeof path, "%s/catalogue.db", node_dir);
    if (rc < 0 || !(*out = calloc(1, sizeof **out)))
        return rc < 0 ? rc : -ENOMEM;
    (*out)->state_dir = state_dir;
    (*out)->node_dir = node_dir;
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
    jm_view_cut_command(job);
    const char *json = json_object_to_json_string_ext(job, JSON_C_TO_STRING_PLAIN);
    struct jm_query query = {
        .sql = entry ? INSERT_JOB
                   "UPDATE SET command = ?2, user = ?3, state = ?4, start_time = ?5,"
                   " last_start_time = ?6, last_time = ?7, written_time = ?8, bytes = ?9,"
                   " duration = ?10, json = ?11, unjudged = 1"
                     : INSERT_JOB "NOTHING",
        .types = "ttttddddddt",
    };
    int rc = !json || jm_json_status() < 0
                 ? jm_fail(err, -ENOMEM, "no memory for the list of jobs")
                 : jm_database_run(index->database, err, query, id, jm_json_text(job, "command"),
                                   jm_json_text(job, "user"), jm_json_text(job, "state"),
                                   jm_json_number(job, "start_time"), jm_job_last_start(job),
                                   !isnan(end_time) ? end_time
                                   : entry          ? written_time
                                                    : jm_unix_seconds(),
                                   written_time, (double)bytes, jm_json_number(job, "wall_seconds"),
                                   json);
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

/* The job may have been saved since the scan. */
static int forget_if_gone(struct jm_job_index *index, const char *id, struct jm_error *err)
{
    struct jm_archive_entry *entry;
    size_t count;
    jm_archive_find(index->state_dir, id, &entry, &count);
    jm_archive_list_free(entry, count);
    if (count > 0)
        return 0;
    jm_kept_view_forget(index->node_dir, id);
    struct jm_query forget = {.sql = "DELETE FROM jobs WHERE id = ?", .types = "t"};
    return jm_database_run(index->database, err, forget, id);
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
    for (size_t at = 0; at < comparison.gone.size && rc >= 0;
         at += strlen(comparison.gone.data + at) + 1)
        rc = forget_if_gone(index, comparison.gone.data + at, err);
    for (size_t i = 0; i < count && rc >= 0; i++)
        if (jm_map_get(&comparison.unread, entries[i].job_id, strlen(entries[i].job_id)))
            rc = read_entry(index, &entries[i], err);
    jm_map_free(&comparison.unread);
    jm_buffer_free(&comparison.gone);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the list of jobs") : rc;
}

int jm_job_index_begin(struct jm_job_index *index, struct jm_error *err)
{
    int rc = index->open ? 0 : open_table(index, err);
    return rc < 0 ? rc : run(index, "BEGIN", err);
}

int jm_job_index_end(struct jm_job_index *index, int code, struct jm_error *err)
{
    if (code < 0 || (code = run(index, "COMMIT", err)) < 0)
        run(index, "ROLLBACK", NULL);
    return code < 0 ? code : 0;
}

void jm_archive_scan_make(const char *state_dir, struct jm_archive_scan *out)
{
    int64_t start_ns = jm_monotonic_ns();
    out->code = jm_archive_list(state_dir, &out->entries, &out->count, &out->error);
    out->cost_ns = jm_monotonic_ns() - start_ns;
}

int jm_job_index_take_scan(struct jm_job_index *index, const struct jm_archive_scan *scan,
                           struct jm_error *err)
{
    int rc = scan->code < 0 ? jm_fail(err, scan->code, "%s", scan->error.message) : 0;
    if (rc == 0 && (index->open || scan->count > 0) && (rc = jm_job_index_begin(index, err)) >= 0)
        rc = jm_job_index_end(index, follow_archive(index, scan->entries, scan->count, err), err);
    int64_t rest_ns = SCAN_REST_FACTOR * scan->cost_ns;
    index->next_scan_ns =
        rc < 0 || !index->open || scan->cost_ns < QUICK_SCAN_NS
            ? 0
            : jm_monotonic_ns() + (rest_ns < SCAN_REST_MAX_NS ? rest_ns : SCAN_REST_MAX_NS);
    return rc;
}

static int update(struct jm_job_index *index, const struct jm_job_news *news, bool scans,
                  struct jm_error *err)
{
    int rc = 0;
    if (scans) {
        struct jm_archive_scan scan;
        jm_archive_scan_make(index->state_dir, &scan);
        rc = jm_job_index_take_scan(index, &scan, err);
        jm_archive_list_free(scan.entries, scan.count);
    }
    if (rc < 0 || news->count == 0 || (rc = jm_job_index_begin(index, err)) < 0)
        return rc;
    for (size_t i = 0; i < news->count && rc >= 0; i++)
        if (news->jobs[i].saved ? !scans : news->jobs[i].running)
            rc = take_known_job(index, &news->jobs[i], err);
    return jm_job_index_end(index, rc, err);
}

int jm_job_index_update(struct jm_job_index *index, const struct jm_job_news *news,
                        struct jm_error *err)
{
    int rc = update(index, news, news->rescan || index->next_scan_ns == 0, err);
    if (rc == -EBADMSG || rc == -ENOTSUP) {
        jm_log("%s; rebuilding it from the archive", err->message);
        jm_database_delete(index->database);
        index->open = false;
        rc = update(index, news, true, err);
    }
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
