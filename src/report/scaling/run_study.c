/* From chosen runs to a study: which parameters vary, and what was measured. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/command_line.h"
#include "report/scaling/runs.h"

#define WALL "wall_seconds"

static bool are_equal(const char *a, const char *b)
{
    return a && b && (strcmp(a, b) == 0 || jm_number_in(a) == jm_number_in(b));
}

/* The first run in which `name` differs from that of the first run, or NULL. */
static struct json_object *first_change(struct json_object *runs, const char *name)
{
    const char *first = jm_run_param(jm_json_at(runs, 0), name);
    for (size_t i = 1; i < jm_json_length(runs); i++)
        if (!are_equal(first, jm_run_param(jm_json_at(runs, i), name)))
            return jm_json_at(runs, i);
    return NULL;
}

static bool repeats_ranks(struct json_object *runs, const char *name)
{
    for (size_t i = 0; i < jm_json_length(runs); i++)
        if (!are_equal(jm_run_param(jm_json_at(runs, i), name),
                       jm_run_param(jm_json_at(runs, i), JM_RANKS)))
            return false;
    return strcmp(name, JM_RANKS) != 0;
}

static int check_numbers(struct json_object *runs, const char *name, struct jm_error *err)
{
    for (size_t i = 0; i < jm_json_length(runs); i++) {
        const char *value = jm_run_param(jm_json_at(runs, i), name);
        if (isnan(jm_number_in(value)))
            return jm_fail(
                err, -EINVAL,
                "the runs differ in %.60s, and job %.100s has '%.60s', which is no number. "
                "Pick runs with --where %.60s=%.60s, or parameters with --params",
                name, jm_run_text(jm_json_at(runs, i), "id"), value, name, value);
    }
    return 0;
}

static int check_listed(struct json_object *params, const char *list, struct jm_error *err)
{
    for (const char *at = list; *(at += strspn(at, ", ")); at += strcspn(at, ",")) {
        char name[JM_STUDY_NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ","), at);
        if (!jm_json_get(params, name))
            return jm_fail(err, -EINVAL, "params: most runs have no parameter %.60s", name);
    }
    return 0;
}

static int find_params(struct json_object *runs, struct json_object *options,
                       struct jm_study *study, struct json_object *about, struct jm_error *err)
{
    struct json_object *params = jm_json_get(jm_json_at(runs, 0), "params");
    struct json_object *fixed = jm_json_put_object(about, "fixed");
    int rc = check_listed(params, jm_json_text_or(options, "params", ""), err);
    for (jm_json_member param = jm_json_first(params); param && rc == 0; param = param->next) {
        const char *name = jm_json_key(param);
        if (!jm_param_is_wanted(options, name))
            continue;
        if (!first_change(runs, name))
            jm_json_put_text(fixed, name, jm_json_text(params, name));
        else if (repeats_ranks(runs, name) && jm_study_param(study, JM_RANKS) == 0)
            continue;
        else if ((rc = check_numbers(runs, name, err)) == 0)
            rc = jm_study_add_param(study, name, err);
    }
    if (rc == 0 && study->param_count == 0 && (rc = check_numbers(runs, JM_RANKS, err)) == 0) {
        rc = jm_study_add_param(study, JM_RANKS, err);
        if (fixed)
            json_object_object_del(fixed, JM_RANKS);
    }
    jm_json_drop_if_empty(about, "fixed");
    return rc;
}

struct intake {
    struct jm_study *study;
    const char *wanted;
    double at[JM_STUDY_MAX_PARAMS];
    int code;
    struct jm_error *err;
};

static void offer(struct intake *intake, const char *callpath, const char *metric, double value)
{
    size_t length = strlen(intake->wanted);
    bool is_named = strncmp(metric, intake->wanted, length) == 0 && strchr("{", metric[length]);
    if (intake->code < 0 || !isfinite(value) || !(is_named || strcmp(intake->wanted, "all") == 0))
        return;
    struct jm_observation seen = {callpath, metric, .value = value};
    memcpy(seen.at, intake->at, sizeof seen.at);
    intake->code = jm_study_add(intake->study, &seen, intake->err);
}

