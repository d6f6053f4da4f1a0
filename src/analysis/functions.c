#include "analysis/functions.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

static struct jm_call *find_or_add(struct jm_functions *functions, const char *name)
{
    size_t low = 0, high = functions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strncmp(name, functions->items[middle].name, JM_CALL_NAME_SIZE - 1);
        if (order == 0)
            return &functions->items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    if (!JM_ARRAY_PUSH(functions->items, functions->count))
        return NULL;
    struct jm_call *added = &functions->items[low];
    memmove(added + 1, added, (functions->count - 1 - low) * sizeof *added);
    *added = (struct jm_call){.bytes = NAN};
    jm_copy_text(added->name, sizeof added->name, name);
    return added;
}

int jm_functions_add(struct jm_functions *into, const struct jm_call *calls, size_t count,
                     double factor)
{
    for (size_t i = 0; i < count; i++) {
        struct jm_call *total = find_or_add(into, calls[i].name);
        if (!total)
            return -ENOMEM;
        total->calls = jm_add_known(total->calls, calls[i].calls * factor);
        total->seconds = jm_add_known(total->seconds, calls[i].seconds * factor);
        total->bytes = jm_add_known(total->bytes, calls[i].bytes * factor);
    }
    return 0;
}
