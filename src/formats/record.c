#include "formats/record.h"

#include <stdint.h>
#include <string.h>

#include "base/hash.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANK_PREFIX "@00000000 "
#define PREFIX_SIZE (sizeof BLANK_PREFIX - 1)

static void put_prefix(char *to, const char *body, size_t size)
{
    uint32_t sum = (uint32_t)jm_hash(body, size, 0);
    to[0] = '@';
    for (size_t i = PREFIX_SIZE - 2; i > 0; i--, sum >>= 4)
        to[i] = "0123456789abcdef"[sum & 15];
    to[PREFIX_SIZE - 1] = ' ';
}

size_t jm_record_begin(struct jm_buffer *out, const char *type)
{
    size_t start = out->size, length = strlen(type);
    char *room = jm_buffer_reserve(out, PREFIX_SIZE + length);
    if (room) {
        memcpy(mempcpy(room, BLANK_PREFIX, PREFIX_SIZE), type, length + 1);
        jm_buffer_commit(out, PREFIX_SIZE + length);
    }
    return start;
}

void jm_record_end(struct jm_buffer *out, size_t start)
{
    if (out->failed)
        return;
    char *record = out->data + start;
    put_prefix(record, record + PREFIX_SIZE, out->size - start - PREFIX_SIZE);
    jm_buffer_add_char(out, '\n');
}

struct jm_record_reader jm_record_reader_start(const char *bytes, size_t size)
{
    return (struct jm_record_reader){bytes, size ? bytes + size : bytes, 1};
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static void skip_blanks(struct jm_record_reader *reader)
{
    while (reader->at != reader->end) {
        if (reader->end - reader->at >= 3 && memcmp(reader->at, BYTE_ORDER_MARK, 3) == 0)
            reader->at += 3;
        else if (is_blank(*reader->at))
            reader->line += *reader->at++ == '\n';
        else
            return;
    }
}

bool jm_record_next(struct jm_record_reader *reader, struct jm_record *out)
{
    skip_blanks(reader);
    if (reader->at == reader->end)
        return false;
    const char *start = reader->at, *end = start + 1;
    while (end < reader->end && *end != '\n' && *end != '@')
        end++;
    reader->at = end;
    while (is_blank(end[-1]))
        end--;
    *out = (struct jm_record){.type = end, .fields = end, .end = end, .line = reader->line};
    if ((size_t)(end - start) <= PREFIX_SIZE)
        return true;
    out->type = start + PREFIX_SIZE;
    size_t size = (size_t)(end - out->type);
    const char *tab = memchr(out->type, '\t', size);
    if (tab)
        out->fields = tab;
    char prefix[PREFIX_SIZE];
    put_prefix(prefix, out->type, size);
    out->whole = memcmp(prefix, start, PREFIX_SIZE) == 0;
    return true;
}

bool jm_record_is(const struct jm_record *record, const char *type)
{
    size_t length = strlen(type);
    return (size_t)(record->fields - record->type) == length &&
           memcmp(record->type, type, length) == 0;
}
