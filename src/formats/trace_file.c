#include "formats/trace_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/trace_number.h"

enum {
    /* Key frames are a fifth of a file. */
    BYTES_PER_KEY_BYTE = 4,
    ENTRY_BYTES = 6 * JM_TRACE_NUMBER_BYTES, /* Without the name. */
};

/* The low bits of an entry's first number. The rest is how many of the key's columns it skips, or
 * for a named one how much of its key is as in the one named before. */
enum {
    HAS_EXTREMES = 1,
    IS_NAMED = 2,
    ENTRY_BITS = 2,
};

void jm_trace_encoder_free(struct jm_trace_encoder *encoder)
{
    jm_trace_sample_free(&encoder->key);
    *encoder = (struct jm_trace_encoder){0};
}

static bool has_extremes(const struct jm_trace_value *value)
{
    return !isnan(value->value) && (value->min != value->value || value->max != value->value);
}

static bool is_same(const struct jm_trace_value *a, const struct jm_trace_value *b)
{
    if (isnan(a->value))
        return isnan(b->value);
    return a->value == b->value && a->min == b->min && a->max == b->max;
}

/* `named` is NULL for a column that the key frame has. */
static void add_entry(struct jm_buffer *out, size_t number, const struct jm_trace_column *named,
                      const struct jm_trace_value *value, double base)
{
    unsigned char *start =
        (unsigned char *)jm_buffer_reserve(out, ENTRY_BYTES + (named ? named->name_size : 0));
    if (!start)
        return;
    unsigned bits = (has_extremes(value) ? HAS_EXTREMES : 0) | (named ? IS_NAMED : 0);
    unsigned char *at = jm_trace_put_unsigned(start, number << ENTRY_BITS | bits);
    if (named) {
        size_t rest = named->name_size - 1 - number;
        at = jm_trace_put_unsigned(at, rest << 1 | jm_trace_is_gauge(named));
        at = mempcpy(at, named->name + 1 + number, rest);
    }
    at = jm_trace_put_double(at, value->value, base);
    if (bits & HAS_EXTREMES) {
        at = jm_trace_put_double(at, value->min, value->value);
        at = jm_trace_put_double(at, value->max, value->value);
    }
    jm_buffer_commit(out, (size_t)(at - start));
}

static void add_entries(struct jm_buffer *out, const struct jm_trace_columns *columns,
                        const struct jm_trace_sample *sample, const struct jm_trace_sample *key)
{
    const struct jm_trace_value none = jm_trace_value_of(NAN, 0);
    for (size_t i = 0, next = 0; i < key->count; i++) {
        const struct jm_trace_value *value = i < sample->count ? &sample->values[i] : &none;
        if (!is_same(value, &key->values[i])) {
            add_entry(out, i - next, NULL, value, key->values[i].value);
            next = i + 1;
        }
    }
    for (size_t i = key->count; i < sample->count; i++) {
        const struct jm_trace_column *column = columns->items[i];
        add_entry(out, i > key->count ? column->shared_size : 0, column, &sample->values[i], NAN);
    }
}

static void add_times(struct jm_buffer *out, const struct jm_trace_encoder *encoder,
                      const struct jm_trace_sample *sample, bool is_key)
{
    unsigned char bytes[4 * JM_TRACE_NUMBER_BYTES], *at = bytes;
    if (is_key) {
        at = jm_trace_put_unsigned(at, (uint64_t)encoder->grid.origin_ms);
        at = jm_trace_put_unsigned(at, (uint64_t)encoder->grid.period_ms);
    } else {
        at = jm_trace_put_unsigned(at, encoder->key_checksum);
    }
    int64_t since_ms = is_key ? encoder->grid.origin_ms : encoder->key.time_ms;
    at = jm_trace_put_unsigned(at, (uint64_t)(sample->time_ms - since_ms));
    at = jm_trace_put_unsigned(at, (uint64_t)(sample->time_ms - sample->start_ms));
    jm_buffer_append(out, bytes, (size_t)(at - bytes));
}

