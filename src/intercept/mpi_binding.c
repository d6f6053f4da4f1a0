#include "intercept/mpi_binding.h"

#include <stdlib.h>

#include "intercept/mpi_record.h"
#include "intercept/weak.h"

#define REMEMBERED_CALLERS 64
#define GENERATED_CODE_BLOCK ((uintptr_t)4096)

_Atomic(struct jm_binding *) jm_bindings[JM_FUNCTION_COUNT][JM_FORM_COUNT];

/* A plugin's first call is the earliest that this library hears of it. mpi4py goes on to test weak
 * references for each function that its MPI may lack. */
static void meet_caller(const struct jm_object *caller)
{
    static _Atomic uintptr_t met[REMEMBERED_CALLERS];
    static atomic_uint met_count;
    for (size_t i = 0; i < REMEMBERED_CALLERS; i++)
        if (atomic_load(&met[i]) == caller->start)
            return;
    jm_clear_weak_references(caller);
    atomic_store(&met[atomic_fetch_add(&met_count, 1) % REMEMBERED_CALLERS], caller->start);
}

static void *find_target(enum jm_function_id id, enum jm_form form, const struct jm_object *caller)
{
    char symbol[JM_SYMBOL_SIZE];
    jm_function_symbol(id, form, symbol);
    void *target = jm_symbol_for(caller, symbol);
    /* After a tail call, or a call through a pointer, the caller need know nothing of MPI. */
    return target ? target : jm_symbol_anywhere(symbol);
}

static void list(_Atomic(struct jm_binding *) *head, const struct jm_binding *binding)
{
    struct jm_binding *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = *binding;
    copy->next = atomic_load(head);
    while (!atomic_compare_exchange_weak(head, &copy->next, copy))
        continue;
}

/* As mpi_exports.c has them. */
static bool has_shortcut(const struct jm_function *function, enum jm_form form)
{
    if (function->class == JM_CLASS_POLL)
        return form == JM_FORM_C;
    return (form == JM_FORM_C || form == JM_FORM_FORTRAN) && function->class == JM_CLASS_TIMED &&
           function->rule.fan != JM_FAN_NONE;
}

void jm_binding_make(enum jm_function_id id, enum jm_form form, const void *caller,
                     struct jm_binding *out)
{
    const struct jm_function *function = &jm_functions[id];
    bool fortran = jm_form_is_fortran(form);
    struct jm_object object;
    const struct jm_object *home = jm_object_at(caller, &object) ? &object : NULL;
    if (home)
        meet_caller(home);
    void *target = find_target(id, form, home);
    *out = (struct jm_binding){
        .caller_start = home ? home->start : (uintptr_t)caller & ~(GENERATED_CODE_BLOCK - 1),
        .caller_size = home ? home->size : GENERATED_CODE_BLOCK,
        .target = (jm_target)target,
        .function = function,
        .form = form,
        .wide = (fortran ? function->fortran_arity : function->c_arity) > JM_NARROW,
        .has_shortcut = has_shortcut(function, form),
    };
    if (!target)
        return;

    jm_object_pin(target);
    const struct jm_mpi *mpi = jm_mpi_behind(target, home);
    if (mpi)
        jm_record_library(mpi->description, mpi->abi != JM_MPI_UNKNOWN);
    if (mpi && mpi->abi != JM_MPI_UNKNOWN) {
        out->mpi = mpi;
        if (fortran && function->rule.has_in_place)
            out->in_place = jm_mpi_fortran_in_place(mpi, form, target);
    }
    list(&jm_bindings[id][form], out);
}
