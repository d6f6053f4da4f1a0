#include "analysis/ledger.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/testing.h"

static struct jm_ledger *ledger;
static struct jm_goodput got;

#define assert_badput(bucket, seconds) \
    assert_near(got.badput_seconds[JM_BADPUT_##bucket], seconds, 1e-3)

static void assert_summary(double elapsed, double productive, uint64_t disruptions)
{
    assert_near(got.elapsed_seconds, elapsed, 1e-3);
    assert_near(got.productive_seconds, productive, 1e-3);
    assert_int_equal(got.disruptions, disruptions);
}

static const struct word {
    const char *name;
    struct jm_event event;
} WORDS[] = {
    {"J", {.kind = JM_EVENT_BEGIN, .phase = JM_PHASE_JOB}},
    {"E", {.kind = JM_EVENT_END, .phase = JM_PHASE_JOB}},
    {"fail", {.kind = JM_EVENT_END, .phase = JM_PHASE_JOB, .failed = true}},
    {"P", {.kind = JM_EVENT_BEGIN, .phase = JM_PHASE_PROCESS}},
    {"exit", {.kind = JM_EVENT_END, .phase = JM_PHASE_PROCESS}},
    {"abort", {.kind = JM_EVENT_END, .phase = JM_PHASE_PROCESS, .failed = true}},
    {"s", {.kind = JM_EVENT_STEP}},
    {"total", {.kind = JM_EVENT_TOTAL_STEPS}},
    {"unknown", {.kind = JM_EVENT_STEPS_UNKNOWN}},
    {"init", {.phase = JM_PHASE_ACCELERATOR_INIT}},
    {"prep", {.phase = JM_PHASE_TRAINING_PREP}},
    {"load", {.phase = JM_PHASE_DATA_LOADING}},
    {"wait", {.phase = JM_PHASE_DATA_LOADING, .blocking = JM_BLOCKING_YES}},
    {"prefetch", {.phase = JM_PHASE_DATA_LOADING, .blocking = JM_BLOCKING_NO}},
    {"eval", {.phase = JM_PHASE_CUSTOM, .label = "eval"}},
    {"Eval", {.phase = JM_PHASE_CUSTOM, .label = "Eval"}},
    {"check", {.phase = JM_PHASE_CUSTOM, .label = "check"}},
    {"write", {.phase = JM_PHASE_CHECKPOINT_SAVE}},
    {"read", {.phase = JM_PHASE_CHECKPOINT_RESTORE}},
    {"down", {.phase = JM_PHASE_ELASTIC_WAIT, .label = "slice_down"}},
    {"up", {.phase = JM_PHASE_ELASTIC_WAIT, .label = "elastic_scale_up"}},
    {"reinit", {.phase = JM_PHASE_ELASTIC_REINIT}},
    {"save", {.kind = JM_EVENT_OPERATION, .phase = JM_PHASE_CHECKPOINT_SAVE}},
    {"restore", {.kind = JM_EVENT_OPERATION, .phase = JM_PHASE_CHECKPOINT_RESTORE}},
};

static void add(struct jm_event event)
{
    assert_int_equal(jm_ledger_add(ledger, &event), 0);
}

/* Words such as J@0, s3@1.5, eval@1-9, eval@1- (no end) and eval@-9 (no begin). */
static void feed(const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "0123456789@");
        const struct word *word = WORDS;
        while (strlen(word->name) != length || strncmp(word->name, text, length) != 0)
            assert_true(++word < WORDS + JM_COUNT(WORDS));
        struct jm_event event = word->event;
        char *rest;
        event.step = strtoull(text + length, &rest, 10);
        event.time = *++rest == '-' ? NAN : strtod(rest, &rest);
        double end = NAN;
        if (*rest == '-' && *++rest > ' ')
            end = strtod(rest, &rest);
        event.seconds = end - event.time;
        add(event);
        if (event.kind == JM_EVENT_BEGIN) {
            event.kind = JM_EVENT_END;
            event.time = end;
            add(event);
        }
        text = rest + (*rest == ' ');
    }
}

static void feed_steps(uint64_t first, uint64_t count, double time, double seconds)
{
    for (uint64_t i = 0; i < count; i++)
        add((struct jm_event){JM_EVENT_STEP, .step = first + i,
                              .time = time + (double)i * seconds});
}

static void ask(double now, double from, double to)
{
    struct jm_ledger_query query = {now, from, to, NAN, NAN};
    assert_int_equal(jm_ledger_summarize(ledger, query, &got, NULL), 0);
}

