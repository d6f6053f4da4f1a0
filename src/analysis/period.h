/* The dominant period of a signal. docs/periods.md explains the method. */
#ifndef JM_ANALYSIS_PERIOD_H
#define JM_ANALYSIS_PERIOD_H

#include <stdbool.h>

#include "base/error.h"
#include "metrics/signal.h"

struct jm_time_range {
    double start, end;
};

/* Times are on the signal's clock. */
struct jm_period {
    bool periodic;
    const char *why_not;    /* A static clause: "it does not change". */
    double seconds;         /* NAN unless periodic, as is the next. */
    double next_phase_time; /* The first start after the signal's end. */
    double confidence;      /* 0 to 1: how regular it is. It is no probability. */
    struct jm_time_range covered;
    struct jm_time_range *phases; /* Where the signal is high; release with free(). */
    size_t phase_count;
};

/* The signal is sorted. Fails with -ENOMEM, or -ELIBACC without KissFFT. */
int jm_period_find(const struct jm_signal *signal, struct jm_period *out, struct jm_error *err);

/* The part of a signal that is amplitude * cos(2 pi frequency (t - first time) + phase). */
struct jm_wave {
    double amplitude, phase;
};

struct jm_wave jm_wave_at(const struct jm_signal *signal, double frequency_hz);

#endif
