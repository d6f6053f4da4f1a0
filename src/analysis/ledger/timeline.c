#include "analysis/ledger/timeline.h"

#include <errno.h>

#include "analysis/ledger/search.h"
#include "base/array.h"

static double total_of(const struct jm_timeline *timeline, size_t count)
{
    return count ? timeline->items[count - 1].total_seconds : 0;
}

int jm_timeline_append(struct jm_timeline *timeline, double start, double end)
{
    size_t count = timeline->count;
    double total = total_of(timeline, count);
    if (count) {
        double length = total - total_of(timeline, count - 1);
        start = fmax(start, timeline->items[count - 1].start + length);
    }
    if (end <= start)
        return 0;
    struct jm_stretch *stretch = JM_ARRAY_GROW(timeline->items, timeline->count);
    if (!stretch)
        return -ENOMEM;
    *stretch = (struct jm_stretch){start, total + (end - start)};
    return 0;
}

void jm_timeline_rewind(struct jm_timeline *timeline, double time)
{
    timeline->count = JM_COUNT_BELOW(timeline->items, timeline->count, start, time);
}

static double seconds_before(const struct jm_timeline *timeline, double time)
{
    size_t count = JM_COUNT_BELOW(timeline->items, timeline->count, start, time);
    if (count == 0)
        return 0;
    const struct jm_stretch *last = &timeline->items[count - 1];
    return fmin(last->total_seconds, total_of(timeline, count - 1) + (time - last->start));
}

double jm_timeline_seconds(const struct jm_timeline *timeline, double from, double to)
{
    return to > from ? fmax(0, seconds_before(timeline, to) - seconds_before(timeline, from)) : 0;
}
