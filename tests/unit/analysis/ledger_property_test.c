/* What must hold for any events at all. */
#include <math.h>
#include <stdlib.h>

#include "analysis/ledger.h"
#include "base/array.h"
#include "support/testing.h"

enum {
    EVENTS = 120,
    ROUNDS = 400
};

struct history {
    struct jm_event events[EVENTS];
    struct jm_observed_attempt observed[3];
    size_t observed_count;
};

static struct jm_event random_event(uint64_t *seed, uint64_t *step, uint64_t calm)
{
    static const char *const labels[] = {NULL, "eval", "scale_up"};
    struct jm_event event = {
        .phase = (enum jm_phase)(1 + random_below(seed, JM_PHASE_ELASTIC_REINIT)),
        .blocking = (enum jm_blocking)random_below(seed, 3),
        .failed = random_below(seed, 3) == 0,
        .step = random_below(seed, 2),
        .seconds = (double)random_below(seed, 12) / 2,
        .label = labels[random_below(seed, JM_COUNT(labels))],
        .slices = {(double)random_below(seed, 5), 4, 4},
    };
    uint64_t draw = random_below(seed, 40 + calm);
    if (draw < 4) {
        event.kind = draw % 2 ? JM_EVENT_BEGIN : JM_EVENT_END;
        event.phase = draw < 2 ? JM_PHASE_JOB : JM_PHASE_PROCESS;
    } else if (draw < 7) {
        event.kind = (enum jm_event_kind)(JM_EVENT_SLICES + draw - 4);
        event.step = 500;
    } else if (draw < 11) {
        event.kind = JM_EVENT_OPERATION;
        event.phase = draw % 2 ? JM_PHASE_CHECKPOINT_SAVE : JM_PHASE_CHECKPOINT_RESTORE;
    } else if (draw < 30) {
        event.kind = draw % 2 ? JM_EVENT_BEGIN : JM_EVENT_END;
    } else {
        event.kind = JM_EVENT_STEP;
        event.step = *step = draw < 32 ? random_below(seed, *step + 1) : *step + (draw > 35);
    }
    return event;
}

/* Times are halves of seconds, so that many tie. */
static void make_history(uint64_t *seed, struct history *history)
{
    uint64_t step = 0, calm = random_below(seed, 60), disorder = random_below(seed, 4);
    double time = 1.7e9;
    for (size_t i = 0; i < EVENTS; i++) {
        struct jm_event *event = &history->events[i];
        *event = random_event(seed, &step, calm);
        time += (double)random_below(seed, 4) / 2;
        if (disorder == 1 && random_below(seed, 30) == 0)
            time -= (double)random_below(seed, 60);
        event->time = time - (disorder == 2 ? (double)random_below(seed, 90) : 0);
        if (disorder == 3 && i > 0 && random_below(seed, 8) == 0)
            *event = history->events[random_below(seed, i)];
    }
    history->observed_count = random_below(seed, 2) * 3;
    for (size_t i = 0; i < 3; i++) {
        double start = 1.7e9 + 30 * (double)i + (double)random_below(seed, 10);
        history->observed[i] = (struct jm_observed_attempt){
            start, start + (double)random_below(seed, 35), .completed = random_below(seed, 2)};
    }
}

static void observe_until(struct jm_ledger *ledger, const struct history *history, double time)
{
    struct jm_observed_attempt seen[3];
    size_t count = 0;
    for (; count < history->observed_count && history->observed[count].start_time <= time;
         count++) {
        seen[count] = history->observed[count];
        if (seen[count].end_time > time)
            seen[count].end_time = NAN;
    }
    assert_int_equal(jm_ledger_observe(ledger, seen, count), 0);
}

#define assert_same(field)                                          \
    assert_true(fabs((double)a->field - (double)b->field) < 1e-6 || \
                (isnan((double)a->field) && isnan((double)b->field)))

