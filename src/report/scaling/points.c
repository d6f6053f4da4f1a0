#include "report/scaling/points.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/typed_number.h"
#include "report/layout.h"

static const char *const names_for_ranks[] = {JM_RANKS, "p", "np", "procs", "nprocs", "size"};

static bool copy_trimmed(char *to, size_t size, const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    return start < end && snprintf(to, size, "%.*s", (int)(end - start), start) < (int)size;
}

int jm_next_assignment(const char **text, struct jm_assignment *out, struct jm_error *err)
{
    const char *at = *text, *end = at + strcspn(at, ",;"), *equals = at + strcspn(at, "=,;");
    if (!*at || *at == ';')
        return 0;
    if (equals == end || !copy_trimmed(out->name, sizeof out->name, at, equals) ||
        !copy_trimmed(out->value, sizeof out->value, equals + 1, end))
        return jm_fail(err, -EINVAL, "'%.*s' is not like NAME=VALUE",
                       end - at < 60 ? (int)(end - at) : 60, at);
    *text = end + (*end == ',');
    return 1;
}

double jm_number_in(const char *text)
{
    struct jm_typed_number number;
    return text && jm_typed_number(text, &number) && isfinite(number.value) ? number.value : NAN;
}

int jm_ranks_param(const struct jm_study *study)
{
    int index = -1;
    /* A parameter called size is more often the problem's. */
    for (size_t i = 0; i + 1 < JM_COUNT(names_for_ranks) && index < 0; i++)
        index = jm_study_param(study, names_for_ranks[i]);
    return index;
}

static bool means_ranks(const char *name)
{
    for (size_t i = 0; i < JM_COUNT(names_for_ranks); i++)
        if (strcmp(name, names_for_ranks[i]) == 0)
            return true;
    return false;
}

static int assign(struct jm_assignment given, const struct jm_study *study,
                  struct json_object *fixed, double *at, struct jm_error *err)
{
    int index = jm_study_param(study, given.name);
    const char *same = jm_json_text(fixed, given.name);
    double value = jm_number_in(given.value);
    if (index < 0 && !same && means_ranks(given.name)) {
        index = jm_ranks_param(study);
        same = jm_json_text(fixed, JM_RANKS);
    }
    for (size_t i = 0; i < study->param_count && index < 0 && !same; i++)
        index = strcasecmp(study->params[i], given.name) == 0 ? (int)i : -1;
    if (index >= 0 && isnan(value))
        return jm_fail(err, -EINVAL, "%s=%s is not a number", given.name, given.value);
    if (index >= 0)
        at[index] = value;
    if (index >= 0 || (same && (strcmp(same, given.value) == 0 || jm_number_in(same) == value)))
        return 0;
    if (same)
        return jm_fail(err, -EINVAL, "every run has %s=%.60s. Make runs with other values first",
                       given.name, same);
    struct jm_buffer names = {0};
    for (size_t i = 0; i < study->param_count; i++)
        jm_buffer_printf(&names, "%s%.60s", i ? ", " : "", study->params[i]);
    jm_error_set(err, "there is no parameter %.60s, only %s", given.name, jm_buffer_text(&names));
    jm_buffer_free(&names);
    return -EINVAL;
}

int jm_point_parse(const char **text, const struct jm_study *study, struct json_object *fixed,
                   double at[JM_STUDY_MAX_PARAMS], struct jm_error *err)
{
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS; i++)
        at[i] = i < study->param_count ? NAN : 0;
    struct jm_assignment given;
    int rc;
    while ((rc = jm_next_assignment(text, &given, err)) > 0)
        if (assign(given, study, fixed, at, err) < 0)
            return -EINVAL;
    *text += **text == ';';
    return rc;
}

static int order_of(double a, double b)
{
    return (a > b) - (a < b);
}

/* Whether two parameters only ever change together and in step, as in weak scaling. */
static bool are_tied(const struct jm_sweep *sweep, size_t one, size_t other)
{
    int direction = 0;
    for (const struct jm_repeats *a = sweep->samples; a < sweep->samples + sweep->count; a++) {
        for (const struct jm_repeats *b = sweep->samples; b < a; b++) {
            int first = order_of(a->at[one], b->at[one]);
            int second = order_of(a->at[other], b->at[other]);
            direction = direction ? direction : first * second;
            if (first * direction != second || (first && !second))
                return false;
        }
    }
    return direction != 0;
}

/* The value of `param` that goes with a given one to which it is tied, along a power law through
 * the runs at both ends; or NAN. */
