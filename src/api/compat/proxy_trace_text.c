#include "api/compat/proxy_trace_text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/views.h"
#include "analysis/compat/proxy_curve.h"
#include "base/text.h"

/* Metrics that are read in one pass over the files. */
#define BATCH 32
/* Of all metrics together, in one reply. */
#define MAX_POINTS 1000000

static struct jm_trace_source node_source(const struct jm_proxy_trace *trace)
{
    return (struct jm_trace_source){.state_dir = trace->node_dir, .job_id = JM_NODE_TRACE};
}

static int list_from(const struct jm_trace_source *source, bool of_node, struct jm_series_set *into,
                     struct jm_error *err)
{
    struct jm_series_set native = {0};
    int rc = jm_trace_list(source, &native, err);
    if (rc == 0)
        rc = jm_proxy_list(&(struct jm_proxy_view){.series = &native, .is_node = of_node}, into);
    jm_series_set_free(&native);
    return rc;
}

/* `own` is set to how many of the names, the first, are read from the trace's own source. */
static int list_names(const struct jm_proxy_trace *trace, struct jm_series_set *names, size_t *own,
                      struct jm_error *err)
{
    struct jm_series_set node = {0};
    struct jm_trace_source source = node_source(trace);
    int rc = list_from(&trace->source, trace->of_node, names, err);
    *own = names->count;
    if (trace->node_dir && (rc == 0 || rc == -ENOENT))
        rc = list_from(&source, true, &node, err);
    for (size_t i = 0; i < node.count && rc == 0; i++)
        if (jm_starts_with(node.items[i]->key, "proxy_") &&
            !jm_series_get(names, node.items[i]->kind, node.items[i]->key, NULL))
            rc = -ENOMEM;
    jm_series_set_free(&node);
    return rc;
}

static void add_comma(struct jm_buffer *out)
{
    const char *last = out->size ? &out->data[out->size - 1] : "[";
    if (*last != '[' && *last != '{')
        jm_buffer_add_char(out, ',');
}

static void add_name(struct jm_buffer *out, const char *prefix, const char *name)
{
    struct json_object *holder = json_object_new_object();
    jm_json_put_text(holder, "name", name);
    const char *quoted =
        json_object_to_json_string_ext(jm_json_get(holder, "name"), JSON_C_TO_STRING_NOSLASHESCAPE);
    add_comma(out);
    if (quoted && *quoted == '"')
        jm_buffer_printf(out, "\"%s%s", prefix, quoted + 1);
    else
        out->failed = true;
    json_object_put(holder);
}

static void add_number(struct jm_buffer *out, const char *before, double number)
{
    char text[JM_NUMBER_SIZE] = "null";
    if (isfinite(number))
        jm_format_number(text, number);
    jm_buffer_add(out, before);
    jm_buffer_add(out, text);
}

static void add_value(struct jm_buffer *out, struct jm_trace_point point, bool is_gauge)
{
    if (is_gauge) {
        add_number(out, ",{\"Gauge\":{\"min\":", point.min);
        add_number(out, ",\"max\":", point.max);
        add_number(out, ",\"hits\":1,\"total\":", point.value);
    } else {
        add_number(out, ",{\"Counter\":{\"ts\":", round(point.time * 1e6));
        add_number(out, ",\"value\":", point.value);
    }
    jm_buffer_add(out, "}}");
}

static void add_points(struct jm_buffer *out, const struct jm_trace_curve *curve, double origin,
                       enum jm_proxy_points points)
{
    jm_buffer_add_char(out, '[');
    for (size_t i = 0; i < curve->count; i++) {
        struct jm_trace_point point = curve->points[i];
        add_number(out, i ? ",[" : "[", round((point.time - origin) * 1000) / 1000);
        if (points == JM_PROXY_VALUES)
            add_value(out, point, curve->is_gauge);
        else
            add_number(out, ",",
                       points == JM_PROXY_SLOPES ? jm_proxy_curve_slope(curve, i) : point.value);
        jm_buffer_add_char(out, ']');
    }
    jm_buffer_add_char(out, ']');
}

struct batch {
    struct jm_proxy_formula formulas[BATCH];
    const char *keys[BATCH * JM_PROXY_SOURCES];
    struct jm_trace_curve sources[BATCH * JM_PROXY_SOURCES];
};

/* Reads up to BATCH metrics, and lowers `*start` to when their trace starts. Free `curves` in any
 * case. */
static int read_curves(const struct jm_trace_source *source, struct jm_series *const *names,
                       size_t count, struct jm_trace_curve *curves, double *start,
                       struct jm_error *err)
{
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return -ENOMEM;
    size_t firsts[BATCH], key_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct jm_proxy_formula *formula = &batch->formulas[i];
        jm_proxy_formula_of(names[i]->key, formula);
        firsts[i] = key_count;
        for (size_t s = 0; s < JM_PROXY_SOURCES && formula->sources[s][0]; s++)
            batch->keys[key_count++] = formula->sources[s];
    }
    int rc = jm_trace_read_many(source, batch->keys, key_count, batch->sources, err);
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = jm_proxy_curve(&batch->formulas[i], &batch->sources[firsts[i]], &curves[i]);
    for (size_t i = 0; i < key_count; i++) {
        if (batch->sources[i].count > 0)
            *start = fmin(*start, batch->sources[i].points[0].time);
        jm_trace_curve_free(&batch->sources[i]);
    }
    free(batch);
    return rc;
}

