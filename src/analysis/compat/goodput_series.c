#include "analysis/compat/goodput_series.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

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
};

static const char *const google_types[JM_BADPUT_COUNT] = {
    [JM_BADPUT_ACCELERATOR_INITIALIZATION] = "TPU_INITIALIZATION",
    [JM_BADPUT_TRAINING_PREP] = "TRAINING_PREP",
    [JM_BADPUT_PROGRAM_STARTUP] = "PROGRAM_STARTUP",
    [JM_BADPUT_DATA_LOADING_SYNC] = "DATA_LOADING_SYNC",
    [JM_BADPUT_CHECKPOINT_SAVE] = "UNPRODUCTIVE_CHECKPOINT_SAVE_TIME",
    [JM_BADPUT_CHECKPOINT_RESTORE] = "UNPRODUCTIVE_CHECKPOINT_RESTORE_TIME",
    [JM_BADPUT_WASTED_PROGRESS] = "WASTED_PROGRESS_FROM_DISRUPTION",
    [JM_BADPUT_INFRASTRUCTURE_RECOVERY] = "INFRASTRUCTURE_RECOVERY_FROM_DISRUPTION",
    [JM_BADPUT_CUSTOM] = "CUSTOM_BADPUT_EVENTS",
    [JM_BADPUT_OTHER] = "OTHER",
};

struct writer {
    const struct jm_goodput_export *options;
    struct jm_series_set *set;
    struct jm_goodput goodput;
    struct jm_buffer key, source;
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

static void put_badput(struct writer *writer, enum gauge gauge, const char *more, double scale)
{
    const struct jm_goodput *goodput = &writer->goodput;
    const struct jm_custom_badput elastic[] = {
        {"ELASTIC_SLICE_DOWN", goodput->slice_down_seconds},
        {"ELASTIC_SCALE_UP", goodput->scale_up_seconds},
        {"ELASTIC_REINITIALIZATION", goodput->reinitialization_seconds},
    };
    double seconds[JM_BADPUT_COUNT];
    memcpy(seconds, goodput->badput_seconds, sizeof seconds);
    for (size_t i = 0; i < JM_COUNT(elastic); i++) {
        if (!(elastic[i].seconds > 0))
            continue;
        put_gauge(writer, gauge, elastic[i].name, more, elastic[i].seconds * scale);
        seconds[JM_BADPUT_INFRASTRUCTURE_RECOVERY] -= elastic[i].seconds;
    }
    for (enum jm_badput bucket = 0; bucket < JM_BADPUT_COUNT; bucket++)
        if (bucket != JM_BADPUT_CUSTOM &&
            !jm_badput_is_unknown(goodput, &writer->options->facts, bucket))
            put_gauge(writer, gauge, google_types[bucket], more, fmax(seconds[bucket], 0) * scale);
    for (size_t i = 0; i < goodput->custom_count; i++) {
        jm_buffer_truncate(&writer->source, 0);
        jm_buffer_printf(&writer->source, "%s.", google_types[JM_BADPUT_CUSTOM]);
        jm_add_utf8(&writer->source, goodput->custom[i].name);
        put_gauge(writer, gauge, jm_buffer_text(&writer->source), more,
                  goodput->custom[i].seconds * scale);
    }
}

static void put_times(struct writer *writer)
{
    const struct jm_goodput *goodput = &writer->goodput;
    put_gauge(writer, GOODPUT_TIME, "TOTAL", "", goodput->productive_seconds);
    put_badput(writer, BADPUT_TIME, "", 1);
    put_gauge(writer, ELAPSED_TIME, NULL, CUMULATIVE, goodput->elapsed_seconds);
    put_gauge(writer, DEVIATION, NULL, "", goodput->step_time_deviation_seconds);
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
    for (size_t i = 0; i < JM_COUNT(gauges); i++)
        if (jm_starts_with(key, gauges[i].name) &&
            jm_starts_with(key + strlen(gauges[i].name), ACCELERATOR_LABEL))
            return true;
    return false;
}
