#include "analysis/ledger/keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

struct jm_key *jm_keys_intern(struct jm_keys *keys, const void *bytes, size_t size)
{
    struct jm_key *key = jm_map_get(&keys->map, bytes, size);
    if (key)
        return key;
    key = malloc(sizeof *key + size);
    struct jm_key **slot = key ? JM_ARRAY_PUSH(keys->items, keys->count) : NULL;
    if (!slot) {
        free(key);
        return NULL;
    }
    *slot = key;
    key->id = (uint32_t)(keys->count - 1);
    key->latest = JM_NO_INDEX;
    memcpy(key->bytes, bytes, size);
    return jm_map_put(&keys->map, key->bytes, size, key) < 0 ? NULL : key;
}

void jm_keys_free(struct jm_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free(keys->items[i]);
    free(keys->items);
    jm_map_free(&keys->map);
}
