#include "collect/push/names.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

void *jm_gw_allocate(struct jm_gateway *gateway, size_t size)
{
    void *memory = calloc(1, size);
    if (memory)
        gateway->size.bytes += size;
    return memory;
}

void jm_gw_free(struct jm_gateway *gateway, void *memory, size_t size)
{
    if (memory)
        gateway->size.bytes -= size;
    free(memory);
}

struct jm_gw_text *jm_gw_text_get(struct jm_gateway *gateway, const char *text)
{
    uint32_t hash = (uint32_t)jm_hash_text(text, gateway->seed);
    struct jm_gw_text *held = NULL;
    while ((held = jm_gw_table_match(&gateway->texts, hash, held)))
        if (strcmp(held->text, text) == 0)
            break;
    if (!held) {
        size_t size = strlen(text) + 1;
        if (!(held = jm_gw_allocate(gateway, sizeof *held + size)))
            return NULL;
        memcpy(held->text, text, size);
        jm_gw_table_add(&gateway->texts, &held->node, hash);
    }
    held->node.refs++;
    return held;
}

void jm_gw_text_release(struct jm_gateway *gateway, struct jm_gw_text *text)
{
    if (!text || --text->node.refs > 0)
        return;
    jm_gw_table_remove(&gateway->texts, &text->node);
    jm_gw_free(gateway, text, sizeof *text + strlen(text->text) + 1);
}

struct jm_gw_family *jm_gw_family_find(const struct jm_gateway *gateway, const char *name)
{
    uint32_t hash = (uint32_t)jm_hash_text(name, gateway->seed);
    struct jm_gw_family *family = NULL;
    while ((family = jm_gw_table_match(&gateway->families, hash, family)))
        if (strcmp(family->name, name) == 0)
            break;
    return family;
}

struct jm_gw_family *jm_gw_family_get(struct jm_gateway *gateway, const char *name)
{
    struct jm_gw_family *family = jm_gw_family_find(gateway, name);
    if (!family) {
        size_t size = strlen(name) + 1;
        if (!(family = jm_gw_allocate(gateway, sizeof *family + size)))
            return NULL;
        family->shown.name = memcpy(family->name, name, size);
        jm_gw_table_add(&gateway->families, &family->node,
                        (uint32_t)jm_hash_text(name, gateway->seed));
    }
    family->node.refs++;
    return family;
}

void jm_gw_family_release(struct jm_gateway *gateway, struct jm_gw_family *family)
{
    if (!family || --family->node.refs > 0)
        return;
    jm_gw_table_remove(&gateway->families, &family->node);
    jm_gw_text_release(gateway, family->help);
    jm_gw_free(gateway, family, sizeof *family + strlen(family->name) + 1);
}

void jm_gw_family_set_help(struct jm_gateway *gateway, struct jm_gw_family *family,
                           struct jm_gw_text *help)
{
    if (help)
        help->node.refs++;
    jm_gw_text_release(gateway, family->help);
    family->help = help;
}

struct jm_gw_identity jm_gw_identity_of(const struct jm_gw_series *series)
{
    return (struct jm_gw_identity){series->type, jm_gw_labels(series), series->flags,
                                   jm_gw_bounds(series), series->point_count};
}

void jm_gw_put_identity(struct jm_buffer *out, struct jm_gw_identity identity)
{
    jm_gw_put_bytes(out, identity.labels);
    if (!jm_gw_has_points(identity.type))
        return;
    jm_gw_put_count(out, identity.flags);
    jm_gw_put_count(out, identity.point_count);
    jm_gw_put_doubles(out, identity.bounds, identity.point_count);
}

static enum jm_gw_role role_of(const char *name, enum jm_metric_type type)
{
    if (jm_gw_has_points(type))
        return type == JM_METRIC_GAUGE_HISTOGRAM ? JM_GW_UNSUMMED : JM_GW_DISTRIBUTION;
    if (type != JM_METRIC_UNTYPED)
        return type == JM_METRIC_COUNTER ? JM_GW_COUNTER : JM_GW_GAUGE;
    bool counts =
        jm_ends_with(name, "_total") || jm_ends_with(name, "_count") || jm_ends_with(name, "_sum");
    return counts ? JM_GW_COUNTER : JM_GW_GAUGE;
}

