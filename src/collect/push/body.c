#include "collect/push/body.h"

#include <errno.h>
#include <stdlib.h>

#include "collect/push/shapes.h"

static bool key_has(const struct jm_push *push, const char *name)
{
    for (size_t i = 0; i < push->key_count; i++)
        if (push->key[i].name[0] == name[0] && strcmp(push->key[i].name, name) == 0)
            return true;
    return false;
}

/* Leaves only the labels that the group will not give it. */
static int trim_metric(const struct jm_push *push, const char *place, const char *name,
                       struct jm_metric *metric, struct jm_error *err)
{
    if (metric->has_timestamp)
        return jm_fail(err, -EBADMSG, "%s %zu: pushed metrics must not have timestamps; %.200s has",
                       place, metric->line, name);
    size_t kept = 0;
    for (size_t i = 0; i < metric->label_count; i++) {
        struct jm_label label = metric->labels[i];
        if (label.name[0] == '_' && label.name[1] == '_')
            return jm_fail(err, -EBADMSG, "%s %zu: the label name %.200s is reserved", place,
                           metric->line, label.name);
        if (!key_has(push, label.name) && (*label.value || strcmp(label.name, "instance") != 0))
            metric->labels[kept++] = label;
    }
    metric->label_count = kept;
    return 0;
}

/* In the order of their packed labels. */
static int compare_metrics(const void *left, const void *right)
{
    const struct jm_metric *a = left, *b = right;
    for (size_t i = 0; i < a->label_count && i < b->label_count; i++) {
        int order = strcmp(a->labels[i].name, b->labels[i].name);
        if (order || (order = strcmp(a->labels[i].value, b->labels[i].value)))
            return order;
    }
    return (a->label_count > b->label_count) - (a->label_count < b->label_count);
}

/* The first that is not above the one before it, or NULL. */
static const struct jm_metric *out_of_order(const struct jm_family *family)
{
    for (size_t i = 1; i < family->metric_count; i++)
        if (compare_metrics(&family->metrics[i - 1], &family->metrics[i]) >= 0)
            return &family->metrics[i];
    return NULL;
}

static int tidy_family(const struct jm_push *push, const char *place, struct jm_family *family,
                       struct jm_error *err)
{
    const char *bound = jm_bound_label(family->type);
    if (bound && key_has(push, bound))
        return jm_fail(err, -EBADMSG, "%s %zu: the %s %.200s cannot be grouped by the label %s",
                       place, family->line, jm_metric_type_name(family->type), family->name, bound);
    for (size_t i = 0; i < family->metric_count; i++) {
        int rc = trim_metric(push, place, family->name, &family->metrics[i], err);
        if (rc < 0)
            return rc;
    }
    if (!out_of_order(family))
        return 0;
    qsort(family->metrics, family->metric_count, sizeof *family->metrics, compare_metrics);
    const struct jm_metric *twin = out_of_order(family);
    if (!twin)
        return 0;
    size_t a = twin[-1].line, b = twin->line;
    return jm_fail(err, -EBADMSG, "%s %zu: with the group's labels, %.200s repeats that of %s %zu",
                   place, a > b ? a : b, family->name, place, a > b ? b : a);
}

static void add_sample(struct jm_gw_scratch *scratch, struct jm_sample sample, bool present)
{
    double value = present ? sample.value : 0;
    uint32_t offset = present && sample.size ? sample.offset : 0;
    jm_buffer_append(&scratch->values, &value, sizeof value);
    jm_buffer_append(&scratch->places, &offset, sizeof offset);
}

