#include "segment/values_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "segment/name.h"
#include "segment/values_cell.h"

#define TAG_SIZE sizeof(uint64_t)
#define HEAD_SIZE sizeof(struct jm_values_head)

struct jm_known_cell {
    uint64_t tag;
    size_t offset;
};

/* One read of one segment. */
struct pass {
    struct jm_values *values;
    const char *body; /* A private copy. */
    size_t size;      /* Of the copy. */
    size_t end;       /* Of the records, as the head has it. */
    int rc;
    struct jm_error *err;
};

/* The first complaint is the one that the user sees. */
static void complain(struct pass *pass, const char *what, size_t offset)
{
    if (pass->rc == 0)
        pass->rc = jm_fail(pass->err, -EBADMSG, "%s at byte %zu of its body", what, offset);
}

static uint64_t word_at(const struct pass *pass, size_t offset)
{
    uint64_t word;
    memcpy(&word, pass->body + offset, sizeof word);
    return word;
}

static int copy_body(struct pass *pass, int fd, size_t offset, size_t size,
                     struct jm_buffer *scratch)
{
    char *body = jm_buffer_reserve(scratch, size);
    if (!body) {
        jm_buffer_free(scratch);
        return -ENOMEM;
    }
    ssize_t length = pread(fd, body, size, (off_t)offset);
    pass->body = body;
    pass->size = length < 0 ? 0 : (size_t)length;
    if (pass->size < size)
        complain(pass, "it is cut short", pass->size);
    return 0;
}

/* Where the head is damaged, the records' own checks show where they end. */
static size_t read_head(struct pass *pass, size_t body_size, bool final)
{
    if (pass->size < HEAD_SIZE)
        return 0;
    if (word_at(pass, offsetof(struct jm_values_head, overflow)) == JM_VALUES_OVERFLOWED)
        pass->values->overflowed = true;
    uint64_t tag = word_at(pass, 0);
    size_t end = jm_tag_number(tag);
    if (tag == 0 && !final && pass->values->parsed == HEAD_SIZE)
        return 0; /* No record has been published yet. */
    if (tag == jm_tag(JM_RECORD_END, end, 0, NULL, 0) && end <= body_size &&
        end >= pass->values->parsed)
        return end;
    complain(pass, "it is overwritten", 0);
    return body_size;
}

static bool is_canonical(const char *key)
{
    char canonical[JM_SERIES_NAME_SIZE];
    return jm_series_name_canonical(key, canonical, sizeof canonical, NULL) == 0 &&
           strcmp(canonical, key) == 0;
}

/* `rest` is what follows the record's fixed part, and then two NULs. */
static bool describe(struct jm_definition_record record, const void *rest,
                     struct jm_definition *out)
{
    const char *key = (const char *)rest + record.bound_count * sizeof(double);
    *out = (struct jm_definition){(enum jm_value_kind)record.kind, key, key + strlen(key) + 1, rest,
                                  record.bound_count};
    return is_canonical(key) && jm_bounds_are_valid(out->bounds, out->bound_count);
}

static int add_definition(struct jm_values *values, const char *contents, size_t size)
{
    struct jm_definition_record record;
    if (size < sizeof record)
        return -EBADMSG;
    memcpy(&record, contents, sizeof record);
    size -= sizeof record;
    bool histogram = record.kind == JM_VALUE_HISTOGRAM;
    if (record.kind < JM_VALUE_COUNTER || record.kind > JM_VALUE_HISTOGRAM ||
        record.bound_count > (histogram ? JM_VALUES_BOUNDS_MAX : 0) ||
        record.bound_count * sizeof(double) > size)
        return -EBADMSG;
    size_t bucket_count = histogram ? record.bound_count + 1 : 0;
    struct jm_value *value = calloc(1, sizeof *value + bucket_count * sizeof(double) + size + 2);
    if (!value)
        return -ENOMEM;
    void *rest = memcpy(value->buckets + bucket_count, contents + sizeof record, size);
    int rc = describe(record, rest, &value->definition) ? 0 : -EBADMSG;
    if (rc == 0 && !JM_ARRAY_PUSH(values->series, values->series_count))
        rc = -ENOMEM;
    if (rc == 0)
        values->series[values->series_count - 1] = value;
    else
        free(value);
    return rc;
}

static size_t cell_size(const struct jm_value *value)
{
    return jm_cell_size(value->definition.kind, value->definition.bound_count);
}

static int add_cell(struct jm_values *values, uint64_t tag, size_t size)
{
    char *good = jm_buffer_reserve(&values->good, size);
    struct jm_known_cell *cell = good ? JM_ARRAY_PUSH(values->cells, values->cell_count) : NULL;
    if (!cell)
        return -ENOMEM;
    memset(good, 0, size);
    jm_buffer_commit(&values->good, size);
    *cell = (struct jm_known_cell){tag, values->parsed};
    return 0;
}

