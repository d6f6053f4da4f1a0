/* What ended an attempt, from hand-built parts to the report's findings. */
#include <signal.h>
#include <string.h>

#include "analysis/casualties.h"
#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/squeue.h"
#include "support/made_job.h"
#include "support/testing.h"

#define FIXTURE JM_SOURCE_DIR "/tests/fixtures/endings-1"

static struct json_object *report;

/* A host of a launch of three, with one rank that has a `run` of its own. */
static struct jm_profile host_part(int rank, enum jm_run_end end, int status, double time)
{
    char host[] = {'n', (char)('0' + rank), '\0'};
    struct jm_profile part = made_part(1, host, 0, time);
    made_end(&part, 0, end, status, time)->place = made_rank(&part, rank, 3, time, 0)->place;
    return part;
}

static void save_host(const char *dir, int rank, enum jm_run_end end, int status, double time,
                      double asked)
{
    struct jm_profile part = host_part(rank, end, status, time);
    if (asked > 0)
        part.runs[0].asked = (struct jm_stop_request){SIGTERM, MADE_EPOCH + asked, "mpirun"};
    save_part(dir, MADE_JOB, &part);
}

static void save_sequel(const char *dir, double start, double end)
{
    struct jm_profile part = made_part(2, "n9", start, end);
    made_rank(&part, 0, 0, end - start, 0);
    save_part(dir, MADE_JOB, &part);
}

/* `causes` is all that the report must have, as "cause@host#rank ...". */
static void expect(const char *dir, const char *job, double now, const char *causes)
{
    report = made_report(dir, job, now);
    struct json_object *findings = jm_json_get(report, "findings");
    struct jm_buffer said = {0};
    for (size_t i = 0; i < jm_json_length(findings); i++) {
        struct json_object *finding = jm_json_at(findings, i);
        jm_buffer_printf(&said, "%s%s", i ? " " : "", jm_json_text(finding, "cause"));
        if (jm_json_text(finding, "host"))
            jm_buffer_printf(&said, "@%s", jm_json_text(finding, "host"));
        if (jm_json_get(finding, "rank"))
            jm_buffer_printf(&said, "#%.0f", jm_json_number(finding, "rank"));
    }
    assert_string_equal(jm_buffer_text(&said), causes);
    jm_buffer_free(&said);
    made_text(report, true);
}

static void test_ranks_that_were_told_to_end_are_not_blamed(void **state)
{
    /* Its clock is behind, so it seems to have ended first. */
    save_host(*state, 0, JM_RUN_EXITED, 1, 99.9, 99.8);
    save_host(*state, 1, JM_RUN_SIGNALLED, SIGSEGV, 99.7, 0);
    save_host(*state, 2, JM_RUN_EXITED, 1, 100, 0);
    save_sequel(*state, 130, 200);
    expect(*state, MADE_JOB, 300, "rank_failed@n1#1");
    assert_near(number_at(report, "/findings/0/signal"), SIGSEGV, 0);
    assert_near(number_at(report, "/findings/0/lost_seconds"), 130, 1e-3);
}

static void test_a_job_that_its_user_ended_has_no_finding(void **state)
{
    save_host(*state, 0, JM_RUN_SIGNALLED, SIGTERM, 99.99, 0);
    save_host(*state, 1, JM_RUN_EXITED, 1, 101, 100);
    save_host(*state, 2, JM_RUN_GOING, 0, 100.5, 0);
    expect(*state, MADE_JOB, 300, "");
    assert_null(member_at(report, "/job/first_failure"));
    save_sequel(*state, 130, 200);
    expect(*state, MADE_JOB, 300, "preempted");
}

static void test_a_failure_shows_while_the_others_still_wait(void **state)
{
    save_host(*state, 0, JM_RUN_GOING, 0, 100, 0);
    save_host(*state, 1, JM_RUN_GOING, 0, 100, 0);
    save_host(*state, 2, JM_RUN_EXITED, 3, 99, 0);
    expect(*state, MADE_JOB, 101, "rank_failed@n2#2");
    assert_string_equal(text_at(report, "/job/state"), "running");
}

