/* How a job ended, and how much of it was seen. */
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "store/archive.h"
#include "support/made_job.h"
#include "support/testing.h"

static void save_rank(const char *dir, int rank, int size, enum jm_run_end end, int status,
                      double time)
{
    char host[] = {'n', (char)('0' + rank), '\0'};
    struct jm_profile part = made_part(1, host, 0, time);
    part.identity.node_count = size;
    made_end(&part, 0, end, status, time)->place = made_rank(&part, rank, size, time, 0)->place;
    save_part(dir, MADE_JOB, &part);
}

static void test_the_first_to_fail_leads(void **state)
{
    save_rank(*state, 0, 4, JM_RUN_SIGNALLED, SIGTERM, 9.75);
    save_rank(*state, 1, 4, JM_RUN_GOING, 0, 10.5);
    save_rank(*state, 2, 4, JM_RUN_EXITED, 3, 10);
    save_rank(*state, 3, 4, JM_RUN_EXITED, 1, 11);
    assert_string_equal(text_at(made_report(*state, MADE_JOB, 12), "/job/state"), "running");
    assert_null(member_at(made_report(*state, MADE_JOB, 12), "/job/end_time"));
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_string_equal(text_at(report, "/job/state"), "failed");
    assert_near(number_at(report, "/job/exit_code"), 3, 0);
    assert_null(member_at(report, "/job/signal"));
    assert_near(number_at(report, "/ranks/0/signal"), SIGTERM, 0);
    assert_string_equal(text_at(report, "/job/missing_hosts/0"), "n1");
    assert_contains(made_text(report, false), "failed with exit code 3 after 11.0 s (4 ranks)\n"
                                              "Rank 2 on n2 failed first.");
}

static void test_a_node_that_went_silent_long_before_leads(void **state)
{
    save_rank(*state, 0, 2, JM_RUN_EXITED, 1, 200);
    save_rank(*state, 1, 2, JM_RUN_GOING, 0, 100);
    struct json_object *report = made_report(*state, MADE_JOB, 200);
    assert_string_equal(text_at(report, "/job/state"), "killed");
    assert_string_equal(text_at(report, "/job/end_reason"), "silent");
    assert_null(member_at(report, "/job/signal"));
    assert_contains(made_text(report, false), "n1 went silent.");
}

static void test_a_lost_run_is_said_in_words(void **state)
{
    save_rank(*state, 0, 1, JM_RUN_LOST, 0, 5);
    struct json_object *report = made_report(*state, MADE_JOB, 6);
    assert_string_equal(text_at(report, "/job/state"), "killed");
    assert_contains(made_text(report, false), "\njobmeter was killed");
}

static void test_only_the_latest_attempt_decides(void **state)
{
    save_rank(*state, 0, 1, JM_RUN_SIGNALLED, SIGKILL, 5);
    struct jm_profile part = made_part(0, "n0", 10, 20);
    made_end(&part, 1, JM_RUN_EXITED, 1, 15)->nested = true;
    save_part(*state, MADE_JOB, &part);
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_string_equal(text_at(report, "/job/state"), "completed");
    assert_near(number_at(report, "/job/exit_code"), 0, 0);
    assert_near(number_at(report, "/attempts/0/signal"), SIGKILL, 0);
}

static void test_nodes_that_never_reported_are_counted(void **state)
{
    save_rank(*state, 0, 4, JM_RUN_EXITED, 0, 10);
    const char *text = made_text(made_report(*state, MADE_JOB, 100), false);
    assert_contains(text, "\nIncomplete: measured 1 of 4 ranks.");
    assert_contains(text, "3 of 4 nodes");
    assert_null(strstr(text, "Nothing to fix"));
}

