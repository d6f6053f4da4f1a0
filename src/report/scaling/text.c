#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/scaling/points.h"
#include "report/words.h"

#define LABEL_WIDTH 11
/* An MPI call below this share of the time stops nothing. */
#define LEAST_SHARE 0.05

static void add_heading(struct jm_buffer *out, struct json_object *value)
{
    double runs = jm_json_number(value, "runs");
    if (isnan(runs))
        return;
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%.0f run%s of \"%s\"", runs, jm_plural(runs),
                     jm_json_text_or(value, "command", ""));
    if (jm_json_get(value, "fixed")) {
        jm_buffer_add(&text, ", all with ");
        jm_add_point(&text, jm_json_get(value, "fixed"));
    }
    if (jm_json_first(jm_json_get(value, "at"))) {
        jm_buffer_add(&text, "; predicted for ");
        jm_add_point(&text, jm_json_get(value, "at"));
    }
    jm_add_wrapped(out, "", 0, &text, 0);
    jm_drop_scratch(out, &text);
}

static void add_model(struct jm_buffer *out, struct json_object *model)
{
    struct jm_buffer text = {0};
    const char *callpath = jm_json_text_or(model, "callpath", "");
    const char *metric = jm_json_text_or(model, "metric", "");
    if (*callpath && strcmp(callpath, "<root>") != 0 && strcmp(callpath, JM_JOB_CALLPATH) != 0)
        jm_buffer_printf(&text, "%s: ", callpath);
    jm_buffer_printf(&text, "%s ~ %s (SMAPE %.1f%%)", *metric && *metric != '<' ? metric : "value",
                     jm_json_text_or(model, "formula", ""), jm_json_number(model, "smape"));
    /* Not wrapped, so that a formula can be copied. */
    jm_add_printable(out, jm_buffer_text(&text));
    jm_buffer_add(out, "\n");
    jm_buffer_truncate(&text, 0);
    struct json_object *predictions = jm_json_get(model, "predictions");
    for (size_t i = 0; i < jm_json_length(predictions); i++) {
        struct json_object *item = jm_json_at(predictions, i);
        jm_add_point(&text, jm_json_get(item, "at"));
        if (jm_json_get(item, "value"))
            jm_buffer_printf(&text, ": %.4g", jm_json_number(item, "value"));
        else
            jm_buffer_printf(&text, ": %s", jm_json_text_or(item, "why", "it has no value there"));
        if (jm_json_get(item, "low") && jm_json_get(item, "high"))
            jm_buffer_printf(&text, " (90%% between %.4g and %.4g)", jm_json_number(item, "low"),
                             jm_json_number(item, "high"));
        jm_add_wrapped(out, "  at ", strlen("  at "), &text, 0);
    }
    jm_drop_scratch(out, &text);
}

void jm_models_text(struct json_object *value, struct jm_buffer *out)
{
    struct json_object *models = jm_json_get(value, "models");
    if (jm_json_length(models) > 0)
        add_heading(out, value);
    for (size_t i = 0; i < jm_json_length(models); i++)
        add_model(out, jm_json_at(models, i));
    jm_add_caveats(out, value);
}

static double joules_of(struct json_object *size)
{
    double cpus = jm_json_number(size, "energy_joules");
    double gpus = jm_json_number(size, "gpu_energy_joules");
    return isnan(cpus) ? gpus : isnan(gpus) ? cpus : cpus + gpus;
}

