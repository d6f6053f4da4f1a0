#include "segment/calls_reader.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "segment/calls.h"

#define CELLS_PER_READ 64
/* A shorter call in progress is not worth a visit to /proc. */
#define LONG_CALL_SECONDS 0.05
/* A century: no thread has spent longer in MPI. */
#define MAX_SECONDS 3.2e9

struct reading {
    int fd;
    const struct jm_segment_info *info;
    int64_t now_ns;
    struct jm_calls *out;
    struct jm_error *err;
    struct jm_calls_header header;
    double seconds_per_tick;
    /* Indexes into out->calls, plus one. */
    uint16_t call_of_function[JM_CALLS_MAX_FUNCTIONS];
    uint16_t call_of_cell[JM_CALLS_MAX_CELLS];
    bool cell_is_file[JM_CALLS_MAX_CELLS];
    double latest_ns; /* Of the call named in out->last_call. */
};

static int damaged(const struct reading *r, const char *what)
{
    return jm_fail(r->err, -EBADMSG, "the MPI calls of process %d are damaged: %s",
                   (int)r->info->process.pid, what);
}

static int read_part(const struct reading *r, size_t offset, void *to, size_t size)
{
    ssize_t got = pread(r->fd, to, size, (off_t)(r->info->body_offset + offset));
    if (got < 0)
        return jm_fail_errno(r->err, "cannot read the MPI calls of process %d",
                             (int)r->info->process.pid);
    return (size_t)got == size ? 0 : damaged(r, "the file is cut short");
}

static int check_header(const struct reading *r)
{
    const struct jm_calls_header *header = &r->header;
    if (header->version > JM_CALLS_VERSION)
        return jm_fail(r->err, -ENOTSUP,
                       "the MPI calls of process %d are in format %u; this jobmeter reads up to %d",
                       (int)r->info->process.pid, header->version, JM_CALLS_VERSION);
    if (r->info->body_size < sizeof(struct jm_calls_body))
        return damaged(r, "the segment is too small");
    if (header->thread_count > JM_CALLS_MAX_THREADS || header->cell_count > JM_CALLS_MAX_CELLS ||
        header->usage_count > JM_CALLS_USAGE_SLOTS)
        return damaged(r, "a count is out of range");
    if (!(header->ns_per_tick > 1e-3 && header->ns_per_tick < 1e6))
        return damaged(r, "the clock's rate is out of range");
    if (header->world_size && (header->world_rank < 0 || header->world_rank >= header->world_size))
        return damaged(r, "the rank is out of range");
    return 0;
}

static double amount_or_nan(double value)
{
    return value >= 0 && value < 1e20 ? value : NAN;
}

static void take_header(struct reading *r)
{
    struct jm_calls_header *header = &r->header;
    struct jm_calls *out = r->out;
    struct jm_place world = {JM_LAUNCHER_MPI, header->world_rank, header->world_size};
    bool agrees = out->place.launcher != JM_LAUNCHER_NONE && out->place.rank == world.rank &&
                  (out->place.size == world.size || out->place.size == 0);
    if (world.size > 1 && agrees)
        out->place.size = world.size;
    else if (world.size > 1)
        out->place = world;

    header->library[sizeof header->library - 1] = '\0';
    jm_copy_text(out->library, sizeof out->library, header->library);
    out->unknown_abi = header->unknown_abi != 0;

    if (header->usage_ns <= 0)
        return;
    out->usage_ns = header->usage_ns;
    out->peak_rss_bytes = amount_or_nan(header->peak_rss_bytes);
    uint32_t slot = 0;
#define X(field, series, help)      \
    if (slot < header->usage_count) \
        out->usage.field = amount_or_nan(header->usage[slot++]);
    JM_USAGE_FIELDS(X)
#undef X
}

static bool is_function_name(const char *name, size_t size)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return memchr(name, '\0', size) && jm_starts_with(name, "MPI_") && !name[strspn(name, allowed)];
}

