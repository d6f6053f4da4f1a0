#include "tree/origin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tree/increases.h"
#include "tree/sums.h"

/* A parcel is full at this size, which leaves room for one more series. Replays depend on it. */
#define PARCEL_BYTES ((size_t)1 << 20)

enum record_kind {
    OBSERVED = 'O', /* Increases, under PART/JOB. */
    FORGOTTEN = 'F',
    RESUMED = 'U',  /* PART/JOB, and the totals that replace its own. */
    SEALED = 'S',   /* The id and the new parcel's sequence. */
    RESYNCED = 'R', /* The root's sequence, where it was not the one expected. */
    HEAD = 'H',     /* This and the next two are a snapshot's. */
    SEEN = 'B',
    WAITING = 'W',
};

struct jm_origin {
    uint64_t id;
    struct jm_tree_log log;
    struct jm_sums seen; /* Each part's totals, under PART/JOB. */
    struct jm_sums waiting;
    uint64_t sequence;       /* Of the last parcel. */
    struct jm_buffer parcel; /* Empty once the root has it. */
    uint64_t lost_states;
};

int jm_origin_create(uint64_t id, struct jm_tree_log log, struct jm_origin **out)
{
    if (!(*out = malloc(sizeof **out)))
        return -ENOMEM;
    **out = (struct jm_origin){.id = id, .log = log};
    return 0;
}

void jm_origin_destroy(struct jm_origin *origin)
{
    if (!origin)
        return;
    jm_sums_free(&origin->seen);
    jm_sums_free(&origin->waiting);
    jm_buffer_free(&origin->parcel);
    free(origin);
}

static const char *job_of(const char *key)
{
    const char *slash = strchr(key, '/');
    return slash ? slash + 1 : "";
}

static int take_increase(void *context, const char *key, const struct jm_series *increase)
{
    struct jm_origin *origin = context;
    struct jm_job_sum *part = jm_sums_get(&origin->seen, key);
    struct jm_job_sum *job = jm_sums_find(&origin->waiting, job_of(key));
    if (!job)
        job = jm_sums_get(&origin->waiting,
                          origin->waiting.count < JM_ORIGIN_JOBS_MAX ? job_of(key) : "");
    if (!part || !job || jm_add_increase(&part->series, increase, 0) < 0)
        return -ENOMEM;
    return jm_add_increase(&job->series, increase, 0);
}

static int seal(struct jm_origin *origin)
{
    struct jm_buffer parcel = {0};
    struct jm_sums_writer writer = {.out = &parcel};
    struct jm_sums rest = {0};
    for (size_t i = 0; i < origin->waiting.count && !parcel.failed; i++) {
        const struct jm_job_sum *job = origin->waiting.jobs[i];
        size_t next = 0;
        while (next < job->series.count && parcel.size < PARCEL_BYTES)
            jm_sums_write(&writer, job->id, job->series.items[next++]);
        struct jm_job_sum *left = next < job->series.count ? jm_sums_get(&rest, job->id) : NULL;
        for (; next < job->series.count && !parcel.failed; next++)
            parcel.failed = !left || jm_add_increase(&left->series, job->series.items[next], 0) < 0;
    }
    int rc = jm_buffer_status(&parcel);
    jm_buffer_free(rc < 0 ? &parcel : &origin->parcel);
    jm_sums_free(rc < 0 ? &rest : &origin->waiting);
    if (rc == 0) {
        origin->parcel = parcel;
        origin->waiting = rest;
    }
    return rc;
}

/* For a root that has nothing of this node: the parts that are still here count from their start.
 */
static int start_over(struct jm_origin *origin)
{
    int rc = jm_sums_add(&origin->waiting, jm_span_of(&origin->parcel));
    for (size_t i = 0; i < origin->seen.count; i++)
        jm_sums_remove(&origin->waiting, job_of(origin->seen.jobs[i]->id));
    for (size_t i = 0; i < origin->seen.count && rc == 0; i++) {
        const struct jm_job_sum *part = origin->seen.jobs[i];
        struct jm_job_sum *job = jm_sums_get(&origin->waiting, job_of(part->id));
        rc = job ? jm_series_set_merge(&job->series, &part->series) : -ENOMEM;
    }
    return rc;
}

