#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "support/fake_job.h"
#include "support/testing.h"

#define TOP 101
#define RANK0 102
#define RANK1 103
#define DAEMON 50

#define CLOSE 2e-3

static const char *const rank_env[] = {"PMI_RANK=0 PMI_SIZE=2", "PMI_RANK=1 PMI_SIZE=2"};

static const struct jm_rank *rest(const struct fake_job *job)
{
    return fake_rank(job, JM_LAUNCHER_NONE, 0);
}

static void start_ranks(struct fake_job *job)
{
    fake_spawn(job, RANK0, TOP, rank_env[0]);
    fake_spawn(job, RANK1, TOP, rank_env[1]);
}

static void test_command_that_is_never_seen(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "")->wait_ticks = 10;
    fake_work(job, TOP, 20);
    job->ticks += 50;
    fake_exit(job, TOP);
    fake_end_run(job);
    job->profile.runs[0].reaped_peak_rss_bytes = 5e6;
    fake_sample(job, 30);
    assert_near(job->profile.usage.user_seconds, 0.2, 1e-9);
    assert_near(job->profile.runs[0].usage.written_bytes, 20000, 0);
    assert_near(job->profile.peak_rss_bytes, 5e6, 0);
    assert_near(rest(job)->peak_rss_bytes, 5e6, 0);
    assert_near(rest(job)->activity.alive, 0.5, CLOSE);
    assert_near(rest(job)->activity.running, 0.2, CLOSE);
    assert_near(rest(job)->activity.waiting, 0.1, CLOSE);
}

static void test_helpers_are_no_part_of_the_job(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "")->name = "sh";
    fake_spawn(job, 110, FAKE_SUPERVISOR, "")->name = JM_WITNESS_NAME;
    struct fake_process *recorder = fake_spawn(job, 111, FAKE_SUPERVISOR, "");
    recorder->name = "jobmeter";
    recorder->forked = true;
    for (int pid = 110; pid <= 111; pid++)
        fake_work(job, pid, 7);
    fake_work(job, FAKE_SUPERVISOR, 7);
    fake_work(job, TOP, 3);
    fake_sample(job, 100);
    recorder->name = JM_RECORDER_NAME;
    fake_sample(job, 100);
    assert_near(job->profile.usage.user_seconds, 0.03, 1e-9);
    assert_string_equal(job->programs, "101 sh 0;");
}

static void test_tails_go_to_the_ranks_that_left(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_work(job, TOP, 100);
    fake_sample(job, 100);
    start_ranks(job);
    fake_work(job, RANK0, 100);
    fake_work(job, RANK1, 25);
    fake_sample(job, 100);
    fake_work(job, RANK0, 60);
    fake_work(job, RANK1, 15);
    fake_exit(job, RANK0);
    fake_exit(job, RANK1);
    fake_work(job, TOP, 40);
    fake_sample(job, 100);

    const struct jm_rank *first = fake_rank(job, JM_LAUNCHER_PMI, 0);
    assert_int_equal(first->pid, RANK0);
    assert_int_equal(first->place.size, 2);
    assert_near(first->usage.user_seconds, 1.6, 0.01);
    assert_near(first->activity.alive, 1.6, 0.01);
    assert_near(fake_rank(job, JM_LAUNCHER_PMI, 1)->usage.user_seconds, 0.4, 0.01);
    assert_near(rest(job)->usage.user_seconds, 1.4, 1e-9);
    assert_near(rest(job)->activity.alive, 3, CLOSE);
    assert_near(rest(job)->alone.alive, 1.4, 0.03);
    assert_near(rest(job)->alone.running, 1.4, 0.03);
}

