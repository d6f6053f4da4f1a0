#include "metrics/signal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

int jm_signal_add(struct jm_signal *signal, double time, double value)
{
    struct jm_signal_point *point = JM_ARRAY_GROW(signal->points, signal->count);
    if (!point)
        return -ENOMEM;
    *point = (struct jm_signal_point){time, value};
    return 0;
}

static size_t end_of_run(const struct jm_signal_point *points, size_t start, size_t count)
{
    size_t end = start + (start < count);
    while (end < count && points[end].time >= points[end - 1].time)
        end++;
    return end;
}

/* Merges the runs that are already in order: files hold one, or one for each rank. */
int jm_signal_sort(struct jm_signal *signal)
{
    struct jm_signal_point *points = signal->points, *left = NULL;
    size_t count = signal->count;
    while (end_of_run(points, 0, count) < count) {
        if (!left && !(left = malloc(count * sizeof *left)))
            return -ENOMEM;
        for (size_t start = 0, end; start < count; start = end) {
            size_t middle = end_of_run(points, start, count), size = middle - start;
            end = end_of_run(points, middle, count);
            memcpy(left, points + start, size * sizeof *left);
            for (size_t i = 0, j = middle, to = start; i < size; to++)
                points[to] = j < end && points[j].time < left[i].time ? points[j++] : left[i++];
        }
    }
    free(left);
    return 0;
}

int jm_signal_from_curve(const struct jm_trace_curve *curve, struct jm_signal *out)
{
    for (size_t i = 1; i < curve->count; i++) {
        const struct jm_trace_point *from = &curve->points[i - 1], *to = &curve->points[i];
        double value =
            curve->is_gauge ? to->value : (to->value - from->value) / (to->time - from->time);
        if (jm_signal_add(out, from->time, isfinite(value) && !isnan(from->value) ? value : NAN) <
            0)
            return -ENOMEM;
    }
    return curve->count ? jm_signal_add(out, curve->points[curve->count - 1].time, NAN) : 0;
}
