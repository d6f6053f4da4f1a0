/* A file for `jobmeter model` or `jobmeter period`. */
#include <stdlib.h>

#include "analysis/period.h"
#include "analysis/scaling.h"
#include "formats/plain_text.h"
#include "formats/signal_file.h"
#include "formats/study_file.h"
#include "fuzz/targets.h"

static void fit(const struct jm_sweep *sweep, size_t param_count)
{
    struct jm_next_runs next;
    jm_next_runs(sweep, param_count, &next);
    for (int mode = JM_MODE_DEFAULT; sweep->count >= 2 && mode <= JM_MODE_EXTRAP; mode++) {
        struct jm_model model;
        assert_int_equal(jm_model_fit(sweep, param_count, mode, &model), 0);
        jm_model_predict(&model, (const double[JM_STUDY_MAX_PARAMS]){64, 64, 64, 64});
        jm_model_free(&model);
    }
}

static void read_study(const char *text)
{
    struct jm_study study = {0};
    if (jm_study_read(text, (struct jm_study_columns){0}, &study, NULL) == 0 && study.sweep_count)
        fit(study.sweeps[0], study.param_count);
    jm_study_free(&study);
}

static void read_signal(const char *text, size_t size)
{
    struct jm_signal signal = {0};
    char name[JM_SIGNAL_NAME_SIZE];
    if (jm_signal_parse(text, size, NULL, &signal, name, NULL) == 0) {
        struct jm_period period;
        assert_int_equal(jm_period_find(&signal, &period, NULL), 0);
        assert_true(!period.periodic || period.seconds > 0);
        free(period.phases);
    }
    free(signal.points);
}

void fuzz_model(const char *data, size_t size)
{
    struct jm_buffer text = {0};
    if (jm_plain_text(data, size, 1 << 16, &text, NULL) == 0) {
        read_study(jm_buffer_text(&text));
        read_signal(jm_buffer_text(&text), text.size);
    }
    jm_buffer_free(&text);
}
