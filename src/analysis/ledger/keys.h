/* Small numbers for what does not fit in an entry. Equal contents get the same number. */
#ifndef JM_ANALYSIS_LEDGER_KEYS_H
#define JM_ANALYSIS_LEDGER_KEYS_H

#include <stddef.h>
#include <stdint.h>

#include "base/map.h"

#define JM_NO_INDEX UINT32_MAX

struct jm_key {
    uint32_t id;
    uint32_t latest; /* For the owner's use; starts as JM_NO_INDEX. */
    unsigned char bytes[];
};

/* All zeroes is empty. */
struct jm_keys {
    struct jm_key **items; /* By id. */
    size_t count;
    struct jm_map map;
};

/* Finds or adds the key. NULL without memory. */
struct jm_key *jm_keys_intern(struct jm_keys *keys, const void *bytes, size_t size);
void jm_keys_free(struct jm_keys *keys);

#endif
