#include "collect/push/deltas.h"

#include <errno.h>
#include <math.h>

#include "collect/push/groups.h"
#include "collect/push/shapes.h"
#include "collect/push/sums.h"

/* NULL if it can be added. */
static const char *fault_of(const struct jm_gw_series *series, const double *values, bool native)
{
    if (series->role == JM_GW_COUNTER && (*values < 0 || !jm_gw_is_summable(*values)))
        return "a counter's delta must be finite and not negative";
    if (series->type == JM_METRIC_UNTYPED && !jm_gw_is_summable(*values))
        return "a delta must be finite; a gauge needs its # TYPE line";
    if (series->role != JM_GW_DISTRIBUTION)
        return NULL;
    if (native && series->point_count == 0)
        return "a native histogram cannot be merged without classic buckets";
    if (!jm_gw_counts_are_sound(series, values) || !jm_gw_is_summable(values[JM_GW_SUM]))
        return "deltas must be finite, and counts cumulative and not negative";
    return NULL;
}

int jm_gw_check_deltas(const struct jm_gw_change *change, struct jm_error *err)
{
    const double *values = change->values;
    struct jm_gw_reader all_natives = {.rest = change->natives};
    for (size_t i = 0, number = 0; change->shape && i < change->shape->block_count; i++) {
        const struct jm_gw_block *block = &change->shape->blocks[i];
        struct jm_gw_reader natives = {.rest = jm_gw_take_bytes(&all_natives)};
        for (size_t j = 0; j < block->count; values += jm_gw_width(block->series[j++]), number++) {
            bool native = natives.rest.size > 0 && jm_gw_take_bytes(&natives).size > 0;
            const char *fault = fault_of(block->series[j], values, native);
            if (fault)
                return jm_gw_refuse(change, number, err, "%.200s: %s", block->family->name, fault);
        }
    }
    return 0;
}

struct merger {
    struct jm_buffer *values, *bounds;
    struct jm_buffer *identities; /* NULL if the deltas' shape will do. */
};

static void add_values(struct merger *merger, const double *values, size_t count)
{
    jm_buffer_append(merger->values, values, count * sizeof *values);
}

static void keep(struct merger *merger, const struct jm_gw_series *series, const double *values)
{
    add_values(merger, values, jm_gw_width(series));
    if (merger->identities)
        jm_gw_put_identity(merger->identities, jm_gw_identity_of(series));
}

/* Over the bounds of both. Each side's count at a bound that it lacks is that of its bound below,
 * so counts never fall as bounds rise. */
static void add_buckets(struct merger *merger, const struct jm_gw_cursor *old,
                        const struct jm_gw_series *series, const double *delta, double count)
{
    const double *a = jm_gw_bounds(*old->series), *b = jm_gw_bounds(series);
    size_t a_count = (*old->series)->point_count, b_count = series->point_count;
    double held = 0, added = 0;
    for (size_t i = 0, j = 0; i < a_count || j < b_count;) {
        double bound = j == b_count || (i < a_count && a[i] < b[j]) ? a[i] : b[j];
        if (i < a_count && a[i] == bound)
            held += old->basis[JM_GW_POINTS + i++];
        if (j < b_count && b[j] == bound)
            added = delta[JM_GW_POINTS + j++];
        add_values(merger, &(double){bound == INFINITY ? count : held + added}, 1);
        jm_buffer_append(merger->bounds, &bound, sizeof bound);
    }
}

/* The basis stands for the old values, since a PUT may have left NaN in those. */
static void add_distribution(struct merger *merger, const struct jm_gw_cursor *old,
                             const struct jm_gw_series *series, const double *delta)
{
    double count = 0;
    for (size_t i = JM_GW_POINTS; i < jm_gw_basis_width(*old->series); i++)
        count += old->basis[i];
    count = count + old->basis[JM_GW_COUNT] + jm_gw_observations(series, delta);
    add_values(merger, (double[]){old->basis[JM_GW_SUM] + delta[JM_GW_SUM], count}, JM_GW_POINTS);
    struct jm_gw_identity identity = jm_gw_identity_of(series);
    identity.flags |= (*old->series)->flags;
    if (series->type == JM_METRIC_SUMMARY) {
        add_values(merger, delta + JM_GW_POINTS, series->point_count);
    } else {
        jm_buffer_truncate(merger->bounds, 0);
        add_buckets(merger, old, series, delta, count);
        identity.bounds = (const double *)merger->bounds->data;
        identity.point_count = merger->bounds->size / sizeof(double);
        merger->values->failed |= merger->bounds->failed;
    }
    if (merger->identities)
        jm_gw_put_identity(merger->identities, identity);
}

