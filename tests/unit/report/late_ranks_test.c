/* Stragglers, uneven work, and lack or waste of CPUs, from profiles to findings. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "analysis/causes/lateness.h"
#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"
#include "support/made_job.h"
#include "support/testing.h"

static struct json_object *report;
static char job_id[16];

static void next_job(void)
{
    static int serial;
    snprintf(job_id, sizeof job_id, "job%d", serial++);
}

static struct json_object *findings(const char *dir)
{
    report = made_report(dir, job_id, 1e6);
    assert_true(line_count(made_text(report, false)) <= 32);
    return member_at(report, "/findings");
}

static struct json_object *findings_of(const char *dir, struct jm_profile part)
{
    next_job();
    save_part(dir, job_id, &part);
    return findings(dir);
}

/* Each rank waits in MPI for the rest of `wall`. */
static struct json_object *judge(const char *dir, const double *work, int size, int per_host,
                                 double wall)
{
    next_job();
    for (int first = 0; first < size; first += per_host) {
        char host[16];
        snprintf(host, sizeof host, "n%d", first / per_host);
        struct jm_profile part = made_part(1, host, 0, wall);
        for (int rank = first; rank < first + per_host; rank++)
            made_rank(&part, rank, size, work[rank], wall - work[rank]);
        save_part(dir, job_id, &part);
    }
    return findings(dir);
}

#define JUDGE(per_host, ...) \
    judge(*state, (double[]){__VA_ARGS__}, JM_COUNT(((double[]){__VA_ARGS__})), per_host, 101)

/* That it is the only one. A rank of -1 and a host of "" are absent. */
static void expect(struct json_object *list, const char *cause, double lost, const char *host,
                   int rank)
{
    if (jm_json_length(list) != 1 || strcmp(text_at(list, "/0/cause"), cause) != 0)
        fail_msg("not just %s: %s", cause, json_object_get_string(list));
    assert_near(number_at(list, "/0/lost_seconds"), lost, 0.02 * lost);
    assert_string_equal(text_at(list, "/0/host"), host);
    assert_near(fmax(number_at(list, "/0/rank"), -1), rank, 0);
}

static void expect_none(struct json_object *list)
{
    if (jm_json_length(list) > 0)
        fail_msg("%s", json_object_get_string(list));
}

static void test_a_straggler_is_priced_against_the_median(void **state)
{
    expect(JUDGE(2, 70, 72, 71, 100, 69, 70), "straggler", 30, "n1", 3);
    const char *text = made_text(report, false);
    assert_contains(text, "\n1. Rank 3 on n1 held up the other 5 ");
    assert_contains(text, "worked 43% longer than the others");
    assert_contains(text, "(see 1)");
    assert_null(strstr(text, "--exclude"));
    expect(JUDGE(1, 70, 100), "straggler", 30, "n1", 1);
    assert_contains(text_at(report, "/findings/0/advice"), "sbatch --exclude=n1");
}

static void test_only_a_whole_host_is_blamed(void **state)
{
    expect(JUDGE(2, 70, 70, 100, 99, 70, 70), "load_imbalance", 30, "n1", -1);
    expect(JUDGE(2, 70, 100, 100, 70, 70, 70), "load_imbalance", 20, "", -1);
    assert_contains(text_at(report, "/findings/0/evidence"), "Ranks 1 and 2 worked 43% longer");
    expect(JUDGE(1, 40, 60, 80, 100), "load_imbalance", 30, "", -1);
    expect(JUDGE(2, 100, 100, 100, 100, 40, 40), "load_imbalance", 20, "", -1);
}

static void test_a_delay_that_moves_blames_nobody(void **state)
{
    expect(JUDGE(1, 60, 61, 60, 59), "load_imbalance", 40.8, "", -1);
    expect(JUDGE(1, 55, 65), "load_imbalance", 40.9, "", -1);

    /* Ranks that take turns on a core wait for each other's time slices, unless they yield. */
    for (int yields = 0; yields < 2; yields++) {
        struct jm_profile part = made_part(1, "n0", 0, 100);
        for (int rank = 0; rank < 2; rank++) {
            struct jm_rank *made = made_rank(&part, rank, 2, 0, 50);
            made->activity = (struct jm_activity){100, 5, 45, 0};
            made->usage.involuntary_switches = yields ? 1e6 : 1e4;
            part.tally.ranks[rank].time.mpi_cpu_seconds = 5;
        }
        assert_int_equal(jm_json_length(findings_of(*state, part)), yields);
    }
}