static double follow_tie(const struct jm_sweep *sweep, size_t param, const double *given,
                         size_t param_count)
{
    for (size_t lead = 0; lead < param_count; lead++) {
        if (isnan(given[lead]) || !are_tied(sweep, lead, param))
            continue;
        const double *low = sweep->samples->at, *high = low;
        for (size_t i = 0; i < sweep->count; i++) {
            const double *at = sweep->samples[i].at;
            if (at[lead] == given[lead])
                return at[param];
            low = at[lead] < low[lead] ? at : low;
            high = at[lead] > high[lead] ? at : high;
        }
        double power = log(high[param] / low[param]) / log(high[lead] / low[lead]);
        double value = high[param] * pow(given[lead] / high[lead], power);
        return isfinite(value) && power != 0 ? jm_rounded(value) : NAN;
    }
    return NAN;
}

void jm_note_ties(struct json_object *value, const struct jm_study *study,
                  const struct jm_sweep *sweep)
{
    for (size_t i = 0; i < study->param_count; i++)
        for (size_t j = i + 1; j < study->param_count; j++)
            if (are_tied(sweep, i, j))
                jm_put_note(value,
                            "%.60s and %.60s only change together, so what either does alone is a "
                            "guess. Vary one and keep the other, or leave one out with --params.",
                            study->params[i], study->params[j]);
}

int jm_point_complete(const struct jm_study *study, const struct jm_sweep *sweep,
                      double at[JM_STUDY_MAX_PARAMS], struct jm_error *err)
{
    double given[JM_STUDY_MAX_PARAMS];
    memcpy(given, at, sizeof given);
    for (size_t i = 0; i < study->param_count; i++) {
        struct jm_extent extent = jm_sweep_extent(sweep, i);
        if (isnan(at[i]))
            at[i] = follow_tie(sweep, i, given, study->param_count);
        if (isnan(at[i]))
            at[i] = extent.max;
        if (at[i] <= 0 && extent.min > 0)
            return jm_fail(err, -EINVAL, "%.60s is %g; give more than 0", study->params[i], at[i]);
        if (extent.distinct == 1 && at[i] != extent.max)
            return jm_fail(err, -EINVAL, "every point has %.60s=%g. Measure other values first",
                           study->params[i], extent.max);
    }
    return 0;
}

void jm_put_point(struct json_object *parent, const char *key, const struct jm_study *study,
                  const double *at)
{
    struct json_object *point = jm_json_put_object(parent, key);
    for (size_t i = 0; i < study->param_count; i++)
        jm_json_put_number(point, study->params[i], at[i]);
}

double jm_rounded(double value)
{
    double places = 5 - floor(log10(fabs(value)));
    if (!(fabs(places) <= 22))
        return value;
    double scale = pow(10, fabs(places));
    return places >= 0 ? round(value * scale) / scale : round(value / scale) * scale;
}

void jm_put_next_runs(struct json_object *value, const struct jm_study *study,
                      const struct jm_sweep *sweep)
{
    struct jm_next_runs next;
    jm_next_runs(sweep, study->param_count, &next);
    struct json_object *list = next.count ? jm_json_put_array(value, "next_runs") : NULL;
    for (size_t i = 0; i < next.count; i++)
        jm_put_point(list, NULL, study, next.at[i]);
}

void jm_add_point(struct jm_buffer *out, struct json_object *point)
{
    for (jm_json_member member = jm_json_first(point); member; member = member->next) {
        struct json_object *value = jm_json_value(member);
        jm_buffer_printf(out, "%s=", jm_json_key(member));
        if (jm_json_text(value, NULL))
            jm_buffer_add(out, jm_json_text(value, NULL));
        else
            jm_buffer_printf(out, "%.10g", jm_json_number(value, NULL));
        jm_buffer_add(out, member->next ? "," : "");
    }
}

void jm_add_caveats(struct jm_buffer *out, struct json_object *value)
{
    struct json_object *next = jm_json_get(value, "next_runs"),
                       *notes = jm_json_get(value, "notes");
    struct jm_buffer text = {0};
    if (next) {
        for (size_t i = 0; i < jm_json_length(next); i++) {
            jm_buffer_add(&text, i ? " " : "");
            jm_add_point(&text, jm_json_at(next, i));
        }
        jm_buffer_printf(out, "%sA good model needs %d values of each parameter.\n",
                         out->size ? "\n" : "", JM_ADVISED_VALUES);
        jm_add_wrapped(out, "Run next: ", strlen("Run next: "), &text, 0);
    }
    for (size_t i = 0; i < jm_json_length(notes); i++) {
        jm_buffer_add(&text, jm_json_text_or(jm_json_at(notes, i), NULL, ""));
        jm_add_wrapped(out, "Note: ", strlen("Note: "), &text, 0);
    }
    jm_drop_scratch(out, &text);
}

void jm_put_note(struct json_object *value, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct json_object *notes = jm_json_get(value, "notes");
    jm_json_put_text(notes ? notes : jm_json_put_array(value, "notes"), NULL, text);
}
