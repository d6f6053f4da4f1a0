/* Input stalls and the checkpoint interval, on simulated training. */
#include <math.h>

#include "analysis/causes/checkpoints.h"
#include "support/testing.h"

struct training {
    uint64_t steps, save_every;
    double save_seconds, first_load_seconds, load_seconds;
    double mean_life_seconds; /* 0 for no failures. */
    uint64_t seed;
};

static struct jm_findings findings;

static void add(struct jm_ledger *ledger, enum jm_event_kind kind, enum jm_phase phase, double time,
                uint64_t step)
{
    struct jm_event event = {.kind = kind,
                             .phase = phase,
                             .time = 1.8e9 + time,
                             .step = step,
                             .blocking = JM_BLOCKING_YES};
    assert_int_equal(jm_ledger_add(ledger, &event), 0);
}

static void add_span(struct jm_ledger *ledger, enum jm_phase phase, double *time, double seconds)
{
    if (seconds > 0) {
        add(ledger, JM_EVENT_BEGIN, phase, *time, 0);
        add(ledger, JM_EVENT_END, phase, *time += seconds, 0);
    }
}

static double draw_life(struct training *training)
{
    double uniform = (double)(random_below(&training->seed, 1 << 20) + 1) / (1 << 20);
    return training->mean_life_seconds > 0 ? -training->mean_life_seconds * log(uniform) : INFINITY;
}

/* Steps take 10 s. Returns the wall time, and leaves what the rules find in `findings`. */
static double train(struct training training)
{
    struct jm_ledger *ledger = jm_ledger_create();
    double time = 0;
    for (uint64_t step = 0, saved = 0; step < training.steps;) {
        add(ledger, JM_EVENT_BEGIN, JM_PHASE_JOB, time += 1, 0);
        double death = time + draw_life(&training);
        for (step = saved; step < training.steps && time < death;) {
            add(ledger, JM_EVENT_STEP, JM_PHASE_JOB, time, step);
            add_span(ledger, JM_PHASE_DATA_LOADING, &time,
                     step ? training.load_seconds : training.first_load_seconds);
            time += 10;
            if (++step % training.save_every == 0) {
                add_span(ledger, JM_PHASE_CHECKPOINT_SAVE, &time, training.save_seconds);
                saved = step;
            }
        }
    }
    add(ledger, JM_EVENT_END, JM_PHASE_JOB, time, 0);
    struct jm_goodput goodput;
    struct jm_job job;
    jm_job_init(&job, JM_JOB_TOTALS);
    assert_int_equal(jm_ledger_summarize(ledger, JM_WHOLE_JOB, &goodput, NULL), 0);
    struct jm_case c = {.wall_seconds = time,
                        .job = &job,
                        .goodput = &goodput,
                        .ledger = ledger,
                        .log = &(struct jm_log_facts){0}};
    jm_findings_free(&findings);
    assert_int_equal(jm_causes_find(&c, &findings), 0);
    jm_ledger_destroy(ledger);
    return time;
}

static const struct jm_finding *only(enum jm_cause cause)
{
    assert_int_equal(findings.count, 1);
    assert_int_equal(findings.items[0]->cause, cause);
    return findings.items[0];
}

static void test_the_formulas_give_the_published_values(void **state)
{
    (void)state;
    struct jm_failure_model model = {300, 300, 86400};
    assert_near(jm_best_interval(model), 7001.39, 0.01);
    assert_near(jm_expected_stretch(model, 7001.4), 1.09197, 1e-5);
    assert_near(jm_best_interval((struct jm_failure_model){300, 0, 100}), 100, 0);
}

