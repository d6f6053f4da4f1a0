#include "analysis/alerts.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/alerts/watch.h"
#include "support/testing.h"

/* Every view shows the same series. A tick is a second. */
struct world {
    struct jm_problems problems;
    struct jm_alert_engine *engine;
    struct jm_series_set series;
    double now;
    int reads;
    int read_code;
};

static int read_view(void *context, const struct jm_rule *rule, const char *job,
                     struct jm_series_set *into)
{
    (void)rule, (void)job;
    struct world *world = context;
    world->reads++;
    return world->read_code < 0 ? world->read_code : jm_series_set_merge(into, &world->series);
}

static void make_engine(struct world *world)
{
    struct jm_alert_views views = {read_view, world};
    assert_int_equal(jm_alert_engine_create("n1", &world->problems, views, &world->engine), 0);
}

static int set_up(void **state)
{
    static struct world world;
    world = (struct world){.now = 1000};
    make_engine(&world);
    *state = &world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    jm_alert_engine_destroy(world->engine);
    jm_problems_free(&world->problems);
    jm_series_set_free(&world->series);
    return 0;
}

static int try_rule(struct world *world, const char *members)
{
    char text[512];
    snprintf(text, sizeof text, "{'name': 'R', %s}", members);
    struct json_object *value = json_tokener_parse(text);
    struct jm_rule *rule = NULL;
    assert_int_equal(jm_rule_parse(value, JM_RULE_API, &rule, NULL, NULL), 0);
    json_object_put(value);
    return jm_alert_engine_add(world->engine, rule, NULL);
}

static void add_rule(struct world *world, const char *members)
{
    assert_int_equal(try_rule(world, members), 0);
}

static void tick(struct world *world, int count)
{
    for (int i = 0; i < count; i++)
        jm_alert_engine_tick(world->engine, ++world->now);
}

/* NAN takes every series away. */
static void set(struct world *world, enum jm_series_kind kind, const char *key, double value)
{
    struct jm_series *series = jm_series_get(&world->series, kind, key, NULL);
    if (isnan(value))
        jm_series_set_free(&world->series);
    else if (kind == JM_COUNTER)
        series->total = value;
    else
        jm_gauge_observe(&series->gauge, value, world->now);
    jm_alert_engine_touch(world->engine, "j");
}

/* Samples of the gauge x: + is 1, . is 0 and a space is none. Gives O where a problem is open. */
static const char *play(struct world *world, const char *samples)
{
    static char states[128];
    memset(states, 0, sizeof states);
    for (size_t i = 0; samples[i]; i++) {
        set(world, JM_GAUGE, "x", samples[i] == ' ' ? NAN : samples[i] == '+' ? 1.0 : 0.0);
        tick(world, 1);
        states[i] = world->problems.open_count ? 'O' : '-';
    }
    return states;
}

static struct json_object *newest(const struct world *world)
{
    assert_true(world->problems.count > 0);
    return world->problems.items[world->problems.count - 1]->value;
}

#define GPU_RULE "'series': 'x', 'above': 0.5, 'breaches': 3, 'samples': 5, 'clean': 5"

static void test_three_of_five_raise_and_five_in_a_row_clear(void **state)
{
    add_rule(*state, GPU_RULE);
    assert_string_equal(play(*state, "++...+....+.+.+....+.....++"),
                        /**/ "--------------OOOOOOOOOO---");
    assert_near(jm_json_number(newest(*state), "start_time"), 1015, 0);
    assert_near(jm_json_number(newest(*state), "end_time"), 1025, 0);
    assert_string_equal(jm_json_text(newest(*state), "end_reason"), "cleared");
}

static void test_an_absent_value_is_neither_breach_nor_clean(void **state)
{
    add_rule(*state, "'series': 'x', 'below': 0.5, 'samples': 2");
    assert_string_equal(play(*state, "   .   .   +   +"), "-------OOOOOOOO-");
}

