#include "intercept/mpi_call.h"

#include <errno.h>
#include <string.h>

#include "intercept/mpi_bytes.h"
#include "intercept/mpi_requests.h"
#include "intercept/mpi_shortcuts.h"

/* MPI_ERR_UNKNOWN in Open MPI; an error in any MPI. */
#define NO_SUCH_FUNCTION 14
#define MAX_FOLLOWED_REQUESTS 64

#define OUT_OF_LINE static __attribute__((noinline))

struct call {
    const struct jm_binding *binding;
    jm_word *words;
    const void *frame;
    struct jm_mpi_thread *thread;
    struct jm_calls_cell *cell;
};

JM_INLINE jm_word invoke(const struct jm_binding *binding, const jm_word *words)
{
    return jm_invoke(binding->target, words, binding->wide);
}

OUT_OF_LINE jm_word pass_on(const struct jm_binding *binding, const jm_word *words)
{
    if (binding->function->class != JM_CLASS_CLOCK)
        return invoke(binding, words);
    double seconds = ((double (*)(void))(void (*)(void))binding->target)();
    jm_word bits;
    memcpy(&bits, &seconds, sizeof bits);
    return bits;
}

JM_INLINE uint32_t cell_number(struct call call)
{
    return (uint32_t)(call.cell - call.thread->timing.body->cells) + 1;
}

JM_INLINE void show_entry(struct call call, uint64_t ticks)
{
    jm_show_entry(call.thread, cell_number(call), ticks, call.frame);
}

JM_INLINE uint64_t begin(struct call call)
{
    uint64_t began = jm_timing_mark_if_due(&call.thread->timing, jm_ticks());
    show_entry(call, began);
    return began;
}

JM_INLINE uint64_t end(struct call call, uint64_t began)
{
    uint64_t ended = jm_ticks(), length = jm_ticks_between(began, ended);
    bool file = call.cell->flags & JM_CELL_FILE;
    jm_show_exit(call.thread);
    jm_cell_add(call.cell, &call.cell->ticks, length);
    jm_add_alone(&call.thread->timing.slot->ticks[file ? JM_ACCOUNT_FILE : JM_ACCOUNT_MPI], length);
    return ended;
}

/* Also tells whether the call succeeded. Not for the few functions whose Fortran form has other
 * arguments than C's and `ierror`. */
JM_INLINE bool invoke_checked(struct call call, jm_word *result)
{
    if (!jm_form_is_fortran(call.binding->form)) {
        *result = invoke(call.binding, call.words);
        return (int)*result == 0;
    }
    /* mpi_f08 lets the caller leave `ierror` out. It is wide enough for -fdefault-integer-8. */
    int status[2] = {0};
    jm_word *ierror = &call.words[call.binding->function->c_arity], given = *ierror;
    *ierror = given ? given : (jm_word)status;
    *result = invoke(call.binding, call.words);
    *ierror = given;
    return (given ? *(const int *)given : status[0]) == 0;
}

JM_INLINE bool time_checked(struct call call, jm_word *result)
{
    uint64_t began = begin(call);
    bool succeeded = invoke_checked(call, result);
    jm_timing_mark_if_due(&call.thread->timing, end(call, began));
    return succeeded;
}

JM_INLINE jm_word time_plain(struct call call)
{
    uint64_t began = begin(call);
    jm_word result = invoke(call.binding, call.words);
    jm_timing_mark_if_due(&call.thread->timing, end(call, began));
    return result;
}

JM_INLINE struct jm_arguments arguments_of(struct call call)
{
    return (struct jm_arguments){call.binding, call.words, call.binding->form};
}

JM_INLINE jm_word time_transfer(struct call call)
{
    jm_word result;
    if (time_checked(call, &result))
        jm_cell_add(call.cell, &call.cell->bytes, jm_mpi_bytes(call.binding, call.words));
    return result;
}

JM_INLINE bool poll_found(struct call call)
{
    return *(const int *)call.words[call.binding->function->rule.flag] != 0;
}

JM_INLINE jm_word sample_poll(struct call call)
{
    struct jm_timing *timing = &call.thread->timing;
    jm_word result;
    /* No mark before it: the polls that it stands for belong to the window that is ending. */
    uint64_t began = timing->polls.planned ? jm_ticks() : begin(call);
    show_entry(call, began);
    bool succeeded = invoke_checked(call, &result);
    uint64_t ended = end(call, began);
    jm_timing_add_sample(timing, call.cell, began, ended);
    if (!succeeded || poll_found(call))
        jm_polls_end_run(&timing->polls);
    jm_timing_mark_if_due(&call.thread->timing, ended);
    return result;
}

JM_INLINE jm_word skip_poll(struct call call)
{
    struct jm_timing *timing = &call.thread->timing;
    jm_word result;
    timing->polls.to_skip--;
    show_entry(call, timing->polls.sampled_at);
    bool succeeded = invoke_checked(call, &result);
    jm_show_exit(call.thread);
    if (timing->polls.spinning && succeeded && poll_found(call))
        jm_timing_end_spin(timing, call.cell);
    return result;
}

static jm_word request_at(struct call call, unsigned position, int index)
{
    return jm_argument_handle_at(arguments_of(call), position, index, JM_HANDLE_REQUEST);
}