static void assert_equal_answers(const struct jm_goodput *a, const struct jm_goodput *b)
{
    assert_same(elapsed_seconds);
    assert_same(productive_seconds);
    for (size_t i = 0; i < JM_BADPUT_COUNT; i++)
        assert_same(badput_seconds[i]);
    assert_same(custom_count);
    for (size_t i = 0; i < a->custom_count; i++)
        assert_same(custom[i].seconds);
    assert_same(disruptions);
    assert_same(max_productive_step);
    assert_same(ideal_step_seconds);
    assert_same(step_time_deviation_seconds);
    assert_same(stepping_slice_efficiency);
    assert_same(async_loading_seconds);
    assert_same(checkpoint_saves);
    assert_same(steps_unknown);
    assert_same(eta_seconds);
    assert_same(attempt_count);
    for (size_t i = 0; i < a->attempt_count; i++)
        assert_same(attempts[i].redone_steps);
}

static void assert_balanced(const struct jm_goodput *goodput)
{
    double sum = goodput->productive_seconds;
    assert_true(sum >= 0);
    for (size_t i = 0; i < JM_BADPUT_COUNT; i++) {
        assert_true(goodput->badput_seconds[i] >= 0);
        sum += goodput->badput_seconds[i];
    }
    assert_near(sum, goodput->elapsed_seconds, 1e-6);
}

static void check_against_scratch(struct jm_ledger *kept, const struct history *history,
                                  size_t count, uint64_t *seed)
{
    struct jm_ledger *fresh = jm_ledger_create();
    for (size_t i = 0; i < count; i++)
        assert_int_equal(jm_ledger_add(fresh, &history->events[i]), 0);
    double time = history->events[count - 1].time;
    observe_until(kept, history, time);
    observe_until(fresh, history, time);
    struct jm_ledger_query query = JM_WHOLE_JOB;
    if (random_below(seed, 2))
        query.now = time + (double)random_below(seed, 5);
    if (random_below(seed, 4) == 0)
        query.window_seconds = (double)random_below(seed, 50);
    struct jm_goodput a, b;
    int rc = jm_ledger_summarize(kept, query, &a, NULL);
    assert_int_equal(jm_ledger_summarize(fresh, query, &b, NULL), rc);
    if (rc == 0) {
        assert_balanced(&b);
        assert_equal_answers(&a, &b);
    }
    jm_ledger_destroy(fresh);
}

static void test_refreshing_equals_starting_afresh(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        uint64_t seed = round;
        struct history history;
        make_history(&seed, &history);
        struct jm_ledger *kept = jm_ledger_create();
        for (size_t i = 0; i < EVENTS; i++) {
            assert_int_equal(jm_ledger_add(kept, &history.events[i]), 0);
            if (random_below(&seed, 3) == 0)
                check_against_scratch(kept, &history, i + 1, &seed);
        }
        jm_ledger_destroy(kept);
    }
}

static void test_windows_add_up_to_the_whole(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        uint64_t seed = round;
        struct history history;
        make_history(&seed, &history);
        struct jm_ledger *ledger = jm_ledger_create();
        for (size_t i = 0; i < EVENTS; i++)
            assert_int_equal(jm_ledger_add(ledger, &history.events[i]), 0);
        struct jm_goodput whole, early, late;
        assert_int_equal(jm_ledger_summarize(ledger, JM_WHOLE_JOB, &whole, NULL), 0);
        struct jm_ledger_query before = JM_WHOLE_JOB, after = JM_WHOLE_JOB;
        before.to = after.from = whole.start_time + (double)random_below(&seed, 300) / 4;
        assert_int_equal(jm_ledger_summarize(ledger, before, &early, NULL), 0);
        assert_int_equal(jm_ledger_summarize(ledger, after, &late, NULL), 0);
        assert_near(early.productive_seconds + late.productive_seconds, whole.productive_seconds,
                    1e-6);
        for (size_t i = 0; i < JM_BADPUT_COUNT; i++)
            assert_near(early.badput_seconds[i] + late.badput_seconds[i], whole.badput_seconds[i],
                        1e-6);
        assert_int_equal(early.disruptions + late.disruptions, whole.disruptions);
        jm_ledger_destroy(ledger);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_refreshing_equals_starting_afresh),
        cmocka_unit_test(test_windows_add_up_to_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