/* Each of many ranks waits a little for a CPU, which adds up to more than the job's time. */
static void test_a_moving_delay_shows_among_many_ranks(void **state)
{
    for (int has_group = 0; has_group < 2; has_group++) {
        struct jm_profile part = made_part(1, "n0", 0, 100);
        for (int rank = 0; rank < 128; rank++) {
            double work = has_group ? (rank % 2 ? 88 : 48) : 60;
            struct jm_rank *made = made_rank(&part, rank, 128, work, 99 - work);
            made->activity = (struct jm_activity){100, 99, 1, 0};
            made->usage.cpu_wait_seconds = 1;
        }
        expect(findings_of(*state, part), "load_imbalance", has_group ? 30.2 : 38.2, "", -1);
    }
}

static void test_healthy_ranks_get_no_finding(void **state)
{
    expect_none(JUDGE(2, 96, 100, 95, 97));
    expect_none(JUDGE(4, 1, 100, 99, 100));
    struct jm_profile part = made_part(1, "n0", 0, 100);
    for (int rank = 0; rank < 2; rank++) {
        made_rank(&part, rank, 2, 50, 50);
        part.tally.ranks[rank].calls[0].bytes = 1e11;
    }
    expect_none(findings_of(*state, part));

    /* Rank 0 writes the results after MPI_Finalize. */
    part = made_part(1, "n0", 0, 100);
    made_rank(&part, 0, 2, 98, 2);
    made_rank(&part, 1, 2, 60, 2)->activity.alive = 62;
    expect_none(findings_of(*state, part));
}

static void add_steps(struct jm_profile *part, int rank, double compute, double wait, double held)
{
    const char *kinds[] = {"compute", "wait", "held"};
    double seconds[] = {compute, wait, held};
    for (size_t i = 0; i < JM_COUNT(kinds); i++) {
        char key[96];
        snprintf(key, sizeof key, "jobmeter_step_%s_seconds_total{rank=\"%d\"}", kinds[i], rank);
        if (!isnan(seconds[i]))
            made_series(&part->tally.series, JM_COUNTER, key, seconds[i]);
    }
}

static void test_training_steps_tell_the_same(void **state)
{
    for (int has_ranks = 0; has_ranks < 2; has_ranks++) {
        struct jm_profile part = made_part(1, "n0", 0, 110);
        for (int rank = 0; rank < 3; rank++) {
            made_rank(&part, has_ranks * rank, has_ranks * 3, 20, 0);
            add_steps(&part, rank, rank == 2 ? 80 : 50, rank == 2 ? 20 : 50, 1);
        }
        expect(findings_of(*state, part), "straggler", 30, "n0", 2);
    }
    const double helds[] = {2, 25, NAN};
    for (size_t i = 0; i < JM_COUNT(helds); i++) {
        struct jm_profile part = made_part(1, "n0", 0, 110);
        for (int rank = 0; rank < 2; rank++) {
            made_rank(&part, rank, 2, 20, 0);
            add_steps(&part, rank, 60, isnan(helds[i]) ? NAN : 40, helds[i]);
        }
        if (helds[i] == 25)
            expect(findings_of(*state, part), "load_imbalance", 25, "", -1);
        else
            expect_none(findings_of(*state, part));
    }
    assert_string_equal(text_at(report, "/unchecked/0/what"), "stragglers");
}

/* One rank of two waits through each second marked w; in one marked W no call ends either. In one
 * marked i both are in MPI_Init, and in one marked - they have not got there. */
static bool read_seconds(void *context, const char *metric, struct jm_trace_curve *out)
{
    const char *marks = context;
    size_t count = strlen(marks) + 1;
    *out = (struct jm_trace_curve){false, 1, calloc(count, sizeof *out->points), count};
    for (size_t i = 1; i < count; i++) {
        char mark = marks[i - 1];
        double init = mark == 'i' ? 2 : 0, rise = init + (mark == 'w' || mark == 'W');
        if (strstr(metric, "calls"))
            rise = mark != 'W' && mark != '-';
        else if (strstr(metric, "MPI_Init"))
            rise = strstr(metric, "thread") ? 0 : init;
        out->points[i].time = (double)i;
        out->points[i].value = out->points[i - 1].value + rise;
    }
    return true;
}

static struct jm_delay_course course_of(const char *marks, double waited)
{
    char copy[64];
    jm_copy_text(copy, sizeof copy, marks);
    struct jm_case c = {.read_trace = read_seconds, .context = copy};
    struct jm_team team = {.count = 2, .end_time = (double)strlen(marks)};
    return jm_team_course(&c, &team, waited / 2);
}