static void begin(const char *text)
{
    jm_ledger_destroy(ledger);
    ledger = jm_ledger_create();
    assert_non_null(ledger);
    feed(text);
}

static void account(const char *text)
{
    begin(text);
    ask(NAN, NAN, NAN);
}

#define observe(...)                                                          \
    do {                                                                      \
        const struct jm_observed_attempt seen[] = {__VA_ARGS__};              \
        assert_int_equal(jm_ledger_observe(ledger, seen, JM_COUNT(seen)), 0); \
        ask(NAN, NAN, NAN);                                                   \
    } while (0)

static void test_logs_that_google_misreads(void **state)
{
    (void)state;
    static const struct {
        const char *log;
        double elapsed, productive;
        uint64_t disruptions;
        enum jm_badput bucket;
        double seconds;
    } rows[] = {
        {"J@0 s0@0 s1@1 J@99 s2@99 E@100", 100, 2, 1, JM_BADPUT_INFRASTRUCTURE_RECOVERY, 98},
        {"J@0 load@0-1 s0@1 load@2-9 s1@9 E@10", 10, 2, 0, JM_BADPUT_DATA_LOADING_SYNC, 8},
        {"J@0 s0@0 E@10 J@90 s0@90 E@100", 10, 10, 0, JM_BADPUT_OTHER, 0},
        {"J@0 prep@0-8 restore@1-7 s0@8 E@10", 10, 2, 0, JM_BADPUT_TRAINING_PREP, 2},
        {"J@0 s0@0 s1@5 J@8 s0@8 E@10", 10, 2, 1, JM_BADPUT_WASTED_PROGRESS, 5},
        {"J@0 init@0- J@9 s0@9 E@10", 10, 1, 1, JM_BADPUT_INFRASTRUCTURE_RECOVERY, 9},
        {"J@0 s0@0 eval@1-9 E@10", 10, 2, 0, JM_BADPUT_CUSTOM, 8},
        {"J@0 s0@0 eval@1- s1@9 E@10", 10, 2, 0, JM_BADPUT_CUSTOM, 8},
        {"J@0 s0@0 s10@9 E@10", 10, 10, 0, JM_BADPUT_OTHER, 0},
        {"J@0 s0@0 s2@2 s1@1 s3@3 E@4", 4, 4, 0, JM_BADPUT_OTHER, 0},
        {"J@0 s0@0 s1@1 s1@1 E@2", 2, 2, 0, JM_BADPUT_OTHER, 0},
        {"J@0 load@0-1 s0@1 s1@2 J@3 s1@3 E@4", 4, 2, 1, JM_BADPUT_DATA_LOADING_SYNC, 1},
        {"J@0 s0@0 s1@4 save@5-8 s2@8 E@9", 9, 3, 0, JM_BADPUT_PROGRAM_STARTUP, 3},
        {"J@0 s0@0 s1@1 s2@2 save@3-9 s3@9 J@10 s1@10 E@11", 11, 2, 1, JM_BADPUT_CHECKPOINT_SAVE,
         6},
        {"J@0 s0@0 s1@1 E@2 J@5 s1@5 s2@6 s3@7", 7, 3, 1, JM_BADPUT_WASTED_PROGRESS, 1},
        {"J@0 restore@0-1 s1@1 J@2 restore@2-3 s1@3 E@4", 4, 1, 1, JM_BADPUT_CHECKPOINT_RESTORE, 2},
        {"J@0 s0@0 save@1- E@2", 2, 2, 0, JM_BADPUT_CHECKPOINT_SAVE, 0},
    };
    for (size_t i = 0; i < JM_COUNT(rows); i++) {
        account(rows[i].log);
        assert_summary(rows[i].elapsed, rows[i].productive, rows[i].disruptions);
        assert_near(got.badput_seconds[rows[i].bucket], rows[i].seconds, 1e-9);
    }
    begin("J@0 s0@0 s1@10");
    ask(NAN, 1, 9);
    assert_summary(8, 8, 0);
}

static void test_nothing_to_account_for(void **state)
{
    (void)state;
    begin("total9@0");
    add((struct jm_event){JM_EVENT_STEP, .time = INFINITY});
    assert_int_equal(jm_ledger_summarize(ledger, JM_WHOLE_JOB, &got, NULL), -ENODATA);
}

