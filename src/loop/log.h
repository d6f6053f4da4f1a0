/* The daemon's log: lines on standard error, safe for a terminal. Any thread may call these. */
#ifndef JM_LOOP_LOG_H
#define JM_LOOP_LOG_H

#include <stdarg.h>

#include "base/error.h"

void jm_log(const char *format, ...) JM_PRINTF(1);
void jm_log_list(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* For what may go wrong at every tick: each `format` is printed at most once a minute. */
void jm_log_rarely(const char *format, ...) JM_PRINTF(1);

#endif
