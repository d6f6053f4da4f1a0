#include "collect/push/groups.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "collect/push/forms.h"
#include "collect/push/shapes.h"
#include "collect/push/sums.h"

struct jm_gw_job *jm_gw_job_find(const struct jm_gateway *gateway, const char *id)
{
    uint32_t hash = (uint32_t)jm_hash_text(id, gateway->seed);
    struct jm_gw_job *job = NULL;
    while ((job = jm_gw_table_match(&gateway->jobs, hash, job)))
        if (strcmp(job->id, id) == 0)
            break;
    return job;
}

struct jm_gw_job *jm_gw_job_add(struct jm_gateway *gateway, const char *id, uint64_t launch)
{
    size_t size = strlen(id) + 1;
    struct jm_gw_job *job = jm_gw_allocate(gateway, sizeof *job + size);
    if (!job)
        return NULL;
    job->shown.id = memcpy(job->id, id, size);
    job->launch = launch;
    snprintf(job->shown.launch, sizeof job->shown.launch, "%016" PRIx64, launch);
    job->oldest = INFINITY;
    jm_gw_table_add(&gateway->jobs, &job->node, (uint32_t)jm_hash_text(id, gateway->seed));
    JM_GW_APPEND(gateway->running, job);
    gateway->size.jobs++;
    return job;
}

void jm_gw_job_end(struct jm_gateway *gateway, struct jm_gw_job *job)
{
    jm_gw_table_remove(&gateway->jobs, &job->node);
    JM_GW_UNLINK(gateway->running, job);
    JM_GW_APPEND(gateway->ended, job);
    gateway->size.jobs--;
    job->ended = true;
    if (!job->started)
        jm_gw_job_free(gateway, job);
    else if (gateway->hooks.ended)
        gateway->hooks.ended(gateway->hooks.context, &job->shown);
}

void jm_gw_job_free(struct jm_gateway *gateway, struct jm_gw_job *job)
{
    JM_GW_UNLINK(gateway->ended, job);
    jm_gw_cells_free(gateway, &job->cells);
    free(job->schemas);
    jm_gw_free(gateway, job, sizeof *job + strlen(job->id) + 1);
}

const char *jm_gw_key_names(struct jm_gateway *gateway, struct jm_gw_bytes key)
{
    struct jm_buffer *names = &gateway->scratch.names;
    jm_buffer_truncate(names, 0);
    for (struct jm_label label; jm_gw_next_label(&key, &label);) {
        jm_buffer_add(names, label.name);
        jm_buffer_add_char(names, ',');
    }
    return names->failed ? NULL : jm_buffer_text(names);
}

static struct jm_gw_schema *find_schema(const struct jm_gw_job *job, const struct jm_gw_text *names)
{
    for (size_t i = 0; i < job->schema_count; i++)
        if (job->schemas[i].names == names)
            return &job->schemas[i];
    return NULL;
}

static int join_schema(struct jm_gateway *gateway, struct jm_gw_job *job, struct jm_gw_group *group)
{
    const char *names = jm_gw_key_names(gateway, jm_gw_key(group));
    if (!names || !(group->names = jm_gw_text_get(gateway, names)))
        return -ENOMEM;
    struct jm_gw_schema *schema = find_schema(job, group->names);
    if (!schema && !(schema = JM_ARRAY_PUSH(job->schemas, job->schema_count))) {
        jm_gw_text_release(gateway, group->names);
        return -ENOMEM;
    }
    schema->names = group->names;
    schema->groups++;
    return 0;
}

static void leave_schema(struct jm_gateway *gateway, struct jm_gw_group *group)
{
    struct jm_gw_job *job = group->job;
    struct jm_gw_schema *schema = find_schema(job, group->names);
    if (schema && --schema->groups == 0)
        *schema = job->schemas[--job->schema_count];
    jm_gw_text_release(gateway, group->names);
}

struct jm_gw_group *jm_gw_group_find(const struct jm_gateway *gateway, struct jm_gw_bytes key)
{
    uint32_t hash = (uint32_t)jm_hash(key.at, key.size, gateway->seed);
    struct jm_gw_group *group = NULL;
    while ((group = jm_gw_table_match(&gateway->groups, hash, group)))
        if (jm_gw_compare(jm_gw_key(group), key) == 0)
            break;
    return group;
}

