/* A series is a count of flags; the job's id, if that changes; how much of the last key it shares,
 * and the rest of its own; the help, if that changes; and its numbers. */
#include "tree/sums.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define TEXT_MAX ((size_t)1 << 20)

enum {
    KIND_BITS = 3,
    NEW_JOB = 4,
    NEW_HELP = 8,
};

static void free_job(struct jm_job_sum *job)
{
    jm_series_set_free(&job->series);
    free(job);
}

void jm_sums_free(struct jm_sums *sums)
{
    for (size_t i = 0; i < sums->count; i++)
        free_job(sums->jobs[i]);
    free(sums->jobs);
    jm_map_free(&sums->by_id);
    *sums = (struct jm_sums){0};
}

struct jm_job_sum *jm_sums_find(const struct jm_sums *sums, const char *job_id)
{
    return jm_map_get(&sums->by_id, job_id, strlen(job_id));
}

struct jm_job_sum *jm_sums_get(struct jm_sums *sums, const char *job_id)
{
    size_t length = strlen(job_id);
    struct jm_job_sum *job = jm_sums_find(sums, job_id);
    if (job || !(job = calloc(1, sizeof *job + length + 1)))
        return job;
    memcpy(job->id, job_id, length + 1);
    job->index = sums->count;
    struct jm_job_sum **slot = JM_ARRAY_PUSH(sums->jobs, sums->count);
    if (slot && jm_map_put(&sums->by_id, job->id, length, job) == 0)
        return *slot = job;
    sums->count = job->index;
    free(job);
    return NULL;
}

void jm_sums_remove(struct jm_sums *sums, const char *job_id)
{
    struct jm_job_sum *job = jm_sums_find(sums, job_id);
    if (!job)
        return;
    jm_map_remove(&sums->by_id, job->id, strlen(job->id));
    sums->jobs[job->index] = sums->jobs[--sums->count];
    sums->jobs[job->index]->index = job->index;
    free_job(job);
}

int jm_add_increase(struct jm_series_set *into, const struct jm_series *increase, double time)
{
    struct jm_series *series = jm_series_get(into, increase->kind, increase->key, increase->help);
    if (!series || jm_series_merge(series, increase) < 0)
        return -ENOMEM;
    if (series->kind == JM_GAUGE && increase->gauge.count > 0) {
        series->gauge.last = increase->gauge.last;
        series->gauge.last_time = time;
    }
    return 0;
}

static void put_values(struct jm_buffer *out, const struct jm_series *series)
{
    if (series->kind == JM_COUNTER) {
        jm_wire_put_number(out, series->total);
    } else if (series->kind == JM_GAUGE) {
        const struct jm_gauge *gauge = &series->gauge;
        const double numbers[] = {gauge->last, gauge->min, gauge->max, gauge->sum, gauge->count};
        for (size_t i = 0; i < JM_COUNT(numbers); i++)
            jm_wire_put_number(out, numbers[i]);
    } else {
        jm_wire_put_number(out, series->histogram.sum);
        jm_wire_put_count(out, series->histogram.bucket_count);
        for (size_t i = 0; i < series->histogram.bucket_count; i++) {
            jm_wire_put_number(out, series->histogram.buckets[i].upper);
            jm_wire_put_number(out, series->histogram.buckets[i].count);
        }
    }
}

void jm_sums_write(struct jm_sums_writer *writer, const char *job_id,
                   const struct jm_series *series)
{
    const char *help = series->help && strlen(series->help) <= TEXT_MAX ? series->help : "";
    bool new_job = !writer->job_id || strcmp(writer->job_id, job_id) != 0;
    bool new_help = !writer->help || strcmp(writer->help, help) != 0;
    size_t shared = 0;
    while (writer->key && series->key[shared] && series->key[shared] == writer->key[shared])
        shared++;
    jm_wire_put_count(writer->out,
                      series->kind | (new_job ? NEW_JOB : 0) | (new_help ? NEW_HELP : 0));
    if (new_job)
        jm_wire_put_text(writer->out, job_id);
    jm_wire_put_count(writer->out, shared);
    jm_wire_put_text(writer->out, series->key + shared);
    if (new_help)
        jm_wire_put_text(writer->out, help);
    put_values(writer->out, series);
    *writer = (struct jm_sums_writer){writer->out, job_id, series->key, help};
}

void jm_series_set_encode(const struct jm_series_set *set, const char *job_id,
                          struct jm_buffer *out)
{
    struct jm_sums_writer writer = {.out = out};
    for (size_t i = 0; i < set->count; i++)
        jm_sums_write(&writer, job_id, set->items[i]);
}

