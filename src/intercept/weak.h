/* A weak reference binds to this library's exports, so `if (MPI_Init)` would find an MPI that is
 * not there. This puts such references back to null: at start in every object, and on request in
 * one that was loaded later. */
#ifndef JM_INTERCEPT_WEAK_H
#define JM_INTERCEPT_WEAK_H

#include "intercept/objects.h"

/* Clears the object's weak references to this library that nothing else would have satisfied. */
void jm_clear_weak_references(const struct jm_object *object);

#endif
