#include "formats/fields.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "formats/decimal.h"
#include "formats/percent.h"
#include "metrics/series.h"

static char *put_buckets(char *to, const struct jm_histogram *histogram)
{
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        if (i > 0)
            *to++ = ',';
        to = jm_put_double(to, histogram->buckets[i].upper);
        *to++ = ':';
        to = jm_put_double(to, histogram->buckets[i].count);
    }
    return to;
}

/* NULL if the field holds no text. */
static const char *text_of(const struct jm_field *field, const void *member)
{
    if (field->type == JM_FIELD_TEXT)
        return *(char *const *)member;
    const char *text = field->type == JM_FIELD_CHARS ? member : NULL;
    if (field->type == JM_FIELD_WORD)
        text = field->words[*(const int *)member];
    return text && *text ? text : NULL;
}

/* NULL if the field is to be left out. */
static char *put_number(char *to, enum jm_field_type type, const void *member)
{
    switch (type) {
    case JM_FIELD_DOUBLE:
    case JM_FIELD_AMOUNT: {
        double value = *(const double *)member;
        bool absent = isnan(value) || (type == JM_FIELD_AMOUNT && value == 0);
        return absent ? NULL : jm_put_double(to, value);
    }
    case JM_FIELD_INT:
    case JM_FIELD_INDEX:
        return *(const int32_t *)member ? jm_put_double(to, *(const int32_t *)member) : NULL;
    case JM_FIELD_UNSIGNED:
        return *(const uint64_t *)member ? jm_put_unsigned(to, *(const uint64_t *)member) : NULL;
    case JM_FIELD_FLAG:
        return *(const bool *)member ? jm_put_unsigned(to, 1) : NULL;
    case JM_FIELD_BUCKETS:
        return ((const struct jm_histogram *)member)->bucket_count ? put_buckets(to, member) : NULL;
    default:
        return NULL;
    }
}

void jm_fields_write(struct jm_buffer *out, const struct jm_field *fields, const void *item)
{
    for (const struct jm_field *field = fields; field->name; field++) {
        const void *member = (const char *)item + field->offset;
        const char *text = text_of(field, member);
        size_t length = text ? strlen(text) : 0;
        size_t most = text ? 3 * length : JM_DECIMAL_MAX;
        if (field->type == JM_FIELD_BUCKETS)
            most = ((const struct jm_histogram *)member)->bucket_count * 2 * (JM_DECIMAL_MAX + 1);
        char *room = jm_buffer_reserve(out, field->name_length + 2 + most);
        if (!room)
            return;
        char *value = room + field->name_length + 2;
        char *end =
            text ? jm_percent_encode(value, text, length) : put_number(value, field->type, member);
        if (!end)
            continue;
        room[0] = '\t';
        memcpy(room + 1, field->name, field->name_length);
        value[-1] = '=';
        jm_buffer_commit(out, (size_t)(end - room));
    }
}

static int read_buckets(const char *at, const char *end, struct jm_histogram *histogram)
{
    for (;; at++) {
        double upper, count;
        at = jm_scan_double(at, end, &upper);
        if (!at || at == end || *at != ':' || !(at = jm_scan_double(at + 1, end, &count)))
            return -EBADMSG;
        size_t known = histogram->bucket_count;
        if (isnan(upper) || (known && upper <= histogram->buckets[known - 1].upper))
            return -EBADMSG;
        if (jm_histogram_add(histogram, upper, count) < 0)
            return -ENOMEM;
        if (at == end || *at != ',')
            return at == end ? 0 : -EBADMSG;
    }
}

static int read_int(const char *at, const char *end, bool may_be_negative, int32_t *out)
{
    bool negative = may_be_negative && at < end && *at == '-';
    uint64_t size;
    if (jm_scan_unsigned(at + negative, end, &size) != end || size > (uint64_t)INT32_MAX + negative)
        return -EBADMSG;
    *out = (int32_t)(negative ? -(int64_t)size : (int64_t)size);
    return 0;
}

