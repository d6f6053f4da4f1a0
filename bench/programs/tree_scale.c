/* Runs a simulated tree of NODES, with 500 changing series on each, then loses 5% of them at once.
 * Prints the root's CPU seconds, bytes in and bytes out for each second; the seconds until every
 * survivor was heard again; and whether the root was exact once the others were back. */
#include <stdio.h>
#include <stdlib.h>

#include "../../tests/support/tree_sim.h"

#define MEASURED_SECONDS 3.0
#define LOST_EVERY 20

static double heal(struct sim *sim)
{
    sim_run(sim, 1);
    double seconds = 1;
    for (; sim_longest_silence(sim) > 0.9 && seconds < 60; seconds += 0.25)
        sim_run(sim, 0.25);
    return seconds;
}

int main(int argc, char **argv)
{
    size_t nodes = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (nodes < 2)
        return 2;
    struct sim *sim = sim_create((struct sim_shape){nodes, 16, 1, 500, 1});
    sim_set_working(sim, false);
    sim_run(sim, 3);
    sim_set_working(sim, true);
    sim_run(sim, 1);
    sim_take_costs(sim);
    sim_run(sim, MEASURED_SECONDS);
    struct sim_costs costs = sim_take_costs(sim);

    for (size_t i = 1; i < nodes; i += LOST_EVERY)
        sim_kill(sim, strtoul(jm_topology_at(sim_topology(sim), i)->address, NULL, 10));
    double healing_seconds = heal(sim);
    sim_set_working(sim, false);
    for (size_t i = 1; i < nodes; i++)
        sim_start(sim, i);
    sim_run(sim, 4);
    printf("%g %g %g %g %d\n", costs.root_cpu_seconds / MEASURED_SECONDS,
           (double)costs.root_bytes_in / MEASURED_SECONDS,
           (double)costs.root_bytes_out / MEASURED_SECONDS, healing_seconds, sim_is_exact(sim));
    sim_destroy(sim);
    return 0;
}
