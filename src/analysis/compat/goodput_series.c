#include "analysis/compat/goodput_series.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/compat/google_goodput.h"
#include "analysis/unknown_badput.h"
#include "base/array.h"
#include "base/text.h"

#define ACCELERATOR_LABEL "{accelerator_type=\""
#define CUMULATIVE ",window_type=\"cumulative\""

enum gauge {
    GOODPUT_TIME,
    BADPUT_TIME,
    ELAPSED_TIME,
    INTERVAL_GOODPUT,
    INTERVAL_BADPUT,
    DISRUPTIONS,
    DEVIATION,
    MAX_STEP,
    STEPPING_SLICES, /* These come only on request. */
    AVAILABLE_SLICES,
};

static const struct {
    const char *name, *source_label, *help;
} gauges[] = {
    [GOODPUT_TIME] = {"goodput_time", "goodput_source", "Seconds of training that was kept"},
    [BADPUT_TIME] = {"badput_time", "badput_source", "Seconds lost"},
    [ELAPSED_TIME] = {"total_elapsed_time", NULL, "Seconds since the first attempt started"},
    [INTERVAL_GOODPUT] = {"interval_goodput", "goodput_source", "Percent of the window kept"},
    [INTERVAL_BADPUT] = {"interval_badput", "badput_source", "Percent of the window lost"},
    [DISRUPTIONS] = {"disruptions", NULL, "Restarts and rollbacks"},
    [DEVIATION] = {"step_time_deviation", NULL, "Seconds between recent steps' time and the ideal"},
    [MAX_STEP] = {"max_productive_steps", NULL, "The highest step that was kept"},
    [STEPPING_SLICES] = {"stepping_slice_efficiency", NULL, "The share of slices that trained"},
    [AVAILABLE_SLICES] = {"available_slice_efficiency", NULL, "The share of slices that were up"},
};

struct writer {
    const struct jm_goodput_export *options;
    struct jm_series_set *set;
    struct jm_goodput goodput;
    struct jm_buffer key, source;
    bool elastic; /* Of the whole run, so that every window has the same series. */
    bool failed;
};

/* Gives the value to the series in `key`, and empties that. */
static void put(struct writer *writer, enum jm_series_kind kind, const char *help, double value)
{
    const char *key = jm_buffer_text(&writer->key);
    if (isfinite(value) && writer->key.size <= JM_SERIES_KEY_MAX &&
        !jm_series_find(writer->set, kind, key)) {
        struct jm_series *series = jm_series_get(writer->set, kind, key, help);
        value = round(value * 1e6) / 1e6;
        if (!series)
            writer->failed = true;
        else if (kind == JM_COUNTER)
            series->total = value;
        else
            jm_gauge_observe(&series->gauge, value, writer->goodput.end_time);
    }
    jm_buffer_truncate(&writer->key, 0);
}

/* `more` holds the labels that sort last, each after a comma. */
static void put_gauge(struct writer *writer, enum gauge gauge, const char *source, const char *more,
                      double value)
{
    const char *accelerator = writer->options->accelerator_type;
    jm_buffer_printf(&writer->key, "%s" ACCELERATOR_LABEL, gauges[gauge].name);
    jm_add_label_value(&writer->key, accelerator ? accelerator : "UNKNOWN");
    if (source) {
        jm_buffer_printf(&writer->key, "\",%s=\"", gauges[gauge].source_label);
        jm_add_label_value(&writer->key, source);
    }
    jm_buffer_printf(&writer->key, "\"%s}", more);
    put(writer, JM_GAUGE, gauges[gauge].help, value);
}

/* Google's name for a type, or for the custom event of that name unless it is NULL. */
static const char *source_of(struct writer *writer, const char *type, const char *event)
{
    jm_buffer_truncate(&writer->source, 0);
    for (; *type; type++)
        jm_buffer_add_char(&writer->source, (char)toupper((unsigned char)*type));
    if (event) {
        jm_buffer_add_char(&writer->source, '.');
        jm_add_utf8(&writer->source, event);
    }
    return jm_buffer_text(&writer->source);
}

static void put_badput(struct writer *writer, enum gauge gauge, const char *more, double scale)
{
    /* NAN keeps a type out. Custom events go by name, and loads that did not block cost nothing. */
    struct jm_goodput shown = writer->goodput;
    shown.badput_seconds[JM_BADPUT_CUSTOM] = shown.async_loading_seconds = NAN;
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (jm_badput_is_unknown(&writer->goodput, &writer->options->facts, bucket))
            shown.badput_seconds[bucket] = NAN;
    struct jm_google_badput types[JM_GOOGLE_TYPE_COUNT];
    size_t count = jm_google_badput(&shown, writer->elastic, types);
    for (size_t i = 0; i < count; i++)
        put_gauge(writer, gauge, source_of(writer, types[i].name, NULL), more,
                  types[i].seconds * scale);
    for (size_t i = 0; i < shown.custom_count; i++)
        put_gauge(writer, gauge, source_of(writer, JM_GOOGLE_CUSTOM, shown.custom[i].name), more,
                  shown.custom[i].seconds * scale);
}

