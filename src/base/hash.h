#ifndef JM_BASE_HASH_H
#define JM_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* A 64-bit hash for tables, names and checksums. It is stored in files, so it never changes, and
 * it is the same on every machine. Not for secrets. Chain calls through `seed`. */
uint64_t jm_hash(const void *bytes, size_t size, uint64_t seed);
uint64_t jm_hash_text(const char *text, uint64_t seed);

/* 64 bits that differ between calls, processes and hosts. Never blocks. */
uint64_t jm_unique_bits(void);

#endif
