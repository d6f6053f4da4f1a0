#include "analysis/stall.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* After so many samples with progress, or calls of one function, the job has shown its rhythm. */
#define RHYTHM_BEATS 5
#define RHYTHM_CALLS 20

/* In seconds, and in multiples of the job's longest pause so far. */
static const struct {
    double tell, kill, fatal, gaps;
} limits[] = {
    [JM_STALL_UNPACED] = {3600, 7200, 3600, 10}, [JM_STALL_SPINNING] = {120, 1200, 10, 10},
    [JM_STALL_IDLE] = {30, 600, 5, 5},           [JM_STALL_DEADLOCK] = {20, 120, 5, 3},
    [JM_STALL_STOPPED] = {10, 60, 3, 0},
};

bool jm_pulse_has(const struct jm_pulse *pulse, enum jm_doing doing)
{
    for (size_t i = 0; i < pulse->stance_count; i++)
        if (pulse->stances[i].doing == doing)
            return true;
    return false;
}

/* Ranks start and finish at their own pace. */
static bool is_waiting(const struct jm_stance *stance)
{
    return stance->doing == JM_DOING_MPI && !jm_starts_with(stance->last_call, "MPI_Init") &&
           strcmp(stance->last_call, "MPI_Finalize") != 0;
}

bool jm_pulse_ignores_work(const struct jm_pulse *pulse)
{
    for (size_t i = 0; i < pulse->stance_count; i++) {
        const struct jm_stance *stance = &pulse->stances[i];
        if (is_waiting(stance) || (stance->doing == JM_DOING_STOPPED && stance->place.size > 1))
            return true;
    }
    return pulse->is_paced;
}

static double quiet_seconds(const struct jm_pulse *pulse, bool ignores_work)
{
    if (!pulse->stance_count)
        return 0;
    return pulse->time - (ignores_work ? pulse->progress_time : pulse->work_time);
}

double jm_stall_gravity(const struct jm_pulse *pulse)
{
    double seconds = pulse->is_paused ? 0 : quiet_seconds(pulse, jm_pulse_ignores_work(pulse));
    bool counts = seconds >= limits[JM_STALL_STOPPED].fatal;
    return counts && jm_pulse_has(pulse, JM_DOING_STOPPED) ? 100 * seconds : seconds;
}

/* Returns whether the ranks' calls show a rhythm. */
static bool count_ranks(struct jm_stall *stall)
{
    bool has_rhythm = false;
    for (size_t i = 0; i < stall->part_count; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        if (pulse->stance_count && pulse->stances[0].place.launcher > stall->launcher)
            stall->launcher = pulse->stances[0].place.launcher;
    }
    for (size_t i = 0; i < stall->part_count; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        for (size_t j = 0; j < pulse->stance_count; j++) {
            const struct jm_stance *stance = &pulse->stances[j];
            if (stance->place.launcher != stall->launcher)
                continue;
            stall->doing[stance->doing]++;
            stall->seen++;
            if ((size_t)stance->place.size > stall->size)
                stall->size = (size_t)stance->place.size;
            has_rhythm |= is_waiting(stance) && stance->calls >= RHYTHM_CALLS;
        }
    }
    return has_rhythm;
}

/* Whether ranks inside MPI are at work all the same, or only starting or finishing. */
static enum jm_stall_kind kind_inside_mpi(const struct jm_stall *stall)
{
    enum jm_stall_kind kind = JM_STALL_IDLE;
    for (size_t i = 0; i < stall->part_count; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        for (size_t j = 0; j < pulse->stance_count; j++) {
            const struct jm_stance *stance = &pulse->stances[j];
            if (!is_waiting(stance))
                continue;
            if (pulse->has_busy_threads || jm_starts_with(stance->last_call, "MPI_File_"))
                return JM_STALL_SPINNING;
            kind = JM_STALL_DEADLOCK;
        }
    }
    return kind;
}

static enum jm_stall_kind kind_of(const struct jm_stall *stall, bool has_rhythm)
{
    const size_t *doing = stall->doing;
    if (doing[JM_DOING_STOPPED])
        return JM_STALL_STOPPED;
    enum jm_stall_kind inside = kind_inside_mpi(stall);
    if (doing[JM_DOING_COMPUTE] || doing[JM_DOING_STORAGE] || stall->gpu_is_busy ||
        inside == JM_STALL_SPINNING || !stall->is_whole)
        return has_rhythm ? JM_STALL_SPINNING : JM_STALL_UNPACED;
    if (doing[JM_DOING_MPI] && doing[JM_DOING_MPI] + doing[JM_DOING_EXITED] == stall->seen)
        return inside;
    bool some_wait = doing[JM_DOING_MPI] || (doing[JM_DOING_LOCK] && stall->seen > 1);
    return some_wait || has_rhythm ? JM_STALL_IDLE : JM_STALL_UNPACED;
}

void jm_stall_measure(struct jm_stall *stall)
{
    *stall = (struct jm_stall){stall->parts, stall->part_count, stall->ended_ranks,
                               .hang_after_seconds = stall->hang_after_seconds};
    bool ignores_work = false, all_paused = true, is_partial = false;
    double beats = 0;
    for (size_t i = 0; i < stall->part_count; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        ignores_work |= jm_pulse_ignores_work(pulse);
        all_paused &= pulse->is_paused;
        is_partial |= pulse->is_partial;
        stall->is_paced |= pulse->is_paced;
        stall->gpu_is_busy |= pulse->gpu_is_busy;
        /* A node that seldom has news says nothing of the job's rhythm. */
        if (pulse->beats > beats) {
            beats = pulse->beats;
            stall->longest_gap_seconds = pulse->longest_gap_seconds;
        }
    }
    bool has_rhythm = count_ranks(stall) || (ignores_work && beats >= RHYTHM_BEATS);
    stall->is_whole = stall->launcher == JM_LAUNCHER_NONE || stall->size == 0
                          ? !is_partial
                          : stall->seen + stall->ended_ranks >= stall->size;
    stall->kind = kind_of(stall, has_rhythm);
    for (size_t i = 0; i < stall->part_count && !all_paused; i++) {
        const struct jm_pulse *pulse = stall->parts[i].pulse;
        double seconds = quiet_seconds(pulse, ignores_work);
        if (i == 0 || seconds < stall->seconds) {
            stall->seconds = seconds;
            stall->start_time = pulse->time - seconds;
            stall->end_time = pulse->time;
        }
    }
    /* What is out of sight may be doing all the work. */
    if (!stall->is_whole && !ignores_work && stall->kind != JM_STALL_STOPPED)
        stall->seconds = 0;
}

double jm_stall_limit(const struct jm_stall *stall, enum jm_stall_question question)
{
    if (question == JM_STALL_KILL && !stall->is_whole)
        return INFINITY;
    bool is_sure = stall->is_whole || stall->kind == JM_STALL_STOPPED;
    double given = is_sure ? stall->hang_after_seconds : 0;
    if (given > 0)
        return given;
    if (question == JM_STALL_RECOVERED && stall->kind != JM_STALL_STOPPED)
        return INFINITY;
    double least = question == JM_STALL_KILL    ? limits[stall->kind].kill
                   : question == JM_STALL_FATAL ? limits[stall->kind].fatal
                                                : limits[stall->kind].tell;
    return fmax(fmax(least, stall->hang_after_seconds),
                limits[stall->kind].gaps * stall->longest_gap_seconds);
}
