/* A histogram's handle is the address of its series, which has the bounds. */
#include <math.h>

#include "base/array.h"
#include "client/lanes.h"
#include "jobmeter.h"

/* Wide, since a value may be in any unit: from a microsecond in seconds to gigabytes in bytes. */
static const double default_bounds[] = {
    1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3,
    1e-2, 2.5e-2, 5e-2, 1e-1, 2.5e-1, 5e-1, 1e0,  2.5e0,  5e0,  1e1,  2.5e1,  5e1,
    1e2,  2.5e2,  5e2,  1e3,  2.5e3,  5e3,  1e4,  2.5e4,  5e4,  1e5,  2.5e5,  5e5,
    1e6,  2.5e6,  5e6,  1e7,  2.5e7,  5e7,  1e8,  2.5e8,  5e8,  1e9,  2.5e9,  5e9,
};

static jobmeter_histogram *get(const char *name, const char *help, const double *bounds,
                               size_t count)
{
    return (jobmeter_histogram *)jm_client_series(
        &(struct jm_definition){JM_VALUE_HISTOGRAM, name, help, bounds, count});
}

jobmeter_histogram *jobmeter_histogram_get(const char *name, const char *help)
{
    return get(name, help, default_bounds, JM_COUNT(default_bounds));
}

jobmeter_histogram *jobmeter_histogram_get_with_bounds(const char *name, const char *help,
                                                       const double *bounds, size_t count)
{
    /* Prometheus's own clients allow the last bucket to be spelled out. */
    if (bounds && count && bounds[count - 1] == INFINITY)
        count--;
    return get(name, help, bounds, count);
}

static size_t find_bucket(const struct jm_definition *definition, double value)
{
    size_t low = 0, high = definition->bound_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (value <= definition->bounds[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void jobmeter_histogram_observe(jobmeter_histogram *histogram, double value)
{
    const struct jm_client_series *series = (const struct jm_client_series *)histogram;
    struct jm_histogram_cell *cell = series && isfinite(value) ? jm_client_cell(series->id) : NULL;
    if (!cell)
        return;
    _Atomic uint64_t *count = &cell->counts[find_bucket(&series->written.definition, value)];
    double sum = atomic_load_explicit(&cell->sum, memory_order_relaxed);
    atomic_store_explicit(&cell->sum, jm_add_finite(sum, value), memory_order_relaxed);
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}
