/* What a job would take and cost at each size, and which size to choose. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/quantity.h"
#include "report/scaling/runs.h"

#define MAX_SIZES 64
/* Unless sizes are given, they go on to this many times the largest that was run. */
#define REACH 4
/* Where very many sizes were run, those that are listed are this far apart. */
#define NEAR_FACTOR 1.2
#define GOOD_EFFICIENCY 0.7
/* A larger size counts as faster only if it gains this share. */
#define LEAST_GAIN 0.01
#define ROUGH_PERCENT 20
#define FUNCTION_PREFIX JM_JOB_CALLPATH "->"

struct size {
    double ranks;
    struct jm_prediction seconds;
    double efficiency, core_hours;
};

struct advice {
    struct jm_study study;
    const struct jm_sweep *wall;
    size_t param; /* The one that counts ranks. */
    double at[JM_STUDY_MAX_PARAMS];
    double deadline, least_efficiency, cores_per_rank;
    struct size sizes[MAX_SIZES];
    size_t count;
    struct json_object *value;
};

static const double *point_at(struct advice *advice, double ranks)
{
    advice->at[advice->param] = ranks;
    return advice->at;
}

/* Doubt lowers a prediction, which would favour the sizes that least is known of. So advice takes
 * the middle of the interval where that is higher. */
static struct jm_prediction predict(struct advice *advice, const struct jm_model *model,
                                    double ranks)
{
    struct jm_prediction prediction = jm_model_predict(model, point_at(advice, ranks));
    prediction.value = fmax(prediction.value, sqrt(prediction.low * prediction.high));
    return prediction;
}

static int read_goals(struct advice *advice, struct json_object *options, struct jm_error *err)
{
    const char *deadline = jm_json_text(options, "deadline");
    const char *efficiency = jm_json_text(options, "efficiency");
    struct jm_error why;
    advice->deadline = NAN;
    if (deadline && jm_seconds_parse(deadline, &advice->deadline, &why) < 0)
        return jm_fail(err, -EINVAL, "deadline: %s", why.message);
    char *end = NULL;
    double share = efficiency ? strtod(efficiency, &end) : GOOD_EFFICIENCY;
    bool is_percent = end && strcmp(end, "%") == 0;
    advice->least_efficiency = is_percent || share > 1 ? share / 100 : share;
    if ((end && *end && !is_percent) || !(share > 0 && share <= 100))
        return jm_fail(err, -EINVAL, "efficiency: give a share like 0.7 or 70%%");
    return 0;
}

static bool add_size(struct advice *advice, double ranks)
{
    size_t at = 0;
    while (at < advice->count && advice->sizes[at].ranks < ranks)
        at++;
    if (at < advice->count && advice->sizes[at].ranks == ranks)
        return true;
    if (advice->count == MAX_SIZES)
        return false;
    memmove(&advice->sizes[at + 1], &advice->sizes[at],
            (advice->count++ - at) * sizeof(struct size));
    advice->sizes[at] = (struct size){.ranks = ranks};
    return true;
}

static bool has_size_near(const struct advice *advice, double ranks)
{
    for (size_t i = 0; i < advice->count; i++)
        if (fabs(log(advice->sizes[i].ranks / ranks)) < log(NEAR_FACTOR))
            return true;
    return false;
}

static int choose_sizes(struct advice *advice, const char *list, struct jm_error *err)
{
    for (const char *at = list; at && *at; at += *at == ',') {
        char *end;
        double ranks = strtod(at, &end);
        if ((*end && *end != ',') || !(ranks >= 1 && ranks <= 1e9) || ranks != floor(ranks) ||
            !add_size(advice, ranks))
            return jm_fail(err, -EINVAL, "sizes: give up to %d counts of ranks, like 8,16,32",
                           MAX_SIZES);
        at = end;
    }
    if (advice->count > 0)
        return 0;
    struct jm_extent run = jm_sweep_extent(advice->wall, advice->param);
    for (int times = 1; times <= REACH; times *= 2)
        add_size(advice, times * run.max);
    for (int i = 0; i < MAX_SIZES / 2 && ldexp(run.min, i) < run.max; i++)
        add_size(advice, ldexp(run.min, i));
    for (size_t i = 0; i < advice->wall->count; i++) {
        double ranks = advice->wall->samples[i].at[advice->param];
        if (run.distinct <= MAX_SIZES / 2 || !has_size_near(advice, ranks))
            add_size(advice, ranks);
    }
    return 0;
}

