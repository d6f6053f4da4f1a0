#include "analysis/compat/proxy_curve.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

double jm_proxy_curve_slope(const struct jm_trace_curve *curve, size_t index)
{
    const struct jm_trace_point *point = &curve->points[index];
    if (index == 0 || !(point->time > point[-1].time))
        return 0;
    return (point->value - point[-1].value) / (point->time - point[-1].time);
}

/* `*index` only moves forward, as the times asked for do. */
static double value_at(const struct jm_trace_curve *curve, size_t *index, double time, bool as_rate)
{
    while (*index < curve->count && curve->points[*index].time < time)
        ++*index;
    if (*index == curve->count || curve->points[*index].time != time || (as_rate && *index == 0))
        return NAN;
    return as_rate ? jm_proxy_curve_slope(curve, *index) : curve->points[*index].value;
}

int jm_proxy_curve(const struct jm_proxy_formula *formula, const struct jm_trace_curve *sources,
                   struct jm_trace_curve *out)
{
    *out = (struct jm_trace_curve){.is_gauge = sources->is_gauge || formula->of_rates,
                                   .period_seconds = sources->period_seconds,
                                   .points = calloc(sources->count + 1, sizeof *out->points)};
    if (!out->points)
        return -ENOMEM;
    size_t indices[JM_PROXY_SOURCES] = {0};
    for (size_t i = 0; i < sources->count; i++) {
        struct jm_trace_point point = sources->points[i];
        double values[JM_PROXY_SOURCES] = {0};
        for (size_t s = 0; s < JM_PROXY_SOURCES && formula->sources[s][0]; s++)
            values[s] = value_at(&sources[s], &indices[s], point.time, formula->of_rates);
        if (formula->operation != JM_PROXY_SAME || formula->of_rates)
            point.value = point.min = point.max = jm_proxy_apply(formula, values);
        if (isfinite(point.value))
            out->points[out->count++] = point;
    }
    return 0;
}

void jm_proxy_curve_thin(struct jm_trace_curve *curve, size_t max_points)
{
    if (curve->count <= max_points)
        return;
    size_t step = 1 + (curve->count - 2) / (max_points - 1), kept = 1;
    for (size_t first = 1; first < curve->count; first += step) {
        size_t end = first + step < curve->count ? first + step : curve->count;
        struct jm_trace_point merged = curve->points[end - 1];
        if (curve->is_gauge)
            merged.value = 0;
        for (size_t i = first; i < end && curve->is_gauge; i++) {
            merged.value += curve->points[i].value / (double)(end - first);
            merged.min = fmin(merged.min, curve->points[i].min);
            merged.max = fmax(merged.max, curve->points[i].max);
        }
        curve->points[kept++] = merged;
    }
    curve->count = kept;
    curve->period_seconds *= (double)step;
}
