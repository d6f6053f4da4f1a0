#include "collect/gpu/emit.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "collect/gpu/sample.h"

int jm_gpu_emitter_finish(struct jm_gpu_emitter *emitter)
{
    jm_buffer_free(&emitter->rendered);
    jm_buffer_free(&emitter->key);
    return emitter->failed ? -ENOMEM : 0;
}

void jm_gpu_label(struct jm_gpu_emitter *emitter, const char *name, const char *value)
{
    struct jm_label *labels = emitter->labels;
    size_t place = 0;
    while (place < emitter->label_count && strcmp(labels[place].name, name) < 0)
        place++;
    if (place == emitter->label_count || strcmp(labels[place].name, name) != 0) {
        if (emitter->label_count == JM_GPU_LABELS_MAX)
            return;
        memmove(labels + place + 1, labels + place,
                (emitter->label_count++ - place) * sizeof *labels);
    }
    labels[place] = (struct jm_label){name, value ? value : ""};
    jm_buffer_truncate(&emitter->rendered, 0);
}

static struct jm_series *series_for(struct jm_gpu_emitter *emitter, enum jm_series_kind kind,
                                    const char *name, const char *help)
{
    struct jm_buffer *key = &emitter->key;
    if (emitter->rendered.size == 0) {
        jm_buffer_truncate(key, 0);
        jm_add_series_key(key, "", emitter->labels, emitter->label_count);
        jm_add_utf8(&emitter->rendered, jm_buffer_text(key));
    }
    jm_buffer_truncate(key, 0);
    jm_buffer_add(key, emitter->prefix);
    jm_buffer_add(key, name);
    jm_buffer_append(key, jm_buffer_text(&emitter->rendered), emitter->rendered.size);
    struct jm_series *series = key->failed || emitter->rendered.failed
                                   ? NULL
                                   : jm_series_get(emitter->into, kind, key->data, help);
    emitter->failed |= !series;
    return series;
}

void jm_gpu_count(struct jm_gpu_emitter *emitter, const char *name, const char *help, double amount)
{
    struct jm_series *series = isnan(amount) ? NULL : series_for(emitter, JM_COUNTER, name, help);
    if (series)
        series->total += amount;
}

void jm_gpu_observe(struct jm_gpu_emitter *emitter, const char *name, const char *help,
                    double value)
{
    struct jm_series *series = isnan(value) ? NULL : series_for(emitter, JM_GAUGE, name, help);
    if (series)
        jm_gauge_observe(&series->gauge, value, emitter->time);
}

void jm_gpu_count_throttles(struct jm_gpu_emitter *emitter, int mask, double seconds, bool all)
{
    static const char *const reasons[] = {
#define X(bit, reason) [bit] = (reason),
        JM_GPU_THROTTLES(X)
#undef X
    };
    for (size_t bit = 1; mask >= 0 && bit < sizeof reasons / sizeof *reasons; bit++) {
        if (!all && !(mask >> bit & 1))
            continue;
        jm_gpu_label(emitter, "reason", reasons[bit]);
        jm_gpu_count(emitter, "throttled_seconds_total", "Time for which the clocks were held down",
                     mask >> bit & 1 ? seconds : 0);
        jm_gpu_label(emitter, "reason", NULL);
    }
}
