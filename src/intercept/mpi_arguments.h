/* A call's arguments, read alike whichever ABI and language they came through. */
#ifndef JM_INTERCEPT_MPI_ARGUMENTS_H
#define JM_INTERCEPT_MPI_ARGUMENTS_H

#include "intercept/mpi_binding.h"

#define JM_INLINE static inline __attribute__((always_inline))

struct jm_arguments {
    const struct jm_binding *binding;
    const jm_word *words;
    enum jm_form form; /* The binding's, apart from it so that it can be a constant. */
};

JM_INLINE int jm_argument_int(struct jm_arguments call, unsigned position)
{
    jm_word word = call.words[position];
    return jm_form_is_fortran(call.form) ? *(const int *)word : (int)word;
}

JM_INLINE int64_t jm_argument_count(struct jm_arguments call, unsigned position)
{
    return call.form == JM_FORM_C_LARGE ? (int64_t)call.words[position]
                                        : jm_argument_int(call, position);
}

JM_INLINE int64_t jm_argument_count_at(struct jm_arguments call, unsigned position, int index)
{
    jm_word array = call.words[position];
    return call.form == JM_FORM_C_LARGE ? ((const int64_t *)array)[index]
                                        : ((const int *)array)[index];
}

/* Of an argument that is an array of handles, or a pointer to one. Gives C's handle. */
JM_INLINE jm_word jm_argument_handle_at(struct jm_arguments call, unsigned position, int index,
                                        enum jm_handle_kind kind)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word array = call.words[position];
    if (mpi->abi == JM_MPI_MPICH)
        return ((const uint32_t *)array)[index];
    if (jm_form_is_fortran(call.form))
        return mpi->from_fortran[kind](((const uint32_t *)array)[index]);
    return ((const jm_word *)array)[index];
}

JM_INLINE jm_word jm_argument_handle(struct jm_arguments call, unsigned position,
                                     enum jm_handle_kind kind)
{
    if (jm_form_is_fortran(call.form))
        return jm_argument_handle_at(call, position, 0, kind);
    jm_word word = call.words[position];
    return call.binding->mpi->abi == JM_MPI_MPICH ? (uint32_t)word : word;
}

#endif