int jm_trace_encode(struct jm_trace_encoder *encoder, const struct jm_trace_columns *columns,
                    const struct jm_trace_sample *sample, struct jm_buffer *out)
{
    static const struct jm_trace_sample no_key;
    bool is_key = encoder->bytes_since_key >= BYTES_PER_KEY_BYTE * encoder->key_bytes;
    if (columns->left_out)
        encoder->flags |= JM_TRACE_LEFT_OUT;
    size_t start = jm_trace_frame_begin(out);
    add_times(out, encoder, sample, is_key);
    add_entries(out, columns, sample, is_key ? &no_key : &encoder->key);
    uint32_t checksum = jm_trace_frame_end(out, start, JM_TRACE_VERSION,
                                           encoder->flags | (is_key ? JM_TRACE_KEY : 0));
    if (jm_buffer_status(out) < 0 || (is_key && jm_trace_sample_copy(&encoder->key, sample) < 0)) {
        jm_buffer_truncate(out, start);
        encoder->key_bytes = 0;
        return -ENOMEM;
    }
    encoder->bytes_since_key += out->size - start;
    if (is_key) {
        encoder->key_checksum = checksum;
        encoder->key_bytes = out->size - start;
        encoder->bytes_since_key = 0;
    }
    return 0;
}

void jm_trace_decoder_free(struct jm_trace_decoder *decoder)
{
    jm_trace_sample_free(&decoder->sample);
    jm_trace_sample_free(&decoder->key);
    free(decoder->key_columns);
    *decoder = (struct jm_trace_decoder){0};
}

struct decoding {
    struct jm_trace_decoder *decoder;
    struct jm_trace_columns *columns;
    struct jm_trace_cursor cursor;
    bool is_key;
    size_t position; /* In the key frame. */
    size_t key_size; /* Of the latest name. */
    char *name;
};

static int64_t get_time(struct jm_trace_cursor *cursor)
{
    uint64_t time_ms = jm_trace_get_unsigned(cursor);
    cursor->bad |= time_ms > JM_TRACE_MAX_TIME_MS;
    return cursor->bad ? 0 : (int64_t)time_ms;
}

/* Reads the times, and sets the values to those that the entries change. */
static int start_sample(struct decoding *d)
{
    struct jm_trace_decoder *decoder = d->decoder;
    struct jm_trace_sample *sample = &decoder->sample;
    struct jm_trace_grid grid = decoder->grid;
    int64_t earliest_ms = sample->time_ms;
    if (d->is_key) {
        decoder->has_key = false;
        decoder->key.count = decoder->key_column_count = 0;
        grid.origin_ms = decoder->key.time_ms = get_time(&d->cursor);
        grid.period_ms = get_time(&d->cursor);
    } else if (!decoder->has_key || jm_trace_get_unsigned(&d->cursor) != decoder->key_checksum) {
        return -ENOENT;
    }
    int64_t time_ms = decoder->key.time_ms + get_time(&d->cursor);
    int64_t start_ms = time_ms - get_time(&d->cursor);
    if (d->cursor.bad || grid.period_ms < JM_TRACE_BASE_PERIOD_MS || time_ms > JM_TRACE_MAX_TIME_MS)
        return -EBADMSG;
    if (jm_trace_sample_copy(sample, &decoder->key) < 0)
        return -ENOMEM;
    decoder->grid = grid;
    if (d->is_key)
        decoder->key.time_ms = time_ms;
    sample->time_ms = time_ms > earliest_ms ? time_ms : earliest_ms;
    sample->start_ms = start_ms > earliest_ms ? start_ms : earliest_ms;
    return 0;
}

