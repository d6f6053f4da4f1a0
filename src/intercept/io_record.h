/* Adding a call to the process's segment. All of it is async-signal-safe and keeps errno. */
#ifndef JM_INTERCEPT_IO_RECORD_H
#define JM_INTERCEPT_IO_RECORD_H

#include <signal.h>
#include <stdbool.h>

#include "intercept/ticks.h"
#include "segment/io.h"

/* From the library's constructor. Nothing is counted before. */
void jm_io_start(void);

/* False also while this thread does the wrapper's own I/O. */
bool jm_io_is_counting(void);

/* For the rare work that one thread does at a time, with no signal or cancellation. */
struct jm_io_turn {
    sigset_t signals;
    int cancel_state;
};

bool jm_io_take_turn(struct jm_io_turn *turn);
void jm_io_end_turn(const struct jm_io_turn *turn);

/* A call that began at `start`, in ticks, and has just returned. `bytes` passed between it and the
 * program, and `request` between it and the kernel; JM_IO_NO_DATA is never small. `fd` may be -1.
 */
#define JM_IO_NO_DATA UINT64_MAX
void jm_io_count(enum jm_io_function function, unsigned mount, int fd, uint64_t start,
                 uint64_t bytes, uint64_t request);

/* A call that takes no time of its own, as when a stream's buffer serves it. */
void jm_io_count_untimed(enum jm_io_function function, unsigned mount, uint64_t bytes);

#endif
