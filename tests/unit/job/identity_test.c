#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "job/identity.h"

#define ENV(...) ((char *const[]){__VA_ARGS__, NULL})
#define BATCH_SCRIPT "SLURM_JOB_ID=2", "SLURM_PROCID=0", "SLURM_NTASKS=4"
#define STEP(id, rank) \
    "SLURM_JOB_ID=2", "SLURM_STEP_ID=" #id, "SLURM_PROCID=" #rank, "SLURM_STEP_NUM_TASKS=4"
#define OPEN_MPI(rank) "OMPI_COMM_WORLD_RANK=" #rank, "OMPI_COMM_WORLD_SIZE=8", "PMIX_NAMESPACE=165"
#define TORCHRUN "RANK=5", "WORLD_SIZE=16", "LOCAL_RANK=1"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): the macros above join literals. */

static struct jm_identity find(char *const *env)
{
    struct jm_identity identity;
    assert_int_equal(jm_identity_find(&identity, NULL, env, "/nonexistent"), 0);
    return identity;
}

static void test_each_scheduler_and_launcher(void **state)
{
    (void)state;
    const struct {
        char *const *env;
        const char *job_id;
        int rank, size;
    } cases[] = {
        {ENV(BATCH_SCRIPT), "2", 0, 0},
        {ENV(STEP(0, 3)), "2", 3, 4},
        {ENV(BATCH_SCRIPT, "SLURM_STEP_ID=0"), "2", 0, 4},
        {ENV("SLURM_JOB_ID=2", "SLURM_PROCID=2", "SLURM_NTASKS=4"), "2", 2, 4},
        {ENV(STEP(0, 3), "JOBMETER_JOB=mine"), "mine", 3, 4},
        {ENV("SLURM_ARRAY_JOB_ID=3", "SLURM_ARRAY_TASK_ID=1", "SLURM_JOB_ID=5"), "5", 0, 0},
        {ENV(OPEN_MPI(6)), "165", 6, 8},
        {ENV(STEP(3, 0), OPEN_MPI(6)), "2", 6, 8},
        {ENV(STEP(1, 1), "PMI_RANK=3", "PMI_SIZE=6"), "2", 3, 6},
        {ENV(STEP(0, 1), TORCHRUN, "TORCHELASTIC_RUN_ID=none"), "2", 5, 16},
        {ENV(TORCHRUN, "TORCHELASTIC_RUN_ID=gpt"), "gpt", 5, 16},
        {ENV(TORCHRUN, "TORCHELASTIC_RUN_ID=none", "MASTER_ADDR=n1", "MASTER_PORT=29500"),
         "torchrun-n1-29500", 5, 16},
        {ENV("PBS_JOBID=9[2].head", "PALS_RANKID=7"), "9[2].head", 7, 0},
        {ENV("LSB_JOBID=8", "LSB_JOBINDEX=0"), "8", 0, 0},
        {ENV("LSB_JOBID=8", "LSB_JOBINDEX=3", "JSM_NAMESPACE_RANK=2", "JSM_NAMESPACE_SIZE=6"),
         "8[3]", 2, 6},
        {ENV("FLUX_JOB_ID=\u0192Ab3", "FLUX_TASK_RANK=1", "FLUX_JOB_SIZE=2"), "\u0192Ab3", 1, 2},
        {ENV("JOBMETER_JOB=x", "RANK=3", "WORLD_SIZE=4"), "x", 0, 0},
        {ENV("JOBMETER_JOB=", "PBS_JOBID=1", "PMI_RANK=-1", "PMI_SIZE=2"), "1", 0, 0},
        {ENV("PBS_JOBID=1", "PMI_RANK=1", "PMI_SIZE=99999999999"), "1", 1, 0},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_identity identity = find(cases[i].env);
        assert_string_equal(identity.job_id, cases[i].job_id);
        assert_int_equal(identity.place.rank, cases[i].rank);
        assert_int_equal(identity.place.size, cases[i].size);
        jm_identity_free(&identity);
    }
}

static void check_pair(char *const *one, char *const *other, bool same_attempt, bool same_launch)
{
    struct jm_identity a = find(one), b = find(other);
    assert_string_equal(a.job_id, b.job_id);
    assert_int_equal(strcmp(a.attempt, b.attempt) == 0, same_attempt);
    assert_int_equal(strcmp(a.launch, b.launch) == 0, same_launch);
    jm_identity_free(&a);
    jm_identity_free(&b);
}

static void test_launches_and_attempts(void **state)
{
    (void)state;
    check_pair(ENV(STEP(0, 0)), ENV(STEP(0, 3)), true, true);
    check_pair(ENV(STEP(0, 0)), ENV(STEP(1, 0)), true, false);
    check_pair(ENV(STEP(0, 0)), ENV(STEP(0, 0), "SLURM_RESTART_COUNT=1"), false, false);
    check_pair(ENV(BATCH_SCRIPT), ENV(BATCH_SCRIPT), true, false);
    check_pair(ENV("JOBMETER_JOB=x"), ENV("JOBMETER_JOB=x"), false, false);
    /* mpirun's remote ranks are in a step of its daemons, and its local ones in none. */
    check_pair(ENV(BATCH_SCRIPT, OPEN_MPI(0)), ENV(STEP(3, 0), OPEN_MPI(7)), true, true);
    check_pair(ENV(TORCHRUN, "TORCHELASTIC_RUN_ID=a", "TORCHELASTIC_RESTART_COUNT=0"),
               ENV(TORCHRUN, "TORCHELASTIC_RUN_ID=a", "TORCHELASTIC_RESTART_COUNT=1"), false,
               false);
}

static void test_a_run_further_in_inherits_the_launch_of_its_own_job_only(void **state)
{
    (void)state;
    struct jm_identity outer = find(ENV("JOBMETER_JOB=x"));
    char *exported = jm_identity_export(&outer), variable[256];
    snprintf(variable, sizeof variable, JM_ENV_LAUNCH "=%s", exported);
    struct jm_identity inner = find(ENV("JOBMETER_JOB=x", variable, OPEN_MPI(1)));
    struct jm_identity other = find(ENV("JOBMETER_JOB=y", variable));
    assert_true(inner.inherited);
    assert_string_equal(inner.launch, outer.launch);
    assert_string_equal(inner.attempt, outer.attempt);
    assert_false(other.inherited);
    free(exported);
    jm_identity_free(&outer);
    jm_identity_free(&inner);
    jm_identity_free(&other);
}

static void test_slurms_allotment(void **state)
{
    (void)state;
    struct jm_identity identity =
        find(ENV(BATCH_SCRIPT, "SLURM_CPUS_ON_NODE=2", "SLURM_MEM_PER_CPU=100"));
    assert_near(identity.allotted_cpus, 2, 0);
    assert_near(identity.allotted_memory_bytes, 200 << 20, 0);
    jm_identity_free(&identity);
}

/* NOLINTEND(bugprone-suspicious-missing-comma) */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_scheduler_and_launcher),
        cmocka_unit_test(test_launches_and_attempts),
        cmocka_unit_test(test_a_run_further_in_inherits_the_launch_of_its_own_job_only),
        cmocka_unit_test(test_slurms_allotment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