void jm_sums_encode(const struct jm_sums *sums, struct jm_buffer *out)
{
    for (size_t i = 0; i < sums->count; i++)
        jm_series_set_encode(&sums->jobs[i]->series, sums->jobs[i]->id, out);
}

struct reader {
    struct jm_wire wire;
    const char *job_id;
    struct jm_series series;
    struct jm_bucket *buckets;
    size_t key_length;
    char key[JM_SERIES_KEY_MAX + 1];
};

static double read_amount(struct jm_wire *wire)
{
    double amount = jm_wire_number(wire);
    wire->failed |= !(amount >= 0);
    return amount;
}

static int read_histogram(struct reader *reader)
{
    struct jm_wire *wire = &reader->wire;
    double sum = jm_wire_number(wire), below = -INFINITY;
    size_t count = 0;
    for (uint64_t left = jm_wire_count(wire); left > 0 && !wire->failed; left--) {
        struct jm_bucket *bucket = JM_ARRAY_PUSH(reader->buckets, count);
        if (!bucket)
            return -ENOMEM;
        bucket->upper = jm_wire_number(wire);
        bucket->count = read_amount(wire);
        wire->failed |= count > 1 ? !(bucket->upper > below) : isnan(bucket->upper);
        below = bucket->upper;
    }
    reader->series.histogram = (struct jm_histogram){sum, reader->buckets, count};
    return 0;
}

static void read_key(struct reader *reader)
{
    struct jm_wire *wire = &reader->wire;
    uint64_t shared = jm_wire_count(wire);
    wire->failed |= shared > reader->key_length;
    const char *rest = jm_wire_text(wire, JM_SERIES_KEY_MAX - (wire->failed ? 0 : shared));
    size_t length = strcspn(rest, "\n");
    wire->failed |= rest[length] || shared + length == 0;
    if (!wire->failed) {
        memcpy(reader->key + shared, rest, length + 1);
        reader->key_length = shared + length;
    }
}

static int read_series(struct reader *reader)
{
    struct jm_wire *wire = &reader->wire;
    struct jm_series *series = &reader->series;
    uint64_t flags = jm_wire_count(wire);
    if (flags & NEW_JOB)
        reader->job_id = jm_wire_text(wire, TEXT_MAX);
    if (!reader->job_id || flags >= (uint64_t)NEW_HELP << 1 || (flags & KIND_BITS) > JM_HISTOGRAM)
        return -EBADMSG;
    read_key(reader);
    if (flags & NEW_HELP)
        series->help = jm_wire_text(wire, TEXT_MAX);
    series->kind = (enum jm_series_kind)(flags & KIND_BITS);
    if (series->kind == JM_COUNTER) {
        series->total = read_amount(wire);
    } else if (series->kind == JM_GAUGE) {
        series->gauge = (struct jm_gauge){.last = jm_wire_number(wire)};
        series->gauge.min = jm_wire_number(wire);
        series->gauge.max = jm_wire_number(wire);
        series->gauge.sum = jm_wire_number(wire);
        series->gauge.count = read_amount(wire);
    } else if (read_histogram(reader) < 0) {
        return -ENOMEM;
    }
    return wire->failed ? -EBADMSG : 0;
}

int jm_sums_read(struct jm_span bytes, jm_sums_visitor *visit, void *context)
{
    struct reader reader = {.wire = jm_wire_open(bytes)};
    reader.series.key = reader.key;
    int rc = 0;
    while (rc == 0 && jm_wire_has_more(&reader.wire))
        if ((rc = read_series(&reader)) == 0 && visit)
            rc = visit(context, reader.job_id, &reader.series);
    free(reader.buckets);
    return rc;
}

struct adding {
    struct jm_sums *sums; /* NULL if all goes to `set`. */
    const char *job_id;
    struct jm_series_set *set;
    double time;
};

static int add_series(void *context, const char *job_id, const struct jm_series *series)
{
    struct adding *adding = context;
    if (adding->sums && job_id != adding->job_id) {
        struct jm_job_sum *job = jm_sums_get(adding->sums, job_id);
        if (!job)
            return -ENOMEM;
        adding->job_id = job_id;
        adding->set = &job->series;
    }
    return jm_add_increase(adding->set, series, adding->time);
}

int jm_sums_add(struct jm_sums *into, struct jm_span bytes)
{
    return jm_sums_read(bytes, add_series, &(struct adding){.sums = into});
}

int jm_series_set_add_sums(struct jm_series_set *into, struct jm_span bytes, double time)
{
    return jm_sums_read(bytes, add_series, &(struct adding){.set = into, .time = time});
}
