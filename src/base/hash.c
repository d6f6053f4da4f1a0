#include "base/hash.h"

#include <endian.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state ^ (state >> 29);
}

uint64_t jm_hash(const void *bytes, size_t size, uint64_t seed)
{
    const unsigned char *at = bytes;
    uint64_t state = mix(seed + 0x2545f4914f6cdd1dU, size);
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        state = mix(state, le64toh(word));
    }
    word = 0;
    for (size_t i = 0; i < size; i++)
        word |= (uint64_t)at[i] << (8 * i);
    return mix(mix(state, word), 0);
}

uint64_t jm_hash_text(const char *text, uint64_t seed)
{
    return jm_hash(text, strlen(text), seed);
}

uint64_t jm_unique_bits(void)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits)
        return bits;
    return mix(mix((uint64_t)getpid(), (uint64_t)jm_monotonic_ns()), (uintptr_t)&bits);
}
