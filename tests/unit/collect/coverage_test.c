#include "support/testing.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/coverage.h"

#define WRAPPER "/opt/libjobmeter-mpi.so"

struct job {
    char text[256];
    char *words[32];
    struct jm_coverage *coverage;
    struct jm_profile profile;
};

/* This program passes for the `jobmeter` on PATH. */
static void start(struct job *job, const char *dir, const char *text)
{
    char self[PATH_MAX], link[PATH_MAX], *rest = NULL;
    assert_non_null(realpath("/proc/self/exe", self));
    assert_int_equal(jm_path(link, sizeof link, "%s/jobmeter", dir), 0);
    assert_true(symlink(self, link) == 0 || access(link, X_OK) == 0);
    clearenv();
    setenv("PATH", dir, 1);
    setenv("JOBMETER_STATE_DIR", "/state", 1);
    jm_copy_text(job->text, sizeof job->text, text);
    for (size_t i = 0; (job->words[i] = strtok_r(i ? NULL : job->text, " ", &rest)); i++)
        continue;
    jm_profile_init(&job->profile);
    struct jm_roots roots = {dir, dir};
    assert_int_equal(jm_coverage_create(roots, job->words, WRAPPER, "/state", &job->coverage), 0);
    jm_coverage_check_command(job->coverage, &job->profile);
}

static void finish(struct job *job)
{
    jm_coverage_destroy(job->coverage);
    jm_profile_free(&job->profile);
}

static void test_puts_run_inside_the_launcher(void **state)
{
    static const char *const cases[][2] = {
        {"srun -n 4 app --token abc", "srun -n 4 jobmeter run -- app --token '***'"},
        {"time srun -n4 numactl -l app", "time srun -n4 numactl -l jobmeter run -- app"},
        {"mpirun -n 1 a : -n 3 b", "mpirun -n 1 jobmeter run -- a : -n 3 jobmeter run -- b"},
        {"srun -n4 torchrun t.py", "srun -n4 jobmeter run -- torchrun t.py"},
        {"torchrun --nnodes 2 t.py",
         "torchrun --no-python --nnodes 2 jobmeter run -- python3 -u t.py"},
        {"torchrun --no-python app", "torchrun --no-python jobmeter run -- app"},
        {"/v/python -m torch.distributed.run -m pkg",
         "/v/python -m torch.distributed.run --no-python jobmeter run -- /v/python -u -m pkg"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct job job;
        start(&job, *state, cases[i][0]);
        assert_string_equal(job.profile.inside_command, cases[i][1]);
        assert_int_equal(job.profile.gap_count, 0);
        finish(&job);
    }
}

static void test_has_nothing_to_say_of_a_job_in_plain_sight(void **state)
{
    static const char *const cases[] = {
        "/bin/true",           "env -i /bin/true",
        "srun --version",      "srun -n 2 jobmeter run -- app",
        "docker ps",           "ssh host",
        "mpirun -np 2 absent", "mpirun -x LD_PRELOAD=libjobmeter-mpi.so /bin/true"};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct job job;
        start(&job, *state, cases[i]);
        jm_coverage_conclude(job.coverage, &job.profile);
        assert_int_equal(job.profile.gap_count, 0);
        assert_null(job.profile.inside_command);
        finish(&job);
    }
}

static void test_ranks_listed_in_a_file_are_a_gap_until_all_are_seen(void **state)
{
    struct job job;
    start(&job, *state, "mpirun --app list");
    for (int rank = 0; rank < 2; rank++) {
        assert_int_equal(job.profile.gap_count, 1);
        assert_non_null(jm_profile_rank(&job.profile, (struct jm_place){JM_LAUNCHER_PMI, rank, 2}));
        jm_coverage_conclude(job.coverage, &job.profile);
    }
    assert_int_equal(job.profile.gap_count, 0);
    finish(&job);
}

