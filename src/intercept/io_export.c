#include "intercept/io_export.h"

#include <dlfcn.h>
#include <errno.h>

#include "intercept/io_record.h"

/* The linker marks the ends of the section that JM_IO_WRAP fills. */
__asm__(".hidden __start_jm_io_nexts, __stop_jm_io_nexts");
extern struct jm_io_next first_next[] __asm__("__start_jm_io_nexts");
extern struct jm_io_next end_of_nexts[] __asm__("__stop_jm_io_nexts");

void *jm_io_find_next(struct jm_io_next *next)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, next->symbol);
    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    errno = saved_errno;
    return function;
}

/* Now, since a signal handler may make the first call, and dlsym is not safe there. */
__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    for (struct jm_io_next *next = first_next; next < end_of_nexts; next++)
        if (!jm_io_find_next(next))
            dlerror();
    jm_io_start();
    errno = saved_errno;
}

/* Without this, a job built with gcc's AddressSanitizer refuses any preloaded library. */
JM_IO_EXPORT(const char *, __asan_default_options, (void))
{
    return "verify_asan_link_order=0";
}
