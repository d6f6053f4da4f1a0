#include "base/clock.h"

#include <limits.h>
#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * JM_NS_PER_SECOND + now.tv_nsec;
}

int64_t jm_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

double jm_unix_seconds(void)
{
    return (double)read_ns(CLOCK_REALTIME) / 1e9;
}

int jm_ms_until(int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - jm_monotonic_ns();
    if (left_ns <= 0)
        return 0;
    int64_t left_ms = (left_ns - 1) / JM_NS_PER_MS + 1;
    return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

struct jm_steady_clock jm_steady_clock_start(void)
{
    return (struct jm_steady_clock){jm_unix_seconds() - (double)jm_monotonic_ns() / 1e9};
}

double jm_steady_seconds(struct jm_steady_clock clock, int64_t monotonic_ns)
{
    return clock.offset_seconds + (double)monotonic_ns / 1e9;
}

double jm_steady_now(struct jm_steady_clock clock)
{
    return jm_steady_seconds(clock, jm_monotonic_ns());
}

double jm_thread_cpu_seconds(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}
