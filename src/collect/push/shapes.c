#include "collect/push/shapes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"

void jm_gw_put_block_head(struct jm_buffer *out, const char *name, const char *help,
                          enum jm_metric_type type, size_t series_count)
{
    jm_gw_put_text(out, name);
    jm_gw_put_text(out, help);
    jm_gw_put_count(out, type);
    jm_gw_put_count(out, series_count);
}

static void put_definition(struct jm_buffer *out, const struct jm_gw_shape *shape)
{
    for (size_t i = 0; i < shape->block_count; i++) {
        const struct jm_gw_block *block = &shape->blocks[i];
        jm_gw_put_block_head(out, block->family->name, block->help ? block->help->text : NULL,
                             block->type, block->count);
        for (size_t j = 0; j < block->count; j++)
            jm_gw_put_identity(out, jm_gw_identity_of(block->series[j]));
    }
}

static void release_block(struct jm_gateway *gateway, struct jm_gw_block *block)
{
    for (size_t i = 0; i < block->count; i++)
        jm_gw_series_release(gateway, block->series[i]);
    jm_gw_text_release(gateway, block->help);
    jm_gw_family_release(gateway, block->family);
    free(block->series);
}

/* `block` is to be released in any case. */
static int take_block(struct jm_gateway *gateway, struct jm_gw_reader *in, const char *previous,
                      struct jm_gw_block *block)
{
    const char *name = jm_gw_take_text(in), *help = jm_gw_take_text(in);
    block->type = (enum jm_metric_type)jm_gw_take_count(in, JM_METRIC_GAUGE_HISTOGRAM);
    size_t count = jm_gw_take_count(in, in->rest.size);
    if (!name || count == 0 || !jm_is_metric_name(name) || strcmp(previous, name) >= 0)
        return -EBADMSG;
    if (!(block->family = jm_gw_family_get(gateway, name)) ||
        (help && !(block->help = jm_gw_text_get(gateway, help))) ||
        !(block->series = calloc(count, sizeof(void *))))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct jm_gw_series *series;
        int rc = jm_gw_take_series(gateway, in, block->family, block->type, &series);
        if (rc < 0)
            return rc;
        block->series[block->count++] = series;
        if (i > 0 && jm_gw_compare(jm_gw_labels(block->series[i - 1]), jm_gw_labels(series)) >= 0)
            return -EBADMSG;
        block->width += (uint32_t)jm_gw_width(series);
        block->basis_width += (uint32_t)jm_gw_basis_width(series);
    }
    return 0;
}

static void free_shape(struct jm_gateway *gateway, struct jm_gw_shape *shape)
{
    for (size_t i = 0; i < shape->block_count; i++)
        release_block(gateway, &shape->blocks[i]);
    jm_gw_free(gateway, shape, shape->bytes);
}

static size_t size_with(size_t block_count)
{
    return sizeof(struct jm_gw_shape) + block_count * sizeof(struct jm_gw_block);
}

static int take_blocks(struct jm_gateway *gateway, struct jm_gw_reader *in,
                       struct jm_gw_shape **shape)
{
    for (size_t count = 0; in->rest.size > 0; count++) {
        if ((count & (count - 1)) == 0) {
            struct jm_gw_shape *larger = realloc(*shape, size_with(count ? 2 * count : 1));
            if (!larger)
                return -ENOMEM;
            *shape = larger;
        }
        struct jm_gw_block *block = &(*shape)->blocks[(*shape)->block_count++];
        *block = (struct jm_gw_block){0};
        int rc = take_block(gateway, in, count ? block[-1].family->name : "", block);
        if (rc < 0)
            return rc;
    }
    struct jm_gw_shape *fitted = realloc(*shape, size_with((*shape)->block_count));
    if (fitted)
        *shape = fitted;
    return 0;
}

