/* Samples the node once a second until it is killed. Prints the CPU seconds of the first sample. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/node.h"

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    static struct jm_series_set set;
    struct jm_node *node;
    double start = cpu_seconds();
    if (jm_node_create(JM_SYSTEM_ROOTS, &set, &node) < 0)
        return 1;
    jm_node_sample(node, jm_unix_seconds(), false);
    printf("%.9f %zu\n", cpu_seconds() - start, set.count);
    fflush(stdout);
    for (;;) {
        sleep(1);
        jm_node_sample(node, jm_unix_seconds(), false);
    }
}
