#include "base/map.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* Open addressing with linear probing, at most half full. A slot without a value is free. */
struct jm_map_slot {
    const void *key;
    void *value;
    uint32_t key_size;
    uint32_t hash;
};

void jm_map_free(struct jm_map *map)
{
    free(map->slots);
    *map = (struct jm_map){0};
}

static struct jm_map_slot wanted(const void *key, size_t key_size)
{
    return (struct jm_map_slot){
        .key = key, .key_size = (uint32_t)key_size, .hash = (uint32_t)jm_hash(key, key_size, 0)};
}

/* The slot that holds the key, or the free one where it would go. */
static struct jm_map_slot *probe(const struct jm_map *map, struct jm_map_slot entry)
{
    size_t mask = map->capacity - 1;
    for (size_t i = entry.hash & mask;; i = (i + 1) & mask) {
        struct jm_map_slot *slot = &map->slots[i];
        if (!slot->value || (slot->hash == entry.hash && slot->key_size == entry.key_size &&
                             memcmp(slot->key, entry.key, entry.key_size) == 0))
            return slot;
    }
}

static int grow(struct jm_map *map)
{
    struct jm_map larger = {.capacity = map->capacity ? 2 * map->capacity : 8, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *probe(&larger, map->slots[i]) = map->slots[i];
    free(map->slots);
    *map = larger;
    return 0;
}

void *jm_map_get(const struct jm_map *map, const void *key, size_t key_size)
{
    return map->count ? probe(map, wanted(key, key_size))->value : NULL;
}

int jm_map_put(struct jm_map *map, const void *key, size_t key_size, void *value)
{
    if (2 * (map->count + 1) > map->capacity && grow(map) < 0)
        return -ENOMEM;
    struct jm_map_slot entry = wanted(key, key_size);
    struct jm_map_slot *slot = probe(map, entry);
    map->count += !slot->value;
    entry.value = value;
    *slot = entry;
    return 0;
}

void jm_map_remove(struct jm_map *map, const void *key, size_t key_size)
{
    struct jm_map_slot *slot = map->count ? probe(map, wanted(key, key_size)) : NULL;
    if (!slot || !slot->value)
        return;
    /* Entries that had probed past the hole move back into it. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}