static int take_cell(struct reading *r, size_t index, const struct jm_calls_cell *cell)
{
    struct jm_calls *out = r->out;
    double seconds = (double)cell->ticks * r->seconds_per_tick;
    if (cell->function >= JM_CALLS_MAX_FUNCTIONS || seconds > MAX_SECONDS ||
        !is_function_name(cell->name, sizeof cell->name))
        return damaged(r, "a function's record makes no sense");
    if (cell->calls == 0)
        return 0;

    uint16_t *known = &r->call_of_function[cell->function];
    if (!*known) {
        struct jm_call *added = JM_ARRAY_PUSH(out->calls, out->call_count);
        if (!added)
            return jm_fail(r->err, -ENOMEM, "no memory to read MPI calls");
        jm_copy_text(added->name, sizeof added->name, cell->name);
        added->bytes = cell->flags & JM_CELL_HAS_BYTES ? 0 : NAN;
        *known = (uint16_t)out->call_count;
    }
    struct jm_call *call = &out->calls[*known - 1];
    call->calls += (double)cell->calls;
    call->seconds += seconds;
    call->bytes += (double)cell->bytes;
    r->call_of_cell[index] = *known;
    r->cell_is_file[index] = cell->flags & JM_CELL_FILE;
    return 0;
}

static int read_cells(struct reading *r)
{
    struct jm_calls_cell cells[CELLS_PER_READ];
    size_t total = r->header.cell_count;
    int rc = 0;
    for (size_t first = 0; rc == 0 && first < total; first += CELLS_PER_READ) {
        size_t count = total - first < CELLS_PER_READ ? total - first : CELLS_PER_READ;
        size_t offset = offsetof(struct jm_calls_body, cells) + first * sizeof cells[0];
        rc = read_part(r, offset, cells, count * sizeof cells[0]);
        for (size_t i = 0; rc == 0 && i < count; i++)
            rc = take_cell(r, first + i, &cells[i]);
    }
    return rc;
}

/* The share of a CPU that a living thread has used since its mark, or NAN. */
static double cpu_share_now(const struct reading *r, const struct jm_calls_thread *thread)
{
    char task[64], text[96], *end;
    jm_path(task, sizeof task, "/proc/%d/task/%d", (int)r->info->process.pid, (int)thread->tid);
    if (jm_read_text(task, "schedstat", text, sizeof text, NULL) < 0)
        return NAN;
    double used_ns = (double)strtoull(text, &end, 10) - (double)thread->mark_cpu_ns;
    double share = used_ns / ((double)r->now_ns - (double)thread->mark_ns);
    /* Anything else is another thread under the same number. */
    if (end == text || !(share >= 0 && share < 1.5))
        return NAN;
    return share < 1 ? share : 1;
}

static double cpu_share_of_call(struct reading *r, const struct jm_calls_thread *thread,
                                enum jm_calls_account account, double seconds)
{
    double share = seconds >= LONG_CALL_SECONDS ? cpu_share_now(r, thread) : NAN;
    if (!isnan(share)) {
        r->out->seen.entered = thread->entered;
        r->out->seen.cpu_share = share;
        return share;
    }
    if (r->out->seen.entered == thread->entered)
        return r->out->seen.cpu_share;
    /* Both MPIs spin while they wait for other ranks. */
    if (account == JM_ACCOUNT_MPI)
        return 1;
    double before_ns = (double)thread->ticks[account] * r->header.ns_per_tick;
    return (double)thread->cpu_ns[account] < before_ns ? (double)thread->cpu_ns[account] / before_ns
                                                       : 1;
}

/* A call in progress says more than a finished one, and of those the oldest says most. */
static void offer_last_call(struct reading *r, const char *name, bool in_call, double when_ns)
{
    struct jm_calls *out = r->out;
    bool better = in_call != out->in_call ? in_call
                  : in_call               ? when_ns < r->latest_ns
                                          : when_ns > r->latest_ns;
    if (!better)
        return;
    jm_copy_text(out->last_call, sizeof out->last_call, name);
    out->in_call = in_call;
    r->latest_ns = when_ns;
}