static void test_a_problem_of_the_node_closes_when_its_series_is_long_gone(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x', 'above': 0.5, 'scope': 'node'");
    assert_string_equal(play(world, "+  + "), "OOOOO");
    tick(world, 299);
    assert_int_equal(world->problems.open_count, 1);
    tick(world, 1);
    assert_string_equal(jm_json_text_or(newest(world), "end_reason", ""), "series_gone");
}

static void test_a_counter_reset_is_no_rate(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'c', 'rate': true, 'below': 5");
    static const double totals[] = {100, 110, 120, 2, 12, 22};
    for (size_t i = 0; i < 6; i++) {
        set(world, JM_COUNTER, "c", totals[i]);
        tick(world, 1);
    }
    assert_int_equal(world->problems.count, 0);
    tick(world, 1); /* A job that stalls does not change, and is still judged. */
    assert_near(jm_json_number(newest(world), "value"), 0, 0);
}

static void test_a_falling_gauge_has_a_negative_rate(void **state)
{
    add_rule(*state, "'series': 'x', 'rate': true, 'below': -0.5");
    assert_string_equal(play(*state, "++.."), "--O-");
}

static void test_the_interval_spaces_samples(void **state)
{
    add_rule(*state, "'series': 'x', 'above': 0.5, 'samples': 2, 'interval': '3s'");
    assert_string_equal(play(*state, ".+++..+..+"), "------OOOO");
}

static void test_only_jobs_that_changed_are_read(void **state)
{
    struct world *world = *state;
    jm_alert_engine_touch(world->engine, "j");
    assert_false(jm_alert_engine_follows(world->engine, "j"));
    add_rule(world, GPU_RULE);
    add_rule(world, "'series': 'y', 'above': 0, 'name': 'S'");
    set(world, JM_GAUGE, "x", 1);
    for (char id[] = "a"; id[0] <= 'z'; id[0]++)
        jm_alert_engine_touch(world->engine, id);
    tick(world, 100);
    assert_int_equal(world->reads, 26);
    assert_int_equal(world->problems.open_count, 26);
    jm_alert_engine_touch(world->engine, "k");
    tick(world, 100);
    assert_int_equal(world->reads, 27);
}

/* The node is read at every sample, so it shows what a job's rule must come to. */
static void test_resting_jobs_are_judged_as_if_always_read(void **state)
{
    uint64_t seed = 4;
    size_t seen = 0;
    for (int round = 0; round < 400; round++) {
        struct world *world = *state;
        unsigned samples = 1 + (unsigned)random_below(&seed, 5);
        char members[256];
        int size = snprintf(members, sizeof members,
                            "'series': 'x', 'rate': %d, '%s': 0.7, 'samples': %u, 'breaches': %u,"
                            "'clean': %u, 'interval': %u",
                            round % 2, round % 4 < 2 ? "above" : "below", samples,
                            1 + (unsigned)random_below(&seed, samples),
                            1 + (unsigned)random_below(&seed, 5), (unsigned)random_below(&seed, 4));
        add_rule(world, members);
        snprintf(members + size, sizeof members - (size_t)size, ", 'scope': 'node'");
        add_rule(world, members);
        for (int change = 0; change < 30; change++) {
            set(world, JM_GAUGE, "x", (double)random_below(&seed, 5));
            for (uint64_t rest = 1 + random_below(&seed, change % 3 ? 3 : 50); rest > 0; rest--) {
                tick(world, 1);
                assert_int_equal(world->problems.last_event % 2, 0);
                assert_true(world->problems.open_count != 1);
            }
        }
        seen += world->problems.count;
        tear_down(state);
        set_up(state);
    }
    assert_true(seen > 1000);
}

static void test_a_view_that_is_not_ready_is_asked_again(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x', 'above': 0.5");
    world->read_code = -EAGAIN;
    assert_string_equal(play(world, "+"), "-");
    world->read_code = 0;
    tick(world, 1);
    assert_int_equal(world->problems.open_count, 1);
}

static bool always(void *context, const char *job)
{
    (void)context, (void)job;
    return true;
}