static void test_ranks_between_two_samples_are_complete(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_sample(job, 10);
    job->ticks += 10;
    start_ranks(job);
    job->ticks += 50;
    for (int rank = 0; rank < 2; rank++) {
        fake_work(job, RANK0 + rank, 20 + 20 * rank);
        fake_sight(job, RANK0 + rank, rank, true);
        fake_exit(job, RANK0 + rank);
    }
    fake_work(job, TOP, 5);
    fake_exit(job, TOP);
    fake_end_run(job);
    for (int again = 0; again < 4; again++) {
        fake_sample(job, 10);
        const struct jm_rank *second = fake_rank(job, JM_LAUNCHER_MPI, 1);
        assert_near(second->usage.user_seconds, 0.4, 1e-9);
        assert_near(second->usage.voluntary_switches, 40, 1e-9);
        assert_near(second->activity.alive, 0.5, CLOSE);
        assert_near(second->activity.running, 0.4, CLOSE);
        assert_near(second->peak_rss_bytes, 1e6, 0);
        assert_near(rest(job)->usage.user_seconds, 0.05, 1e-9);
        assert_near(rest(job)->alone.alive, 0.2, CLOSE);
        assert_near(job->profile.usage.user_seconds, 0.65, 1e-9);
    }
}

static void test_ranks_outside_every_tree(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, DAEMON, 1, "");
    fake_work(job, DAEMON, 999);
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_spawn(job, RANK0, DAEMON, "");
    fake_work(job, RANK0, 100);
    fake_sample(job, 100);

    /* The child's segment is listed first. */
    fake_spawn(job, 120, RANK0, "");
    fake_sight(job, 120, 0, false);
    fake_sight(job, RANK0, 0, false);
    fake_work(job, 120, 100);
    fake_sample(job, 100);
    assert_near(fake_rank(job, JM_LAUNCHER_MPI, 0)->activity.running, 2, CLOSE);

    fake_spawn(job, RANK1, DAEMON, "");
    fake_work(job, RANK1, 30);
    fake_work(job, 120, 10);
    fake_exit(job, 120);
    job->ticks += 50;
    for (int rank = 0; rank < 2; rank++) {
        fake_sight(job, RANK0 + rank, rank, true);
        fake_exit(job, RANK0 + rank);
    }
    for (int again = 0; again < 3; again++) {
        fake_sample(job, 50);
        assert_near(fake_rank(job, JM_LAUNCHER_MPI, 0)->usage.user_seconds, 2.1, 1e-9);
        assert_near(fake_rank(job, JM_LAUNCHER_MPI, 1)->usage.user_seconds, 0.3, 1e-9);
        assert_near(job->profile.usage.user_seconds, 2.4, 1e-9);
        assert_near(job->profile.runs[0].usage.user_seconds, 0, 0);
        if (again == 1)
            fake_takeover(job);
    }
}

static void test_sighting_from_another_pid_space_is_ignored(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, DAEMON, 1, "");
    fake_work(job, DAEMON, 999);
    fake_sight(job, DAEMON, 0, true);
    job->sightings[0].process.space ^= 2;
    fake_sample(job, 100);
    assert_int_equal(job->profile.rank_count, 1);
    assert_true(isnan(job->profile.usage.user_seconds));
}

static void test_places_follow_exec_and_parents(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "")->name = "mpirun";
    struct fake_process *rank = fake_spawn(job, RANK1, TOP, "");
    rank->name = "mpirun";
    rank->forked = true;
    fake_sample(job, 10);
    *rank = (struct fake_process){'S', TOP, "lmp", rank_env[1], .start_ticks = rank->start_ticks};
    fake_spawn(job, 120, RANK1, "WIPED=1")->name = "env";
    struct fake_process *setuid = fake_spawn(job, 121, RANK1, NULL);
    setuid->name = "sudo";
    setuid->secret = true;
    fake_work(job, 120, 10);
    fake_work(job, 121, 20);
    fake_sample(job, 100);
    assert_string_equal(job->programs, "101 mpirun 0;103 mpirun 0;103 lmp 1;120 env 1;121 sudo 1;");
    assert_near(fake_rank(job, JM_LAUNCHER_PMI, 1)->usage.user_seconds, 0.3, 1e-9);
    assert_near(fake_rank(job, JM_LAUNCHER_PMI, 1)->usage.written_bytes, 10000, 0);

    /* An orphan keeps its place. */
    fake_exit(job, RANK1);
    fake_sample(job, 100);
    fake_work(job, 120, 50);
    fake_sample(job, 100);
    assert_near(fake_rank(job, JM_LAUNCHER_PMI, 1)->usage.user_seconds, 0.8, 1e-9);
}

