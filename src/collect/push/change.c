/* All that can fail is done first, then the record is logged, and then the change is made. */
#include "collect/push/change.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "collect/push/forms.h"
#include "collect/push/groups.h"
#include "collect/push/records.h"
#include "collect/push/shapes.h"
#include "collect/push/sums.h"

/* A job's sums keep the series that its groups have dropped, up to this many times its limit. */
#define CELLS_PER_SERIES 4

/* What becomes of one family of the group. */
struct step {
    struct jm_gw_part *old, *new; /* The same if the part stays; either may be NULL. */
    struct jm_gw_block *block;    /* NULL if the push lacks the family. */
    struct jm_gw_natives *natives;
};

struct plan {
    struct step *steps;
    size_t step_count, part_count;
    struct jm_gw_part **parts; /* The group's new array, if their number changes. */
    struct jm_gw_cell_need cells;
    size_t added_series, dropped_series, added_bytes, dropped_bytes;
    bool adds_group;
};

static int plan_step(struct jm_gateway *gateway, const struct jm_gw_change *change,
                     struct plan *plan, struct step *step)
{
    if (step->block ? step->old && step->old->block == step->block
                    : change->verb != JM_PUSH_REPLACE_GROUP) {
        step->new = step->old;
        return 0;
    }
    if (step->old) {
        plan->dropped_series += step->old->block->width;
        plan->dropped_bytes += jm_gw_part_size(step->old->block);
    }
    if (!step->block)
        return 0;
    plan->added_series += step->block->width;
    plan->added_bytes += jm_gw_part_size(step->block);
    for (size_t i = 0; i < step->block->count; i++)
        jm_gw_cells_need(&change->group->job->cells, step->block->series[i], &plan->cells);
    step->new = jm_gw_allocate(gateway, jm_gw_part_size(step->block));
    return step->new ? 0 : -ENOMEM;
}

static int plan_natives(struct jm_gateway *gateway, struct jm_gw_reader *natives, struct plan *plan,
                        struct step *step)
{
    if (step->old && step->new != step->old && !step->block)
        plan->dropped_bytes += jm_gw_natives_bytes(step->old->natives).size;
    if (!step->block)
        return 0;
    if (step->old && step->old->natives)
        plan->dropped_bytes += step->old->natives->size;
    if (natives->rest.size == 0)
        return 0;
    struct jm_gw_bytes bytes = jm_gw_take_bytes(natives);
    plan->added_bytes += bytes.size;
    return natives->failed ? -EBADMSG : jm_gw_natives_copy(gateway, bytes, &step->natives);
}

static int order_of(const struct jm_gw_part *part, const struct jm_gw_block *block)
{
    if (!part || !block)
        return part ? -1 : 1;
    if (part->block->family == block->family)
        return 0;
    return strcmp(part->block->family->name, block->family->name);
}

static int make_plan(struct jm_gateway *gateway, const struct jm_gw_change *change,
                     struct plan *plan)
{
    const struct jm_gw_group *group = change->group;
    size_t blocks = change->shape ? change->shape->block_count : 0;
    plan->steps =
        jm_gw_room(&gateway->scratch.steps, group->part_count + blocks, sizeof(struct step));
    if (!plan->steps)
        return -ENOMEM;
    struct jm_gw_reader natives = {.rest = change->natives};
    for (size_t i = 0, j = 0; i < group->part_count || j < blocks;) {
        struct jm_gw_part *part = i < group->part_count ? group->parts[i] : NULL;
        struct jm_gw_block *block = j < blocks ? &change->shape->blocks[j] : NULL;
        int order = order_of(part, block);
        struct step *step = &plan->steps[plan->step_count++];
        *step = (struct step){.old = order <= 0 ? part : NULL, .block = order >= 0 ? block : NULL};
        i += order <= 0;
        j += order >= 0;
        int rc = plan_step(gateway, change, plan, step);
        if (rc < 0 || (rc = plan_natives(gateway, &natives, plan, step)) < 0)
            return rc;
        plan->part_count += step->new != NULL;
    }
    if (plan->part_count != group->part_count &&
        !(plan->parts = calloc(plan->part_count + 1, sizeof(void *))))
        return -ENOMEM;
    return 0;
}

static void abandon(struct jm_gateway *gateway, struct jm_gw_change *change, struct plan *plan)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        struct step *step = &plan->steps[i];
        jm_gw_natives_free(gateway, step->natives);
        if (step->block && step->new != step->old)
            jm_gw_free(gateway, step->new, jm_gw_part_size(step->block));
    }
    free(plan->parts);
    if (plan->adds_group) {
        jm_gw_group_remove(gateway, change->group);
        change->group = NULL;
    }
}

