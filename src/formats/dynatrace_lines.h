/* Dynatrace's metric ingestion protocol. */
#ifndef JM_FORMATS_DYNATRACE_LINES_H
#define JM_FORMATS_DYNATRACE_LINES_H

#include "base/buffer.h"
#include "formats/prometheus.h"

#define JM_DYNATRACE_LINES_MAX 1000
#define JM_DYNATRACE_BYTES_MAX 1000000
#define JM_DYNATRACE_DIMENSIONS_MAX 49 /* A OneAgent adds one. */

struct jm_dynatrace_point {
    const char *name;
    const struct jm_label *labels;
    size_t label_count;
    bool is_delta; /* A counter's rise, or else a gauge's value. */
    double value;
    double time; /* Unix seconds. */
};

/* Appends a line, with its key and dimensions made valid. False, and nothing, if the value is not
 * finite or there are too many labels. */
bool jm_dynatrace_add_line(struct jm_buffer *out, const struct jm_dynatrace_point *point);

#endif
