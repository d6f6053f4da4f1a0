/* The whole state as records, which restore.c reads. */
#include "collect/push/cells.h"
#include "collect/push/groups.h"
#include "collect/push/records.h"
#include "collect/push/shapes.h"

#define BATCH_BYTES 32768

struct writer {
    struct jm_gateway *gateway;
    int (*write)(void *context, const void *record, size_t size);
    void *context;
    int rc;
};

static void emit(struct writer *writer)
{
    const struct jm_buffer *record = &writer->gateway->scratch.record;
    if (writer->rc >= 0)
        writer->rc = record->failed ? jm_buffer_status(record)
                                    : writer->write(writer->context, record->data, record->size);
}

static void put_series(struct jm_buffer *out, const struct jm_gw_series *series,
                       const struct jm_gw_sum *sums)
{
    jm_gw_put_text(out, series->family->name);
    jm_gw_put_count(out, series->type);
    jm_gw_put_identity(out, jm_gw_identity_of(series));
    for (size_t i = 0; i < jm_gw_sum_count(series); i++)
        jm_gw_put_doubles(out, (double[]){sums[i].high, sums[i].low}, 2);
}

static void put_cell(struct jm_buffer *out, struct jm_gw_cell *cell)
{
    put_series(out, cell->series, cell->sums);
    if (cell->series->role != JM_GW_GAUGE)
        return;
    const struct jm_gw_history *history = jm_gw_history_of(cell);
    jm_gw_put_doubles(out, (double[]){history->last, history->min, history->max, history->sum}, 4);
    jm_gw_put_count(out, history->count);
    jm_gw_put_count(out, history->sharers);
}

static struct jm_buffer *begin_for(struct writer *writer, enum jm_gw_record kind, const char *name)
{
    struct jm_buffer *out = jm_gw_record_begin(writer->gateway, kind);
    jm_gw_put_text(out, name);
    return out;
}

static void write_job(struct writer *writer, const struct jm_gw_job *job)
{
    struct jm_buffer *out = begin_for(writer, JM_GW_JOB, job->id);
    jm_gw_put_word(out, job->launch);
    jm_gw_put_doubles(out, (double[]){job->shown.start_time, job->shown.last_time}, 2);
    emit(writer);
    for (struct jm_gw_cell *cell = jm_gw_cell_next(&job->cells, NULL); cell; emit(writer))
        for (out = begin_for(writer, JM_GW_CELLS, job->id); cell && out->size < BATCH_BYTES;
             cell = jm_gw_cell_next(&job->cells, cell))
            put_cell(out, cell);
    for (const struct jm_gw_group *group = job->groups.first; group; group = group->next) {
        out = jm_gw_record_begin(writer->gateway, JM_GW_GROUP);
        jm_gw_put_bytes(out, jm_gw_key(group));
        jm_gw_put_doubles(out, (double[]){group->push_time, group->failure_time}, 2);
        emit(writer);
    }
    out = begin_for(writer, JM_GW_JOB_STATE, job->id);
    jm_gw_put_count(out, job->started);
    jm_gw_put_count(out, job->ended);
    emit(writer);
}

static void write_part(struct writer *writer, const struct jm_gw_part *part)
{
    struct jm_gw_shape *shape = part->block->shape;
    struct jm_buffer *out = jm_gw_record_begin(writer->gateway, JM_GW_PART);
    jm_gw_put_bytes(out, jm_gw_key(part->group));
    jm_gw_put_doubles(out, &part->time, 1);
    jm_gw_put_shape(out, shape, !shape->in_snapshot);
    shape->in_snapshot = true;
    jm_gw_put_count(out, (uint64_t)(part->block - shape->blocks));
    jm_gw_put_doubles(out, part->values, (size_t)part->block->width + part->block->basis_width);
    jm_gw_put_bytes(out, jm_gw_natives_bytes(part->natives));
    emit(writer);
}

static void write_totals(struct writer *writer)
{
    const struct jm_gw_table *table = &writer->gateway->series;
    for (const struct jm_gw_series *series = jm_gw_table_next(table, NULL); series; emit(writer)) {
        struct jm_buffer *out = jm_gw_record_begin(writer->gateway, JM_GW_TOTALS);
        jm_gw_put_count(out, writer->gateway->retained_count);
        for (; series && out->size < BATCH_BYTES; series = jm_gw_table_next(table, series)) {
            put_series(out, series, series->totals);
            jm_gw_put_count(out, series->role == JM_GW_GAUGE ? series->sharers : series->retained);
        }
    }
}

int jm_gateway_snapshot(struct jm_gateway *gateway,
                        int (*write)(void *context, const void *record, size_t size), void *context)
{
    struct writer writer = {gateway, write, context, 0};
    for (struct jm_gw_shape *shape = NULL; (shape = jm_gw_table_next(&gateway->shapes, shape));)
        shape->in_snapshot = false;
    /* An ended job's id is free again by the time that a running job needs it. */
    for (const struct jm_gw_job *job = gateway->ended.first; job; job = job->next)
        write_job(&writer, job);
    for (const struct jm_gw_job *job = gateway->running.first; job; job = job->next)
        write_job(&writer, job);
    write_totals(&writer);
    const struct jm_gw_family *family = NULL;
    while (writer.rc >= 0 && (family = jm_gw_table_next(&gateway->families, family))) {
        for (const struct jm_gw_part *part = family->parts.first; part; part = part->next)
            write_part(&writer, part);
        if (family->help) {
            jm_gw_put_text(begin_for(&writer, JM_GW_HELP, family->name), family->help->text);
            emit(&writer);
        }
    }
    return writer.rc < 0 ? writer.rc : 0;
}
