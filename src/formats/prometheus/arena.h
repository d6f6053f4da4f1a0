/* Memory that is handed out in pieces and freed all at once. NULL is an empty arena. */
#ifndef JM_FORMATS_PROMETHEUS_ARENA_H
#define JM_FORMATS_PROMETHEUS_ARENA_H

#include <stddef.h>

struct jm_arena;

void jm_arena_free(struct jm_arena *arena);

/* Not zeroed; aligned to 8 bytes. NULL without memory. */
void *jm_arena_take(struct jm_arena **arena, size_t size);
/* With a NUL after it. */
char *jm_arena_copy(struct jm_arena **arena, const char *bytes, size_t size);

/* As JM_ARRAY_PUSH(), for an array in the arena. */
#define JM_ARENA_PUSH(arena, items, count) \
    ((__typeof__(items))jm_arena_push(arena, &(items), &(count), sizeof(__typeof__(*(items)))))
void *jm_arena_push(struct jm_arena **arena, void *items_address, size_t *count, size_t item_size);

#endif
