/* The GPUs that a job held, from its series. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/hosts.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/xid.h"
#include "metrics/key.h"
#include "report/value.h"

/* A GPU stands out if its use is this far from the median's, or its clock this share below it. */
#define USE_APART 0.15
#define CLOCK_BELOW 0.05

enum reading {
    TOTAL,
    NONZERO_TOTAL,
    MEAN,
    MOST,
    LEAST
};

static const struct {
    const char *series, *member;
    enum reading reading;
} members[] = {
    {"held_seconds_total{", "held_seconds", TOTAL},
    {"used_seconds_total{", "used_seconds", TOTAL},
    {"idle_seconds_total{", "idle_seconds", TOTAL},
    {"shared_seconds_total{", "shared_seconds", NONZERO_TOTAL},
    {"lost_seconds_total{", "lost_seconds", NONZERO_TOTAL},
    {"energy_joules_total{", "energy_joules", TOTAL},
    {"ecc_uncorrected_errors_total{", "uncorrected_errors", NONZERO_TOTAL},
    {"contended_seconds_total{", "contended_seconds", NONZERO_TOTAL},
    {"unsplit_seconds_total{", "unsplit_seconds", NONZERO_TOTAL},
    {"slowed_seconds_total{", "slowed_seconds", NONZERO_TOTAL},
    {"clock_max_hertz{", "max_clock_hertz", MOST},
    {"fault_time_seconds{", "fault_time", LEAST},
    {"memory_bytes{", "peak_memory_bytes", MOST},
    {"memory_total_bytes{", "memory_bytes", MOST},
    {"processes{", "processes", MOST},
    {"sm_active_ratio{", "sm_active", MEAN},
    {"tensor_active_ratio{", "tensor_active", MEAN},
    {"busy_clock_hertz{", "busy_clock_hertz", MEAN},
    {"temperature_celsius{", "peak_temperature_celsius", MOST},
};

struct gathering {
    struct json_object *gpus, *by_place;
    struct jm_buffer place, label;
};

static struct json_object *gpu_of(struct gathering *gathering, const char *key)
{
    struct jm_buffer *place = &gathering->place, *label = &gathering->label;
    if (!jm_key_label(key, "uuid", place))
        return NULL;
    size_t uuid_length = place->size;
    const char *host = jm_key_label(key, "host", label);
    jm_buffer_printf(place, " %s", host ? host : "");
    struct json_object *gpu = jm_json_get(gathering->by_place, jm_buffer_text(place));
    if (gpu)
        return gpu;
    gpu = jm_json_put_object(gathering->gpus, NULL);
    jm_json_put(gathering->by_place, jm_buffer_text(place), json_object_get(gpu));
    jm_buffer_truncate(place, uuid_length);
    jm_json_put_text(gpu, "host", host);
    jm_json_put_text(gpu, "uuid", jm_buffer_text(place));
    return gpu;
}

static struct json_object *member_of(struct json_object *gpu, const char *key, bool array)
{
    struct json_object *member = jm_json_get(gpu, key);
    return member ? member : array ? jm_json_put_array(gpu, key) : jm_json_put_object(gpu, key);
}

static double label_number(const char *key, const char *name, struct jm_buffer *scratch)
{
    const char *text = jm_key_label(key, name, scratch);
    return text ? strtod(text, NULL) : NAN;
}

static void put_xid(struct json_object *gpu, double code, double time)
{
    jm_xid_put(jm_json_put_object(member_of(gpu, "xids", true), NULL),
               code > 0 && code < 1e6 ? (int)code : 0, time);
}

static struct json_object *rival_of(struct json_object *gpu, const char *key,
                                    struct jm_buffer *scratch)
{
    struct json_object *others = member_of(gpu, "others", true);
    double pid = label_number(key, "pid", scratch);
    for (size_t i = 0; i < jm_json_length(others); i++)
        if (jm_json_number(jm_json_at(others, i), "pid") == pid)
            return jm_json_at(others, i);
    struct json_object *rival = jm_json_put_object(others, NULL);
    jm_json_put_number(rival, "pid", pid);
    jm_json_put_text(rival, "name", jm_key_label(key, "process", scratch));
    return rival;
}