static int add_note(struct jm_values *values, const char *contents, size_t size)
{
    if (size > JM_VALUES_NOTE_SIZE || !memchr(contents, '\0', size))
        return -EBADMSG;
    return values->note ? 0 : jm_set_text(&values->note, contents);
}

static int parse_record(const struct pass *pass, size_t end)
{
    struct jm_values *values = pass->values;
    size_t offset = values->parsed;
    uint64_t tag = word_at(pass, offset);
    enum jm_values_record type = jm_tag_type(tag);
    size_t number = jm_tag_number(tag);
    bool is_cell = type == JM_RECORD_CELL;
    if (is_cell && number >= values->series_count)
        return -EBADMSG;
    size_t size = is_cell ? cell_size(values->series[number]) : number;
    const char *contents = pass->body + offset + TAG_SIZE;
    if (size > end - offset - TAG_SIZE || size % TAG_SIZE != 0 ||
        tag != jm_tag(type, number, offset, contents, is_cell ? 0 : size))
        return -EBADMSG;
    int rc = is_cell                        ? add_cell(values, tag, size)
             : type == JM_RECORD_DEFINITION ? add_definition(values, contents, size)
             : type == JM_RECORD_NOTE       ? add_note(values, contents, size)
             : type == JM_RECORD_PADDING    ? 0
                                            : -EBADMSG;
    if (rc == 0)
        values->parsed += TAG_SIZE + size;
    return rc;
}

static int parse_new_records(struct pass *pass)
{
    size_t end = pass->end < pass->size ? pass->end : pass->size;
    int rc = 0;
    while (rc == 0 && pass->values->parsed + TAG_SIZE <= end)
        rc = parse_record(pass, end);
    if (rc == -EBADMSG)
        complain(pass, "it is overwritten", pass->values->parsed);
    return rc == -EBADMSG ? 0 : rc;
}

static void refresh_cell(struct pass *pass, struct jm_known_cell cell, const struct jm_value *value,
                         char *good, bool final)
{
    size_t size = cell_size(value);
    if (cell.offset + TAG_SIZE + size > pass->size || word_at(pass, cell.offset) != cell.tag) {
        complain(pass, "it is overwritten", cell.offset);
        return;
    }
    const char *now = pass->body + cell.offset + TAG_SIZE;
    enum jm_cell_verdict verdict = jm_cell_judge(&value->definition, good, now);
    if (verdict == JM_CELL_GOOD)
        memcpy(good, now, size);
    else if ((verdict == JM_CELL_BAD || final) && pass->rc == 0)
        pass->rc = jm_fail(pass->err, -EBADMSG, "%.*s has an impossible value",
                           (int)strcspn(value->definition.key, "{"), value->definition.key);
}

static void sum_cells(struct pass *pass, bool final)
{
    struct jm_values *values = pass->values;
    for (size_t i = 0; i < values->series_count; i++)
        jm_value_clear(values->series[i]);
    char *good = values->good.data;
    for (size_t i = 0; i < values->cell_count; i++) {
        struct jm_value *value = values->series[jm_tag_number(values->cells[i].tag)];
        refresh_cell(pass, values->cells[i], value, good, final);
        jm_value_add_cell(value, good);
        good += cell_size(value);
    }
}

int jm_values_read(int fd, const struct jm_segment_info *info, bool final,
                   struct jm_buffer *scratch, struct jm_values *values, struct jm_error *err)
{
    if (info->body_size < HEAD_SIZE || info->body_size > JM_VALUES_BODY_MAX)
        return jm_fail(err, -EBADMSG, "its header gives an impossible size");
    if (values->parsed == 0)
        values->parsed = HEAD_SIZE;
    struct pass pass = {.values = values, .err = err};
    int rc = copy_body(&pass, fd, info->body_offset, values->parsed, scratch);
    /* New records come from a second read, so they are no older than the head that told of them. */
    if (rc == 0 && (pass.end = read_head(&pass, info->body_size, final)) > values->parsed)
        rc = copy_body(&pass, fd, info->body_offset, pass.end, scratch);
    if (rc < 0 || parse_new_records(&pass) < 0)
        return jm_fail(err, -ENOMEM, "there is no memory to read it");
    sum_cells(&pass, final);
    return pass.rc;
}

void jm_values_free(struct jm_values *values)
{
    for (size_t i = 0; i < values->series_count; i++)
        free(values->series[i]);
    free(values->series);
    free(values->note);
    free(values->cells);
    jm_buffer_free(&values->good);
    *values = (struct jm_values){0};
}