static void test_what_cannot_be_read_is_unknown(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, NULL)->secret = true;
    fake_work(job, TOP, 10);
    fake_sample(job, 100);
    assert_near(job->profile.usage.user_seconds, 0.1, 1e-9);
    assert_true(isnan(job->profile.usage.written_bytes));
    assert_true(isnan(rest(job)->usage.storage_read_bytes));
}

static void test_garbled_files_change_nothing(void **state)
{
    static const char *const texts[] = {
        "", "101 (x", "101 (x) ", ") (", "101 (x) S 1 2 three", "101 (x) S 100 1 1 0"};
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_work(job, TOP, 10);
    fake_sample(job, 100);
    job->processes[TOP].state = 0;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        put_file(job->dir, "101/stat", texts[i]);
        put_file(job->dir, "101/io", texts[i]);
        fake_sample(job, 100);
    }
    job->processes[TOP].state = 'S';
    fake_sample(job, 100);
    assert_near(job->profile.usage.user_seconds, 0.1, 1e-9);
    assert_near(job->profile.usage.written_bytes, 10000, 0);
}

static void test_reused_pid_is_another_process(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_spawn(job, 120, TOP, "");
    fake_work(job, 120, 10);
    fake_sample(job, 100);
    fake_exit(job, 120);
    fake_spawn(job, 120, 1, "");
    fake_work(job, 120, 500);
    fake_sample(job, 100);
    assert_near(job->profile.usage.user_seconds, 0.1, 1e-9);
}

static void test_reused_supervisor_pid_has_no_tree(void **state)
{
    struct fake_job *job = *state;
    job->ticks++;
    fake_spawn(job, FAKE_SUPERVISOR, 1, "");
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_work(job, TOP, 10);
    fake_sample(job, 100);
    assert_true(isnan(job->profile.usage.user_seconds));
}

static void test_children_that_nobody_reaps_stay_counted(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    for (int pid = 120; pid < 123; pid++) {
        fake_spawn(job, pid, TOP, "");
        fake_work(job, pid, 50);
        fake_sample(job, 100);
        fake_vanish(job, pid);
    }
    fake_exit(job, TOP);
    fake_end_run(job);
    fake_sample(job, 10);
    assert_near(job->profile.usage.user_seconds, 1.5, 1e-9);
    assert_near(job->profile.usage.written_bytes, 150000, 0);
}

static void test_nested_run_is_counted_once(void **state)
{
    struct fake_job *job = *state;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    fake_spawn(job, RANK1, TOP, rank_env[1])->name = "jobmeter";
    fake_spawn(job, 120, RANK1, rank_env[1])->name = JM_WITNESS_NAME;
    fake_spawn(job, 121, RANK1, rank_env[1]);
    struct jm_run *nested = jm_profile_run(&job->profile, fake_id(job, RANK1));
    nested->nested = true;
    nested->place = (struct jm_place){JM_LAUNCHER_PMI, 1, 2};
    fake_work(job, 120, 1);
    fake_work(job, 121, 70);
    fake_sample(job, 100);
    assert_near(job->profile.runs[1].usage.user_seconds, 0.7, 1e-9);
    assert_near(job->profile.runs[0].usage.user_seconds, 0.71, 1e-9);
    assert_near(job->profile.usage.user_seconds, 0.71, 1e-9);
}

