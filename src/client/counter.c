/* A counter's handle is its series' id, so that an add reads nothing that threads share. */
#include <stdint.h>
#include <string.h>

#include "client/lanes.h"
#include "jobmeter.h"

/* As integers, exactly the finite doubles that are not negative lie below this. */
#define INFINITY_BITS UINT64_C(0x7ff0000000000000)

jobmeter_counter *jobmeter_counter_get(const char *name, const char *help)
{
    const struct jm_client_series *series = jm_client_series(
        &(struct jm_definition){.kind = JM_VALUE_COUNTER, .key = name, .help = help});
    return series ? (jobmeter_counter *)(uintptr_t)series->id : NULL;
}

/* Only this thread writes the cell, so a load and a store lose nothing. */
static inline void add(struct jm_counter_cell *cell, uint64_t amount_bits)
{
    double amount;
    memcpy(&amount, &amount_bits, sizeof amount);
    double total = atomic_load_explicit(&cell->total, memory_order_relaxed);
    atomic_store_explicit(&cell->total, total + amount, memory_order_relaxed);
}

__attribute__((noinline, cold)) static void add_first(size_t id, uint64_t amount_bits)
{
    struct jm_counter_cell *cell = jm_client_cell(id);
    if (cell)
        add(cell, amount_bits);
}

void jobmeter_counter_add(jobmeter_counter *counter, double amount)
{
    uint64_t bits;
    memcpy(&bits, &amount, sizeof bits);
    /* Before glibc 2.40, a thread's first use of a TLS descriptor in a library opened by dlopen may
     * overwrite the floating-point registers. This keeps the amount in an integer one. */
    __asm__("" : "+r"(bits));
    if (__builtin_expect(bits >= INFINITY_BITS, 0))
        return;
    size_t id = (uintptr_t)counter;
    const struct jm_lane_view *lane = &jm_own_lane;
    if (__builtin_expect(id < lane->size && lane->cells[id], 1))
        add(lane->cells[id], bits);
    else
        add_first(id, bits);
}
