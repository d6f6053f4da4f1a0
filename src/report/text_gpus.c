/* The job's GPUs: a few lines however many there are, and in the full report a row for each. */
#include <math.h>

#include "report/text.h"

#define SMALLEST 0.0001
#define PLACE_WIDTH 16
#define HOUR 3600.0
#define JOULES_PER_KWH 3.6e6
/* Throttling for a smaller share of the time held is not worth a word. */
#define NOTABLE_THROTTLING 0.01

static struct jm_figure gpu_time(double seconds, bool in_hours)
{
    return in_hours ? jm_rough(seconds / HOUR) : jm_duration(seconds);
}

static void add_small(struct jm_buffer *line, double amount, const char *unit)
{
    jm_buffer_printf(line, " (%s%.2g %s)", amount < SMALLEST ? "<" : "", fmax(amount, SMALLEST),
                     unit);
}

static void add_place(struct jm_buffer *line, struct json_object *gpu)
{
    jm_buffer_printf(line, "GPU %s of %s", jm_amount(jm_json_number(gpu, "index")).text,
                     jm_json_text_or(gpu, "host", "?"));
}

static void add_totals(struct jm_buffer *line, struct json_object *resources, size_t count)
{
    double held = jm_json_number(resources, "gpu_held_seconds"),
           used = jm_json_number(resources, "gpu_used_seconds");
    double idle = jm_json_number(resources, "gpu_idle_seconds"),
           joules = jm_json_number(resources, "gpu_energy_joules");
    bool in_hours = held >= HOUR / 10;
    jm_buffer_printf(line, "%zu held for %s", count, gpu_time(held, in_hours).text);
    if (in_hours)
        jm_buffer_add(line, " GPU-hours");
    else
        add_small(line, held / HOUR, "GPU-hours");
    if (used + idle > 0)
        jm_buffer_printf(line, ": %s used (%s), %s idle", gpu_time(used, in_hours).text,
                         jm_percent(used / (used + idle)).text, gpu_time(idle, in_hours).text);
    else
        jm_buffer_add(line, ", use unknown");
    if (joules >= JOULES_PER_KWH / 100) {
        jm_buffer_printf(line, "; %s kWh", jm_rough(joules / JOULES_PER_KWH).text);
    } else if (joules > 0) {
        jm_buffer_printf(line, "; %s", jm_energy(joules).text);
        add_small(line, joules / JOULES_PER_KWH, "kWh");
    }
}

static void add_memory(struct jm_buffer *line, struct json_object *gpus)
{
    double least = NAN, most = NAN, capacity = NAN;
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        struct json_object *gpu = jm_json_at(gpus, i);
        double peak = jm_json_get(gpu, "unused") ? NAN : jm_json_number(gpu, "peak_memory_bytes");
        least = fmin(least, peak);
        capacity = peak >= fmax(most, 0) ? jm_json_number(gpu, "memory_bytes") : capacity;
        most = fmax(most, peak);
    }
    if (!(most > 0))
        return;
    jm_buffer_printf(line, "; peak memory %s", jm_bytes(least).text);
    if (most > least * 1.01)
        jm_buffer_printf(line, " to %s", jm_bytes(most).text);
    if (capacity > 0)
        jm_buffer_printf(line, " of %s", jm_bytes(capacity).text);
}

static void add_outlier(struct jm_buffer *line, struct json_object *outlier)
{
    double value = jm_json_number(outlier, "value"), median = jm_json_number(outlier, "median");
    add_place(line, outlier);
    if (jm_says(outlier, "by", "utilization"))
        jm_buffer_printf(line, " stands out: %s used, the median %s", jm_percent(value).text,
                         jm_percent(median).text);
    else
        jm_buffer_printf(line, " stands out: %s MHz when busy, the median %s",
                         jm_amount(round(value / 1e6)).text, jm_amount(round(median / 1e6)).text);
}

/* The first that is serious, else the first: a clean-up follows its cause. */
static struct json_object *leading_xid(struct json_object *gpu)
{
    struct json_object *xids = jm_json_get(gpu, "xids");
    for (size_t i = 0; i < jm_json_length(xids); i++)
        if (json_object_get_boolean(jm_json_get(jm_json_at(xids, i), "serious")))
            return jm_json_at(xids, i);
    return jm_json_at(xids, 0);
}

static double throttled(struct json_object *gpu, const char *reason)
{
    double seconds = jm_json_number(jm_json_get(gpu, "throttled_seconds"), reason);
    return seconds >= NOTABLE_THROTTLING * jm_json_number(gpu, "held_seconds") ? seconds : NAN;
}

