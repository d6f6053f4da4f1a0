#include "store/trace_read.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "store/archive.h"
#include "store/relayed.h"
#include "store/trace_scan.h"
#include "store/trace_store.h"

/* Reads one file to its end. Returns as jm_trace_scan_sample() does. */
typedef int file_reader(struct jm_trace_scan *scan, void *context);

struct walk {
    const struct jm_trace_source *source;
    struct jm_trace_home home;
    file_reader *read;
    void *context;
    bool damage_only;
};

/* Whether there is something to say. An unfinished end is normal while the part runs. */
static bool find_damage(const struct walk *walk, const char *name, const struct jm_trace_scan *scan,
                        struct jm_error *why)
{
    struct stat status;
    if (scan->damaged_bytes)
        jm_error_set(why, "damaged from byte %zu; the rest was read", scan->first_damage);
    else if ((scan->torn_bytes || scan->offset == 0) && fstat(scan->fd, &status) == 0 &&
             (size_t)status.st_size == scan->offset &&
             !jm_trace_is_live(&walk->home, name, (double)status.st_mtime))
        jm_error_set(why, "cut short at byte %zu", scan->offset);
    else if (scan->flags & JM_TRACE_MENDED)
        jm_error_set(why, "a damaged stretch was dropped when it was compacted");
    else
        return false;
    return true;
}

static int visit_file(const struct walk *walk, const char *name)
{
    const struct jm_trace_source *source = walk->source;
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%s", walk->home.dir, name) < 0)
        return -ENAMETOOLONG;
    struct jm_trace_scan scan = {.fd = jm_trace_open(path, O_RDONLY),
                                 .columns.max_bytes = SIZE_MAX};
    int rc = scan.fd < 0 ? scan.fd : walk->read(&scan, walk->context);
    struct jm_error why;
    if (rc < 0)
        jm_trace_scan_fail(&scan, rc, &why);
    if (source->notice && rc != -ENOENT && (rc < 0 || find_damage(walk, name, &scan, &why)))
        source->notice(source->context, path, why.message);
    if (source->notice && !walk->damage_only && (scan.flags & JM_TRACE_LEFT_OUT))
        source->notice(source->context, path,
                       "it had no room for the series that appeared last; the report has them");
    if (scan.fd >= 0)
        close(scan.fd);
    jm_trace_scan_free(&scan);
    return rc == -ENOMEM ? rc : 0;
}

static bool has_merged_trace(const struct jm_names *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (jm_is_merged_part(files->items[i]) && jm_trace_part_size(files->items[i]) > 0)
            return true;
    return false;
}

/* A tree's merged trace stands in for those of the parts that have a summary. */
static int visit_files(const struct walk *walk, const struct jm_names *files)
{
    bool is_merged = has_merged_trace(files);
    int rc = 0;
    for (size_t i = 0; i < files->count && rc == 0; i++) {
        const char *name = files->items[i];
        size_t size = jm_trace_part_size(name);
        if (size > 0 && !(is_merged && jm_names_have(files, name, size, JM_SUMMARY_SUFFIX)))
            rc = visit_file(walk, name);
    }
    return rc;
}

static int walk_job(struct walk walk, struct jm_error *err)
{
    const struct jm_trace_source *source = walk.source;
    char dir[PATH_MAX];
    if (jm_archive_job_dir(source->state_dir, source->job_id, dir, sizeof dir) < 0)
        return jm_fail(err, -ENAMETOOLONG, "path too long: %s", source->state_dir);
    walk.home = (struct jm_trace_home){source->state_dir, source->job_id, dir};
    struct jm_names files;
    int rc = jm_folder_read(AT_FDCWD, dir, 0, &files);
    if (rc == -ENOENT)
        return jm_fail(err, -ENOENT, "no job %s in %s", source->job_id, source->state_dir);
    if (rc >= 0) {
        close(rc);
        rc = visit_files(&walk, &files);
        jm_names_free(&files);
    }
    return rc < 0 ? jm_fail(err, rc, "cannot read %s: %s", dir, strerror(-rc)) : 0;
}

