#include "metrics/study.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* So that squares and products of the numbers stay finite. */
#define MAX_MAGNITUDE 1e100

void jm_study_free(struct jm_study *study)
{
    for (size_t i = 0; i < study->param_count; i++)
        free(study->params[i]);
    for (size_t i = 0; i < study->sweep_count; i++) {
        free(study->sweeps[i]->samples);
        free(study->sweeps[i]);
    }
    free(study->sweeps);
    jm_map_free(&study->index);
    *study = (struct jm_study){0};
}

int jm_study_param(const struct jm_study *study, const char *name)
{
    for (size_t i = 0; i < study->param_count; i++)
        if (strcmp(study->params[i], name) == 0)
            return (int)i;
    return -1;
}

int jm_study_add_param(struct jm_study *study, const char *name, struct jm_error *err)
{
    if (!*name)
        return jm_fail(err, -EINVAL, "a parameter has no name");
    if (jm_study_param(study, name) >= 0)
        return jm_fail(err, -EINVAL, "the parameter %.60s is named twice", name);
    if (study->param_count == JM_STUDY_MAX_PARAMS)
        return jm_fail(err, -EINVAL, "%.60s is one parameter more than the limit of %d", name,
                       JM_STUDY_MAX_PARAMS);
    if (!(study->params[study->param_count] = strdup(name)))
        return jm_fail(err, -ENOMEM, "no memory");
    study->param_count++;
    return 0;
}

/* Both names with their NULs, as they lie in a sweep. Returns the size, or 0 if one is too long. */
static size_t make_key(char key[2 * JM_STUDY_NAME_SIZE], const char *callpath, const char *metric)
{
    if (strlen(callpath) >= JM_STUDY_NAME_SIZE || strlen(metric) >= JM_STUDY_NAME_SIZE)
        return 0;
    return (size_t)(stpcpy(stpcpy(key, callpath) + 1, metric) + 1 - key);
}

struct jm_sweep *jm_study_find(const struct jm_study *study, const char *callpath,
                               const char *metric)
{
    char key[2 * JM_STUDY_NAME_SIZE];
    size_t size = make_key(key, callpath, metric);
    return size ? jm_map_get(&study->index, key, size) : NULL;
}

static int add_sweep(struct jm_study *study, const struct jm_observation *observation,
                     struct jm_sweep **out, struct jm_error *err)
{
    char key[2 * JM_STUDY_NAME_SIZE];
    size_t size = make_key(key, observation->callpath, observation->metric);
    if (size == 0)
        return jm_fail(err, -EINVAL, "a name is longer than the limit of %d bytes",
                       JM_STUDY_NAME_SIZE - 1);
    if (study->sweep_count == JM_STUDY_MAX_SWEEPS)
        return jm_fail(err, -EINVAL, "there are more series than the limit of %d",
                       JM_STUDY_MAX_SWEEPS);
    struct jm_sweep *sweep = calloc(1, sizeof *sweep + size);
    struct jm_sweep **slot = sweep ? JM_ARRAY_PUSH(study->sweeps, study->sweep_count) : NULL;
    if (!slot) {
        free(sweep);
        return jm_fail(err, -ENOMEM, "no memory");
    }
    *out = *slot = sweep;
    memcpy(sweep->callpath, key, size);
    sweep->metric = sweep->callpath + strlen(key) + 1;
    sweep->line = observation->line;
    if (jm_map_put(&study->index, sweep->callpath, size, sweep) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return 0;
}

struct jm_repeats *jm_sweep_at(const struct jm_sweep *sweep, const double at[JM_STUDY_MAX_PARAMS])
{
    /* From the end, since repeats mostly follow each other. */
    for (size_t i = sweep->count; i-- > 0;) {
        size_t same = 0;
        while (same < JM_STUDY_MAX_PARAMS && sweep->samples[i].at[same] == at[same])
            same++;
        if (same == JM_STUDY_MAX_PARAMS)
            return &sweep->samples[i];
    }
    return NULL;
}

static bool is_usable(double number)
{
    return fabs(number) <= MAX_MAGNITUDE;
}

int jm_study_add(struct jm_study *study, const struct jm_observation *observation,
                 struct jm_error *err)
{
    double value = observation->value;
    for (size_t i = 0; i <= study->param_count; i++) {
        double number = i < study->param_count ? observation->at[i] : value;
        const char *name = i < study->param_count ? study->params[i] : "the value";
        if (isnan(number))
            return jm_fail(err, -EINVAL, "%.60s is NaN, not a number", name);
        if (!is_usable(number))
            return jm_fail(err, -EINVAL, "%.60s is %g, past the limit of %g", name, number,
                           MAX_MAGNITUDE);
    }
    struct jm_sweep *sweep = jm_study_find(study, observation->callpath, observation->metric);
    int rc = sweep ? 0 : add_sweep(study, observation, &sweep, err);
    if (rc < 0)
        return rc;
    struct jm_repeats *sample = jm_sweep_at(sweep, observation->at);
    if (!sample && sweep->count == JM_STUDY_MAX_POINTS)
        return jm_fail(err, -EINVAL, "a series has more points than the limit of %d",
                       JM_STUDY_MAX_POINTS);
    if (!sample) {
        if (!(sample = JM_ARRAY_PUSH(sweep->samples, sweep->count)))
            return jm_fail(err, -ENOMEM, "no memory");
        memcpy(sample->at, observation->at, sizeof sample->at);
        sample->min = sample->max = value;
    }
    double before = sample->count ? value - jm_repeats_mean(sample) : 0;
    sample->count++;
    sample->sum += value;
    sample->squares += before * (value - jm_repeats_mean(sample));
    sample->min = fmin(sample->min, value);
    sample->max = fmax(sample->max, value);
    return 0;
}

struct jm_extent jm_sweep_extent(const struct jm_sweep *sweep, size_t param)
{
    struct jm_extent extent = {INFINITY, -INFINITY, 0};
    for (size_t i = 0; i < sweep->count; i++) {
        double x = sweep->samples[i].at[param];
        size_t first = 0;
        while (sweep->samples[first].at[param] != x)
            first++;
        extent = (struct jm_extent){fmin(extent.min, x), fmax(extent.max, x),
                                    extent.distinct + (first == i)};
    }
    return extent;
}
