/* Reads what snapshot.c wrote. */
#include <errno.h>
#include <stdlib.h>

#include "collect/push/cells.h"
#include "collect/push/groups.h"
#include "collect/push/records.h"
#include "collect/push/shapes.h"

static int restore_job(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    const char *id = jm_gw_take_text(in);
    uint64_t launch = jm_gw_take_word(in);
    double start_time = jm_gw_take_time(in), last_time = jm_gw_take_time(in);
    if (!id || !*id || !jm_gw_took_all(in) || jm_gw_job_find(gateway, id))
        return -EBADMSG;
    struct jm_gw_job *job = jm_gw_job_add(gateway, id, launch);
    if (!job)
        return -ENOMEM;
    job->shown.start_time = start_time;
    job->shown.last_time = last_time;
    return 0;
}

static struct jm_gw_job *take_job(const struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    const char *id = jm_gw_take_text(in);
    return id ? jm_gw_job_find(gateway, id) : NULL;
}

static int restore_job_state(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    struct jm_gw_job *job = take_job(gateway, in);
    bool started = jm_gw_take_count(in, 1), ended = jm_gw_take_count(in, 1);
    if (!job || job->started || ended != (job->group_count == 0) || !jm_gw_took_all(in))
        return -EBADMSG;
    job->started = started;
    if (started && gateway->hooks.changed)
        gateway->hooks.changed(gateway->hooks.context, &job->shown);
    if (ended)
        jm_gw_job_end(gateway, job);
    return 0;
}

static int take_series(struct jm_gateway *gateway, struct jm_gw_reader *in,
                       struct jm_gw_series **out)
{
    const char *name = jm_gw_take_text(in);
    enum jm_metric_type type = (enum jm_metric_type)jm_gw_take_count(in, JM_METRIC_GAUGE_HISTOGRAM);
    if (!name || !jm_is_metric_name(name))
        return -EBADMSG;
    struct jm_gw_family *family = jm_gw_family_get(gateway, name);
    int rc = family ? jm_gw_take_series(gateway, in, family, type, out) : -ENOMEM;
    jm_gw_family_release(gateway, family);
    return rc;
}

static void take_sums(struct jm_gw_reader *in, const struct jm_gw_series *series,
                      struct jm_gw_sum *sums)
{
    for (size_t i = 0; i < jm_gw_sum_count(series); i++) {
        jm_gw_take_doubles(in, &sums[i].high, 1);
        jm_gw_take_doubles(in, &sums[i].low, 1);
    }
}

static int restore_cell(struct jm_gateway *gateway, struct jm_gw_reader *in,
                        struct jm_gw_cells *cells, struct jm_gw_series *series)
{
    struct jm_gw_cell_need need = {0};
    jm_gw_cells_need(cells, series, &need);
    if (jm_gw_cells_reserve(cells, need) < 0)
        return -ENOMEM;
    struct jm_gw_cell *cell = jm_gw_cell_at(cells, jm_gw_cell_get(gateway, cells, series));
    take_sums(in, series, cell->sums);
    if (series->role == JM_GW_GAUGE) {
        double numbers[4];
        jm_gw_take_doubles(in, numbers, 4);
        struct jm_gw_history *history = jm_gw_history_of(cell);
        *history = (struct jm_gw_history){numbers[0], numbers[1], numbers[2], numbers[3], 0, 0};
        history->count = jm_gw_take_count(in, UINT64_MAX);
        history->sharers = jm_gw_take_count(in, UINT32_MAX);
    }
    return in->failed ? -EBADMSG : 0;
}

static int restore_cells(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    struct jm_gw_job *job = take_job(gateway, in);
    int rc = job ? 0 : -EBADMSG;
    while (rc == 0 && in->rest.size > 0) {
        struct jm_gw_series *series = NULL;
        if ((rc = take_series(gateway, in, &series)) == 0)
            rc = restore_cell(gateway, in, &job->cells, series);
        jm_gw_series_release(gateway, series);
    }
    return rc;
}

static int restore_totals(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    gateway->retained_count = (uint32_t)jm_gw_take_count(in, UINT32_MAX);
    while (!in->failed && in->rest.size > 0) {
        struct jm_gw_series *series;
        int rc = take_series(gateway, in, &series);
        if (rc < 0)
            return rc;
        take_sums(in, series, series->totals);
        uint32_t number = (uint32_t)jm_gw_take_count(in, UINT32_MAX);
        if (series->role == JM_GW_GAUGE) {
            series->sharers = number;
        } else if (number && series->role != JM_GW_UNSUMMED) {
            series->node.refs += !series->retained;
            series->retained = number;
        }
        jm_gw_series_release(gateway, series);
    }
    return in->failed ? -EBADMSG : 0;
}

