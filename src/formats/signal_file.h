/* A signal from a user's file: a CSV of times and values, or FTIO's JSON or JSON Lines. */
#ifndef JM_FORMATS_SIGNAL_FILE_H
#define JM_FORMATS_SIGNAL_FILE_H

#include "base/error.h"
#include "metrics/signal.h"

#define JM_SIGNAL_NAME_SIZE 256

/* `text` is from jm_plain_text(). `metric` picks a column or one of FTIO's modes, and may be NULL;
 * `name` is set to what was read, or "". `out` starts empty. It ends sorted, and has two times or
 * more. Errors name the place, but not the file. Free the points either way. */
int jm_signal_parse(const char *text, size_t size, const char *metric, struct jm_signal *out,
                    char name[JM_SIGNAL_NAME_SIZE], struct jm_error *err);

#endif
