/* This process's segment of MPI calls, made at the first call, and each thread's part of it. The
 * child of a fork starts with none. These keep errno, and any thread may call them. */
#ifndef JM_INTERCEPT_MPI_RECORD_H
#define JM_INTERCEPT_MPI_RECORD_H

#include "intercept/mpi_functions.h"
#include "intercept/mpi_timing.h"
#include "segment/calls.h"

/* What a thread needs to make one call without jm_mpi_call. Its cell is the thread's own. */
struct jm_shortcut {
    uintptr_t caller_start;
    uintptr_t caller_size; /* 0 if there is no shortcut. */
    jm_target target;
    struct jm_calls_cell *cell;
    const struct jm_binding *binding;
    enum jm_form form;
    uint32_t cell_number; /* As jm_calls_thread has it. */
};

struct jm_mpi_thread {
    uintptr_t frame; /* On the stack of the call in progress; 0 outside. */
    struct jm_timing timing;
    struct jm_mpi_thread *next_idle;
    struct jm_calls_cell *cells[JM_FUNCTION_COUNT];
    struct jm_shortcut shortcuts[JM_FUNCTION_COUNT];
    struct jm_calls_thread unseen; /* Its slot, when the segment has no more. */
};

/* This library is preloaded, so its thread-local storage is always static. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local struct jm_mpi_thread *jm_mpi_thread;

/* Gives the calling thread its state and a cell for a function. False without memory. */
bool jm_record_prepare(enum jm_function_id id);

/* An MPI that is known replaces one that is not. */
void jm_record_library(const char *description, bool known);

void jm_record_world(int rank, int size);
void jm_record_usage(void);

static inline void jm_cell_add(const struct jm_calls_cell *cell, _Atomic uint64_t *total,
                               uint64_t amount)
{
    if (__builtin_expect(cell->flags & JM_CELL_SHARED, 0))
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
    else
        jm_add_alone(total, amount);
}

#endif
