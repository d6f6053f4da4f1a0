/* Arrays that grow: a pointer and a count, with the capacity implied by the count. */
#ifndef JM_BASE_ARRAY_H
#define JM_BASE_ARRAY_H

#include <stddef.h>

#define JM_COUNT(array) (sizeof(array) / sizeof(array)[0])

/* Appends one zeroed item and returns it, or NULL. Earlier items may move. `items` starts as NULL,
 * grows only through here and is released with free(); `count` may be lowered at any time. */
#define JM_ARRAY_PUSH(items, count) \
    ((__typeof__(items))jm_array_push(&(items), &(count), sizeof(__typeof__(*(items)))))
void *jm_array_push(void *items_address, size_t *count, size_t item_size);

/* The same for hot paths: the item is not zeroed, and there is no call unless the array is full. */
#define JM_ARRAY_GROW(items, count) \
    ((__typeof__(items))jm_array_grow(items, &(items), &(count), sizeof(__typeof__(*(items)))))
static inline void *jm_array_grow(void *items, void *items_address, size_t *count, size_t item_size)
{
    if ((*count & (*count - 1)) == 0)
        return jm_array_push(items_address, count, item_size);
    return (char *)items + (*count)++ * item_size;
}

#endif
