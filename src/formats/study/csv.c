/* A study in CSV: a row for each run, with its parameters before what was measured. */
#include "formats/csv.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/study/readers.h"
#include "formats/typed_number.h"

#define SURVEYED_ROWS 20

/* A column's name is matched whole against most of these, and word by word against MEASURES. */
#define MEASURES                                                                               \
    "time,runtime,walltime,wall,seconds,sec,secs,duration,elapsed,latency,energy,joules,mean," \
    "median,value"
#define PARAMETERS "p,n,np,size,ranks,procs,nprocs,processes,tasks,nodes,cores,threads,gpus"
#define REPEATS                                                                                  \
    "rep,repeat,repetition,run,trial,id,jobid,job_id,run_id,job,seed,date,timestamp,note,notes," \
    "comment"
#define CALLPATHS "callpath,region,function,kernel,name"

enum role {
    IGNORED,
    NUMBER, /* Not yet known to be a parameter or a measure. */
    PARAMETER,
    MEASURE,
    REPEAT, /* One of several columns of the same measure. */
    CALLPATH,
    METRIC_NAME,
};

struct layout {
    enum role roles[JM_CSV_MAX_COLUMNS];
    size_t count;
};

static bool lists(const char *list, const char *word, size_t length)
{
    for (const char *at = list; at && *at; at += *at == ',') {
        size_t item = strcspn(at += strspn(at, " "), ",");
        if (item == length && strncasecmp(at, word, length) == 0)
            return true;
        at += item;
    }
    return false;
}

static bool is_one_of(const char *list, const char *name)
{
    return lists(list, name, strlen(name));
}

static bool names_a_measure(const char *name)
{
    for (size_t length; *name && !strcasestr(name, "step"); name += length ? length : 1) {
        for (length = 0; isalpha((unsigned char)name[length]);)
            length++;
        if (lists(MEASURES, name, length))
            return true;
    }
    return false;
}

/* Like run1 or "Trial 2". */
static bool names_a_repeat(const char *name)
{
    size_t length = strcspn(name, " _#0123456789");
    const char *number = name + length + strspn(name + length, " _#");
    return *number && !number[strspn(number, "0123456789")] &&
           lists("rep,repeat,repetition,run,trial", name, length);
}

static const char *name_of(const struct jm_csv *csv, size_t column)
{
    static const char *const unnamed[] = {"p", "q", "r", "s", "t"};
    if (jm_csv_name(csv, column))
        return jm_csv_name(csv, column);
    return column + 1 == jm_csv_columns(csv) ? "value"
                                             : unnamed[column % (JM_STUDY_MAX_PARAMS + 1)];
}

/* What the first rows have in a column. */
struct survey {
    size_t words, count;
    double numbers[SURVEYED_ROWS];
};

/* A parameter is set to round values, or to the same ones again. */
static bool looks_measured(const struct survey *cells)
{
    bool has_fraction = false;
    for (size_t i = 0; i < cells->count; i++) {
        has_fraction |= cells->numbers[i] != floor(cells->numbers[i]);
        for (size_t j = 0; j < i; j++)
            if (cells->numbers[i] == cells->numbers[j])
                return false;
    }
    return has_fraction && cells->count > 2;
}

static enum role role_by_name(const char *name, const struct survey *cells,
                              struct jm_study_columns said)
{
    if (is_one_of(said.params, name))
        return PARAMETER;
    if (!*name || is_one_of(REPEATS, name))
        return IGNORED;
    if (is_one_of("metric", name))
        return METRIC_NAME;
    if ((said.metric && strcmp(name, said.metric) == 0) || names_a_measure(name))
        return MEASURE;
    if (!said.params && is_one_of(PARAMETERS, name))
        return PARAMETER;
    if (names_a_repeat(name))
        return REPEAT;
    if (cells->words > cells->count || cells->count == 0 || is_one_of(CALLPATHS, name))
        return CALLPATH;
    return said.params ? MEASURE : NUMBER;
}

static bool has_role(const struct layout *layout, enum role role)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->roles[i] == role || (role == MEASURE && layout->roles[i] == REPEAT))
            return true;
    return false;
}

/* Other numbers are parameters up to the first measure. If no column is named like one, that is the
 * first that looks measured beside a named parameter, or else the last. */
