#include "api/compat/proxy_ftio.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/period.h"
#include "api/compat/proxy_reply.h"
#include "base/text.h"

#define MAX_WAVES 10
/* Of the metrics that are looked at for one reply. */
#define MAX_METRICS 2000

struct models {
    struct json_object *all;
    bool slopes, only_periodic;
};

/* The first `count` harmonics. FTIO's amplitude is that of a DFT which is not normalised. */
static void put_waves(struct json_object *value, const char *frequency_key,
                      const struct jm_signal *signal, const struct jm_period *period, size_t count)
{
    struct json_object *frequencies = jm_json_put_array(value, frequency_key);
    struct json_object *confidences = jm_json_put_array(value, "conf");
    struct json_object *amplitudes = jm_json_put_array(value, "amp");
    struct json_object *phases = jm_json_put_array(value, "phi");
    for (size_t i = 1; i <= count; i++) {
        double frequency = (double)i / period->seconds;
        struct jm_wave wave = jm_wave_at(signal, frequency);
        jm_json_put_number(frequencies, NULL, frequency);
        jm_json_put_number(confidences, NULL, period->confidence / (double)i);
        jm_json_put_number(amplitudes, NULL, wave.amplitude * (double)(signal->count - 1) / 2);
        jm_json_put_number(phases, NULL, wave.phase);
    }
}

static void put_model(struct json_object *value, const char *name, const struct jm_signal *signal,
                      const struct jm_period *period, double step)
{
    size_t waves =
        period->periodic ? (size_t)fmin(fmax(period->seconds / step / 2, 1), MAX_WAVES) : 0;
    double total = 0;
    for (size_t i = 1; i < signal->count; i++)
        total += fmax(signal->points[i - 1].value, 0) *
                 (signal->points[i].time - signal->points[i - 1].time);
    jm_json_put_text(value, "metric", name);
    put_waves(value, "dominant_freq", signal, period, waves > 0);
    jm_json_put_number(value, "t_start", 0);
    jm_json_put_seconds(value, "t_end", fmax(period->covered.end - period->covered.start, 0));
    jm_json_put_number(value, "total_bytes", round(total));
    jm_json_put_number(value, "ranks", 0);
    jm_json_put_number(value, "freq", step > 0 ? 1 / step : 0);
    put_waves(jm_json_put_object(value, "top_freq"), "freq", signal, period, waves);
    jm_json_put_number(value, "n_samples", fmax((double)signal->count - 1, 0));
    struct json_object *names = jm_json_put_array(value, "wave_names");
    for (size_t i = 1; i <= waves; i++) {
        char text[48];
        snprintf(text, sizeof text, "every %.4g s", period->seconds / (double)i);
        jm_json_put_text(names, NULL, text);
    }
}

static int add_model(void *context, const char *name, const struct jm_trace_curve *curve,
                     struct jm_error *err)
{
    struct models *models = context;
    struct jm_trace_curve read_as = *curve;
    read_as.is_gauge &= !models->slopes;
    struct jm_signal signal = {0};
    struct jm_period period = {0};
    int rc = jm_signal_from_curve(&read_as, &signal) < 0
                 ? jm_fail(err, -ENOMEM, "no memory for the trace")
                 : jm_period_find(&signal, &period, err);
    /* A counter's model is that of its rate, under either name. */
    int last = models->only_periodic ? !curve->is_gauge : models->slopes;
    for (int slopes = models->slopes;
         slopes <= last && rc == 0 && (period.periodic || !models->only_periodic); slopes++) {
        char key[sizeof JM_PROXY_SLOPE_PREFIX + JM_PROXY_NAME_SIZE];
        snprintf(key, sizeof key, "%s%s", slopes ? JM_PROXY_SLOPE_PREFIX : "", name);
        put_model(jm_json_put_object(models->all, key), key, &signal, &period,
                  curve->period_seconds);
    }
    free(period.phases);
    free(signal.points);
    return rc;
}

int jm_proxy_write_ftio_model(const struct jm_proxy_trace *trace, const char *name,
                              struct jm_buffer *out, struct jm_error *err)
{
    bool slopes = jm_starts_with(name, JM_PROXY_SLOPE_PREFIX);
    name += slopes ? sizeof JM_PROXY_SLOPE_PREFIX - 1 : 0;
    struct jm_trace_curve curve = {0};
    struct models models = {.all = json_object_new_object(), .slopes = slopes};
    int rc = jm_proxy_read_metric(trace, name, &curve, err);
    if (rc == 0 && (rc = add_model(&models, name, &curve, err)) == 0) {
        jm_json_member model = jm_json_first(models.all);
        rc = model ? jm_answer_json(json_object_get(jm_json_value(model)), out, err)
                   : jm_fail(err, -ENOMEM, "no memory for the model");
    }
    json_object_put(models.all);
    jm_trace_curve_free(&curve);
    return rc;
}

int jm_proxy_write_ftio_models(const struct jm_proxy_trace *trace, struct jm_buffer *out,
                               struct jm_error *err)
{
    struct json_object *reply = json_object_new_object();
    struct models models = {.all = jm_json_put_object(reply, "models"), .only_periodic = true};
    int rc = jm_proxy_each_metric(trace, MAX_METRICS, add_model, &models, err);
    if (rc == 0)
        return jm_answer_json(reply, out, err);
    json_object_put(reply);
    return rc;
}
