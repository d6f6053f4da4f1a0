#include "formats/profile_file.h"

#include <string.h>

#include "formats/profile_records.h"

struct encoder {
    const struct jm_profile *profile;
    struct jm_buffer *out;
    uint64_t records;
};

/* `rank` is the owner of a call, else NULL. */
static void add_record(struct encoder *encoder, const struct jm_record_type *type,
                       const struct jm_rank_mpi *rank, const void *item)
{
    struct jm_buffer *out = encoder->out;
    size_t start = jm_record_begin(out, type->name), bare_size = out->size;
    if (rank)
        jm_fields_write(out, jm_profile_mpi_record->keys, rank);
    jm_fields_write(out, type->keys, item);
    jm_fields_write(out, type->values, item);
    if (type->home == JM_HOME_PROFILE && out->size == bare_size && !out->failed) {
        jm_buffer_truncate(out, start);
        return;
    }
    jm_record_end(out, start);
    encoder->records++;
}

static void add_array(struct encoder *encoder, const struct jm_record_type *type)
{
    const char *profile = (const char *)encoder->profile, *items;
    size_t count;
    memcpy(&items, profile + type->offset, sizeof items);
    memcpy(&count, profile + type->count_offset, sizeof count);
    for (size_t i = 0; i < count; i++)
        add_record(encoder, type, NULL, items + i * type->item_size);
}

/* All kinds go out together, which keeps the set's order. `types` has one for each kind. */
static void add_set(struct encoder *encoder, const struct jm_record_type *types)
{
    const struct jm_series_set *set =
        (const void *)((const char *)encoder->profile + types->offset);
    for (size_t i = 0; i < set->count; i++)
        add_record(encoder, &types[set->items[i]->kind], NULL, set->items[i]);
}

static void add_calls(struct encoder *encoder, const struct jm_record_type *type)
{
    const struct jm_tally *tally = &encoder->profile->tally;
    for (size_t i = 0; i < tally->rank_count; i++)
        for (size_t j = 0; j < tally->ranks[i].call_count; j++)
            add_record(encoder, type, &tally->ranks[i], &tally->ranks[i].calls[j]);
}

static void add_records(struct encoder *encoder, const struct jm_record_type *type)
{
    if (type->home == JM_HOME_PROFILE)
        add_record(encoder, type, NULL, encoder->profile);
    else if (type->home == JM_HOME_ARRAY)
        add_array(encoder, type);
    else if (type->home == JM_HOME_CALL)
        add_calls(encoder, type);
    else if (type->kind == JM_COUNTER)
        add_set(encoder, type);
}

static void add_frame(struct jm_buffer *out, const char *type, uint64_t records)
{
    size_t start = jm_record_begin(out, type);
    jm_fields_write(out, jm_profile_frame_fields,
                    &(struct jm_profile_frame){JM_PROFILE_VERSION, records});
    jm_record_end(out, start);
}

static void repeat(struct jm_buffer *out, size_t start, size_t size)
{
    char *room = jm_buffer_reserve(out, size);
    if (!room)
        return;
    memcpy(room, out->data + start, size);
    jm_buffer_commit(out, size);
}

void jm_profile_encode(const struct jm_profile *profile, struct jm_buffer *out)
{
    struct encoder encoder = {profile, out, 0};
    const struct jm_record_type *type = jm_profile_records;
    add_frame(out, JM_PROFILE_OPENING, 0);
    size_t head_start = out->size;
    for (; type->twice; type++)
        add_records(&encoder, type);
    size_t head_size = out->size - head_start;
    encoder.records *= 2;
    for (; type->name; type++)
        add_records(&encoder, type);
    repeat(out, head_start, head_size);
    add_frame(out, JM_PROFILE_CLOSING, encoder.records);
}