static void test_one_long_wait_is_not_persistent(void **state)
{
    (void)state;
    assert_true(course_of("wWWWw...........", 5).once);
    assert_false(course_of("wWWWw...........", 5).stuck);
    assert_true(course_of("......wWWWWW", 6).stuck);
    assert_false(course_of("wWw..wWw..wWw..wWw..", 12).once);
    assert_false(course_of("iw.w.w.w.w", 2.5).once);
    assert_false(course_of("--------ww", 2).once);
    struct jm_delay_course late = course_of("............wwwwwwww", 8);
    assert_false(late.once || late.stuck);
    assert_near(late.start_time, 12, 0);
    assert_near(late.share, 0.4, 1e-9);
}

#define MAX_RANKS 128
#define MAX_STEPS 2048

/* Sums each rank's computing, and takes each step to last as long as its slowest rank's. */
static struct json_object *judge_recorded(const char *dir, const char *name, int per_host,
                                          double *steps)
{
    static double seconds[MAX_STEPS][MAX_RANKS];
    char line[256];
    snprintf(line, sizeof line, "%s/../shared/public/training/stragglers/ops-%s.csv.gz",
             JM_SOURCE_DIR, name);
    gzFile file = gzopen(line, "r");
    if (!file)
        skip_without("../shared/public");
    memset(seconds, 0, sizeof seconds);
    while (gzgets(file, line, sizeof line)) {
        char *at = line;
        long step = strtol(at, &at, 10), rank = strtol(at + 1, NULL, 10);
        if (strstr(line, "-compute,") && step < MAX_STEPS && rank < MAX_RANKS)
            seconds[step][rank] += strtod(strrchr(line, ',') + 1, NULL) / 1e6;
    }
    gzclose(file);
    double work[MAX_RANKS] = {0}, wall = 0;
    int size = 0;
    *steps = 0;
    for (int step = 0; step < MAX_STEPS; step++) {
        double slowest = 0;
        for (int rank = 0, seen = 0; rank < MAX_RANKS; rank++) {
            if (seconds[step][rank] > 0)
                work[seen++] += seconds[step][rank];
            slowest = fmax(slowest, seconds[step][rank]);
            size = seen > size ? seen : size;
        }
        wall += slowest;
        *steps += slowest > 0;
    }
    return judge(dir, work, size, per_host, wall + 0.1);
}

/* The losses for each step are those of the traces' authors. */
static void test_of_three_real_jobs_one_has_a_worker_to_blame(void **state)
{
    const struct {
        const char *name, *cause, *host;
        int rank, per_host;
        double lost;
    } jobs[] = {
        {"AR", "straggler", "n0", 0, 1, 22.85},     {"AR", "straggler", "n0", 0, 2, 22.85},
        {"ST", "load_imbalance", "", -1, 1, 0.329}, {"ST", "load_imbalance", "", -1, 4, 0.329},
        {"ST", "load_imbalance", "", -1, 8, 0.329}, {"SE", "load_imbalance", "", -1, 4, 3.17},
        {"SE", "load_imbalance", "", -1, 32, 3.17},
    };
    for (size_t i = 0; i < JM_COUNT(jobs); i++) {
        double steps;
        struct json_object *list = judge_recorded(*state, jobs[i].name, jobs[i].per_host, &steps);
        double lost = number_at(list, "/0/lost_seconds");
        expect(list, jobs[i].cause, lost, jobs[i].host, jobs[i].rank);
        assert_near(lost / steps, jobs[i].lost, 0.25 * jobs[i].lost);
    }
}

static void add_neighbour(struct jm_profile *part, int32_t pid, const char *name, double seconds)
{
    struct jm_neighbour *added = JM_ARRAY_PUSH(part->neighbours, part->neighbour_count);
    *added = (struct jm_neighbour){.resource = JM_RESOURCE_CPU, .pid = pid, .amount = seconds};
    jm_copy_text(added->name, sizeof added->name, name);
}

static void test_a_neighbour_is_the_root_of_a_late_rank(void **state)
{
    for (int named = 0; named < 2; named++) {
        struct jm_profile part = made_part(1, "n12", 0, 100);
        made_rank(&part, 0, 2, 49, 51);
        made_rank(&part, 1, 2, 49, 1)->activity.waiting = 50;
        part.crowding = (struct jm_crowding){100, 100, 50, 200, 150, 50, 0, 0, 0};
        add_neighbour(&part, 77, "cron", 1);
        add_neighbour(&part, 8812, "rsync\033[2J", named ? 48 : 2);
        expect(findings_of(*state, part), "cpu_contention", 50, "n12", 1);
        assert_near(fmax(number_at(report, "/findings/0/process/pid"), 0), named * 8812, 0);
    }
    assert_contains(text_at(report, "/findings/0/evidence"),
                    "shared its core with pid 8812 (rsync");
}