static void test_running_job_and_windows(void **state)
{
    (void)state;
    begin("J@0 s0@0 s1@2 s2@4");
    ask(5, NAN, NAN);
    assert_summary(5, 4, 0);
    assert_badput(OTHER, 1);
    assert_true(got.running);
    assert_int_equal(got.max_productive_step, 1);
    feed("J@10 s1@10 s2@12 E@14");
    ask(99, 1, 10);
    assert_summary(9, 1, 1);
    assert_int_equal(got.max_productive_step, 0);
    assert_false(got.running);
    ask(NAN, 50, 60);
    assert_summary(0, 0, 0);
    struct jm_ledger_query rolling = {NAN, NAN, NAN, 4, 1.5};
    assert_int_equal(jm_ledger_summarize(ledger, rolling, &got, NULL), 0);
    assert_summary(4, 4, 0);
    assert_near(got.step_time_deviation_seconds, 0.5, 1e-9);
}

static void test_overlapping_spans(void **state)
{
    (void)state;
    account("J@0 s0@0 eval@1-9 check@2-4 write@3-5 check@7-12 Eval@14-15 E@20");
    assert_badput(CHECKPOINT_SAVE, 2);
    assert_int_equal(got.custom_count, 2);
    assert_string_equal(got.custom[0].name, "CHECK");
    assert_near(got.custom[0].seconds, 6, 1e-9);
    assert_near(got.custom[1].seconds, 4, 1e-9);
    account("J@0 init@0-2 prep@0-5 s0@5 E@6");
    assert_badput(ACCELERATOR_INITIALIZATION, 2);
    account("J@0 s0@0 save@1-4 save@2-7 save@8-9 E@10");
    assert_badput(CHECKPOINT_SAVE, 5);
    assert_int_equal(got.checkpoint_saves, 2);
    account("J@0 s0@0 eval@1-2 E@10");
    add((struct jm_event){JM_EVENT_OPERATION, JM_PHASE_CHECKPOINT_SAVE, .time = 3, .seconds = 1});
    add((struct jm_event){JM_EVENT_OPERATION, JM_PHASE_CHECKPOINT_SAVE, .time = NAN, .seconds = 3});
    ask(NAN, NAN, NAN);
    assert_badput(CHECKPOINT_SAVE, 2);
}

static void test_loads_that_say_whether_they_block(void **state)
{
    (void)state;
    account("J@0 prefetch@0-1 s0@1 wait@1-2 prefetch@1.5-5 s1@5 load@5-6 E@9");
    assert_badput(DATA_LOADING_SYNC, 1);
    assert_near(got.async_loading_seconds, 5.5, 1e-9);
}

static void test_elastic_job(void **state)
{
    (void)state;
    begin("J@0 s0@0 s1@1 down@2-5 reinit@5-7 prep@6-8 s1@8 up@9-10 s2@10 E@12");
    add((struct jm_event){JM_EVENT_SLICES, .time = 0, .slices = {4, 4, 4}});
    add((struct jm_event){JM_EVENT_SLICES, .time = 3, .slices = {2, 3, 4}});
    ask(NAN, NAN, NAN);
    assert_summary(12, 4, 1);
    assert_badput(INFRASTRUCTURE_RECOVERY, 6);
    assert_near(got.slice_down_seconds, 3, 1e-9);
    assert_near(got.scale_up_seconds, 1, 1e-9);
    assert_near(got.reinitialization_seconds, 2, 1e-9);
    assert_near(got.stepping_slice_efficiency, 0.625, 1e-9);
    ask(NAN, 2, 4);
    assert_near(got.available_slice_efficiency, 0.875, 1e-9);
}

static void test_failed_end_is_a_death(void **state)
{
    (void)state;
    account("J@0 s0@0 s1@1 fail@3 J@5 s0@5 E@6");
    assert_summary(6, 1, 1);
    assert_badput(WASTED_PROGRESS, 3);
    account("J@1 s0@1 P@0 E@2 abort@3 P@5 s0@5 exit@6");
    assert_summary(6, 1, 1);
    assert_false(got.attempts[0].ended_cleanly);
    assert_true(got.attempts[1].ended_cleanly);
}

static void restart_after(double submit, double grant)
{
    observe({0, 6, .completed = false}, {20, 30, true, true, 20 - submit, 20 - grant});
    assert_badput(INFRASTRUCTURE_RECOVERY, 14);
}

static void test_the_queue_splits_a_restart(void **state)
{
    (void)state;
    static const struct {
        double submit, grant, not_submitted, queued;
    } cases[] = {
        {9, 18, 3, 9},
        {-50, 18, 0, 12}, /* It was queued behind the first attempt. */
        {-50, -1, 0, 0},  /* A retry within one job. */
        {25, 40, 14, 0},  /* The scheduler's clock is ahead. */
    };
    begin("P@1 s0@3 s1@4 P@21 s2@23 s3@24");
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        restart_after(cases[i].submit, cases[i].grant);
        assert_float_equal(got.not_submitted_seconds, cases[i].not_submitted, 1e-6);
        assert_float_equal(got.queued_seconds, cases[i].queued, 1e-6);
    }
    restart_after(9, 18);
    ask(NAN, 8, 12);
    assert_true(got.not_submitted_seconds == 1 && got.queued_seconds == 3);
    observe({0, 6, .completed = false}, {20, 30, .completed = true});
    assert_true(isnan(got.not_submitted_seconds) && isnan(got.queued_seconds));
}

