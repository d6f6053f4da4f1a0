#include "intercept/io_record.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "intercept/io_mounts.h"
#include "segment/file.h"

/* A thread has a lane to itself while one is free, and cells of its own while there are enough. */
#define LANES 32
#define SHARED_LANE 1
#define MAX_OWN_CELLS (JM_IO_MAX_CELLS * 2 / 3)
/* Flags beside a cell's index. */
#define OWN 0x100
#define SHARED 0x200
#define NO_CELL 0x400
/* Beside a call this long, asking the kernel again about its descriptor costs nothing. */
#define SLOW_NS 1000000
#define MAX_YIELDS 100000

_Static_assert(JM_IO_MAX_CELLS <= OWN, "a cell's index is a byte");

struct book {
    struct jm_segment segment;
    pid_t pid;
    pid_t owners[LANES];
    /* 0 before the first call, and always in lane 0, which is that of a thread with none yet. */
    _Atomic uint16_t cells[LANES][JM_IO_MAX_MOUNTS][JM_IO_FUNCTION_COUNT];
};

static struct book *_Atomic current;
static _Atomic bool started, turn_is_taken;
static _Atomic double ns_per_tick;

static _Thread_local struct {
    unsigned lane;
    bool has_turn;
} self __attribute__((tls_model("initial-exec")));

/* The old book stays mapped, since the fork may have come from a handler inside a call. */
static void on_fork_child(void)
{
    struct book *book = atomic_exchange(&current, NULL);
    if (book)
        jm_segment_detach(&book->segment);
    turn_is_taken = false;
    self.lane = 0;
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
    book->pid = getpid();
    current = book;
    return book;
}

/* A lane whose thread has ended is free again. A child of vfork only borrows its parent's thread.
 */
static unsigned take_lane(struct book *book)
{
    for (unsigned lane = SHARED_LANE + 1; lane < LANES && getpid() == book->pid; lane++) {
        pid_t owner = book->owners[lane];
        if (!owner || (syscall(SYS_tgkill, book->pid, owner, 0) < 0 && errno == ESRCH)) {
            book->owners[lane] = (pid_t)syscall(SYS_gettid);
            return lane;
        }
    }
    return SHARED_LANE;
}

static uint16_t add_cell(struct jm_io_body *body, enum jm_io_function function, unsigned mount,
                         uint16_t flag)
{
    uint32_t index = atomic_fetch_add(&body->cell_count, 1);
    if (index >= JM_IO_MAX_CELLS)
        return NO_CELL;
    body->mounts[mount] = *jm_io_mount_names(mount);
    body->cells[index].mount = mount;
    atomic_store_explicit(&body->cells[index].function, function + 1, memory_order_release);
    return (uint16_t)(index | flag);
}

static unsigned assign_cell(struct book *book, enum jm_io_function function, unsigned mount)
{
    if (!self.lane)
        self.lane = take_lane(book);
    struct jm_io_body *body = book->segment.body;
    _Atomic uint16_t *own = &book->cells[self.lane][mount][function];
    _Atomic uint16_t *shared = &book->cells[SHARED_LANE][mount][function];
    if (!*own && own != shared && body->cell_count < MAX_OWN_CELLS)
        *own = add_cell(body, function, mount, OWN);
    if (!*own && !*shared)
        *shared = add_cell(body, function, mount, SHARED);
    if (!*own)
        *own = *shared;
    return *own;
}

struct found {
    struct jm_io_cell *cell; /* NULL if the call cannot be counted. */
    bool own;
};

static inline struct found cell_at(struct book *book, unsigned entry)
{
    struct jm_io_body *body = book->segment.body;
    return (struct found){entry == NO_CELL ? NULL : &body->cells[entry & 0xff], entry & OWN};
}

static __attribute__((noinline, cold)) struct found make_cell(enum jm_io_function function,
                                                              unsigned mount)
{
    int saved_errno = errno;
    struct found found = {0};
    struct jm_io_turn turn;
    if (jm_io_take_turn(&turn)) {
        struct book *book = open_book();
        if (book)
            found = cell_at(book, assign_cell(book, function, mount));
        jm_io_end_turn(&turn);
    }
    errno = saved_errno;
    return found;
}

static inline struct found find_cell(enum jm_io_function function, unsigned mount)
{
    if (mount == JM_IO_NO_FILE || self.has_turn)
        return (struct found){0};
    /* Pairs with the store in open_book(). */
    struct book *book = atomic_load_explicit(&current, memory_order_acquire);
    unsigned entry = book ? book->cells[self.lane][mount][function] : 0;
    return entry ? cell_at(book, entry) : make_cell(function, mount);
}

static inline void add(struct found found, _Atomic uint64_t *total, uint64_t amount)
{
#ifdef __x86_64__
    /* One instruction, so a signal handler cannot come between the load and the store. */
    if (__builtin_expect(found.own, 1)) {
        __asm__("addq %1, %0" : "+m"(*(uint64_t *)total) : "er"(amount));
        return;
    }
#endif
    (void)found;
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
    struct found found = find_cell(function, mount);
    struct jm_io_cell *cell = found.cell;
    if (!cell)
        return;
    struct jm_io_totals *totals = request <= JM_IO_SMALL_BYTES ? &cell->small : &cell->others;
    add(found, &cell->calls[jm_io_size_index(bytes)], 1);
    add(found, &totals->requests, 1);
    add(found, &totals->bytes, bytes);
    add(found, &totals->ns, (uint64_t)ns);
}

void jm_io_count_untimed(enum jm_io_function function, unsigned mount, uint64_t bytes)
{
    struct found found = find_cell(function, mount);
    struct jm_io_cell *cell = found.cell;
    if (!cell)
        return;
    add(found, &cell->calls[jm_io_size_index(bytes)], 1);
    add(found, &cell->others.bytes, bytes);
}
