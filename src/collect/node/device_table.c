#include "collect/node/device_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* Unused devices are remembered too, so that their first work counts. */
#define MAX_REMEMBERED 512

struct jm_device {
    char name[JM_DEVICE_NAME_SIZE];
    char *labels; /* Set once it has series. */
    bool excluded;
    bool seen;
    struct jm_slot slots[JM_DEVICE_MAX_METRICS];
};

void jm_device_table_close(void *state)
{
    struct jm_device_table *table = state;
    jm_source_close(&table->source);
    for (size_t i = 0; i < table->count; i++)
        free(table->devices[i].labels);
    free(table->devices);
}

static struct jm_device *find_device(struct jm_device_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++) {
        size_t index = (table->next + i) % table->count;
        if (strcmp(table->devices[index].name, name) == 0) {
            table->next = index + 1;
            return &table->devices[index];
        }
    }
    return NULL;
}

static void show_device(struct jm_device_table *table, struct jm_sampling *sampler,
                        struct jm_device *device)
{
    if (table->shown_count == JM_MAX_DEVICES) {
        jm_note_too_many(sampler, JM_MAX_DEVICES, "devices");
        return;
    }
    struct jm_buffer labels = {0};
    jm_add_label(&labels, "device", device->name);
    device->labels = jm_buffer_take(&labels);
    table->shown_count += device->labels != NULL;
}

void jm_device_table_add(struct jm_device_table *table, struct jm_sampling *sampler,
                         const char *name, const struct jm_node_metric *metrics,
                         const uint64_t *readings, size_t count)
{
    bool used = false;
    for (size_t i = 0; i < count; i++)
        used |= readings[i] != 0;
    struct jm_device *device = find_device(table, name);
    if (!device) {
        if ((!used && table->count >= MAX_REMEMBERED) ||
            !(device = JM_ARRAY_PUSH(table->devices, table->count)))
            return;
        jm_copy_text(device->name, sizeof device->name, name);
        device->excluded = jm_is_excluded(sampler, name);
    }
    device->seen = true;
    if (used && !device->labels && !device->excluded)
        show_device(table, sampler, device);
    for (size_t i = 0; i < count; i++) {
        uint64_t rise = jm_rise(&device->slots[i], readings[i]);
        if (device->labels)
            jm_emit(sampler, &device->slots[i], &metrics[i], device->labels, (double)rise);
    }
}

void jm_device_table_finish(struct jm_device_table *table)
{
    for (size_t i = table->count; i-- > 0;) {
        struct jm_device *device = &table->devices[i];
        if (device->seen)
            device->seen = false;
        else if (!device->labels)
            *device = table->devices[--table->count];
        else
            memset(device->slots, 0, sizeof device->slots);
    }
    table->next = 0;
}

bool jm_take_device_name(const char **at, char end, char name[JM_DEVICE_NAME_SIZE])
{
    const char *from = *at;
    while (*from == ' ')
        from++;
    size_t length = 0;
    for (; from[length] != end; length++) {
        if (from[length] == '\0' || from[length] == '\n' || length == JM_DEVICE_NAME_SIZE - 1)
            return false;
        name[length] = from[length];
    }
    name[length] = '\0';
    *at = from + length + 1;
    return length > 0;
}

bool jm_starts_with_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (name[0] == (*prefixes)[0] && jm_starts_with(name, *prefixes))
            return true;
    return false;
}
