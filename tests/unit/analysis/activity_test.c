#include "analysis/activity.h"

#include <math.h>

#include "support/testing.h"

struct run {
    struct jm_activity_memory memory;
    struct jm_activity total;
    bool probing;
};

/* One second passes, with no delay accounting. */
static void pass(struct run *run, struct jm_interval interval)
{
    interval.alive = 1;
    interval.delay = NAN;
    jm_activity_add(&run->total, jm_activity_split(&run->memory, &interval));
    run->probing = jm_activity_needs_probes(&run->memory, &interval);
}

static void test_parallel_work_does_not_hide_sleep(void **state)
{
    (void)state;
    struct run run = {0};
    for (int i = 0; i < 10; i++)
        pass(&run, (struct jm_interval){.cpu = i % 2 ? 4 : 0});
    assert_near(run.total.running, 5, 1e-9);
    assert_false(run.probing);
}

static void test_cpu_time_that_is_reaped_after_the_end_replaces_sleep(void **state)
{
    (void)state;
    struct run run = {0}, heir = {0};
    pass(&run, (struct jm_interval){.cpu = 0});
    pass(&run, (struct jm_interval){.cpu = 0.4});
    struct jm_interval tail = {.cpu = 0.5, .unseen_cpu = 0.5, .delay = NAN};
    assert_near(jm_activity_split(&run.memory, &tail).running, 0.5, 1e-9);
    assert_near(jm_activity_split(&run.memory, &tail).running, 0.1, 1e-9);
    jm_activity_resume(&heir.memory, run.total);
    assert_near(jm_activity_split(&heir.memory, &tail).running, 0.5, 1e-9);
}

static void test_two_spinners_on_one_core_wait_half_the_time(void **state)
{
    (void)state;
    struct run run = {0};
    pass(&run, (struct jm_interval){.cpu = 1, .wait = 1});
    assert_near(run.total.running, 0.5, 1e-9);
    assert_near(run.total.waiting, 0.5, 1e-9);
}

static void test_unknown_wait_stays_unknown(void **state)
{
    (void)state;
    struct jm_activity_memory memory = {0};
    struct jm_interval interval = {.alive = 1, .cpu = 0.5, .unseen_cpu = 0.2, .wait = NAN};
    struct jm_activity activity = jm_activity_split(&memory, &interval);
    assert_true(isnan(activity.waiting));
    assert_near(activity.running, 0.5, 1e-9);
}

static void test_rounding_and_late_counts_are_not_sleep(void **state)
{
    (void)state;
    struct run run = {0};
    for (int i = 0; i < 100; i++)
        pass(&run, (struct jm_interval){.cpu = (i + i / 50) % 2 ? 0.98 : 1.02});
    assert_near(run.total.running, 100, 1e-6);

    /* The kernel adds a wait only when it is over. */
    run = (struct run){0};
    pass(&run, (struct jm_interval){.serial = true});
    pass(&run, (struct jm_interval){.cpu = 0.1, .wait = 1.9, .serial = true});
    assert_near(run.total.waiting, 1.9, 1e-9);
}

static void test_unseen_children_wait_as_seen_ones_did(void **state)
{
    (void)state;
    struct run run = {0};
    pass(&run, (struct jm_interval){.cpu = 0.25, .wait = 0.75});
    pass(&run, (struct jm_interval){.cpu = 0.2, .unseen_cpu = 0.2});
    assert_near(run.total.waiting, 0.75 + 0.6, 1e-9);

    /* A shell that waited once does not make a busy second look contended. */
    run = (struct run){0};
    pass(&run, (struct jm_interval){.cpu = 0.9, .unseen_cpu = 0.899, .wait = 0.01});
    assert_near(run.total.running, 0.9, 1e-9);

    /* Nor does a contended start, if the process told its wait at its end. */
    run = (struct run){0};
    pass(&run, (struct jm_interval){.cpu = 0.6, .wait = 0.4});
    pass(&run,
         (struct jm_interval){.cpu = 0.99, .unseen_cpu = 0.99, .wait = 0.01, .unseen_wait = 0.01});
    assert_near(run.total.running, 0.6 + 0.99, 1e-9);
}

