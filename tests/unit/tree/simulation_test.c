/* The simulation itself checks, at each of the root's steps, that no counter there has gone back or
 * passed what the nodes counted. */
#include <stdlib.h>

#include "support/testing.h"
#include "support/tree_sim.h"

static struct sim *settled(size_t nodes, size_t fan_out)
{
    struct sim *sim = sim_create((struct sim_shape){nodes, fan_out, 3, 4, 1});
    sim_run(sim, 5);
    sim_take_costs(sim);
    return sim;
}

static void check_shape(const struct sim *sim, size_t nodes, size_t fan_out)
{
    struct jm_topology *topology = sim_topology(sim);
    assert_int_equal(jm_topology_count(topology), nodes);
    for (size_t i = 0; i < nodes; i++) {
        const struct jm_tree_node *node = jm_topology_at(topology, i);
        assert_true(node->up);
        assert_in_range(node->child_count, 0, fan_out);
    }
}

static void check_exact_and_end(struct sim *sim, double seconds)
{
    sim_set_working(sim, false);
    sim_run(sim, seconds);
    assert_true(sim_counted(sim) > 0);
    assert_near(sim_shown(sim), sim_counted(sim), 0);
    assert_true(sim_is_exact(sim));
    sim_destroy(sim);
}

static size_t inner_node(const struct sim *sim)
{
    const struct jm_tree_node *node = jm_topology_at(sim_topology(sim), 1);
    assert_true(node->child_count > 0);
    return strtoul(node->address, NULL, 10);
}

static void test_the_tree_builds_itself_and_the_root_hears_only_its_children(void **state)
{
    (void)state;
    struct sim *sim = settled(273, 16);
    check_shape(sim, 273, 16);
    assert_int_equal(sim_depth(sim), 2);
    sim_run(sim, 10);
    assert_int_equal(sim_take_costs(sim).root_batches, 16 * 20);
    check_exact_and_end(sim, 0.7);
}

static void test_a_short_job_reaches_the_root_within_a_second(void **state)
{
    (void)state;
    struct sim *sim = settled(85, 4);
    sim_set_working(sim, false);
    sim_run(sim, 2);
    for (size_t node = 1; node < 85; node++) {
        sim_short_job(sim, node, 7);
        sim_run(sim, 0.73);
        assert_true(sim_is_exact(sim));
    }
    sim_destroy(sim);
}

static void test_a_subtree_is_back_soon_after_its_top_is_killed_or_cut_off(void **state)
{
    (void)state;
    for (int cut = 0; cut < 2; cut++) {
        struct sim *sim = settled(85, 4);
        size_t inner = inner_node(sim);
        if (cut)
            sim_cut(sim, inner, true);
        else
            sim_kill(sim, inner);
        sim_run(sim, cut ? 4.9 : 1.9);
        assert_true(sim_longest_silence(sim) < 1.4);
        sim_run(sim, 5);
        assert_false(jm_topology_at(sim_topology(sim), 1)->up);
        sim_cut(sim, inner, false);
        sim_start(sim, inner);
        sim_run(sim, 30);
        check_shape(sim, 85, 4);
        assert_int_equal(sim_depth(sim), 3);
        check_exact_and_end(sim, 1);
    }
}

static void test_a_root_that_lost_its_disk_gets_the_running_jobs_whole(void **state)
{
    (void)state;
    struct sim *sim = settled(30, 3);
    sim_kill(sim, SIM_ROOT);
    sim_wipe(sim, SIM_ROOT);
    sim_run(sim, 3);
    sim_start(sim, SIM_ROOT);
    check_exact_and_end(sim, 10);
}

static void test_a_root_that_lost_its_disk_gets_idle_jobs_too(void **state)
{
    (void)state;
    struct sim *sim = settled(30, 3);
    sim_set_working(sim, false);
    sim_run(sim, 3);
    sim_kill(sim, SIM_ROOT);
    sim_wipe(sim, SIM_ROOT);
    sim_start(sim, SIM_ROOT);
    check_exact_and_end(sim, 10);
}