static void add_call_in_progress(struct reading *r, const struct jm_calls_thread *thread,
                                 double seconds[], double cpu_seconds[])
{
    uint32_t cell = thread->cell - 1;
    if (cell >= JM_CALLS_MAX_CELLS || !r->call_of_cell[cell])
        return;
    struct jm_call *call = &r->out->calls[r->call_of_cell[cell] - 1];
    double began_ns = (double)thread->mark_ns;
    if (thread->entered)
        began_ns += (double)(int64_t)(thread->entered - thread->mark_ticks) * r->header.ns_per_tick;
    offer_last_call(r, call->name, thread->entered != 0, began_ns);

    double lasted = ((double)r->now_ns - began_ns) / 1e9;
    /* No call is older than its segment, give or take the clocks' rounding. */
    if (!thread->entered || lasted <= 0 || began_ns < (double)r->info->created_ns - 1e9)
        return;
    enum jm_calls_account account = r->cell_is_file[cell] ? JM_ACCOUNT_FILE : JM_ACCOUNT_MPI;
    call->seconds += lasted;
    seconds[account] += lasted;
    cpu_seconds[account] += lasted * cpu_share_of_call(r, thread, account, lasted);
}

static int take_thread(struct reading *r, const struct jm_calls_thread *thread)
{
    double seconds[JM_ACCOUNT_COUNT], cpu_seconds[JM_ACCOUNT_COUNT];
    for (size_t i = 0; i < JM_ACCOUNT_COUNT; i++) {
        seconds[i] = (double)thread->ticks[i] * r->seconds_per_tick;
        if (seconds[i] > MAX_SECONDS)
            return damaged(r, "a thread's time is out of range");
        double cpu = (double)thread->cpu_ns[i] / 1e9;
        cpu_seconds[i] = cpu < seconds[i] ? cpu : seconds[i];
    }
    add_call_in_progress(r, thread, seconds, cpu_seconds);

    struct jm_call_time *longest = &r->out->time;
    if (seconds[JM_ACCOUNT_MPI] + seconds[JM_ACCOUNT_FILE] >
        longest->mpi_seconds + longest->file_seconds)
        *longest = (struct jm_call_time){seconds[JM_ACCOUNT_MPI], cpu_seconds[JM_ACCOUNT_MPI],
                                         seconds[JM_ACCOUNT_FILE], cpu_seconds[JM_ACCOUNT_FILE]};
    return 0;
}

static int read_threads(struct reading *r)
{
    struct jm_calls_thread threads[JM_CALLS_MAX_THREADS];
    size_t count = r->header.thread_count;
    int rc =
        read_part(r, offsetof(struct jm_calls_body, threads), threads, count * sizeof *threads);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = take_thread(r, &threads[i]);
    return rc;
}

static void clear(struct jm_calls *out, struct jm_place place)
{
    *out = (struct jm_calls){.place = place,
                             .calls = out->calls,
                             .usage = jm_usage_unknown(),
                             .peak_rss_bytes = NAN,
                             .seen = out->seen};
}

int jm_calls_read(int fd, const struct jm_segment_info *info, int64_t now_ns, struct jm_calls *out,
                  struct jm_error *err)
{
    struct reading r = {.fd = fd, .info = info, .now_ns = now_ns, .out = out, .err = err};
    clear(out, info->place);
    int rc = read_part(&r, 0, &r.header, sizeof r.header);
    if (rc == 0 && r.header.version == 0)
        return r.header.cell_count ? damaged(&r, "it has no version") : 0;
    if (rc == 0)
        rc = check_header(&r);
    if (rc == 0) {
        r.seconds_per_tick = r.header.ns_per_tick / 1e9;
        take_header(&r);
        rc = read_cells(&r);
    }
    if (rc == 0)
        rc = read_threads(&r);
    if (rc < 0)
        clear(out, info->place);
    return rc;
}

void jm_calls_free(struct jm_calls *calls)
{
    free(calls->calls);
    *calls = (struct jm_calls){0};
}
