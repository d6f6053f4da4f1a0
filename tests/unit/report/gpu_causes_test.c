/* From samples of two GPUs, through a job's account of them, to its findings. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "collect/gpu/account.h"
#include "support/made_job.h"
#include "support/testing.h"

#define SECONDS 100
#define MEMORY 80e9

static struct jm_gpu_sample sample;
static struct json_object *report;

/* Both are real processes, or in a pid namespace they would be doubted. */
static int32_t own_pid(void)
{
    return getpid();
}

static int32_t other_pid(void)
{
    return getppid();
}

static void load(size_t gpu, int32_t pid, double use, double memory_bytes)
{
    struct jm_gpu_process *process = jm_gpu_process_get(&sample, 0, gpu, pid);
    *process = (struct jm_gpu_process){pid, (uint16_t)gpu, true, false, memory_bytes, use};
    sample.gpus[gpu].values[JM_GPU_UTILIZATION] += use;
    sample.gpus[gpu].values[JM_GPU_MEMORY_USED] += memory_bytes;
}

static void clear_sample(int second)
{
    sample.head = (struct jm_gpu_head){.time = MADE_EPOCH + second, .seconds = 1, .gpu_count = 2};
    for (int i = 0; i < 2; i++) {
        struct jm_gpu *gpu = &sample.gpus[i];
        jm_gpu_clear(gpu, JM_GPU_NVIDIA);
        jm_copy_text(gpu->uuid, sizeof gpu->uuid, i ? "GPU-b" : "GPU-a");
        gpu->index = i;
        gpu->lists_processes = true;
        gpu->throttles = 0;
        gpu->values[JM_GPU_UTILIZATION] = gpu->values[JM_GPU_MEMORY_USED] = 0;
        gpu->values[JM_GPU_MEMORY_TOTAL] = MEMORY;
        gpu->values[JM_GPU_CLOCK] = gpu->values[JM_GPU_CLOCK_MAX] = 2e9;
    }
}

/* The job is allotted both GPUs and works on the first. `second_gpu` says what goes on on the
 * other. */
static void run(const char *dir, void (*second_gpu)(int second), int status, const char *cause)
{
    static char job[] = "a";
    static char allotted[] = "CUDA_VISIBLE_DEVICES=GPU-a,GPU-b";
    struct jm_gpu_account *account = NULL;
    struct jm_profile part = made_part(1, "n1", 0, SECONDS);
    made_rank(&part, 0, 0, SECONDS, 0);
    made_end(&part, 0, JM_RUN_EXITED, status, SECONDS);
    assert_int_equal(jm_gpu_sample_init(&sample), 0);
    assert_int_equal(jm_gpu_account_create("n1", (char *[]){allotted, NULL}, &account), 0);
    int32_t pid = own_pid();
    for (int second = 1; second <= SECONDS; second++) {
        clear_sample(second);
        load(0, pid, 0.9, 1e9);
        second_gpu(second);
        assert_int_equal(
            jm_gpu_account_add(account, &sample, (struct jm_pid_list){&pid, 1}, &part.node), 0);
    }
    jm_gpu_account_destroy(account);
    jm_gpu_sample_free(&sample);
    job[0]++;
    save_part(dir, job, &part);
    report = made_report(dir, job, 300);
    assert_string_equal(text_at(report, "/findings/0/cause"), cause);
    assert_null(member_at(report, "/findings/1"));
    if (jm_starts_with(cause, "gpu_"))
        assert_string_equal(text_at(report, "/findings/0/gpu"), "GPU-b");
    made_text(report, true);
}

static void working(int second)
{
    (void)second;
    load(1, own_pid(), 0.9, 1e9);
}

static void unused(int second)
{
    (void)second;
}

static void opened(int second)
{
    load(1, own_pid(), second == 1 ? 0.5 : 0, 1e9);
}

static void use_unknown(int second)
{
    (void)second;
    load(1, own_pid(), NAN, 1e9);
}

static void test_idle(void **state)
{
    run(*state, use_unknown, 0, "");
    run(*state, working, 0, "");
    run(*state, opened, 0, "gpu_idle");
    run(*state, unused, 0, "gpu_idle");
    assert_near(number_at(report, "/findings/0/lost_seconds"), SECONDS / 2.0, 1e-3);
}

static void taken_halfway(int second)
{
    load(1, own_pid(), second > 50 ? 0.45 : 0.9, 1e9);
    if (second > 50)
        load(1, other_pid(), 0.55, 1e9);
}

