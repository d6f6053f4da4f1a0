#include "tree/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/hash.h"
#include "tree/sums.h"

enum record_kind {
    APPLIED = 'A', /* A time, stamps and sums. */
    FORGOTTEN = 'F',
    HEAD = 'H', /* A snapshot's: as APPLIED, with the sum of all jobs under no id. */
    JOB = 'J',
};

struct held {
    struct jm_stamp stamp;
    uint64_t batch; /* The last that had a parcel of it. */
    struct held *next;
};

struct job {
    struct jm_cluster_job shown;
    TAILQ_ENTRY(job) link;
    char id[];
};

struct jm_totals {
    struct jm_totals_hooks hooks;
    struct held *origins;
    struct jm_map by_origin;
    TAILQ_HEAD(, job) jobs;
    struct jm_map by_id;
    struct jm_series_set sum;
    double last_time;
    uint64_t batches;
};

int jm_totals_create(struct jm_totals_hooks hooks, struct jm_totals **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return -ENOMEM;
    (*out)->hooks = hooks;
    TAILQ_INIT(&(*out)->jobs);
    return 0;
}

static void free_job(struct job *job)
{
    jm_series_set_free(&job->shown.series);
    free(job);
}

void jm_totals_destroy(struct jm_totals *totals)
{
    if (!totals)
        return;
    for (struct held *held = totals->origins, *next; held; held = next) {
        next = held->next;
        free(held);
    }
    for (struct job *job = TAILQ_FIRST(&totals->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        free_job(job);
    }
    jm_map_free(&totals->by_origin);
    jm_map_free(&totals->by_id);
    jm_series_set_free(&totals->sum);
    free(totals);
}

static struct held *get_held(struct jm_totals *totals, uint64_t origin)
{
    struct held *held = jm_map_get(&totals->by_origin, &origin, sizeof origin);
    if (held || !(held = malloc(sizeof *held)))
        return held;
    *held = (struct held){.stamp.origin = origin, .next = totals->origins};
    if (jm_map_put(&totals->by_origin, &held->stamp.origin, sizeof origin, held) == 0)
        return totals->origins = held;
    free(held);
    return NULL;
}

static struct job *find_job(const struct jm_totals *totals, const char *id)
{
    return jm_map_get(&totals->by_id, id, strlen(id));
}

static struct job *get_job(struct jm_totals *totals, const char *id, uint64_t launch, double time)
{
    size_t length = strlen(id);
    struct job *job = find_job(totals, id);
    if (job || !(job = calloc(1, sizeof *job + length + 1)))
        return job;
    job->shown = (struct jm_cluster_job){.id = memcpy(job->id, id, length + 1), .start_time = time};
    snprintf(job->shown.launch, sizeof job->shown.launch, "%016" PRIx64, launch);
    if (jm_map_put(&totals->by_id, job->id, length, job) < 0) {
        free(job);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&totals->jobs, job, link);
    return job;
}

static void tell(const struct jm_totals *totals, struct job *job, double time)
{
    if (job)
        job->shown.last_time = time;
    if (job && totals->hooks.changed)
        totals->hooks.changed(totals->hooks.context, &job->shown);
}

struct adding {
    struct jm_totals *totals;
    double time;
    uint64_t seed; /* No other batch has the same. */
    const char *job_id;
    struct job *job;
};

static int add_series(void *context, const char *job_id, const struct jm_series *series)
{
    struct adding *adding = context;
    struct jm_totals *totals = adding->totals;
    if (job_id != adding->job_id) {
        tell(totals, adding->job, adding->time);
        adding->job_id = job_id;
        adding->job =
            *job_id ? get_job(totals, job_id, jm_hash_text(job_id, adding->seed), adding->time)
                    : NULL;
    }
    if (*job_id &&
        (!adding->job || jm_add_increase(&adding->job->shown.series, series, adding->time) < 0))
        return -ENOMEM;
    return jm_add_increase(&totals->sum, series, adding->time);
}

static int replay_batch(struct jm_totals *totals, struct jm_wire *wire)
{
    double time = totals->last_time = jm_wire_number(wire);
    struct jm_span span = jm_wire_span(wire);
    struct jm_wire stamps = jm_wire_open(span);
    for (struct jm_stamp stamp; jm_stamp_next(&stamps, &stamp);) {
        struct held *held = get_held(totals, stamp.origin);
        if (!held)
            return -ENOMEM;
        held->stamp.sequence = stamp.sequence;
    }
    if (wire->failed || stamps.failed)
        return -EBADMSG;
    struct adding adding = {totals, time, jm_hash(span.data, span.size, 0), NULL, NULL};
    int rc = jm_sums_read(jm_wire_rest(wire), add_series, &adding);
    tell(totals, adding.job, time);
    return rc;
}

static int replay_job(struct jm_totals *totals, struct jm_wire *wire)
{
    const char *id = jm_wire_text(wire, SIZE_MAX);
    uint64_t launch = jm_wire_count(wire);
    double start_time = jm_wire_number(wire), last_time = jm_wire_number(wire);
    if (wire->failed)
        return -EBADMSG;
    struct job *job = get_job(totals, id, launch, start_time);
    int rc =
        job ? jm_series_set_add_sums(&job->shown.series, jm_wire_rest(wire), last_time) : -ENOMEM;
    tell(totals, job, last_time);
    return rc;
}

static void remove_job(struct jm_totals *totals, struct job *job)
{
    if (!job)
        return;
    if (totals->hooks.forgotten)
        totals->hooks.forgotten(totals->hooks.context, &job->shown);
    jm_map_remove(&totals->by_id, job->id, strlen(job->id));
    TAILQ_REMOVE(&totals->jobs, job, link);
    free_job(job);
}

int jm_totals_replay(struct jm_totals *totals, const void *record, size_t size)
{
    struct jm_wire wire = jm_wire_open((struct jm_span){record, size});
    int kind = jm_tree_record_kind(&wire);
    if (kind == APPLIED || kind == HEAD)
        return replay_batch(totals, &wire);
    if (kind == JOB)
        return replay_job(totals, &wire);
    if (kind != FORGOTTEN)
        return kind < 0 ? kind : -EBADMSG;
    remove_job(totals, find_job(totals, jm_wire_text(&wire, size)));
    return wire.failed ? -EBADMSG : 0;
}

/* Frees the stamps. */
static void start_batch(struct jm_buffer *record, enum record_kind kind, double time,
                        struct jm_buffer *stamps)
{
    jm_tree_record_start(record, (char)kind);
    jm_wire_put_number(record, time);
    jm_wire_put_span(record, jm_span_of(stamps));
    record->failed |= stamps->failed;
    jm_buffer_free(stamps);
}

int jm_totals_snapshot(const struct jm_totals *totals, struct jm_tree_log log)
{
    struct jm_buffer record = {0}, stamps = {0};
    for (const struct held *held = totals->origins; held; held = held->next)
        jm_stamp_put(&stamps, held->stamp);
    start_batch(&record, HEAD, totals->last_time, &stamps);
    jm_series_set_encode(&totals->sum, "", &record);
    int rc = jm_tree_record_write(log, &record);
    for (const struct job *job = TAILQ_FIRST(&totals->jobs); job && rc == 0;
         job = TAILQ_NEXT(job, link)) {
        jm_tree_record_start(&record, JOB);
        jm_wire_put_text(&record, job->id);
        jm_wire_put_count(&record, strtoull(job->shown.launch, NULL, 16));
        jm_wire_put_number(&record, job->shown.start_time);
        jm_wire_put_number(&record, job->shown.last_time);
        jm_series_set_encode(&job->shown.series, "", &record);
        rc = jm_tree_record_write(log, &record);
    }
    return rc;
}

/* Sorts the numbered stamps into those that continue their origin's, once, and those that do not.
 */
static void judge(struct jm_totals *totals, struct jm_span span, struct jm_buffer *accepted,
                  struct jm_buffer *refused)
{
    uint64_t batch = ++totals->batches;
    struct jm_wire stamps = jm_wire_open(span);
    for (struct jm_stamp stamp; jm_stamp_next(&stamps, &stamp);) {
        struct held *held = stamp.sequence > 0 ? get_held(totals, stamp.origin) : NULL;
        accepted->failed |= stamp.sequence > 0 && !held;
        if (!held)
            continue;
        if (stamp.sequence == held->stamp.sequence + 1 && held->batch != batch)
            jm_stamp_put(accepted, stamp);
        else
            jm_stamp_put(refused, held->stamp);
        held->batch = batch;
    }
}

int jm_totals_apply(struct jm_totals *totals, const struct jm_batch *batch, double time,
                    struct jm_buffer *refused)
{
    struct jm_buffer accepted = {0}, record = {0};
    judge(totals, batch->stamps, &accepted, refused);
    int rc = accepted.failed || refused->failed ? -ENOMEM : refused->size > 0 ? -ESTALE : 0;
    if (rc < 0 || accepted.size == 0) {
        jm_buffer_free(&accepted);
        return rc;
    }
    start_batch(&record, APPLIED, time, &accepted);
    jm_buffer_append(&record, batch->payload.data, batch->payload.size);
    struct jm_tree_log log = totals->hooks.log;
    rc = record.failed ? -ENOMEM : log.write(log.context, record.data, record.size);
    if (rc == 0)
        rc = jm_totals_replay(totals, record.data, record.size);
    jm_buffer_free(&record);
    return rc < 0 ? rc : 1;
}

int jm_totals_forget(struct jm_totals *totals, const char *job_id)
{
    struct jm_buffer record = {0};
    jm_tree_record_start(&record, FORGOTTEN);
    jm_wire_put_text(&record, job_id);
    int rc = jm_tree_record_write(totals->hooks.log, &record);
    if (rc == 0)
        remove_job(totals, find_job(totals, job_id));
    return rc;
}

struct jm_cluster_job *jm_totals_job(const struct jm_totals *totals, const char *job_id)
{
    return (struct jm_cluster_job *)find_job(totals, job_id);
}

void jm_totals_each_job(const struct jm_totals *totals,
                        void (*visit)(void *context, struct jm_cluster_job *job), void *context)
{
    for (struct job *job = TAILQ_FIRST(&totals->jobs); job; job = TAILQ_NEXT(job, link))
        visit(context, &job->shown);
}

const struct jm_series_set *jm_totals_sum(const struct jm_totals *totals)
{
    return &totals->sum;
}
