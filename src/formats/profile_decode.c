#include "formats/profile_file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/profile_records.h"

enum {
    NAMED_STRETCHES = 4
};

/* The place in its array of the item with these keys. */
struct position {
    struct position *next;
    size_t index;
    char keys[];
};

struct decoder {
    struct jm_profile *profile;
    /* The profile's own lookups search their arrays, which would make decoding quadratic. */
    struct jm_map positions;
    struct position *position_list;
    struct jm_buffer keys;

    uint64_t version;         /* From a whole record; else 0. */
    uint64_t claimed_version; /* From a damaged one. */
    bool opened;
    bool closed;
    uint64_t records;
    uint64_t expected_records;
    size_t last_line;
    struct {
        size_t first, last;
    } stretches[NAMED_STRETCHES];
    size_t stretch_count;
    size_t last_damaged_line;
};

union item {
    struct jm_profile profile;
    struct jm_run run;
    struct jm_rank rank;
    struct jm_rank_mpi mpi;
    struct jm_casualty casualty;
    struct jm_stance stance;
    struct jm_call call;
    struct jm_param param;
    struct jm_gap gap;
    struct jm_stay stay;
    struct jm_neighbour neighbour;
    struct jm_series series;
};

/* The array's item with the keys in `decoder->keys`, which is added, all zeroes, if need be. */
static void *find_or_add(struct decoder *decoder, void *items_address, size_t *count,
                         size_t item_size, bool *added)
{
    const struct jm_buffer *keys = &decoder->keys;
    if (keys->failed)
        return NULL;
    struct position *position = jm_map_get(&decoder->positions, keys->data, keys->size);
    if ((*added = !position)) {
        if (!(position = malloc(sizeof *position + keys->size)))
            return NULL;
        position->next = decoder->position_list;
        position->index = *count;
        decoder->position_list = position;
        memcpy(position->keys, keys->data, keys->size);
        if (jm_map_put(&decoder->positions, position->keys, keys->size, position) < 0)
            return NULL;
        return jm_array_push(items_address, count, item_size);
    }
    char *items;
    memcpy(&items, items_address, sizeof items);
    return items + position->index * item_size;
}

static void *array_item(struct decoder *decoder, const struct jm_record_type *type,
                        const void *item, bool *added)
{
    char *profile = (char *)decoder->profile;
    jm_buffer_truncate(&decoder->keys, 0);
    jm_buffer_add(&decoder->keys, type->name);
    jm_fields_write(&decoder->keys, type->keys, item);
    return find_or_add(decoder, profile + type->offset, (void *)(profile + type->count_offset),
                       type->item_size, added);
}

static int find_call(struct decoder *decoder, const struct jm_record *record,
                     const struct jm_record_type *type, const struct jm_call *call, void **target)
{
    /* Should the rank's own record be lost, its times stay unknown. */
    struct jm_rank_mpi unknown = {.time = {NAN, NAN, NAN, NAN}};
    int rc = jm_fields_read(record, jm_profile_mpi_record->keys, &unknown);
    if (rc < 0 || !call->name[0])
        return -EBADMSG;
    bool added;
    struct jm_rank_mpi *rank = array_item(decoder, jm_profile_mpi_record, &unknown, &added);
    if (!rank)
        return -ENOMEM;
    if (added)
        *rank = unknown;
    jm_fields_write(&decoder->keys, type->keys, call);
    *target = find_or_add(decoder, &rank->calls, &rank->call_count, sizeof *call, &added);
    return 0;
}

/* Sets `*target` to where the item belongs, or to NULL without memory. */
static int find_target(struct decoder *decoder, const struct jm_record *record,
                       const struct jm_record_type *type, const union item *item, void **target)
{
    if (type->keys->name && type->keys->type == JM_FIELD_TEXT &&
        !*(char *const *)(const void *)((const char *)item + type->keys->offset))
        return -EBADMSG;
    bool added;
    switch (type->home) {
    case JM_HOME_PROFILE:
        *target = decoder->profile;
        return 0;
    case JM_HOME_ARRAY:
        *target = array_item(decoder, type, item, &added);
        return 0;
    case JM_HOME_SERIES:
        if (strlen(item->series.key) > JM_SERIES_KEY_MAX)
            return -EBADMSG;
        *target = jm_series_get((void *)((char *)decoder->profile + type->offset), type->kind,
                                item->series.key, item->series.help);
        return 0;
    case JM_HOME_CALL:
        return find_call(decoder, record, type, &item->call, target);
    }
    return -EBADMSG;
}

/* A record is taken whole or not at all, and replaces an earlier one with the same keys. */
static int read_item(struct decoder *decoder, const struct jm_record *record,
                     const struct jm_record_type *type)
{
    union item item;
    memset(&item, 0, sizeof item);
    void *target = NULL;
    int rc = jm_fields_read(record, type->keys, &item);
    if (rc == 0)
        rc = jm_fields_read(record, type->values, &item);
    if (rc == 0)
        rc = find_target(decoder, record, type, &item, &target);
    if (rc == 0 && !target)
        rc = -ENOMEM;
    if (rc == 0) {
        jm_fields_swap(type->values, target, &item);
        /* A series has its own copy of its texts. */
        if (type->home != JM_HOME_SERIES)
            jm_fields_swap(type->keys, target, &item);
    }
    jm_fields_free(type->keys, &item);
    jm_fields_free(type->values, &item);
    return rc;
}

