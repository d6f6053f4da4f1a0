/* The commonest C calls, sends and polls, measured inside the exported function. The positions are
 * constants there, so the arguments stay in registers. jm_mpi_call does the same for any call. */
#ifndef JM_INTERCEPT_MPI_SHORTCUTS_H
#define JM_INTERCEPT_MPI_SHORTCUTS_H

#include "intercept/mpi_bytes.h"
#include "intercept/mpi_record.h"

#define JM_INLINE static inline __attribute__((always_inline))

JM_INLINE void jm_show_entry(struct jm_mpi_thread *thread, uint32_t cell_number, uint64_t ticks,
                             const void *frame)
{
    struct jm_calls_thread *slot = thread->timing.slot;
    atomic_store_explicit(&slot->cell, cell_number, memory_order_relaxed);
    /* A reader that sees the entry sees its cell. */
    atomic_store_explicit(&slot->entered, ticks, memory_order_release);
    thread->frame = (uintptr_t)frame;
}

JM_INLINE void jm_show_exit(struct jm_mpi_thread *thread)
{
    thread->frame = 0;
    atomic_store_explicit(&thread->timing.slot->entered, 0, memory_order_relaxed);
}

JM_INLINE bool jm_has_shortcut(enum jm_function_id id, const void *caller)
{
    const struct jm_mpi_thread *thread = jm_mpi_thread;
    return __builtin_expect(thread && !thread->frame &&
                                (uintptr_t)caller - thread->shortcuts[id].caller_start <
                                    thread->shortcuts[id].caller_size,
                            1);
}

JM_INLINE jm_word jm_invoke(jm_target target, const jm_word *a, bool wide)
{
    if (!wide)
        return target(a[0], a[1], a[2], a[3], a[4], a[5]);
    return target(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                  a[13]);
}

/* For a poll that is not to be timed. */
JM_INLINE jm_word jm_shortcut_poll(enum jm_function_id id, const jm_word *words, unsigned arity,
                                   unsigned flag, const void *frame)
{
    struct jm_mpi_thread *thread = jm_mpi_thread;
    const struct jm_shortcut *way = &thread->shortcuts[id];
    thread->timing.polls.to_skip--;
    jm_add_alone(&way->cell->calls, 1);
    jm_show_entry(thread, way->cell_number, thread->timing.polls.sampled_at, frame);
    jm_word result = jm_invoke(way->target, words, arity > JM_NARROW);
    jm_show_exit(thread);
    if (__builtin_expect(thread->timing.polls.spinning && !(int)result && *(int *)words[flag], 0))
        jm_timing_end_spin(&thread->timing, way->cell);
    return result;
}

JM_INLINE jm_word jm_shortcut_transfer(enum jm_function_id id, const jm_word *words, unsigned arity,
                                       unsigned count, unsigned type, unsigned peer,
                                       const void *frame)
{
    struct jm_mpi_thread *thread = jm_mpi_thread;
    const struct jm_shortcut *way = &thread->shortcuts[id];
    struct jm_timing *timing = &thread->timing;
    int items = count == JM_NO_ARGUMENT ? 1 : (int)words[count];
    bool sends = items > 0 && (peer == JM_NO_ARGUMENT || (int)words[peer] >= 0);
    jm_word handle = words[type] & way->handle_mask;

    jm_add_alone(&way->cell->calls, 1);
    uint64_t began = jm_timing_mark_if_due(timing, jm_ticks());
    jm_show_entry(thread, way->cell_number, began, frame);
    jm_word result = jm_invoke(way->target, words, arity > JM_NARROW);
    uint64_t ended = jm_ticks(), length = jm_ticks_between(began, ended);
    jm_show_exit(thread);
    jm_add_alone(&way->cell->ticks, length);
    jm_add_alone(&timing->slot->ticks[JM_ACCOUNT_MPI], length);
    jm_timing_mark_if_due(timing, ended);

    if (sends && (int)result == 0)
        jm_add_alone(&way->cell->bytes, jm_bytes_of(way->binding->mpi, items, handle));
    return result;
}

#endif