static void put_times(struct writer *writer)
{
    const struct jm_goodput *goodput = &writer->goodput;
    put_gauge(writer, GOODPUT_TIME, "TOTAL", "", goodput->productive_seconds);
    put_badput(writer, BADPUT_TIME, "", 1);
    put_gauge(writer, ELAPSED_TIME, NULL, CUMULATIVE, goodput->elapsed_seconds);
    put_gauge(writer, DEVIATION, NULL, "", goodput->step_time_deviation_seconds);
    if (writer->options->slices) {
        const char *whole = ",window_type=\"CUMULATIVE\"";
        put_gauge(writer, STEPPING_SLICES, NULL, whole, goodput->stepping_slice_efficiency);
        put_gauge(writer, AVAILABLE_SLICES, NULL, whole, goodput->available_slice_efficiency);
    }
    jm_buffer_add(&writer->key, JM_SERIES_IDEAL_STEP);
    put(writer, JM_GAUGE, "Seconds that a step ideally takes", goodput->ideal_step_seconds);

    jm_buffer_add(&writer->key, "jobmeter_goodput_seconds_total");
    put(writer, JM_COUNTER, gauges[GOODPUT_TIME].help, goodput->productive_seconds);
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++) {
        if (jm_badput_is_unknown(goodput, &writer->options->facts, bucket))
            continue;
        jm_buffer_printf(&writer->key, "jobmeter_badput_seconds_total{source=\"%s\"}",
                         jm_badput_key(bucket));
        put(writer, JM_COUNTER, gauges[BADPUT_TIME].help, goodput->badput_seconds[bucket]);
    }
}

static int summarize(struct writer *writer, struct jm_ledger *ledger, double window_seconds)
{
    struct jm_ledger_query query = JM_WHOLE_JOB;
    query.now = writer->options->now;
    query.window_seconds = window_seconds;
    if (writer->options->ideal_step_seconds > 0)
        query.ideal_step_seconds = writer->options->ideal_step_seconds;
    return jm_ledger_summarize(ledger, query, &writer->goodput, NULL);
}

static int put_windows(struct writer *writer, struct jm_ledger *ledger)
{
    static const double usual[] = {3600, 86400, 3 * 86400, 5 * 86400};
    const struct jm_goodput_export *options = writer->options;
    const double *windows = options->window_seconds ? options->window_seconds : usual;
    size_t count = options->window_seconds ? options->window_count : JM_COUNT(usual);
    for (size_t i = 0; i < count; i++) {
        int rc = summarize(writer, ledger, windows[i]);
        if (rc < 0)
            return rc;
        char label[64];
        snprintf(label, sizeof label, ",rolling_window_size=\"%.15g\"", windows[i]);
        double scale = 100 / writer->goodput.elapsed_seconds;
        put_gauge(writer, INTERVAL_GOODPUT, "TOTAL", label,
                  writer->goodput.productive_seconds * scale);
        put_badput(writer, INTERVAL_BADPUT, label, scale);
    }
    return 0;
}

int jm_goodput_series(struct jm_ledger *ledger, const struct jm_goodput_export *options,
                      struct jm_series_set *set)
{
    struct writer writer = {.options = options, .set = set};
    int rc = summarize(&writer, ledger, NAN);
    if (rc < 0)
        return rc;
    writer.elastic = writer.goodput.slice_down_seconds > 0 || writer.goodput.scale_up_seconds > 0 ||
                     writer.goodput.reinitialization_seconds > 0;
    put_gauge(&writer, DISRUPTIONS, NULL, CUMULATIVE, (double)writer.goodput.disruptions);
    put_gauge(&writer, MAX_STEP, NULL, "", (double)writer.goodput.max_productive_step);
    if (options->facts.has_durations) {
        put_times(&writer);
        rc = put_windows(&writer, ledger);
    }
    if (writer.failed || writer.key.failed || writer.source.failed)
        rc = -ENOMEM;
    jm_buffer_free(&writer.key);
    jm_buffer_free(&writer.source);
    return rc;
}

bool jm_is_labelled_goodput_gauge(const char *key)
{
    for (size_t i = 0; i < STEPPING_SLICES; i++)
        if (jm_starts_with(key, gauges[i].name) &&
            jm_starts_with(key + strlen(gauges[i].name), ACCELERATOR_LABEL))
            return true;
    return false;
}
