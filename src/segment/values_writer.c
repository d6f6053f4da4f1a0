#include "segment/values_writer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"

#define TAG_SIZE sizeof(uint64_t)
/* With the header, one page: most processes need no more. */
#define FIRST_BODY_SIZE 3840
/* Two cache lines, since CPUs fetch them in pairs. */
#define SEPARATION 128

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static struct jm_segment *current(const struct jm_values_writer *writer)
{
    return &writer->segments[writer->segment_count - 1];
}

static char *next_contents(const struct jm_values_writer *writer)
{
    return (char *)current(writer)->body + writer->end + TAG_SIZE;
}

static void publish(const struct jm_values_writer *writer)
{
    struct jm_values_head *head = current(writer)->body;
    /* The reader reads this before the records, so it never sees half of one. */
    atomic_store_explicit(&head->end, jm_tag(JM_RECORD_END, writer->end, 0, NULL, 0),
                          memory_order_release);
}

static void append(struct jm_values_writer *writer, uint64_t tag, size_t size)
{
    memcpy(next_contents(writer) - TAG_SIZE, &tag, TAG_SIZE);
    writer->end += TAG_SIZE + size;
    publish(writer);
}

/* Makes a record of the `size` bytes at next_contents(). */
static void seal(struct jm_values_writer *writer, enum jm_values_record type, size_t size)
{
    append(writer, jm_tag(type, size, writer->end, next_contents(writer), size), size);
}

void jm_values_mark_overflow(struct jm_values_writer *writer)
{
    for (size_t i = writer->segment_count; i-- > 0;) {
        if (writer->segments[i].shared) {
            struct jm_values_head *head = writer->segments[i].body;
            atomic_store_explicit(&head->overflow, JM_VALUES_OVERFLOWED, memory_order_relaxed);
            return;
        }
    }
}

static int create_next(const struct jm_values_writer *writer, size_t needed, struct jm_segment *out)
{
    size_t least = writer->segment_count ? current(writer)->body_size : FIRST_BODY_SIZE;
    while (least < sizeof(struct jm_values_head) + needed)
        least *= 2;
    size_t size = writer->segment_count && 4 * least <= JM_VALUES_BODY_MAX ? 4 * least : least;
    int rc = jm_segment_create(JM_SEGMENT_VALUES, size, out);
    if (rc < 0 || out->shared || size == least || !current(writer)->shared)
        return rc;
    /* The size that was allowed before may be allowed again. */
    munmap(out->mapping, out->mapping_size);
    return jm_segment_create(JM_SEGMENT_VALUES, least, out);
}

static int make_room(struct jm_values_writer *writer, size_t needed)
{
    if (writer->segment_count && writer->end + needed <= current(writer)->body_size)
        return 0;
    struct jm_segment segment;
    int rc = create_next(writer, needed, &segment);
    if (rc == 0 && !JM_ARRAY_PUSH(writer->segments, writer->segment_count)) {
        jm_segment_detach(&segment);
        rc = -ENOMEM;
    }
    if (rc == 0) {
        *current(writer) = segment;
        writer->generation++;
        writer->end = sizeof(struct jm_values_head);
        writer->definition_count = writer->last_cell_end = 0;
    }
    if (rc < 0 || !segment.shared)
        jm_values_mark_overflow(writer);
    return rc;
}

static size_t definition_size(const struct jm_definition *definition)
{
    return round_up(sizeof(struct jm_definition_record) + definition->bound_count * sizeof(double) +
                        strlen(definition->key) + 1 + strlen(definition->help) + 1,
                    TAG_SIZE);
}

/* Leaves the series defined in the current segment, with `spare` bytes free there. */
static int define(struct jm_values_writer *writer, struct jm_written_series *series, size_t spare)
{
    const struct jm_definition *definition = &series->definition;
    size_t size = definition_size(definition);
    int rc = make_room(writer, TAG_SIZE + size + spare);
    if (rc < 0 || series->generation == writer->generation)
        return rc;
    struct jm_definition_record record = {definition->kind, (uint32_t)definition->bound_count};
    char *at = mempcpy(next_contents(writer), &record, sizeof record);
    if (definition->bound_count)
        at = mempcpy(at, definition->bounds, definition->bound_count * sizeof(double));
    at = mempcpy(at, definition->key, strlen(definition->key) + 1);
    memcpy(at, definition->help, strlen(definition->help) + 1);
    seal(writer, JM_RECORD_DEFINITION, size);
    series->generation = writer->generation;
    series->number = writer->definition_count++;
    return 0;
}

int jm_values_define(struct jm_values_writer *writer, struct jm_written_series *series)
{
    return define(writer, series, 0);
}

void *jm_values_add_cell(struct jm_values_writer *writer, struct jm_written_series *series,
                         const void *owner)
{
    size_t size = jm_cell_size(series->definition.kind, series->definition.bound_count);
    if (define(writer, series, SEPARATION + TAG_SIZE + size) < 0)
        return NULL;
    size_t skew = (uintptr_t)current(writer)->body % SEPARATION;
    size_t clear = round_up(writer->last_cell_end + skew, SEPARATION) - skew;
    if (writer->last_cell_end && owner != writer->last_owner && writer->end < clear)
        seal(writer, JM_RECORD_PADDING, clear - writer->end - TAG_SIZE);
    void *cell = memset(next_contents(writer), 0, size);
    append(writer, jm_tag(JM_RECORD_CELL, series->number, writer->end, NULL, 0), size);
    writer->last_owner = owner;
    writer->last_cell_end = writer->end;
    return cell;
}

void jm_values_add_note(struct jm_values_writer *writer, const char *text)
{
    size_t length = strlen(text), size = round_up(length + 1, TAG_SIZE);
    if (make_room(writer, TAG_SIZE + size) < 0)
        return;
    memcpy(next_contents(writer), text, length + 1);
    seal(writer, JM_RECORD_NOTE, size);
}

void jm_values_detach(struct jm_values_writer *writer)
{
    for (size_t i = 0; i < writer->segment_count; i++)
        jm_segment_detach(&writer->segments[i]);
    writer->segment_count = 0;
}
