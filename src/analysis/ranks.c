#include "analysis/ranks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/io.h"
#include "base/array.h"

struct part {
    const struct jm_profile *profile;
    enum jm_part_state state;
    const char *host;
    double seconds;
    enum jm_rank_detail detail;
    double file_seconds_per_byte;
    struct jm_split outer; /* What went on while no rank was alive. */
};

static const struct jm_rank_mpi *find_mpi(const struct jm_profile *profile, struct jm_place place)
{
    for (size_t i = 0; i < profile->tally.rank_count; i++)
        if (jm_place_equal(profile->tally.ranks[i].place, place))
            return &profile->tally.ranks[i];
    return NULL;
}

static bool is_tracked(const struct jm_profile *profile, struct jm_place place)
{
    for (size_t i = 0; i < profile->rank_count; i++)
        if (jm_place_equal(profile->ranks[i].place, place))
            return true;
    return false;
}

static int32_t innermost_launcher(const struct jm_profile *profile)
{
    int32_t launcher = JM_LAUNCHER_NONE;
    for (size_t i = 0; i < profile->rank_count; i++)
        if (profile->ranks[i].place.launcher > launcher)
            launcher = profile->ranks[i].place.launcher;
    for (size_t i = 0; i < profile->tally.rank_count; i++)
        if (profile->tally.ranks[i].place.launcher > launcher)
            launcher = profile->tally.ranks[i].place.launcher;
    for (size_t i = 0; i < profile->run_count; i++)
        if (profile->runs[i].place.launcher > launcher)
            launcher = profile->runs[i].place.launcher;
    return launcher;
}

static struct jm_split split_alone(const struct part *part, const struct jm_rank *group)
{
    const struct jm_rank_mpi *mpi = find_mpi(part->profile, group->place);
    struct jm_call_time calls = {0};
    if (mpi && group->activity.alive > 0) {
        double share = fmin(1, group->alone.alive / group->activity.alive);
        calls = (struct jm_call_time){
            mpi->time.mpi_seconds * share, mpi->time.mpi_cpu_seconds * share,
            mpi->time.file_seconds * share, mpi->time.file_cpu_seconds * share};
    }
    return jm_split_life(group->alone, calls, part->seconds);
}

/* Launchers are alone at different times, and so add up. The groups of one are side by side. */
static struct jm_split split_outer(const struct part *part, int32_t innermost)
{
    const struct jm_profile *profile = part->profile;
    struct jm_split outer = {0};
    for (size_t i = 0; i < profile->rank_count; i++) {
        int32_t launcher = profile->ranks[i].place.launcher;
        if (launcher >= innermost)
            continue;
        double peers = 0;
        for (size_t j = 0; j < profile->rank_count; j++)
            peers += profile->ranks[j].place.launcher == launcher;
        struct jm_split alone = split_alone(part, &profile->ranks[i]);
        jm_split_add(&outer, &alone, 1 / peers);
    }
    return outer;
}

static double bytes_of(const struct jm_rank *rank)
{
    return 1 + fmax(rank->usage.read_bytes, 0) + fmax(rank->usage.written_bytes, 0);
}

/* The I/O wrapper times a node's ranks together, and each gets the share that it has of the bytes.
 */
static double file_seconds_per_byte(const struct jm_profile *profile)
{
    double seconds = jm_io_seconds(&profile->tally.series), bytes = 0;
    for (size_t i = 0; i < profile->rank_count && seconds > 0; i++)
        bytes += bytes_of(&profile->ranks[i]);
    return bytes > 0 ? seconds / bytes : 0;
}

static struct jm_split split_rank(const struct part *part, const struct jm_rank *rank,
                                  struct jm_call_time calls)
{
    struct jm_activity activity = rank->activity;
    /* A rank that no sample met has only its totals. */
    if (!(activity.alive > 0)) {
        activity.running = jm_add_known(rank->usage.user_seconds, rank->usage.system_seconds);
        activity.waiting = rank->usage.cpu_wait_seconds;
        activity.alive = fmax(activity.running, 0) + fmax(activity.waiting, 0) +
                         fmax(calls.mpi_seconds - calls.mpi_cpu_seconds, 0);
    }
    struct jm_split split = jm_split_life(activity, calls, part->seconds);
    if (part->file_seconds_per_byte > 0)
        jm_split_raise_io(&split, part->file_seconds_per_byte * bytes_of(rank),
                          rank->usage.user_seconds - calls.mpi_cpu_seconds);
    struct jm_split outer = part->outer;
    jm_split_fit(&outer, part->seconds - jm_split_total(&split), JM_USE_IDLE);
    jm_split_add(&split, &outer, 1);
    return split;
}

static struct jm_outcome outcome_at(const struct part *part, struct jm_place place)
{
    struct jm_outcome outcome = {0};
    for (size_t i = 0; i < part->profile->run_count; i++) {
        const struct jm_run *run = &part->profile->runs[i];
        if (jm_place_equal(run->place, place) && (!run->nested || outcome.ending == 0))
            outcome = jm_outcome_of_run(run, part->state, part->profile->beat_time);
    }
    return outcome;
}

