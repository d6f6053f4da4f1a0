/* Fuzz targets: each takes any bytes, and fails a cmocka assertion or a sanitizer's check if a
 * parser does wrong. `data` is not followed by a NUL. scripts/fuzz runs them. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <stdbool.h>

#include "analysis/ledger.h"
#include "support/testing.h"

#define FUZZ_TARGETS(X) \
    X(archive)          \
    X(events)           \
    X(log)              \
    X(model)            \
    X(pickle)           \
    X(proc)             \
    X(push)             \
    X(scrape)           \
    X(segment)          \
    X(tree)             \
    X(words)

#define X(name) void fuzz_##name(const char *data, size_t size);
FUZZ_TARGETS(X)
#undef X

/* NULL if there is none by that name. */
typedef void fuzz_target(const char *data, size_t size);
fuzz_target *fuzz_find(const char *name);

/* An input is cut into pieces at lines of "~~". */
struct pieces {
    const char *at, *end;
    char *piece; /* In memory of its exact size, so that a read past it is seen. */
    size_t size;
};

static inline struct pieces pieces_of(const char *data, size_t size)
{
    return (struct pieces){.at = data, .end = data + size};
}

/* Call it until it returns false, which frees the last piece. */
bool pieces_next(struct pieces *pieces);

/* A copy with a NUL at its end, for free(). */
char *fuzz_text(const char *data, size_t size);

/* Checks that the buckets sum to the elapsed time, and destroys the ledger. */
void fuzz_close_ledger(struct jm_ledger *ledger);

#endif
