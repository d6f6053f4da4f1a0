/* From samples to verdicts, on a simulated clock. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/hang_survey.h"
#include "analysis/pulse.h"
#include "analysis/stall.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "store/hang_order.h"
#include "support/made_job.h"
#include "support/testing.h"

#define MOST_RANKS 64
#define FIXTURE JM_SOURCE_DIR "/tests/fixtures/hangs-1"

struct node {
    struct jm_profile profile;
    struct jm_pulse_memory memory;
    struct jm_glance glance;
    struct jm_stance places[MOST_RANKS];
    int32_t first_rank, size, pid;
};

static void start(struct node *node, int32_t first_rank, int32_t size, double time)
{
    *node =
        (struct node){.first_rank = first_rank, .size = size, .pid = 7, .glance.pacer_lives = true};
    jm_profile_init(&node->profile);
    node->profile.beat_time = time;
    node->glance.places = node->places;
}

static void stop(struct node *node)
{
    jm_pulse_memory_free(&node->memory);
    jm_profile_free(&node->profile);
}

static void call_mpi(struct node *node, struct jm_place place, const char *name, double calls,
                     double seconds)
{
    struct jm_rank_mpi *mpi = jm_tally_rank(&node->profile.tally, place);
    struct jm_call call = {.calls = calls};
    jm_copy_text(call.name, sizeof call.name, name);
    memcpy(mpi->last_call, call.name, sizeof call.name);
    mpi->time.mpi_seconds = jm_add_known(mpi->time.mpi_seconds, seconds);
    assert_int_equal(jm_rank_mpi_add_call(mpi, &call), 0);
}

/* A letter for each rank: a steps in MPI; w, r, f and i wait in Allreduce, Recv, Finalize and Init;
 * p polls; c computes; o computes and prints; s sleeps; l is on a lock; t is stopped; d waits for
 * storage; x has exited; m is in MPI_File_sync; h computes beside a thread in Recv; q is on a lock
 * while its helper threads wait for a CPU. */
static void act(struct node *node, int32_t index, char deed)
{
    static const char *const waits[] = {"MPI_Allreduce", "MPI_Recv",      "MPI_Finalize",
                                        "MPI_Init",      "MPI_File_sync", "MPI_Recv"};
    struct jm_place place = {node->size > 1 ? JM_LAUNCHER_OPEN_MPI : JM_LAUNCHER_NONE,
                             node->first_rank + index, node->size > 1 ? node->size : 0};
    struct jm_usage *usage = &jm_profile_rank(&node->profile, place)->usage;
    usage->system_seconds = 0;
    usage->user_seconds = jm_add_known(usage->user_seconds, strchr("awrfipco", deed) != NULL);
    usage->user_seconds += deed == 'h' ? 2 : 0;
    usage->cpu_wait_seconds = jm_add_known(usage->cpu_wait_seconds, deed == 'q' ? 0.6 : 0);
    usage->written_bytes = jm_add_known(usage->written_bytes, deed == 'o' ? 20 : 0);
    const char *letters = "wrfimh", *wait = strchr(letters, deed);
    if (wait)
        call_mpi(node, place, waits[wait - letters], 0, 1);
    if (deed == 'a' || deed == 'p')
        call_mpi(node, place, deed == 'a' ? waits[0] : "MPI_Testany", 100, deed == 'a' ? 0.1 : 0.9);
    enum jm_doing doing = deed == 't'                  ? JM_DOING_STOPPED
                          : deed == 'd'                ? JM_DOING_STORAGE
                          : deed == 'l' || deed == 'q' ? JM_DOING_LOCK
                                                       : JM_DOING_SLEEP;
    if (deed != 'x')
        node->places[node->glance.place_count++] =
            (struct jm_stance){place, doing, .pid = node->pid};
}

static void run(struct node *node, int seconds, const char *deeds)
{
    for (int second = 0; second < seconds; second++) {
        node->glance.place_count = 0;
        for (int32_t i = 0; deeds[i]; i++)
            act(node, i, deeds[i]);
        node->profile.beat_time++;
        jm_pulse_take(&node->memory, &node->glance, &node->profile);
    }
}