static void test_observed_attempts(void **state)
{
    (void)state;
    /* Died in spite of its job end; crashed in start-up; completed long after its job end. */
    begin("P@1 J@2 s0@3 s1@4 E@5 P@21 J@22 s0@23 s1@24 E@25");
    observe({0, 6, .completed = false}, {10, 12, .completed = false}, {20, 30, .completed = true});
    assert_summary(30, 2, 2);
    assert_badput(WASTED_PROGRESS, 2);
    assert_badput(INFRASTRUCTURE_RECOVERY, 12);
    assert_badput(OTHER, 14);
    observe({0, 6, .completed = true}, {20, 30, .completed = true});
    assert_summary(10, 2, 0);
    assert_int_equal(got.earlier_runs, 1);

    begin("P@1 J@2 s0@3 s1@4 P@7 J@8 s1@9 exit@10"); /* A retry loop inside one run. */
    observe({0, 11, .completed = true});
    assert_summary(11, 2, 1);
    assert_badput(INFRASTRUCTURE_RECOVERY, 3);

    begin("P@0.9 s0@2 s1@3 write@4-"); /* Killed while it saves. */
    observe({1, 9, .completed = false});
    assert_summary(8, 1, 0);
    assert_badput(CHECKPOINT_SAVE, 5);
}

static void test_ranks_are_not_restarts(void **state)
{
    (void)state;
    for (int lag = 1; lag < 40; lag += 6) { /* Up to several steps behind. */
        begin("");
        for (int attempt = 0; attempt < 2; attempt++) {
            for (int rank = 0; rank < 3; rank++) {
                double start = 30 * attempt + 0.047 * lag * rank;
                char text[128];
                (void)snprintf(text, sizeof text, "P@%f J@%f read@%f-%f", start, start + 0.1,
                               start + 0.2, start + 0.3);
                feed(text);
                feed_steps(15 * (uint64_t)attempt, 20, start + 0.5, 1);
            }
        }
        ask(NAN, NAN, NAN);
        assert_int_equal(got.disruptions, 1);
        assert_near(got.productive_seconds, 34, 0.7);
    }
    account("J@0 s0@0 s0@1 s1@2 s1@3 s2@4 s2@5 J@7 s1@7 s1@8 s2@9 s2@10 E@11");
    assert_int_equal(got.disruptions, 1); /* One rank that logs each step twice. */
}

static void test_unknown_steps_redo_nothing(void **state)
{
    (void)state;
    account("J@0 s0@0 s1@1 E@2 J@5 unknown@5 s0@5 s1@6 s2@7 J@9 s1@9 E@10");
    assert_summary(10, 4, 2);
    assert_badput(WASTED_PROGRESS, 1);
    assert_true(got.steps_unknown);
}

static void test_restart_on_a_host_whose_clock_is_behind(void **state)
{
    (void)state;
    for (int behind = 25; behind < 900; behind *= 3) {
        begin("J@1000");
        feed_steps(0, 50, 1002, 1);
        char text[64];
        (void)snprintf(text, sizeof text, "J@%d prep@%d-%d", 1060 - behind, 1060 - behind,
                       1062 - behind);
        feed(text);
        ask(NAN, NAN, NAN);
        feed_steps(45, 15, 1062 - behind, 1);
        observe({999, 1052, .completed = false}, {1060 - behind, 1077 - behind, .completed = true});
        assert_near(got.productive_seconds, 60, 1e-3);
        assert_int_equal(got.disruptions, 1);
        assert_badput(WASTED_PROGRESS, 4);
        assert_badput(TRAINING_PREP, 2);
    }
}