/* What a scheduler granted, or else what was used. The least, since whole nodes are often granted
 * to a run that is too small to fill them. */
static double cores_per_rank(struct json_object *runs, const char *ranks_name)
{
    double least = INFINITY;
    for (size_t i = 0; i < jm_json_length(runs); i++) {
        struct json_object *run = jm_json_at(runs, i), *used = jm_json_get(run, "resources");
        double cores = jm_json_number(jm_json_get(run, "allotted"), "cpus");
        double ranks = jm_number_in(jm_run_param(run, ranks_name));
        if (isnan(cores))
            cores = ranks * round(jm_json_number(used, "cpu_seconds") /
                                  jm_json_number(used, "wall_seconds") / ranks);
        least = fmin(least, cores / ranks);
    }
    return isfinite(least) ? fmax(least, 1) : 1;
}

/* Sets `key` of every row from a model of the job's metric, if that was measured at several sizes.
 */
static int put_column(struct advice *advice, const char *key, struct json_object *rows)
{
    const struct jm_sweep *sweep = jm_study_find(&advice->study, JM_JOB_CALLPATH, key);
    if (!sweep || jm_sweep_extent(sweep, advice->param).distinct < 2 ||
        jm_point_complete(&advice->study, sweep, advice->at, NULL) < 0)
        return 0;
    struct jm_model model;
    if (jm_model_fit(sweep, advice->study.param_count, JM_MODE_DEFAULT, &model) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < advice->count; i++) {
        double value = predict(advice, &model, advice->sizes[i].ranks).value;
        jm_json_put_number(jm_json_at(rows, i), key, jm_rounded(value));
    }
    jm_model_free(&model);
    return 0;
}

static void put_size(struct advice *advice, const struct size *size, struct json_object *row)
{
    const struct jm_repeats *sample = jm_sweep_at(advice->wall, point_at(advice, size->ranks));
    jm_json_put_number(row, "ranks", size->ranks);
    jm_json_put_number(row, "seconds", jm_rounded(size->seconds.value));
    jm_json_put_number(row, "low", jm_rounded(size->seconds.low));
    jm_json_put_number(row, "high", jm_rounded(size->seconds.high));
    jm_json_put_number(row, "efficiency", jm_rounded(size->efficiency));
    jm_json_put_number(row, "core_hours", jm_rounded(size->core_hours));
    jm_json_put_number(row, "runs", sample ? (double)sample->count : 0);
    if (sample)
        jm_json_put_seconds(row, "measured_seconds", jm_repeats_mean(sample));
}

