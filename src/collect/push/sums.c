/* A distribution's basis and sums are laid out like its values, but hold each bucket's own count.
 * The place of the count holds the observations above the last finite bound. */
#include "collect/push/sums.h"

#include <math.h>

/* Knuth's two-sum: the rounded sum, and exactly what the rounding lost. */
static inline struct jm_gw_sum exact_sum(double a, double b)
{
    double high = a + b, from_b = high - a;
    return (struct jm_gw_sum){high, (a - (high - from_b)) + (b - from_b)};
}

static inline void add(struct jm_gw_sum *sum, struct jm_gw_sum change)
{
    struct jm_gw_sum highs = exact_sum(sum->high, change.high);
    struct jm_gw_sum lows = exact_sum(sum->low, change.low);
    highs = exact_sum(highs.high, highs.low + lows.high);
    *sum = exact_sum(highs.high, highs.low + lows.low);
}

static inline void add_change(struct jm_gw_cell *cell, size_t index, double from, double to)
{
    struct jm_gw_sum change = exact_sum(to, -from);
    add(&cell->sums[index], change);
    add(&cell->series->totals[index], change);
}

static void update_counter(struct jm_gw_cell *cell, double *basis, double value)
{
    if (value == *basis || value < 0 || !jm_gw_is_summable(value))
        return;
    add_change(cell, 0, value < *basis ? 0 : *basis, value);
    *basis = value;
}

/* `others` is how many groups besides this one are in the sum. Alone, it sheds any old error. */
static void replace_share(struct jm_gw_sum *sum, size_t others, double from, double to)
{
    if (others == 0) {
        *sum = (struct jm_gw_sum){to, 0};
    } else if (from != to) {
        add(sum, exact_sum(to, -from));
    }
}

static void update_gauge(struct jm_gw_cell *cell, double from, double to)
{
    struct jm_gw_series *series = cell->series;
    struct jm_gw_history *history = jm_gw_history_of(cell);
    bool was_in = jm_gw_is_summable(from), is_in = jm_gw_is_summable(to);
    from = was_in ? from : 0;
    to = is_in ? to : 0;
    uint32_t in_job = (uint32_t)history->sharers - was_in, in_all = series->sharers - was_in;
    replace_share(cell->sums, in_job, from, to);
    replace_share(series->totals, in_all, from, to);
    history->sharers = in_job + is_in;
    series->sharers = in_all + is_in;
    if (!is_in)
        return;
    double now = history->last = cell->sums->high;
    if (history->count == 0 || now < history->min)
        history->min = now;
    if (history->count == 0 || now > history->max)
        history->max = now;
    history->sum += now;
    history->count++;
}

static size_t bucket_count(const struct jm_gw_series *series)
{
    return jm_gw_sum_count(series) - JM_GW_POINTS;
}

static size_t finite_bucket_count(const struct jm_gw_series *series)
{
    size_t count = bucket_count(series);
    return count - (count > 0 && jm_gw_bounds(series)[count - 1] == INFINITY);
}

double jm_gw_observations(const struct jm_gw_series *series, const double *values)
{
    size_t buckets = bucket_count(series);
    double in_buckets = buckets ? values[JM_GW_POINTS + buckets - 1] : 0;
    return in_buckets > values[JM_GW_COUNT] ? in_buckets : values[JM_GW_COUNT];
}

bool jm_gw_counts_are_sound(const struct jm_gw_series *series, const double *values)
{
    double below = 0;
    for (size_t i = JM_GW_POINTS; i < jm_gw_sum_count(series); below = values[i++])
        if (!jm_gw_is_summable(values[i]) || values[i] < below)
            return false;
    return jm_gw_is_summable(values[JM_GW_COUNT]) && values[JM_GW_COUNT] >= 0;
}

/* What the basis would hold at `index`, which is not the sum's. */
static double own_count(const struct jm_gw_series *series, const double *values, size_t index)
{
    size_t finite_end = JM_GW_POINTS + finite_bucket_count(series);
    if (index == JM_GW_COUNT)
        return jm_gw_observations(series, values) -
               (finite_end > JM_GW_POINTS ? values[finite_end - 1] : 0);
    return values[index] - (index > JM_GW_POINTS ? values[index - 1] : 0);
}

