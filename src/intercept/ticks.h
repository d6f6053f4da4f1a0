/* The cheapest steady clock that the machine has. Its rate is measured, never assumed. */
#ifndef JM_INTERCEPT_TICKS_H
#define JM_INTERCEPT_TICKS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* Set once, by jm_ticks_start. */
extern __attribute__((visibility("hidden"))) bool jm_ticks_from_cpu;

static inline uint64_t jm_ticks(void)
{
#if defined(__x86_64__)
    if (__builtin_expect(jm_ticks_from_cpu, 1))
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (__builtin_expect(jm_ticks_from_cpu, 1)) {
        uint64_t ticks;
        __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    return (uint64_t)jm_monotonic_ns();
}

/* Never negative, though two CPUs' counters may differ by a little. */
static inline uint64_t jm_ticks_between(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

struct jm_moment {
    uint64_t ticks;
    int64_t ns; /* CLOCK_MONOTONIC. */
};

/* Picks the clock. Call before the others, and before any other thread can. */
void jm_ticks_start(void);

struct jm_moment jm_moment_now(void);

/* From jm_ticks_start to `now`, so it gets more exact as the process ages. */
double jm_ns_per_tick(struct jm_moment now);

#endif