static void test_forked_workers_share_their_parents_pages(void **state)
{
    struct fake_job *job = *state;
    double page = (double)sysconf(_SC_PAGESIZE);
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "")->rss_pages = 1000;
    for (int pid = 120; pid < 124; pid++) {
        fake_spawn(job, pid, TOP, "")->rss_pages = 1000;
        job->processes[pid].forked = true;
    }
    fake_sample(job, 100);
    assert_near(job->profile.rss_bytes, 1004 * page, 0);
    job->processes[120].rss_pages += 500;
    job->processes[121].own.faults = 300;
    job->processes[122].forked = false;
    fake_sample(job, 100);
    fake_exit(job, 122);
    fake_sample(job, 100);
    assert_near(job->profile.peak_rss_bytes, (1000 + 500 + 300 + 1000 + 1) * page, 0);
}

static void test_state_d_is_probed_and_vfork_is_not(void **state)
{
    struct fake_job *job = *state;
    struct fake_process *top = fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    top->state = 'D';
    top->wchan = "kernel_clone";
    fake_sample(job, 100);
    assert_true(jm_tracker_next_probe_ns(job->tracker) == INT64_MAX);
    assert_near(rest(job)->activity.blocked, 0, 0);

    top->wchan = "io_schedule";
    fake_sample(job, 0);
    fake_sample(job, 2);
    assert_true(jm_tracker_next_probe_ns(job->tracker) < INT64_MAX);
    for (int i = 0; i < 10; i++) {
        top->state = i < 7 ? 'D' : 'S';
        fake_probe(job, 10);
    }
    fake_sample(job, 0);
    assert_near(rest(job)->activity.blocked, 0.7, 0.02);
    assert_int_equal(job->profile.io_method, JM_IO_STATES);
    fake_sample(job, 100);
    assert_true(jm_tracker_next_probe_ns(job->tracker) == INT64_MAX);
}

static void test_delay_accounting_is_used_when_it_is_on(void **state)
{
    struct fake_job *job = *state;
    put_file(job->dir, "sys/kernel/task_delayacct", "1\n");
    struct fake_process *top = fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    for (int i = 1; i <= 3; i++) {
        top->delay_ticks += 30;
        fake_work(job, TOP, 10);
        fake_sample(job, 100);
        assert_near(rest(job)->activity.blocked, 0.3 * i, CLOSE);
    }
    assert_int_equal(job->profile.io_method, JM_IO_DELAY_ACCOUNTING);
}

static void link_file(const struct fake_job *job, const char *name, const char *target)
{
    char path[512];
    put_file(job->dir, "101/fd/none", "");
    snprintf(path, sizeof path, "%s/101/%s", job->dir, name);
    assert_int_equal(symlink(target, path), 0);
}

static void test_open_file_on_a_network_mount_is_a_gap(void **state)
{
    struct fake_job *job = *state;
    put_file(job->dir, "self/mountinfo",
             "1 0 8:1 / / rw - ext4 /dev/sda rw\ngarbage\n2 - nfs\n"
             "2 1 0:5 / /my\\040data rw shared:3 - lustre o2ib:/x rw\n"
             "3 2 0:6 / /my\\040data/tmp rw - tmpfs tmpfs rw\n");
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    link_file(job, "fd/0", "pipe:[7]");
    link_file(job, "fd/1", "/my data/tmp/log");
    link_file(job, "fd/2", "/my database");
    link_file(job, "cwd", "/my data");
    fake_sample(job, 100);
    assert_int_equal(job->profile.gap_count, 0);
    link_file(job, "fd/3", "/my data/input");
    fake_sample(job, 100);
    assert_int_equal(job->profile.gap_count, 1);
    assert_string_equal(job->profile.gaps[0].what, JM_GAP_NETWORK_IO);
    assert_contains(job->profile.gaps[0].why, "/my data (lustre)");
}

