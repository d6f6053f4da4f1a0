/* The search for neighbours, in a /proc of the test's own. The job is pid 100, bound to CPU 1. */
#include "collect/neighbours.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "support/testing.h"

static struct {
    const char *proc;
    struct jm_profile profile;
    struct jm_neighbours *watch;
    int listings;
} bed;

static int list_own(void *context, bool busy, struct jm_pids *out)
{
    (void)context;
    bed.listings += !busy;
    out->count = 0;
    *JM_ARRAY_PUSH(out->items, out->count) = 100;
    return 0;
}

static void put(int pid, const char *file, const char *text)
{
    char name[64];
    snprintf(name, sizeof name, "%d/%s", pid, file);
    put_file(bed.proc, name, text);
}

static void put_process(int pid, int parent, const char *name, int cpu, int own, int reaped)
{
    char text[256];
    snprintf(text, sizeof text,
             "%d (%s) R %d 0 0 0 0 0 0 0 0 0 %d 0 %d 0 20 0 1 0 5 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 "
             "%d 0 0 0\n",
             pid, name, parent, own, reaped, cpu);
    put(pid, "stat", text);
}

static void begin(void **state)
{
    bed.proc = *state;
    bed.listings = 0;
    put_file(bed.proc, "stat", "cpu  0\ncpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\nintr 0\n");
    put_process(100, 99, "job", 1, 0, 0);
    put(100, "task/100/status", "Name:\tjob\nCpus_allowed_list:\t1,4-5\n");
    jm_profile_init(&bed.profile);
    jm_set_text(&bed.profile.identity.job_id, "a");
    jm_profile_rank(&bed.profile, (struct jm_place){0})->activity = (struct jm_activity){0};
    bed.profile.beat_time = bed.profile.usage.user_seconds = bed.profile.usage.cpu_wait_seconds = 0;
    bed.watch = jm_neighbours_create((struct jm_roots){.proc = bed.proc},
                                     (struct jm_own_processes){list_own, NULL});
    jm_neighbours_update(bed.watch, false, &bed.profile);
}

static void end(void)
{
    jm_neighbours_destroy(bed.watch);
    jm_profile_free(&bed.profile);
}

/* No CPU is ever idle, so others have what the job does not. */
static void pass_second(double waiting, double blocked)
{
    bed.profile.beat_time++;
    bed.profile.ranks[0].activity.waiting += waiting;
    bed.profile.ranks[0].activity.blocked += blocked;
    bed.profile.usage.cpu_wait_seconds += waiting;
    bed.profile.usage.user_seconds += 1 - waiting - blocked;
    jm_neighbours_update(bed.watch, false, &bed.profile);
}

static void test_nothing_is_read_until_the_job_waits(void **state)
{
    begin(state);
    for (int second = 0; second < 20; second++)
        pass_second(0.02, 0.02);
    assert_int_equal(bed.listings, 0);
    assert_near(bed.profile.crowding.crowded_seconds, 0, 0);
    end();
}

static void test_only_strangers_on_the_jobs_cpus_count(void **state)
{
    begin(state);
    put_process(400, 1, "sibling", 1, 0, 0);
    char path[256];
    static const char environment[] = "JOBMETER_JOB=a\0JOBMETER_PART=x\0";
    snprintf(path, sizeof path, "%s/400/environ", bed.proc);
    FILE *file = fopen(path, "w");
    fwrite(environment, 1, sizeof environment - 1, file);
    fclose(file);
    put(500, "stat", "garbled");
    for (int second = 1; second <= 4; second++) {
        put_process(100, 99, "job", 1, 40 * second, 0);
        put_process(200, 1, "rs) ync", 1, 9000 + 40 * second, 0);
        put_process(300, 1, "elsewhere", 0, 100 * second, 0);
        put_process(400, 1, "sibling", 1, 20 * second, 0);
        pass_second(0.6, 0);
    }
    assert_int_equal(bed.profile.neighbour_count, 1);
    assert_int_equal(bed.profile.neighbours[0].pid, 200);
    assert_string_equal(bed.profile.neighbours[0].name, "rs) ync");
    assert_near(bed.profile.neighbours[0].amount, 1.2, 1e-6);
    assert_near(bed.profile.crowding.crowded_seconds, 4, 0);
    assert_near(bed.profile.crowding.capacity_seconds, 3, 1e-6);
    assert_near(bed.profile.crowding.others_cpu_seconds, 1.2, 1e-6);
    end();
}