static int restore_group(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    struct jm_gw_bytes key = jm_gw_take_bytes(in);
    double push_time = jm_gw_take_time(in), failure_time = jm_gw_take_time(in);
    if (!jm_gw_took_all(in) || jm_gw_group_find(gateway, key))
        return -EBADMSG;
    struct jm_gw_group *group;
    int rc = jm_gw_group_add(gateway, key, 0, &group);
    if (rc < 0)
        return rc;
    group->push_time = push_time;
    group->failure_time = failure_time;
    jm_gw_group_touch(gateway, group, push_time > failure_time ? push_time : failure_time);
    return 0;
}

/* There must be room. */
static void insert_part(struct jm_gw_group *group, struct jm_gw_part *part)
{
    size_t place = group->part_count++;
    const char *name = part->block->family->name;
    for (; place > 0 && strcmp(group->parts[place - 1]->block->family->name, name) > 0; place--)
        group->parts[place] = group->parts[place - 1];
    group->parts[place] = part;
}

static int fill_part(struct jm_gateway *gateway, struct jm_gw_reader *in, struct jm_gw_group *group,
                     struct jm_gw_block *block, struct jm_gw_part *part)
{
    jm_gw_take_doubles(in, part->values, (size_t)block->width + block->basis_width);
    struct jm_gw_bytes natives = jm_gw_take_bytes(in);
    struct jm_gw_cell_need need = {0};
    for (size_t i = 0; i < block->count; i++)
        jm_gw_cells_need(&group->job->cells, block->series[i], &need);
    const struct jm_gw_family *family = block->family;
    if (!jm_gw_took_all(in) || need.count > 0 || jm_gw_group_part(group, family->name) ||
        (family->parts.first && family->shown.type != block->type))
        return -EBADMSG;
    struct jm_gw_part **parts = reallocarray(group->parts, group->part_count + 1, sizeof(void *));
    if (!parts)
        return -ENOMEM;
    group->parts = parts;
    if (jm_gw_natives_copy(gateway, natives, &part->natives) < 0)
        return -ENOMEM;
    jm_gw_part_attach(gateway, group, part, block, NULL);
    insert_part(group, part);
    return 0;
}

static int restore_part(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    struct jm_gw_group *group = jm_gw_group_find(gateway, jm_gw_take_bytes(in));
    double time = jm_gw_take_time(in);
    struct jm_gw_shape *shape = NULL;
    int rc = group ? jm_gw_take_shape(gateway, in, &shape) : -EBADMSG;
    if (!shape)
        return rc < 0 ? rc : -EBADMSG;
    struct jm_gw_block *block = &shape->blocks[jm_gw_take_count(in, shape->block_count - 1)];
    struct jm_gw_part *part = jm_gw_allocate(gateway, jm_gw_part_size(block));
    rc = part ? fill_part(gateway, in, group, block, part) : -ENOMEM;
    if (rc < 0)
        jm_gw_free(gateway, part, jm_gw_part_size(block));
    else
        part->time = time;
    jm_gw_shape_release(gateway, shape);
    return rc;
}

static int restore_help(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    const char *name = jm_gw_take_text(in), *text = jm_gw_take_text(in);
    struct jm_gw_family *family = name ? jm_gw_family_find(gateway, name) : NULL;
    if (!family || !text || !jm_gw_took_all(in))
        return -EBADMSG;
    struct jm_gw_text *help = jm_gw_text_get(gateway, text);
    if (!help)
        return -ENOMEM;
    jm_gw_family_set_help(gateway, family, help);
    jm_gw_text_release(gateway, help);
    return 0;
}

int jm_gw_restore(struct jm_gateway *gateway, enum jm_gw_record kind, struct jm_gw_reader *in)
{
    static int (*const readers[JM_GW_HELP + 1])(struct jm_gateway *, struct jm_gw_reader *) = {
        [JM_GW_JOB] = restore_job,     [JM_GW_CELLS] = restore_cells,
        [JM_GW_GROUP] = restore_group, [JM_GW_JOB_STATE] = restore_job_state,
        [JM_GW_PART] = restore_part,   [JM_GW_TOTALS] = restore_totals,
        [JM_GW_HELP] = restore_help,
    };
    return readers[kind] ? readers[kind](gateway, in) : -EBADMSG;
}
