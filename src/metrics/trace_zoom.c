#include "metrics/trace_zoom.h"

#include <math.h>
#include <string.h>

/* The first point, and the one after a gap, have no rate. Nor has a fall, which is a restart. */
static void make_rate(struct jm_trace_curve *curve)
{
    struct jm_trace_point before = {NAN, NAN, NAN, NAN};
    size_t count = 0;
    for (size_t i = 0; i < curve->count; i++) {
        struct jm_trace_point point = curve->points[i];
        double rate = (point.value - before.value) / (point.time - before.time);
        before = point;
        if (rate >= 0 && isfinite(rate))
            curve->points[count++] = (struct jm_trace_point){point.time, rate, rate, rate};
        else if (count > 0 && !isnan(curve->points[count - 1].value))
            curve->points[count++] = (struct jm_trace_point){point.time, NAN, NAN, NAN};
    }
    curve->count = count;
    curve->is_gauge = true;
}

static void clip(struct jm_trace_curve *curve, double from, double to)
{
    size_t first = 0, end = curve->count;
    while (first + 1 < end && curve->points[first + 1].time <= from)
        first++;
    while (to > 0 && end > first + 1 && curve->points[end - 2].time >= to)
        end--;
    curve->count = end - first;
    if (first > 0)
        memmove(curve->points, curve->points + first, curve->count * sizeof *curve->points);
}

/* Merges those from `*next` on that lie within `period` of it, up to a gap longer than that. */
static struct jm_trace_point merge_some(const struct jm_trace_curve *curve, size_t *next,
                                        double period)
{
    const struct jm_trace_point *points = curve->points;
    struct jm_trace_point merged = points[*next];
    double start = merged.time, sum = 0, weight = 0;
    for (size_t i = *next; i < curve->count && points[i].time < start + period; *next = ++i) {
        if (isnan(points[i].value)) {
            if (i + 1 == curve->count || points[i + 1].time - points[i].time >= period)
                break;
            continue;
        }
        sum += points[i].value;
        weight++;
        merged = curve->is_gauge ? (struct jm_trace_point){points[i].time, sum / weight,
                                                           fmin(merged.min, points[i].min),
                                                           fmax(merged.max, points[i].max)}
                                 : points[i];
    }
    return merged;
}

static void thin_out(struct jm_trace_curve *curve, size_t max_points)
{
    const struct jm_trace_point *points = curve->points;
    double period = (points[curve->count - 1].time - points[0].time) / (double)(max_points - 1);
    if (!(period > 0))
        return;
    /* The first stays as it is, since a counter starts there. */
    size_t count = 1;
    for (size_t next = 1; next < curve->count;) {
        size_t first = next;
        struct jm_trace_point merged = merge_some(curve, &next, period);
        curve->points[count++] = merged;
        next += next == first;
    }
    curve->count = count;
    curve->period_seconds = fmax(curve->period_seconds, period);
}

void jm_trace_curve_zoom(struct jm_trace_curve *curve, struct jm_trace_zoom zoom)
{
    if (zoom.rate && !curve->is_gauge)
        make_rate(curve);
    clip(curve, zoom.from, zoom.to);
    if (zoom.max_points >= 2 && curve->count > zoom.max_points)
        thin_out(curve, zoom.max_points);
}
