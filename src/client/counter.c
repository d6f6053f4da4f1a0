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

#ifdef JM_X86_TLS_DESCRIPTORS
/* Calling a TLS descriptor costs as much as all the rest of an add. Where the loader has put this
 * library's TLS into the static block, as it does unless that is used up, the lane lies at the same
 * offset from every thread's pointer, and the call can be skipped. */
static intptr_t lane_offset;
/* 0 until `lane_offset` is set, so that one comparison tests both that and the amount. */
static uint64_t direct_limit;

__attribute__((constructor)) static void find_lane_offset(void)
{
    const intptr_t *descriptor;
    intptr_t thread;
    __asm__("lea jm_own_lane@TLSDESC(%%rip), %0" : "=a"(descriptor));
    __asm__("mov %%fs:0, %0" : "=r"(thread));
    /* A static descriptor's argument is the offset, which is negative; a dynamic one's is a
     * pointer. */
    if (descriptor[1] < 0 && thread + descriptor[1] == (intptr_t)&jm_own_lane) {
        lane_offset = descriptor[1];
        atomic_signal_fence(memory_order_release);
        direct_limit = INFINITY_BITS;
    }
}

static inline struct jm_counter_cell *direct_cell(size_t id, uint64_t amount_bits)
{
    if (amount_bits >= direct_limit)
        return NULL;
    size_t size;
    void **cells;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(size) : "r"(lane_offset));
    if (id >= size)
        return NULL;
    __asm__ volatile("mov %%fs:%c2(%1), %0"
                     : "=r"(cells)
                     : "r"(lane_offset), "i"(offsetof(struct jm_lane_view, cells)));
    return cells[id];
}
#else
static inline struct jm_counter_cell *direct_cell(size_t id, uint64_t amount_bits)
{
    return amount_bits < INFINITY_BITS && id < jm_own_lane.size ? jm_own_lane.cells[id] : NULL;
}
#endif

/* The amount waits in memory or an integer register during the call. That matters: before glibc
 * 2.40, a thread's first use of a dynamic TLS descriptor may overwrite the others on x86-64. */
__attribute__((noinline)) static void add_slowly(size_t id, uint64_t amount_bits)
{
    struct jm_counter_cell *cell = amount_bits < INFINITY_BITS ? jm_client_cell(id) : NULL;
    double amount;
    memcpy(&amount, &amount_bits, sizeof amount);
    if (cell)
        cell->total += amount;
}

__attribute__((aligned(64))) void jobmeter_counter_add(jobmeter_counter *counter, double amount)
{
    uint64_t bits;
    memcpy(&bits, &amount, sizeof bits);
    struct jm_counter_cell *cell = direct_cell((uintptr_t)counter, bits);
    if (__builtin_expect(cell != NULL, 1))
        cell->total += amount;
    else
        add_slowly((uintptr_t)counter, bits);
}
