#include "analysis/pulse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/names.h"
#include "analysis/stall.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

/* More than a logger or a heartbeat moves. */
#define BULK_BYTES_PER_SECOND 256e3
/* Shares of a sample's time. Idle runtimes wake now and then. */
#define WORK_SHARE 0.01
#define COMPUTE_SHARE 0.1
#define HELPER_SHARE 0.02
#define STARVED_SHARE 0.9
#define MPI_SHARE 0.5
#define THREADS_SHARE 1.5
/* GPUs are read on a clock of their own, so a glance or two may bring no news of them. */
#define GPU_GLANCES 3
/* With no sample for this long, the machine or the recorder stood still, and nothing is known. */
#define BLIND_SECONDS 10.0
#define LEAST_BLIND_SECONDS 2.0
/* From the order that ends a job until the last node has read it. */
#define ENDING_SECONDS 10.0

struct jm_rank_marks {
    double cpu, cpu_wait, bytes, written, mpi, polls;
    int32_t beat_pid; /* The process that showed the rank at the last step or change of a metric. */
};

struct news {
    double seconds;
    bool beat, progress, work, busy_threads;
    double mpi_calls, bytes;
    size_t living;
};

void jm_pulse_memory_free(struct jm_pulse_memory *memory)
{
    free(memory->ranks);
    free(memory->next.stances);
    *memory = (struct jm_pulse_memory){0};
}

static bool is_poll(const char *function)
{
    return jm_starts_with(function, "MPI_Test") || strcmp(function, "MPI_Iprobe") == 0 ||
           strcmp(function, "MPI_Improbe") == 0 || strcmp(function, "MPI_Win_test") == 0 ||
           strcmp(function, "MPI_Request_get_status") == 0;
}

/* A loop that waits may call these for ever. */
static bool is_inquiry(const char *function)
{
    return jm_starts_with(function, "MPI_Wti") || strcmp(function, "MPI_Comm_rank") == 0 ||
           strcmp(function, "MPI_Comm_size") == 0 || strcmp(function, "MPI_Finalized") == 0;
}

static const struct jm_rank_mpi *mpi_of(const struct jm_tally *tally, struct jm_place place)
{
    for (size_t i = 0; i < tally->rank_count; i++)
        if (jm_place_equal(tally->ranks[i].place, place))
            return &tally->ranks[i];
    return NULL;
}

static const struct jm_stance *seen_at(const struct jm_glance *glance, struct jm_place place)
{
    for (size_t i = 0; i < glance->place_count; i++)
        if (jm_place_equal(glance->places[i].place, place))
            return &glance->places[i];
    return NULL;
}

static struct jm_rank_marks marks_of(const struct jm_rank *rank, const struct jm_rank_mpi *mpi,
                                     struct jm_stance *stance, struct news *news)
{
    const struct jm_usage *usage = &rank->usage;
    struct jm_rank_marks marks = {
        .cpu = fmax(usage->user_seconds + usage->system_seconds, 0),
        .cpu_wait = fmax(usage->cpu_wait_seconds, 0),
        .written = fmax(usage->written_bytes, 0) + fmax(usage->storage_written_bytes, 0),
    };
    marks.bytes = marks.written + fmax(usage->read_bytes, 0) + fmax(usage->storage_read_bytes, 0);
    if (!mpi)
        return marks;
    marks.mpi = fmax(mpi->time.mpi_seconds, 0) + fmax(mpi->time.file_seconds, 0);
    memcpy(stance->last_call, mpi->last_call, sizeof stance->last_call);
    for (const struct jm_call *call = mpi->calls; call < mpi->calls + mpi->call_count; call++) {
        if (is_poll(call->name))
            marks.polls += call->calls;
        else if (!is_inquiry(call->name))
            news->mpi_calls += call->calls;
        if (strcmp(call->name, mpi->last_call) == 0)
            stance->calls = call->calls;
    }
    return marks;
}

static void weigh_rank(const struct jm_rank_marks *before, const struct jm_rank_marks *now,
                       struct jm_stance *stance, struct news *news)
{
    double used_share = (now->cpu - before->cpu) / news->seconds;
    double cpu_share = used_share + (now->cpu_wait - before->cpu_wait) / news->seconds;
    /* On a crowded node, the helper threads of a rank that waits spend long in the run queue. */
    bool only_helpers =
        stance->doing == JM_DOING_LOCK || (used_share < HELPER_SHARE && cpu_share < STARVED_SHARE);
    bool computes = (only_helpers ? used_share : cpu_share) >= COMPUTE_SHARE;
    bool in_mpi = now->mpi - before->mpi >= MPI_SHARE * news->seconds ||
                  (now->polls > before->polls && cpu_share < MPI_SHARE);
    if (stance->doing < JM_DOING_STORAGE && in_mpi)
        stance->doing = JM_DOING_MPI;
    else if (stance->doing < JM_DOING_STORAGE && computes)
        stance->doing = JM_DOING_COMPUTE;
    news->busy_threads |= in_mpi && used_share >= THREADS_SHARE;
    news->bytes += now->bytes - before->bytes;
    news->work |= !in_mpi && (cpu_share >= WORK_SHARE || now->bytes > before->bytes);
}

