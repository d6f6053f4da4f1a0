#include "sinks/packer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/prometheus/label_list.h"

#define TYPE_LINE "# TYPE "
#define ABSENT_MS_MAX INT64_C(86400000)
#define ABSENT_SERIES_MAX 100000

struct known {
    double value;
    int64_t start_ms;
    int64_t seen_ms;
    enum jm_metric_type type;
    bool cumulative;
    bool taken; /* The sink made a point of it. */
    char key[];
};

struct jm_packer {
    const struct jm_series_sink *sink;
    void *state;
    struct known **series;
    size_t count;
    struct jm_map by_key;
    int64_t time_ms, earlier_ms; /* Of this page and the one before; 0 if there is none. */
    struct jm_packed *out;
    struct jm_buffer point, points;
    size_t point_count;
    struct jm_label_list labels;
};

struct family {
    size_t name_size;
    enum jm_metric_type type;
};

void jm_packed_free(struct jm_packed *packed)
{
    for (size_t i = 0; i < packed->count; i++)
        jm_buffer_free(&packed->requests[i].body);
    free(packed->requests);
    *packed = (struct jm_packed){0};
}

int jm_packer_create(const struct jm_series_sink *sink, void *state, struct jm_packer **out)
{
    struct jm_packer *packer = *out = calloc(1, sizeof *packer);
    if (!packer)
        return -ENOMEM;
    packer->sink = sink;
    packer->state = state;
    return 0;
}

void jm_packer_destroy(struct jm_packer *packer)
{
    if (!packer)
        return;
    for (size_t i = 0; i < packer->count; i++)
        free(packer->series[i]);
    free((void *)packer->series);
    jm_map_free(&packer->by_key);
    free(packer);
}

static void lack_memory(struct jm_packer *packer, size_t points)
{
    packer->out->lost += points;
    jm_error_set(&packer->out->error, "no memory for a request");
}

static void close_request(struct jm_packer *packer)
{
    struct jm_packed *out = packer->out;
    struct jm_packed_request request = {.points = packer->point_count, .time_ms = packer->time_ms};
    struct jm_packed_request *added = NULL;
    int rc = 0;
    if (!packer->sink->seal)
        jm_buffer_append(&request.body, packer->points.data, packer->points.size);
    else if (!packer->points.failed)
        rc = packer->sink->seal(packer->state, &packer->points, &request.body, &out->error);
    if (rc < 0)
        out->lost += request.points;
    else if (packer->points.failed || request.body.failed ||
             !(added = JM_ARRAY_PUSH(out->requests, out->count)))
        lack_memory(packer, request.points);
    if (added)
        *added = request;
    else
        jm_buffer_free(&request.body);
    jm_buffer_free(&packer->points);
    packer->point_count = 0;
}

/* With the labels that were read last. Returns whether it made a point. */
static bool offer(struct jm_packer *packer, const struct known *known, struct jm_sink_series series)
{
    const struct jm_series_sink *sink = packer->sink;
    series.labels = packer->labels.items;
    series.label_count = packer->labels.count;
    series.type = known->type;
    series.cumulative = known->cumulative;
    series.start_ms = known->start_ms;
    series.time_ms = packer->time_ms;
    struct jm_buffer *point = &packer->point;
    jm_buffer_truncate(point, 0);
    int rc = sink->add(packer->state, &series, point);
    if (point->failed || rc == -ENOMEM) {
        jm_buffer_free(point);
        lack_memory(packer, 1);
        return false;
    }
    if (rc < 0 || point->size > sink->max_bytes) {
        packer->out->invalid++;
        return false;
    }
    if (point->size == 0)
        return false;
    if (packer->point_count == sink->max_points ||
        packer->points.size + point->size > sink->max_bytes)
        close_request(packer);
    jm_buffer_append(&packer->points, point->data, point->size);
    packer->point_count++;
    return true;
}

static struct known *find_or_add(struct jm_packer *packer, const char *key, size_t size)
{
    struct known *known = jm_map_get(&packer->by_key, key, size), **item;
    if (known || !(known = calloc(1, sizeof *known + size + 1)))
        return known;
    memcpy(known->key, key, size);
    if ((item = JM_ARRAY_GROW(packer->series, packer->count))) {
        if (jm_map_put(&packer->by_key, known->key, size, known) == 0)
            return *item = known;
        packer->count--;
    }
    free(known);
    return NULL;
}

