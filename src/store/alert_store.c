#include "store/alert_store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "store/archive_folder.h"
#include "store/database.h"

#define COPY_NAME "problems.json"
#define COPY_FORMAT 1
#define COPY_BYTES_MAX ((size_t)1 << 30)

static const char *const STEPS[] = {
    "CREATE TABLE alerts (one INTEGER PRIMARY KEY, rules TEXT NOT NULL,"
    " sent_event INTEGER NOT NULL);"
    "INSERT INTO alerts VALUES (1, '[]', 0);"
    "CREATE TABLE problems (opening INTEGER PRIMARY KEY, closing INTEGER NOT NULL,"
    " problem TEXT NOT NULL)",
};

struct jm_alert_store {
    /* A file of its own, so that a daemon which has only seen jobs need not open it to learn that
     * there are no rules. */
    struct jm_database *database;
    char copy_path[PATH_MAX];
};

struct jm_problem_row {
    uint64_t opening, closing;
    char *text;
};

int jm_alert_store_create(const char *node_dir, struct jm_alert_store **out)
{
    struct jm_alert_store *store = calloc(1, sizeof *store);
    if (!store)
        return -ENOMEM;
    char path[PATH_MAX];
    int rc = jm_path(store->copy_path, sizeof store->copy_path, "%s/" COPY_NAME, node_dir);
    if (rc < 0 || (rc = jm_path(path, sizeof path, "%s/alerts.db", node_dir)) < 0 ||
        (rc = jm_database_create(path, &store->database)) < 0) {
        free(store);
        return rc;
    }
    *out = store;
    return 0;
}

void jm_alert_store_destroy(struct jm_alert_store *store)
{
    if (store)
        jm_database_destroy(store->database);
    free(store);
}

static int migrate(struct jm_alert_store *store, struct jm_error *err)
{
    return jm_database_migrate(store->database, "alerts", STEPS, JM_COUNT(STEPS), err);
}

static void append_all(struct json_object *into, struct json_object *array)
{
    for (size_t i = 0; i < jm_json_length(array); i++)
        jm_json_put(into, NULL, json_object_get(jm_json_at(array, i)));
}

/* NULL unless the column holds JSON of that type. */
static struct json_object *json_in(const struct jm_row *row, int column, enum json_type type)
{
    const char *text = jm_row_text(row, column);
    struct json_object *value = text ? json_tokener_parse(text) : NULL;
    if (json_object_is_type(value, type))
        return value;
    json_object_put(value);
    return NULL;
}

static uint64_t event_in(const struct jm_row *row, int column)
{
    return (uint64_t)fmin(fmax(jm_row_number(row, column), 0), 0x1p53);
}

struct loading {
    struct json_object *rules;
    uint64_t *sent_event;
};

static int take_rules(void *context, const struct jm_row *row)
{
    struct loading *loading = context;
    struct json_object *rules = json_in(row, 0, json_type_array);
    if (!rules)
        return -EBADMSG;
    append_all(loading->rules, rules);
    json_object_put(rules);
    *loading->sent_event = event_in(row, 1);
    return 0;
}

static int take_problem(void *context, const struct jm_row *row)
{
    struct jm_problem problem = {
        .opening = event_in(row, 0),
        .closing = event_in(row, 1),
        .value = json_in(row, 2, json_type_object),
    };
    return problem.value ? jm_problems_restore(context, problem) : -EBADMSG;
}

int jm_alert_store_load(struct jm_alert_store *store, struct json_object *rules,
                        struct jm_problems *problems, uint64_t *sent_event, struct jm_error *err)
{
    *sent_event = 0;
    if (!jm_database_exists(store->database))
        return 0;
    struct jm_query get_rules = {"SELECT rules, sent_event FROM alerts", NULL, take_rules,
                                 &(struct loading){rules, sent_event}};
    struct jm_query get_problems = {"SELECT opening, closing, problem FROM problems ORDER BY 1",
                                    NULL, take_problem, problems};
    jm_error_set(err, "alerts.db holds a damaged row");
    int rc = migrate(store, err);
    if (rc < 0 || (rc = jm_database_run(store->database, err, get_rules)) < 0)
        return rc;
    return jm_database_run(store->database, err, get_problems);
}

int jm_alert_batch_add(struct jm_alert_batch *batch, const struct jm_problems *problems,
                       uint64_t saved_event)
{
    batch->last_event = problems->last_event;
    batch->last_forgotten = problems->last_forgotten;
    /* A problem that was saved open may since have closed and been forgotten. */
    batch->whole = problems->last_forgotten > saved_event;
    batch->refreshes_copy |= problems->last_event > saved_event;
    for (size_t i = 0; i < problems->count; i++) {
        const struct jm_problem *problem = problems->items[i];
        bool revised = problem->revised && !problem->closing;
        if (!batch->whole && !revised && jm_problem_last_event(problem) <= saved_event)
            continue;
        batch->refreshes_copy |= revised;
        const char *text = json_object_to_json_string_ext(problem->value, JSON_C_TO_STRING_PLAIN);
        struct jm_problem_row *row = text ? JM_ARRAY_PUSH(batch->rows, batch->row_count) : NULL;
        if (!row)
            return -ENOMEM;
        *row = (struct jm_problem_row){problem->opening, problem->closing, strdup(text)};
        if (!row->text)
            return -ENOMEM;
    }
    return 0;
}