/* A script may run one launcher after another, so only this start's ranks can have exited. */
static bool is_of_launch(const struct jm_rank *rank, struct jm_place inner, double start_time)
{
    return rank->place.launcher == inner.launcher && !(rank->end_time < start_time) &&
           (inner.size == 0 || rank->place.rank < inner.size);
}

static void look_at_ranks(struct jm_pulse_memory *memory, const struct jm_glance *glance,
                          const struct jm_profile *profile, struct news *news)
{
    struct jm_place inner = {0};
    for (size_t i = 0; i < glance->place_count; i++)
        if (glance->places[i].place.launcher > inner.launcher)
            inner = glance->places[i].place;
    struct jm_pulse *next = &memory->next;
    double start_time = NAN;
    for (size_t i = 0; i < profile->rank_count; i++)
        if (jm_place_equal(profile->ranks[i].place, inner))
            start_time = profile->ranks[i].start_time;
    for (size_t i = 0; i < profile->rank_count; i++) {
        if (i == memory->rank_count && !JM_ARRAY_PUSH(memory->ranks, memory->rank_count))
            return;
        const struct jm_rank *rank = &profile->ranks[i];
        const struct jm_stance *seen = seen_at(glance, rank->place);
        const struct jm_rank_mpi *mpi = mpi_of(&profile->tally, rank->place);
        struct jm_stance stance =
            seen ? *seen : (struct jm_stance){.place = rank->place, .doing = JM_DOING_EXITED};
        struct jm_rank_marks marks = marks_of(rank, mpi, &stance, news);
        if (is_of_launch(rank, inner, seen ? NAN : start_time)) {
            weigh_rank(&memory->ranks[i], &marks, &stance, news);
            /* Without steps, a rank's output is the only sign that its long solo gets on. */
            news->progress |= mpi && !next->is_paced && stance.doing != JM_DOING_MPI &&
                              marks.written > memory->ranks[i].written;
            news->living += seen != NULL;
            if (JM_ARRAY_PUSH(next->stances, next->stance_count))
                next->stances[next->stance_count - 1] = stance;
        }
        marks.beat_pid = memory->ranks[i].beat_pid;
        memory->ranks[i] = marks;
    }
    next->is_partial = inner.launcher == JM_LAUNCHER_NONE && profile->inside_command;
}

static uint64_t mark_metrics(const struct jm_series_set *set)
{
    uint64_t mark = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct jm_series *series = set->items[i];
        if (jm_starts_with(series->key, "jobmeter_") &&
            !jm_starts_with(series->key, "jobmeter_step_"))
            continue;
        double value = series->kind == JM_COUNTER ? series->total
                       : series->kind == JM_GAUGE ? series->gauge.last
                                                  : series->histogram.sum;
        if (value != 0)
            mark += jm_hash(&value, sizeof value, 0);
    }
    return mark;
}

static double gpu_seconds(const struct jm_series_set *node)
{
    double seconds = 0;
    for (size_t i = 0; i < node->count; i++)
        if (jm_starts_with(node->items[i]->key, JM_SERIES_JOB_GPU "used_seconds_total"))
            seconds += node->items[i]->total;
    return seconds;
}

static bool has_work_elsewhere(const struct jm_profile *profile)
{
    static const char *const gaps[] = {JM_GAPS_OUT_OF_SIGHT};
    for (size_t i = 0; i < profile->gap_count; i++)
        for (size_t j = 0; j < JM_COUNT(gaps); j++)
            if (jm_starts_with(profile->gaps[i].what, gaps[j]))
                return true;
    return false;
}

/* The process that shows a rank at two beats in a row sets the pace. Once it has gone with its
 * fellows, what a script or a launcher starts next has a pace of its own, or none. */
static void follow_pacer(struct jm_pulse_memory *memory, const struct jm_glance *glance,
                         const struct jm_profile *profile, bool has_beat)
{
    bool is_gone = memory->pacer_pid && !glance->pacer_lives;
    int32_t launcher = JM_LAUNCHER_NONE;
    for (size_t i = 0; i < glance->place_count; i++)
        if (glance->places[i].place.launcher > launcher)
            launcher = glance->places[i].place.launcher;
    for (size_t i = 0; i < memory->rank_count && (is_gone || has_beat); i++) {
        const struct jm_stance *seen = seen_at(glance, profile->ranks[i].place);
        if (!seen || seen->place.launcher != launcher)
            continue;
        bool is_same = seen->pid == memory->ranks[i].beat_pid;
        is_gone &= !is_same;
        if (has_beat && is_same)
            memory->pacer_pid = seen->pid;
        if (has_beat)
            memory->ranks[i].beat_pid = seen->pid;
    }
    if (is_gone) {
        memory->pacer_pid = 0;
        memory->steps = memory->metric_beats = 0;
        memory->next.is_paced = false;
    }
}