static void test_following_the_advice_saves_what_was_promised(void **state)
{
    (void)state;
    static const uint64_t intervals[] = {3, 400};
    for (size_t i = 0; i < 2; i++) {
        struct training training = {60000, intervals[i], 30, .mean_life_seconds = 6000,
                                    .seed = 7 + i};
        double before = train(training);
        const struct jm_finding *finding = only(JM_CAUSE_CHECKPOINT_INTERVAL);
        double promised = finding->lost_seconds;
        training.save_every = (uint64_t)jm_json_number(finding->details, "best_interval_steps");
        assert_near((double)training.save_every, 58, 9);
        assert_near(before - train(training), promised, 0.2 * promised);
        assert_int_equal(findings.count, 0);
    }
}

static void test_without_failures_only_costly_saves_are_found(void **state)
{
    (void)state;
    train((struct training){1000, 100, .save_seconds = 30});
    assert_int_equal(findings.count, 0);
    train((struct training){1000, 2, .save_seconds = 10});
    assert_contains(jm_buffer_text(&only(JM_CAUSE_CHECKPOINT_INTERVAL)->advice), "or less often");
}

static void test_the_work_after_the_last_save_is_no_interval(void **state)
{
    (void)state;
    train((struct training){14, 5, .save_seconds = 100});
    assert_near(jm_json_number(only(JM_CAUSE_CHECKPOINT_INTERVAL)->details, "interval_seconds"), 50,
                1e-3);
    train((struct training){9, 5, .save_seconds = 100});
    assert_int_equal(findings.count, 0);
}

static void test_a_load_that_runs_across_a_steps_start_held_nothing_up(void **state)
{
    (void)state;
    struct jm_ledger *ledger = jm_ledger_create();
    for (uint64_t step = 0; step < 10; step++) {
        add(ledger, JM_EVENT_STEP, JM_PHASE_JOB, 10.0 * (double)step, step);
        if (step > 0)
            add(ledger, JM_EVENT_END, JM_PHASE_DATA_LOADING, 10.0 * (double)step + 1, 0);
        if (step < 9)
            add(ledger, JM_EVENT_BEGIN, JM_PHASE_DATA_LOADING, 10.0 * (double)step + 2, 0);
    }
    struct jm_goodput goodput;
    assert_int_equal(jm_ledger_summarize(ledger, JM_WHOLE_JOB, &goodput, NULL), 0);
    assert_near(goodput.async_loading_seconds, 8 * 9, 1e-3);
    jm_ledger_destroy(ledger);
}

static void test_a_stall_is_a_wait_in_every_step(void **state)
{
    (void)state;
    train((struct training){100, 1000, .first_load_seconds = 500, .load_seconds = 0.3});
    assert_int_equal(findings.count, 0);
    train((struct training){100, 1000, .first_load_seconds = 500, .load_seconds = 4});
    assert_near(only(JM_CAUSE_DATA_LOADING)->lost_seconds, 99 * 4, 1e-3);
    jm_findings_free(&findings);
}

static void test_a_stall_gives_way_to_contention_unless_that_is_ruled_out(void **state)
{
    (void)state;
    for (uint32_t apart = 0; apart < 2; apart++) {
        jm_findings_add(&findings, JM_CAUSE_CPU_CONTENTION, JM_SCOPE_HOST, 30);
        jm_findings_add(&findings, JM_CAUSE_DATA_LOADING, JM_SCOPE_STAGE, 40)->ruled_out =
            apart << JM_CAUSE_CPU_CONTENTION;
        jm_findings_settle(&findings, 100);
        assert_int_equal(findings.count, 1 + apart);
        jm_findings_free(&findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_formulas_give_the_published_values),
        cmocka_unit_test(test_following_the_advice_saves_what_was_promised),
        cmocka_unit_test(test_without_failures_only_costly_saves_are_found),
        cmocka_unit_test(test_the_work_after_the_last_save_is_no_interval),
        cmocka_unit_test(test_a_load_that_runs_across_a_steps_start_held_nothing_up),
        cmocka_unit_test(test_a_stall_is_a_wait_in_every_step),
        cmocka_unit_test(test_a_stall_gives_way_to_contention_unless_that_is_ruled_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
