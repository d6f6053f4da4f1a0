#include "support/testing.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "loop/worker.h"

struct task {
    int fd;
    char got;
};

static void read_one(void *context)
{
    struct task *task = context;
    if (read(task->fd, &task->got, 1) != 1)
        task->got = 0;
}

static void test_a_stuck_task_blocks_nobody_and_can_still_finish(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct task task = {.fd = ends[0]};
    struct jm_worker *worker = NULL;
    assert_int_equal(jm_worker_create(&worker), 0);
    assert_int_equal(jm_worker_submit(worker, read_one, &task), 0);

    assert_false(jm_worker_wait(worker, 10 * JM_NS_PER_MS));
    assert_true(jm_worker_busy_ns(worker) >= 10 * JM_NS_PER_MS);
    assert_int_equal(jm_worker_submit(worker, read_one, &task), -EBUSY);
    assert_false(jm_worker_destroy(worker));

    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_true(jm_worker_wait(worker, 60 * JM_NS_PER_SECOND));
    assert_int_equal(task.got, 'x');
    assert_true(jm_worker_destroy(worker));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stuck_task_blocks_nobody_and_can_still_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
