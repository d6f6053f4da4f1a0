#ifndef JM_BASE_CLOCK_H
#define JM_BASE_CLOCK_H

#include <stdint.h>

#define JM_NS_PER_MS INT64_C(1000000)
#define JM_NS_PER_SECOND INT64_C(1000000000)

int64_t jm_monotonic_ns(void);
double jm_unix_seconds(void);
double jm_thread_cpu_seconds(void);

/* For poll(): milliseconds until a monotonic deadline, rounded up; 0 once it has passed. */
int jm_ms_until(int64_t deadline_ns);

/* Unix time that never steps: the wall clock is read once, and the monotonic clock carries on from
 * there. All of a launch's times on a node come from one, so a duration is never negative. */
struct jm_steady_clock {
    double offset_seconds;
};

struct jm_steady_clock jm_steady_clock_start(void);
double jm_steady_seconds(struct jm_steady_clock clock, int64_t monotonic_ns);
double jm_steady_now(struct jm_steady_clock clock);

#endif
