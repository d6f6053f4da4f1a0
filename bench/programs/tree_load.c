/* One node's job for bench_tree.py: tree_load NODE SERIES START_NS STEP_NS.
 *
 * Update N is due at START_NS + N * STEP_NS of the monotonic clock. It raises every series, and
 * last a counter of this node's own, by which its arrival can be seen. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <jobmeter.h>

#define SERIES_MAX 1000

int main(int argc, char **argv)
{
    static jobmeter_counter *counters[SERIES_MAX];
    long count = argc == 5 ? strtol(argv[2], NULL, 10) : -1;
    if (count < 0 || count > SERIES_MAX)
        return 2;
    char name[64];
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "bench_family_%ld_total{item=\"%ld\"}", i / 50, i % 50);
        counters[i] = jobmeter_counter_get(name, NULL);
    }
    snprintf(name, sizeof name, "bench_updates_total{of=\"%s\"}", argv[1]);
    jobmeter_counter *updates = jobmeter_counter_get(name, NULL);
    long long due_ns = strtoll(argv[3], NULL, 10), step_ns = strtoll(argv[4], NULL, 10);
    for (;;) {
        due_ns += step_ns;
        struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        for (long i = 0; i < count; i++)
            jobmeter_counter_add(counters[i], (double)(i + 1));
        jobmeter_counter_add(updates, 1);
    }
}
