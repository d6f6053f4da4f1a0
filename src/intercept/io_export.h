/* Standing in for a function of libc, and finding the one that it hides. */
#ifndef JM_INTERCEPT_IO_EXPORT_H
#define JM_INTERCEPT_IO_EXPORT_H

#include <stdatomic.h>

struct jm_io_next {
    const char *symbol;
    void *_Atomic function;
};

/* For a call from a constructor that runs before this library's, which finds them all. */
void *jm_io_find_next(struct jm_io_next *next);

static inline void *jm_io_next(struct jm_io_next *next)
{
    void *function = atomic_load_explicit(&next->function, memory_order_relaxed);
    return __builtin_expect(function != 0, 1) ? function : jm_io_find_next(next);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Begins the definition of the symbol `name`. It has another name in C, because libc's headers
 * rename some functions, inline others, and promise that arguments are not NULL. */
#define JM_IO_EXPORT(type, name, parameters)                                           \
    __attribute__((visibility("default"))) type wrap_##name parameters __asm__(#name); \
    type wrap_##name parameters

/* The same for one that calls JM_IO_NEXT(name). */
#define JM_IO_WRAP(type, name, parameters)                                 \
    static struct jm_io_next next_##name                                   \
        __attribute__((used, section("jm_io_nexts"))) = {.symbol = #name}; \
    JM_IO_EXPORT(type, name, parameters)

#define JM_IO_NEXT(name) ((__typeof__(&wrap_##name))jm_io_next(&next_##name))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
