#include "client/events.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/event_place.h"
#include "client/lanes.h"
#include "job/process.h"
#include "segment/entry_writer.h"

/* How often to see that the file is still there, and to try again after a failure. */
#define CHECK_NS JM_NS_PER_SECOND
#define RETRY_NS (100 * JM_NS_PER_MS)

enum choice {
    UNDECIDED,
    LOGS,
    SILENT
};

static _Atomic int choice;

/* This thread has the lock, so a signal handler or fork handler that records must not wait. */
static _Thread_local bool inside;
static _Thread_local bool locked_for_fork;
/* This thread logs the steps, so while it loads data, training waits. */
static _Thread_local bool is_stepping;

static struct {
    pthread_mutex_t lock; /* Guards all that follows. */
    struct jm_steady_clock clock;
    int64_t next_check_ns;
    bool is_failing;
    bool has_exited;
    pid_t trainer_pid; /* Not 0 once the process's start is logged. */
    pid_t writer_pid;  /* Not 0 once it has recorded anything. */
    double first_time;
    char line[JM_ENTRY_MAX_BYTES];
    struct jm_event_log log;
} events = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool enter(void)
{
    if (inside)
        return false;
    inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    pthread_mutex_lock(&events.lock);
    return true;
}

static void leave(void)
{
    pthread_mutex_unlock(&events.lock);
    atomic_signal_fence(memory_order_seq_cst);
    inside = false;
}

static int add_line(size_t size, const char *job_name)
{
    struct jm_event_log *log = &events.log;
    if (!log->spool_dir[0] && !log->state_dir[0] && !jm_place_log_in_run(log) &&
        !jm_place_log_in_archive(log, job_name))
        return -ENOENT;
    int rc = jm_event_log_add(log, events.line, size, job_name);
    /* This process has outlived its `run`. */
    if (rc == -ENOENT && log->spool_dir[0] && jm_place_log_in_archive(log, job_name)) {
        jm_event_log_forget(log);
        rc = jm_event_log_add(log, events.line, size, job_name);
    }
    return rc;
}

static void append_slowly(size_t size, const char *job_name, int64_t now_ns)
{
    bool is_due = now_ns >= events.next_check_ns;
    if (events.is_failing && !is_due)
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (is_due && jm_append_file_is_gone(&events.log.file))
        jm_event_log_forget(&events.log);
    events.is_failing = add_line(size, job_name) < 0;
    if (is_due || events.is_failing)
        events.next_check_ns = now_ns + (events.is_failing ? RETRY_NS : CHECK_NS);
    if (events.has_exited && events.log.state_dir[0])
        jm_event_log_close(&events.log);
    pthread_setcancelstate(cancel_state, NULL);
}

static void append(const struct jm_event *event, int64_t now_ns)
{
    size_t size = jm_entry_write(event, events.line);
    if (size && (event->job_name || now_ns >= events.next_check_ns ||
                 !jm_append_file_try(&events.log.file, events.line, size)))
        append_slowly(size, event->job_name, now_ns);
}

/* The kernel rounds a start down to a tick. Rounding up keeps it after that of the `run` around. */
static double process_start_time(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint64_t ticks = jm_process_self().start_ticks;
    pthread_setcancelstate(cancel_state, NULL);
    struct timespec boot;
    if (!ticks || clock_gettime(CLOCK_BOOTTIME, &boot) < 0)
        return events.first_time;
    double age = (double)boot.tv_sec + (double)boot.tv_nsec / 1e9 -
                 (double)(ticks + 1) / (double)sysconf(_SC_CLK_TCK);
    double start = jm_steady_now(events.clock) - age;
    return start < events.first_time ? start : events.first_time;
}

static bool shows_training(const struct jm_event *event)
{
    bool prepares = event->phase == JM_PHASE_ACCELERATOR_INIT ||
                    event->phase == JM_PHASE_TRAINING_PREP ||
                    event->phase == JM_PHASE_CHECKPOINT_RESTORE;
    return !event->job_name &&
           (event->kind == JM_EVENT_STEP || (event->kind == JM_EVENT_BEGIN && prepares));
}

static void record(struct jm_event event)
{
    if (!events.writer_pid) {
        events.writer_pid = getpid();
        events.clock = jm_steady_clock_start();
        events.first_time = jm_steady_now(events.clock);
    }
    is_stepping |= event.kind == JM_EVENT_STEP && !event.job_name;
    if (is_stepping && event.kind == JM_EVENT_BEGIN && event.phase == JM_PHASE_DATA_LOADING &&
        event.blocking == JM_BLOCKING_UNSAID && isnan(event.time) && !event.job_name)
        event.blocking = JM_BLOCKING_YES;
    /* Read under the lock, so that the threads' entries are in the order of their times. */
    int64_t now_ns = jm_monotonic_ns();
    if (isnan(event.time) && event.kind != JM_EVENT_OPERATION)
        event.time = jm_steady_seconds(events.clock, now_ns);
    if (!events.trainer_pid) {
        if (event.time < events.first_time)
            events.first_time = event.time;
        if (shows_training(&event)) {
            events.trainer_pid = events.writer_pid;
            append(&(struct jm_event){.kind = JM_EVENT_BEGIN,
                                      .phase = JM_PHASE_PROCESS,
                                      .time = process_start_time()},
                   now_ns);
        }
    }
    append(&event, now_ns);
}

/* The pid is compared for the child of a fork that ran no handlers. */
static void end_process(int status, void *unused)
{
    (void)unused;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (inside || pthread_mutex_timedlock(&events.lock, &deadline) != 0)
        return;
    inside = true;
    if (events.writer_pid == getpid()) {
        events.next_check_ns = 0;
        if (events.trainer_pid)
            record((struct jm_event){.kind = JM_EVENT_END,
                                     .phase = JM_PHASE_PROCESS,
                                     .failed = (status & 0xff) != 0,
                                     .time = NAN});
        jm_event_log_close(&events.log);
        events.has_exited = true;
    }
    leave();
}

static void before_fork(void)
{
    locked_for_fork = enter();
}

static void after_fork_in_parent(void)
{
    if (locked_for_fork)
        leave();
}

/* The child stays in its parent's job, but has a file of its own, and may be another rank. */
static void after_fork_in_child(void)
{
    if (!locked_for_fork)
        return;
    int saved_errno = errno;
    jm_event_log_forget(&events.log);
    events.writer_pid = events.trainer_pid = 0;
    events.has_exited = is_stepping = false;
    choice = UNDECIDED;
    errno = saved_errno;
    leave();
}

static void set_up(void)
{
    jm_client_set_up();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    on_exit(end_process, NULL);
}

/* Early, so that the job's own exit handlers run before the one here. */
__attribute__((constructor)) static void set_up_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
}

bool jm_events_enabled(void)
{
    int made = atomic_load_explicit(&choice, memory_order_relaxed);
    if (made == UNDECIDED) {
        int saved_errno = errno;
        set_up_once();
        choice = made = jm_rank_logs() ? LOGS : SILENT;
        errno = saved_errno;
    }
    return made == LOGS;
}

void jm_events_record(const struct jm_event *event)
{
    int saved_errno = errno;
    set_up_once();
    if (enter()) {
        record(*event);
        leave();
    }
    errno = saved_errno;
}