/* Returns the increase. */
static double follow(const struct jm_packer *packer, struct known *known, double value)
{
    bool begins = known->seen_ms == 0 || (known->cumulative && value < known->value);
    double increase = begins ? value : value - known->value;
    /* A new interval must not touch the last point of the one before. */
    if (begins)
        known->start_ms = packer->earlier_ms && packer->earlier_ms + 1 < packer->time_ms
                              ? packer->earlier_ms + 1
                              : packer->time_ms - 1;
    known->value = value;
    known->seen_ms = packer->time_ms;
    return known->cumulative && packer->earlier_ms ? increase : NAN;
}

static bool is_cumulative(struct family family, const char *name)
{
    return family.type == JM_METRIC_COUNTER || family.type == JM_METRIC_HISTOGRAM ||
           (family.type == JM_METRIC_SUMMARY && strlen(name) > family.name_size);
}

static bool is_wanted(const struct jm_packer *packer, char *line)
{
    if (!packer->sink->takes)
        return true;
    char *end = line + strcspn(line, "{ "), after = *end;
    *end = '\0';
    bool wanted = packer->sink->takes(packer->state, line);
    *end = after;
    return wanted;
}

static void take_line(struct jm_packer *packer, struct family family, char *line, char *end)
{
    struct jm_sink_series series = {0};
    char *space = memrchr(line, ' ', (size_t)(end - line));
    if (!space || !is_wanted(packer, line))
        return;
    *space = '\0';
    if (!jm_sample_scan(space + 1, end, &series.value) ||
        !jm_label_list_read(&packer->labels, line, &series.name)) {
        packer->out->invalid++;
        return;
    }
    struct known *known = find_or_add(packer, line, (size_t)(space - line));
    if (!known) {
        lack_memory(packer, 1);
        return;
    }
    known->type = family.type;
    known->cumulative = is_cumulative(family, series.name);
    series.increase = follow(packer, known, series.value);
    known->taken |= offer(packer, known, series);
}

/* A restart revises a job's goodput and badput. Their fall would count as a reset, and all that
 * remains as an increase. */
static bool may_fall(const char *type_text)
{
    return jm_starts_with(type_text, "jobmeter_goodput_seconds_total ") ||
           jm_starts_with(type_text, "jobmeter_badput_seconds_total ");
}

static struct family read_family(const char *text)
{
    struct family family = {strcspn(text, " "), JM_METRIC_UNTYPED};
    const char *name = text + family.name_size + (text[family.name_size] != '\0');
    for (enum jm_metric_type type = 0; type <= JM_METRIC_HISTOGRAM; type++)
        if (strcmp(name, jm_metric_type_name(type)) == 0)
            family.type = may_fall(text) ? JM_METRIC_GAUGE : type;
    return family;
}

/* A requeued job comes back with its totals, which must not count as an increase again. */
static bool may_return(const struct jm_packer *packer, const struct known *known)
{
    return known->cumulative && !packer->sink->marks_gone &&
           packer->time_ms - known->seen_ms < ABSENT_MS_MAX;
}

static void forget_gone(struct jm_packer *packer)
{
    size_t kept = 0, absent = 0;
    for (size_t i = 0; i < packer->count; i++) {
        struct known *known = packer->series[i];
        if (known->seen_ms == packer->time_ms ||
            (may_return(packer, known) && absent++ < ABSENT_SERIES_MAX)) {
            packer->series[kept++] = known;
            continue;
        }
        struct jm_sink_series series = {.gone = true, .value = NAN, .increase = NAN};
        if (known->taken && packer->sink->marks_gone &&
            jm_label_list_read(&packer->labels, known->key, &series.name))
            offer(packer, known, series);
        jm_map_remove(&packer->by_key, known->key, strlen(known->key));
        free(known);
    }
    packer->count = kept;
}

void jm_packer_pack(struct jm_packer *packer, char *page, int64_t time_ms, struct jm_packed *out)
{
    packer->earlier_ms = packer->time_ms;
    packer->time_ms = time_ms;
    packer->out = out;
    struct family family = {.type = JM_METRIC_UNTYPED};
    for (char *line = page, *end; line && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (*line != '#')
            take_line(packer, family, line, end);
        else if (jm_starts_with(line, TYPE_LINE))
            family = read_family(line + strlen(TYPE_LINE));
    }
    forget_gone(packer);
    if (packer->point_count > 0)
        close_request(packer);
    jm_buffer_free(&packer->point);
}