static size_t size_of(const struct jm_gw_series *series)
{
    return sizeof *series + jm_gw_sum_count(series) * sizeof *series->totals +
           series->point_count * sizeof(double) + series->label_size;
}

static bool has_identity(const struct jm_gw_series *series, const struct jm_gw_identity *identity)
{
    size_t bounds_size = identity->point_count * sizeof(double);
    return series->type == identity->type && series->flags == identity->flags &&
           series->point_count == identity->point_count &&
           jm_gw_compare(jm_gw_labels(series), identity->labels) == 0 &&
           (!bounds_size || memcmp(jm_gw_bounds(series), identity->bounds, bounds_size) == 0);
}

static int add_series(struct jm_gateway *gateway, struct jm_gw_family *family,
                      const struct jm_gw_identity *identity, uint32_t hash,
                      struct jm_gw_series **out)
{
    if (identity->labels.size > UINT32_MAX || !jm_gw_are_labels(identity->labels))
        return -EBADMSG;
    struct jm_gw_series head = {.family = family,
                                .label_size = (uint32_t)identity->labels.size,
                                .point_count = (uint32_t)identity->point_count,
                                .type = (uint8_t)identity->type,
                                .role = (uint8_t)role_of(family->name, identity->type),
                                .flags = (uint8_t)identity->flags};
    struct jm_gw_series *series = jm_gw_allocate(gateway, size_of(&head));
    if (!series)
        return -ENOMEM;
    *series = head;
    double *bounds = jm_gw_bounds(series);
    for (size_t i = 0; i < identity->point_count; i++)
        bounds[i] = identity->bounds[i];
    memcpy(bounds + identity->point_count, identity->labels.at, identity->labels.size);
    family->node.refs++;
    jm_gw_table_add(&gateway->series, &series->node, hash);
    *out = series;
    return 0;
}

static int take_identity(struct jm_gateway *gateway, struct jm_gw_reader *in,
                         struct jm_gw_identity *identity)
{
    identity->labels = jm_gw_take_bytes(in);
    if (jm_gw_has_points(identity->type)) {
        identity->flags = (unsigned)jm_gw_take_count(in, JM_GW_HAS_SUM | JM_GW_HAS_COUNT);
        identity->point_count = jm_gw_take_count(in, in->rest.size / sizeof(double));
        double *bounds =
            jm_gw_room(&gateway->scratch.bounds, identity->point_count, sizeof *bounds);
        if (!bounds)
            return -ENOMEM;
        jm_gw_take_doubles(in, bounds, identity->point_count);
        for (size_t i = 0; i < identity->point_count; i++)
            in->failed |= isnan(bounds[i]) || (i > 0 && bounds[i] <= bounds[i - 1]);
        identity->bounds = bounds;
    }
    return in->failed ? -EBADMSG : 0;
}

int jm_gw_take_series(struct jm_gateway *gateway, struct jm_gw_reader *in,
                      struct jm_gw_family *family, enum jm_metric_type type,
                      struct jm_gw_series **out)
{
    struct jm_gw_identity identity = {.type = type};
    const char *start = in->rest.at;
    int rc = take_identity(gateway, in, &identity);
    if (rc < 0)
        return rc;
    uint32_t hash =
        (uint32_t)jm_hash(start, (size_t)(in->rest.at - start), gateway->seed + family->node.hash);
    struct jm_gw_series *series = NULL;
    while ((series = jm_gw_table_match(&gateway->series, hash, series)))
        if (series->family == family && has_identity(series, &identity))
            break;
    if (!series && (rc = add_series(gateway, family, &identity, hash, &series)) < 0)
        return rc;
    series->node.refs++;
    *out = series;
    return 0;
}

void jm_gw_series_release(struct jm_gateway *gateway, struct jm_gw_series *series)
{
    if (!series || --series->node.refs > 0)
        return;
    jm_gw_table_remove(&gateway->series, &series->node);
    jm_gw_family_release(gateway, series->family);
    jm_gw_free(gateway, series, size_of(series));
}