static void add_metric(struct jm_gw_scratch *scratch, enum jm_metric_type type,
                       const struct jm_metric *metric)
{
    struct jm_gw_identity identity = {.type = type};
    jm_buffer_truncate(&scratch->labels, 0);
    jm_buffer_truncate(&scratch->bounds, 0);
    for (size_t i = 0; i < metric->label_count; i++)
        jm_gw_pack_label(&scratch->labels, metric->labels[i]);
    if (jm_gw_has_points(type)) {
        add_sample(scratch, metric->sum, metric->has_sum);
        add_sample(scratch, metric->count, metric->has_count);
        for (size_t i = 0; i < metric->point_count; i++) {
            add_sample(scratch, metric->points[i].sample, true);
            jm_buffer_append(&scratch->bounds, &metric->points[i].bound, sizeof(double));
        }
        identity.flags =
            (metric->has_sum ? JM_GW_HAS_SUM : 0) | (metric->has_count ? JM_GW_HAS_COUNT : 0);
        identity.bounds = (const double *)scratch->bounds.data;
        identity.point_count = scratch->bounds.size / sizeof(double);
    } else {
        add_sample(scratch, metric->value, true);
    }
    identity.labels = jm_gw_bytes_of(&scratch->labels);
    jm_gw_put_identity(&scratch->definition, identity);
    scratch->definition.failed |= scratch->labels.failed || scratch->bounds.failed;
    uint32_t line = (uint32_t)metric->line;
    jm_buffer_append(&scratch->lines, &line, sizeof line);
}

/* Returns whether it has any. */
static bool add_natives(struct jm_buffer *out, const struct jm_family *family)
{
    bool any = false;
    for (size_t i = 0; i < family->metric_count; i++)
        any |= family->metrics[i].native != NULL;
    struct jm_buffer all = {0};
    for (size_t i = 0; any && i < family->metric_count; i++)
        jm_gw_put_bytes(
            &all, (struct jm_gw_bytes){family->metrics[i].native, family->metrics[i].native_size});
    jm_gw_put_bytes(out, jm_gw_bytes_of(&all));
    out->failed |= all.failed;
    jm_buffer_free(&all);
    return any;
}

static int compare_families(const void *a, const void *b)
{
    return strcmp(((const struct jm_family *)a)->name, ((const struct jm_family *)b)->name);
}

int jm_gw_read_families(struct jm_gateway *gateway, const struct jm_push *push,
                        struct jm_families *families, struct jm_gw_change *change,
                        struct jm_error *err)
{
    struct jm_gw_scratch *scratch = &gateway->scratch;
    const char *place = push->format == JM_WIRE_PROTOBUF ? "family" : "line";
    for (size_t i = 0; i < families->count; i++) {
        int rc = tidy_family(push, place, &families->items[i], err);
        if (rc < 0)
            return rc;
    }
    if (families->count > 1)
        qsort(families->items, families->count, sizeof *families->items, compare_families);
    jm_buffer_truncate(&scratch->definition, 0);
    jm_buffer_truncate(&scratch->values, 0);
    jm_buffer_truncate(&scratch->places, 0);
    jm_buffer_truncate(&scratch->lines, 0);
    jm_buffer_truncate(&scratch->natives, 0);
    bool has_natives = false;
    for (size_t i = 0; i < families->count; i++) {
        const struct jm_family *family = &families->items[i];
        if (!strcmp(family->name, JM_GW_PUSH_TIME) || !strcmp(family->name, JM_GW_FAILURE_TIME))
            continue;
        jm_gw_put_block_head(&scratch->definition, family->name, family->help, family->type,
                             family->metric_count);
        for (size_t j = 0; j < family->metric_count; j++)
            add_metric(scratch, family->type, &family->metrics[j]);
        has_natives |= add_natives(&scratch->natives, family);
    }
    if (scratch->values.failed || scratch->places.failed || scratch->lines.failed ||
        scratch->natives.failed)
        return -ENOMEM;
    change->values = (const double *)scratch->values.data;
    change->lines = (const uint32_t *)scratch->lines.data;
    change->place = families->count ? place : NULL;
    if (has_natives)
        change->natives = jm_gw_bytes_of(&scratch->natives);
    return jm_gw_shape_get(gateway, &scratch->definition, &change->shape);
}