int jm_gw_group_add(struct jm_gateway *gateway, struct jm_gw_bytes key, uint64_t launch,
                    struct jm_gw_group **out)
{
    const char *id = jm_gw_are_labels(key) ? jm_gw_label_value(key, "job") : NULL;
    if (!id || !*id || key.size > UINT32_MAX)
        return -EBADMSG;
    struct jm_gw_job *job = jm_gw_job_find(gateway, id);
    if (!job && !(job = jm_gw_job_add(gateway, id, launch)))
        return -ENOMEM;
    struct jm_gw_group *group = jm_gw_allocate(gateway, sizeof *group + key.size);
    if (group) {
        group->key_size = (uint32_t)key.size;
        memcpy(group->key, key.at, key.size);
    }
    if (!group || join_schema(gateway, job, group) < 0) {
        jm_gw_free(gateway, group, sizeof *group + key.size);
        if (job->group_count == 0)
            jm_gw_job_end(gateway, job);
        return -ENOMEM;
    }
    group->job = job;
    jm_gw_table_add(&gateway->groups, &group->node,
                    (uint32_t)jm_hash(key.at, key.size, gateway->seed));
    JM_GW_APPEND(job->groups, group);
    job->group_count++;
    gateway->size.groups++;
    *out = group;
    return 0;
}

bool jm_gw_group_remove(struct jm_gateway *gateway, struct jm_gw_group *group)
{
    struct jm_gw_job *job = group->job;
    for (size_t i = 0; i < group->part_count; i++) {
        jm_gw_hand_over(&job->cells, group->parts[i], NULL);
        jm_gw_part_free(gateway, group->parts[i]);
    }
    free(group->parts);
    leave_schema(gateway, group);
    jm_gw_table_remove(&gateway->groups, &group->node);
    JM_GW_UNLINK(job->groups, group);
    jm_gw_free(gateway, group, sizeof *group + group->key_size);
    gateway->size.groups--;
    if (--job->group_count > 0)
        return false;
    jm_gw_job_end(gateway, job);
    return true;
}

void jm_gw_group_touch(struct jm_gateway *gateway, struct jm_gw_group *group, double time)
{
    if (time < group->job->oldest)
        group->job->oldest = time;
    if (time < gateway->oldest)
        gateway->oldest = time;
}

static int compare_name(const void *name, const void *part)
{
    return strcmp(name, (*(struct jm_gw_part *const *)part)->block->family->name);
}

struct jm_gw_part *jm_gw_group_part(const struct jm_gw_group *group, const char *name)
{
    if (!group || group->part_count == 0)
        return NULL;
    struct jm_gw_part **found =
        bsearch(name, group->parts, group->part_count, sizeof(void *), compare_name);
    return found ? *found : NULL;
}

size_t jm_gw_part_size(const struct jm_gw_block *block)
{
    return sizeof(struct jm_gw_part) + block->count * sizeof(uint32_t) +
           ((size_t)block->width + block->basis_width) * sizeof(double);
}

void jm_gw_part_attach(struct jm_gateway *gateway, struct jm_gw_group *group,
                       struct jm_gw_part *part, struct jm_gw_block *block, struct jm_gw_part *place)
{
    struct jm_gw_family *family = block->family;
    part->block = block;
    part->group = group;
    block->shape->node.refs++;
    block->shape->stored = true;
    if (place) {
        part->previous = place->previous;
        part->next = place;
        *(place->previous ? &place->previous->next : &family->parts.first) = part;
        place->previous = part;
    } else {
        JM_GW_APPEND(family->parts, part);
    }
    family->shown.type = block->type;
    for (size_t i = 0; i < block->count; i++)
        jm_gw_part_cells(part)[i] = jm_gw_cell_get(gateway, &group->job->cells, block->series[i]);
    group->job->series += block->width;
    gateway->size.series += block->width;
}

void jm_gw_part_free(struct jm_gateway *gateway, struct jm_gw_part *part)
{
    struct jm_gw_block *block = part->block;
    JM_GW_UNLINK(block->family->parts, part);
    part->group->job->series -= block->width;
    gateway->size.series -= block->width;
    jm_gw_natives_free(gateway, part->natives);
    jm_gw_form_release(gateway, part->form);
    jm_gw_free(gateway, part, jm_gw_part_size(block));
    jm_gw_shape_release(gateway, block->shape);
}

int jm_gw_natives_copy(struct jm_gateway *gateway, struct jm_gw_bytes bytes,
                       struct jm_gw_natives **out)
{
    *out = NULL;
    if (bytes.size == 0)
        return 0;
    if (!(*out = jm_gw_allocate(gateway, sizeof **out + bytes.size)))
        return -ENOMEM;
    (*out)->size = bytes.size;
    memcpy((*out)->bytes, bytes.at, bytes.size);
    return 0;
}

void jm_gw_natives_free(struct jm_gateway *gateway, struct jm_gw_natives *natives)
{
    if (natives)
        jm_gw_free(gateway, natives, sizeof *natives + natives->size);
}

struct jm_gw_bytes jm_gw_natives_bytes(const struct jm_gw_natives *natives)
{
    return natives ? (struct jm_gw_bytes){natives->bytes, natives->size}
                   : (struct jm_gw_bytes){"", 0};
}