static void test_a_parent_answers_only_for_what_was_not_seen_of_its_children(void **state)
{
    begin(state);
    put_process(200, 1, "bash", 1, 0, 0);
    put_process(201, 200, "old", 1, 9000, 0);
    put_process(300, 1, "make", 1, 0, 0);
    pass_second(0.5, 0);
    put(201, "stat", "");
    put_process(200, 1, "bash", 1, 0, 9000);
    put_process(300, 1, "make", 1, 0, 50);
    pass_second(0.5, 0);
    assert_int_equal(bed.profile.neighbour_count, 1);
    assert_string_equal(bed.profile.neighbours[0].name, "make");
    end();
}

static void test_a_disks_neighbour_is_known_by_its_bytes(void **state)
{
    begin(state);
    put_process(200, 1, "dd", 0, 0, 0);
    put_process(300, 1, "private", 0, 0, 0);
    for (int second = 1; second <= 3; second++) {
        char text[128];
        snprintf(text, sizeof text, "rchar: 9\nread_bytes: 7\nwrite_bytes: %d000000\n", second);
        put(200, "io", text);
        pass_second(0, 0.8);
    }
    assert_int_equal(bed.profile.neighbour_count, 1);
    assert_int_equal(bed.profile.neighbours[0].resource, JM_RESOURCE_DISK);
    assert_near(bed.profile.neighbours[0].amount, 2e6, 1);
    assert_near(bed.profile.crowding.disk_watched_seconds, 2, 0);
    end();
}

static void put_thread(int tid, int ticks, const char *cpus)
{
    char file[32], text[256];
    snprintf(file, sizeof file, "task/%d/status", tid);
    snprintf(text, sizeof text, "Cpus_allowed_list:\t%s\n", cpus);
    put(100, file, text);
    snprintf(file, sizeof file, "task/%d/stat", tid);
    snprintf(text, sizeof text,
             "%d (a) R 1 0 0 0 0 0 0 0 0 0 %d 0 0 0 20 0 1 0 5 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 0 "
             "0 0 0\n",
             tid, ticks);
    put(100, file, text);
}

/* Only the second job's threads wait while a CPU of theirs is idle; the first works in bursts. */
static void test_idle_cpus_count_only_where_working_threads_are_bound(void **state)
{
    const struct {
        const char *main, *second;
        int second_ticks;
        double capacity, idle;
    } jobs[] = {{"0-1", "0-1", 90, 2, 0}, {"1", "0-1", 90, 2, 1}, {"1", "0-1", 1, 1, 0}};
    for (size_t i = 0; i < JM_COUNT(jobs); i++) {
        begin(state);
        put_thread(100, 100, jobs[i].main);
        put_thread(101, jobs[i].second_ticks, jobs[i].second);
        pass_second(0.5, 0);
        put_file(bed.proc, "stat", "cpu  0\ncpu0 0 0 0 100 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\n");
        pass_second(0.5, 0);
        assert_near(bed.profile.crowding.capacity_seconds, jobs[i].capacity, 1e-6);
        assert_near(bed.profile.crowding.idle_cpu_seconds, jobs[i].idle, 1e-6);
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_nothing_is_read_until_the_job_waits),
        scratch_test(test_only_strangers_on_the_jobs_cpus_count),
        scratch_test(test_a_parent_answers_only_for_what_was_not_seen_of_its_children),
        scratch_test(test_a_disks_neighbour_is_known_by_its_bytes),
        scratch_test(test_idle_cpus_count_only_where_working_threads_are_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