static void step(struct node *node, const char *deeds)
{
    node->glance.event_mark++;
    node->glance.new_steps = 1;
    run(node, 1, deeds);
}

/* The blamed ranks as digits, "-" for a hang with none, or "" for no hang. */
static const char *verdict(const struct node *nodes, size_t count, double hang_after,
                           enum jm_stall_question question)
{
    static char blamed[16];
    struct jm_stall_part parts[2];
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct jm_stall_part){"n", &nodes[i].profile.progress.latest};
    struct jm_stall stall = {parts, count, .hang_after_seconds = hang_after};
    jm_stall_measure(&stall);
    struct jm_findings found = {0};
    if (jm_stall_is_hang(&stall, question))
        jm_stall_blame(&stall, question, &found);
    memset(blamed, 0, sizeof blamed);
    for (size_t i = 0; i < found.count; i++)
        blamed[i] = "-0123456789"[found.items[i]->rank + 1];
    jm_findings_free(&found);
    return blamed;
}

static void test_who_is_blamed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"wwsw", "2"},    {"wcww", "1"}, {"ppps", "3"}, {"twww", "0"}, {"wdws", "1"}, {"wwxw", "2"},
        {"sswwww", "01"}, {"wrww", "1"}, {"wf", "1"},   {"fffr", "3"}, {"wr", "-"},   {"rrrr", "-"},
        {"wwww", "-"},    {"wccc", "-"}, {"lsll", "1"}, {"lt", "1"},   {"llll", "-"}, {"tccc", "0"},
        {"cccc", ""},     {"owww", ""},  {"cfff", ""},  {"aaaa", ""},  {"ciii", ""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct node node;
        size_t size = strlen(cases[i][0]);
        start(&node, 0, (int32_t)size, 1000);
        run(&node, 10, &"aaaaaaaa"[8 - size]);
        run(&node, 19, cases[i][0]);
        assert_string_equal(verdict(&node, 1, 20, JM_STALL_KILL), "");
        run(&node, 1, cases[i][0]);
        const char *blamed = verdict(&node, 1, 20, JM_STALL_KILL);
        if (strcmp(blamed, cases[i][1]) != 0)
            fail_msg("%s blames \"%s\"", cases[i][0], blamed);
        stop(&node);
    }
}

static void test_one_stopped_rank_of_64_is_named_within_a_minute(void **state)
{
    (void)state;
    struct node node;
    char deeds[MOST_RANKS + 1] = "";
    start(&node, 0, MOST_RANKS, 1000);
    run(&node, 5, memset(deeds, 'a', MOST_RANKS));
    memset(deeds, 'w', MOST_RANKS);
    deeds[5] = 't';
    run(&node, 10, deeds);
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "5");
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_KILL), "");
    node.glance.is_paused = true;
    run(&node, 100, deeds);
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_KILL), "");
    node.glance.is_paused = false;
    run(&node, 1, deeds);
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "");
    stop(&node);
}

static void test_a_line_every_33_minutes_is_a_rhythm(void **state)
{
    (void)state;
    for (const char *deed = "cs"; *deed; deed++) {
        struct node node;
        const char deeds[] = {*deed, '\0'};
        start(&node, 0, 1, 1000);
        for (int line = 0; line < 8; line++) {
            run(&node, 33 * 60, deeds);
            assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "");
            step(&node, deeds);
        }
        run(&node, 6 * 3600, deeds);
        assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "-");
        stop(&node);
    }
}

static void test_spinning_is_work_until_there_are_steps(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 1, 1000);
    run(&node, 8000, "c");
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "");
    for (int i = 0; i < 10; i++)
        step(&node, "c");
    run(&node, 100, "o");
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "");
    run(&node, 30, "o");
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "-");
    /* The machine was suspended. */
    node.profile.beat_time += 500;
    run(&node, 1, "c");
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "");
    stop(&node);
}