static void test_a_silent_node_is_the_root_of_its_peers_errors(void **state)
{
    save_host(*state, 0, JM_RUN_SIGNALLED, SIGABRT, 102, 0);
    save_host(*state, 1, JM_RUN_GOING, 0, 100, 0);
    save_host(*state, 2, JM_RUN_SIGNALLED, SIGTERM, 103, 103);
    expect(*state, MADE_JOB, 300, "node_lost@n1");
}

static void test_a_run_that_was_killed_counts_only_if_trouble_followed(void **state)
{
    save_host(*state, 0, JM_RUN_EXITED, 0, 100, 0);
    struct jm_profile part = host_part(1, JM_RUN_LOST, 0, 99);
    part.beat_time += 0.01;
    save_part(*state, MADE_JOB, &part);
    expect(*state, MADE_JOB, 300, "");
    save_host(*state, 2, JM_RUN_SIGNALLED, SIGTERM, 100, 100);
    expect(*state, MADE_JOB, 300, "node_lost@n1");
    save_host(*state, 3, JM_RUN_EXITED, 3, 98.9, 0);
    expect(*state, MADE_JOB, 300, "rank_failed@n3#3");
}

static void test_nodes_that_were_killed_after_a_failure_were_not_lost(void **state)
{
    for (int rank = 0; rank < 3; rank++) {
        struct jm_profile part = host_part(rank, rank == 1 ? JM_RUN_GOING : JM_RUN_EXITED, 1,
                                           100 - rank * 0.5 - (rank == 1));
        jm_set_text(&part.identity.scheduler_id, "7");
        save_part(*state, MADE_JOB, &part);
    }
    expect(*state, MADE_JOB, 300, "rank_failed@n2#2");
}

static void test_no_host_is_blamed_when_all_go_silent(void **state)
{
    for (int rank = 0; rank < 3; rank++)
        save_host(*state, rank, JM_RUN_GOING, 0, 100 + rank * 0.5, 0);
    expect(*state, MADE_JOB, 300, "");
    save_sequel(*state, 130, 200);
    expect(*state, MADE_JOB, 300, "node_lost");
}

static void test_a_schedulers_reason_outweighs_the_deaths_that_it_caused(void **state)
{
    static const struct {
        enum jm_stop_reason reason;
        const char *end_reason, *causes;
    } cases[] = {
        {JM_STOP_CANCELLED, "cancelled", ""},
        {JM_STOP_REQUEUED, "preempted", "preempted"},
        {JM_STOP_TIME_LIMIT, "time_limit", "time_limit"},
        {JM_STOP_PREEMPTED, "preempted", "preempted"},
        {JM_STOP_EVICTED, "preempted", "preempted"},
        {JM_STOP_OUT_OF_MEMORY, "out_of_memory", "out_of_memory@n1#1"},
        {JM_STOP_NODE_FAILED, "node_lost", "node_lost"},
        {JM_STOP_NODE_LOST, "node_lost", "node_lost@n1"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char job[] = {(char)('a' + i), '\0'};
        for (int rank = 0; rank < 3; rank++) {
            struct jm_profile part = host_part(rank, JM_RUN_SIGNALLED, SIGKILL, 100);
            if (rank == 1)
                part.stop =
                    (struct jm_stop){cases[i].reason, MADE_EPOCH + 100, "Slurm", "a\033b", 0, 0};
            save_part(*state, job, &part);
        }
        expect(*state, job, 300, cases[i].causes);
        assert_string_equal(text_at(report, "/attempts/0/end_reason"), cases[i].end_reason);
    }
}

static void test_a_rank_that_died_long_before_the_time_limit_is_the_root(void **state)
{
    struct jm_profile part = host_part(0, JM_RUN_SIGNALLED, SIGTERM, 100);
    part.stop = (struct jm_stop){.reason = JM_STOP_TIME_LIMIT, .time = MADE_EPOCH + 100};
    save_part(*state, MADE_JOB, &part);
    save_host(*state, 1, JM_RUN_SIGNALLED, SIGBUS, 20, 0);
    assert_string_equal(text_at(made_report(*state, MADE_JOB, 300), "/findings/0/cause"),
                        "rank_failed");
}

static void test_a_deadline_tells_of_the_time_limit_when_nothing_else_can(void **state)
{
    static const struct {
        double end;
        const char *job, *causes;
    } cases[] = {{599, "at", "time_limit"}, {300, "before", ""}, {5000, "raised", ""}};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_profile part = host_part(0, JM_RUN_GOING, 0, cases[i].end);
        part.stop = (struct jm_stop){.limit_seconds = 600, .deadline_time = MADE_EPOCH + 600};
        save_part(*state, cases[i].job, &part);
        expect(*state, cases[i].job, 9000, cases[i].causes);
    }
}

