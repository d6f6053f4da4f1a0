#include "collect/process/amounts.h"

#include <math.h>

union jm_amounts jm_amounts_unknown(void)
{
    return (union jm_amounts){.usage = jm_usage_unknown(), .cpu_seconds = NAN};
}

union jm_amounts jm_amounts_of(const struct jm_usage *usage)
{
    return (union jm_amounts){
        .usage = *usage, .cpu_seconds = jm_add_known(usage->user_seconds, usage->system_seconds)};
}

void jm_amounts_add(union jm_amounts *into, const union jm_amounts *from)
{
    jm_usage_add(&into->usage, &from->usage);
    into->cpu_seconds = jm_add_known(into->cpu_seconds, from->cpu_seconds);
}

void jm_amounts_raise(union jm_amounts *into, const union jm_amounts *at_least)
{
    jm_usage_raise(&into->usage, &at_least->usage);
    into->cpu_seconds = fmax(into->cpu_seconds, at_least->cpu_seconds);
}

union jm_amounts jm_amounts_excess(const union jm_amounts *a, const union jm_amounts *b)
{
    union jm_amounts excess;
    for (size_t i = 0; i < JM_AMOUNT_COUNT; i++) {
        double difference = isnan(b->field[i]) ? a->field[i] : a->field[i] - b->field[i];
        excess.field[i] = difference < 0 ? 0 : difference;
    }
    return excess;
}
