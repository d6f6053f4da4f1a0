/* The commonest calls, those that send and C's polls, measured inside the exported function. The
 * positions are constants there, so the arguments stay in registers. jm_mpi_call does the same for
 * any call. */
#ifndef JM_INTERCEPT_MPI_SHORTCUTS_H
#define JM_INTERCEPT_MPI_SHORTCUTS_H

#include "intercept/mpi_bytes.h"
#include "intercept/mpi_record.h"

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

JM_INLINE bool jm_has_shortcut(enum jm_function_id id, enum jm_form form, const void *caller)
{
    const struct jm_mpi_thread *thread = jm_mpi_thread;
    return __builtin_expect(thread && !thread->frame && thread->shortcuts[id].form == form &&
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

/* Where `arity` is a constant, this spares the commonest calls the stores of unused arguments. */
JM_INLINE jm_word jm_invoke_exactly(jm_target target, const jm_word *a, unsigned arity)
{
    if (arity == 7 || arity == 8)
        return target(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    return jm_invoke(target, a, arity > JM_NARROW);
}

/* A call from deeper in the stack than one in progress is MPI calling itself: a Fortran binding, or
 * ROMIO. One from higher up means that an error handler threw or jumped out of the other. */
JM_INLINE bool jm_is_nested(const struct jm_mpi_thread *thread, const void *frame)
{
    return thread && (uintptr_t)frame < thread->frame;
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
    jm_word result = jm_invoke_exactly(way->target, words, arity);
    jm_show_exit(thread);
    if (__builtin_expect(thread->timing.polls.spinning && !(int)result && *(int *)words[flag], 0))
        jm_timing_end_spin(&thread->timing, way->cell);
    return result;
}

/* `form` is C's, or Fortran's with an `ierror` that was given. */
JM_INLINE jm_word jm_shortcut_transfer(enum jm_function_id id, enum jm_form form,
                                       const jm_word *words, unsigned arity,
                                       const struct jm_bytes_rule *rule, const void *frame)
{
    struct jm_mpi_thread *thread = jm_mpi_thread;
    const struct jm_shortcut *way = &thread->shortcuts[id];
    struct jm_timing *timing = &thread->timing;
    const struct jm_binding *binding = way->binding;

    jm_add_alone(&way->cell->calls, 1);
    uint64_t began = jm_timing_mark_if_due(timing, jm_ticks());
    jm_show_entry(thread, way->cell_number, began, frame);
    jm_word result = jm_invoke_exactly(way->target, words, arity);
    uint64_t ended = jm_ticks(), length = jm_ticks_between(began, ended);
    jm_show_exit(thread);
    jm_add_alone(&way->cell->ticks, length);
    jm_add_alone(&timing->slot->ticks[JM_ACCOUNT_MPI], length);
    jm_timing_mark_if_due(timing, ended);

    int error = jm_form_is_fortran(form) ? *(const int *)words[arity - 1] : (int)result;
    if (error == 0)
        jm_add_alone(&way->cell->bytes,
                     jm_bytes_by_rule((struct jm_arguments){binding, words, form}, rule));
    return result;
}

#endif
