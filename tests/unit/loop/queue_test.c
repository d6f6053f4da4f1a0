#include "loop/queue.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "base/clock.h"
#include "support/testing.h"

#define TASKS 2000

struct bench {
    struct jm_loop *loop;
    struct jm_queue *queue;
    pthread_t loop_thread;
    int worked, done, on_wrong_thread;
    sem_t gate;
};

static int set_up(void **state)
{
    static struct bench bench;
    bench = (struct bench){.loop_thread = pthread_self()};
    *state = &bench;
    sem_init(&bench.gate, 0, 0);
    return jm_loop_create(&bench.loop, NULL) ||
           jm_queue_create(bench.loop, "test", 3, &bench.queue);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    bool freed = jm_queue_destroy(bench->queue);
    jm_loop_destroy(bench->loop);
    return freed ? 0 : -1;
}

static void work(void *context)
{
    struct bench *bench = context;
    bench->worked++;
    bench->on_wrong_thread += pthread_equal(pthread_self(), bench->loop_thread) != 0;
}

static void submit_again(void *context)
{
    struct bench *bench = context;
    assert_true(pthread_equal(pthread_self(), bench->loop_thread));
    if (++bench->done < TASKS)
        assert_int_equal(jm_queue_submit(bench->queue, work, submit_again, bench), 0);
    else
        jm_loop_stop(bench->loop);
}

static void test_work_is_off_the_loop_and_done_is_on_it(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(jm_queue_submit(bench->queue, work, submit_again, bench), 0);
    jm_loop_run(bench->loop);
    assert_int_equal(bench->worked, TASKS);
    assert_int_equal(bench->on_wrong_thread, 0);
}

static void test_draining_follows_tasks_that_tasks_submit(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(jm_queue_submit(bench->queue, work, submit_again, bench), 0);
    assert_true(jm_queue_drain_all(60 * JM_NS_PER_SECOND));
    assert_int_equal(bench->done, TASKS);
}

static void wait_at_gate(void *context)
{
    sem_wait(&((struct bench *)context)->gate);
}

static void test_a_stuck_task_fills_the_queue_and_loses_nothing(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(jm_queue_submit(bench->queue, wait_at_gate, NULL, bench), 0);
    assert_int_equal(jm_queue_submit(bench->queue, work, NULL, bench), 0);
    assert_int_equal(jm_queue_submit(bench->queue, work, NULL, bench), 0);
    assert_int_equal(jm_queue_submit(bench->queue, work, NULL, bench), -EBUSY);
    assert_false(jm_queue_drain(bench->queue, 10 * JM_NS_PER_MS));
    struct jm_queue_state stuck = jm_queue_state(bench->queue);
    assert_int_equal(stuck.tasks, 3);
    assert_int_equal(stuck.refused, 1);
    assert_true(stuck.busy_ns >= 10 * JM_NS_PER_MS);

    sem_post(&bench->gate);
    assert_true(jm_queue_drain(bench->queue, 60 * JM_NS_PER_SECOND));
    assert_int_equal(bench->worked, 2);
    assert_int_equal(jm_queue_state(bench->queue).busy_ns, 0);
}

static void count(void *context)
{
    ++*(int *)context;
}

static void send_signal(void *context)
{
    (void)context;
    raise(SIGUSR1);
}

static void stop_loop(void *context)
{
    jm_loop_stop(context);
}

static void test_timers_and_signals(void **state)
{
    struct bench *bench = *state;
    int fired = 0, cancelled = 0;
    struct jm_watch *watches[] = {
        jm_watch_timer(bench->loop, count, &fired),
        jm_watch_timer(bench->loop, count, &cancelled),
        jm_watch_timer(bench->loop, send_signal, NULL),
        jm_watch_signal(bench->loop, SIGUSR1, stop_loop, bench->loop),
    };
    jm_timer_set(watches[0], 3600 * JM_NS_PER_SECOND);
    jm_timer_set(watches[0], 0);
    jm_timer_set(watches[1], 0);
    jm_timer_set(watches[1], -1);
    jm_timer_set(watches[2], 20 * JM_NS_PER_MS);
    jm_loop_run(bench->loop);
    assert_int_equal(fired, 1);
    assert_int_equal(cancelled, 0);
    for (size_t i = 0; i < sizeof watches / sizeof(struct jm_watch *); i++)
        jm_watch_destroy(watches[i]);
}

#define loop_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_test(test_work_is_off_the_loop_and_done_is_on_it),
        loop_test(test_draining_follows_tasks_that_tasks_submit),
        loop_test(test_a_stuck_task_fills_the_queue_and_loses_nothing),
        loop_test(test_timers_and_signals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
