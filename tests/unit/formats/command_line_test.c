#include "support/testing.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/command_line.h"

struct sample {
    char text[512];
    char *words[128];
    struct jm_command_line line;
};

static void split_words(const char *text, struct sample *out)
{
    size_t count = 0;
    char *rest = NULL;
    jm_copy_text(out->text, sizeof out->text, text);
    while ((out->words[count] = strtok_r(count ? NULL : out->text, " ", &rest)))
        count++;
}

static const struct jm_command_line *split(const char *text, struct sample *out)
{
    split_words(text, out);
    jm_command_line_split(out->words, &out->line);
    return &out->line;
}

/* Every section's program is the word APP. */
static void test_finds_the_program_and_the_ranks(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int ranks;
    } cases[] = {
        {"APP -n 4", 0},
        {"srun -n4 APP -n 9", 4},
        {"/usr/bin/srun --ntasks=4 --mpi pmix -l APP", 4},
        {"srun -lun 4 -p debug -K --exclusive --cpu-bind cores APP", 4},
        {"srun -N 2 --ntasks-per-node 3 -- APP", 6},
        {"srun -N 2-4 APP", 0},
        {"srun -K1 -I60 -n 2 APP : -n 3 APP", 5},
        {"srun --future-option 12 -n 2 APP", 2},
        {"salloc -n 8 -t 10 srun APP", 8},
        {"mpirun -np 2 --mca btl self,vader -x A=b --bind-to none APP", 2},
        {"mpirun.openmpi --oversubscribe -H a,b --map-by ppr:2:node APP", 0},
        {"mpirun -np 1 APP a : -np 3 -wdir /x APP b", 4},
        {"mpirun APP : -np 3 APP", 0},
        {"mpiexec -genv A b -env C=d -f hosts -ppn 2 -n 4 APP", 4},
        {"mpiexec -n4 --depth 8 --cpu-bind depth -d 8 --env A=b APP", 4},
        {"mpirun -np 99999999999999999999 APP", 0},
        {"aprun -n 64 -N 32 -cc depth -d 2 APP", 64},
        {"jsrun -n 4 -a 1 -c7 -bpacked:7 -p 4 APP", 4},
        {"flux run -N2 -n 8 -o cpu-affinity=per-task --label-io APP", 8},
        {"ibrun -n 4 -o 0 APP", 4},
        {"torchrun --standalone --nproc_per_node 8 APP --lr 1", 8},
        {"torchrun --nnodes=2 --nproc-per-node=4 --rdzv_endpoint h:1 -m APP", 8},
        {"torchrun --nproc-per-node gpu APP", 0},
        {"python3.11 -m torch.distributed.run --nnodes 1:4 APP", 0},
        {"env A=b time -f %e nice -n 5 srun -n 2 taskset -c 0-3 numactl -N 0 --localalloc APP", 2},
        {"nice -10 timeout -s KILL 1h stdbuf -oL nohup APP", 0},
        {"docker -H x container run --rm -it -v a:b --gpus all -eA=b image APP", 0},
        {"mpirun -n 2 apptainer -q exec --nv -B /a image.sif APP", 2},
        {"enroot start -r -m a:b image APP", 0},
        {"shifter --image=x -V a:b APP", 0},
        {"ch-run -b a image -w -- APP", 0},
        {"ssh -p 22 host -t APP", 0},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct sample sample;
        const struct jm_command_line *line = split(cases[i].text, &sample);
        for (size_t s = 0; s < line->section_count; s++) {
            const char *program = line->words[line->sections[s].program];
            if (!program || strcmp(program, "APP") != 0)
                fail_msg("%s: the program is %s", cases[i].text, program ? program : "missing");
        }
        if (jm_command_line_ranks(line, NULL) != cases[i].ranks)
            fail_msg("%s: %d ranks", cases[i].text, jm_command_line_ranks(line, NULL));
    }
}

static void test_lookalikes_are_plain_programs(void **state)
{
    (void)state;
    static const char *const cases[] = {"srun.sh -n 2 x", "docker ps",  "flux jobs -a",
                                        "python -m time", "env",        "env -i A=b",
                                        "echo srun x",    "python3 -m", "taskset -p 1"};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct sample sample;
        const struct jm_command_line *line = split(cases[i], &sample);
        assert_null(line->launcher);
        assert_null(line->sections[0].gate);
        assert_int_equal(line->sections[0].program, 0);
    }
}

