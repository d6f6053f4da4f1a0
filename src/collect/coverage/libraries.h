/* Works out which libraries the loader would give a program, by the rules of ld.so(8). */
#ifndef JM_COLLECT_COVERAGE_LIBRARIES_H
#define JM_COLLECT_COVERAGE_LIBRARIES_H

#include <stddef.h>

#include "formats/elf.h"

/* The search stops after this many. */
#define JM_MAX_LIBRARIES 512

struct jm_library {
    char *name;    /* As it was asked for. */
    char *path;    /* NULL if it was not found. */
    size_t parent; /* The first that asked for it. */
    struct jm_elf elf;
};

/* In the order of loading; the program itself is the first. */
struct jm_libraries {
    struct jm_library *items;
    size_t count;
};

/* `env` is like environ. Returns 0, or a negative errno if the program is no readable ELF file.
 * Free `out` either way. */
int jm_libraries_find(const char *program, char *const *env, struct jm_libraries *out);
void jm_libraries_free(struct jm_libraries *libraries);

/* The library that holds MPI, or NULL. One that only wraps MPI_Init comes second. */
const struct jm_library *jm_libraries_mpi(const struct jm_libraries *libraries);

#endif
