/* Where each call goes. That depends on the caller too: one Python process may hold a module with
 * a serial stub beside one with a real MPI. */
#ifndef JM_INTERCEPT_MPI_BINDING_H
#define JM_INTERCEPT_MPI_BINDING_H

#include <stdatomic.h>

#include "intercept/mpi_library.h"

/* Never changes once it is listed, and is never freed. */
struct jm_binding {
    uintptr_t caller_start;
    uintptr_t caller_size;
    jm_target target;
    const struct jm_function *function;
    const struct jm_mpi *mpi; /* NULL if the call is only passed on. */
    enum jm_form form;
    bool wide;
    bool has_shortcut;
    struct jm_sentinel in_place; /* In Fortran forms that can take MPI_IN_PLACE. */
    struct jm_binding *next;
};

extern __attribute__((visibility(
    "hidden"))) _Atomic(struct jm_binding *) jm_bindings[JM_FUNCTION_COUNT][JM_FORM_COUNT];

/* NULL until jm_binding_make has seen this function called from this object. */
static inline const struct jm_binding *jm_binding_find(enum jm_function_id id, enum jm_form form,
                                                       const void *caller)
{
    /* Pairs with the exchange that lists a binding. */
    const struct jm_binding *at =
        atomic_load_explicit(&jm_bindings[id][form], memory_order_acquire);
    while (at && (uintptr_t)caller - at->caller_start >= at->caller_size)
        at = at->next;
    return at;
}

/* Fills in `out`, and lists a copy. Its target is NULL if no library has the function. */
void jm_binding_make(enum jm_function_id id, enum jm_form form, const void *caller,
                     struct jm_binding *out);

#endif