static void add_sizes(struct jm_buffer *out, struct json_object *sizes)
{
    static const char *const titles[] = {"Ranks",      "time",       "90% between", "measured",
                                         "efficiency", "core-hours", "energy"};
    bool has_energy = !isnan(joules_of(jm_json_at(sizes, 0)));
    struct jm_table table = {.align = has_energy ? "rrrrrrr" : "rrrrrr", .flexible = 2};
    for (size_t i = 0; i < strlen(table.align); i++)
        jm_table_add(&table, titles[i]);
    for (size_t i = 0; i < jm_json_length(sizes); i++) {
        struct json_object *size = jm_json_at(sizes, i);
        double hours = jm_json_number(size, "core_hours");
        jm_table_add(&table, jm_amount(jm_json_number(size, "ranks")).text);
        jm_table_add(&table, jm_duration(jm_json_number(size, "seconds")).text);
        jm_table_printf(&table, "%s and %s", jm_duration(jm_json_number(size, "low")).text,
                        jm_duration(jm_json_number(size, "high")).text);
        jm_table_add(&table, jm_duration(jm_json_number(size, "measured_seconds")).text);
        jm_table_add(&table, jm_percent(jm_json_number(size, "efficiency")).text);
        if (hours < 1)
            jm_table_printf(&table, "%.2g", hours);
        else
            jm_table_add(&table, jm_rough(hours).text);
        if (has_energy)
            jm_table_add(&table, jm_energy(joules_of(size)).text);
    }
    jm_table_print(&table, out);
}

static void add_size(struct jm_buffer *text, struct json_object *size)
{
    double ranks = jm_json_number(size, "ranks");
    jm_buffer_printf(text, "%s rank%s, in %s", jm_amount(ranks).text, jm_plural(ranks),
                     jm_duration(jm_json_number(size, "seconds")).text);
}

static void add_choices(struct jm_buffer *out, struct json_object *value, struct jm_buffer *text)
{
    struct json_object *sizes = jm_json_get(value, "sizes"), *size = jm_json_get(value, "fastest");
    add_size(text, size);
    if (jm_json_number(size, "ranks") ==
        jm_json_number(jm_json_at(sizes, jm_json_length(sizes) - 1), "ranks"))
        jm_buffer_add(text, "; more may be faster still");
    jm_add_wrapped(out, "Fastest    ", LABEL_WIDTH, text, 0);

    if ((size = jm_json_get(value, "largest_efficient")))
        add_size(text, size);
    jm_buffer_printf(text, "%s at least %s efficient",
                     size ? ": the largest that is" : "no size is",
                     jm_percent(jm_json_number(value, "least_efficiency")).text);
    jm_add_wrapped(out, "Efficient  ", LABEL_WIDTH, text, 0);

    if (!jm_json_get(value, "deadline_seconds"))
        return;
    if ((size = jm_json_get(value, "cheapest_in_time")))
        add_size(text, size);
    jm_buffer_printf(text, "%s ends within %s", size ? ": the cheapest that" : "no size",
                     jm_duration(jm_json_number(value, "deadline_seconds")).text);
    if (json_object_get_boolean(jm_json_get(size, "at_risk")))
        jm_buffer_printf(text, ", though it may take %s",
                         jm_duration(jm_json_number(size, "high")).text);
    jm_add_wrapped(out, "Deadline   ", LABEL_WIDTH, text, 0);
}

static void add_bottleneck(struct jm_buffer *out, struct json_object *call, struct jm_buffer *text)
{
    const char *function = jm_json_text(call, "function");
    if (!function)
        return;
    double share = jm_json_number(call, "share");
    jm_buffer_printf(text, "%s%s %s: %s of the time at %s ranks. Its seconds are ~ %s",
                     share < LEAST_SHARE ? "No MPI call stops the scaling yet. " : "", function,
                     share < LEAST_SHARE ? "is the nearest" : "will stop the scaling",
                     jm_percent(share).text, jm_amount(jm_json_number(call, "ranks")).text,
                     jm_json_text_or(call, "formula", ""));
    jm_add_wrapped(out, "MPI        ", LABEL_WIDTH, text, 0);
}

void jm_advice_text(struct json_object *value, struct jm_buffer *out)
{
    if (jm_json_length(jm_json_get(value, "sizes")) > 0) {
        struct jm_buffer text = {0};
        add_heading(out, value);
        jm_buffer_add(&text, jm_json_text_or(value, "formula", ""));
        jm_add_wrapped(out, "wall_seconds ~ ", strlen("wall_seconds ~ "), &text, 0);
        jm_buffer_add(out, "\n");
        add_sizes(out, jm_json_get(value, "sizes"));
        jm_buffer_add(out, "\n");
        add_choices(out, value, &text);
        add_bottleneck(out, jm_json_get(value, "bottleneck"), &text);
        jm_drop_scratch(out, &text);
    }
    jm_add_caveats(out, value);
}