/* Returns the number of series that result. */
static size_t merge_block(struct merger *merger, const struct jm_gw_part *part,
                          const struct jm_gw_block *block, const double *delta)
{
    struct jm_gw_cursor old = jm_gw_cursor_at(part);
    size_t count = 0;
    for (size_t i = 0; i < block->count; delta += jm_gw_width(block->series[i++]), count++) {
        const struct jm_gw_series *series = block->series[i];
        int order = 1;
        for (; old.series != old.end &&
               (order = jm_gw_compare(jm_gw_labels(*old.series), jm_gw_labels(series))) < 0;
             jm_gw_advance(&old), count++)
            keep(merger, *old.series, old.values);
        if (order == 0 && series->role == JM_GW_COUNTER)
            keep(merger, series, &(double){*old.basis + *delta});
        else if (order == 0 && series->type == JM_METRIC_UNTYPED && jm_gw_is_summable(*old.values))
            keep(merger, series, &(double){*old.values + *delta});
        else if (order == 0 && series->role == JM_GW_DISTRIBUTION)
            add_distribution(merger, &old, series, delta);
        else
            keep(merger, series, delta);
        if (order == 0)
            jm_gw_advance(&old);
    }
    for (; old.series != old.end; jm_gw_advance(&old), count++)
        keep(merger, *old.series, old.values);
    return count;
}

static bool keeps_its_shape(const struct jm_gw_change *change)
{
    for (size_t i = 0; i < change->shape->block_count; i++) {
        const struct jm_gw_block *block = &change->shape->blocks[i];
        const struct jm_gw_part *part = jm_gw_group_part(change->group, block->family->name);
        if (part &&
            (part->block->count != block->count || (part->block->help && !block->help) ||
             memcmp(part->block->series, block->series, block->count * sizeof(void *)) != 0))
            return false;
    }
    return true;
}

int jm_gw_add_deltas(struct jm_gateway *gateway, struct jm_gw_change *change)
{
    change->natives.size = 0;
    if (!change->shape || !change->group)
        return 0;
    struct jm_gw_scratch *scratch = &gateway->scratch;
    struct merger merger = {&scratch->merged, &scratch->bounds,
                            keeps_its_shape(change) ? NULL : &scratch->labels};
    jm_buffer_truncate(&scratch->merged, 0);
    jm_buffer_truncate(&scratch->definition, 0);
    const double *delta = change->values;
    for (size_t i = 0; i < change->shape->block_count; delta += change->shape->blocks[i++].width) {
        const struct jm_gw_block *block = &change->shape->blocks[i];
        const struct jm_gw_part *part = jm_gw_group_part(change->group, block->family->name);
        jm_buffer_truncate(&scratch->labels, 0);
        size_t count = merge_block(&merger, part, block, delta);
        if (!merger.identities)
            continue;
        const struct jm_gw_text *help = block->help || !part ? block->help : part->block->help;
        jm_gw_put_block_head(&scratch->definition, block->family->name, help ? help->text : NULL,
                             block->type, count);
        jm_buffer_append(&scratch->definition, scratch->labels.data, scratch->labels.size);
        scratch->definition.failed |= scratch->labels.failed;
    }
    change->values = (const double *)scratch->merged.data;
    if (scratch->merged.failed || !merger.identities)
        return jm_buffer_status(&scratch->merged);
    struct jm_gw_shape *shape;
    int rc = jm_gw_shape_get(gateway, &scratch->definition, &shape);
    jm_gw_change_release(gateway, change);
    change->shape = shape;
    return rc;
}