static int build(struct jm_gateway *gateway, struct jm_gw_bytes definition, uint64_t id,
                 struct jm_gw_shape **out)
{
    if (definition.size > INT32_MAX)
        return -EBADMSG;
    struct jm_gw_shape *shape = calloc(1, sizeof *shape);
    if (!shape)
        return -ENOMEM;
    int rc = take_blocks(gateway, &(struct jm_gw_reader){.rest = definition}, &shape);
    if (rc < 0) {
        free_shape(gateway, shape);
        return rc;
    }
    for (size_t i = 0; i < shape->block_count; i++) {
        shape->blocks[i].shape = shape;
        shape->width += shape->blocks[i].width;
        shape->series_count += shape->blocks[i].count;
    }
    shape->id = id;
    shape->node.refs = 1;
    shape->bytes = size_with(shape->block_count) + shape->series_count * sizeof(void *);
    gateway->size.bytes += shape->bytes;
    jm_gw_table_add(&gateway->shapes, &shape->node, (uint32_t)id);
    *out = shape;
    return 0;
}

static struct jm_gw_shape *find(const struct jm_gateway *gateway, uint64_t id)
{
    struct jm_gw_shape *shape = NULL;
    while ((shape = jm_gw_table_match(&gateway->shapes, (uint32_t)id, shape)))
        if (shape->id == id)
            break;
    return shape;
}

int jm_gw_shape_get(struct jm_gateway *gateway, const struct jm_buffer *definition,
                    struct jm_gw_shape **out)
{
    *out = NULL;
    if (definition->failed || definition->size == 0)
        return jm_buffer_status(definition);
    /* The id is the definition's hash, or the next odd number that no other shape has. */
    uint64_t id = jm_hash(definition->data, definition->size, 0) | 1;
    for (struct jm_gw_shape *shape; (shape = find(gateway, id)); id += 2) {
        struct jm_buffer *known = &gateway->scratch.record;
        jm_buffer_truncate(known, 0);
        put_definition(known, shape);
        if (known->failed)
            return -ENOMEM;
        if (jm_gw_compare(jm_gw_bytes_of(known), jm_gw_bytes_of(definition)) == 0) {
            shape->node.refs++;
            *out = shape;
            return 0;
        }
    }
    return build(gateway, jm_gw_bytes_of(definition), id, out);
}

void jm_gw_shape_release(struct jm_gateway *gateway, struct jm_gw_shape *shape)
{
    if (!shape || --shape->node.refs > 0)
        return;
    jm_gw_table_remove(&gateway->shapes, &shape->node);
    free_shape(gateway, shape);
}

void jm_gw_put_shape(struct jm_buffer *out, const struct jm_gw_shape *shape, bool define)
{
    struct jm_buffer definition = {0};
    if (shape && define)
        put_definition(&definition, shape);
    jm_gw_put_word(out, shape ? shape->id : 0);
    jm_gw_put_bytes(out, jm_gw_bytes_of(&definition));
    out->failed |= definition.failed;
    jm_buffer_free(&definition);
}

int jm_gw_take_shape(struct jm_gateway *gateway, struct jm_gw_reader *in, struct jm_gw_shape **out)
{
    *out = NULL;
    uint64_t id = jm_gw_take_word(in);
    struct jm_gw_bytes definition = jm_gw_take_bytes(in);
    if (in->failed || id == 0)
        return in->failed || definition.size ? -EBADMSG : 0;
    struct jm_gw_shape *shape = find(gateway, id);
    if (!shape)
        return definition.size ? build(gateway, definition, id, out) : -EBADMSG;
    shape->node.refs++;
    *out = shape;
    return 0;
}

static int compare_name(const void *name, const void *block)
{
    return strcmp(name, ((const struct jm_gw_block *)block)->family->name);
}

const struct jm_gw_block *jm_gw_shape_block(const struct jm_gw_shape *shape, const char *name)
{
    return bsearch(name, shape->blocks, shape->block_count, sizeof *shape->blocks, compare_name);
}

static int compare_labels(const void *labels, const void *series)
{
    return jm_gw_compare(*(const struct jm_gw_bytes *)labels,
                         jm_gw_labels(*(struct jm_gw_series *const *)series));
}

bool jm_gw_block_has(const struct jm_gw_block *block, struct jm_gw_bytes labels)
{
    return bsearch(&labels, block->series, block->count, sizeof(void *), compare_labels) != NULL;
}