static int read_word(const char *at, size_t length, const char *const *words, int *out)
{
    for (int i = 0; words[i]; i++) {
        if (strlen(words[i]) == length && memcmp(words[i], at, length) == 0) {
            *out = i;
            return 0;
        }
    }
    return -EBADMSG;
}

static int read_text(const char *at, size_t length, char **out)
{
    free(*out);
    if (!(*out = malloc(length + 1)))
        return -ENOMEM;
    return jm_percent_decode(*out, length + 1, at, length) ? 0 : -EBADMSG;
}

static int read_value(const char *at, const char *end, const struct jm_field *field, void *member)
{
    size_t length = (size_t)(end - at);
    switch (field->type) {
    case JM_FIELD_DOUBLE:
    case JM_FIELD_AMOUNT:
        return jm_scan_double(at, end, member) == end ? 0 : -EBADMSG;
    case JM_FIELD_INT:
    case JM_FIELD_INDEX:
        return read_int(at, end, field->type == JM_FIELD_INT, member);
    case JM_FIELD_UNSIGNED:
        return jm_scan_unsigned(at, end, member) == end ? 0 : -EBADMSG;
    case JM_FIELD_FLAG:
        *(bool *)member = length == 1 && *at == '1';
        return *(bool *)member ? 0 : -EBADMSG;
    case JM_FIELD_WORD:
        return read_word(at, length, field->words, member);
    case JM_FIELD_TEXT:
        return read_text(at, length, member);
    case JM_FIELD_CHARS:
        return jm_percent_decode(member, field->size, at, length) ? 0 : -EBADMSG;
    case JM_FIELD_BUCKETS:
        return read_buckets(at, end, member);
    }
    return -EBADMSG;
}

static void clear(const struct jm_field *fields, void *item)
{
    for (const struct jm_field *field = fields; field->name; field++) {
        void *member = (char *)item + field->offset;
        if (field->type == JM_FIELD_DOUBLE)
            *(double *)member = NAN;
        else
            memset(member, 0, field->size);
    }
}

static const struct jm_field *find(const struct jm_field *fields, const char *name, size_t length)
{
    for (const struct jm_field *field = fields; field->name; field++)
        if (field->name_length == length && memcmp(field->name, name, length) == 0)
            return field;
    return NULL;
}

int jm_fields_read(const struct jm_record *record, const struct jm_field *fields, void *item)
{
    clear(fields, item);
    for (const char *end = record->fields; end < record->end;) {
        const char *name = end + 1;
        end = memchr(name, '\t', (size_t)(record->end - name));
        if (!end)
            end = record->end;
        const char *equals = memchr(name, '=', (size_t)(end - name));
        if (!equals)
            return -EBADMSG;
        const struct jm_field *field = find(fields, name, (size_t)(equals - name));
        int rc = field ? read_value(equals + 1, end, field, (char *)item + field->offset) : 0;
        if (rc < 0)
            return rc;
    }
    return 0;
}

void jm_fields_swap(const struct jm_field *fields, void *a, void *b)
{
    /* Members may overlap, as a histogram and its sum do, so no byte is exchanged twice. */
    size_t done_from = 0, done_to = 0;
    for (const struct jm_field *field = fields; field->name; field++) {
        if (field->offset >= done_from && field->offset < done_to)
            continue;
        done_from = field->offset;
        done_to = done_from + field->size;
        for (size_t i = done_from; i < done_to; i++) {
            char byte = ((char *)a)[i];
            ((char *)a)[i] = ((char *)b)[i];
            ((char *)b)[i] = byte;
        }
    }
}

void jm_fields_free(const struct jm_field *fields, void *item)
{
    for (const struct jm_field *field = fields; field->name; field++) {
        void *member = (char *)item + field->offset;
        if (field->type == JM_FIELD_TEXT)
            free(*(char **)member);
        else if (field->type == JM_FIELD_BUCKETS)
            free(((struct jm_histogram *)member)->buckets);
    }
}