/* Appends the worst that can be said of a GPU, and returns how bad that is; 0 for nothing. */
static int add_remark(struct jm_buffer *line, struct json_object *gpu)
{
    struct json_object *xid = leading_xid(gpu);
    double heat = fmax(throttled(gpu, "software_thermal"), throttled(gpu, "hardware_thermal"));
    double brake = throttled(gpu, "power_brake"),
           errors = jm_json_number(gpu, "uncorrected_errors");
    if (xid && (json_object_get_boolean(jm_json_get(xid, "serious")) ||
                !(errors > 0 || jm_json_get(gpu, "lost_seconds")))) {
        jm_buffer_printf(line, "had Xid %.0f, %s: %s", jm_json_number(xid, "xid"),
                         jm_json_text_or(xid, "meaning", ""), jm_json_text_or(xid, "advice", ""));
        return json_object_get_boolean(jm_json_get(xid, "serious")) ? 7 : 4;
    }
    if (jm_json_get(gpu, "lost_seconds")) {
        jm_buffer_printf(line, "was lost for %s",
                         jm_duration(jm_json_number(gpu, "lost_seconds")).text);
        return 6;
    }
    if (errors > 0) {
        jm_buffer_printf(line, "had %s uncorrectable memory error%s", jm_amount(errors).text,
                         jm_plural(errors));
        return 5;
    }
    if (heat > 0 || brake > 0) {
        jm_buffer_printf(line, "was throttled by %s for %s", heat > 0 ? "heat" : "the power brake",
                         jm_duration(heat > 0 ? heat : brake).text);
        return 3;
    }
    bool unused = jm_json_get(gpu, "unused"), shared = jm_json_get(gpu, "shared");
    jm_buffer_add(line, unused   ? "was allotted and never used"
                        : shared ? "was shared with others"
                                 : "");
    return unused ? 2 : shared;
}

static void add_worst_remark(struct jm_buffer *line, struct json_object *gpus)
{
    struct jm_buffer remark = {0};
    struct json_object *worst = NULL;
    int worst_level = 0;
    size_t alike = 0;
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        jm_buffer_truncate(&remark, 0);
        int level = add_remark(&remark, jm_json_at(gpus, i));
        alike = level > worst_level ? 0 : alike + (level == worst_level);
        worst = level > worst_level ? jm_json_at(gpus, i) : worst;
        worst_level = level > worst_level ? level : worst_level;
    }
    jm_drop_scratch(line, &remark);
    if (!worst)
        return;
    add_place(line, worst);
    jm_buffer_add_char(line, ' ');
    add_remark(line, worst);
    if (alike > 0)
        jm_buffer_printf(line, " (and %zu more like it)", alike);
}

void jm_text_gpus(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *gpus = jm_json_get(report, "gpus");
    if (!gpus)
        return;
    struct jm_buffer line = {0};
    add_totals(&line, jm_json_get(report, "resources"), jm_json_length(gpus));
    add_memory(&line, gpus);
    double unseen =
        jm_json_number(jm_json_get(report, "allotted"), "gpus") - (double)jm_json_length(gpus);
    if (unseen > 0)
        jm_buffer_printf(&line, "; %s more allotted and not seen in use", jm_amount(unseen).text);
    jm_add_wrapped(out, "GPUs", JM_LABEL_WIDTH, &line, 3);
    if (jm_json_get(report, "gpu_outlier"))
        add_outlier(&line, jm_json_get(report, "gpu_outlier"));
    jm_add_wrapped(out, "", JM_LABEL_WIDTH, &line, 2);
    add_worst_remark(&line, gpus);
    jm_add_wrapped(out, "", JM_LABEL_WIDTH, &line, 2);
}

static void add_row(struct jm_table *table, struct json_object *gpu)
{
    jm_table_printf(table, "  %s:%s", jm_json_text_or(gpu, "host", "?"),
                    jm_amount(jm_json_number(gpu, "index")).text);
    jm_table_printf(table, "%.12s", jm_json_text_or(gpu, "uuid", ""));
    jm_table_add(table, jm_duration(jm_json_number(gpu, "held_seconds")).text);
    jm_table_add(table, jm_percent(jm_json_number(gpu, "utilization")).text);
    jm_table_add(table, jm_bytes(jm_json_number(gpu, "peak_memory_bytes")).text);
    jm_table_add(table, jm_energy(jm_json_number(gpu, "energy_joules")).text);
    jm_table_add(table, jm_json_text_or(gpu, "name", ""));
}

void jm_text_gpu_table(struct json_object *gpus, struct jm_buffer *out)
{
    static const char *const titles[] = {"GPU",    "UUID",   "held",  "used",
                                         "memory", "energy", "model", NULL};
    struct jm_table table = {
        .align = "llrrrrl", .flexible = 6, .whole = true, .first_width = PLACE_WIDTH};
    for (const char *const *title = titles; *title; title++)
        jm_table_add(&table, *title);
    for (size_t i = 0; i < jm_json_length(gpus); i++)
        add_row(&table, jm_json_at(gpus, i));
    jm_buffer_add_char(out, '\n');
    jm_table_print(&table, out);
    struct jm_buffer line = {0};
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        add_place(&line, jm_json_at(gpus, i));
        jm_buffer_add_char(&line, ' ');
        if (add_remark(&line, jm_json_at(gpus, i)) == 0)
            jm_buffer_truncate(&line, 0);
        jm_add_wrapped(out, "", 2, &line, 0);
    }
}

const char *jm_gpu_reservation(struct json_object *report)
{
    struct json_object *gpus = jm_json_get(report, "gpus"),
                       *resources = jm_json_get(report, "resources");
    struct jm_buffer scratch = {0};
    int worst = 0;
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        int level = add_remark(&scratch, jm_json_at(gpus, i));
        worst = level > worst ? level : worst;
    }
    jm_buffer_free(&scratch);
    if (worst > 1)
        return worst > 3    ? "a GPU had a fault"
               : worst == 3 ? "a GPU was throttled"
                            : "an allotted GPU went unused";
    if (jm_json_number(resources, "gpu_idle_seconds") >
        jm_json_number(resources, "gpu_used_seconds"))
        return "its GPUs were mostly idle";
    return NULL;
}
