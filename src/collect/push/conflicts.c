#include "collect/push/conflicts.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "collect/push/groups.h"
#include "collect/push/shapes.h"

/* Whether any of its parts will outlast the change. */
static bool survives(const struct jm_gw_change *change, const struct jm_gw_family *family)
{
    const struct jm_gw_part *only = family ? family->parts.first : NULL;
    if (!only || only->next || only->group != change->group || change->verb == JM_PUSH_MERGE)
        return only != NULL;
    return change->verb != JM_PUSH_REPLACE_GROUP && !jm_gw_shape_block(change->shape, family->name);
}

/* A family that has one of the block's sample names for its own; or NULL. */
static const struct jm_gw_family *named_as_sample(const struct jm_gateway *gateway,
                                                  const struct jm_gw_change *change,
                                                  const struct jm_gw_block *block)
{
    char name[JM_NAME_BYTES_MAX + 16];
    for (const char *const *suffix = jm_metric_suffixes(block->type); *suffix; suffix++) {
        snprintf(name, sizeof name, "%s%s", block->family->name, *suffix);
        const struct jm_gw_family *other = jm_gw_family_find(gateway, name);
        if (survives(change, other))
            return other;
    }
    return NULL;
}

/* A family that has the block's name for one of its samples; or NULL. */
static const struct jm_gw_family *having_sample(const struct jm_gateway *gateway,
                                                const struct jm_gw_change *change,
                                                const struct jm_gw_block *block)
{
    char base[JM_NAME_BYTES_MAX + 1];
    const char *name = block->family->name, *ending = strrchr(name, '_');
    if (!ending || (size_t)(ending - name) >= sizeof base)
        return NULL;
    jm_copy_text(base, (size_t)(ending - name) + 1, name);
    const struct jm_gw_family *other = jm_gw_family_find(gateway, base);
    if (!survives(change, other))
        return NULL;
    for (const char *const *suffix = jm_metric_suffixes(other->shown.type); *suffix; suffix++)
        if (strcmp(*suffix, ending) == 0)
            return other;
    return NULL;
}

static int check_type(const struct jm_gateway *gateway, const struct jm_gw_change *change,
                      const struct jm_gw_block *block, size_t series, struct jm_error *err)
{
    const struct jm_gw_family *family = block->family;
    if (family->parts.first && family->shown.type == block->type)
        return 0;
    if (survives(change, family))
        return jm_gw_refuse(change, series, err, "%.200s has the type %s, but was pushed as %s",
                            family->name, jm_metric_type_name(block->type),
                            jm_metric_type_name(family->shown.type));
    const struct jm_gw_family *other = named_as_sample(gateway, change, block);
    if (!other && !(other = having_sample(gateway, change, block)))
        return 0;
    return jm_gw_refuse(change, series, err, "the %s %.200s collides with the pushed %s %.200s",
                        jm_metric_type_name(block->type), family->name,
                        jm_metric_type_name(other->shown.type), other->name);
}

/* The group whose key has those names and agrees with the labels, or NULL. `others` gets the rest
 * of the labels, in scratch memory. */
static const struct jm_gw_group *group_within(struct jm_gateway *gateway, const char *names,
                                              const struct jm_label *labels, size_t count,
                                              struct jm_gw_bytes *others)
{
    struct jm_buffer *key = &gateway->scratch.record, *rest = &gateway->scratch.labels;
    jm_buffer_truncate(key, 0);
    jm_buffer_truncate(rest, 0);
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(labels[i].name);
        if (strncmp(names, labels[i].name, size) == 0 && names[size] == ',') {
            jm_gw_pack_label(key, labels[i]);
            names += size + 1;
        } else if (*labels[i].value || strcmp(labels[i].name, "instance") != 0) {
            jm_gw_pack_label(rest, labels[i]);
        }
    }
    *others = jm_gw_bytes_of(rest);
    return *names ? NULL : jm_gw_group_find(gateway, jm_gw_bytes_of(key));
}

