#include "analysis/probes/looks.h"

#include <math.h>
#include <string.h>

#include "analysis/probes/health.h"

/* Few, so that a change soon has the majority. */
#define RECENT_MAX 3

static void cut_list(struct jm_look_list *list, size_t count)
{
    while (list->count > count)
        json_object_put(list->items[--list->count]);
}

static void push(struct jm_look_list *list, size_t room, struct json_object *look)
{
    cut_list(list, room - 1);
    for (size_t i = list->count++; i > 0; i--)
        list->items[i] = list->items[i - 1];
    list->items[0] = look;
}

void jm_looks_free(struct jm_looks *looks)
{
    cut_list(&looks->usual, 0);
    cut_list(&looks->recent, 0);
    json_object_put(looks->untried);
    *looks = (struct jm_looks){0};
}

void jm_looks_add(struct jm_looks *looks, struct json_object *look, double time)
{
    push(&looks->recent, RECENT_MAX, look);
    if (!looks->untried) {
        looks->untried = json_object_get(look);
        looks->untried_time = time;
    }
}

void jm_looks_judge(struct jm_looks *looks, double time, bool good)
{
    /* Where looks are rarer than checks, each counts up to three times, or a change that does no
     * harm would take minutes to become usual. */
    if (good && !looks->untried && looks->repeats > 0) {
        looks->repeats--;
        push(&looks->usual, JM_LOOKS_MAX, json_object_get(looks->usual.items[0]));
    }
    /* A check that began before the look says nothing of what the look saw. */
    if (!looks->untried || (good && time < looks->untried_time))
        return;
    if (good)
        push(&looks->usual, JM_LOOKS_MAX, looks->untried);
    else
        json_object_put(looks->untried);
    looks->repeats = good ? JM_LOOKS_MAX / 2 : 0;
    looks->untried = NULL;
}

bool jm_calls_are_brief(struct jm_call_tally tally)
{
    return tally.looks >= 3 && 4 * tally.calls <= tally.looks;
}

void jm_looks_forget_recent(struct jm_looks *looks)
{
    cut_list(&looks->recent, 0);
}

static struct json_object *find(struct json_object *list, const char *key, double number)
{
    for (size_t i = 0; i < jm_json_length(list); i++)
        if (jm_json_number(jm_json_at(list, i), key) == number)
            return jm_json_at(list, i);
    return NULL;
}

struct json_object *jm_look_service(struct json_object *look, int port)
{
    return find(jm_json_get(look, "services"), "port", port);
}

struct json_object *jm_look_process(struct json_object *gpu, double pid)
{
    return find(jm_json_get(gpu, "processes"), "pid", pid);
}

void jm_look_add_once(struct json_object *array, struct json_object *value)
{
    for (size_t i = 0; i < jm_json_length(array); i++) {
        if (json_object_equal(value, jm_json_at(array, i))) {
            json_object_put(value);
            return;
        }
    }
    jm_json_put(array, NULL, value);
}

bool jm_look_lists(struct json_object *value, const char *key, double number)
{
    return find(jm_json_get(value, key), NULL, number);
}

bool jm_look_says(struct json_object *value, const char *key)
{
    return json_object_get_boolean(jm_json_get(value, key));
}

struct json_object *jm_look_gpu(struct json_object *look, const char *uuid)
{
    struct json_object *gpus = jm_json_get(look, "gpus");
    for (size_t i = 0; i < jm_json_length(gpus); i++)
        if (strcmp(jm_json_text_or(jm_json_at(gpus, i), "uuid", ""), uuid) == 0)
            return jm_json_at(gpus, i);
    return NULL;
}

double jm_looks_gpu_value(const struct jm_look_list *list, const char *uuid, const char *key)
{
    double values[JM_LOOKS_MAX] = {0};
    for (size_t i = 0; i < list->count; i++)
        values[i] = jm_json_number(jm_look_gpu(list->items[i], uuid), key);
    return jm_low_median(values, list->count);
}

double jm_looks_process_value(const struct jm_look_list *list, const char *uuid, double pid,
                              const char *key)
{
    double values[JM_LOOKS_MAX] = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct json_object *gpu = jm_look_gpu(list->items[i], uuid);
        struct json_object *process = jm_look_process(gpu, pid);
        values[i] = process ? jm_json_number(process, key) : gpu ? 0 : NAN;
    }
    return jm_low_median(values, list->count);
}

bool jm_looks_have_process(const struct jm_look_list *list, const char *uuid, double pid)
{
    return jm_looks_process_value(list, uuid, pid, "pid") > 0;
}

double jm_looks_service_rate(const struct jm_look_list *list, int port, const char *key)
{
    double rise = 0, seconds = 0;
    for (size_t i = 1; i < list->count; i++) {
        struct json_object *newer = list->items[i - 1], *older = list->items[i];
        struct json_object *is = jm_look_service(newer, port), *was = jm_look_service(older, port);
        double step = jm_json_number(is, key) - jm_json_number(was, key);
        double gap = jm_json_number(newer, "time") - jm_json_number(older, "time");
        if (isnan(step) || !(gap > 0) || jm_json_number(is, "pid") != jm_json_number(was, "pid"))
            continue;
        rise += fmax(step, 0); /* A thread takes its counts with it when it ends. */
        seconds += gap;
    }
    return seconds > 0 ? rise / seconds : NAN;
}
