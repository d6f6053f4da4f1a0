/* Slurm's lists of hosts: n[01-03,7],gpu1. */
#ifndef JM_FORMATS_HOST_LIST_H
#define JM_FORMATS_HOST_LIST_H

#include <stddef.h>

#include "base/buffer.h"

/* Appends each name and a NUL. Returns their number; -EBADMSG; -E2BIG past `max_hosts`; or -ENOMEM.
 */
int jm_host_list_expand(const char *list, int max_hosts, struct jm_buffer *out);

#endif
