/* One rank's dump of PyTorch's flight recorder, reduced to where it stands in each process group.
 */
#ifndef JM_FORMATS_FLIGHT_DUMP_H
#define JM_FORMATS_FLIGHT_DUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define JM_FLIGHT_MAX_BYTES ((size_t)256000000)
#define JM_FLIGHT_MAX_RANKS 1000000

struct jm_flight_op {
    char name[48];    /* "all_reduce", "send". */
    char shape[64];   /* "32 Float", where every rank must give the same; else empty. */
    char caller[96];  /* "train.py:12"; or empty. */
    int64_t sequence; /* Within its group. Collectives and transfers are numbered apart. */
    size_t order;     /* Within the dump. */
    int32_t peer;     /* Of a transfer, as a rank of the group; else -1. */
    bool is_transfer;
    bool started;
    double time; /* Unix seconds at which it was issued, or NAN. */
};

struct jm_flight_group {
    char name[72];
    char description[64];
    int32_t *members; /* None if the dump does not say. */
    size_t member_count;
    int64_t entered;           /* The last collective that it issued; 0 if none is on record. */
    struct jm_flight_op *open; /* Not known to have finished, the oldest first. */
    size_t open_count;
    /* Gloo marks a collective that timed out like one that finished. This is the dump's last entry
     * if it may be such a one; else its `sequence` is 0. */
    struct jm_flight_op doubtful;
};

struct jm_flight_dump {
    int32_t rank;
    struct jm_flight_group *groups;
    size_t group_count;
};

/* Takes JSON or a pickle, and sets all but `rank`. -ENOMSG if it is neither, or no dump. Free `out`
 * whatever this returns. */
int jm_flight_dump_read(const char *bytes, size_t size, struct jm_flight_dump *out,
                        struct jm_error *err);
void jm_flight_dump_free(struct jm_flight_dump *dump);

/* The number that ends a file's name, before any extensions; or -1. */
int32_t jm_flight_rank_of(const char *file_name);

#endif