static void test_clock_that_steps_back(void **state)
{
    (void)state;
    begin("J@5000");
    feed_steps(0, 10, 5000, 1);
    feed_steps(10, 10, 1410, 1);
    ask(1420, NAN, NAN);
    assert_summary(20, 19, 0);
    observe({5000, 1420, .completed = true});
    assert_summary(20, 20, 0);
    account("J@100 s0@100 s1@101 s2@102 s3@3 s4@104 s5@105 E@106");
    assert_summary(6, 6, 0);
    account("J@0 s0@0 s1@1 s2@2 s3@900 s4@4 s5@5 E@6");
    assert_summary(6, 6, 0);
    account("J@0 s0@0 s1@1 s2@2 s3@3 s4@4 E@1.5");
    assert_summary(4, 4, 0);
    /* A straggler from the first attempt is late, not early. */
    account("J@0 s0@0 s1@1 s2@2 s3@3 s5@5 J@9 s1@9 s2@10 s3@11 s4@4 s4@12 E@13");
    assert_summary(13, 5, 1);
}

static void test_redone_steps(void **state)
{
    (void)state;
    begin("J@0");
    feed_steps(0, 213, 0, 1);
    feed("J@300");
    feed_steps(200, 31, 300, 1);
    feed("read@330-331");
    feed_steps(225, 10, 331, 1);
    ask(NAN, NAN, NAN);
    assert_int_equal(got.attempts[0].redone_steps, 12);
    assert_int_equal(got.attempts[1].redone_steps, 5);
    assert_badput(WASTED_PROGRESS, 17);
    assert_false(got.starts_mid_training);
    account("s10@0 s20@1");
    assert_false(got.starts_mid_training);
    account("s200@0 s201@1");
    assert_true(got.starts_mid_training);
}

static void test_eta_after_a_resume(void **state)
{
    (void)state;
    begin("total1000@0 J@0");
    double time = 0;
    size_t known = 0;
    for (uint64_t step = 0; step < 260; step++) {
        if (step == 200)
            add((struct jm_event){JM_EVENT_BEGIN, JM_PHASE_JOB, .time = time += 500});
        feed_steps(step, 1, time, 0);
        ask(time, NAN, NAN);
        if (step >= 200 && !isnan(got.eta_seconds)) {
            double truth = (double)(1000 - step) * (2 + 10.0 / 20);
            assert_near(got.eta_seconds, truth, 0.1 * truth);
            known++;
        }
        time += (step < 200 ? 1 : 2) + (step % 200 == 0 ? 60 : 0);
        if (step % 20 == 19) {
            add((struct jm_event){JM_EVENT_OPERATION, JM_PHASE_CHECKPOINT_SAVE, .time = time,
                                  .step = step, .seconds = 10});
            time += 10;
        }
    }
    assert_true(known >= 55);
}

static void print_step(void *text, uint64_t step, double seconds)
{
    (void)sprintf((char *)text + strlen(text), "%d:%g ", (int)step, seconds);
}

static void test_step_times(void **state)
{
    (void)state;
    account("J@0 s0@0 s1@30 s2@30.25 E@31");
    assert_near(got.ideal_step_seconds, 0.25, 1e-9);
    account("J@0 s0@0 s10@5 s20@10 s30@15 s40@25 J@30 s30@30 s40@35 E@36");
    assert_near(got.ideal_step_seconds, 0.5, 1e-9);
    assert_near(got.step_time_deviation_seconds, 0, 1e-9);
    char text[64] = "";
    jm_ledger_each_step(ledger, 15, print_step, text);
    assert_string_equal(text, "20:0.5 30:0.5 ");
    account("J@0 s0@0 s1@9000 s2@18000 s3@27000");
    assert_near(got.ideal_step_seconds, 9000, 1e-9);
    account("J@0 s0@0");
    assert_true(isnan(got.ideal_step_seconds) && isnan(got.step_time_deviation_seconds));
}

static int destroy(void **state)
{
    (void)state;
    jm_ledger_destroy(ledger);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_logs_that_google_misreads),
        cmocka_unit_test(test_nothing_to_account_for),
        cmocka_unit_test(test_running_job_and_windows),
        cmocka_unit_test(test_overlapping_spans),
        cmocka_unit_test(test_loads_that_say_whether_they_block),
        cmocka_unit_test(test_elastic_job),
        cmocka_unit_test(test_failed_end_is_a_death),
        cmocka_unit_test(test_observed_attempts),
        cmocka_unit_test(test_the_queue_splits_a_restart),
        cmocka_unit_test(test_ranks_are_not_restarts),
        cmocka_unit_test(test_unknown_steps_redo_nothing),
        cmocka_unit_test(test_restart_on_a_host_whose_clock_is_behind),
        cmocka_unit_test(test_clock_that_steps_back),
        cmocka_unit_test(test_redone_steps),
        cmocka_unit_test(test_eta_after_a_resume),
        cmocka_unit_test(test_step_times),
    };
    return cmocka_run_group_tests(tests, NULL, destroy);
}