static void test_srun_takes_its_size_from_the_allocation(void **state)
{
    (void)state;
    static const struct {
        const char *text, *env;
        int ranks;
    } cases[] = {
        {"srun x", "SLURM_NTASKS=4 SLURM_JOB_NUM_NODES=2", 4},
        {"srun -n 1 x", "SLURM_NTASKS=4", 1},
        {"srun -N 2 x", "SLURM_NTASKS=4 SLURM_JOB_NUM_NODES=2", 4},
        {"srun -N 1 x", "SLURM_NTASKS=4 SLURM_JOB_NUM_NODES=2", 0},
        {"srun x", "SLURM_JOB_NUM_NODES=3", 3},
        {"srun x", "SLURM_JOB_NUM_NODES=3 SLURM_NTASKS_PER_NODE=2", 6},
        {"srun -w n1 x", "SLURM_JOB_NUM_NODES=3", 0},
        {"srun x", "", 0},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct sample sample, env;
        split_words(cases[i].env, &env);
        assert_int_equal(jm_command_line_ranks(split(cases[i].text, &sample), env.words),
                         cases[i].ranks);
    }
}

static void test_knows_when_ranks_may_leave(void **state)
{
    (void)state;
    struct sample sample;
    char *allocation[] = {"SLURM_JOB_ID=7", NULL};
    assert_false(jm_command_line_may_leave(split("mpirun -np 2 x", &sample), NULL));
    assert_true(jm_command_line_may_leave(&sample.line, allocation));
    assert_true(jm_command_line_may_leave(split("mpirun -hostfile h x", &sample), NULL));
    assert_true(jm_command_line_may_leave(split("srun x", &sample), NULL));
    assert_false(jm_command_line_may_leave(split("torchrun --nnodes 1 x", &sample), allocation));
    assert_true(jm_command_line_may_leave(split("torchrun --nnodes 2 x", &sample), NULL));
    assert_false(jm_command_line_may_leave(split("x", &sample), allocation));
}

static void test_notices_a_changed_preload(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"mpirun -x LD_PRELOAD=a.so x", "mpirun", "a.so"},
        {"mpiexec -genv LD_PRELOAD a.so x", "mpiexec", "a.so"},
        {"mpiexec -genvnone x", "mpiexec", ""},
        {"mpirun env LD_PRELOAD=a.so x", "env", "a.so"},
        {"env -i x", "env", ""},
        {"env - x", "env", ""},
        {"env -u LD_PRELOAD x", "env", ""},
        {"srun --export=NONE x", "srun", ""},
        {"srun --export ALL,LD_PRELOAD=a.so x", "srun", "a.so"},
        {"sudo -u me x", "sudo", ""},
        {"mpirun -x LD_PRELOAD x"},
        {"srun --export=ALL,A=b -i in x"},
        {"env -u A B=c x -i"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct sample sample;
        const struct jm_command_line *line = split(cases[i][0], &sample);
        assert_int_equal(!line->preload_changer, !cases[i][1]);
        if (cases[i][1]) {
            assert_string_equal(line->preload_changer, cases[i][1]);
            assert_string_equal(line->new_preload, cases[i][2]);
        }
    }
}

static void test_any_words_give_indices_in_order(void **state)
{
    (void)state;
    static char *const vocabulary[] = {
        "srun", "mpirun", "torchrun", "docker", "run", "env",  "ssh", "-n",    "-np", "-",     "--",
        ":",    "4",      "",         "x",      "-m",  "flux", "-x",  "--mca", "--=", "python"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char *words[81] = {NULL};
        size_t count = random_below(&seed, round % 100 ? 9 : 80);
        for (size_t i = 0; i < count; i++)
            words[i] = i && count > 9 ? ":" : vocabulary[random_below(&seed, JM_COUNT(vocabulary))];
        struct jm_command_line line;
        jm_command_line_split(words, &line);
        assert_in_range(line.section_count, 1, JM_MAX_SECTIONS);
        for (size_t s = 0, start = 0; s < line.section_count; s++) {
            assert_in_range(line.sections[s].program, start, line.sections[s].end);
            assert_true(line.sections[s].end <= count);
            start = line.sections[s].end + 1;
        }
        assert_true(jm_command_line_ranks(&line, NULL) >= 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_finds_the_program_and_the_ranks),
        cmocka_unit_test(test_lookalikes_are_plain_programs),
        cmocka_unit_test(test_srun_takes_its_size_from_the_allocation),
        cmocka_unit_test(test_knows_when_ranks_may_leave),
        cmocka_unit_test(test_notices_a_changed_preload),
        cmocka_unit_test(test_any_words_give_indices_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