static void test_a_jobs_own_threads_cost_only_while_cores_are_spare(void **state)
{
    for (int cores = 1; cores <= 2; cores++) {
        struct jm_profile part = made_part(1, "n0", 0, 100);
        struct jm_rank *rank = made_rank(&part, 0, 0, 100.0 * cores, 0);
        rank->activity = (struct jm_activity){100, 25, 75, 0};
        part.crowding = (struct jm_crowding){
            100, 100, 300.0 * cores, 100.0 * cores, 99.0 * cores, cores, 0, 0, 0};
        if (cores == 1)
            expect(findings_of(*state, part), "cpu_contention", 50, "", -1);
        else
            expect_none(findings_of(*state, part));
    }
}

static void test_throttled_time_is_shared_among_threads(void **state)
{
    struct jm_profile part = made_part(1, "n0", 0, 100);
    made_rank(&part, 0, 0, 100, 0)->activity = (struct jm_activity){100, 25, 75, 0};
    part.crowding = (struct jm_crowding){100, 100, 300, 200, 100, 0, 100, 0, 0};
    made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 300);
    made_series(&part.node, JM_GAUGE, JM_SERIES_CPU_LIMIT, 1);
    expect(findings_of(*state, part), "cpu_throttled", 75, "n0", -1);
    assert_contains(text_at(report, "/findings/0/advice"), "to 4 cores");

    /* Its waits were for other processes, and too short to include the throttled time. */
    part = made_part(1, "n0", 0, 100);
    made_rank(&part, 0, 0, 30, 0)->activity.waiting = 16;
    part.usage.cpu_wait_seconds = 16;
    made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 54);
    expect(findings_of(*state, part), "cpu_throttled", 54, "n0", -1);

    /* Two launches side by side lose the same seconds. */
    next_job();
    for (int launch = 1; launch <= 2; launch++) {
        part = made_part(launch, "n0", 0, 100);
        made_rank(&part, 0, 0, 60, 0);
        made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 40);
        save_part(*state, job_id, &part);
    }
    expect(findings(*state), "cpu_throttled", 40, "n0", -1);

    /* It slept, while others in its container were throttled. */
    part = made_part(1, "n0", 0, 100);
    made_rank(&part, 0, 0, 0.1, 0);
    made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 80);
    made_series(&part.node, JM_GAUGE, JM_SERIES_CPU_LIMIT, 1);
    expect_none(findings_of(*state, part));
}

static void test_only_granted_cores_can_be_wasted(void **state)
{
    for (int variant = 0; variant < 3; variant++) {
        struct jm_profile part = made_part(1, "n0", 0, 100);
        made_rank(&part, 0, 0, 100, 0);
        made_series(&part.node, JM_GAUGE, JM_SERIES_CPU_LIMIT, 8);
        part.identity.allotted_cpus = variant == 1 ? 0 : 8;
        part.identity.allotted_gpus = variant == 2;
        if (variant == 0)
            expect(findings_of(*state, part), "cpu_underused", 87.5, "", -1);
        else
            expect_none(findings_of(*state, part));
    }
}

static void test_a_cores_second_thread_is_not_wasted(void **state)
{
    for (int cores = 1; cores <= 4; cores *= 4) {
        struct jm_profile part = made_part(1, "n0", 0, 100);
        made_rank(&part, 0, 0, 100, 0);
        part.identity.allotted_cpus = 2 * cores;
        part.threads_per_core = 2;
        if (cores == 1)
            expect_none(findings_of(*state, part));
        else
            expect(findings_of(*state, part), "cpu_underused", 75, "", -1);
    }
}

static void test_a_shared_quota_does_not_explain_one_late_rank(void **state)
{
    struct jm_profile part = made_part(1, "n0", 0, 100);
    made_rank(&part, 0, 2, 60, 40);
    made_rank(&part, 1, 2, 99, 1);
    made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 60);
    assert_string_equal(text_at(findings_of(*state, part), "/0/cause"), "straggler");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_straggler_is_priced_against_the_median),
        scratch_test(test_only_a_whole_host_is_blamed),
        scratch_test(test_a_delay_that_moves_blames_nobody),
        scratch_test(test_a_moving_delay_shows_among_many_ranks),
        scratch_test(test_healthy_ranks_get_no_finding),
        scratch_test(test_training_steps_tell_the_same),
        cmocka_unit_test(test_one_long_wait_is_not_persistent),
        scratch_test(test_of_three_real_jobs_one_has_a_worker_to_blame),
        scratch_test(test_a_neighbour_is_the_root_of_a_late_rank),
        scratch_test(test_a_jobs_own_threads_cost_only_while_cores_are_spare),
        scratch_test(test_throttled_time_is_shared_among_threads),
        scratch_test(test_only_granted_cores_can_be_wasted),
        scratch_test(test_a_cores_second_thread_is_not_wasted),
        scratch_test(test_a_shared_quota_does_not_explain_one_late_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
