#include "agent/daemon/catalogue/listing.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/catalogue/table.h"
#include "base/array.h"
#include "formats/json.h"
#include "job/usage.h"

#define PAGE_BYTES_MAX ((size_t)512000)
#define COSTLIEST 10

struct page {
    struct json_object *value, *items;
    size_t limit, bytes;
    bool is_full;
    double last_start_time; /* With `last_id`, the place of the last item. */
    struct jm_buffer last_id;
};

static struct page open_page(const char *key, size_t limit)
{
    struct json_object *value = json_object_new_object();
    return (struct page){.value = value,
                         .items = jm_json_put_array(value, key),
                         .limit =
                             limit == 0 || limit > JM_PAGE_JOBS_MAX ? JM_PAGE_JOBS_MAX : limit};
}

static int close_page(struct page *page, int rc, struct json_object **out, struct jm_error *err)
{
    jm_buffer_free(&page->last_id);
    if (jm_json_status() < 0 || rc == -ENOMEM)
        rc = jm_fail(err, -ENOMEM, "no memory for the list of jobs");
    if (rc < 0)
        json_object_put(page->value);
    else
        *out = page->value;
    return rc < 0 ? rc : 0;
}

static bool has_room(struct page *page, const char *text)
{
    size_t count = jm_json_length(page->items);
    page->bytes += text ? strlen(text) : 0;
    page->is_full |= count == page->limit || (count > 0 && page->bytes > PAGE_BYTES_MAX);
    return !page->is_full;
}

static int add_job(void *context, const struct jm_row *row)
{
    struct page *page = context;
    const char *json = jm_row_text(row, 0), *shown = jm_row_text(row, 1);
    if (!has_room(page, json))
        return 0;
    struct json_object *job =
        json ? jm_json_put(page->items, NULL, json_tokener_parse(json)) : NULL;
    struct json_object *verdict = shown ? json_tokener_parse(shown) : NULL;
    for (jm_json_member member = jm_json_first(verdict); member; member = member->next)
        jm_json_put(job, jm_json_key(member), json_object_get(jm_json_value(member)));
    json_object_put(verdict);
    page->last_start_time = jm_row_number(row, 2);
    jm_buffer_truncate(&page->last_id, 0);
    jm_buffer_add(&page->last_id, jm_row_text(row, 3) ? jm_row_text(row, 3) : "");
    return job ? jm_buffer_status(&page->last_id) : -ENOMEM;
}

static bool is_newest_first(const struct jm_job_filter *filter)
{
    return filter->order == JM_BY_START_TIME && !filter->ascending;
}

/* Only the conditions in use are written, so that SQLite picks an index for them. */
static void write_conditions(const struct jm_job_filter *filter, struct jm_buffer *sql)
{
    bool is_finished = filter->state && strcmp(filter->state, "finished") == 0;
    const struct {
        bool used;
        const char *sql;
    } conditions[] = {
        {filter->after && is_newest_first(filter),
         "last_start_time <= ?1 AND (last_start_time < ?1 OR hex(id) > ?2)"},
        {filter->search, "(instr(lower(id), lower(?3)) OR instr(lower(command), lower(?3))"
                         " OR instr(lower(user), lower(?3)))"},
        {filter->command, "instr(command, ?4)"},
        {filter->exact_command, "command = ?5"},
        {filter->user, "user = ?6"},
        {filter->state, is_finished ? "state IS NOT 'running'" : "state = ?7"},
        {filter->from != 0, "(state = 'running' OR last_time >= ?8)"},
        {filter->to != 0, "start_time <= ?9"},
    };
    for (size_t i = 0; i < JM_COUNT(conditions); i++)
        if (conditions[i].used)
            jm_buffer_printf(sql, " AND %s", conditions[i].sql);
}

