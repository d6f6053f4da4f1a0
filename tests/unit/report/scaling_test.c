#include "support/testing.h"

#include <math.h>

#include "analysis/scaling.h"
#include "report/scaling.h"

static void add(struct jm_study *study, double p, double n, double value)
{
    struct jm_observation seen = {"", "time", {p, n}, value, 0};
    assert_int_equal(jm_study_add(study, &seen, NULL), 0);
}

static struct jm_model fit(struct jm_study *study, size_t param_count)
{
    struct jm_model model;
    assert_int_equal(
        jm_model_fit(jm_study_find(study, "", "time"), param_count, JM_MODE_DEFAULT, &model), 0);
    jm_study_free(study);
    return model;
}

static struct jm_prediction predict(const struct jm_model *model, double p, double n)
{
    return jm_model_predict(model, (double[JM_STUDY_MAX_PARAMS]){p, n});
}

static double law(size_t which, double p, double n)
{
    const double values[] = {5 + 1000 / p,
                             5 + 1000 / p + p / 2,
                             2 + 400 / p + 3 * log2(p),
                             7,
                             p * log2(p) + 1,
                             3 * log2(p),
                             1 + n * n * n / p,
                             2 + 10 * n * n / p + 3 * log2(p),
                             4 + n * sqrt(p)};
    return values[which];
}

static void test_exact_laws_are_recovered(void **state)
{
    (void)state;
    for (size_t which = 0; which < 9; which++) {
        struct jm_study study = {0};
        for (int p = 1; p <= 32; p *= 2)
            for (int n = 2; n <= (which < 6 ? 2 : 10); n += 2)
                add(&study, p, n, law(which, p, n));
        struct jm_model model = fit(&study, 2);
        double n = which < 6 ? 2 : 40, truth = law(which, 1024, n);
        assert_near(predict(&model, 1024, n).value, truth, truth * 1e-3);
        jm_model_free(&model);
    }
}

static void test_any_times_give_an_ordered_interval_above_zero(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 400; round++) {
        struct jm_study study = {0};
        double scale = pow(10, (double)random_below(&seed, 24) - 12), slope = round % 7 - 3;
        size_t count = 2 + random_below(&seed, 7);
        for (size_t i = 0; i < count; i++) {
            double p = ldexp(round % 3 + 0.5, (int)i), noise = (double)random_below(&seed, 100);
            add(&study, p, 0,
                scale * (round % 2 ? noise : pow(log2(p + 1), slope) * (500 + noise)));
        }
        struct jm_model model = fit(&study, 1);
        for (int octave = -4; octave < 30; octave += 3) {
            struct jm_prediction at = predict(&model, ldexp(1, octave), 0);
            assert_true(0 <= at.low && at.low <= at.value && at.value <= at.high);
            assert_true(isfinite(at.high) && (at.value > 0 || round % 2));
        }
        jm_model_free(&model);
    }
}

static void test_the_interval_widens_with_noise_and_distance(void **state)
{
    (void)state;
    double widths[2][2];
    for (int noisy = 0; noisy < 2; noisy++) {
        struct jm_study study = {0};
        for (int i = 0; i < 12; i++)
            add(&study, 2 << i / 2, 0,
                law(0, 2 << i / 2, 0) * (1 + (noisy ? 0.1 : 0.005) * sin(i * 2)));
        struct jm_model model = fit(&study, 1);
        for (int far = 0; far < 2; far++) {
            struct jm_prediction at = predict(&model, far ? 512 : 24, 0);
            widths[noisy][far] = at.high / at.low;
        }
        jm_model_free(&model);
    }
    assert_true(widths[0][0] < 1.1 && widths[0][0] < widths[0][1] && widths[0][0] < widths[1][0]);
    assert_true(widths[1][0] < widths[1][1]);
}

static void test_a_negative_constant_stays_out_of_predictions(void **state)
{
    (void)state;
    struct jm_study study = {0};
    for (int p = 32; p <= 512; p *= 2)
        add(&study, p, 0, 10 * log2(p) - 40);
    struct jm_model model = fit(&study, 1);
    assert_near(model.formula.constant, -40, 1e-6);
    assert_near(predict(&model, 4096, 0).value, 80, 0.01);
    struct jm_prediction small = predict(&model, 2, 0);
    assert_true(small.low == 0 && small.value > 0 && small.high > 10);
    jm_model_free(&model);
}

static void test_values_that_have_no_logarithm(void **state)
{
    (void)state;
    struct jm_study study = {0};
    for (int p = 0; p < 5; p++)
        add(&study, p, 0, 3 - 2 * p);
    struct jm_model model = fit(&study, 1);
    assert_near(predict(&model, 10, 0).value, -17, 1e-9);
    for (int p = 0; p < 5; p++)
        add(&study, p, 0, 9 - 2 * p);
    model = fit(&study, 1);
    assert_near(predict(&model, 10, 0).value, 0, 0);
}

