/* Signals as people name them. */
#ifndef JM_FORMATS_SIGNALS_H
#define JM_FORMATS_SIGNALS_H

#include "formats/units.h"

/* "SIGTERM", or "signal 42". */
struct jm_figure jm_signal_name(double number);

#endif
