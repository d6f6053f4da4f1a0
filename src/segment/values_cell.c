#include "segment/values_cell.h"

#include <math.h>
#include <string.h>

/* Nothing is called this often, so a larger count is damage. */
#define COUNT_MAX (UINT64_C(1) << 53)

#define GAUGE(member) offsetof(struct jm_gauge_cell, member)
#define BUCKET(i) (offsetof(struct jm_histogram_cell, counts) + (i) * sizeof(uint64_t))

static double real_at(const void *cell, size_t offset)
{
    double value;
    memcpy(&value, (const char *)cell + offset, sizeof value);
    return value;
}

static uint64_t whole_at(const void *cell, size_t offset)
{
    uint64_t value;
    memcpy(&value, (const char *)cell + offset, sizeof value);
    return value;
}

/* The kernel need not copy a word in one piece. One that is torn by a carry is at most doubled. */
static enum jm_cell_verdict judge_rise(double before, double now)
{
    if (!isfinite(now) || now < before / 2)
        return JM_CELL_BAD;
    return now < before ? JM_CELL_STALE : JM_CELL_GOOD;
}

static enum jm_cell_verdict judge_count(const void *before, const void *now, size_t offset)
{
    if (whole_at(now, offset) > COUNT_MAX)
        return JM_CELL_BAD;
    return judge_rise((double)whole_at(before, offset), (double)whole_at(now, offset));
}

static enum jm_cell_verdict judge_gauge(const void *before, const void *now)
{
    for (size_t offset = GAUGE(sums); offset <= GAUGE(last); offset += sizeof(double))
        if (!isfinite(real_at(now, offset)))
            return JM_CELL_BAD;
    if (whole_at(now, GAUGE(last_ns)) > INT64_MAX)
        return JM_CELL_BAD;
    if (whole_at(now, GAUGE(count)) && real_at(now, GAUGE(min)) > real_at(now, GAUGE(max)))
        return JM_CELL_STALE;
    return judge_count(before, now, GAUGE(count));
}

enum jm_cell_verdict jm_cell_judge(const struct jm_definition *definition, const void *before,
                                   const void *now)
{
    if (definition->kind == JM_VALUE_COUNTER)
        return judge_rise(real_at(before, 0), real_at(now, 0));
    if (definition->kind == JM_VALUE_GAUGE)
        return judge_gauge(before, now);
    enum jm_cell_verdict worst = isfinite(real_at(now, 0)) ? JM_CELL_GOOD : JM_CELL_BAD;
    for (size_t i = 0; i <= definition->bound_count; i++) {
        enum jm_cell_verdict verdict = judge_count(before, now, BUCKET(i));
        worst = verdict > worst ? verdict : worst;
    }
    return worst;
}

void jm_value_clear(struct jm_value *value)
{
    value->sum = value->count = 0;
    if (value->definition.kind == JM_VALUE_HISTOGRAM)
        memset(value->buckets, 0, (value->definition.bound_count + 1) * sizeof(double));
}

static void add_gauge(struct jm_value *value, const void *cell)
{
    uint64_t count = whole_at(cell, GAUGE(count));
    if (count == 0)
        return;
    double last = real_at(cell, GAUGE(last));
    int64_t last_ns = (int64_t)whole_at(cell, GAUGE(last_ns));
    if (value->count == 0)
        value->min = value->max = last;
    if (value->count == 0 || last_ns >= value->last_ns) {
        value->last = last;
        value->last_ns = last_ns;
    }
    /* A live writer may have set `last` after the extremes were copied. */
    double extremes[] = {real_at(cell, GAUGE(min)), real_at(cell, GAUGE(max)), last};
    for (size_t i = 0; i < 3; i++) {
        value->min = extremes[i] < value->min ? extremes[i] : value->min;
        value->max = extremes[i] > value->max ? extremes[i] : value->max;
    }
    value->count += (double)count;
    value->sum = jm_add_finite(value->sum, real_at(cell, GAUGE(sums) + count % 2 * sizeof(double)));
}

void jm_value_add_cell(struct jm_value *value, const void *cell)
{
    if (value->definition.kind == JM_VALUE_GAUGE) {
        add_gauge(value, cell);
        return;
    }
    value->sum = jm_add_finite(value->sum, real_at(cell, 0));
    if (value->definition.kind == JM_VALUE_HISTOGRAM)
        for (size_t i = 0; i <= value->definition.bound_count; i++)
            value->buckets[i] += (double)whole_at(cell, BUCKET(i));
}
