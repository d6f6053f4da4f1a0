/* FTIO's input: {MODE: {"bandwidth": {...}}}, once or on many lines, or the inner object alone.
 * The bandwidth is that of each request, or already summed. */
#ifndef JM_FORMATS_FTIO_H
#define JM_FORMATS_FTIO_H

#include "formats/signal_file.h"

/* As jm_signal_parse(), but the points may be few and unsorted. Without `mode` it reads write_sync,
 * or else the first that has data. */
int jm_ftio_parse(const char *text, size_t size, const char *mode, struct jm_signal *out,
                  char name[JM_SIGNAL_NAME_SIZE], struct jm_error *err);

#endif