int jm_proxy_write_names(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                         struct jm_error *err)
{
    struct jm_series_set names = {0};
    size_t own;
    int rc = list_names(trace, &names, &own, err);
    jm_buffer_add_char(out, '[');
    for (size_t i = 0; i < names.count; i++)
        add_name(out, "", names.items[i]->key);
    jm_buffer_add_char(out, ']');
    jm_series_set_free(&names);
    return rc;
}

int jm_proxy_read_metric(const struct jm_proxy_trace *trace, const char *name,
                         struct jm_trace_curve *out, struct jm_error *err)
{
    struct jm_proxy_formula formula;
    jm_proxy_formula_of(name, &formula);
    struct jm_trace_source source =
        formula.of_node && trace->node_dir ? node_source(trace) : trace->source;
    struct jm_series *names[] = {&(struct jm_series){.key = name}};
    double start = NAN;
    bool applies = !formula.of_node || trace->of_node || trace->node_dir;
    int rc = applies ? read_curves(&source, names, 1, out, &start, err) : 0;
    if (rc == 0 && isnan(start))
        rc = jm_fail(err, -ENOENT, "the trace has no metric %.200s", name);
    return rc;
}

int jm_proxy_each_metric(const struct jm_proxy_trace *trace, size_t most, jm_proxy_visit *visit,
                         void *context, struct jm_error *err)
{
    struct jm_series_set names = {0};
    int rc = list_from(&trace->source, trace->of_node, &names, err);
    size_t count = names.count < most ? names.count : most;
    for (size_t first = 0; first < count && rc == 0; first += BATCH) {
        struct jm_trace_curve curves[BATCH] = {0};
        size_t size = count - first < BATCH ? count - first : BATCH;
        double start = NAN;
        rc = read_curves(&trace->source, names.items + first, size, curves, &start, err);
        for (size_t i = 0; i < size; i++) {
            rc = rc < 0 ? rc : visit(context, names.items[first + i]->key, &curves[i], err);
            jm_trace_curve_free(&curves[i]);
        }
    }
    jm_series_set_free(&names);
    return rc;
}

int jm_proxy_write_metric(const struct jm_proxy_trace *trace, const char *name,
                          enum jm_proxy_points points, struct jm_buffer *out, struct jm_error *err)
{
    struct jm_trace_curve curve = {0};
    int rc = jm_proxy_read_metric(trace, name, &curve, err);
    add_points(out, &curve, 0, points);
    jm_trace_curve_free(&curve);
    return rc;
}

struct export
{
    struct jm_buffer *out;
    size_t max_points;
    double start;
};

static int write_metrics(struct export *export, const struct jm_trace_source *source,
                         struct jm_series *const *names, size_t count, struct jm_error *err)
{
    int rc = 0;
    for (size_t first = 0; first < count && rc == 0; first += BATCH) {
        struct jm_trace_curve curves[BATCH] = {0};
        size_t size = count - first < BATCH ? count - first : BATCH;
        double start = NAN;
        rc = read_curves(source, names + first, size, curves, &start, err);
        export->start = isnan(export->start) ? start : export->start;
        for (size_t i = 0; i < size; i++) {
            jm_proxy_curve_thin(&curves[i], export->max_points);
            for (int slopes = 0; slopes <= 1 && curves[i].count > 0; slopes++) {
                add_name(export->out, slopes ? "deriv__" : "", names[first + i]->key);
                jm_buffer_add_char(export->out, ':');
                add_points(export->out, &curves[i], export->start,
                           slopes ? JM_PROXY_SLOPES : JM_PROXY_NUMBERS);
            }
            jm_trace_curve_free(&curves[i]);
        }
    }
    return rc;
}

int jm_proxy_write_all(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                       struct jm_error *err)
{
    struct jm_series_set names = {0};
    struct jm_trace_source node = node_source(trace);
    size_t own;
    int rc = list_names(trace, &names, &own, err);
    struct export export = {out, 2 + MAX_POINTS / (names.count + 1), NAN};
    jm_buffer_add_char(out, '{');
    /* The node's first, since its trace starts no later than that of `main`. */
    if (rc == 0 && own < names.count)
        rc = write_metrics(&export, &node, names.items + own, names.count - own, err);
    if (rc == 0)
        rc = write_metrics(&export, &trace->source, names.items, own, err);
    jm_buffer_add_char(out, '}');
    jm_series_set_free(&names);
    return rc;
}