void jm_alert_batch_free(struct jm_alert_batch *batch)
{
    for (size_t i = 0; i < batch->row_count; i++)
        free(batch->rows[i].text);
    free(batch->rows);
    free(batch->rules);
    *batch = (struct jm_alert_batch){0};
}

static int write_rows(struct jm_database *database, const struct jm_alert_batch *batch,
                      struct jm_error *err)
{
    static const struct jm_query update = {
        .sql = "UPDATE alerts SET rules = coalesce(?, rules), sent_event = ?", .types = "td"};
    static const struct jm_query forget = {
        .sql = "DELETE FROM problems WHERE ? OR closing BETWEEN 1 AND ?", .types = "dd"};
    static const struct jm_query put = {.sql = "INSERT OR REPLACE INTO problems VALUES (?, ?, ?)",
                                        .types = "ddt"};
    int rc = jm_database_run(database, err, update, batch->rules, (double)batch->sent_event);
    if (rc >= 0)
        rc = jm_database_run(database, err, forget, (double)batch->whole,
                             (double)batch->last_forgotten);
    for (const struct jm_problem_row *row = batch->rows;
         rc >= 0 && row && row < batch->rows + batch->row_count; row++)
        rc = jm_database_run(database, err, put, (double)row->opening, (double)row->closing,
                             row->text);
    return rc;
}

static int add_to_copy(void *context, const struct jm_row *row)
{
    struct jm_buffer *copy = context;
    bool first = copy->size > 0 && copy->data[copy->size - 1] == '[';
    jm_buffer_printf(copy, "%s\n%s", first ? "" : ",", jm_row_text(row, 0));
    return 0;
}

static int write_copy(struct jm_alert_store *store, struct jm_error *err)
{
    struct jm_buffer copy = {0};
    jm_buffer_printf(&copy, "{\"format\":%d,\"problems\":[", COPY_FORMAT);
    struct jm_query all = {"SELECT problem FROM problems", NULL, add_to_copy, &copy};
    int rc = jm_database_run(store->database, err, all);
    jm_buffer_add(&copy, "\n]}\n");
    if (rc >= 0)
        rc = copy.failed ? jm_fail(err, -ENOMEM, "no memory for %s", store->copy_path)
                         : jm_replace_file(store->copy_path, copy.data, copy.size, 0666, err);
    jm_buffer_free(&copy);
    return rc;
}

int jm_alert_store_save(struct jm_alert_store *store, const struct jm_alert_batch *batch,
                        struct jm_error *err)
{
    struct jm_database *database = store->database;
    int rc = migrate(store, err);
    if (rc < 0 || (rc = jm_database_run(database, err, (struct jm_query){.sql = "BEGIN"})) < 0)
        return rc;
    if ((rc = write_rows(database, batch, err)) < 0 ||
        (rc = jm_database_run(database, err, (struct jm_query){.sql = "COMMIT"})) < 0) {
        jm_database_run(database, NULL, (struct jm_query){.sql = "ROLLBACK"});
        return rc;
    }
    return batch->refreshes_copy ? write_copy(store, err) : 0;
}

static int read_copy(const char *path, struct json_object *into, struct jm_error *err)
{
    struct jm_buffer text = {0};
    int rc = jm_read_file(path, COPY_BYTES_MAX, &text, err);
    struct json_object *copy = rc < 0 ? NULL : json_tokener_parse(jm_buffer_text(&text));
    struct json_object *problems = jm_json_get(copy, "problems");
    if (rc >= 0 && jm_json_number(copy, "format") > COPY_FORMAT)
        rc = jm_fail(err, -ENOTSUP, "%s: a newer jobmeter wrote it", path);
    else if (rc >= 0 && !json_object_is_type(problems, json_type_array))
        rc = jm_fail(err, -EBADMSG, "%s is damaged; its daemon writes it again on starting", path);
    else
        append_all(into, problems);
    json_object_put(copy);
    jm_buffer_free(&text);
    return rc == -ENOENT || rc == -ENOTDIR ? 0 : rc;
}

int jm_stored_problems(const char *state_dir, struct json_object *into, struct jm_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct jm_names nodes = {0};
    int fd = jm_path(folder, sizeof folder, "%s/nodes", state_dir);
    if (fd < 0 || (fd = jm_folder_read(AT_FDCWD, folder, 0, &nodes)) < 0)
        return fd == -ENOENT ? 0 : jm_fail(err, fd, "cannot read %s: %s", folder, strerror(-fd));
    close(fd);
    int first = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        if (jm_path(path, sizeof path, "%s/%s/" COPY_NAME, folder, nodes.items[i]) < 0)
            continue;
        int rc = read_copy(path, into, first < 0 ? NULL : err);
        first = first < 0 ? first : rc;
    }
    jm_names_free(&nodes);
    return first;
}