static int read_frame(struct decoder *decoder, const struct jm_record *record)
{
    struct jm_profile_frame frame;
    if (jm_fields_read(record, jm_profile_frame_fields, &frame) < 0 || !frame.version)
        return -EBADMSG;
    if (!record->whole) {
        decoder->claimed_version = frame.version;
        return -EBADMSG;
    }
    decoder->version = frame.version;
    decoder->closed = jm_record_is(record, JM_PROFILE_CLOSING);
    decoder->opened |= !decoder->closed;
    decoder->expected_records = frame.records;
    return 0;
}

static int read_record(struct decoder *decoder, const struct jm_record *record)
{
    if (jm_record_is(record, JM_PROFILE_OPENING) || jm_record_is(record, JM_PROFILE_CLOSING))
        return read_frame(decoder, record);
    if (!record->whole)
        return -EBADMSG;
    decoder->records++;
    for (const struct jm_record_type *type = jm_profile_records; type->name; type++)
        if (jm_record_is(record, type->name))
            return read_item(decoder, record, type);
    return 0;
}

static void note_damage(struct decoder *decoder, size_t line)
{
    bool continues = decoder->stretch_count && line <= decoder->last_damaged_line + 1;
    decoder->stretch_count += !continues;
    decoder->last_damaged_line = line;
    if (decoder->stretch_count > NAMED_STRETCHES)
        return;
    if (!continues)
        decoder->stretches[decoder->stretch_count - 1].first = line;
    decoder->stretches[decoder->stretch_count - 1].last = line;
}

static int name_damage(const struct decoder *decoder, struct jm_error *err)
{
    struct jm_buffer lines = {0};
    size_t count = decoder->stretch_count;
    for (size_t i = 0; i < count && i < NAMED_STRETCHES; i++) {
        jm_buffer_printf(&lines, "%s%zu", i ? ", " : "", decoder->stretches[i].first);
        if (decoder->stretches[i].last > decoder->stretches[i].first)
            jm_buffer_printf(&lines, "-%zu", decoder->stretches[i].last);
    }
    if (count > NAMED_STRETCHES)
        jm_buffer_printf(&lines, " and more, up to %zu", decoder->last_damaged_line);
    bool one = decoder->stretches[0].first == decoder->last_damaged_line;
    jm_error_set(err, "damaged at line%s %s%s", one ? "" : "s", jm_buffer_text(&lines),
                 decoder->closed ? "" : ", and its end is missing");
    jm_buffer_free(&lines);
    return -EBADMSG;
}

static int conclude(const struct decoder *decoder, struct jm_error *err)
{
    uint64_t version = decoder->version ? decoder->version : decoder->claimed_version;
    if (version > JM_PROFILE_VERSION)
        return jm_fail(err, -ENOTSUP,
                       "written by a newer jobmeter, in profile version %" PRIu64
                       "; this one reads version %d",
                       version, JM_PROFILE_VERSION);
    if (!decoder->last_line)
        return jm_fail(err, -EBADMSG, "damaged: it is empty");
    if (!decoder->version && !decoder->records)
        return jm_fail(err, -EBADMSG, "damaged throughout, or not a jobmeter profile");
    if (decoder->stretch_count)
        return name_damage(decoder, err);
    if (!decoder->closed)
        return jm_fail(err, -EBADMSG, "damaged: cut short after line %zu", decoder->last_line);
    if (!decoder->opened)
        return jm_fail(err, -EBADMSG, "damaged: its start is missing");
    if (decoder->records < decoder->expected_records)
        return jm_fail(err, -EBADMSG, "damaged: it lacks %" PRIu64 " of its %" PRIu64 " records",
                       decoder->expected_records - decoder->records, decoder->expected_records);
    return 0;
}

static void free_decoder(struct decoder *decoder)
{
    for (struct position *next, *position = decoder->position_list; position; position = next) {
        next = position->next;
        free(position);
    }
    jm_map_free(&decoder->positions);
    jm_buffer_free(&decoder->keys);
}

int jm_profile_decode(const char *bytes, size_t size, struct jm_profile *out, struct jm_error *err)
{
    struct decoder decoder = {.profile = out};
    struct jm_record_reader reader = jm_record_reader_start(bytes, size);
    struct jm_record record;
    int rc = 0;
    while (rc != -ENOMEM && decoder.version <= JM_PROFILE_VERSION &&
           jm_record_next(&reader, &record)) {
        decoder.last_line = record.line;
        if ((rc = read_record(&decoder, &record)) == -EBADMSG)
            note_damage(&decoder, record.line);
    }
    rc = rc == -ENOMEM ? jm_fail(err, rc, "no memory to read it") : conclude(&decoder, err);
    free_decoder(&decoder);
    if (rc == -ENOTSUP)
        jm_profile_free(out);
    return rc;
}
