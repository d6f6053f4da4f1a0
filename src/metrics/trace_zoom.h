/* Cuts a curve down to what a chart can show. */
#ifndef JM_METRICS_TRACE_ZOOM_H
#define JM_METRICS_TRACE_ZOOM_H

#include "metrics/trace_curve.h"

/* All zeroes changes nothing. */
struct jm_trace_zoom {
    double from, to;   /* One point to each side is kept, so that a line reaches the edges. */
    bool rate;         /* A counter becomes the gauge of its increase per second. */
    size_t max_points; /* Gaps come on top. */
};

/* In place. A gauge keeps its extremes, and a gap stays if it is longer than the new period. */
void jm_trace_curve_zoom(struct jm_trace_curve *curve, struct jm_trace_zoom zoom);

#endif