static void test_problems_close_with_their_job_alone(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x', 'above': 0.5, 'job': 'main'");
    add_rule(world, "'series': 'x', 'above': 0.5");
    jm_alert_engine_touch(world->engine, "other");
    set(world, JM_GAUGE, "x", 1);
    jm_alert_engine_end(world->engine, "j");
    tick(world, 1);
    assert_string_equal(jm_json_text(newest(world), "job"), "j");
    assert_string_equal(jm_json_text(newest(world), "end_reason"), "job_ended");
    assert_int_equal(world->problems.open_count, 2);
    jm_alert_engine_end_where(world->engine, always, NULL);
    tick(world, 1);
    assert_int_equal(world->problems.open_count, 1);
    assert_false(jm_alert_engine_follows(world->engine, "other"));
}

static void test_a_new_engine_takes_over_open_problems(void **state)
{
    struct world *world = *state;
    add_rule(world, GPU_RULE);
    play(world, "+++");
    jm_alert_engine_destroy(world->engine);
    make_engine(world);
    add_rule(world, "'series': 'x', 'above': 0.5, 'clean': 2");
    jm_alert_engine_adopt(world->engine, world->now);
    assert_string_equal(play(world, " ++.."), "OOOO-");
    assert_int_equal(world->problems.count, 1);

    play(world, "+");
    jm_alert_engine_remove(world->engine, 0);
    add_rule(world, "'series': 'x', 'above': 0.6");
    jm_alert_engine_adopt(world->engine, world->now);
    assert_string_equal(jm_json_text(newest(world), "end_reason"), "rule_removed");
}

static void test_each_series_has_its_problem_up_to_a_limit(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x{rank!=\"0\"}', 'above': 0.5");
    for (int rank = 0; rank <= JM_WATCH_PROBLEMS_MAX + 7; rank++) {
        char key[32];
        snprintf(key, sizeof key, "x{rank=\"%d\"}", rank);
        set(world, JM_GAUGE, key, 1);
    }
    tick(world, 1);
    assert_string_equal(jm_json_text(world->problems.items[0]->value, "series"), "x{rank=\"1\"}");
    assert_int_equal(world->problems.open_count, JM_WATCH_PROBLEMS_MAX);
    assert_int_equal(jm_alert_engine_refused(world->engine), 7);
}

static void set_many(struct world *world, int count, double value)
{
    for (int rank = 0; rank < count; rank++) {
        char key[32];
        snprintf(key, sizeof key, "x{rank=\"%d\"}", rank);
        set(world, JM_GAUGE, key, value);
    }
}

static void test_open_problems_are_bounded_in_all(void **state)
{
    struct world *world = *state;
    for (int i = 0; i < JM_RULES_MAX; i++) {
        char members[64];
        snprintf(members, sizeof members, "'name': 'R%d', 'series': 'x', 'above': 0.5", i);
        add_rule(world, members);
    }
    set_many(world, JM_WATCH_PROBLEMS_MAX, 1);
    tick(world, 1);
    assert_int_equal(world->problems.open_count, JM_OPEN_PROBLEMS_MAX);
    assert_int_equal(jm_alert_engine_refused(world->engine),
                     JM_RULES_MAX * JM_WATCH_PROBLEMS_MAX - JM_OPEN_PROBLEMS_MAX);
}

static void test_a_rule_remembers_only_so_many_series(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x', 'rate': true, 'above': 0.5");
    set_many(world, 10 * JM_WATCH_SERIES_MAX, 1);
    tick(world, 1);
    assert_int_equal(jm_alert_engine_refused(world->engine), 9 * JM_WATCH_SERIES_MAX);
    set(world, JM_GAUGE, "x{rank=\"9999\"}", 9);
    set(world, JM_GAUGE, "x{rank=\"10000\"}", 9);
    tick(world, 1);
    assert_int_equal(world->problems.open_count, 1);
}

static void test_a_series_of_the_node_is_judged_there(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'jobmeter_node_load1', 'above': 0.5");
    set(world, JM_GAUGE, "jobmeter_node_load1", 1);
    tick(world, 1);
    assert_int_equal(world->problems.open_count, 1);
    assert_string_equal(jm_json_text(world->problems.items[0]->value, "scope"), "node");
}