static void settle_numbers(struct layout *layout, const struct survey *cells)
{
    for (size_t i = 0; i < layout->count && !has_role(layout, MEASURE); i++)
        if (layout->roles[i] == NUMBER && has_role(layout, PARAMETER) && looks_measured(&cells[i]))
            layout->roles[i] = MEASURE;
    for (size_t i = layout->count; i-- > 0 && !has_role(layout, MEASURE);)
        if (layout->roles[i] == NUMBER)
            layout->roles[i] = MEASURE;
    bool past_params = false, has_params = false;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->roles[i] == NUMBER)
            layout->roles[i] = past_params && !has_role(layout, METRIC_NAME) ? MEASURE : PARAMETER;
        has_params |= layout->roles[i] == PARAMETER;
        past_params |= has_params && (layout->roles[i] == MEASURE || layout->roles[i] == REPEAT);
    }
}

static int find_layout(const char *text, struct jm_study_columns said, struct layout *layout,
                       struct jm_error *err)
{
    struct jm_csv *csv;
    int rc = jm_csv_open(text, &csv, err);
    if (rc < 0)
        return rc;
    layout->count = jm_csv_columns(csv);
    struct survey *cells = calloc(layout->count, sizeof *cells);
    if (!cells) {
        jm_csv_close(csv);
        return jm_fail(err, -ENOMEM, "no memory");
    }
    for (int row = 0; row < SURVEYED_ROWS && jm_csv_next(csv, NULL) > 0; row++) {
        struct jm_typed_number number;
        for (size_t i = 0; i < layout->count; i++) {
            if (jm_typed_number(jm_csv_text(csv, i), &number))
                cells[i].numbers[cells[i].count++] = number.value;
            else
                cells[i].words += *jm_csv_text(csv, i) != '\0';
        }
    }
    for (size_t i = 0; i < layout->count; i++)
        layout->roles[i] = role_by_name(name_of(csv, i), &cells[i], said);
    jm_csv_close(csv);
    settle_numbers(layout, cells);
    free(cells);
    if (!has_role(layout, PARAMETER) || !has_role(layout, MEASURE))
        return jm_fail(err, -EINVAL, "the header has no column %s. Write one like: ranks,time",
                       has_role(layout, MEASURE) ? "for a parameter" : "of measurements");
    return 0;
}

static int read_row(struct jm_csv *csv, const struct layout *layout, struct jm_buffer *callpath,
                    struct jm_study *study, struct jm_error *err)
{
    struct jm_observation seen = {.line = jm_csv_line(csv)};
    const char *metric = NULL;
    size_t params = 0;
    int rc = 0;
    jm_buffer_truncate(callpath, 0);
    for (size_t i = 0; i < layout->count && rc == 0; i++) {
        const char *cell = jm_csv_text(csv, i);
        bool names = layout->roles[i] == METRIC_NAME || is_one_of("callpath", name_of(csv, i));
        if (names && !*cell)
            rc = jm_csv_fail(csv, i, err, "the cell is empty");
        else if (layout->roles[i] == PARAMETER)
            rc = jm_csv_number(csv, i, &seen.at[params++], err);
        else if (layout->roles[i] == CALLPATH && *cell)
            jm_buffer_printf(callpath, "%s%s", callpath->size ? "->" : "", cell);
        else if (layout->roles[i] == METRIC_NAME)
            metric = cell;
    }
    seen.callpath = callpath->size ? jm_buffer_text(callpath) : JM_ROOT_CALLPATH;
    for (size_t i = 0, measures = 0; i < layout->count && rc == 0; i++) {
        bool repeats = layout->roles[i] == REPEAT;
        if ((layout->roles[i] != MEASURE && !repeats) ||
            (rc = jm_csv_number(csv, i, &seen.value, err)) < 0)
            continue;
        char both[JM_STUDY_NAME_SIZE + 1];
        seen.metric = metric ? metric : repeats ? "value" : name_of(csv, i);
        if (metric && !repeats && measures++ > 0) {
            snprintf(both, sizeof both, "%s %s", metric, name_of(csv, i));
            seen.metric = both;
        }
        rc = jm_study_failed_at(seen.line, jm_study_add(study, &seen, err), err);
    }
    return callpath->failed ? jm_fail(err, -ENOMEM, "no memory") : rc;
}

int jm_study_read_csv(const char *text, struct jm_study_columns columns, struct jm_study *study,
                      struct jm_error *err)
{
    struct layout layout;
    struct jm_csv *csv;
    int rc = find_layout(text, columns, &layout, err);
    if (rc < 0 || (rc = jm_csv_open(text, &csv, err)) < 0)
        return rc;
    for (size_t i = 0; i < layout.count && rc == 0; i++)
        if (layout.roles[i] == PARAMETER)
            rc = jm_study_add_param(study, name_of(csv, i), err);
    struct jm_buffer callpath = {0};
    while (rc == 0 && (rc = jm_csv_next(csv, err)) > 0)
        rc = read_row(csv, &layout, &callpath, study, err);
    jm_buffer_free(&callpath);
    jm_csv_close(csv);
    return rc;
}
