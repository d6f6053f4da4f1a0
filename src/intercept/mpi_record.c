#include "intercept/mpi_record.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "intercept/own_usage.h"
#include "segment/file.h"

/* Past this, threads share cells, of which there is then still room for one for each function. */
#define MAX_OWN_CELLS (JM_CALLS_MAX_CELLS - JM_FUNCTION_COUNT)
_Static_assert(JM_FUNCTION_COUNT <= JM_CALLS_MAX_FUNCTIONS, "the table outgrew the segment");
_Static_assert(sizeof(struct jm_usage) <= sizeof(double[JM_CALLS_USAGE_SLOTS]), "so did usage");

_Thread_local struct jm_mpi_thread *jm_mpi_thread __attribute__((tls_model("initial-exec")));

/* Guards what follows. The loader is never called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct jm_segment segment;
static struct jm_mpi_thread *idle_threads;
static struct jm_calls_cell *shared_cells[JM_FUNCTION_COUNT];
/* Kept here too, so that a scribbled segment cannot lead a write astray. */
static uint32_t thread_count, cell_count;
static const char *library;
static bool library_is_known;

static pthread_once_t hooks_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool has_thread_key;

struct held {
    int saved_errno;
    int cancel_state;
};

static struct held hold(void)
{
    struct held held = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &held.cancel_state);
    pthread_mutex_lock(&lock);
    return held;
}

static void release(struct held held)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(held.cancel_state, NULL);
    errno = held.saved_errno;
}

static void on_thread_end(void *state)
{
    struct jm_mpi_thread *thread = state;
    /* A key outlives a fork, but the thread's state does not. */
    if (thread != jm_mpi_thread)
        return;
    jm_timing_stop(&thread->timing);
    jm_mpi_thread = NULL;
    struct held held = hold();
    thread->next_idle = idle_threads;
    idle_threads = thread;
    release(held);
}

/* The old state stays allocated and mapped, since the fork may have come from inside a call. */
static void on_fork_child(void)
{
    if (segment.body)
        jm_segment_detach(&segment);
    segment = (struct jm_segment){0};
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    idle_threads = NULL;
    thread_count = cell_count = 0;
    jm_mpi_thread = NULL;
    for (size_t i = 0; i < JM_FUNCTION_COUNT; i++)
        shared_cells[i] = NULL;
}

static void install_hooks(void)
{
    has_thread_key = pthread_key_create(&thread_key, on_thread_end) == 0;
    pthread_atfork(NULL, NULL, on_fork_child);
}

static void write_library(struct jm_calls_header *header)
{
    jm_copy_text(header->library, sizeof header->library, library ? library : "");
    header->unknown_abi = library && !library_is_known;
}

static struct jm_calls_body *open_body(void)
{
    if (segment.body)
        return segment.body;
    pthread_once(&hooks_once, install_hooks);
    jm_ticks_start();
    if (jm_segment_create(JM_SEGMENT_CALLS, sizeof(struct jm_calls_body), &segment) < 0)
        return NULL;
    struct jm_calls_body *body = segment.body;
    write_library(&body->header);
    body->header.ns_per_tick = jm_ns_per_tick(jm_moment_now());
    body->header.version = JM_CALLS_VERSION;
    return body;
}

static struct jm_mpi_thread *new_thread(struct jm_calls_body *body)
{
    struct jm_mpi_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    uint32_t count = thread_count;
    thread->timing.body = body;
    thread->timing.slot = count < JM_CALLS_MAX_THREADS ? &body->threads[count] : &thread->unseen;
    if (count < JM_CALLS_MAX_THREADS)
        body->header.thread_count = ++thread_count;
    return thread;
}

static void adopt_thread(void)
{
    struct jm_calls_body *body = open_body();
    struct jm_mpi_thread *thread = idle_threads;
    if (thread)
        idle_threads = thread->next_idle;
    else if (!body || !(thread = new_thread(body)))
        return;
    thread->frame = 0;
    jm_timing_start(&thread->timing);
    if (has_thread_key)
        pthread_setspecific(thread_key, thread);
    jm_mpi_thread = thread;
}

static uint16_t flags_of(const struct jm_function *function)
{
    bool starts = function->class == JM_CLASS_START || function->class == JM_CLASS_START_ALL;
    bool sends = function->rule.fan != JM_FAN_NONE && function->class != JM_CLASS_SEND_INIT;
    return (starts || sends ? JM_CELL_HAS_BYTES : 0) |
           (function->class == JM_CLASS_FILE ? JM_CELL_FILE : 0);
}

static struct jm_calls_cell *take_cell(struct jm_calls_body *body, enum jm_function_id id)
{
    if (shared_cells[id])
        return shared_cells[id];
    uint32_t count = cell_count;
    struct jm_calls_cell *cell = &body->cells[count];
    cell->function = (uint16_t)id;
    cell->flags = flags_of(&jm_functions[id]);
    jm_copy_text(cell->name, sizeof cell->name, jm_functions[id].name);
    if (count >= MAX_OWN_CELLS) {
        cell->flags |= JM_CELL_SHARED;
        shared_cells[id] = cell;
    }
    body->header.cell_count = ++cell_count;
    return cell;
}

bool jm_record_prepare(enum jm_function_id id)
{
    struct held held = hold();
    if (!jm_mpi_thread)
        adopt_thread();
    struct jm_mpi_thread *thread = jm_mpi_thread;
    if (thread && !thread->cells[id])
        thread->cells[id] = take_cell(thread->timing.body, id);
    release(held);
    return thread != NULL;
}

void jm_record_library(const char *description, bool known)
{
    struct held held = hold();
    if (!library || (known && !library_is_known)) {
        library = description;
        library_is_known = known;
        struct jm_calls_body *body = open_body();
        if (body)
            write_library(&body->header);
    }
    release(held);
}

void jm_record_world(int rank, int size)
{
    struct held held = hold();
    struct jm_calls_body *body = segment.body;
    if (body && rank >= 0 && rank < size) {
        body->header.world_rank = rank;
        body->header.world_size = size;
    }
    release(held);
}

static void write_usage(struct jm_calls_header *header)
{
    struct jm_usage usage = jm_own_usage();
    uint32_t count = 0;
    /* Threads that have ended since the last time took their waits with them. */
#define X(field, series, help)                                   \
    if (!header->usage_ns || usage.field > header->usage[count]) \
        header->usage[count] = usage.field;                      \
    count++;
    JM_USAGE_FIELDS(X)
#undef X
    header->usage_count = count;
    header->peak_rss_bytes = jm_own_peak_rss_bytes();
    header->usage_ns = jm_monotonic_ns();
}

/* Never waits for the lock: a signal handler may abort or exit in a thread that holds it. */
void jm_record_usage(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    struct held held = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &held.cancel_state);
    struct jm_calls_body *body = segment.body;
    if (jm_mpi_thread)
        jm_timing_mark(&jm_mpi_thread->timing);
    if (body)
        write_usage(&body->header);
    release(held);
}

__attribute__((destructor)) static void on_exit_process(void)
{
    jm_record_usage();
}
