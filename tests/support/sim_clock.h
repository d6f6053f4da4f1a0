/* A simulation's time, and the events that lie ahead. All zeroes is the start. */
#ifndef TESTS_SUPPORT_SIM_CLOCK_H
#define TESTS_SUPPORT_SIM_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sim_event {
    int64_t at_ns;
    int kind;
    void *subject;
    uint64_t number;
};

struct sim_clock {
    int64_t now_ns;
    struct sim_event *heap;
    size_t count;
};

void sim_clock_free(struct sim_clock *clock);

/* False without memory. */
bool sim_clock_plan(struct sim_clock *clock, struct sim_event event);

/* Moves on to the earliest event and takes it; or to `end_ns`, and returns false. */
bool sim_clock_next(struct sim_clock *clock, int64_t end_ns, struct sim_event *out);

#endif