static void test_nodes_move_to_fit_a_new_fan_out_and_a_wish(void **state)
{
    (void)state;
    struct sim *sim = settled(15, 16);
    struct jm_topology *topology = sim_topology(sim);
    jm_topology_set_fan_out(topology, 2);
    sim_run(sim, 20);
    check_shape(sim, 15, 2);
    assert_int_equal(sim_depth(sim), 3);

    const struct jm_tree_node *leaf = jm_topology_suggest(topology, INT64_MAX);
    assert_true(jm_topology_move(topology, leaf->parent->name, leaf->name, NULL) < 0);
    assert_int_equal(jm_topology_move(topology, leaf->name, "n0", NULL), 0);
    sim_run(sim, 20);
    assert_string_equal(leaf->parent->name, "n0");
    check_exact_and_end(sim, 2);
}

static void make_trouble(struct sim *sim, size_t nodes, uint64_t *seed)
{
    size_t node = random_below(seed, 8) == 0 ? SIM_ROOT : random_below(seed, nodes);
    switch (random_below(seed, 8)) {
    case 0:
        sim_kill(sim, node);
        break;
    case 1:
        sim_kill(sim, node);
        sim_start(sim, node);
        break;
    case 2:
        sim_cut(sim, node, true);
        break;
    case 3:
        sim_short_job(sim, node, (double)random_below(seed, 1000));
        break;
    default:
        sim_cut(sim, node, false);
        sim_start(sim, node);
    }
}

static void test_exact_after_loss_repeats_delays_partitions_and_restarts(void **state)
{
    (void)state;
    for (uint64_t run = 1; run <= 60; run++) {
        uint64_t seed = run;
        size_t nodes = 4 + random_below(&seed, 36), fan_out = 2 + random_below(&seed, 4);
        struct sim *sim = sim_create((struct sim_shape){nodes, fan_out, 3, 2, run});
        unsigned rate = (unsigned)random_below(&seed, 100);
        sim_set_faults(sim, (struct sim_faults){rate, rate, 2 * rate, rate, rate / 2});
        for (int i = 0; i < 120; i++) {
            make_trouble(sim, nodes, &seed);
            sim_run(sim, (double)random_below(&seed, 1000) / 1000);
        }
        sim_set_faults(sim, (struct sim_faults){0});
        for (size_t node = 0; node < nodes; node++) {
            sim_cut(sim, node, false);
            sim_start(sim, node);
        }
        sim_set_working(sim, false);
        sim_run(sim, 20);
        assert_true(sim_is_exact(sim));
        sim_run(sim, 40);
        check_shape(sim, nodes, fan_out);
        check_exact_and_end(sim, 0);
    }
}

static void test_endless_repeats_hold_nobody_up(void **state)
{
    (void)state;
    struct sim *sim = settled(85, 4);
    sim_set_faults(sim, (struct sim_faults){.repeats = 100});
    sim_run(sim, 30);
    assert_true(sim_counted(sim) - sim_shown(sim) < 84 * 4);
    check_exact_and_end(sim, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tree_builds_itself_and_the_root_hears_only_its_children),
        cmocka_unit_test(test_a_short_job_reaches_the_root_within_a_second),
        cmocka_unit_test(test_a_subtree_is_back_soon_after_its_top_is_killed_or_cut_off),
        cmocka_unit_test(test_a_root_that_lost_its_disk_gets_the_running_jobs_whole),
        cmocka_unit_test(test_a_root_that_lost_its_disk_gets_idle_jobs_too),
        cmocka_unit_test(test_nodes_move_to_fit_a_new_fan_out_and_a_wish),
        cmocka_unit_test(test_exact_after_loss_repeats_delays_partitions_and_restarts),
        cmocka_unit_test(test_endless_repeats_hold_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