static int select_jobs(struct jm_job_index *index, const struct jm_job_filter *filter,
                       const char *after_id, double after_time, struct page *page,
                       struct jm_error *err)
{
    static const char *const orders[][2] = {
        [JM_BY_START_TIME] = {"last_start_time DESC, id", "last_start_time, id DESC"},
        [JM_BY_DURATION] = {"duration DESC, rowid DESC", "duration IS NULL, duration, rowid"},
        [JM_BY_GOODPUT] = {"goodput DESC, rowid DESC", "goodput IS NULL, goodput, rowid"},
        [JM_BY_LOST] = {"lost DESC, rowid DESC", "lost IS NULL, lost, rowid"},
    };
    struct jm_buffer sql = {0};
    jm_buffer_add(&sql, "SELECT json, shown, last_start_time, hex(id) FROM jobs WHERE 1");
    write_conditions(filter, &sql);
    jm_buffer_printf(&sql, " ORDER BY %s LIMIT ?10 + 1 OFFSET ?11",
                     orders[filter->order][filter->ascending]);
    struct jm_query query = {sql.data, "dttttttdddd", add_job, page};
    int rc = sql.failed ? -ENOMEM
                        : jm_database_run(index->database, err, query, after_time, after_id,
                                          filter->search, filter->command, filter->exact_command,
                                          filter->user, filter->state, filter->from, filter->to,
                                          (double)page->limit, filter->offset);
    jm_buffer_free(&sql);
    return rc;
}

static int put_judging(void *value, const struct jm_row *row)
{
    (void)row;
    jm_json_put(value, "judging", json_object_new_boolean(true));
    return 0;
}

static int note_judging(struct jm_job_index *index, struct json_object *value, struct jm_error *err)
{
    struct jm_query query = {"SELECT 1 FROM jobs INDEXED BY jobs_unjudged WHERE unjudged"
                             " AND (state IS NOT 'running' OR rest_until = 0) LIMIT 1",
                             NULL, put_judging, value};
    return jm_database_run(index->database, err, query);
}

int jm_list_jobs(struct jm_job_index *index, const struct jm_job_filter *given,
                 struct json_object **out, struct jm_error *err)
{
    /* A place is a start time and an id in hex, which new jobs do not move. In any other order it
     * is an offset and no id. Neither needs escaping in a URL. */
    struct jm_job_filter filter = *given;
    char *id = "_";
    double place = filter.after ? strtod(filter.after, &id) : 0;
    bool is_offset = filter.after && !is_newest_first(&filter);
    if (*id++ != '_' || !isfinite(place) ||
        (is_offset && (*id || place < 0 || place > 1e15 || place != floor(place))))
        return jm_fail(err, -EINVAL, "after: \"%.64s\" is not the `next` of a page", filter.after);
    if (filter.after)
        filter.offset = is_offset ? place : 0;
    struct page page = open_page("jobs", filter.limit);
    int rc = index->open ? select_jobs(index, &filter, id, place, &page, err) : 0;
    if (rc >= 0 && page.is_full) {
        struct jm_buffer next = {0};
        if (is_newest_first(&filter))
            jm_buffer_printf(&next, "%.17g_%s", page.last_start_time,
                             jm_buffer_text(&page.last_id));
        else
            jm_buffer_printf(&next, "%.0f_", filter.offset + (double)jm_json_length(page.items));
        jm_json_put_text(page.value, "next", jm_buffer_text(&next));
        rc = jm_buffer_status(&next);
        jm_buffer_free(&next);
    }
    if (rc >= 0 && index->open)
        rc = note_judging(index, page.value, err);
    return close_page(&page, rc, out, err);
}

static int add_command(void *context, const struct jm_row *row)
{
    static const char *const numbers[] = {"runs", "last_start_time", "min_seconds", "mean_seconds",
                                          "max_seconds"};
    struct page *page = context;
    if (!has_room(page, jm_row_text(row, 0)))
        return 0;
    struct json_object *item = jm_json_put_object(page->items, NULL);
    jm_json_put_text(item, "command", jm_row_text(row, 0));
    for (size_t i = 0; i < JM_COUNT(numbers); i++)
        jm_json_put_seconds(item, numbers[i], jm_row_number(row, (int)i + 1));
    return 0;
}