static void test_an_oom_kill_counts_only_if_it_may_have_hit_the_job(void **state)
{
    static const struct {
        enum jm_run_end end;
        int status;
        double kills, peak;
        const char *causes;
    } cases[] = {
        {JM_RUN_SIGNALLED, SIGKILL, 1, 1e8, "out_of_memory@n1#1"},
        {JM_RUN_EXITED, 137, 1, 1e8, "out_of_memory@n1#1"},
        {JM_RUN_EXITED, 1, 1, 7e9, "out_of_memory@n1#1"},
        {JM_RUN_EXITED, 1, 1, 1e8, "rank_failed@n1#1"},
        {JM_RUN_SIGNALLED, SIGKILL, 0, 1e9, "rank_failed@n1#1"},
        {JM_RUN_EXITED, 0, 1, 7e9, ""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char job[] = {(char)('a' + i), '\0'};
        struct jm_profile part = host_part(1, cases[i].end, cases[i].status, 100);
        part.peak_rss_bytes = cases[i].peak;
        made_series(&part.node, JM_COUNTER, JM_SERIES_OOM_KILLS, cases[i].kills);
        save_part(*state, job, &part);
        expect(*state, job, 300, cases[i].causes);
    }
}

static void test_a_kill_by_timeout_is_told_by_its_time(void **state)
{
    static const struct {
        const char *command, *causes;
    } cases[] = {
        {"timeout -s 9 100 app 5", "time_limit"},
        {"/usr/bin/timeout --signal=KILL 1.66m app", "time_limit"},
        {"timeout -k 40 1m app", "time_limit"},
        {"timeout --kill-after=10s 90 app", "time_limit"},
        {"timeout -s KILL 1h app 100", "rank_failed@n1#0"},
        {"timeout 0 app", "rank_failed@n1#0"},
        {"app 100", "rank_failed@n1#0"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char job[] = {(char)('a' + i), '\0'};
        struct jm_profile part = made_part(1, "n1", 0, 100);
        made_end(&part, 0, JM_RUN_SIGNALLED, SIGKILL, 100);
        jm_set_text(&part.command, cases[i].command);
        save_part(*state, job, &part);
        expect(*state, job, 300, cases[i].causes);
    }
}

static void test_below_a_launcher_only_a_death_apart_names_a_rank(void **state)
{
    static const struct {
        int launcher, status, watched, signals[2];
        double gap;
        const char *causes;
    } cases[] = {
        {JM_LAUNCHER_OPEN_MPI, 139, 2, {SIGSEGV, SIGTERM}, 1, "rank_failed@n1#0"},
        {JM_LAUNCHER_OPEN_MPI, 137, 1, {SIGKILL, SIGTERM}, 1, "rank_failed@n1#0"},
        {JM_LAUNCHER_OPEN_MPI, 143, 2, {SIGTERM, SIGTERM}, 1, "rank_failed@n1#0"},
        {JM_LAUNCHER_OPEN_MPI, 1, 2, {SIGTERM, SIGTERM}, 0.001, "rank_failed"},
        {JM_LAUNCHER_OPEN_MPI, 3, 1, {SIGTERM, SIGTERM}, 1, "rank_failed"},
        {JM_LAUNCHER_PMI, 9, 2, {SIGKILL, SIGKILL}, 0.0002, "rank_failed@n1#0"},
        {JM_LAUNCHER_PMI, 255, 2, {SIGKILL, SIGKILL}, 0.0002, "rank_failed"},
        {JM_LAUNCHER_PMI, 11, 2, {SIGKILL, SIGSEGV}, 0.0002, "rank_failed@n1#1"},
        {JM_LAUNCHER_OPEN_MPI, 0, 2, {SIGSEGV, SIGTERM}, 1, ""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char job[] = {(char)('a' + i), '\0'};
        struct jm_profile part = made_part(1, "n1", 0, 100);
        made_end(&part, 0, JM_RUN_EXITED, cases[i].status, 100);
        for (int rank = 0; rank < 2; rank++) {
            struct jm_place *place = &made_rank(&part, rank, 2, 100, 0)->place;
            place->launcher = cases[i].launcher;
            struct jm_casualty casualty = {.pid = 50 + rank,
                                           .place = *place,
                                           .time = MADE_EPOCH + 98 + rank * cases[i].gap,
                                           .signal = cases[i].signals[rank],
                                           .watched = cases[i].watched};
            jm_casualties_add(&part, &casualty, 0);
        }
        save_part(*state, job, &part);
        expect(*state, job, 300, cases[i].causes);
    }
}

static void test_ranks_that_torchrun_started_again_are_still_told_of(void **state)
{
    struct jm_profile part = made_part(1, "n1", 0, 100);
    for (int rank = 0; rank < 2; rank++)
        made_rank(&part, rank, 2, 100, 0)->place.launcher = JM_LAUNCHER_TORCHRUN;
    for (int i = 0; i < 4; i++) {
        double round = i < 2 ? 0 : 30;
        struct jm_casualty casualty = {.pid = 50 + i,
                                       .place = {JM_LAUNCHER_TORCHRUN, 1 - i % 2, 2},
                                       .time = MADE_EPOCH + 20 + round + i % 2,
                                       .signal = i % 2 ? SIGTERM : SIGSEGV,
                                       .watched = 2};
        jm_casualties_add(&part, &casualty, i < 2 ? 0 : MADE_EPOCH + 25);
    }
    jm_casualties_note_start(&part, MADE_EPOCH + 54);
    save_part(*state, MADE_JOB, &part);
    expect(*state, MADE_JOB, 300, "rank_failed@n1#1");
    assert_near(number_at(report, "/findings/0/lost_seconds"), 5 + 4, 1e-3);
}

static void test_a_waiters_timeout_before_a_restart_is_no_failure(void **state)
{
    static const struct {
        int32_t rank, signal;
        double time;
        const char *causes;
    } cases[] = {
        {0, 0, 61, "hang@n1#1"},
        {0, SIGABRT, 61, "hang@n1#1"},
        {0, SIGSEGV, 61, "rank_failed@n1#0"},
        {1, 0, 61, "rank_failed@n1#1"},
        {0, 0, 80, "rank_failed@n1#0"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_profile part = made_part(1, "n1", 0, 100);
        struct jm_stance stances[2];
        for (int rank = 0; rank < 2; rank++) {
            made_rank(&part, rank, 2, 100, 0)->place.launcher = JM_LAUNCHER_TORCHRUN;
            stances[rank] = (struct jm_stance){{JM_LAUNCHER_TORCHRUN, rank, 2},
                                               .doing = rank ? JM_DOING_SLEEP : JM_DOING_LOCK};
        }
        struct jm_pulse stall = {MADE_EPOCH + 60, MADE_EPOCH + 30, .is_paced = true,
                                 .stances = stances, .stance_count = 2};
        assert_int_equal(jm_pulse_copy(&part.progress.worst, &stall), 0);
        struct jm_casualty casualty = {.pid = 50,
                                       .place = stances[cases[i].rank].place,
                                       .time = MADE_EPOCH + cases[i].time,
                                       .signal = cases[i].signal,
                                       .exit_code = !cases[i].signal,
                                       .watched = 2};
        jm_casualties_add(&part, &casualty, 0);
        jm_casualties_note_start(&part, casualty.time + 4);
        const char job[] = {(char)('a' + i), '\0'};
        save_part(*state, job, &part);
        expect(*state, job, 300, cases[i].causes);
        assert_near(number_at(report, "/findings/0/lost_seconds"), i < 2 ? 31 + 5 : 4, 1e-3);
    }
}

static void test_swapping_takes_the_jobs_faults_and_the_nodes_stalls(void **state)
{
    static const struct {
        double faults, stalled, swapped;
        const char *cause;
    } cases[] = {
        {5e4, 30, 4e8, "memory_pressure"},
        {5e4, -1, 4e8, "memory_pressure"},
        {5e4, 30, 0, "memory_pressure"},
        {10, 30, 4e8, ""},
        {5e4, 0, 0, ""},
        {5e4, -1, 0, ""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char job[] = {(char)('a' + i), '\0'};
        struct jm_profile part = made_part(1, "n1", 0, 100);
        made_rank(&part, 0, 0, 70, 0)->activity.blocked = 30;
        part.usage.major_faults = cases[i].faults;
        made_series(&part.node, JM_COUNTER, "jobmeter_node_swap_in_bytes_total", cases[i].swapped);
        if (cases[i].stalled >= 0)
            made_series(&part.node, JM_COUNTER,
                        "jobmeter_node_pressure_waiting_seconds_total{resource=\"memory\"}",
                        cases[i].stalled);
        save_part(*state, job, &part);
        report = made_report(*state, job, 300);
        assert_int_equal(strcmp(text_at(report, "/findings/0/cause"), "memory_pressure") == 0,
                         cases[i].cause[0] != 0);
        if (cases[i].cause[0]) {
            assert_near(number_at(report, "/findings/0/lost_seconds"), 30, 1e-3);
            assert_null(member_at(report, "/findings/1"));
        }
    }
}

static void test_stored_endings_still_open(void **state)
{
    (void)state;
    expect(FIXTURE, "crashed", 0, "rank_failed@n1#1");
    assert_contains(text_at(report, "/findings/0/evidence"), "dying_rank) was killed by SIGKILL");
    expect(FIXTURE, "preempted", 0, "preempted");
    assert_contains(text_at(report, "/findings/0/evidence"), "Slurm preempted it");
}

/* The lines are as Slurm 22.05 gave them. */
static void test_squeue_tells_why_a_job_is_being_ended(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum jm_stop_reason reason;
    } cases[] = {
        {"7|RUNNING|None|N/A|1|\n", JM_STOP_NONE},
        {"7|COMPLETING|None|N/A|1|\n", JM_STOP_CANCELLED},
        {"70|RUNNING|None|N/A|0|\n7|COMPLETING|TimeLimit|N/A|1|\n", JM_STOP_TIME_LIMIT},
        {"7|COMPLETING|NodeDown|N/A|1|\n", JM_STOP_NODE_FAILED},
        {"7|COMPLETING|None|N/A|2|\n", JM_STOP_REQUEUED},
        {"7|COMPLETING|None|1798216597|2|\n", JM_STOP_PREEMPTED},
        {"7|RUNNING|None|1798216597|1|\n", JM_STOP_PREEMPTED},
        {"7|RUNNING|None|1798216000|1|\n", JM_STOP_NONE},
        {"7|COMPLETING|TimeLimit|N/A|1|", JM_STOP_NONE},
        {"7|\nslurm_load_jobs error\n", JM_STOP_NONE},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_int_equal(
            jm_squeue_stop_reason(cases[i].text, (struct jm_squeue_attempt){"7", 1, 1798216594}),
            cases[i].reason);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_ranks_that_were_told_to_end_are_not_blamed),
        scratch_test(test_a_job_that_its_user_ended_has_no_finding),
        scratch_test(test_a_failure_shows_while_the_others_still_wait),
        scratch_test(test_a_silent_node_is_the_root_of_its_peers_errors),
        scratch_test(test_a_run_that_was_killed_counts_only_if_trouble_followed),
        scratch_test(test_nodes_that_were_killed_after_a_failure_were_not_lost),
        scratch_test(test_no_host_is_blamed_when_all_go_silent),
        scratch_test(test_a_schedulers_reason_outweighs_the_deaths_that_it_caused),
        scratch_test(test_a_rank_that_died_long_before_the_time_limit_is_the_root),
        scratch_test(test_a_deadline_tells_of_the_time_limit_when_nothing_else_can),
        scratch_test(test_an_oom_kill_counts_only_if_it_may_have_hit_the_job),
        scratch_test(test_a_kill_by_timeout_is_told_by_its_time),
        scratch_test(test_below_a_launcher_only_a_death_apart_names_a_rank),
        scratch_test(test_ranks_that_torchrun_started_again_are_still_told_of),
        scratch_test(test_a_waiters_timeout_before_a_restart_is_no_failure),
        scratch_test(test_swapping_takes_the_jobs_faults_and_the_nodes_stalls),
        cmocka_unit_test(test_stored_endings_still_open),
        cmocka_unit_test(test_squeue_tells_why_a_job_is_being_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