static int put_sizes(struct advice *advice)
{
    struct jm_model model;
    if (jm_model_fit(advice->wall, advice->study.param_count, JM_MODE_DEFAULT, &model) < 0)
        return -ENOMEM;
    struct jm_buffer formula = {0};
    jm_add_formula(&formula, &model.formula, advice->study.params, JM_NOTATION_SHORT);
    jm_json_put_text(advice->value, "formula", jm_buffer_text(&formula));
    jm_buffer_free(&formula);
    if (model.misfit.smape > ROUGH_PERCENT)
        jm_put_note(advice->value,
                    "The runs stray from any formula by %.0f%% on average, so the advice is weak. "
                    "Repeat them, on nodes that nothing else uses.",
                    model.misfit.smape);
    double base = jm_sweep_extent(advice->wall, advice->param).min;
    double work = base * predict(advice, &model, base).value;
    jm_json_put_number(advice->value, "base_ranks", base);
    jm_json_put_number(advice->value, "cores_per_rank", jm_rounded(advice->cores_per_rank));
    struct json_object *rows = jm_json_put_array(advice->value, "sizes");
    for (struct size *size = advice->sizes; size < advice->sizes + advice->count; size++) {
        size->seconds = predict(advice, &model, size->ranks);
        size->efficiency = work / (size->ranks * size->seconds.value);
        size->core_hours = size->ranks * advice->cores_per_rank * size->seconds.value / 3600;
        put_size(advice, size, jm_json_put_object(rows, NULL));
    }
    jm_model_free(&model);
    int rc = put_column(advice, "energy_joules", rows);
    return rc < 0 ? rc : put_column(advice, "gpu_energy_joules", rows);
}

static const struct size *cheapest_in_time(const struct advice *advice, bool surely)
{
    const struct size *best = NULL;
    for (const struct size *size = advice->sizes; size < advice->sizes + advice->count; size++)
        if ((surely ? size->seconds.high : size->seconds.value) <= advice->deadline &&
            (!best || size->core_hours < best->core_hours * (1 - LEAST_GAIN)))
            best = size;
    return best;
}

static struct json_object *put_choice(struct advice *advice, const char *key,
                                      const struct size *size)
{
    if (!size)
        return NULL;
    struct json_object *row =
        jm_json_at(jm_json_get(advice->value, "sizes"), (size_t)(size - advice->sizes));
    struct json_object *choice = jm_json_put_object(advice->value, key);
    for (jm_json_member member = jm_json_first(row); member; member = member->next)
        jm_json_put(choice, jm_json_key(member), json_object_get(jm_json_value(member)));
    return choice;
}

static void put_choices(struct advice *advice)
{
    const struct size *fastest = advice->sizes, *efficient = NULL;
    for (const struct size *size = advice->sizes; size < advice->sizes + advice->count; size++) {
        if (size->seconds.value < fastest->seconds.value * (1 - LEAST_GAIN))
            fastest = size;
        if (size->efficiency >= advice->least_efficiency)
            efficient = size;
    }
    put_choice(advice, "fastest", fastest);
    jm_json_put_number(advice->value, "least_efficiency", advice->least_efficiency);
    put_choice(advice, "largest_efficient", efficient);
    jm_json_put_number(advice->value, "deadline_seconds", advice->deadline);
    const struct size *sure = cheapest_in_time(advice, true);
    struct json_object *cheapest =
        put_choice(advice, "cheapest_in_time", sure ? sure : cheapest_in_time(advice, false));
    if (cheapest)
        jm_json_put(cheapest, "at_risk", json_object_new_boolean(!sure));
}

/* The call that adds the most core-seconds between the smallest size and the largest: time that a
 * perfect scaling would not spend. */
static int put_bottleneck(struct advice *advice)
{
    const struct size *last = &advice->sizes[advice->count - 1];
    double most = 0, base = jm_sweep_extent(advice->wall, advice->param).min;
    for (size_t i = 0; i < advice->study.sweep_count; i++) {
        const struct jm_sweep *sweep = advice->study.sweeps[i];
        if (!jm_starts_with(sweep->callpath, FUNCTION_PREFIX) ||
            strcmp(sweep->metric, "mpi_seconds") != 0 || sweep->count < 2)
            continue;
        struct jm_model model;
        if (jm_model_fit(sweep, advice->study.param_count, JM_MODE_DEFAULT, &model) < 0)
            return -ENOMEM;
        double first = jm_sweep_extent(sweep, advice->param).min > base
                           ? 0
                           : predict(advice, &model, base).value;
        double seconds = predict(advice, &model, last->ranks).value;
        seconds = fmin(seconds, last->seconds.value);
        if (seconds * last->ranks - first * base > most) {
            most = seconds * last->ranks - first * base;
            struct json_object *call = jm_json_put_object(advice->value, "bottleneck");
            struct jm_buffer formula = {0};
            jm_add_formula(&formula, &model.formula, advice->study.params, JM_NOTATION_SHORT);
            jm_json_put_text(call, "function", sweep->callpath + strlen(FUNCTION_PREFIX));
            jm_json_put_text(call, "formula", jm_buffer_text(&formula));
            jm_json_put_number(call, "ranks", last->ranks);
            jm_json_put_number(call, "seconds", jm_rounded(seconds));
            jm_json_put_number(call, "share", jm_rounded(seconds / last->seconds.value));
            jm_buffer_free(&formula);
        }
        jm_model_free(&model);
    }
    return 0;
}