/* A push that adds nothing passes even where a limit has been lowered. */
static int check_limits(const struct jm_gateway *gateway, const struct jm_gw_change *change,
                        const struct plan *plan, struct jm_error *err)
{
    const struct jm_gateway_limits *limits = &gateway->limits;
    const struct jm_gw_job *job = change->group->job;
    if (plan->added_series > plan->dropped_series) {
        size_t more = plan->added_series - plan->dropped_series;
        if (job->series + more > limits->series_per_job)
            return jm_fail(err, -EDQUOT, "the job would have %zu series; max-series-per-job is %zu",
                           job->series + more, limits->series_per_job);
        if (gateway->size.series + more > limits->series)
            return jm_fail(err, -EDQUOT, "there would be %zu pushed series; max-series is %zu",
                           gateway->size.series + more, limits->series);
    }
    if (plan->adds_group && job->group_count > limits->series_per_job)
        return jm_fail(err, -EDQUOT, "the job would have more groups than max-series-per-job, %zu",
                       limits->series_per_job);
    if (plan->cells.count > 0 &&
        (job->cells.count + plan->cells.count - 1) / CELLS_PER_SERIES >= limits->series_per_job)
        return jm_fail(err, -EDQUOT,
                       "the job's sum, which keeps the series that its groups have dropped, would "
                       "pass %d times max-series-per-job, %zu",
                       CELLS_PER_SERIES, limits->series_per_job);
    bool grows = plan->adds_group || plan->cells.count > 0 ||
                 plan->added_bytes > plan->dropped_bytes ||
                 (change->shape && !change->shape->stored);
    size_t bytes = gateway->size.bytes + plan->cells.words * sizeof(uint64_t) - plan->dropped_bytes;
    if (grows && bytes > limits->bytes)
        return jm_fail(err, -EDQUOT, "pushes would take %zu bytes; max-push-memory is %zu", bytes,
                       limits->bytes);
    return 0;
}

static void take_step(struct jm_gateway *gateway, const struct jm_gw_change *change,
                      const struct step *step, const double *values)
{
    struct jm_gw_cells *cells = &change->group->job->cells;
    struct jm_gw_part *part = step->new;
    if (part != step->old) {
        if (part)
            jm_gw_part_attach(gateway, change->group, part, step->block, step->old);
        if (part && step->block->help)
            jm_gw_family_set_help(gateway, step->block->family, step->block->help);
        jm_gw_hand_over(cells, step->old, part);
        if (step->old)
            jm_gw_part_free(gateway, step->old);
    }
    if (!part || !step->block)
        return;
    jm_gw_update(cells, part, values, change->verb != JM_PUSH_MERGE);
    part->time = change->time;
    if (part->natives)
        jm_gw_natives_free(gateway, part->natives);
    part->natives = step->natives;
    if (part->form != change->form) {
        jm_gw_form_release(gateway, part->form);
        part->form = jm_gw_form_share(change->form);
    }
}

static void commit(struct jm_gateway *gateway, const struct jm_gw_change *change,
                   const struct plan *plan)
{
    struct jm_gw_group *group = change->group;
    if (plan->parts) {
        free(group->parts);
        group->parts = plan->parts;
    }
    group->part_count = 0;
    const double *values = change->values;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        take_step(gateway, change, step, values);
        if (step->block)
            values += step->block->width;
        if (step->new)
            group->parts[group->part_count++] = step->new;
    }
    group->push_time = change->time;
    jm_gw_group_touch(gateway, group, change->time);
    struct jm_gw_job *job = group->job;
    if (!job->started)
        job->shown.start_time = change->time;
    if (!job->started || change->time > job->shown.last_time)
        job->shown.last_time = change->time;
    job->started = true;
    if (gateway->hooks.changed)
        gateway->hooks.changed(gateway->hooks.context, &job->shown);
}

static int prepare(struct jm_gateway *gateway, struct jm_gw_change *change, struct plan *plan,
                   enum jm_gw_record kind, struct jm_error *err)
{
    int rc = 0;
    if (!change->group) {
        rc = jm_gw_group_add(gateway, change->key, change->launch, &change->group);
        plan->adds_group = rc == 0;
    }
    if (rc == 0 && kind == JM_GW_PUSH)
        rc = make_plan(gateway, change, plan);
    if (rc == 0 && !change->replayed)
        rc = check_limits(gateway, change, plan, err);
    if (rc == 0)
        rc = jm_gw_cells_reserve(&change->group->job->cells, plan->cells);
    if (rc == 0 && !change->replayed)
        rc = jm_gw_log_change(gateway, kind, change, err);
    if (rc != 0)
        abandon(gateway, change, plan);
    return rc;
}

int jm_gw_change_apply(struct jm_gateway *gateway, struct jm_gw_change *change,
                       struct jm_error *err)
{
    struct plan plan = {0};
    int rc = prepare(gateway, change, &plan, JM_GW_PUSH, err);
    if (rc == 0)
        commit(gateway, change, &plan);
    return rc;
}

int jm_gw_change_fail(struct jm_gateway *gateway, struct jm_gw_change *change)
{
    int rc = prepare(gateway, change, &(struct plan){0}, JM_GW_FAILURE, NULL);
    if (rc == 0) {
        change->group->failure_time = change->time;
        jm_gw_group_touch(gateway, change->group, change->time);
    }
    return rc;
}

void jm_gw_change_release(struct jm_gateway *gateway, struct jm_gw_change *change)
{
    jm_gw_form_release(gateway, change->form);
    jm_gw_shape_release(gateway, change->shape);
    change->form = NULL;
    change->shape = NULL;
}

int jm_gw_refuse(const struct jm_gw_change *change, size_t series, struct jm_error *err,
                 const char *format, ...)
{
    char reason[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    struct jm_buffer message = {0};
    if (change->place)
        jm_buffer_printf(&message, "%s %u: ", change->place, change->lines[series]);
    jm_add_printable(&message, reason);
    jm_error_set(err, "%s", jm_buffer_text(&message));
    jm_buffer_free(&message);
    return -EBADMSG;
}