static void test_slow_business_inside_mpi_is_no_deadlock(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"rr", "-"}, {"ii", ""}, {"mm", ""}, {"mw", ""}, {"hh", ""}};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct node node;
        start(&node, 0, 2, 1000);
        run(&node, 10, "aa");
        run(&node, 500, cases[i][0]);
        assert_string_equal(verdict(&node, 1, 0, JM_STALL_KILL), cases[i][1]);
        run(&node, 800, cases[i][0]);
        assert_string_not_equal(verdict(&node, 1, 0, JM_STALL_KILL), "");
        stop(&node);
    }
}

static void test_the_pace_ends_with_the_program_that_set_it(void **state)
{
    (void)state;
    for (int lives = 0; lives < 2; lives++) {
        struct node node;
        start(&node, 0, 1, 1000);
        for (int i = 0; i < 10; i++)
            step(&node, "c");
        node.pid++;
        node.glance.pacer_lives = lives;
        step(&node, "c");
        run(&node, 8000, "c");
        assert_string_equal(verdict(&node, 1, 0, JM_STALL_KILL), lives ? "-" : "");
        stop(&node);
    }
}

static void test_steps_that_are_dropped_set_no_pace(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 1, 1000);
    for (int i = 0; i < 10; i++)
        step(&node, "c");
    node.glance.loses_events = true;
    run(&node, 8000, "c");
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "");
    stop(&node);
}

static void test_a_short_suspension_is_no_stall(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 1, 1000);
    node.profile.progress.hang_after_seconds = 5;
    for (int i = 0; i < 10; i++)
        step(&node, "c");
    node.profile.beat_time += 6;
    run(&node, 5, "c");
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "");
    run(&node, 1, "c");
    assert_string_equal(verdict(&node, 1, 5, JM_STALL_KILL), "-");
    stop(&node);
}

static void test_a_waiter_on_a_crowded_node_still_waits(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 2, 1000);
    for (int i = 0; i < 10; i++)
        step(&node, "cc");
    run(&node, 40, "qs");
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "1");
    stop(&node);
}

/* Returns the seconds for which the GPU has been used. */
static struct jm_series *start_training_on_a_gpu(struct node *node, const char *deeds)
{
    start(node, 0, (int32_t)strlen(deeds), 1000);
    for (int i = 0; i < 10; i++)
        step(node, deeds);
    return jm_series_get(&node->profile.node, JM_COUNTER, JM_SERIES_JOB_GPU "used_seconds_total",
                         "");
}

static void test_ranks_that_spin_for_their_gpus_are_the_waiters(void **state)
{
    (void)state;
    struct node node;
    struct jm_series *used = start_training_on_a_gpu(&node, "ccc");
    for (int i = 0; i < 130; i++) {
        used->total += 2;
        run(&node, 1, "clc");
    }
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "1");
    stop(&node);
}

static void test_a_late_sample_does_not_make_a_busy_gpu_idle(void **state)
{
    (void)state;
    struct node node;
    struct jm_series *used = start_training_on_a_gpu(&node, "c");
    for (int i = 0; i < 90; i++) {
        used->total += i % 3 == 0 ? 3 : 0;
        run(&node, 1, "s");
        assert_string_equal(verdict(&node, 1, 0, JM_STALL_TELL), "");
    }
    run(&node, 1, "s");
    assert_string_not_equal(verdict(&node, 1, 0, JM_STALL_TELL), "");
    stop(&node);
}

static void test_every_node_must_be_seen_to_stand_still(void **state)
{
    (void)state;
    struct node nodes[2];
    start(&nodes[0], 0, 4, 1000);
    start(&nodes[1], 2, 4, 90000);
    run(&nodes[0], 5, "aa");
    run(&nodes[0], 5000, "ww");
    assert_string_equal(verdict(nodes, 1, 10, JM_STALL_KILL), "");
    run(&nodes[1], 20, "aa");
    assert_string_equal(verdict(nodes, 2, 10, JM_STALL_KILL), "");
    run(&nodes[1], 10, "ws");
    assert_string_equal(verdict(nodes, 2, 10, JM_STALL_KILL), "3");
    stop(&nodes[0]);
    stop(&nodes[1]);
}

