#include "formats/loader_cache.h"

#include <stdint.h>
#include <string.h>

#define MAGIC "glibc-ld.so.cache1.1"
#define HEADER_BYTES 48

struct entry {
    uint32_t flags;
    uint32_t name; /* Both are offsets from the header. */
    uint32_t path;
    uint32_t unused[3];
};

const char *jm_loader_cache_next(const struct jm_buffer *cache, const char *name, size_t *cursor)
{
    /* Before glibc 2.32, a table in an older format comes first. */
    const char *header = memmem(jm_buffer_text(cache), cache->size, MAGIC, strlen(MAGIC));
    size_t size = header ? cache->size - (size_t)(header - cache->data) : 0;
    if (size < HEADER_BYTES)
        return NULL;
    uint32_t count;
    struct entry entry;
    memcpy(&count, header + strlen(MAGIC), sizeof count);
    while (*cursor < count && *cursor < (size - HEADER_BYTES) / sizeof entry) {
        memcpy(&entry, header + HEADER_BYTES + (*cursor)++ * sizeof entry, sizeof entry);
        if (entry.name < size && entry.path < size && strcmp(header + entry.name, name) == 0)
            return header + entry.path;
    }
    return NULL;
}