static void shared_with_room(int second)
{
    (void)second;
    load(1, own_pid(), 0.4, 1e9);
    load(1, other_pid(), 0.3, 1e9);
}

static void gaps_filled(int second)
{
    load(1, own_pid(), 0.4, 1e9);
    if (second > 20)
        load(1, other_pid(), 0.6, 1e9);
}

static void test_contention(void **state)
{
    run(*state, shared_with_room, 0, "");
    run(*state, gaps_filled, 0, "");
    run(*state, taken_halfway, 0, "gpu_contention");
    assert_near(number_at(report, "/findings/0/lost_seconds"), 25, 1e-3);
    assert_near(number_at(report, "/findings/0/process/pid"), other_pid(), 0);
}

static void hot(int second)
{
    working(second);
    sample.gpus[1].throttles = 0x44;
    sample.gpus[1].values[JM_GPU_CLOCK] = 1e9;
}

static void both_capped(int second)
{
    working(second);
    for (int i = 0; i < 2; i++) {
        sample.gpus[i].throttles = 0x4;
        sample.gpus[i].values[JM_GPU_CLOCK] = 1.5e9 - i * 5e7;
    }
}

static void capped_lower(int second)
{
    both_capped(second);
    sample.gpus[1].values[JM_GPU_CLOCK] = 1.2e9;
}

static void test_throttling(void **state)
{
    run(*state, both_capped, 0, "");
    run(*state, capped_lower, 0, "gpu_throttled");
    assert_near(number_at(report, "/findings/0/lost_seconds"), 90 * 0.2, 1e-3);
    run(*state, hot, 0, "gpu_throttled");
    assert_near(number_at(report, "/findings/0/lost_seconds"), 90 * 0.5, 1e-3);
    assert_contains(text_at(report, "/findings/0/title"), "by heat");
}

static void filled_by_another(int second)
{
    working(second);
    if (second > 97)
        load(1, other_pid(), 0, 0.95 * MEMORY);
}

static void filled_earlier(int second)
{
    working(second);
    if (second < 50)
        load(1, other_pid(), 0, 0.95 * MEMORY);
}

static void growing(int second)
{
    load(1, own_pid(), 0.9, second < 98 ? 0.5 * MEMORY : MEMORY);
}

static void always_full(int second)
{
    (void)second;
    load(1, own_pid(), 0.9, 0.99 * MEMORY);
}

static void test_full_memory_counts_only_at_a_failure(void **state)
{
    run(*state, filled_by_another, 0, "");
    run(*state, filled_earlier, 1, "");
    run(*state, always_full, 1, "");
    run(*state, growing, 128 + SIGSEGV, "rank_failed");
    run(*state, growing, 128 + SIGABRT, "gpu_memory_exhausted");
    run(*state, growing, 1, "gpu_memory_exhausted");
    assert_null(member_at(report, "/findings/0/process"));
    run(*state, filled_by_another, 1, "gpu_memory_exhausted");
    assert_near(number_at(report, "/findings/0/process/pid"), other_pid(), 0);
}

static int xid_code;

static void xid_at_the_end(int second)
{
    working(second);
    if (second == SECONDS - 1)
        sample.xids[sample.head.xid_count++] = (struct jm_gpu_xid){1, xid_code, sample.head.time};
}

static void lost_at_the_end(int second)
{
    working(second);
    sample.gpus[1].lost = second > SECONDS - 3;
}

static void test_faults(void **state)
{
    xid_code = 31;
    run(*state, xid_at_the_end, 0, "");
    run(*state, xid_at_the_end, 1, "rank_failed");
    assert_contains(text_at(report, "/findings/0/evidence"), "Xid 31");
    xid_code = 48;
    run(*state, xid_at_the_end, 0, "gpu_fault");
    assert_near(number_at(report, "/findings/0/lost_seconds"), 0, 0);
    run(*state, xid_at_the_end, 134, "gpu_fault");
    assert_near(number_at(report, "/findings/0/lost_seconds"), SECONDS, 1e-3);
    assert_near(number_at(report, "/findings/0/xid"), 48, 0);
    run(*state, lost_at_the_end, 1, "gpu_fault");
    assert_near(number_at(report, "/findings/0/lost_seconds"), SECONDS, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_idle),       scratch_test(test_contention),
        scratch_test(test_throttling), scratch_test(test_full_memory_counts_only_at_a_failure),
        scratch_test(test_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
