/* What a push's path says, read as the Pushgateway reads it. */
#ifndef JM_FORMATS_PUSH_REQUEST_H
#define JM_FORMATS_PUSH_REQUEST_H

#include "formats/prometheus.h"

struct jm_group_key {
    struct jm_label labels[JM_LABELS_MAX]; /* Sorted by name. */
    size_t count;
    const char *job;
};

/* Reads job[@base64]/JOB{/NAME[@base64]/VALUE}, already percent-decoded. `out` points into `path`,
 * which is overwritten. Fails with -EBADMSG, or with -E2BIG past a limit on labels. */
int jm_group_key_parse(char *path, struct jm_group_key *out, struct jm_error *err);

#endif
