#include "report/trace.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json.h"

const char *jm_trace_kind_name(bool is_gauge)
{
    return is_gauge ? "gauge" : "counter";
}

static int by_key(const void *left, const void *right)
{
    const struct jm_series *a = *(struct jm_series *const *)left;
    const struct jm_series *b = *(struct jm_series *const *)right;
    int order = strcmp(a->key, b->key);
    return order ? order : (int)a->kind - (int)b->kind;
}

void jm_trace_names_sort(struct jm_series_set *set)
{
    if (set->count > 0)
        qsort(set->items, set->count, sizeof(struct jm_series *), by_key);
}

void jm_trace_names_put(struct json_object *value, const struct jm_series_set *set)
{
    struct json_object *list = jm_json_put_array(value, "series");
    for (size_t i = 0; i < set->count; i++) {
        struct json_object *item = jm_json_put_object(list, NULL);
        jm_json_put_text(item, "name", set->items[i]->key);
        jm_json_put_text(item, "kind", jm_trace_kind_name(set->items[i]->kind == JM_GAUGE));
    }
}

void jm_trace_names_json(struct jm_buffer *out, const struct jm_series_set *set)
{
    struct json_object *value = json_object_new_object();
    jm_trace_names_put(value, set);
    jm_json_write(value, out);
    out->failed |= jm_json_status() < 0;
    json_object_put(value);
}

static void add_number(struct jm_buffer *out, const char *before, double number, const char *absent)
{
    char text[JM_NUMBER_SIZE];
    jm_format_number(text, number);
    jm_buffer_add(out, before);
    jm_buffer_add(out, isfinite(number) ? text : absent);
}

static void add_json_pairs(struct jm_buffer *out, const char *member,
                           const struct jm_trace_curve *curve, size_t field_offset)
{
    jm_buffer_printf(out, ",\n  \"%s\": [", member);
    for (size_t i = 0; i < curve->count; i++) {
        double number;
        memcpy(&number, (const char *)&curve->points[i] + field_offset, sizeof number);
        add_number(out, i ? ",\n    [" : "\n    [", curve->points[i].time, "null");
        add_number(out, ", ", number, "null");
        jm_buffer_add_char(out, ']');
    }
    jm_buffer_add(out, "\n  ]");
}

/* Written directly, since json-c would take a kilobyte for each point. */
void jm_trace_curve_json(struct jm_buffer *out, const struct jm_trace_curve *curve)
{
    jm_buffer_printf(out, "{\n  \"kind\": \"%s\"", jm_trace_kind_name(curve->is_gauge));
    add_number(out, ",\n  \"period_seconds\": ", curve->period_seconds, "null");
    add_json_pairs(out, "points", curve, offsetof(struct jm_trace_point, value));
    if (curve->is_gauge) {
        add_json_pairs(out, "min", curve, offsetof(struct jm_trace_point, min));
        add_json_pairs(out, "max", curve, offsetof(struct jm_trace_point, max));
    }
    jm_buffer_add(out, "\n}\n");
}

void jm_trace_curve_csv(struct jm_buffer *out, const struct jm_trace_curve *curve)
{
    jm_buffer_add(out, curve->is_gauge ? "time,value,min,max\n" : "time,value\n");
    for (size_t i = 0; i < curve->count; i++) {
        const struct jm_trace_point *point = &curve->points[i];
        add_number(out, "", point->time, "");
        add_number(out, ",", point->value, "");
        if (curve->is_gauge) {
            add_number(out, ",", point->min, "");
            add_number(out, ",", point->max, "");
        }
        jm_buffer_add_char(out, '\n');
    }
}

static bool is_gauge_value(struct json_object *value)
{
    return strcmp(jm_json_text_or(value, "kind", ""), jm_trace_kind_name(true)) == 0;
}

int jm_trace_names_from_json(struct json_object *value, struct jm_series_set *out)
{
    struct json_object *list = jm_json_get(value, "series");
    for (size_t i = 0; i < jm_json_length(list); i++) {
        struct json_object *item = jm_json_at(list, i);
        if (!jm_series_get(out, is_gauge_value(item) ? JM_GAUGE : JM_COUNTER,
                           jm_json_text_or(item, "name", ""), NULL))
            return -ENOMEM;
    }
    return 0;
}

static double pair_item(struct json_object *value, const char *key, size_t index, size_t side)
{
    return jm_json_number(jm_json_at(jm_json_at(jm_json_get(value, key), index), side), NULL);
}

int jm_trace_curve_from_json(struct json_object *value, struct jm_trace_curve *out)
{
    size_t count = jm_json_length(jm_json_get(value, "points"));
    *out = (struct jm_trace_curve){is_gauge_value(value), jm_json_number(value, "period_seconds"),
                                   calloc(count + 1, sizeof *out->points), count};
    for (size_t i = 0; i < count && out->points; i++)
        out->points[i] = (struct jm_trace_point){
            pair_item(value, "points", i, 0), pair_item(value, "points", i, 1),
            pair_item(value, "min", i, 1), pair_item(value, "max", i, 1)};
    return out->points ? 0 : -ENOMEM;
}
