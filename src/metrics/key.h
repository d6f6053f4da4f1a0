/* Reading a series' key, as in metrics/series.h. */
#ifndef JM_METRICS_KEY_H
#define JM_METRICS_KEY_H

#include "base/buffer.h"

/* Replaces `out` with the label's value, unescaped, and returns it. NULL if the key lacks it. */
const char *jm_key_label(const char *key, const char *name, struct jm_buffer *out);

#endif