static void look_at_part(struct jm_pulse_memory *memory, const struct jm_glance *glance,
                         const struct jm_profile *profile, struct news *news)
{
    struct jm_pulse *next = &memory->next;
    uint64_t metric_mark = mark_metrics(&profile->tally.series);
    bool has_events = glance->event_mark != memory->event_mark;
    bool has_metrics = metric_mark != memory->metric_mark;
    double gpu = gpu_seconds(&profile->node);
    memory->steps += has_events ? glance->new_steps : 0;
    memory->metric_beats += has_metrics;
    next->is_paced |= memory->steps >= 2 || memory->metric_beats >= 3;
    next->is_paced &= !glance->loses_events;
    follow_pacer(memory, glance, profile, has_events || has_metrics);
    next->has_busy_threads = news->busy_threads;
    if (gpu - memory->gpu_seconds >= COMPUTE_SHARE * news->seconds)
        memory->gpu_busy_glances = GPU_GLANCES;
    else if (memory->gpu_busy_glances > 0)
        memory->gpu_busy_glances--;
    next->gpu_is_busy = memory->gpu_busy_glances > 0;
    next->is_paused = glance->is_paused;
    next->is_partial |= has_work_elsewhere(profile);
    news->beat = has_events || has_metrics || news->mpi_calls != memory->mpi_calls;
    news->progress |= news->beat || news->bytes >= BULK_BYTES_PER_SECOND * news->seconds;
    news->work |= gpu - memory->gpu_seconds >= WORK_SHARE * news->seconds;
    memory->event_mark = glance->event_mark;
    memory->metric_mark = metric_mark;
    memory->mpi_calls = news->mpi_calls;
    memory->gpu_seconds = gpu;
}

static size_t count_waiters(const struct jm_pulse *pulse)
{
    size_t count = 0;
    for (size_t i = 0; i < pulse->stance_count; i++)
        count +=
            pulse->stances[i].doing == JM_DOING_LOCK || pulse->stances[i].doing == JM_DOING_MPI;
    return count;
}

/* Ranks wake with an error and end one by one, and the moment before the first did tells most. */
static bool is_unravelling(const struct jm_pulse *now, const struct jm_pulse *before)
{
    return count_waiters(now) < count_waiters(before) || jm_pulse_has(now, JM_DOING_EXITED) ||
           now->stances[0].place.launcher != before->stances[0].place.launcher;
}

void jm_pulse_keep(struct jm_progress *progress)
{
    struct jm_pulse *latest = &progress->latest, *worst = &progress->worst;
    if (!latest->stance_count || worst->ended_job)
        return;
    bool tells_less = worst->stance_count && worst->progress_time == latest->progress_time &&
                      is_unravelling(latest, worst);
    double gravity = jm_stall_gravity(latest), to_beat = jm_stall_gravity(worst);
    if (latest->ended_job && tells_less && latest->time - worst->time <= ENDING_SECONDS)
        worst->ended_job = true;
    else if (latest->ended_job || (tells_less ? gravity > 2 * to_beat : gravity >= to_beat))
        jm_pulse_copy(worst, latest);
}

/* Under a short limit, even a short suspension must not pass for a stall. */
static double blind_seconds(const struct jm_progress *progress)
{
    double given = progress->hang_after_seconds;
    return given > 0 ? fmin(fmax(given / 2, LEAST_BLIND_SECONDS), BLIND_SECONDS) : BLIND_SECONDS;
}

void jm_pulse_take(struct jm_pulse_memory *memory, const struct jm_glance *glance,
                   struct jm_profile *profile)
{
    struct jm_pulse *latest = &profile->progress.latest, *next = &memory->next;
    struct jm_stance *room = next->stances;
    *next = *latest;
    next->stances = room;
    next->stance_count = 0;
    next->time = profile->beat_time;
    next->ended_job = false;
    struct news news = {.seconds = fmax(next->time - latest->time, 0.001)};
    look_at_ranks(memory, glance, profile, &news);
    look_at_part(memory, glance, profile, &news);

    bool is_new = !memory->has_marks || news.seconds > blind_seconds(&profile->progress) ||
                  (latest->is_paused && !next->is_paused);
    bool was_stopped = jm_pulse_has(latest, JM_DOING_STOPPED);
    if (is_new || news.progress || news.living < memory->living ||
        count_waiters(next) < count_waiters(latest) ||
        (news.work && !jm_pulse_ignores_work(latest) && latest->work_time < latest->time))
        jm_pulse_keep(&profile->progress);
    if (news.progress && !is_new && !was_stopped && latest->beats > 0)
        next->longest_gap_seconds =
            fmax(next->longest_gap_seconds, next->time - next->progress_time);
    next->beats += news.beat;
    if (is_new || news.progress)
        next->progress_time = next->time;
    if (is_new || news.progress || news.work)
        next->work_time = next->time;
    if (next->time - next->progress_time < JM_STALL_MIN_SECONDS)
        next->stance_count = 0;
    memory->has_marks = true;
    memory->living = news.living;
    struct jm_pulse spare = *latest;
    *latest = *next;
    *next = spare;
}
