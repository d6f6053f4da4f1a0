#include "client/events.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "jobmeter.h"
#include "store/job_ledger.h"
#include "support/testing.h"

#define THREADS 4
#define STEPS_EACH 20000

static atomic_int running = THREADS;

static void *take_steps(void *unused)
{
    static _Atomic uint64_t next;
    for (int i = 0; i < STEPS_EACH; i++)
        jobmeter_step(next++);
    running--;
    return unused;
}

static void on_signal(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): jobs do this, and must not hang. */
    jobmeter_begin(JOBMETER_CHECKPOINT_SAVE, NULL);
}

static void test_a_reader_follows_threads_that_are_interrupted(void **state)
{
    clearenv();
    setenv("JOBMETER_STATE_DIR", *state, 1);
    setenv("JOBMETER_JOB", "x", 1);
    signal(SIGUSR1, on_signal);
    jobmeter_step(0);
    struct jm_job_ledger *job;
    struct jm_job_ledger_state found;
    assert_int_equal(jm_job_ledger_create(*state, "x", &job), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_steps, NULL);
    for (bool last = false; !last;) {
        last = running == 0;
        pthread_kill(threads[0], SIGUSR1);
        assert_int_equal(jm_job_ledger_refresh(job, 1, NULL, NULL, &found, NULL), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(found.facts.steps, 1 + THREADS * STEPS_EACH);
    assert_int_equal(found.facts.damaged_lines, 0);
    assert_near(found.now, 1, 0);
    jm_job_ledger_destroy(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_reader_follows_threads_that_are_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
