#include "intercept/io_record.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "intercept/io_mounts.h"
#include "segment/file.h"

#if defined(__x86_64__) && __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define CAN_ADD_UNLOCKED
#endif

/* Threads take these in turn. Each has its own cells, while there are enough. */
#define LANES 16
#define MAX_OWN_CELLS (JM_IO_MAX_CELLS * 2 / 3)
#define NO_CELL 255
/* Beside a call this long, asking the kernel again about its descriptor costs nothing. */
#define SLOW_NS 1000000
#define MAX_YIELDS 100000

_Static_assert(JM_IO_MAX_CELLS < NO_CELL, "a cell's number is a byte");

struct book {
    struct jm_segment segment;
    /* Each is a cell's index plus one, or NO_CELL, or 0 before the first call. */
    _Atomic uint8_t cells[LANES][JM_IO_MAX_MOUNTS][JM_IO_FUNCTION_COUNT];
};

static struct book *_Atomic current;
static _Atomic bool started, turn_is_taken;
static _Atomic unsigned thread_count;
static _Atomic double ns_per_tick;

static _Thread_local struct {
    unsigned lane; /* Plus one. */
    bool has_turn;
} self __attribute__((tls_model("initial-exec")));

/* The old book stays mapped, since the fork may have come from a handler inside a call. */
static void on_fork_child(void)
{
    struct book *book = atomic_exchange(&current, NULL);
    if (book)
        jm_segment_detach(&book->segment);
    turn_is_taken = false;
}

void jm_io_start(void)
{
    jm_segment_remember_environment();
    jm_ticks_start();
    ns_per_tick = jm_ns_per_tick(jm_moment_now());
    started = pthread_atfork(NULL, NULL, on_fork_child) == 0;
}

bool jm_io_is_counting(void)
{
    return started && !self.has_turn;
}

static void restore(const struct jm_io_turn *turn)
{
    pthread_setcancelstate(turn->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &turn->signals, NULL);
}

bool jm_io_take_turn(struct jm_io_turn *turn)
{
    if (!jm_io_is_counting())
        return false;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &turn->signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &turn->cancel_state);
    /* Bounded, since a child of _Fork or clone inherits the turn without the thread that has it. */
    for (int yields = 0; yields < MAX_YIELDS; yields++) {
        if (!atomic_exchange(&turn_is_taken, true))
            return self.has_turn = true;
        sched_yield();
    }
    restore(turn);
    return false;
}

void jm_io_end_turn(const struct jm_io_turn *turn)
{
    self.has_turn = false;
    turn_is_taken = false;
    restore(turn);
}

static struct book *open_book(void)
{
    struct book *book = current;
    if (book)
        return book;
    /* Making a segment needs more stack than a handler's own may have. */
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK))
        return NULL;
    book = mmap(NULL, sizeof *book, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (book == MAP_FAILED)
        return NULL;
    if (jm_segment_create(JM_SEGMENT_IO, sizeof(struct jm_io_body), &book->segment) < 0) {
        munmap(book, sizeof *book);
        return NULL;
    }
    ns_per_tick = jm_ns_per_tick(jm_moment_now());
    current = book;
    return book;
}

static uint8_t add_cell(struct book *book, enum jm_io_function function, unsigned mount)
{
    struct jm_io_body *body = book->segment.body;
    for (size_t lane = 0; lane < LANES && body->cell_count >= MAX_OWN_CELLS; lane++)
        if (book->cells[lane][mount][function])
            return book->cells[lane][mount][function];
    uint32_t index = atomic_fetch_add(&body->cell_count, 1);
    if (index >= JM_IO_MAX_CELLS)
        return NO_CELL;
    body->mounts[mount] = *jm_io_mount_names(mount);
    body->cells[index].mount = mount;
    atomic_store_explicit(&body->cells[index].function, function + 1, memory_order_release);
    return (uint8_t)(index + 1);
}

static struct jm_io_cell *cell_at(struct book *book, unsigned number)
{
    struct jm_io_body *body = book->segment.body;
    return number == NO_CELL ? NULL : &body->cells[number - 1];
}

static __attribute__((noinline, cold)) struct jm_io_cell *make_cell(enum jm_io_function function,
                                                                    unsigned mount)
{
    int saved_errno = errno;
    struct jm_io_cell *cell = NULL;
    struct jm_io_turn turn;
    if (jm_io_take_turn(&turn)) {
        if (!self.lane)
            self.lane = atomic_fetch_add(&thread_count, 1) % LANES + 1;
        struct book *book = open_book();
        if (book) {
            _Atomic uint8_t *number = &book->cells[self.lane - 1][mount][function];
            if (!*number)
                *number = add_cell(book, function, mount);
            cell = cell_at(book, *number);
        }
        jm_io_end_turn(&turn);
    }
    errno = saved_errno;
    return cell;
}

static inline struct jm_io_cell *find_cell(enum jm_io_function function, unsigned mount)
{
    if (mount == JM_IO_NO_FILE || self.has_turn)
        return NULL;
    /* Pairs with the store in open_book(). */
    struct book *book = atomic_load_explicit(&current, memory_order_acquire);
    unsigned number = book && self.lane ? book->cells[self.lane - 1][mount][function] : 0;
    return number ? cell_at(book, number) : make_cell(function, mount);
}

static inline void add(_Atomic uint64_t *total, uint64_t amount)
{
#ifdef CAN_ADD_UNLOCKED
    /* One instruction, so a signal handler cannot come between the load and the store. */
    if (__libc_single_threaded) {
        __asm__("addq %1, %0" : "+m"(*(uint64_t *)total) : "er"(amount));
        return;
    }
#endif
    atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

void jm_io_count(enum jm_io_function function, unsigned mount, int fd, uint64_t start,
                 uint64_t bytes, uint64_t request)
{
    double ticks = (double)(int64_t)jm_ticks_between(start, jm_ticks());
    int64_t ns = (int64_t)(ticks * atomic_load_explicit(&ns_per_tick, memory_order_relaxed));
    if (__builtin_expect(ns > SLOW_NS, 0)) {
        ns_per_tick = jm_ns_per_tick(jm_moment_now());
        /* A raw system call may have closed the file, and this may be a wait on a socket. */
        if (fd >= 0)
            mount = jm_io_look_up(fd);
    }
    struct jm_io_cell *cell = find_cell(function, mount);
    if (!cell)
        return;
    struct jm_io_totals *totals = request <= JM_IO_SMALL_BYTES ? &cell->small : &cell->others;
    add(&cell->calls[jm_io_size_index(bytes)], 1);
    add(&totals->requests, 1);
    add(&totals->bytes, bytes);
    add(&totals->ns, (uint64_t)ns);
}

void jm_io_count_untimed(enum jm_io_function function, unsigned mount, uint64_t bytes)
{
    struct jm_io_cell *cell = find_cell(function, mount);
    if (!cell)
        return;
    add(&cell->calls[jm_io_size_index(bytes)], 1);
    add(&cell->others.bytes, bytes);
}