static void test_the_moment_before_the_end_is_stored(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 3, 1000);
    run(&node, 5, "aaa");
    run(&node, 60, "wsw");
    run(&node, 20, "xsw");
    run(&node, 2, "xsx");
    jm_pulse_keep(&node.profile.progress);
    struct jm_buffer bytes = {0};
    jm_profile_encode(&node.profile, &bytes);
    jm_profile_free(&node.profile);
    assert_int_equal(jm_profile_decode(bytes.data, bytes.size, &node.profile, NULL), 0);
    struct jm_progress *progress = &node.profile.progress;
    assert_near(progress->worst.time - progress->worst.progress_time, 60, 0);
    assert_int_equal(jm_pulse_copy(&progress->latest, &progress->worst), 0);
    assert_string_equal(verdict(&node, 1, 0, JM_STALL_FATAL), "1");
    jm_buffer_free(&bytes);
    stop(&node);
}

/* Another node has ended the culprit, so this one's waiter wakes before the order is read. */
static void test_a_waiter_that_wakes_to_die_is_stored_as_waiting(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 2, 1000);
    for (int i = 0; i < 10; i++)
        step(&node, "c");
    run(&node, 6, "l");
    run(&node, 1, "s");
    run(&node, 3, "l");
    run(&node, 2, "c");
    struct jm_progress *progress = &node.profile.progress;
    progress->latest.ended_job = true;
    jm_pulse_keep(progress);
    assert_true(progress->worst.ended_job);
    assert_int_equal(progress->worst.stances[0].doing, JM_DOING_LOCK);
    assert_near(progress->worst.time - progress->worst.progress_time, 10, 0);
    stop(&node);
}

static void test_only_a_new_write_confirms(void **state)
{
    (void)state;
    struct jm_surveyed_part then = {.beat_time = 100, .pulse = {.time = 100, .progress_time = 5}};
    struct jm_surveyed_part now = then;
    struct jm_survey earlier = {&then, .part_count = 1, .is_complete = true}, survey = earlier;
    survey.parts = &now;
    assert_false(jm_survey_is_fresh(&survey, &earlier, 50));
    now.pulse.time = now.beat_time = 102;
    assert_true(jm_survey_is_fresh(&survey, &earlier, 101));
    assert_false(jm_survey_is_fresh(&survey, &earlier, 120));
    now.pulse.progress_time = 6;
    assert_false(jm_survey_is_fresh(&survey, &earlier, 101));
}

static void test_an_order_binds_only_the_runs_that_it_names(void **state)
{
    (void)state;
    struct jm_buffer order = {0};
    const struct jm_process_id named = {1, 20, .pid = 3}, later = {1, 2, .pid = 3};
    jm_hang_order_begin(&order, "why\nrun 1 3 2\n", 7.5);
    jm_hang_order_add(&order, named);
    assert_string_equal(order.data, "jobmeter-hang 1\nwhy\\nrun 1 3 2\\n\ndue 7.500\nrun 1 3 20\n");
    assert_near(jm_hang_order_due_time(&order), 7.5, 0);
    assert_true(jm_hang_order_names(&order, named));
    assert_false(jm_hang_order_names(&order, later));
    order.data[strlen("jobmeter-hang ")] = '2';
    assert_false(jm_hang_order_names(&order, named));
    jm_buffer_free(&order);
}