static void offer_members(struct intake *intake, const char *callpath, struct json_object *object,
                          const char *prefix, const char *suffix)
{
    for (jm_json_member member = jm_json_first(object); member; member = member->next) {
        char metric[JM_STUDY_NAME_SIZE];
        struct json_object *value = jm_json_value(member);
        snprintf(metric, sizeof metric, "%s%s%s", prefix, jm_json_key(member), suffix);
        offer(intake, callpath, metric, jm_json_number(value, jm_json_first(value) ? "avg" : NULL));
    }
}

static void offer_run(struct intake *intake, struct json_object *run)
{
    struct json_object *resources = jm_json_get(run, "resources");
    for (size_t i = 0; i < intake->study->param_count; i++)
        intake->at[i] = jm_number_in(jm_run_param(run, intake->study->params[i]));
    if (!jm_json_get(resources, WALL))
        offer(intake, JM_JOB_CALLPATH, WALL, jm_json_number(jm_json_get(run, "job"), WALL));
    offer_members(intake, JM_JOB_CALLPATH, resources, "", "");
    offer_members(intake, JM_JOB_CALLPATH, jm_json_get(run, "time"), "", "_seconds");
    for (jm_json_member call = jm_json_first(jm_json_get(jm_json_get(run, "mpi"), "functions"));
         call; call = call->next) {
        char callpath[JM_STUDY_NAME_SIZE];
        snprintf(callpath, sizeof callpath, JM_JOB_CALLPATH "->%s", jm_json_key(call));
        offer_members(intake, callpath, jm_json_value(call), "mpi_", "");
    }
    offer_members(intake, JM_JOB_CALLPATH, jm_json_get(run, "counters"), "", "");
    offer_members(intake, JM_JOB_CALLPATH, jm_json_get(run, "gauges"), "", "");
}

/* Two commands at one point are averaged as repeats, which is wrong if they did different work. */
static void note_mixed_commands(struct json_object *runs, const struct jm_study *study,
                                struct json_object *about)
{
    for (size_t i = 1; i < jm_json_length(runs); i++) {
        for (size_t j = 0; j < i; j++) {
            struct json_object *a = jm_json_at(runs, i), *b = jm_json_at(runs, j);
            size_t same = 0;
            while (same < study->param_count && are_equal(jm_run_param(a, study->params[same]),
                                                          jm_run_param(b, study->params[same])))
                same++;
            if (same < study->param_count)
                continue;
            if (strcmp(jm_program_of(jm_run_text(a, "command")),
                       jm_program_of(jm_run_text(b, "command"))) == 0)
                break;
            jm_put_note(about,
                        "Jobs %.100s and %.100s count as repeats, but their commands differ. If "
                        "their work does too, record how with run --param.",
                        jm_run_text(a, "id"), jm_run_text(b, "id"));
            return;
        }
    }
}

int jm_chosen_study(struct json_object *chosen, struct json_object *options, const char *metric,
                    struct jm_study *study, struct json_object *about, struct jm_error *err)
{
    static const char *const names_for_wall[] = {"time", "wall", "walltime", "runtime"};
    struct intake intake = {study, metric, .err = err};
    jm_json_put_number(about, "runs", (double)jm_json_length(chosen));
    intake.code = find_params(chosen, options, study, about, err);
    for (size_t i = jm_json_length(chosen); i-- > 0;)
        offer_run(&intake, jm_json_at(chosen, i));
    if (intake.code == 0 && study->sweep_count > 0)
        note_mixed_commands(chosen, study, about);
    if (intake.code < 0 || study->sweep_count > 0)
        return intake.code;
    for (size_t i = 0; i < JM_COUNT(names_for_wall); i++) {
        if (strcmp(metric, names_for_wall[i]) == 0) {
            jm_study_free(study);
            return jm_chosen_study(chosen, options, WALL, study, about, err);
        }
    }
    return jm_fail(err, -ENODATA,
                   "no run has the metric %.100s. Give wall_seconds, cpu_seconds, mpi_seconds, "
                   "peak_rss_bytes, a series of yours, or all",
                   metric);
}

int jm_runs_study(struct json_object *runs, struct json_object *options, struct jm_study *study,
                  struct json_object *about, struct jm_error *err)
{
    struct json_object *chosen = json_object_new_array();
    int rc = jm_runs_choose(runs, options, chosen, about, err);
    if (rc == 0)
        rc = jm_chosen_study(chosen, options, jm_json_text_or(options, "metric", WALL), study,
                             about, err);
    json_object_put(chosen);
    return rc;
}