static void test_histograms_have_their_names_in_metrics(void **state)
{
    struct world *world = *state;
    struct jm_series *series = jm_series_get(&world->series, JM_HISTOGRAM, "h{a=\"b\"}", NULL);
    jm_histogram_add(&series->histogram, 0.5, 2);
    jm_histogram_add(&series->histogram, INFINITY, 3);
    series->histogram.sum = 9;
    add_rule(world, "'scope': 'node', 'series': 'h_count', 'equals': 5, 'name': 'A'");
    add_rule(world, "'scope': 'node', 'series': 'h_sum{a=\"b\"}', 'equals': 9, 'name': 'B'");
    add_rule(world, "'scope': 'node', 'series': 'h_bucket{le=\"0.5\"}', 'equals': 2");
    tick(world, 1);
    assert_int_equal(world->problems.open_count, 3);
    assert_string_equal(jm_json_text(newest(world), "series"), "h_bucket{a=\"b\",le=\"0.5\"}");
}

static void test_a_name_stands_once_on_a_view(void **state)
{
    add_rule(*state, "'series': 'x', 'above': 1, 'job': 'a'");
    add_rule(*state, "'series': 'x', 'above': 1, 'job': 'b'");
    assert_int_equal(try_rule(*state, "'series': 'y', 'above': 1, 'job': 'a'"), -EEXIST);
    assert_int_equal(try_rule(*state, "'series': 'y', 'above': 1"), -EEXIST);
}

static void test_a_clock_that_is_set_back_stops_nothing(void **state)
{
    struct world *world = *state;
    add_rule(world, "'series': 'x', 'above': 0.5, 'interval': 1");
    assert_string_equal(play(world, "+"), "O");
    world->now -= 500;
    assert_string_equal(play(world, "."), "-");
    assert_near(jm_json_number(newest(world), "end_time"), 1001, 0);
}

static void test_history_keeps_those_that_closed_last(void **state)
{
    struct world *world = *state;
    struct jm_problem *old = jm_problems_open(&world->problems, json_object_new_object(), 0);
    add_rule(world, "'series': 'x', 'above': 0.5");
    play(world, "+.+.+.+"); /* Events 2 to 8. */
    jm_problems_close(&world->problems, old, world->now, "cleared");
    jm_problems_trim(&world->problems, 2);
    static const uint64_t left[] = {1, 6, 7, 8, 9};
    uint64_t event = 0;
    for (size_t i = 0; i < 5; i++) {
        assert_non_null(jm_problems_after(&world->problems, event, &event));
        assert_int_equal(event, left[i]);
    }
    assert_null(jm_problems_after(&world->problems, event, &event));
}

#define world_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(test_three_of_five_raise_and_five_in_a_row_clear),
        world_test(test_an_absent_value_is_neither_breach_nor_clean),
        world_test(test_a_problem_of_the_node_closes_when_its_series_is_long_gone),
        world_test(test_a_counter_reset_is_no_rate),
        world_test(test_a_falling_gauge_has_a_negative_rate),
        world_test(test_the_interval_spaces_samples),
        world_test(test_only_jobs_that_changed_are_read),
        world_test(test_resting_jobs_are_judged_as_if_always_read),
        world_test(test_a_view_that_is_not_ready_is_asked_again),
        world_test(test_problems_close_with_their_job_alone),
        world_test(test_a_new_engine_takes_over_open_problems),
        world_test(test_each_series_has_its_problem_up_to_a_limit),
        world_test(test_open_problems_are_bounded_in_all),
        world_test(test_a_rule_remembers_only_so_many_series),
        world_test(test_a_series_of_the_node_is_judged_there),
        world_test(test_histograms_have_their_names_in_metrics),
        world_test(test_a_name_stands_once_on_a_view),
        world_test(test_a_clock_that_is_set_back_stops_nothing),
        world_test(test_history_keeps_those_that_closed_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
