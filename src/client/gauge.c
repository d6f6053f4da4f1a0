/* A gauge's handle is its series' id. */
#include <math.h>

#include "base/clock.h"
#include "client/lanes.h"
#include "jobmeter.h"

jobmeter_gauge *jobmeter_gauge_get(const char *name, const char *help)
{
    const struct jm_client_series *series = jm_client_series(
        &(struct jm_definition){.kind = JM_VALUE_GAUGE, .key = name, .help = help});
    return series ? (jobmeter_gauge *)(uintptr_t)series->id : NULL;
}

void jobmeter_gauge_set(jobmeter_gauge *gauge, double value)
{
    struct jm_gauge_cell *cell = isfinite(value) ? jm_client_cell((uintptr_t)gauge) : NULL;
    if (!cell)
        return;
    uint64_t count = atomic_load_explicit(&cell->count, memory_order_relaxed);
    double sum = atomic_load_explicit(&cell->sums[count % 2], memory_order_relaxed);
    atomic_store_explicit(&cell->sums[(count + 1) % 2], jm_add_finite(sum, value),
                          memory_order_relaxed);
    if (count == 0 || value < atomic_load_explicit(&cell->min, memory_order_relaxed))
        atomic_store_explicit(&cell->min, value, memory_order_relaxed);
    if (count == 0 || value > atomic_load_explicit(&cell->max, memory_order_relaxed))
        atomic_store_explicit(&cell->max, value, memory_order_relaxed);
    atomic_store_explicit(&cell->last, value, memory_order_relaxed);
    atomic_store_explicit(&cell->last_ns, jm_monotonic_ns(), memory_order_relaxed);
    /* Last, so that a reader who sees this count finds all that belongs to it. */
    atomic_store_explicit(&cell->count, count + 1, memory_order_release);
}
