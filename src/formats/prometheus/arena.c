#include "formats/prometheus/arena.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 32 * 1024
};

/* One block; the first is the one being filled. */
struct jm_arena {
    struct jm_arena *next;
    size_t used, size;
    char bytes[];
};

void jm_arena_free(struct jm_arena *arena)
{
    while (arena) {
        struct jm_arena *next = arena->next;
        free(arena);
        arena = next;
    }
}

void *jm_arena_take(struct jm_arena **arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    struct jm_arena *block = *arena;
    if (!block || block->size - block->used < size) {
        /* A large piece gets a block of its own, behind the one that still has room. */
        size_t room = size > BLOCK_BYTES / 4 ? size : BLOCK_BYTES;
        struct jm_arena **link = block && room == size ? &block->next : arena;
        if (!(block = malloc(sizeof *block + room)))
            return NULL;
        *block = (struct jm_arena){.next = *link, .size = room};
        *link = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

char *jm_arena_copy(struct jm_arena **arena, const char *bytes, size_t size)
{
    char *copy = jm_arena_take(arena, size + 1);
    if (copy)
        *(char *)mempcpy(copy, bytes, size) = '\0';
    return copy;
}

void *jm_arena_push(struct jm_arena **arena, void *items_address, size_t *count, size_t item_size)
{
    char *items;
    memcpy((void *)&items, items_address, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        char *larger = jm_arena_take(arena, (*count ? 2 * *count : 1) * item_size);
        if (!larger)
            return NULL;
        if (*count)
            memcpy(larger, items, *count * item_size);
        items = larger;
        memcpy(items_address, (const void *)&items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}