static void test_a_parameter_that_is_left_out_follows_one_that_it_is_tied_to(void **state)
{
    (void)state;
    for (int is_grid = 0; is_grid < 2; is_grid++) {
        struct jm_study study = {0};
        assert_int_equal(jm_study_add_param(&study, "nodes", NULL), 0);
        assert_int_equal(jm_study_add_param(&study, "ranks", NULL), 0);
        for (int nodes = 1; nodes <= 16; nodes *= 2)
            for (int each = 4; each <= 4 << is_grid; each *= 2)
                add(&study, nodes, nodes * each, 1 + 640.0 / (nodes * each));
        struct json_object *options = json_tokener_parse("{'predict':'ranks=128'}");
        struct json_object *value = json_object_new_object();
        assert_int_equal(jm_models_build(&study, options, value, NULL), 0);
        struct json_object *model = jm_json_at(jm_json_get(value, "models"), 0);
        struct json_object *prediction = jm_json_at(jm_json_get(model, "predictions"), 0);
        assert_near(jm_json_number(jm_json_get(prediction, "at"), "nodes"), is_grid ? 16 : 32, 0);
        assert_near(jm_json_number(prediction, "value"), 6, 1e-3);
        assert_int_equal(jm_json_length(jm_json_get(value, "notes")), !is_grid);
        json_object_put(options);
        json_object_put(value);
        jm_study_free(&study);
    }
}

/* Runs of 2 to 16 ranks with 4 cores each, whose MPI_Allreduce grows and MPI_Send shrinks. */
static struct json_object *advise(const char *options_text)
{
    struct json_object *runs = json_object_new_array(), *advice = NULL;
    for (int p = 2; p <= 16; p *= 2) {
        struct jm_buffer text = {0};
        double seconds = 3200.0 / p + 2 * p;
        jm_buffer_printf(
            &text,
            "{'job':{'id':'a','command':'x','state':'completed','attempts':1,'size':%d},"
            "'allotted':{'cpus':%d},'resources':{'wall_seconds':%g,'energy_joules':%g},"
            "'mpi':{'functions':{'MPI_Send':{'seconds':%d},'MPI_Allreduce':{'seconds':%d}}}}",
            p, p == 2 ? 16 : 4 * p, seconds, 50 * p * seconds, 1600 / p, 2 * p);
        struct json_object *report = json_tokener_parse(text.data);
        assert_non_null(report);
        jm_runs_add(runs, report);
        json_object_put(report);
        jm_buffer_free(&text);
    }
    struct json_object *options = json_tokener_parse(options_text);
    struct jm_error err;
    assert_int_equal(jm_advice_of_runs(runs, options, &advice, &err), 0);
    json_object_put(options);
    json_object_put(runs);
    return advice;
}

static void test_advice_has_energy_and_granted_cores(void **state)
{
    (void)state;
    struct json_object *advice = advise("{\"deadline\":\"4m\"}");
    struct json_object *cheapest = jm_json_get(advice, "cheapest_in_time");
    assert_near(jm_json_number(cheapest, "ranks"), 16, 0);
    assert_near(jm_json_number(cheapest, "core_hours"), 16 * 4 * 232 / 3600.0, 1e-3);
    struct json_object *fastest = jm_json_get(advice, "fastest");
    assert_near(jm_json_number(fastest, "ranks"), 32, 0);
    assert_near(jm_json_number(fastest, "energy_joules"), 50 * 32 * 164, 100);
    assert_string_equal(jm_json_text(jm_json_get(advice, "bottleneck"), "function"),
                        "MPI_Allreduce");
    assert_near(jm_json_number(jm_json_at(jm_json_get(advice, "next_runs"), 0), "ranks"), 32, 0);
    struct jm_buffer text = {0};
    jm_advice_text(advice, &text);
    assert_contains(text.data, "core-hours  energy\n");
    jm_buffer_free(&text);
    json_object_put(advice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_exact_laws_are_recovered),
        cmocka_unit_test(test_any_times_give_an_ordered_interval_above_zero),
        cmocka_unit_test(test_the_interval_widens_with_noise_and_distance),
        cmocka_unit_test(test_a_negative_constant_stays_out_of_predictions),
        cmocka_unit_test(test_values_that_have_no_logarithm),
        cmocka_unit_test(test_a_parameter_that_is_left_out_follows_one_that_it_is_tied_to),
        cmocka_unit_test(test_advice_has_energy_and_granted_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
