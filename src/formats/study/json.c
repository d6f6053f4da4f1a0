/* Extra-P's JSON Lines, its JSON, and its older JSON of tables that are linked by id. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/json_scan.h"
#include "formats/study/readers.h"

struct reader {
    struct jm_study *study;
    const char *text;
    const char *place; /* What is being read, for an error. */
    const char *counted;
    size_t line; /* Of `counted`. */
    struct jm_observation seen;
    char callpath[JM_STUDY_NAME_SIZE + 4], metric[JM_STUDY_NAME_SIZE + 4];
    struct jm_error *err;
};

/* A walk over an object's members or an array's items. */
struct walk {
    struct jm_json_scan scan;
    struct jm_scanned key, value;
};

static struct walk enter(const struct jm_scanned *value)
{
    bool nests = value->type == JM_SCANNED_OBJECT || value->type == JM_SCANNED_ARRAY;
    return (struct walk){.scan = nests ? jm_json_scan_open(value->text, value->size)
                                       : jm_json_scan_open("[]", 2)};
}

static bool step(struct walk *walk)
{
    return jm_json_scan_next(&walk->scan, &walk->key, &walk->value);
}

/* Its `text` is NULL if there is none. */
static struct jm_scanned member(const struct jm_scanned *object, const char *name)
{
    for (struct walk walk = enter(object); step(&walk);)
        if (jm_scanned_is(&walk.key, name))
            return walk.value;
    return (struct jm_scanned){0};
}

static size_t line_of_place(struct reader *reader)
{
    if (reader->place < reader->counted) {
        reader->counted = reader->text;
        reader->line = 1;
    }
    for (const char *next;
         (next = memchr(reader->counted, '\n', (size_t)(reader->place - reader->counted)));
         reader->counted = next + 1)
        reader->line++;
    reader->counted = reader->place;
    return reader->line;
}

static int read_number(struct reader *reader, const struct jm_scanned *value, const char *name,
                       double *out)
{
    if (!value->text)
        return jm_fail(reader->err, -EINVAL, "\"%.60s\" is missing", name);
    *out = jm_scanned_number(value);
    if (isfinite(*out))
        return 0;
    reader->place = value->text;
    return jm_fail(reader->err, -EINVAL, "\"%.60s\" has %.*s, which is not a finite number", name,
                   value->size < 40 ? (int)value->size : 40, value->text);
}

static int add_value(struct reader *reader, const struct jm_scanned *value, const char *name)
{
    int rc = read_number(reader, value, name, &reader->seen.value);
    reader->seen.line = line_of_place(reader);
    return rc < 0 ? rc : jm_study_add(reader->study, &reader->seen, reader->err);
}

static int add_values(struct reader *reader, const struct jm_scanned *values, const char *name)
{
    if (values->type != JM_SCANNED_ARRAY)
        return add_value(reader, values, name);
    int rc = 0, count = 0;
    for (struct walk walk = enter(values); rc == 0 && step(&walk); count++)
        rc = add_value(reader, &walk.value, name);
    return count > 0 ? rc : jm_fail(reader->err, -EINVAL, "\"%s\" is empty", name);
}

static int add_param(struct reader *reader, const struct jm_scanned *name)
{
    char text[JM_STUDY_NAME_SIZE] = "";
    if (name->type == JM_SCANNED_STRING)
        jm_scanned_copy(name, text, sizeof text);
    return jm_study_add_param(reader->study, text, reader->err);
}

static int read_params(struct reader *reader, const struct jm_scanned *params)
{
    struct jm_study *study = reader->study;
    if (params->type != JM_SCANNED_OBJECT)
        return jm_fail(reader->err, -EINVAL, "\"params\" is missing, or is no object");
    bool is_first = study->param_count == 0, given[JM_STUDY_MAX_PARAMS] = {0};
    for (struct walk walk = enter(params); step(&walk);) {
        char name[JM_STUDY_NAME_SIZE];
        jm_scanned_copy(&walk.key, name, sizeof name);
        int rc = is_first ? jm_study_add_param(study, name, reader->err) : 0;
        int index = jm_study_param(study, name);
        if (rc == 0 && index < 0)
            rc = jm_fail(reader->err, -EINVAL,
                         "it has the parameter %.60s, which the first line has not", name);
        if (rc < 0 || (rc = read_number(reader, &walk.value, name, &reader->seen.at[index])) < 0)
            return rc;
        given[index] = true;
    }
    for (size_t i = 0; i < study->param_count; i++)
        if (!given[i])
            return jm_fail(reader->err, -EINVAL,
                           "it lacks the parameter %.60s, which the first line has",
                           study->params[i]);
    return study->param_count > 0 ? 0 : jm_fail(reader->err, -EINVAL, "\"params\" is empty");
}