static void put_hindrance(struct json_object *gpu, const struct jm_series *series,
                          struct jm_buffer *scratch)
{
    const char *key = series->key, *name = key + strlen(JM_SERIES_JOB_GPU);
    if (series->kind == JM_COUNTER) {
        if (jm_starts_with(name, "rival_used_seconds_total{"))
            jm_json_put_seconds(rival_of(gpu, key, scratch), "used_seconds", series->total);
    } else if (jm_starts_with(name, "rival_memory_bytes{")) {
        jm_json_put_number(rival_of(gpu, key, scratch), "memory_bytes", series->gauge.last);
    } else if (jm_starts_with(name, "full_memory_ratio{")) {
        jm_json_put_seconds(member_of(gpu, "memory_full", false), "share", series->gauge.max);
    } else if (jm_starts_with(name, "full_time_seconds{")) {
        jm_json_put_seconds(member_of(gpu, "memory_full", false), "start_time", series->gauge.min);
        jm_json_put_seconds(member_of(gpu, "memory_full", false), "end_time", series->gauge.max);
    }
}

static void put_series(struct json_object *gpu, const struct jm_series *series,
                       struct jm_buffer *scratch)
{
    const char *key = series->key, *name = key + strlen(JM_SERIES_JOB_GPU), *reason;
    bool counter = series->kind == JM_COUNTER;
    if (!counter && (series->kind != JM_GAUGE || series->gauge.count == 0))
        return;
    put_hindrance(gpu, series, scratch);
    if (jm_starts_with(name, "info{")) {
        jm_json_put_text(gpu, "name", jm_key_label(key, "name", scratch));
        jm_json_put_number(gpu, "index", label_number(key, "gpu", scratch));
        jm_json_put_text(gpu, "driver", jm_key_label(key, "driver", scratch));
        jm_json_put_text(gpu, "cuda", jm_key_label(key, "cuda", scratch));
    } else if (counter && (reason = jm_key_label(key, "reason", scratch))) {
        jm_json_put_seconds(member_of(gpu, "throttled_seconds", false), reason, series->total);
    } else if (!counter && jm_starts_with(name, "xid_time_seconds{")) {
        /* Each launch numbers its events anew. */
        put_xid(gpu, label_number(key, "xid", scratch), series->gauge.min);
        if (series->gauge.max > series->gauge.min)
            put_xid(gpu, label_number(key, "xid", scratch), series->gauge.max);
    }
    for (size_t i = 0; i < JM_COUNT(members); i++) {
        enum reading reading = members[i].reading;
        if (!jm_starts_with(name, members[i].series) || counter != (reading < MEAN))
            continue;
        double value = counter            ? series->total
                       : reading == MOST  ? series->gauge.max
                       : reading == LEAST ? series->gauge.min
                                          : series->gauge.sum / series->gauge.count;
        if (reading != NONZERO_TOTAL || value > 0)
            jm_json_put_seconds(gpu, members[i].member, value);
    }
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
    return compare_numbers(jm_json_number(*(struct json_object *const *)left, "time"),
                           jm_json_number(*(struct json_object *const *)right, "time"));
}

static int by_place(const void *left, const void *right)
{
    struct json_object *a = *(struct json_object *const *)left,
                       *b = *(struct json_object *const *)right;
    int order = jm_compare_hosts(jm_json_text(a, "host"), jm_json_text(b, "host"));
    order = order ? order : compare_numbers(jm_json_number(a, "index"), jm_json_number(b, "index"));
    return order ? order : strcmp(jm_json_text_or(a, "uuid", ""), jm_json_text_or(b, "uuid", ""));
}

