/* A hash table from byte strings to pointers. All zeroes is an empty map. It owns neither keys nor
 * values: a key must stay where it is while it is in the map, so keep it inside its value. */
#ifndef JM_BASE_MAP_H
#define JM_BASE_MAP_H

#include <stddef.h>

struct jm_map {
    struct jm_map_slot *slots;
    size_t capacity;
    size_t count;
};

void jm_map_free(struct jm_map *map);

/* NULL if the key is absent. */
void *jm_map_get(const struct jm_map *map, const void *key, size_t key_size);

/* Adds or replaces. `value` is not NULL. Returns 0 or -ENOMEM. */
int jm_map_put(struct jm_map *map, const void *key, size_t key_size, void *value);

void jm_map_remove(struct jm_map *map, const void *key, size_t key_size);

#endif