static int read_record(struct reader *reader, const char *end)
{
    struct walk walk = {.scan = jm_json_scan_open(reader->place, (size_t)(end - reader->place))};
    struct jm_scanned params = {0}, value = {0};
    jm_copy_text(reader->callpath, sizeof reader->callpath, JM_ROOT_CALLPATH);
    jm_copy_text(reader->metric, sizeof reader->metric, "<default>");
    while (step(&walk)) {
        if (jm_scanned_is(&walk.key, "params"))
            params = walk.value;
        else if (jm_scanned_is(&walk.key, "value"))
            value = walk.value;
        else if (jm_scanned_is(&walk.key, "callpath") && walk.value.type != JM_SCANNED_NULL)
            jm_scanned_copy(&walk.value, reader->callpath, sizeof reader->callpath);
        else if (jm_scanned_is(&walk.key, "metric") && walk.value.type != JM_SCANNED_NULL)
            jm_scanned_copy(&walk.value, reader->metric, sizeof reader->metric);
    }
    if (walk.scan.failed || *reader->place != '{')
        return jm_fail(reader->err, -EINVAL,
                       "this is not one whole JSON object, as JSON Lines need");
    int rc = read_params(reader, &params);
    return rc < 0 ? rc : add_values(reader, &value, "value");
}

static int read_lines(struct reader *reader)
{
    int rc = 0;
    for (const char *at = reader->text; rc == 0 && *(at += strspn(at, " \t\n"));) {
        reader->place = at;
        at = strchrnul(at, '\n');
        rc = read_record(reader, at);
    }
    return rc;
}

static int read_measurement(struct reader *reader, const struct jm_scanned *measurement)
{
    reader->place = measurement->text;
    struct jm_scanned point = member(measurement, "point"), values = member(measurement, "values");
    size_t count = 0, wanted = reader->study->param_count;
    int rc = 0;
    if (point.type == JM_SCANNED_NUMBER)
        rc = read_number(reader, &point, "point", &reader->seen.at[count++]);
    for (struct walk walk = enter(&point); rc == 0 && step(&walk); count++)
        if (count < wanted)
            rc = read_number(reader, &walk.value, "point", &reader->seen.at[count]);
    if (rc == 0 && count != wanted)
        rc = jm_fail(reader->err, -EINVAL,
                     "a point of %.100s, %.60s has %zu values for %zu parameters", reader->callpath,
                     reader->metric, count, wanted);
    return rc < 0 ? rc : add_values(reader, &values, "values");
}

static int read_nested(struct reader *reader, const struct jm_scanned *measurements)
{
    int rc = 0;
    for (struct walk path = enter(measurements); rc == 0 && step(&path);) {
        jm_scanned_copy(&path.key, reader->callpath, sizeof reader->callpath);
        for (struct walk metric = enter(&path.value); rc == 0 && step(&metric);) {
            jm_scanned_copy(&metric.key, reader->metric, sizeof reader->metric);
            for (struct walk point = enter(&metric.value); rc == 0 && step(&point);)
                rc = read_measurement(reader, &point.value);
        }
    }
    return rc;
}

/* One table of the older form, sorted by id. */
struct rows {
    struct row {
        double id;
        struct jm_scanned content;
    } * items;
    size_t count;
};

static int by_id(const void *left, const void *right)
{
    double a = ((const struct row *)left)->id, b = ((const struct row *)right)->id;
    return (a > b) - (a < b);
}

static int read_rows(struct reader *reader, struct jm_scanned table, const char *id_name,
                     const char *content_name, struct rows *rows)
{
    rows->count = 0;
    for (struct walk walk = enter(&table); step(&walk);) {
        struct row *row = JM_ARRAY_PUSH(rows->items, rows->count);
        if (!row)
            return jm_fail(reader->err, -ENOMEM, "no memory");
        struct jm_scanned id = member(&walk.value, id_name);
        row->content = member(&walk.value, content_name);
        if (!row->content.text || !id.text)
            reader->place = walk.value.text;
        if (!row->content.text)
            return jm_fail(reader->err, -EINVAL, "\"%s\" is missing", content_name);
        if (read_number(reader, &id, id_name, &row->id) < 0)
            return -EINVAL;
    }
    if (rows->count > 1)
        qsort(rows->items, rows->count, sizeof *rows->items, by_id);
    return 0;
}