static void conclude(struct json_object *gpu)
{
    double held = jm_json_number(gpu, "held_seconds"), used = jm_json_number(gpu, "used_seconds"),
           idle = jm_json_number(gpu, "idle_seconds");
    /* Of launches that held it together, each took the others' use for idleness. */
    if (used + idle > held) {
        jm_json_put_seconds(gpu, "used_seconds", used = fmin(used, held));
        jm_json_put_seconds(gpu, "idle_seconds", idle = held - used);
    }
    jm_json_put_seconds(gpu, "utilization", used / (used + idle));
    if (jm_json_get(gpu, "shared_seconds"))
        jm_json_put(gpu, "shared", json_object_new_boolean(true));
    if (jm_json_number(gpu, "processes") == 0)
        jm_json_put(gpu, "unused", json_object_new_boolean(true));
    if (jm_json_get(gpu, "xids"))
        json_object_array_sort(jm_json_get(gpu, "xids"), by_time);
}

static int by_value(const void *left, const void *right)
{
    return compare_numbers(*(const double *)left, *(const double *)right);
}

/* The GPU farthest below the median of `member`, or with `either_way` farthest from it. */
static struct json_object *farthest(struct json_object *gpus, const char *member, bool either_way,
                                    double *median)
{
    double *values = calloc(jm_json_length(gpus) + 1, sizeof *values), most = 0;
    size_t count = 0;
    for (size_t i = 0; values && i < jm_json_length(gpus); i++)
        count += !isnan(values[count] = jm_json_number(jm_json_at(gpus, i), member));
    if (count > 1)
        qsort(values, count, sizeof *values, by_value);
    *median = count > 1 ? values[count / 2] : NAN;
    free(values);
    struct json_object *found = NULL;
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        double below = *median - jm_json_number(jm_json_at(gpus, i), member);
        if ((either_way ? fabs(below) : below) > most) {
            most = fabs(below);
            found = jm_json_at(gpus, i);
        }
    }
    return found;
}

static void put_outlier(struct json_object *report, struct json_object *gpus)
{
    double median;
    const char *member = "busy_clock_hertz";
    struct json_object *gpu = farthest(gpus, member, false, &median);
    if (!(jm_json_number(gpu, member) < median * (1 - CLOCK_BELOW))) {
        gpu = farthest(gpus, member = "utilization", true, &median);
        if (!(fabs(jm_json_number(gpu, member) - median) >= USE_APART))
            return;
    }
    struct json_object *outlier = jm_json_put_object(report, "gpu_outlier");
    jm_json_put_text(outlier, "host", jm_json_text(gpu, "host"));
    jm_json_put_text(outlier, "uuid", jm_json_text(gpu, "uuid"));
    jm_json_put_number(outlier, "index", jm_json_number(gpu, "index"));
    jm_json_put_text(outlier, "by", member);
    jm_json_put_number(outlier, "value", jm_json_number(gpu, member));
    jm_json_put_number(outlier, "median", median);
}

static void put_totals(struct json_object *resources, struct json_object *gpus)
{
    static const char *const totals[] = {"gpu_held_seconds", "gpu_used_seconds", "gpu_idle_seconds",
                                         "gpu_energy_joules"};
    for (size_t k = 0; k < JM_COUNT(totals); k++) {
        double sum = NAN;
        for (size_t i = 0; i < jm_json_length(gpus); i++)
            sum =
                jm_add_known(sum, jm_json_number(jm_json_at(gpus, i), totals[k] + strlen("gpu_")));
        jm_json_put_seconds(resources, totals[k], sum);
    }
}

void jm_put_gpus(struct json_object *report, const struct jm_series_set *set)
{
    struct gathering gathering = {.gpus = jm_json_put_array(report, "gpus"),
                                  .by_place = json_object_new_object()};
    for (size_t i = 0; i < set->count; i++)
        if (jm_starts_with(set->items[i]->key, JM_SERIES_JOB_GPU))
            put_series(gpu_of(&gathering, set->items[i]->key), set->items[i], &gathering.label);
    for (size_t i = 0; i < jm_json_length(gathering.gpus); i++)
        conclude(jm_json_at(gathering.gpus, i));
    if (jm_json_length(gathering.gpus) > 0) {
        json_object_array_sort(gathering.gpus, by_place);
        put_totals(member_of(report, "resources", false), gathering.gpus);
        put_outlier(report, gathering.gpus);
    }
    jm_json_drop_if_empty(report, "gpus");
    json_object_put(gathering.by_place);
    jm_buffer_free(&gathering.place);
    jm_buffer_free(&gathering.label);
}