static void check_books(const struct fake_job *job, const struct jm_usage *before,
                        struct fake_counts truth)
{
    const struct jm_usage *total = &job->profile.usage;
    struct jm_usage sum = jm_usage_unknown();
    for (size_t i = 0; i < job->profile.rank_count; i++) {
        const struct jm_rank *rank = &job->profile.ranks[i];
        jm_usage_add(&sum, &rank->usage);
        struct jm_activity both[] = {rank->activity, rank->alone};
        for (int k = 0; k < 2; k++)
            assert_true(both[k].running + fmax(0, both[k].waiting) + fmax(0, both[k].blocked) <=
                        both[k].alive + 1e-6);
        assert_true(rank->alone.alive <= rank->activity.alive + 1e-6);
    }
    assert_false(total->user_seconds < before->user_seconds);
    assert_near(total->user_seconds, (double)truth.cpu_ticks / 100, 1e-6);
    assert_near(total->written_bytes, (double)truth.written_bytes, 1e-6);
    assert_false(total->voluntary_switches > (double)truth.switches);
    assert_near(sum.user_seconds, total->user_seconds, 1e-6);
    assert_near(sum.written_bytes, total->written_bytes, 1e-3);
    assert_near(sum.voluntary_switches, total->voluntary_switches, 1e-6);
}

static int random_process(const struct fake_job *job, uint64_t *seed, int limit)
{
    int pid = TOP + (int)random_below(seed, (uint64_t)(limit - TOP));
    while (!job->processes[pid].state)
        pid--;
    return pid;
}

static void run_random_job(struct fake_job *job, uint64_t seed)
{
    struct fake_counts truth = {0};
    int next_pid = TOP + 1;
    fake_spawn(job, TOP, FAKE_SUPERVISOR, "");
    while (next_pid < FAKE_MAX_PID) {
        int pid = random_process(job, &seed, next_pid);
        long ticks = (long)random_below(&seed, 40);
        uint64_t event = random_below(&seed, 100);
        job->ticks += random_below(&seed, 5);
        fake_work(job, pid, ticks);
        truth.cpu_ticks += ticks;
        truth.switches += ticks;
        truth.written_bytes += 1000 * ticks;
        if (event < 30) {
            fake_spawn(job, next_pid++, pid, event < 10 ? rank_env[event % 2] : "");
        } else if (event < 85 && pid != TOP) {
            if (event < 40 && job->sighting_count < 8)
                fake_sight(job, pid, (int)(event % 2), true);
            fake_exit(job, pid);
        } else if (event >= 94) {
            struct jm_usage before = job->profile.usage;
            if (event == 99)
                fake_takeover(job);
            fake_sample(job, 1);
            job->sighting_count = 0;
            check_books(job, &before, truth);
        }
    }
    for (int pid = TOP; pid < FAKE_MAX_PID; pid++)
        if (job->processes[pid].state)
            fake_exit(job, pid);
    fake_end_run(job);
    fake_sample(job, 1);
    check_books(job, &job->profile.usage, truth);
    assert_near(job->profile.usage.voluntary_switches, (double)truth.switches, 1e-6);
}

static void test_random_jobs_add_up(void **state)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct fake_job *job = *state;
        job->lists_children = seed % 2;
        run_random_job(job, seed);
        assert_int_equal(fake_job_teardown(state), 0);
        assert_int_equal(fake_job_setup(state), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_job_test(test_command_that_is_never_seen),
        fake_job_test(test_helpers_are_no_part_of_the_job),
        fake_job_test(test_tails_go_to_the_ranks_that_left),
        fake_job_test(test_ranks_between_two_samples_are_complete),
        fake_job_test(test_ranks_outside_every_tree),
        fake_job_test(test_sighting_from_another_pid_space_is_ignored),
        fake_job_test(test_places_follow_exec_and_parents),
        fake_job_test(test_what_cannot_be_read_is_unknown),
        fake_job_test(test_garbled_files_change_nothing),
        fake_job_test(test_reused_pid_is_another_process),
        fake_job_test(test_reused_supervisor_pid_has_no_tree),
        fake_job_test(test_children_that_nobody_reaps_stay_counted),
        fake_job_test(test_nested_run_is_counted_once),
        fake_job_test(test_forked_workers_share_their_parents_pages),
        fake_job_test(test_state_d_is_probed_and_vfork_is_not),
        fake_job_test(test_delay_accounting_is_used_when_it_is_on),
        fake_job_test(test_open_file_on_a_network_mount_is_a_gap),
        fake_job_test(test_random_jobs_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