static struct json_object *report_of_srun(const char *dir, int local_ranks)
{
    struct jm_profile part = made_part(1, "n01", 0, 100);
    part.expected_size = 8;
    jm_set_text(&part.inside_command, "srun -n 8 jobmeter run -- lmp -in in.melt");
    made_rank(&part, 0, 0, 1, 0);
    for (int rank = 0; rank < local_ranks; rank++)
        made_rank(&part, rank, 8, 90, 10);
    save_part(dir, MADE_JOB, &part);
    return made_report(dir, MADE_JOB, 100);
}

static void test_ranks_out_of_sight_come_with_a_command(void **state)
{
    struct json_object *report = report_of_srun(*state, 2);
    assert_near(number_at(report, "/job/size"), 8, 0);
    assert_near(number_at(report, "/time/compute"), 90, 0);
    assert_contains(made_text(report, false), "\nIncomplete: measured 2 of 8 ranks. 90%");
    assert_contains(made_text(report, false), "\n  srun -n 8 jobmeter run -- lmp -in in.melt\n");
}

static void test_a_launchers_idleness_is_not_the_jobs(void **state)
{
    struct json_object *report = report_of_srun(*state, 0);
    assert_near(number_at(report, "/time/unmeasured"), 99, 0);
    assert_near(total_time(report), 100, 0);
    assert_null(member_at(report, "/time/idle"));
    assert_null(member_at(report, "/ranks"));
    assert_contains(made_text(report, false), "measured 0 of 8 ranks.");
    assert_null(strstr(made_text(report, false), "idle"));
}

static void test_all_ranks_in_sight_need_no_command(void **state)
{
    assert_null(member_at(report_of_srun(*state, 8), "/unchecked"));
}

static void test_a_damaged_file_is_named_and_the_rest_reported(void **state)
{
    char folder[PATH_MAX];
    save_rank(*state, 0, 1, JM_RUN_EXITED, 0, 10);
    assert_int_equal(jm_archive_job_dir(*state, MADE_JOB, folder, sizeof folder), 0);
    put_file(folder, "00000000000000ff.n1.profile", "scribbled");
    struct json_object *report = made_report(*state, MADE_JOB, 100);
    assert_near(number_at(report, "/time/compute"), 10, 0);
    assert_contains(text_at(report, "/unchecked/0/file"), folder);
    assert_contains(made_text(report, false), "Damaged: 00000000000000ff.n1.profile");
    assert_null(strstr(made_text(report, false), "Nothing to fix"));
}

static void test_a_profile_without_any_text_is_reported(void **state)
{
    (void)state;
    struct jm_profile part;
    jm_profile_init(&part);
    assert_int_equal(jm_profile_add_gap(&part, "gap", NULL, NULL), 0);
    assert_int_equal(jm_profile_set_param(&part, "param", NULL), 0);
    jm_set_text(&part.gaps[0].what, NULL);
    jm_set_text(&part.params[0].name, NULL);
    for (int with_times = 0; with_times < 2; with_times++) {
        struct jm_report_source source = {.job_id = "x", .own_profile = &part};
        struct json_object *report = NULL;
        assert_int_equal(jm_report_build(&source, JM_REPORT_WHOLE, MADE_EPOCH, &report, NULL), 0);
        assert_contains(made_text(report, true),
                        with_times ? "x ran for 4.00 s" : "x has no run on record");
        json_object_put(report);
        part.start_time = MADE_EPOCH;
        part.beat_time = MADE_EPOCH + 4;
        made_rank(&part, 0, 0, 2, 1);
    }
    jm_profile_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_the_first_to_fail_leads),
        scratch_test(test_a_node_that_went_silent_long_before_leads),
        scratch_test(test_a_lost_run_is_said_in_words),
        scratch_test(test_only_the_latest_attempt_decides),
        scratch_test(test_nodes_that_never_reported_are_counted),
        scratch_test(test_ranks_out_of_sight_come_with_a_command),
        scratch_test(test_a_launchers_idleness_is_not_the_jobs),
        scratch_test(test_all_ranks_in_sight_need_no_command),
        scratch_test(test_a_damaged_file_is_named_and_the_rest_reported),
        cmocka_unit_test(test_a_profile_without_any_text_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