static int check_stored_part(void *context, const char *name, const struct jm_profile *profile)
{
    ++*(int *)context;
    const struct jm_progress *progress = &profile->progress;
    assert_near(progress->hang_after_seconds, 2, 0);
    assert_true(progress->latest.time > progress->latest.progress_time + 5);
    assert_int_equal(progress->latest.stance_count, 1);
    assert_int_equal(progress->latest.stances[0].doing,
                     strstr(name, ".n0.") ? JM_DOING_MPI : JM_DOING_SLEEP);
    assert_true(profile->crowding.others_cpu_seconds > 0);
    assert_true(profile->neighbour_count > 0);
    const struct jm_neighbour *neighbour = &profile->neighbours[0];
    assert_true(neighbour->pid > 0 && neighbour->name[0] && neighbour->amount > 0);
    struct jm_buffer order = {0};
    assert_true(jm_hang_order_load(FIXTURE, "hung", profile->identity.launch, &order) >= 0);
    assert_true(jm_hang_order_names(&order, profile->runs[0].supervisor));
    assert_near(jm_hang_order_due_time(&order), 1798221184.685, 1e-4);
    jm_buffer_free(&order);
    return 0;
}

static void test_a_stored_hang_still_opens(void **state)
{
    (void)state;
    int parts = 0;
    struct jm_archive_visitor visitor = {check_stored_part, .context = &parts};
    assert_true(jm_archive_read(FIXTURE, "hung", NULL, &visitor, NULL) >= 0);
    assert_int_equal(parts, 2);
    struct json_object *report = made_report(FIXTURE, "hung", 0);
    assert_near(number_at(report, "/job/exit_code"), 124, 0);
    assert_string_equal(text_at(report, "/findings/0/title"), "Rank 1 on n1 never arrived");
    assert_string_equal(text_at(report, "/findings/0/rank_states/0/last_mpi_call"),
                        "MPI_Allreduce");
    assert_contains(text_at(report, "/findings/0/evidence"), "so jobmeter ended it");
}

static void test_ranks_stuck_alike_blame_no_host(void **state)
{
    (void)state;
    struct node node;
    start(&node, 0, 4, 1000);
    run(&node, 10, "aaaa");
    run(&node, 1800, "wwww");
    struct jm_stall_part part = {"n", &node.profile.progress.latest};
    struct jm_stall stall = {&part, .part_count = 1};
    jm_stall_measure(&stall);
    struct jm_findings found = {0};
    jm_stall_blame(&stall, JM_STALL_TELL, &found);
    assert_int_equal(found.count, 1);
    assert_near(found.items[0]->start_time, 1010, 1);
    assert_int_equal(found.items[0]->host.size, 0);
    assert_contains(jm_buffer_text(&found.items[0]->evidence), "No single host");
    jm_findings_free(&found);
    stop(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_who_is_blamed),
        cmocka_unit_test(test_ranks_stuck_alike_blame_no_host),
        cmocka_unit_test(test_one_stopped_rank_of_64_is_named_within_a_minute),
        cmocka_unit_test(test_a_line_every_33_minutes_is_a_rhythm),
        cmocka_unit_test(test_spinning_is_work_until_there_are_steps),
        cmocka_unit_test(test_slow_business_inside_mpi_is_no_deadlock),
        cmocka_unit_test(test_the_pace_ends_with_the_program_that_set_it),
        cmocka_unit_test(test_steps_that_are_dropped_set_no_pace),
        cmocka_unit_test(test_a_short_suspension_is_no_stall),
        cmocka_unit_test(test_a_waiter_on_a_crowded_node_still_waits),
        cmocka_unit_test(test_ranks_that_spin_for_their_gpus_are_the_waiters),
        cmocka_unit_test(test_a_late_sample_does_not_make_a_busy_gpu_idle),
        cmocka_unit_test(test_every_node_must_be_seen_to_stand_still),
        cmocka_unit_test(test_the_moment_before_the_end_is_stored),
        cmocka_unit_test(test_a_waiter_that_wakes_to_die_is_stored_as_waiting),
        cmocka_unit_test(test_only_a_new_write_confirms),
        cmocka_unit_test(test_an_order_binds_only_the_runs_that_it_names),
        cmocka_unit_test(test_a_stored_hang_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
