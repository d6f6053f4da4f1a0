/* How parts add up to a job's time and resources. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/names.h"
#include "base/text.h"
#include "report/words.h"
#include "support/made_job.h"
#include "support/testing.h"

static void save_serial(const char *dir, int launch, double start, double end, double compute)
{
    struct jm_profile part = made_part(launch, "n01", start, end);
    made_rank(&part, 0, 0, compute, 0);
    save_part(dir, MADE_JOB, &part);
}

static void test_ranks_on_two_nodes_are_one_launch(void **state)
{
    for (int rank = 1; rank >= 0; rank--) {
        struct jm_profile part = made_part(1, rank ? "n10" : "n9", 0, 50);
        made_rank(&part, rank, 2, 44 + 2 * rank, 5 - 2 * rank);
        save_part(*state, MADE_JOB, &part);
    }
    struct json_object *report = made_report(*state, MADE_JOB, 60);
    assert_near(number_at(report, "/job/attempts"), 1, 0);
    assert_near(number_at(report, "/job/size"), 2, 0);
    assert_string_equal(text_at(report, "/job/hosts/0"), "n9");
    assert_near(number_at(report, "/time/compute"), 45, 0);
    assert_near(number_at(report, "/time/mpi"), 4, 0);
    assert_near(number_at(report, "/time/io"), 0, 0);
    assert_near(number_at(report, "/time/idle"), 1, 0);
    assert_near(number_at(report, "/resources/cpu_seconds"), 98, 0);
    assert_near(number_at(report, "/resources/peak_rss_bytes"), 410e6, 0);
    assert_near(number_at(report, "/mpi/functions/MPI_Allreduce/calls"), 1000, 0);
    assert_string_equal(text_at(report, "/ranks/1/host"), "n10");
    assert_near(number_at(report, "/ranks/1/mpi_seconds"), 3, 0);
    assert_near(number_at(report, "/ranks/1/functions/MPI_Allreduce/bytes"), 8000, 0);
    assert_near(number_at(report, "/spread/most/rank"), 1, 0);
    assert_null(member_at(report, "/steps"));
    assert_null(member_at(report, "/allotted"));
    assert_null(member_at(report, "/unchecked"));
    assert_true(json_object_is_type(member_at(report, "/findings"), json_type_array));
}

static void test_a_scripts_work_before_mpirun_is_compute(void **state)
{
    struct jm_profile part = made_part(1, "n01", 0, 100);
    made_rank(&part, 0, 0, 35, 0)->alone = (struct jm_activity){40, 30, 0, 4};
    made_rank(&part, 0, 2, 50, 10)->activity.alive = 60;
    made_rank(&part, 1, 2, 50, 10)->activity.alive = 60;
    save_part(*state, MADE_JOB, &part);
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_int_equal(jm_json_length(member_at(report, "/ranks")), 2);
    assert_near(number_at(report, "/time/compute"), 80, 0);
    assert_near(number_at(report, "/time/io"), 4, 0);
    assert_near(number_at(report, "/time/idle"), 6, 0);
}

static void test_time_between_attempts_is_down(void **state)
{
    save_serial(*state, 2, 0, 10, 10);
    save_serial(*state, 1, 40, 60, 15);
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_near(number_at(report, "/job/attempts"), 2, 0);
    assert_near(number_at(report, "/attempts/1/start_time"), MADE_EPOCH + 40, 0);
    assert_near(number_at(report, "/resources/wall_seconds"), 60, 0);
    assert_near(number_at(report, "/time/down"), 30, 0);
    assert_near(number_at(report, "/time/compute"), 25, 0);
    assert_int_equal(jm_json_length(member_at(report, "/ranks")), 1);
    assert_near(number_at(report, "/ranks/0/cpu_seconds"), 25, 0);
}

static void test_steps_that_overlap_share_the_time_by_their_ranks(void **state)
{
    for (int step = 0; step < 2; step++) {
        struct jm_profile part = made_part(step, "n01", 0, 100);
        jm_set_text(&part.identity.attempt, "88.0");
        jm_set_text(&part.identity.step, step ? "1" : "0");
        for (int rank = 0; rank < (step ? 3 : 1); rank++)
            made_rank(&part, rank, step ? 3 : 1, step ? 100 : 0, 0);
        save_part(*state, MADE_JOB, &part);
    }
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_near(number_at(report, "/job/attempts"), 1, 0);
    assert_near(number_at(report, "/job/size"), 3, 0);
    assert_string_equal(text_at(report, "/steps/1/step"), "1");
    assert_near(number_at(report, "/time/compute"), 75, 0);
    assert_near(number_at(report, "/time/idle"), 25, 0);
}

static void save_node_counters(const char *dir, int launch, const char *host, double start,
                               double end, double kills)
{
    struct jm_profile part = made_part(launch, host, start, end);
    made_series(&part.node, JM_COUNTER, JM_SERIES_ENERGY, 100.5 * (end - start));
    made_series(&part.node, JM_COUNTER, JM_SERIES_OOM_KILLS, kills);
    save_part(dir, MADE_JOB, &part);
}

static void test_node_counters_count_once_where_launches_overlap(void **state)
{
    save_node_counters(*state, 1, "a", 20, 30, 1);
    save_node_counters(*state, 2, "a", 0, 100, 0);
    save_node_counters(*state, 3, "a", 50, 150, 0);
    save_node_counters(*state, 4, "a", 200, 210, 1);
    save_node_counters(*state, 2, "b", 0, 100, 0);
    struct json_object *report = made_report(*state, MADE_JOB, 300);
    assert_near(number_at(report, "/resources/energy_joules"), 100.5 * (150 + 10 + 100), 1e-6);
    assert_near(number_at(report, "/resources/oom_kills"), 2, 0);
}

static void test_allotted_is_the_tighter_limit_summed_over_hosts(void **state)
{
    for (int i = 0; i < 5; i++) {
        struct jm_profile part = made_part(i / 2,
                                           i == 4  ? "old"
                                           : i % 2 ? "a"
                                                   : "b",
                                           i == 4 ? 0 : 10, i == 4 ? 5 : 20);
        jm_set_text(&part.identity.attempt, i == 4 ? "88.0" : "88.1");
        part.identity.allotted_cpus = 4;
        part.identity.allotted_memory_bytes = 1e9;
        made_series(&part.node, JM_GAUGE, JM_SERIES_CPU_LIMIT, 1.5);
        made_series(&part.node, JM_GAUGE, JM_SERIES_MEMORY_LIMIT, 2e9);
        save_part(*state, MADE_JOB, &part);
    }
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_near(number_at(report, "/allotted/cpus"), 3, 0);
    assert_near(number_at(report, "/allotted/memory_bytes"), 2e9, 0);
    assert_null(member_at(report, "/allotted/gpus"));
    assert_near(number_at(report, "/machine/cpus"), 4, 0);
}

static void save_push(const char *dir, double amount)
{
    struct jm_profile part = made_part(9, "n01", 500, 500);
    part.run_count = 0;
    part.pushes_only = true;
    made_series(&part.tally.series, JM_COUNTER, "files_total", amount);
    save_part(dir, MADE_JOB, &part);
}

static void test_pushes_add_series_and_no_attempt(void **state)
{
    save_push(*state, 3);
    struct json_object *report = made_report(*state, MADE_JOB, 600);
    assert_near(number_at(report, "/job/attempts"), 0, 0);
    assert_null(member_at(report, "/time"));
    assert_contains(made_text(report, false), "files_total  3 in all\n");
    save_serial(*state, 1, 0, 10, 10);
    save_push(*state, 4);
    report = made_report(*state, MADE_JOB, 600);
    assert_near(number_at(report, "/job/attempts"), 1, 0);
    assert_near(number_at(report, "/resources/wall_seconds"), 10, 0);
    assert_near(number_at(report, "/counters/files_total"), 7, 0);
}

static void test_histograms_are_flattened_as_in_prometheus(void **state)
{
    static const char *const keys[] = {"t", "t{a=\"x\\\",z=\"}", "t{l=\"1\",le2=\"2\"}"};
    struct jm_profile part = made_part(1, "n01", 0, 10);
    for (size_t i = 0; i < 3; i++) {
        struct jm_series *series = made_series(&part.tally.series, JM_HISTOGRAM, keys[i], 12.5);
        jm_histogram_add(&series->histogram, 0.1, 6);
        jm_histogram_add(&series->histogram, 2, 3);
        jm_histogram_add(&series->histogram, INFINITY, 1);
    }
    save_part(*state, MADE_JOB, &part);
    struct json_object *report = made_report(*state, MADE_JOB, 10);
    struct json_object *counters = member_at(report, "/counters");
    assert_near(jm_json_number(counters, "t_bucket{le=\"0.1\"}"), 6, 0);
    assert_near(jm_json_number(counters, "t_bucket{le=\"2\"}"), 9, 0);
    assert_near(jm_json_number(counters, "t_bucket{a=\"x\\\",z=\",le=\"+Inf\"}"), 10, 0);
    assert_near(jm_json_number(counters, "t_bucket{l=\"1\",le=\"2\",le2=\"2\"}"), 9, 0);
    assert_near(jm_json_number(counters, "t_sum"), 12.5, 0);
    assert_near(jm_json_number(counters, "t_count{l=\"1\",le2=\"2\"}"), 10, 0);
    assert_near(number_at(report, "/histograms/t/p90"), 2, 0);
    assert_null(member_at(report, "/histograms/t/p99"));
    assert_contains(made_text(report, false), "mean 1.25 of 10; 50% <= 0.1\n");
    assert_null(strstr(made_text(report, true), "t_bucket"));
}

static void test_numbers_and_text_are_valid_json(void **state)
{
    (void)state;
    struct jm_profile part = made_part(1, "n\xff", 0, 10);
    made_series(&part.tally.series, JM_COUNTER, "whole", 9007199254740992.0);
    made_series(&part.tally.series, JM_COUNTER, "tenth", 0.1);
    made_series(&part.tally.series, JM_COUNTER, "sum", 0.1 + 0.2);
    made_series(&part.tally.series, JM_COUNTER, "endless", INFINITY);
    made_series(&part.tally.series, JM_GAUGE, "diverged", NAN);
    struct jm_report_source source = {.job_id = "\xc3", .own_profile = &part};
    struct json_object *report = NULL;
    assert_int_equal(jm_report_build(&source, JM_REPORT_WHOLE, MADE_EPOCH, &report, NULL), 0);
    struct jm_buffer json = {0};
    jm_json_write(report, &json);
    assert_contains(json.data, "\"whole\": 9007199254740992\n");
    assert_contains(json.data, "\"tenth\": 0.1,");
    assert_contains(json.data, "\"sum\": 0.30000000000000004,");
    assert_contains(json.data, "\"id\": \"\xef\xbf\xbd\"");
    assert_false(strstr(json.data, "endless") || strstr(json.data, "NaN") ||
                 strstr(json.data, "nan") || strchr(json.data, '\xff'));
    assert_null(strstr(made_text(report, false), "More"));
    jm_buffer_free(&json);
    json_object_put(report);
    jm_profile_free(&part);
}

static double up_to(uint64_t *seed, uint64_t limit)
{
    return (double)random_below(seed, limit * 1000) / 1000;
}

static struct jm_profile random_part(uint64_t seed)
{
    char host[16];
    snprintf(host, sizeof host, "n%d", (int)random_below(&seed, 3));
    double start = up_to(&seed, 100), end = start + (random_below(&seed, 8) ? up_to(&seed, 50) : 0);
    struct jm_profile part = made_part((int)random_below(&seed, 4), host, start, end);
    part.expected_size = (int)random_below(&seed, 3);
    made_end(&part, 0, (enum jm_run_end)random_below(&seed, 4), (int)random_below(&seed, 3), end);
    for (uint64_t i = random_below(&seed, 4); i > 0; i--) {
        double compute = up_to(&seed, 40), mpi = up_to(&seed, 20);
        int size = random_below(&seed, 3) ? 8 : 0;
        struct jm_rank *rank = made_rank(&part, size ? (int)i : 0, size, compute, mpi);
        rank->activity.alive = up_to(&seed, 60);
        rank->activity.waiting = random_below(&seed, 4) ? up_to(&seed, 10) : NAN;
        rank->activity.blocked = random_below(&seed, 4) ? up_to(&seed, 10) : NAN;
        rank->alone = rank->activity;
    }
    return part;
}

static void test_time_sums_to_wall_in_any_order(void **state)
{
    uint64_t seed = 7;
    for (int round = 0; round < 150; round++) {
        uint64_t seeds[6], count = 1 + random_below(&seed, 6);
        for (size_t i = 0; i < count; i++)
            seeds[i] = random_next(&seed);
        double compute[2];
        struct jm_figure states[2];
        for (int reversed = 0; reversed < 2; reversed++) {
            char id[32];
            snprintf(id, sizeof id, "%d-%d", round, reversed);
            for (size_t i = 0; i < count; i++) {
                struct jm_profile part = random_part(seeds[reversed ? count - 1 - i : i]);
                save_part(*state, id, &part);
            }
            struct json_object *report = made_report(*state, id, 120);
            assert_near(total_time(report), number_at(report, "/resources/wall_seconds"), 1e-9);
            compute[reversed] = fmax(number_at(report, "/time/compute"), 0);
            states[reversed] = jm_short_outcome(member_at(report, "/job"));
            assert_in_range(line_count(made_text(report, false)), 4, 32);
            made_text(report, true);
        }
        assert_near(compute[0], compute[1], 1e-5);
        assert_string_equal(states[0].text, states[1].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_ranks_on_two_nodes_are_one_launch),
        scratch_test(test_a_scripts_work_before_mpirun_is_compute),
        scratch_test(test_time_between_attempts_is_down),
        scratch_test(test_steps_that_overlap_share_the_time_by_their_ranks),
        scratch_test(test_node_counters_count_once_where_launches_overlap),
        scratch_test(test_allotted_is_the_tighter_limit_summed_over_hosts),
        scratch_test(test_pushes_add_series_and_no_attempt),
        scratch_test(test_histograms_are_flattened_as_in_prometheus),
        cmocka_unit_test(test_numbers_and_text_are_valid_json),
        scratch_test(test_time_sums_to_wall_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
