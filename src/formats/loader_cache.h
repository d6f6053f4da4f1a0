/* glibc's /etc/ld.so.cache: where the loader finds a library by name. */
#ifndef JM_FORMATS_LOADER_CACHE_H
#define JM_FORMATS_LOADER_CACHE_H

#include <stddef.h>

#include "base/buffer.h"

/* The next path listed for `name`, or NULL; each architecture has its own. `*cursor` starts at 0.
 * The result points into `cache`, which may be empty or damaged. */
const char *jm_loader_cache_next(const struct jm_buffer *cache, const char *name, size_t *cursor);

#endif