static jm_word make_persistent_send(struct call call)
{
    jm_word result;
    if (!time_checked(call, &result) || !jm_mpi_is_ready(call.binding->mpi))
        return result;
    int saved_errno = errno;
    jm_request_set(request_at(call, call.binding->function->c_arity - 1, 0),
                   jm_mpi_bytes(call.binding, call.words));
    errno = saved_errno;
    return result;
}

/* Open MPI swaps a request for a new one when it still needs the old, as after a buffered send. */
static jm_word start_requests(struct call call, unsigned position, int count)
{
    jm_word before[MAX_FOLLOWED_REQUESTS], result;
    if (!call.words[position] || !jm_mpi_is_ready(call.binding->mpi))
        return time_plain(call);
    for (int i = 0; i < count && i < MAX_FOLLOWED_REQUESTS; i++)
        before[i] = request_at(call, position, i);
    if (!time_checked(call, &result))
        return result;

    int saved_errno = errno;
    for (int i = 0; i < count; i++) {
        jm_word now = request_at(call, position, i);
        jm_word then = i < MAX_FOLLOWED_REQUESTS ? before[i] : now;
        uint64_t bytes = jm_request_bytes(then);
        jm_cell_add(call.cell, &call.cell->bytes, bytes);
        if (now != then) {
            jm_request_set(then, 0);
            jm_request_set(now, bytes);
        }
    }
    errno = saved_errno;
    return result;
}

static jm_word free_request(struct call call)
{
    /* Beforehand, since another thread may be given the same handle at once. */
    if (call.words[0] && jm_mpi_is_ready(call.binding->mpi))
        jm_request_set(request_at(call, 0, 0), 0);
    return time_plain(call);
}

static jm_word initialize(struct call call)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word result = time_plain(call);
    if (jm_mpi_is_ready(mpi))
        jm_record_world(jm_mpi_ask(mpi->Comm_rank, mpi->world),
                        jm_mpi_ask(mpi->Comm_size, mpi->world));
    return result;
}

static jm_word finalize(struct call call)
{
    jm_word result = time_plain(call);
    jm_record_usage();
    return result;
}

static jm_word read_clock(struct call call)
{
    call.thread->frame = (uintptr_t)call.frame;
    jm_word result = pass_on(call.binding, call.words);
    call.thread->frame = 0;
    return result;
}

OUT_OF_LINE jm_word measure_special(const struct call *given)
{
    struct call call = *given;
    switch (call.binding->function->class) {
    case JM_CLASS_CLOCK:
        return read_clock(call);
    case JM_CLASS_INIT:
        return initialize(call);
    case JM_CLASS_FINALIZE:
        return finalize(call);
    case JM_CLASS_ABORT:
        jm_record_usage();
        return time_plain(call);
    case JM_CLASS_SEND_INIT:
        return make_persistent_send(call);
    case JM_CLASS_START:
        return start_requests(call, 0, 1);
    case JM_CLASS_START_ALL:
        return start_requests(call, 1, jm_argument_int(arguments_of(call), 0));
    default:
        return free_request(call);
    }
}

JM_INLINE jm_word measure(struct call call)
{
    const struct jm_function *function = call.binding->function;
    jm_cell_add(call.cell, &call.cell->calls, 1);
    if (function->class == JM_CLASS_POLL)
        return call.thread->timing.polls.to_skip ? skip_poll(call) : sample_poll(call);
    if (function->class > JM_CLASS_POLL) {
        struct call copy = call;
        return measure_special(&copy);
    }
    return function->rule.fan == JM_FAN_NONE ? time_plain(call) : time_transfer(call);
}

JM_INLINE void make_shortcut(struct call call, enum jm_function_id id)
{
    const struct jm_binding *binding = call.binding;
    call.thread->shortcuts[id] = (struct jm_shortcut){
        .caller_start = binding->caller_start,
        .caller_size = binding->caller_size,
        .target = binding->target,
        .cell = call.cell,
        .binding = binding,
        .form = binding->form,
        .cell_number = cell_number(call),
    };
}

OUT_OF_LINE jm_word call_slowly(enum jm_function_id id, enum jm_form form, jm_word *words,
                                const void *caller, const void *frame)
{
    struct jm_binding made;
    const struct jm_binding *binding = jm_binding_find(id, form, caller);
    if (!binding) {
        int saved_errno = errno;
        jm_binding_make(id, form, caller, &made);
        binding = &made;
        errno = saved_errno;
    }
    if (!binding->target)
        return NO_SUCH_FUNCTION;
    if (!binding->mpi || jm_is_nested(jm_mpi_thread, frame) || !jm_record_prepare(id))
        return pass_on(binding, words);
    return measure((struct call){binding, words, frame, jm_mpi_thread, jm_mpi_thread->cells[id]});
}

jm_word jm_mpi_call(enum jm_function_id id, enum jm_form form, jm_word *arguments,
                    const void *caller, const void *frame)
{
    const struct jm_binding *binding = jm_binding_find(id, form, caller);
    struct jm_mpi_thread *thread = jm_mpi_thread;
    if (__builtin_expect(!binding || !binding->mpi || !thread || !thread->cells[id], 0))
        return call_slowly(id, form, arguments, caller, frame);
    if (jm_is_nested(thread, frame))
        return pass_on(binding, arguments);
    struct call call = {binding, arguments, frame, thread, thread->cells[id]};
    if (binding->has_shortcut && thread->shortcuts[id].binding != binding &&
        !(call.cell->flags & JM_CELL_SHARED) && jm_mpi_is_ready(binding->mpi))
        make_shortcut(call, id);
    return measure(call);
}
