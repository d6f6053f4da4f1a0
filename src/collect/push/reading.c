/* The groups as they are shown. */
#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "collect/push/groups.h"
#include "collect/push/lines.h"

static const struct jm_pushed_family time_gauges[] = {
    {JM_GW_FAILURE_TIME, "Last Unix time when changing this group in the Pushgateway failed.",
     JM_METRIC_GAUGE},
    {JM_GW_PUSH_TIME, "Last Unix time when changing this group in the Pushgateway succeeded.",
     JM_METRIC_GAUGE},
};

static const struct jm_gw_bytes no_labels = {"", 0};

/* NULL for a time gauge. */
static const struct jm_gw_family *family_of(const struct jm_pushed_family *shown)
{
    if (shown == &time_gauges[0] || shown == &time_gauges[1])
        return NULL;
    return (const struct jm_gw_family *)((const char *)shown -
                                         offsetof(struct jm_gw_family, shown));
}

static double time_of(const struct jm_gw_group *group, const struct jm_pushed_family *gauge)
{
    return gauge == &time_gauges[0] ? group->failure_time : group->push_time;
}

/* The one after `group`, or with NULL the first. */
static const struct jm_gw_group *next_group(const struct jm_gateway *gateway,
                                            const struct jm_gw_group *group)
{
    if (group && group->next)
        return group->next;
    const struct jm_gw_job *job = group ? group->job->next : gateway->running.first;
    while (job && !job->groups.first)
        job = job->next;
    return job ? job->groups.first : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct jm_pushed_family *const *)a)->name,
                  (*(const struct jm_pushed_family *const *)b)->name);
}

int jm_gateway_families(struct jm_gateway *gateway, const struct jm_pushed_family *const **out,
                        size_t *count)
{
    const struct jm_pushed_family **list = (const struct jm_pushed_family **)jm_gw_room(
        &gateway->scratch.listing, gateway->families.count + JM_COUNT(time_gauges), sizeof(void *));
    *out = list;
    *count = 0;
    if (!list)
        return -ENOMEM;
    for (size_t i = 0; gateway->size.groups > 0 && i < JM_COUNT(time_gauges); i++)
        list[(*count)++] = &time_gauges[i];
    struct jm_gw_family *family = NULL;
    while ((family = jm_gw_table_next(&gateway->families, family))) {
        const struct jm_gw_part *part = family->parts.first;
        if (part)
            list[(*count)++] = &family->shown;
        while (family->help && part && !part->block->help)
            part = part->next;
        family->shown.help = part && part->block->help ? part->block->help->text : NULL;
    }
    qsort(list, *count, sizeof(void *), compare_names);
    return 0;
}

/* A series as a metric, which points into this. */
struct view {
    struct jm_metric metric;
    struct jm_label labels[JM_GW_SHOWN_LABELS_MAX];
    struct jm_buffer points;
};

static void view_value(struct view *view, const struct jm_gw_group *group, struct jm_gw_bytes own,
                       double value)
{
    view->metric = (struct jm_metric){
        .labels = view->labels,
        .label_count = jm_gw_shown_labels(jm_gw_key(group), own, view->labels),
        .value.value = value,
    };
}

static int view_points(struct view *view, const struct jm_gw_series *series, const double *values)
{
    struct jm_metric *metric = &view->metric;
    metric->value.value = 0;
    metric->has_sum = series->flags & JM_GW_HAS_SUM;
    metric->has_count = series->flags & JM_GW_HAS_COUNT;
    metric->sum.value = values[JM_GW_SUM];
    metric->count.value = values[JM_GW_COUNT];
    metric->point_count = series->point_count;
    if (!(metric->points = jm_gw_room(&view->points, series->point_count, sizeof *metric->points)))
        return -ENOMEM;
    for (size_t i = 0; i < series->point_count; i++)
        metric->points[i] =
            (struct jm_point){jm_gw_bounds(series)[i], {.value = values[JM_GW_POINTS + i]}};
    return 0;
}

typedef int visit_metric(void *context, const struct jm_metric *metric);

static int visit_part(const struct jm_gw_part *part, struct view *view, visit_metric *visit,
                      void *context)
{
    struct jm_gw_reader natives = {.rest = jm_gw_natives_bytes(part->natives)};
    int rc = 0;
    for (struct jm_gw_cursor at = jm_gw_cursor_at(part); rc >= 0 && at.series != at.end;
         jm_gw_advance(&at)) {
        view_value(view, part->group, jm_gw_labels(*at.series), *at.values);
        if (jm_gw_has_points(part->block->type) && view_points(view, *at.series, at.values) < 0)
            return -ENOMEM;
        struct jm_gw_bytes native = jm_gw_take_bytes(&natives);
        view->metric.native = native.size ? native.at : NULL;
        view->metric.native_size = native.size;
        rc = visit(context, &view->metric);
    }
    return rc;
}