static int read_frames(struct jm_trace_scan *scan, void *context)
{
    (void)context;
    struct jm_trace_frame frame;
    int rc;
    while ((rc = jm_trace_scan_frame(scan, &frame)) > 0)
        continue;
    return rc;
}

void jm_trace_check(const char *state_dir, const char *job_id,
                    void (*damage)(void *context, const char *path, const char *why), void *context)
{
    struct jm_trace_source source = {state_dir, job_id, damage, context};
    walk_job((struct walk){.source = &source, .read = read_frames, .damage_only = true}, NULL);
}

static int read_names(struct jm_trace_scan *scan, void *out)
{
    int rc;
    while ((rc = jm_trace_scan_sample(scan)) > 0 && (rc = jm_trace_scan_pass_over(scan)) == 0)
        continue;
    for (size_t i = 0; i < scan->columns.count; i++) {
        const struct jm_trace_column *column = scan->columns.items[i];
        enum jm_series_kind kind = jm_trace_is_gauge(column) ? JM_GAUGE : JM_COUNTER;
        if (column->name_size - 1 <= JM_SERIES_KEY_MAX &&
            !jm_series_get(out, kind, column->name + 1, NULL))
            return -ENOMEM;
    }
    return rc;
}

int jm_trace_list(const struct jm_trace_source *source, struct jm_series_set *out,
                  struct jm_error *err)
{
    return walk_job((struct walk){.source = source, .read = read_names, .context = out}, err);
}

struct member {
    size_t column;
    double total; /* A counter's latest. */
};

/* The columns of one file that the query names. */
struct family {
    struct member *members;
    size_t count;
    size_t columns_seen;
    bool is_gauge;
    bool has_had_value;
};

struct query {
    const char *metric;
    bool found_counter;
    bool found_gauge;
    struct jm_trace_track *tracks;
    size_t track_count;
    struct family family; /* In the file that is being read. */
};

static void forget_values(struct query *query)
{
    for (size_t t = 0; t < query->track_count; t++)
        for (size_t i = 0; i < query->tracks[t].count; i++)
            query->tracks[t].readings[i].value = jm_trace_value_of(NAN, 0);
}

static int find_members(struct query *query, struct jm_trace_scan *scan, struct family *family)
{
    const struct jm_trace_columns *columns = &scan->columns;
    size_t size = strlen(query->metric);
    for (; family->columns_seen < columns->count; family->columns_seen++) {
        const struct jm_trace_column *column = columns->items[family->columns_seen];
        const char *key = column->name + 1;
        if (strncmp(key, query->metric, size) != 0 || (key[size] && key[size] != '{'))
            continue;
        family->is_gauge = jm_trace_is_gauge(column) && !query->found_counter;
        if (jm_trace_is_gauge(column) && query->found_counter)
            continue;
        if (!family->is_gauge && !query->found_counter) {
            forget_values(query);
            family->count = 0;
            family->has_had_value = false;
        }
        *(family->is_gauge ? &query->found_gauge : &query->found_counter) = true;
        struct member *member = JM_ARRAY_PUSH(family->members, family->count);
        if (!member)
            return -ENOMEM;
        member->column = column->index;
        scan->unwanted[column->index] = false;
    }
    return 0;
}

static struct jm_trace_value sum_members(struct family *family,
                                         const struct jm_trace_sample *sample)
{
    struct jm_trace_value sum = jm_trace_value_of(0, jm_trace_sample_weight(sample));
    bool has_value = false;
    for (struct member *member = family->members; member < family->members + family->count;
         member++) {
        /* A counter that could not be read keeps its part of the sum. */
        struct jm_trace_value value = jm_trace_value_of(family->is_gauge ? 0 : member->total, 0);
        if (member->column < sample->count && !isnan(sample->values[member->column].value)) {
            value = sample->values[member->column];
            member->total = value.value;
            has_value = family->has_had_value = true;
        }
        sum.value += value.value;
        sum.min += value.min;
        sum.max += value.max;
    }
    return has_value ? sum : jm_trace_value_of(NAN, 0);
}

