/* Threads and forks. The tests share this process's client, and so one folder. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobmeter.h"
#include "support/counting.h"
#include "support/testing.h"

#define CROWD 100

static jobmeter_counter *counter;
static pthread_barrier_t barrier;
static atomic_bool stop;

static double total(void **state, const char *key)
{
    struct reaping r = start_reaping(*state);
    double found = reaped_total(&r, key);
    assert_string_equal(reaped_gaps(&r), "");
    stop_reaping(&r);
    return found;
}

static void run_threads(int count, void *(*work)(void *))
{
    pthread_t threads[CROWD];
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, NULL), 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *add_one(void *unused)
{
    jobmeter_counter_add(counter, 1);
    return unused;
}

static void test_short_lived_threads_share_a_cell(void **state)
{
    counter = jobmeter_counter_get("brief", NULL);
    for (int i = 0; i < 1000; i++)
        run_threads(1, add_one);
    assert_int_equal(find_segments(*state, NULL), 1);
    assert_near(total(state, "brief"), 1000, 0);
}

static void *count_in_a_crowd(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        jobmeter_counter_add(jobmeter_counter_get("crowd", NULL), 1);
        jobmeter_gauge_set(jobmeter_gauge_get("level", NULL), i);
        jobmeter_histogram_observe(jobmeter_histogram_get("size", NULL), 2);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

static void *reap_until_stopped(void *reaping)
{
    while (!atomic_load(&stop))
        reap(reaping);
    return NULL;
}

static void test_a_crowd_is_exact_and_never_looks_damaged(void **state)
{
    struct reaping r = start_reaping(*state);
    pthread_t reaper;
    assert_int_equal(pthread_create(&reaper, NULL, reap_until_stopped, &r), 0);
    pthread_barrier_init(&barrier, NULL, CROWD);
    run_threads(CROWD, count_in_a_crowd);
    atomic_store(&stop, true);
    pthread_join(reaper, NULL);
    jobmeter_gauge_set(jobmeter_gauge_get("level", NULL), 0);
    reap(&r);

    const struct jm_series_set *set = &r.profile.tally.series;
    struct jm_gauge level = jm_series_find(set, JM_GAUGE, "level")->gauge;
    assert_near(reaped_total(&r, "crowd"), CROWD * 1000, 0);
    assert_true(level.last == 0 && level.max == 999 && level.sum == CROWD * 499500);
    assert_near(jm_series_find(set, JM_HISTOGRAM, "size")->histogram.sum, CROWD * 2000, 0);
    assert_string_equal(reaped_gaps(&r), "");
    stop_reaping(&r);
}

static pthread_key_t late_key;

static void add_at_thread_exit(void *unused)
{
    add_one(unused);
}

static void *add_now_and_at_exit(void *unused)
{
    pthread_setspecific(late_key, &late_key);
    return add_one(unused);
}

static void test_a_later_destructor_counts(void **state)
{
    counter = jobmeter_counter_get("late", NULL);
    pthread_key_create(&late_key, add_at_thread_exit);
    run_threads(20, add_now_and_at_exit);
    assert_near(total(state, "late"), 40, 0);
}

static void do_nothing(void)
{
}

static void add_ten(void)
{
    jobmeter_counter_add(counter, 10);
}

static void test_a_child_counts_apart(void **state)
{
    counter = jobmeter_counter_get("forked", NULL);
    add_one(NULL);
    size_t segments = find_segments(*state, NULL);
    run_child(do_nothing);
    assert_int_equal(find_segments(*state, NULL), segments);
    run_child(add_ten);
    assert_int_equal(find_segments(*state, NULL), segments + 1);
    add_one(NULL);
    assert_near(total(state, "forked"), 12, 0);
}

static void *register_until_stopped(void *unused)
{
    for (int i = 0; !atomic_load(&stop); i++) {
        char name[32];
        snprintf(name, sizeof name, "busy_%d", i % 3000);
        jobmeter_counter_add(jobmeter_counter_get(name, NULL), 1);
    }
    return unused;
}

static void test_forking_beside_a_thread_that_registers(void **state)
{
    counter = jobmeter_counter_get("raced", NULL);
    atomic_store(&stop, false);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, register_until_stopped, NULL), 0);
    for (int i = 0; i < 30; i++)
        run_child(add_ten);
    atomic_store(&stop, true);
    pthread_join(thread, NULL);
    assert_near(total(state, "raced"), 300, 0);
}

static int set_up(void **state)
{
    int rc = scratch_setup(state);
    count_into(*state);
    return rc;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_short_lived_threads_share_a_cell),
        cmocka_unit_test(test_a_crowd_is_exact_and_never_looks_damaged),
        cmocka_unit_test(test_a_later_destructor_counts),
        cmocka_unit_test(test_a_child_counts_apart),
        cmocka_unit_test(test_forking_beside_a_thread_that_registers),
    };
    return cmocka_run_group_tests(tests, set_up, scratch_teardown);
}