/* These two return a column, -ENOSPC for one that is left out, or a failure. */
static int named_column(struct decoding *d, uint64_t shared)
{
    uint64_t word = jm_trace_get_unsigned(&d->cursor), rest = word >> 1;
    if (shared > d->key_size || rest > (size_t)(d->cursor.end - d->cursor.at) ||
        shared + rest >= JM_TRACE_NAME_MAX)
        return -EBADMSG;
    d->name[0] = word & 1 ? JM_TRACE_GAUGE : JM_TRACE_COUNTER;
    memcpy(d->name + 1 + shared, d->cursor.at, rest);
    d->cursor.at += rest;
    d->key_size = shared + rest;
    int column = jm_trace_column(d->columns, d->name, 1 + d->key_size);
    if (!d->is_key)
        return column;
    int *slot = JM_ARRAY_PUSH(d->decoder->key_columns, d->decoder->key_column_count);
    return slot ? (*slot = column) : -ENOMEM;
}

static int known_column(struct decoding *d, uint64_t skipped)
{
    if (d->is_key || skipped >= d->decoder->key_column_count - d->position)
        return -EBADMSG;
    d->position += skipped + 1;
    return d->decoder->key_columns[d->position - 1];
}

static int decode_entry(struct decoding *d)
{
    struct jm_trace_sample *sample = &d->decoder->sample;
    uint64_t word = jm_trace_get_unsigned(&d->cursor);
    int column =
        word & IS_NAMED ? named_column(d, word >> ENTRY_BITS) : known_column(d, word >> ENTRY_BITS);
    if (column < 0 && column != -ENOSPC)
        return column;
    if (column >= 0 && jm_trace_sample_grow(sample, (size_t)column + 1) < 0)
        return -ENOMEM;
    double base = column >= 0 && !(word & IS_NAMED) ? sample->values[column].value : NAN;
    struct jm_trace_value value = jm_trace_value_of(jm_trace_get_double(&d->cursor, base), 0);
    if (word & HAS_EXTREMES) {
        value.min = jm_trace_get_double(&d->cursor, value.value);
        value.max = jm_trace_get_double(&d->cursor, value.value);
    }
    if (column >= 0)
        sample->values[column] = value;
    return d->cursor.bad ? -EBADMSG : 0;
}

/* Stops at the first entry that is wanted, or is out of the ordinary. */
static void skip_unwanted(struct decoding *d)
{
    const struct jm_trace_decoder *decoder = d->decoder;
    const unsigned char *at = d->cursor.at, *end = d->cursor.end;
    size_t position = d->position;
    while (at < end && *at < 0x80 && !(*at & IS_NAMED)) {
        size_t next = position + (*at >> ENTRY_BITS);
        size_t column =
            next < decoder->key_column_count ? (size_t)decoder->key_columns[next] : SIZE_MAX;
        if (column >= decoder->unwanted_count || !decoder->unwanted[column])
            break;
        const unsigned char *after = jm_trace_skip_doubles(at + 1, end, *at & HAS_EXTREMES ? 3 : 1);
        if (!after)
            break;
        at = after;
        position = next + 1;
    }
    d->cursor.at = at;
    d->position = position;
}

int jm_trace_decode(struct jm_trace_decoder *decoder, struct jm_trace_columns *columns,
                    const struct jm_trace_frame *frame)
{
    char name[JM_TRACE_NAME_MAX];
    struct decoding d = {
        .decoder = decoder,
        .columns = columns,
        .cursor = {frame->payload, frame->payload + frame->size, false},
        .is_key = frame->flags & JM_TRACE_KEY,
        .name = name,
    };
    int rc = start_sample(&d);
    while (rc == 0 && d.cursor.at < d.cursor.end) {
        rc = decode_entry(&d);
        if (rc == 0 && !d.is_key)
            skip_unwanted(&d);
    }
    if (rc < 0)
        return rc;
    double weight = jm_trace_sample_weight(&decoder->sample);
    for (size_t i = 0; i < decoder->sample.count; i++)
        decoder->sample.values[i].weight = weight;
    if (!d.is_key)
        return 0;
    int64_t stored_ms = decoder->key.time_ms;
    if (jm_trace_sample_copy(&decoder->key, &decoder->sample) < 0)
        return -ENOMEM;
    decoder->key.time_ms = stored_ms;
    decoder->key_checksum = frame->checksum;
    decoder->has_key = true;
    return 0;
}
