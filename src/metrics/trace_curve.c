#include "metrics/trace_curve.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"

/* As far back as a sample of one period and a late tick reaches. A longer one gives one point. */
#define MAX_SLOTS_BACK 4

struct cell {
    int64_t slot;
    struct jm_trace_value value;
    int64_t first_slot; /* Those from here on are no gap, though they may have no cell. */
};

/* By rising slot. Only slots with a value are held, since attempts may lie months apart. */
struct cells {
    struct cell *items;
    size_t count;
};

void jm_trace_curve_free(struct jm_trace_curve *curve)
{
    free(curve->points);
    *curve = (struct jm_trace_curve){0};
}

static int put(struct cells *cells, struct cell more, bool is_gauge)
{
    struct cell *cell = cells->count ? &cells->items[cells->count - 1] : NULL;
    if (cell && cell->slot >= more.slot && is_gauge)
        jm_trace_gauge_merge(&cell->value, &more.value);
    else if (cell && cell->slot >= more.slot)
        cell->value = more.value;
    else if ((cell = JM_ARRAY_PUSH(cells->items, cells->count)))
        *cell = more;
    if (cell && more.first_slot < cell->first_slot)
        cell->first_slot = more.first_slot;
    return cell ? 0 : -ENOMEM;
}

/* A part is moved by up to half a second, so that its ticks do not straddle the job's slots. */
static int64_t slot_in_job(struct jm_trace_grid job, const struct jm_trace_track *track,
                           int64_t time_ms)
{
    int64_t half = JM_TRACE_BASE_PERIOD_MS / 2, later_ms = track->grid.origin_ms - job.origin_ms;
    if (later_ms <= 0 || time_ms <= job.origin_ms)
        return jm_trace_slot(job, time_ms);
    int64_t moved_ms = time_ms - ((later_ms + half) % JM_TRACE_BASE_PERIOD_MS - half);
    return jm_trace_slot(job, moved_ms > job.origin_ms ? moved_ms : job.origin_ms + 1);
}

static int resample(struct jm_trace_grid job, const struct jm_trace_track *track, bool is_gauge,
                    struct cells *out)
{
    int rc = 0;
    for (size_t i = 0; i < track->count && rc == 0; i++) {
        const struct jm_trace_reading *reading = &track->readings[i];
        if (isnan(reading->value.value))
            continue;
        int64_t last = slot_in_job(job, track, reading->time_ms);
        int64_t slot = slot_in_job(job, track, reading->start_ms) + 1;
        /* Slots that a late tick passed over are no gap. */
        if (out->count && last - slot <= MAX_SLOTS_BACK) {
            struct jm_trace_value held =
                is_gauge ? reading->value : out->items[out->count - 1].value;
            for (; slot < last && rc == 0; slot++)
                rc = put(out, (struct cell){slot, held, slot}, is_gauge);
        }
        bool follows = i > 0 && !isnan(reading[-1].value.value) && slot < last;
        if (rc == 0)
            rc = put(out, (struct cell){last, reading->value, follows ? slot : last}, is_gauge);
    }
    return rc;
}

static int add_cells(struct cells *sum, const struct cells *more, bool is_gauge)
{
    const struct cells *sides[] = {sum, more};
    size_t next[] = {0, 0};
    double totals[] = {0, 0};
    struct cells merged = {0};
    int rc = 0;
    while (rc == 0 && (next[0] < sum->count || next[1] < more->count)) {
        bool side = next[0] == sum->count ||
                    (next[1] < more->count && more->items[next[1]].slot < sum->items[next[0]].slot);
        struct cell cell = sides[side]->items[next[side]++];
        totals[side] = cell.value.value;
        if (!is_gauge)
            cell.value = jm_trace_value_of(totals[0] + totals[1], 0);
        /* What the other side covers is no gap either. */
        const struct cells *other = sides[!side];
        if (next[!side] < other->count && other->items[next[!side]].first_slot < cell.first_slot)
            cell.first_slot = other->items[next[!side]].first_slot;
        rc = put(&merged, cell, is_gauge);
    }
    free(sum->items);
    *sum = merged;
    return rc;
}

/* In pairs, so that many short parts do not each cost a pass over the whole job. */
static int merge_tracks(struct jm_trace_grid job, const struct jm_trace_track *tracks, size_t count,
                        bool is_gauge, struct cells *out)
{
    if (count == 1)
        return resample(job, tracks, is_gauge, out);
    struct cells more = {0};
    int rc = merge_tracks(job, tracks, count / 2, is_gauge, out);
    if (rc == 0)
        rc = merge_tracks(job, tracks + count / 2, count - count / 2, is_gauge, &more);
    if (rc == 0)
        rc = add_cells(out, &more, is_gauge);
    free(more.items);
    return rc;
}

struct span {
    struct jm_trace_grid grid;
    int64_t end_ms;
    int64_t last_slot;
};

static struct span span_of(const struct jm_trace_track *tracks, size_t count)
{
    struct span span = {.grid = {INT64_MAX, JM_TRACE_BASE_PERIOD_MS}, .last_slot = -1};
    for (const struct jm_trace_track *track = tracks; track < tracks + count; track++) {
        if (track->count && track->grid.origin_ms < span.grid.origin_ms)
            span.grid.origin_ms = track->grid.origin_ms;
        if (track->count && track->grid.period_ms > span.grid.period_ms)
            span.grid.period_ms = track->grid.period_ms;
    }
    for (const struct jm_trace_track *track = tracks; track < tracks + count; track++) {
        if (track->count == 0)
            continue;
        int64_t end_ms = track->readings[track->count - 1].time_ms;
        int64_t slot = slot_in_job(span.grid, track, end_ms);
        span.end_ms = end_ms > span.end_ms ? end_ms : span.end_ms;
        span.last_slot = slot > span.last_slot ? slot : span.last_slot;
    }
    return span;
}

static int add_point(struct jm_trace_curve *curve, const struct span *span, int64_t slot,
                     struct jm_trace_value value)
{
    struct jm_trace_point *point = JM_ARRAY_PUSH(curve->points, curve->count);
    if (!point)
        return -ENOMEM;
    int64_t time_ms =
        slot == span->last_slot ? span->end_ms : span->grid.origin_ms + slot * span->grid.period_ms;
    *point = (struct jm_trace_point){(double)time_ms / 1000, value.value, value.min, value.max};
    return 0;
}

static int add_points(struct jm_trace_curve *curve, const struct span *span,
                      const struct cells *cells)
{
    const struct jm_trace_value gap = jm_trace_value_of(NAN, 0);
    int64_t next = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const struct cell *cell = &cells->items[i];
        if ((cell->first_slot > next && add_point(curve, span, next, gap) < 0) ||
            add_point(curve, span, cell->slot, cell->value) < 0)
            return -ENOMEM;
        next = cell->slot + 1;
    }
    if (next < span->last_slot && add_point(curve, span, next, gap) < 0)
        return -ENOMEM;
    return next <= span->last_slot ? add_point(curve, span, span->last_slot, gap) : 0;
}

int jm_trace_curve_merge(const struct jm_trace_track *tracks, size_t count, bool is_gauge,
                         struct jm_trace_curve *out)
{
    struct span span = span_of(tracks, count);
    *out = (struct jm_trace_curve){is_gauge, (double)span.grid.period_ms / 1000, NULL, 0};
    struct cells cells = {0};
    int rc = count ? merge_tracks(span.grid, tracks, count, is_gauge, &cells) : 0;
    if (rc == 0)
        rc = add_points(out, &span, &cells);
    free(cells.items);
    if (rc < 0)
        jm_trace_curve_free(out);
    return rc;
}
