#include "sim_clock.h"

#include <stdlib.h>

#include "base/array.h"

void sim_clock_free(struct sim_clock *clock)
{
    free(clock->heap);
    *clock = (struct sim_clock){0};
}

bool sim_clock_plan(struct sim_clock *clock, struct sim_event event)
{
    size_t at = clock->count;
    if (!JM_ARRAY_PUSH(clock->heap, clock->count))
        return false;
    for (; at > 0 && clock->heap[(at - 1) / 2].at_ns > event.at_ns; at = (at - 1) / 2)
        clock->heap[at] = clock->heap[(at - 1) / 2];
    clock->heap[at] = event;
    return true;
}

bool sim_clock_next(struct sim_clock *clock, int64_t end_ns, struct sim_event *out)
{
    struct sim_event *heap = clock->heap;
    if (clock->count == 0 || heap[0].at_ns > end_ns) {
        clock->now_ns = end_ns;
        return false;
    }
    *out = heap[0];
    clock->now_ns = out->at_ns;
    struct sim_event last = heap[--clock->count];
    size_t at = 0;
    for (size_t child = 1; child < clock->count; at = child, child = 2 * at + 1) {
        child += child + 1 < clock->count && heap[child + 1].at_ns < heap[child].at_ns;
        if (heap[child].at_ns >= last.at_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return true;
}