static int add_rank(const struct part *part, const struct jm_rank *rank, struct jm_part_ranks *out)
{
    const struct jm_rank_mpi *mpi = find_mpi(part->profile, rank->place);
    struct jm_split time = split_rank(part, rank, mpi ? mpi->time : (struct jm_call_time){0});
    struct jm_rank_extreme extreme = {rank->place.rank, part->host, time.seconds[JM_USE_COMPUTE]};
    struct jm_rank_sum one = {rank->place.launcher, rank->place.size, 1, time, extreme, extreme};
    if (mpi && mpi->place.size > one.size)
        one.size = mpi->place.size;
    jm_rank_sum_merge(&out->sum, &one);
    if (part->detail == JM_RANKS_SUM)
        return 0;
    struct jm_rank_total *total = JM_ARRAY_PUSH(out->each, out->each_count);
    if (!total)
        return -ENOMEM;
    *total = (struct jm_rank_total){
        .rank = rank->place.rank,
        .host = part->host,
        .time = time,
        .activity = rank->activity,
        .steps = jm_step_time_of(&part->profile->tally.series, rank->place.rank),
        .usage = rank->usage,
        .mpi_seconds = mpi ? mpi->time.mpi_seconds : 0,
        .peak_rss_bytes = rank->peak_rss_bytes,
        .outcome = outcome_at(part, rank->place)};
    if (!mpi || part->detail != JM_RANKS_FUNCTIONS)
        return 0;
    return jm_functions_add(&total->functions, mpi->calls, mpi->call_count, 1);
}

static int add_untracked(const struct part *part, struct jm_place place, struct jm_part_ranks *out)
{
    struct jm_rank rank = {.place = place,
                           .usage = jm_usage_unknown(),
                           .peak_rss_bytes = NAN,
                           .activity = {.waiting = NAN, .blocked = NAN}};
    for (size_t i = 0; i < part->profile->run_count; i++) {
        const struct jm_run *run = &part->profile->runs[i];
        if (jm_place_equal(run->place, place)) {
            jm_usage_raise(&rank.usage, &run->usage);
            jm_usage_raise(&rank.usage, &run->reaped);
            rank.peak_rss_bytes = fmax(rank.peak_rss_bytes, run->reaped_peak_rss_bytes);
        }
    }
    bool measured = !isnan(rank.usage.user_seconds) || find_mpi(part->profile, place);
    return measured ? add_rank(part, &rank, out) : 0;
}

static bool is_first_run_at_its_place(const struct jm_profile *profile, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (jm_place_equal(profile->runs[i].place, profile->runs[index].place))
            return false;
    return true;
}

int jm_part_ranks_find(const struct jm_profile *profile, enum jm_part_state state, const char *host,
                       double seconds, enum jm_rank_detail detail, struct jm_part_ranks *out)
{
    *out = (struct jm_part_ranks){0};
    int32_t launcher = innermost_launcher(profile);
    struct part part = {
        .profile = profile, .state = state, .host = host, .seconds = seconds, .detail = detail};
    part.file_seconds_per_byte = file_seconds_per_byte(profile);
    part.outer = split_outer(&part, launcher);
    int rc = 0;
    for (size_t i = 0; i < profile->rank_count && rc == 0; i++)
        if (profile->ranks[i].place.launcher == launcher)
            rc = add_rank(&part, &profile->ranks[i], out);
    for (size_t i = 0; i < profile->tally.rank_count && rc == 0; i++) {
        struct jm_place place = profile->tally.ranks[i].place;
        if (place.launcher == launcher && !is_tracked(profile, place))
            rc = add_untracked(&part, place, out);
    }
    for (size_t i = 0; i < profile->run_count && rc == 0; i++) {
        struct jm_place place = profile->runs[i].place;
        if (place.launcher == launcher && !is_tracked(profile, place) &&
            !find_mpi(profile, place) && is_first_run_at_its_place(profile, i))
            rc = add_untracked(&part, place, out);
    }
    return rc;
}

void jm_part_ranks_free(struct jm_part_ranks *ranks)
{
    for (size_t i = 0; i < ranks->each_count; i++)
        free(ranks->each[i].functions.items);
    free(ranks->each);
    *ranks = (struct jm_part_ranks){0};
}

/* `sign` is 1 to keep the larger, and -1 the smaller. */
static void keep_extreme(struct jm_rank_extreme *kept, struct jm_rank_extreme other, double sign)
{
    double lead = sign * (other.compute_seconds - kept->compute_seconds);
    if (lead > 0 || (lead == 0 && other.rank < kept->rank))
        *kept = other;
}

void jm_rank_sum_merge(struct jm_rank_sum *into, const struct jm_rank_sum *from)
{
    if (from->count == 0 || (into->count > 0 && from->launcher < into->launcher))
        return;
    if (into->count == 0 || from->launcher > into->launcher) {
        *into = *from;
        return;
    }
    into->size = from->size > into->size ? from->size : into->size;
    into->count += from->count;
    jm_split_add(&into->time, &from->time, 1);
    keep_extreme(&into->least, from->least, -1);
    keep_extreme(&into->most, from->most, 1);
}
