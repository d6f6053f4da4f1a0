#include "analysis/compat/google_goodput.h"

#include <math.h>

#include "base/array.h"
#include "support/testing.h"

enum {
    STEPS = 20,
    STEP_SECONDS = 5,
    JOB_SECONDS = STEPS * STEP_SECONDS
};

#define START 1.7e9

static void add(struct jm_ledger *ledger, struct jm_event event, double seconds)
{
    event.time = START + seconds;
    assert_int_equal(jm_ledger_add(ledger, &event), 0);
}

/* The second second of each step is an evaluation, and the third an elastic wait. */
static struct jm_ledger *make_job(void)
{
    struct jm_ledger *ledger = jm_ledger_create();
    add(ledger, (struct jm_event){.kind = JM_EVENT_BEGIN}, 0);
    for (uint64_t step = 0; step < STEPS; step++) {
        double start = (double)step * STEP_SECONDS;
        add(ledger, (struct jm_event){.kind = JM_EVENT_STEP, .step = step}, start);
        for (int end = 0; end < 2; end++) {
            enum jm_event_kind kind = end ? JM_EVENT_END : JM_EVENT_BEGIN;
            add(ledger, (struct jm_event){.kind = kind, .phase = JM_PHASE_CUSTOM, .label = "eval"},
                start + 1 + end);
            add(ledger,
                (struct jm_event){.kind = kind, .phase = JM_PHASE_ELASTIC_WAIT, .label = "down"},
                start + 2 + end);
        }
    }
    add(ledger, (struct jm_event){.kind = JM_EVENT_END}, JOB_SECONDS);
    return ledger;
}

/* The seconds that no exclusion covers, by their place in a step. */
static void count_left(const struct jm_exclusion *exclusions, size_t count,
                       double left[STEP_SECONDS])
{
    for (int second = 0; second < JOB_SECONDS; second++) {
        bool cut = false;
        for (size_t i = 0; i < count; i++)
            cut |= exclusions[i].from <= START + second && START + second < exclusions[i].to;
        left[second % STEP_SECONDS] += !cut;
    }
}

static void test_exclusions_cut_each_second_once(void **state)
{
    (void)state;
    struct jm_ledger *ledger = make_job();
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct jm_exclusion exclusions[6];
        size_t count = random_below(&seed, JM_COUNT(exclusions) + 1);
        for (size_t i = 0; i < count; i++) {
            double from = START - 20 + (double)random_below(&seed, JOB_SECONDS + 40);
            exclusions[i] = (struct jm_exclusion){from, from + (double)random_below(&seed, 60)};
        }
        double left[STEP_SECONDS] = {0};
        count_left(exclusions, count, left);

        struct jm_cut_goodput cut;
        assert_int_equal(jm_summarize_without(ledger, JM_WHOLE_JOB, exclusions, count, &cut, NULL),
                         0);
        double sum = left[0] + left[3] + left[4];
        assert_near(cut.goodput.productive_seconds, sum, 1e-6);
        assert_near(cut.goodput.custom[0].seconds, left[1], 1e-6);
        assert_near(cut.goodput.slice_down_seconds, left[2], 1e-6);
        struct jm_google_badput types[JM_GOOGLE_TYPE_COUNT];
        for (size_t i = jm_google_badput(&cut.goodput, round % 2, types); i-- > 0;)
            sum += types[i].seconds;
        assert_near(cut.goodput.elapsed_seconds, sum, 1e-6);
        assert_near(cut.excluded_seconds + sum, JOB_SECONDS, 1e-6);
        jm_cut_goodput_free(&cut);
    }
    jm_ledger_destroy(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_exclusions_cut_each_second_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