enum {
    CALLPATHS,
    METRICS,
    COORDINATES,
    SCRATCH,
    TABLE_COUNT
};

static int read_link(struct reader *reader, const struct jm_scanned *measurement,
                     struct rows tables[TABLE_COUNT])
{
    static const char *const names[] = {"callpath_id", "metric_id", "coordinate_id"};
    const struct row *rows[JM_COUNT(names)];
    reader->place = measurement->text;
    for (size_t i = 0; i < JM_COUNT(names); i++) {
        struct jm_scanned id = member(measurement, names[i]);
        struct row wanted;
        if (read_number(reader, &id, names[i], &wanted.id) < 0)
            return -EINVAL;
        if (tables[i].count == 0 ||
            !(rows[i] = bsearch(&wanted, tables[i].items, tables[i].count, sizeof wanted, by_id)))
            return jm_fail(reader->err, -EINVAL, "there is no %s %g", names[i], wanted.id);
    }
    jm_scanned_copy(&rows[CALLPATHS]->content, reader->callpath, sizeof reader->callpath);
    jm_scanned_copy(&rows[METRICS]->content, reader->metric, sizeof reader->metric);
    struct rows *pairs = &tables[SCRATCH];
    int rc =
        read_rows(reader, rows[COORDINATES]->content, "parameter_id", "parameter_value", pairs);
    if (rc == 0 && pairs->count != reader->study->param_count)
        rc = jm_fail(reader->err, -EINVAL, "coordinate %g has %zu values for %zu parameters",
                     rows[COORDINATES]->id, pairs->count, reader->study->param_count);
    for (size_t i = 0; rc == 0 && i < pairs->count; i++)
        rc = read_number(reader, &pairs->items[i].content, "parameter_value", &reader->seen.at[i]);
    struct jm_scanned value = member(measurement, "value");
    return rc < 0 ? rc : add_values(reader, &value, "value");
}

static int read_linked(struct reader *reader, const struct jm_scanned *root,
                       const struct jm_scanned *measurements)
{
    static const char *const names[TABLE_COUNT] = {"callpaths", "metrics", "coordinates",
                                                   "parameters"};
    struct rows tables[TABLE_COUNT] = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < TABLE_COUNT; i++)
        rc = read_rows(reader, member(root, names[i]), "id",
                       i == COORDINATES ? "parameter_value_pairs" : "name", &tables[i]);
    for (size_t i = 0; rc == 0 && i < tables[SCRATCH].count; i++)
        rc = add_param(reader, &tables[SCRATCH].items[i].content);
    for (struct walk walk = enter(measurements); rc == 0 && step(&walk);)
        rc = read_link(reader, &walk.value, tables);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        free(tables[i].items);
    return rc;
}

static int read_document(struct reader *reader, const struct jm_scanned *root)
{
    struct walk whole = enter(root);
    struct jm_scanned params = {0}, measurements = {0};
    while (step(&whole)) {
        if (jm_scanned_is(&whole.key, "parameters"))
            params = whole.value;
        if (jm_scanned_is(&whole.key, "measurements"))
            measurements = whole.value;
    }
    if (whole.scan.failed) {
        reader->place = whole.scan.at;
        return jm_fail(reader->err, -EINVAL, "the JSON is damaged in the value that starts here");
    }
    struct walk first = enter(&params);
    if (!measurements.text || !step(&first))
        return jm_fail(reader->err, -EINVAL,
                       "Extra-P's JSON needs \"parameters\" and \"measurements\", and its JSON "
                       "Lines \"params\" and \"value\" on each line");
    if (measurements.type == JM_SCANNED_ARRAY)
        return read_linked(reader, root, &measurements);
    int rc = 0;
    for (struct walk walk = enter(&params); rc == 0 && step(&walk);)
        rc = add_param(reader, &walk.value);
    return rc < 0 ? rc : read_nested(reader, &measurements);
}

int jm_study_read_json(const char *text, struct jm_study *study, struct jm_error *err)
{
    struct reader reader = {study, text, text + strspn(text, " \t\n"), text, 1, .err = err};
    reader.seen = (struct jm_observation){.callpath = reader.callpath, .metric = reader.metric};
    struct jm_scanned root = {JM_SCANNED_OBJECT, reader.place, strlen(reader.place), 0};
    bool has_lines = strstr(text, "\"params\"") && !strstr(text, "\"measurements\":");
    int rc = has_lines ? read_lines(&reader) : read_document(&reader, &root);
    return jm_study_failed_at(line_of_place(&reader), rc, err);
}
