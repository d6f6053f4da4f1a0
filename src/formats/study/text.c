/* Extra-P's text format: PARAMETER, POINTS, REGION, METRIC, and a DATA line for each point. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/study/readers.h"
#include "formats/typed_number.h"

#define SPACES " \t"

struct point {
    double at[JM_STUDY_MAX_PARAMS];
};

struct reader {
    struct jm_study *study;
    struct point *points;
    size_t point_count;
    const char *callpath, *metric;
    size_t line;
    size_t data_lines; /* Since the last REGION or METRIC. */
    size_t last_data_line;
    struct jm_error *err;
};

static int read_number(struct reader *reader, const char *word, double *out)
{
    struct jm_typed_number number;
    if (!jm_typed_number(word, &number))
        return jm_fail(reader->err, -EINVAL, "'%.40s' is not a number", word);
    *out = number.value;
    return 0;
}

static int read_parameters(struct reader *reader, char *words)
{
    if (reader->point_count > 0)
        return jm_fail(reader->err, -EINVAL, "PARAMETER must come before POINTS");
    int rc = 0;
    for (char *word; rc == 0 && (word = strtok_r(NULL, SPACES, &words));)
        rc = jm_study_add_param(reader->study, word, reader->err);
    return rc;
}

static int read_point(struct reader *reader, char *words)
{
    if (reader->point_count == JM_STUDY_MAX_POINTS)
        return jm_fail(reader->err, -EINVAL, "there are more points than the limit of %d",
                       JM_STUDY_MAX_POINTS);
    struct point *point = JM_ARRAY_PUSH(reader->points, reader->point_count);
    if (!point)
        return jm_fail(reader->err, -ENOMEM, "no memory");
    size_t count = 0, wanted = reader->study->param_count;
    for (char *word; (word = strtok_r(NULL, SPACES, &words)); count++)
        if (count < wanted && read_number(reader, word, &point->at[count]) < 0)
            return -EINVAL;
    if (count != wanted)
        return jm_fail(reader->err, -EINVAL,
                       "point %zu has %zu values, but PARAMETER names %zu. Write a point as (1 2)",
                       reader->point_count, count, wanted);
    return 0;
}

static int read_points(struct reader *reader, char *at)
{
    int rc = 0;
    while (rc == 0 && *(at += strspn(at, SPACES))) {
        bool bracketed = *at == '(';
        char *point = at + bracketed;
        at = point + strcspn(point, bracketed ? ")" : SPACES);
        if (bracketed && !*at)
            return jm_fail(reader->err, -EINVAL, "a bracket is never closed");
        if (*at)
            *at++ = '\0';
        rc = read_point(reader, point);
    }
    return rc;
}

static int read_data(struct reader *reader, char *words)
{
    if (reader->data_lines == reader->point_count)
        return jm_fail(reader->err, -EINVAL, "there are more DATA lines than the %zu POINTS",
                       reader->point_count);
    if (!*words)
        return jm_fail(reader->err, -EINVAL, "DATA has no value");
    struct jm_observation seen = {reader->callpath, reader->metric, .line = reader->line};
    memcpy(seen.at, reader->points[reader->data_lines++].at, sizeof seen.at);
    reader->last_data_line = reader->line;
    int rc = 0;
    for (char *word; rc == 0 && (word = strtok_r(NULL, SPACES, &words));)
        if ((rc = read_number(reader, word, &seen.value)) == 0)
            rc = jm_study_add(reader->study, &seen, reader->err);
    return rc;
}

/* With a line missing, the others would belong to the wrong points. */
static int end_block(struct reader *reader)
{
    size_t found = reader->data_lines;
    reader->data_lines = 0;
    if (found == 0 || found == reader->point_count)
        return 0;
    reader->line = reader->last_data_line;
    return jm_fail(reader->err, -EINVAL, "%.100s, %.60s ends after %zu DATA lines of %zu POINTS",
                   reader->callpath, reader->metric, found, reader->point_count);
}

static int read_line(struct reader *reader, char *rest)
{
    for (char *end = strchr(rest, '\0'); end > rest && strchr(SPACES, end[-1]);)
        *--end = '\0';
    char *field = strtok_r(NULL, SPACES, &rest);
    if (!field || *field == '#')
        return 0;
    rest += strspn(rest, SPACES);
    if (strcasecmp(field, "DATA") == 0)
        return read_data(reader, rest);
    if (strcasecmp(field, "PARAMETER") == 0)
        return read_parameters(reader, rest);
    if (strcasecmp(field, "POINTS") == 0)
        return read_points(reader, rest);
    bool is_region = strcasecmp(field, "REGION") == 0;
    if (!is_region && strcasecmp(field, "METRIC") != 0)
        return jm_fail(reader->err, -EINVAL,
                       "'%.40s' is not PARAMETER, POINTS, REGION, METRIC or DATA", field);
    int rc = end_block(reader);
    *(is_region ? &reader->callpath : &reader->metric) = rest;
    return rc;
}

bool jm_study_is_text(const char *text)
{
    for (const char *at = text; *(at += strspn(at, SPACES "\n")); at = strchrnul(at, '\n'))
        if ((jm_starts_with(at, "PARAMETER") || jm_starts_with(at, "POINTS")) &&
            strchr(SPACES, at[strspn(at, "AEIMNOPRST")]))
            return true;
    return false;
}

int jm_study_read_text(const char *text, struct jm_study *study, struct jm_error *err)
{
    char *copy = strdup(text), *rest = copy;
    if (!copy)
        return jm_fail(err, -ENOMEM, "no memory");
    struct reader reader = {study, .callpath = "", .metric = "", .err = err};
    int rc = 0;
    for (char *line; rc == 0 && (line = strsep(&rest, "\n"));) {
        reader.line++;
        rc = read_line(&reader, line);
    }
    if (rc == 0)
        rc = end_block(&reader);
    free(reader.points);
    free(copy);
    return jm_study_failed_at(reader.line, rc, err);
}