static int resync(struct jm_origin *origin, uint64_t held)
{
    int rc = 0;
    if (held > origin->sequence)
        jm_sums_free(
            &origin->waiting); /* The root may have any of it, and twice is worse than never. */
    else if (held == 0)
        rc = start_over(origin);
    else
        rc = jm_sums_add(&origin->waiting, jm_span_of(&origin->parcel));
    jm_buffer_free(&origin->parcel);
    origin->sequence = held;
    return rc;
}

static int apply_numbered(struct jm_origin *origin, int kind, struct jm_wire *wire)
{
    struct jm_stamp stamp;
    if (!jm_stamp_next(wire, &stamp) || stamp.origin == 0)
        return -EBADMSG;
    origin->id = stamp.origin;
    if (kind == RESYNCED)
        return resync(origin, stamp.sequence);
    if (kind == SEALED) {
        int rc = seal(origin);
        origin->sequence = rc < 0 ? origin->sequence : stamp.sequence;
        return rc;
    }
    struct jm_span parcel = jm_wire_rest(wire);
    origin->sequence = stamp.sequence;
    jm_buffer_free(&origin->parcel);
    jm_buffer_append(&origin->parcel, parcel.data, parcel.size);
    return origin->parcel.failed ? -ENOMEM : jm_sums_read(parcel, NULL, NULL);
}

int jm_origin_replay(struct jm_origin *origin, const void *record, size_t size)
{
    struct jm_wire wire = jm_wire_open((struct jm_span){record, size});
    int kind = jm_tree_record_kind(&wire);
    switch (kind) {
    case OBSERVED:
        return jm_sums_read(jm_wire_rest(&wire), take_increase, origin);
    case FORGOTTEN:
        jm_sums_remove(&origin->seen, jm_wire_text(&wire, size));
        return wire.failed ? -EBADMSG : 0;
    case RESUMED:
        jm_sums_remove(&origin->seen, jm_wire_text(&wire, size));
        return wire.failed ? -EBADMSG : jm_sums_add(&origin->seen, jm_wire_rest(&wire));
    case SEALED:
    case RESYNCED:
    case HEAD:
        return apply_numbered(origin, kind, &wire);
    case SEEN:
    case WAITING:
        return jm_sums_add(kind == SEEN ? &origin->seen : &origin->waiting, jm_wire_rest(&wire));
    default:
        return kind < 0 ? kind : -EBADMSG;
    }
}

/* Frees the record. */
static int commit(struct jm_origin *origin, struct jm_buffer *record)
{
    struct jm_tree_log log = origin->log;
    int rc = record->failed ? -ENOMEM : log.write(log.context, record->data, record->size);
    if (rc == 0)
        rc = jm_origin_replay(origin, record->data, record->size);
    jm_buffer_free(record);
    return rc;
}

static int commit_numbered(struct jm_origin *origin, enum record_kind kind, uint64_t sequence)
{
    struct jm_buffer record = {0};
    jm_tree_record_start(&record, (char)kind);
    jm_stamp_put(&record, (struct jm_stamp){origin->id, sequence});
    return commit(origin, &record);
}

int jm_origin_store_id(struct jm_origin *origin)
{
    return origin->sequence == 0 ? commit_numbered(origin, HEAD, 0) : 0;
}

static int write_sums(const struct jm_sums *sums, enum record_kind kind, struct jm_tree_log log)
{
    int rc = 0;
    for (size_t i = 0; i < sums->count && rc == 0; i++) {
        struct jm_buffer record = {0};
        jm_tree_record_start(&record, (char)kind);
        jm_series_set_encode(&sums->jobs[i]->series, sums->jobs[i]->id, &record);
        rc = jm_tree_record_write(log, &record);
    }
    return rc;
}

