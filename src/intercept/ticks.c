#include "intercept/ticks.h"

#include <string.h>

#include "base/file.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* Reading both clocks takes well under this, unless the thread is interrupted. */
#define UNDISTURBED_TICKS 2000
#define FIRST_MEASUREMENT_NS 20000

bool jm_ticks_from_cpu;
static struct jm_moment origin;

static bool cpu_counter_is_steady(void)
{
#if defined(__x86_64__)
    /* The kernel withdraws a TSC that drifts or differs between CPUs. */
    char sources[256];
    if (jm_read_text("/sys/devices/system/clocksource/clocksource0", "available_clocksource",
                     sources, sizeof sources, NULL) < 0)
        return false;
    const char *tsc = strstr(sources, "tsc ");
    unsigned eax, ebx, ecx, edx;
    if (tsc == sources)
        return true;
    /* Under a hypervisor that prefers its own clock, it must also promise a constant rate. */
    return tsc && tsc[-1] == ' ' && __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) &&
           (edx & 1U << 8);
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

void jm_ticks_start(void)
{
    if (origin.ns)
        return;
    jm_ticks_from_cpu = cpu_counter_is_steady();
    origin = jm_moment_now();
    while (jm_ticks_from_cpu && jm_monotonic_ns() - origin.ns < FIRST_MEASUREMENT_NS)
        continue;
}

struct jm_moment jm_moment_now(void)
{
    for (int tries = 1;; tries++) {
        uint64_t before = jm_ticks();
        int64_t ns = jm_monotonic_ns();
        uint64_t gap = jm_ticks_between(before, jm_ticks());
        if (gap < UNDISTURBED_TICKS || tries == 4)
            return (struct jm_moment){before + gap / 2, ns};
    }
}

double jm_ns_per_tick(struct jm_moment now)
{
    if (!jm_ticks_from_cpu || now.ticks <= origin.ticks || now.ns <= origin.ns)
        return 1;
    return (double)(now.ns - origin.ns) / (double)(now.ticks - origin.ticks);
}