/* Adds the scan's latest sample to the query's last track. */
static int add_reading(struct query *query, struct jm_trace_scan *scan)
{
    const struct jm_trace_sample *sample = &scan->decoder.sample;
    struct jm_trace_track *track = &query->tracks[query->track_count - 1];
    if (find_members(query, scan, &query->family) < 0)
        return -ENOMEM;
    struct jm_trace_reading *reading = JM_ARRAY_PUSH(track->readings, track->count);
    if (!reading)
        return -ENOMEM;
    *reading =
        (struct jm_trace_reading){sample->start_ms, sample->time_ms, jm_trace_value_of(NAN, 0)};
    if (query->family.count)
        reading->value = sum_members(&query->family, sample);
    if (track->count == 1 || scan->decoder.grid.period_ms > track->grid.period_ms)
        track->grid = scan->decoder.grid;
    return 0;
}

static int add_readings(struct query *queries, struct jm_trace_scan *scan)
{
    int rc = jm_trace_scan_pass_over(scan);
    for (struct query *query = queries; query->metric && rc == 0; query++)
        rc = add_reading(query, scan);
    return rc;
}

static void end_track(struct query *query, const struct jm_trace_scan *scan)
{
    const struct family *family = &query->family;
    /* Zero is no guess at a counter that was left out, or was there but never read. */
    query->tracks[query->track_count - 1].starts_at_zero =
        !(scan->flags & JM_TRACE_LEFT_OUT) &&
        (family->has_had_value || family->count == 0 || family->is_gauge);
    free(family->members);
    query->family = (struct family){0};
}

/* The queries end with one that has no metric. */
static int read_tracks(struct jm_trace_scan *scan, void *queries)
{
    for (struct query *query = queries; query->metric; query++)
        if (!JM_ARRAY_PUSH(query->tracks, query->track_count))
            return -ENOMEM;
    int rc;
    while ((rc = jm_trace_scan_sample(scan)) > 0 && (rc = add_readings(queries, scan)) == 0)
        continue;
    for (struct query *query = queries; query->metric; query++)
        end_track(query, scan);
    return rc;
}

/* A counter that nobody had made yet stood at 0. */
static void start_at_zero(struct jm_trace_track *track)
{
    for (size_t i = 0;
         i < track->count && track->starts_at_zero && isnan(track->readings[i].value.value); i++)
        track->readings[i].value = jm_trace_value_of(0, 0);
}

static int merge_tracks(struct query *query, struct jm_trace_curve *out)
{
    for (size_t i = 0; i < query->track_count && query->found_counter; i++)
        start_at_zero(&query->tracks[i]);
    return jm_trace_curve_merge(query->tracks, query->track_count, !query->found_counter, out);
}

int jm_trace_read_many(const struct jm_trace_source *source, const char *const *metrics,
                       size_t count, struct jm_trace_curve *out, struct jm_error *err)
{
    memset(out, 0, count * sizeof *out);
    struct query *queries = calloc(count + 1, sizeof *queries);
    if (!queries)
        return jm_fail(err, -ENOMEM, "no memory");
    for (size_t i = 0; i < count; i++)
        queries[i].metric = metrics[i];
    int rc =
        walk_job((struct walk){.source = source, .read = read_tracks, .context = queries}, err);
    for (size_t i = 0; i < count; i++) {
        struct query *query = &queries[i];
        if (rc == 0 && (query->found_counter || query->found_gauge) &&
            merge_tracks(query, &out[i]) < 0)
            rc = jm_fail(err, -ENOMEM, "no memory for the trace of job %s", source->job_id);
        for (size_t t = 0; t < query->track_count; t++)
            free(query->tracks[t].readings);
        free(query->tracks);
    }
    free(queries);
    return rc;
}

int jm_trace_read(const struct jm_trace_source *source, const char *metric,
                  struct jm_trace_curve *out, struct jm_error *err)
{
    int rc = jm_trace_read_many(source, &metric, 1, out, err);
    if (rc == 0 && out->count == 0)
        return jm_fail(err, -ENOENT, "the trace of job %s has no series %s", source->job_id,
                       metric);
    return rc;
}