#define COMPLETED "(CASE WHEN state = 'completed' THEN duration END)"

int jm_list_commands(struct jm_job_index *index, const struct jm_job_filter *filter,
                     struct json_object **out, struct jm_error *err)
{
    struct page page = open_page("commands", filter->limit);
    struct jm_query query = {
        "SELECT command, count(*), max(last_start_time) AS latest, min" COMPLETED ", avg" COMPLETED
        ", max" COMPLETED " FROM jobs WHERE command IS NOT NULL GROUP BY command"
        " HAVING ?1 IS NULL OR instr(lower(command), lower(?1))"
        " ORDER BY latest DESC, command LIMIT ?2 + 1 OFFSET ?3",
        "tdd", add_command, &page};
    int rc = index->open ? jm_database_run(index->database, err, query, filter->search,
                                           (double)page.limit, filter->offset)
                         : 0;
    if (page.is_full)
        jm_json_put(page.value, "more", json_object_new_boolean(true));
    return close_page(&page, rc, out, err);
}

static void add_up(struct json_object *into, struct json_object *from)
{
    for (jm_json_member member = jm_json_first(from); member; member = member->next) {
        const char *key = jm_json_key(member);
        struct json_object *value = jm_json_value(member), *sums = jm_json_get(into, key);
        if (jm_json_first(value))
            add_up(sums ? sums : jm_json_put_object(into, key), value);
        else
            jm_json_put_seconds(
                into, key, jm_add_known(jm_json_number(sums, NULL), jm_json_number(value, NULL)));
    }
}

static int add_losses(void *overview, const struct jm_row *row)
{
    const char *text = jm_row_text(row, 0);
    struct json_object *summed = text ? json_tokener_parse(text) : NULL;
    add_up(overview, summed);
    json_object_put(summed);
    return summed ? 0 : -ENOMEM;
}

static int add_state(void *overview, const struct jm_row *row)
{
    if (jm_row_text(row, 0))
        jm_json_put_number(jm_json_get(overview, "states"), jm_row_text(row, 0),
                           jm_row_number(row, 1));
    jm_json_put_seconds(
        overview, "wall_seconds",
        jm_add_known(jm_json_number(overview, "wall_seconds"), jm_row_number(row, 2)));
    return 0;
}

/* A running job's last time is that of its last save. */
#define LATELY " FROM jobs INDEXED BY jobs_by_age WHERE last_time >= ?"

int jm_list_overview(struct jm_job_index *index, const struct jm_job_filter *filter,
                     struct json_object **out, struct jm_error *err)
{
    struct page page = open_page("costliest", COSTLIEST);
    jm_json_put_seconds(page.value, "from", filter->from);
    jm_json_put_object(page.value, "states");
    jm_json_put_object(page.value, "lost_seconds");
    const struct jm_query queries[] = {
        {"SELECT state, count(*), sum(duration)" LATELY " GROUP BY state", "d", add_state,
         page.value},
        {"SELECT summed" LATELY " AND (lost > 0 OR goodput IS NOT NULL) AND summed IS NOT NULL",
         "d", add_losses, page.value},
        {"SELECT json, shown, 0, ''" LATELY " AND lost > 0 ORDER BY lost DESC LIMIT 10", "d",
         add_job, &page},
    };
    int rc = 0;
    for (size_t i = 0; i < JM_COUNT(queries) && index->open && rc >= 0; i++)
        rc = jm_database_run(index->database, err, queries[i], filter->from);
    if (rc >= 0 && index->open)
        rc = note_judging(index, page.value, err);
    return close_page(&page, rc, out, err);
}