static int ask_for_sizes(struct advice *advice, struct json_object *runs)
{
    struct json_object *params = jm_json_get(jm_json_at(runs, 0), "params");
    struct jm_repeats run = {.at = {jm_number_in(jm_json_text(params, JM_RANKS))}};
    struct jm_sweep alone = {.samples = &run, .count = 1};
    struct jm_study ranks = {.params = {JM_RANKS}, .param_count = 1};
    struct jm_error why;
    jm_error_set(&why, "every run has %g ranks, so nothing is known of other sizes", run.at[0]);
    jm_json_put_text(advice->value, "why", why.message);
    jm_json_put_array(advice->value, "sizes");
    jm_put_next_runs(advice->value, &ranks, &alone);
    return 0;
}

static int advise(struct advice *advice, struct json_object *runs, struct json_object *options,
                  struct jm_error *err)
{
    int param = jm_ranks_param(&advice->study);
    advice->wall = jm_study_find(&advice->study, JM_JOB_CALLPATH, "wall_seconds");
    if (param < 0 || !advice->wall || jm_sweep_extent(advice->wall, (size_t)param).distinct < 2)
        return ask_for_sizes(advice, runs);
    advice->param = (size_t)param;
    const char *at = jm_json_text_or(options, "at", "");
    if (jm_point_parse(&at, &advice->study, jm_json_get(advice->value, "fixed"), advice->at, err) <
        0)
        return -EINVAL;
    if (!isnan(advice->at[param]))
        return jm_fail(err, -EINVAL, "at: give the counts of ranks as sizes");
    if (jm_point_complete(&advice->study, advice->wall, advice->at, err) < 0 ||
        choose_sizes(advice, jm_json_text(options, "sizes"), err) < 0)
        return -EINVAL;
    jm_put_point(advice->value, "at", &advice->study, point_at(advice, NAN));
    advice->cores_per_rank = cores_per_rank(runs, advice->study.params[param]);
    int rc = put_sizes(advice);
    if (rc == 0) {
        put_choices(advice);
        rc = put_bottleneck(advice);
    }
    jm_note_ties(advice->value, &advice->study, advice->wall);
    jm_put_next_runs(advice->value, &advice->study, advice->wall);
    return rc < 0 || jm_json_status() < 0 ? jm_fail(err, -ENOMEM, "no memory") : 0;
}

int jm_advice_of_runs(struct json_object *runs, struct json_object *options,
                      struct json_object **out, struct jm_error *err)
{
    struct advice advice = {.value = *out = json_object_new_object()};
    struct json_object *chosen = json_object_new_array();
    jm_json_put_text(*out, "command", jm_json_text(options, "command"));
    int rc = read_goals(&advice, options, err);
    if (rc == 0)
        rc = jm_runs_choose(runs, options, chosen, *out, err);
    if (rc == 0)
        rc = jm_chosen_study(chosen, options, "all", &advice.study, *out, err);
    if (rc == 0)
        rc = advise(&advice, chosen, options, err);
    jm_study_free(&advice.study);
    json_object_put(chosen);
    return rc;
}