int jm_origin_snapshot(const struct jm_origin *origin, struct jm_tree_log log)
{
    struct jm_buffer record = {0};
    jm_tree_record_start(&record, HEAD);
    jm_stamp_put(&record, (struct jm_stamp){origin->id, origin->sequence});
    jm_buffer_append(&record, jm_buffer_text(&origin->parcel), origin->parcel.size);
    int rc = jm_tree_record_write(log, &record);
    if (rc == 0)
        rc = write_sums(&origin->seen, SEEN, log);
    return rc < 0 ? rc : write_sums(&origin->waiting, WAITING, log);
}

int jm_origin_observe(struct jm_origin *origin, const char *job_id, const char *part,
                      const struct jm_series_set *totals)
{
    static const struct jm_series_set nothing;
    struct jm_buffer key = {0}, record = {0};
    jm_buffer_printf(&key, "%s/%s", part, job_id);
    const struct jm_job_sum *seen = jm_sums_find(&origin->seen, jm_buffer_text(&key));
    jm_tree_record_start(&record, OBSERVED);
    size_t empty_size = record.size;
    jm_increases_encode(seen ? &seen->series : &nothing, totals, jm_buffer_text(&key), &record);
    record.failed |= key.failed;
    int rc = record.size > empty_size || record.failed ? commit(origin, &record) : 0;
    jm_buffer_free(&record);
    jm_buffer_free(&key);
    return rc;
}

int jm_origin_resume(struct jm_origin *origin, const char *job_id, const char *part,
                     const struct jm_series_set *totals)
{
    struct jm_buffer key = {0}, record = {0};
    jm_buffer_printf(&key, "%s/%s", part, job_id);
    jm_tree_record_start(&record, RESUMED);
    jm_wire_put_text(&record, jm_buffer_text(&key));
    jm_series_set_encode(totals, jm_buffer_text(&key), &record);
    record.failed |= key.failed;
    jm_buffer_free(&key);
    return commit(origin, &record);
}

static int forget(struct jm_origin *origin, const char *key)
{
    struct jm_buffer record = {0};
    jm_tree_record_start(&record, FORGOTTEN);
    jm_wire_put_text(&record, key);
    return commit(origin, &record);
}

int jm_origin_sweep(struct jm_origin *origin,
                    bool (*keep)(void *context, const char *job_id, const char *part),
                    void *context)
{
    int rc = 0;
    for (size_t i = origin->seen.count; i-- > 0 && rc == 0;) {
        const char *key = origin->seen.jobs[i]->id;
        char *part = strndup(key, strcspn(key, "/"));
        rc = !part ? -ENOMEM : keep(context, job_of(key), part) ? 0 : forget(origin, key);
        free(part);
    }
    return rc;
}

struct jm_stamp jm_origin_parcel(struct jm_origin *origin, struct jm_span *sums)
{
    /* If this cannot be logged, the increases wait. */
    if (origin->parcel.size == 0 && origin->waiting.count > 0)
        commit_numbered(origin, SEALED, origin->sequence + 1);
    *sums = jm_span_of(&origin->parcel);
    return (struct jm_stamp){origin->id, sums->size > 0 ? origin->sequence : 0};
}

void jm_origin_settle(struct jm_origin *origin, uint64_t sequence)
{
    /* An acknowledgement needs no record: the next parcel's implies it, or the root repeats it. */
    if (sequence == origin->sequence)
        jm_buffer_free(&origin->parcel);
    else if (origin->parcel.size == 0 || sequence + 1 != origin->sequence)
        origin->lost_states += commit_numbered(origin, RESYNCED, sequence) == 0;
}

struct jm_origin_state jm_origin_state(const struct jm_origin *origin)
{
    return (struct jm_origin_state){origin->id,          origin->seen.count,  origin->waiting.count,
                                    origin->parcel.size, origin->lost_states, origin->sequence};
}