static void test_advice_for_containers(void **state)
{
    static const char *const cases[][3] = {
        {"docker run --rm img app", "docker run --volume /", "/state:/state --rm img /"},
        {"docker run img", "--volume " WRAPPER ":" WRAPPER, "--state-dir /state -- COMMAND"},
        {"docker exec box app", "docker exec box /", " run --state-dir /state -- app"},
        {"apptainer run -w a.sif x", "apptainer exec --bind /", "-- /.singularity.d/runscript x"},
        {"enroot start img app", "enroot start --mount /", " -- app"},
        {"ch-run img -- app", "ch-run --write-fake --bind /", "/state:/state img -- /"},
        {"shifter --image=i app", "shifter --image=i /", " -- app"},
        {"srun -n2 --container-image=i app", "srun -n2 --container-mounts=/",
         ",/state:/state --container-image=i /"},
        {"srun --container-image i --container-mounts a:b app", "--container-mounts a:b,/",
         ",/state:/state /"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct job job;
        start(&job, *state, cases[i][0]);
        assert_int_equal(job.profile.gap_count, 1);
        assert_contains(job.profile.gaps[0].what, "container");
        assert_contains(job.profile.gaps[0].command, cases[i][1]);
        assert_contains(job.profile.gaps[0].command, cases[i][2]);
        finish(&job);
    }
}

static void test_gives_no_command_where_none_can_be_right(void **state)
{
    static const char *const cases[] = {"sbatch -n 2 job.sh", "qsub job.pbs", "bsub",
                                        "srun -n 2 --multi-prog list", "mpirun --app list"};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct job job;
        start(&job, *state, cases[i]);
        assert_int_equal(job.profile.gap_count, 1);
        assert_contains(job.profile.gaps[0].why, "jobmeter run --");
        assert_null(job.profile.gaps[0].command);
        assert_null(job.profile.inside_command);
        finish(&job);
    }
}

static void see_process(struct job *job, const char *proc, int pid, const char *name,
                        const char *words)
{
    char path[PATH_MAX], line[256];
    assert_int_equal(jm_path(path, sizeof path, "%d/environ", pid), 0);
    put_file(proc, path, "SLURM_NTASKS=6");
    jm_copy_text(line, sizeof line, words);
    for (char *space; (space = strrchr(line, ' '));)
        *space = '\0';
    assert_int_equal(jm_path(path, sizeof path, "%s/%d/cmdline", proc, pid), 0);
    assert_int_equal(jm_replace_file(path, line, strlen(words) + 1, 0600, NULL), 0);
    jm_coverage_check_process(job->coverage, pid, name, (struct jm_place){0}, &job->profile);
}

static void test_a_script_is_judged_by_its_largest_launch(void **state)
{
    struct job job;
    start(&job, *state, "./job.sh");
    see_process(&job, *state, 10, "ssh", "ssh host git-upload-pack");
    see_process(&job, *state, 11, "srun", "srun --ntasks=9 orted");
    assert_null(job.profile.inside_command);
    see_process(&job, *state, 12, "srun", "srun -n 1 prepare");
    see_process(&job, *state, 13, "srun", "/bin/sh /site/srun solve");
    see_process(&job, *state, 14, "srun", "srun -n 2 tidy");
    jm_coverage_check_process(job.coverage, 15, "srun", (struct jm_place){0}, &job.profile);
    assert_string_equal(job.profile.inside_command, "/site/srun jobmeter run -- solve");
    assert_int_equal(job.profile.expected_size, 6);
    assert_int_equal(job.profile.gap_count, 0);
    finish(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_puts_run_inside_the_launcher),
        scratch_test(test_has_nothing_to_say_of_a_job_in_plain_sight),
        scratch_test(test_ranks_listed_in_a_file_are_a_gap_until_all_are_seen),
        scratch_test(test_advice_for_containers),
        scratch_test(test_gives_no_command_where_none_can_be_right),
        scratch_test(test_a_script_is_judged_by_its_largest_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
