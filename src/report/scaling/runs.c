#include "report/scaling/runs.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "formats/command_line.h"
#include "report/words.h"

void jm_runs_add(struct json_object *runs, struct json_object *report)
{
    static const char *const kept[] = {"job", "allotted", "resources", "time",
                                       "mpi", "counters", "gauges"};
    struct json_object *run = jm_json_put_object(runs, NULL);
    for (size_t i = 0; i < JM_COUNT(kept); i++)
        if (jm_json_get(report, kept[i]))
            jm_json_put(run, kept[i], json_object_get(jm_json_get(report, kept[i])));
    char size[JM_NUMBER_SIZE];
    jm_format_number(size, fmax(jm_json_number(jm_json_get(report, "job"), "size"), 1));
    /* First, so that it is the first parameter. A user's own of this name replaces it. */
    struct json_object *params = jm_json_put_object(run, "params");
    jm_json_put_text(params, JM_RANKS, size);
    for (jm_json_member param = jm_json_first(jm_json_get(report, "params")); param;
         param = param->next)
        jm_json_put_text(params, jm_json_key(param), jm_json_text(jm_json_value(param), NULL));
}

bool jm_param_is_wanted(struct json_object *options, const char *name)
{
    const char *list = jm_json_text(options, "params");
    size_t length = strlen(name);
    for (const char *at = list; at && *(at += strspn(at, ", ")); at += strcspn(at, ","))
        if (strcspn(at, ",") == length && strncmp(at, name, length) == 0)
            return true;
    return !list;
}

/* 1, 0 or -EINVAL. */
static int matches(struct json_object *run, const char *where, struct jm_error *err)
{
    struct jm_assignment wanted;
    for (int rc; *(where += strspn(where, ";"));) {
        if ((rc = jm_next_assignment(&where, &wanted, err)) < 0)
            return rc;
        const char *value = jm_run_param(run, wanted.name);
        if (!value ||
            (strcmp(value, wanted.value) != 0 && jm_number_in(value) != jm_number_in(wanted.value)))
            return 0;
    }
    return 1;
}

/* A parameter of `a` that `b` lacks, or NULL. */
static const char *extra_param(struct json_object *a, struct json_object *b,
                               struct json_object *options)
{
    for (jm_json_member param = jm_json_first(jm_json_get(a, "params")); param; param = param->next)
        if (jm_param_is_wanted(options, jm_json_key(param)) && !jm_run_param(b, jm_json_key(param)))
            return jm_json_key(param);
    return NULL;
}

static bool have_same_params(struct json_object *a, struct json_object *b,
                             struct json_object *options)
{
    return !extra_param(a, b, options) && !extra_param(b, a, options);
}

/* The first run whose set of parameters is the commonest. */
static struct json_object *typical_run(struct json_object *runs, struct json_object *options)
{
    size_t count = jm_json_length(runs), most = 0;
    struct json_object *typical = NULL;
    for (size_t i = 0; i < count && most < count - i; i++) {
        size_t alike = 0;
        for (size_t j = i; j < count; j++)
            alike += have_same_params(jm_json_at(runs, i), jm_json_at(runs, j), options);
        if (alike > most) {
            most = alike;
            typical = jm_json_at(runs, i);
        }
    }
    return typical;
}

static void choose_alike(struct json_object *runs, struct json_object *options,
                         struct json_object *chosen, struct json_object *about)
{
    struct json_object *typical = typical_run(runs, options), *odd = NULL;
    for (size_t i = 0; i < jm_json_length(runs); i++) {
        struct json_object *run = jm_json_at(runs, i);
        if (have_same_params(run, typical, options))
            jm_json_put(chosen, NULL, json_object_get(run));
        else if (!odd)
            odd = run;
    }
    if (!odd)
        return;
    const char *extra = extra_param(odd, typical, options);
    size_t count = jm_json_length(runs) - jm_json_length(chosen);
    jm_put_note(about, "Left out %zu run%s with other parameters: job %.100s %s --param %.60s.",
                count, jm_plural((double)count), jm_run_text(odd, "id"), extra ? "has" : "lacks",
                extra ? extra : extra_param(typical, odd, options));
}

/* With the option `job`, other arguments than its own must be explained by other parameters. */
static bool is_another_problem(struct json_object *run, struct json_object *pattern)
{
    if (!pattern || strcmp(jm_program_of(jm_run_text(run, "command")),
                           jm_program_of(jm_run_text(pattern, "command"))) == 0)
        return false;
    for (jm_json_member param = jm_json_first(jm_json_get(run, "params")); param;
         param = param->next)
        if (strcmp(jm_json_key(param), JM_RANKS) != 0 &&
            !json_object_equal(jm_json_value(param),
                               jm_json_get(jm_json_get(pattern, "params"), jm_json_key(param))))
            return false;
    return true;
}

static struct json_object *find_run(struct json_object *runs, const char *id)
{
    for (size_t i = 0; id && i < jm_json_length(runs); i++)
        if (strcmp(jm_run_text(jm_json_at(runs, i), "id"), id) == 0)
            return jm_json_at(runs, i);
    return NULL;
}

static bool is_whole(struct json_object *job)
{
    return jm_says(job, "state", "completed") && jm_json_number(job, "attempts") == 1 &&
           !jm_json_get(job, "missing_hosts");
}

int jm_runs_choose(struct json_object *runs, struct json_object *options,
                   struct json_object *chosen, struct json_object *about, struct jm_error *err)
{
    struct json_object *whole = json_object_new_array();
    const char *where = jm_json_text_or(options, "where", ""), *broken = NULL;
    struct json_object *pattern = find_run(runs, jm_json_text(options, "job"));
    size_t broken_count = 0;
    int rc = 0;
    for (size_t i = 0; i < jm_json_length(runs) && rc >= 0; i++) {
        struct json_object *run = jm_json_at(runs, i);
        if ((rc = matches(run, where, err)) <= 0 || is_another_problem(run, pattern))
            continue;
        if (is_whole(jm_json_get(run, "job")))
            jm_json_put(whole, NULL, json_object_get(run));
        else if (broken_count++ == 0)
            broken = jm_run_text(run, "id");
    }
    if (jm_json_length(runs) >= JM_MAX_RUNS)
        jm_put_note(about, "Only the newest %d jobs were read.", JM_MAX_RUNS);
    if (broken)
        jm_put_note(about, "Left out %zu run%s that did not complete in one attempt: job %.100s%s.",
                    broken_count, jm_plural((double)broken_count), broken,
                    broken_count > 1 ? " and others" : "");
    choose_alike(whole, options, chosen, about);
    json_object_put(whole);
    if (rc < 0 || jm_json_length(chosen) > 0)
        return rc < 0 ? rc : 0;
    const char *command = jm_json_text_or(options, "command", "");
    if (jm_json_length(runs) == 0)
        return jm_fail(
            err, -ENODATA,
            "no job has \"%.200s\" in its command. Run it at 1, 2, 4, 8 and 16 ranks, or "
            "with five values of a --param, under: jobmeter run -- COMMAND",
            command);
    return jm_fail(err, -ENODATA, "no job with \"%.200s\" in its command %s%.100s", command,
                   broken ? "completed in one attempt" : "has ", broken ? "" : where);
}
