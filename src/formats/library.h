/* Libraries that are loaded on first use and then stay. cmake/loaded.cmake gives their paths.
 *
 *     #define FUNCTIONS(X) X(yaml_parser_initialize) X(yaml_parser_delete)
 *     JM_LIBRARY(yaml, JM_LIBRARY_YAML, FUNCTIONS)
 *
 * defines load_yaml(err), which any thread may call again, and then yaml.yaml_parser_delete(). */
#ifndef JM_FORMATS_LIBRARY_H
#define JM_FORMATS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Fills `table` with the functions in `names`, which ends with NULL. 0 or -ELIBACC. */
int jm_library_load(const char *path, const char *const *names, void *table, bool *loaded,
                    struct jm_error *err);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define JM_LIBRARY_POINTER(function) __typeof__(function) *function;
#define JM_LIBRARY_NAME(function) #function,

#define JM_LIBRARY(table, path, FUNCTIONS)                                    \
    static struct {                                                           \
        FUNCTIONS(JM_LIBRARY_POINTER)                                         \
    }(table);                                                                 \
    static int load_##table(struct jm_error *err)                             \
    {                                                                         \
        static const char *const names[] = {FUNCTIONS(JM_LIBRARY_NAME) NULL}; \
        static bool loaded;                                                   \
        return jm_library_load(path, names, &(table), &loaded, err);          \
    }

#endif