/* Groups whose keys have the same names differ in a value, and so do their series. Of those with
 * other names, only the one whose key is among a series' labels can have it too. */
struct rivals {
    struct jm_gateway *gateway;
    struct jm_gw_bytes key;
    const struct jm_gw_job *job; /* NULL if there are none. */
    const char *own_names;
};

static int find_rivals(struct jm_gateway *gateway, struct jm_gw_bytes key, struct rivals *out)
{
    const char *id = jm_gw_label_value(key, "job"), *names = jm_gw_key_names(gateway, key);
    if (!names)
        return -ENOMEM;
    const struct jm_gw_job *job = id ? jm_gw_job_find(gateway, id) : NULL;
    if (job && job->schema_count == 1 && strcmp(job->schemas->names->text, names) == 0)
        job = NULL;
    *out = (struct rivals){gateway, key, job, names};
    return 0;
}

/* With no `name`, the series is a time gauge, which every group has. */
static bool rival_has(const struct rivals *rivals, const char *name, struct jm_gw_bytes own)
{
    struct jm_label labels[JM_GW_SHOWN_LABELS_MAX];
    size_t count = jm_gw_shown_labels(rivals->key, own, labels);
    for (size_t i = 0; i < rivals->job->schema_count; i++) {
        const char *names = rivals->job->schemas[i].names->text;
        if (strcmp(names, rivals->own_names) == 0)
            continue;
        struct jm_gw_bytes rest;
        const struct jm_gw_group *group =
            group_within(rivals->gateway, names, labels, count, &rest);
        const struct jm_gw_part *part = name ? jm_gw_group_part(group, name) : NULL;
        if (name ? part && jm_gw_block_has(part->block, rest) : group && rest.size == 0)
            return true;
    }
    return false;
}

int jm_gw_check_key(struct jm_gateway *gateway, struct jm_gw_bytes key, struct jm_error *err)
{
    const char *id = jm_gw_are_labels(key) ? jm_gw_label_value(key, "job") : NULL;
    if (!id || !*id)
        return jm_fail(err, -EBADMSG, "a group needs a job, valid label names and UTF-8 values");
    struct rivals rivals;
    int rc = find_rivals(gateway, key, &rivals);
    if (rc == 0 && rivals.job && rival_has(&rivals, NULL, (struct jm_gw_bytes){"", 0}))
        return jm_fail(err, -EBADMSG, "another group differs from this only by an empty instance");
    return rc;
}

static int check_series(const struct rivals *rivals, const struct jm_gw_change *change,
                        const struct jm_gw_block *block, size_t first, struct jm_error *err)
{
    for (size_t i = 0; rivals->job && i < block->count; i++)
        if (rival_has(rivals, block->family->name, jm_gw_labels(block->series[i])))
            return jm_gw_refuse(change, first + i, err,
                                "another group has pushed %.200s with the same labels",
                                block->family->name);
    return 0;
}

static bool is_held(const struct jm_gw_group *group, const struct jm_gw_block *block, size_t index)
{
    if (group && index < group->part_count && group->parts[index]->block == block)
        return true;
    const struct jm_gw_part *part = jm_gw_group_part(group, block->family->name);
    return part && part->block == block;
}

int jm_gw_check_conflicts(struct jm_gateway *gateway, const struct jm_gw_change *change,
                          struct jm_error *err)
{
    struct rivals rivals = {0};
    int rc = 0;
    for (size_t i = 0, first = 0; rc == 0 && change->shape && i < change->shape->block_count;
         first += change->shape->blocks[i++].count) {
        const struct jm_gw_block *block = &change->shape->blocks[i];
        if (is_held(change->group, block, i))
            continue;
        if (!rivals.own_names)
            rc = find_rivals(gateway, change->key, &rivals);
        if (rc == 0 && (rc = check_type(gateway, change, block, first, err)) == 0)
            rc = check_series(&rivals, change, block, first, err);
    }
    return rc;
}