int jm_gateway_each_metric(const struct jm_gateway *gateway, const struct jm_pushed_family *shown,
                           visit_metric *visit, void *context)
{
    const struct jm_gw_family *family = family_of(shown);
    struct view view = {0};
    int rc = 0;
    for (const struct jm_gw_part *part = family ? family->parts.first : NULL; rc >= 0 && part;
         part = part->next)
        rc = visit_part(part, &view, visit, context);
    const struct jm_gw_group *group = NULL;
    while (!family && rc >= 0 && (group = next_group(gateway, group))) {
        view_value(&view, group, no_labels, time_of(group, shown));
        rc = visit(context, &view.metric);
    }
    jm_buffer_free(&view.points);
    return rc < 0 ? rc : 0;
}

struct lines {
    const struct jm_pushed_family *family;
    struct jm_buffer *out;
};

static int add_lines(void *context, const struct jm_metric *metric)
{
    const struct lines *lines = context;
    jm_metric_write_lines(lines->family->name, lines->family->type, metric, lines->out);
    return 0;
}

void jm_gateway_write_lines(const struct jm_gateway *gateway, const struct jm_pushed_family *shown,
                            struct jm_buffer *out)
{
    bool has_points = jm_gw_has_points(shown->type);
    const struct jm_gw_family *family = family_of(shown);
    if (family && !has_points) {
        for (const struct jm_gw_part *part = family->parts.first; part; part = part->next)
            jm_gw_write_part(part, out);
    } else if (jm_gateway_each_metric(gateway, shown, add_lines, &(struct lines){shown, out}) < 0) {
        out->failed = true;
    }
}

/* Copies of one family's metrics. */
struct copies {
    struct jm_metric *metrics;
    size_t count;
};

static int copy_metric(void *context, const struct jm_metric *metric)
{
    struct copies *copies = context;
    size_t points_size = metric->point_count * sizeof *metric->points;
    size_t labels_size = metric->label_count * sizeof *metric->labels;
    struct jm_metric *copy = JM_ARRAY_PUSH(copies->metrics, copies->count);
    char *memory = copy ? malloc(points_size + labels_size) : NULL;
    if (!memory)
        return -ENOMEM;
    *copy = *metric;
    copy->points = (struct jm_point *)memory;
    copy->labels = memcpy(memory + points_size, metric->labels, labels_size);
    for (size_t i = 0; i < metric->point_count; i++)
        copy->points[i] = metric->points[i];
    return 0;
}

static int show_part(const struct jm_gw_part *part, struct view *view,
                     struct jm_group_visitor visitor)
{
    const struct jm_gw_block *block = part->block;
    struct copies copies = {0};
    int rc = visit_part(part, view, copy_metric, &copies);
    struct jm_family family = {block->family->name, block->help ? block->help->text : NULL,
                               block->type,         copies.metrics,
                               copies.count,        0};
    if (rc == 0)
        visitor.family(visitor.context, &family, part->time);
    for (size_t i = 0; i < copies.count; i++)
        free(copies.metrics[i].points);
    free(copies.metrics);
    return rc;
}

static int show_group(const struct jm_gw_group *group, struct view *view,
                      struct jm_group_visitor visitor)
{
    size_t count = 0;
    for (struct jm_gw_bytes key = jm_gw_key(group); jm_gw_next_label(&key, &view->labels[count]);)
        count++;
    visitor.group(visitor.context, view->labels, count, group->failure_time <= group->push_time);
    for (size_t i = 0; i < group->part_count; i++)
        if (show_part(group->parts[i], view, visitor) < 0)
            return -ENOMEM;
    for (size_t i = 0; i < JM_COUNT(time_gauges); i++) {
        const struct jm_pushed_family *gauge = &time_gauges[i];
        double time = time_of(group, gauge);
        view_value(view, group, no_labels, time);
        struct jm_family family = {gauge->name, gauge->help, gauge->type, &view->metric, 1, 0};
        /* A gauge that says "never" is as recent as the other. */
        visitor.family(visitor.context, &family,
                       time != 0 ? time : group->push_time + group->failure_time);
    }
    return 0;
}

int jm_gateway_each_group(const struct jm_gateway *gateway, struct jm_group_visitor visitor)
{
    struct view view = {0};
    int rc = 0;
    for (const struct jm_gw_group *group = NULL; rc == 0 && (group = next_group(gateway, group));)
        rc = show_group(group, &view, visitor);
    jm_buffer_free(&view.points);
    return rc;
}