static void test_probes_tell_short_childrens_wait_from_sleep(void **state)
{
    (void)state;
    struct run contended = {0}, sleepy = {0};
    for (unsigned i = 0; i < 10; i++) {
        struct jm_interval interval = {.cpu = 0.5, .unseen_cpu = 0.5, .looks.runnable = 20};
        pass(&contended, interval);
        interval.looks =
            (struct jm_look_counts){.runnable = i % 2 ? 13 : 7, .asleep = i % 2 ? 7 : 13};
        pass(&sleepy, interval);
    }
    assert_true(contended.probing);
    assert_near(contended.total.waiting, 5, 1e-9);
    assert_near(sleepy.total.waiting, 0, 1e-9);
}

static void test_io_needs_evidence(void **state)
{
    (void)state;
    struct run run = {0};
    pass(&run, (struct jm_interval){.storage_bytes = 4096, .node_stall = 0.9});
    assert_near(run.total.blocked, 0, 0);
    assert_false(run.probing);

    /* The page cache took it all. */
    pass(&run, (struct jm_interval){.cpu = 0.1, .storage_bytes = 1e8, .node_stall = 0});
    assert_near(run.total.blocked, 0, 0);
    assert_true(run.probing);

    pass(&run, (struct jm_interval){.cpu = 0.2, .storage_bytes = 1e8, .looks = {5, 15, 5}});
    assert_near(run.total.blocked, 0.6, 1e-9);
    pass(&run, (struct jm_interval){.looks.asleep = 25});
    assert_near(run.total.blocked, 0.6, 1e-9);
    assert_false(run.probing);
}

static void test_bursts_between_samples_keep_the_probes_on(void **state)
{
    (void)state;
    struct run run = {0};
    struct jm_interval burst = {.cpu = 0.6, .storage_bytes = 1e8, .node_stall = 0.3};
    for (int second = 0; second < 12; second++) {
        pass(&run, second % 5 == 0 ? burst : (struct jm_interval){.cpu = 1});
        assert_int_equal(run.probing, second == 0 || second >= 5);
    }
    assert_near(run.total.blocked, 0.9, 1e-9);
    for (int second = 0; second < 10; second++)
        pass(&run, (struct jm_interval){.cpu = 1});
    assert_false(run.probing);
}

static void test_parts_never_exceed_the_whole(void **state)
{
    (void)state;
    uint64_t seed = 7;
    struct run run = {0};
    for (int i = 0; i < 20000; i++) {
        double cpu = (double)random_below(&seed, 120) / 100;
        pass(&run, (struct jm_interval){.cpu = cpu,
                                        .wait = (double)random_below(&seed, 50) / 100,
                                        .unseen_cpu = cpu * (double)random_below(&seed, 3) / 2,
                                        .serial = random_below(&seed, 2),
                                        .storage_bytes = (double)random_below(&seed, 200000),
                                        .node_stall = i % 3 ? 0.4 : NAN,
                                        .ends_blocked = random_below(&seed, 2),
                                        .looks = {(unsigned)random_below(&seed, 5),
                                                  (unsigned)random_below(&seed, 2),
                                                  (unsigned)random_below(&seed, 2)}});
        struct jm_activity total = run.total;
        assert_true(total.running + total.waiting + total.blocked <= total.alive + 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parallel_work_does_not_hide_sleep),
        cmocka_unit_test(test_two_spinners_on_one_core_wait_half_the_time),
        cmocka_unit_test(test_unknown_wait_stays_unknown),
        cmocka_unit_test(test_rounding_and_late_counts_are_not_sleep),
        cmocka_unit_test(test_unseen_children_wait_as_seen_ones_did),
        cmocka_unit_test(test_probes_tell_short_childrens_wait_from_sleep),
        cmocka_unit_test(test_cpu_time_that_is_reaped_after_the_end_replaces_sleep),
        cmocka_unit_test(test_io_needs_evidence),
        cmocka_unit_test(test_bursts_between_samples_keep_the_probes_on),
        cmocka_unit_test(test_parts_never_exceed_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