static bool has_restarted(const struct jm_gw_series *series, const double *basis,
                          const double *values)
{
    bool rose = false;
    for (size_t i = JM_GW_COUNT; i < JM_GW_POINTS + finite_bucket_count(series); i++) {
        double count = own_count(series, values, i);
        /* Fractional counts differ by rounding alone once those below them have changed. */
        if (count < basis[i] - 1e-14 * jm_gw_observations(series, values))
            return true;
        rose |= count > basis[i];
    }
    if (!(series->flags & JM_GW_HAS_SUM) || !jm_gw_is_summable(values[JM_GW_SUM]) ||
        values[JM_GW_SUM] >= basis[JM_GW_SUM])
        return false;
    /* A sum may fall only where observations are evidently negative. */
    bool is_signed =
        values[JM_GW_SUM] < 0 || (bucket_count(series) > 0 && jm_gw_bounds(series)[0] <= 0);
    return !(rose && is_signed);
}

static void update_distribution(struct jm_gw_cell *cell, double *basis, const double *values,
                                bool may_restart)
{
    const struct jm_gw_series *series = cell->series;
    if (!jm_gw_counts_are_sound(series, values))
        return;
    if (may_restart && has_restarted(series, basis, values))
        memset(basis, 0, jm_gw_basis_width(series) * sizeof *basis);
    if (series->flags & JM_GW_HAS_SUM && jm_gw_is_summable(values[JM_GW_SUM])) {
        add_change(cell, JM_GW_SUM, basis[JM_GW_SUM], values[JM_GW_SUM]);
        basis[JM_GW_SUM] = values[JM_GW_SUM];
    }
    for (size_t i = JM_GW_COUNT; i < JM_GW_POINTS + finite_bucket_count(series); i++) {
        double count = own_count(series, values, i);
        if (count > basis[i]) {
            add_change(cell, i, basis[i], count);
            basis[i] = count;
        }
    }
}

void jm_gw_update(struct jm_gw_cells *cells, struct jm_gw_part *part, const double *values,
                  bool may_restart)
{
    for (struct jm_gw_cursor at = jm_gw_cursor_at(part); at.series != at.end; jm_gw_advance(&at)) {
        struct jm_gw_cell *cell = jm_gw_cell_at(cells, *at.cell);
        const double *pushed = values + (at.values - part->values);
        if ((*at.series)->role == JM_GW_COUNTER)
            update_counter(cell, at.basis, *pushed);
        else if ((*at.series)->role == JM_GW_GAUGE)
            update_gauge(cell, *at.values, *pushed);
        else if ((*at.series)->role == JM_GW_DISTRIBUTION)
            update_distribution(cell, at.basis, pushed, may_restart);
    }
    memcpy(part->values, values, part->block->width * sizeof *values);
}

/* A histogram that has gained buckets goes on. One that has lost any is another. */
static void carry_distribution(const struct jm_gw_cursor *from, const struct jm_gw_cursor *to)
{
    const double *old = jm_gw_bounds(*from->series), *new = jm_gw_bounds(*to->series);
    size_t carried = 0, old_count = finite_bucket_count(*from->series);
    memcpy(to->basis, from->basis, JM_GW_POINTS * sizeof *to->basis);
    for (size_t i = 0; i < finite_bucket_count(*to->series) && carried < old_count; i++)
        if (new[i] == old[carried])
            to->basis[JM_GW_POINTS + i] = from->basis[JM_GW_POINTS + carried++];
    if (carried < old_count)
        memset(to->basis, 0, jm_gw_basis_width(*to->series) * sizeof *to->basis);
}

/* The two have the same labels. False if `to` starts afresh all the same. */
static bool carry(const struct jm_gw_cursor *from, const struct jm_gw_cursor *to)
{
    const struct jm_gw_series *old = *from->series, *new = *to->series;
    if (old->role == JM_GW_COUNTER && new->role == JM_GW_COUNTER)
        *to->basis = *from->basis;
    else if (old->role == JM_GW_DISTRIBUTION && old->type == new->type)
        carry_distribution(from, to);
    else if (old == new)
        *to->values = *from->values;
    else
        return false;
    return true;
}

void jm_gw_hand_over(struct jm_gw_cells *cells, const struct jm_gw_part *from,
                     struct jm_gw_part *to)
{
    for (size_t i = 0; to && i < to->block->width; i++)
        to->values[i] = NAN;
    struct jm_gw_cursor old = jm_gw_cursor_at(from), new = jm_gw_cursor_at(to);
    for (; old.series != old.end; jm_gw_advance(&old)) {
        int order = 1;
        while (new.series != new.end &&
               (order = jm_gw_compare(jm_gw_labels(*new.series), jm_gw_labels(*old.series))) < 0)
            jm_gw_advance(&new);
        if (!(order == 0 && carry(&old, &new)) && (*old.series)->role == JM_GW_GAUGE)
            update_gauge(jm_gw_cell_at(cells, *old.cell), *old.values, NAN);
    }
}
