/* The body of a JM_SEGMENT_CALLS segment. It names its own functions, so a reader needs no table.
 *
 * Times are in ticks of a clock of the writer's choice, unless their name says otherwise. A writer
 * ends a call by clearing `entered` and then adding to the totals. A reader that copies the cells
 * before the threads therefore never counts a call both as finished and as in progress. */
#ifndef JM_SEGMENT_CALLS_H
#define JM_SEGMENT_CALLS_H

#include <stdatomic.h>
#include <stdint.h>

#define JM_CALLS_VERSION 1
#define JM_CALLS_MAX_THREADS 128
#define JM_CALLS_MAX_CELLS 1536
#define JM_CALLS_MAX_FUNCTIONS 1024
#define JM_CALLS_USAGE_SLOTS 32

/* The two accounts of a thread's time. */
enum jm_calls_account {
    JM_ACCOUNT_MPI,
    JM_ACCOUNT_FILE,
    JM_ACCOUNT_COUNT,
};

enum jm_cell_flag {
    JM_CELL_HAS_BYTES = 1,
    JM_CELL_FILE = 2,   /* Its time belongs to JM_ACCOUNT_FILE. */
    JM_CELL_SHARED = 4, /* Several threads add to it. */
};

struct jm_calls_header {
    _Atomic uint32_t version; /* 0 until the writer has set the clock's rate. */
    _Atomic uint32_t unknown_abi;
    /* Each is raised, with release, once its new item is filled in. */
    _Atomic uint32_t thread_count;
    _Atomic uint32_t cell_count;
    _Atomic int32_t world_rank;
    _Atomic int32_t world_size; /* 0 before MPI_Init returns. Set after the rank. */
    _Atomic double ns_per_tick;
    char library[128];

    _Atomic int64_t usage_ns; /* Set after the rest. */
    double peak_rss_bytes;
    uint32_t usage_count;
    uint32_t unused[19];
    double usage[JM_CALLS_USAGE_SLOTS]; /* In the order of JM_USAGE_FIELDS. */
};

/* One thread; when it ends, another takes over and adds to the same totals. */
struct jm_calls_thread {
    _Atomic uint64_t ticks[JM_ACCOUNT_COUNT];
    _Atomic uint64_t cpu_ns[JM_ACCOUNT_COUNT];
    _Atomic uint64_t entered; /* When the call in progress began; 0 outside. */
    _Atomic uint32_t cell;    /* Of the latest call, plus one; 0 if none. */
    _Atomic int32_t tid;
    /* One moment on three clocks, at most a few milliseconds before the latest call began. */
    _Atomic uint64_t mark_ticks;
    _Atomic int64_t mark_ns; /* CLOCK_MONOTONIC. */
    _Atomic int64_t mark_cpu_ns;
    uint64_t unused[7];
};

/* One function's totals, from one thread unless it is shared. */
struct jm_calls_cell {
    _Atomic uint64_t calls; /* Raised as a call begins. */
    _Atomic uint64_t ticks;
    _Atomic uint64_t bytes;
    uint16_t function; /* Equal in the cells of one function, within this segment. */
    uint16_t flags;
    char name[36];
};

struct jm_calls_body {
    struct jm_calls_header header;
    struct jm_calls_thread threads[JM_CALLS_MAX_THREADS];
    struct jm_calls_cell cells[JM_CALLS_MAX_CELLS];
};

_Static_assert(sizeof(struct jm_calls_header) == 512, "the layout is a stored format");
_Static_assert(sizeof(struct jm_calls_thread) == 128, "the layout is a stored format");
_Static_assert(sizeof(struct jm_calls_cell) == 64, "the layout is a stored format");

#endif
