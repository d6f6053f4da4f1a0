#include "collect/process/groups.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"

/* The launcher and the rank, without the size. */
#define KEY_SIZE offsetof(struct jm_place, size)

/* More than a program reads as it starts. */
#define FILE_USE_BYTES 65536.0

struct span {
    double first;
    double last;
};

static void clear_news(struct jm_group *group)
{
    group->news = (struct jm_group_news){.rise = jm_amounts_unknown(),
                                         .interval = {.delay = NAN},
                                         .first = NAN,
                                         .last = NAN,
                                         .rss_bytes = NAN,
                                         .peak_rss_bytes = NAN};
}

void jm_groups_free(struct jm_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i]);
    free((void *)groups->items);
    jm_map_free(&groups->by_place);
}

struct jm_group *jm_groups_get(struct jm_groups *groups, struct jm_place place)
{
    struct jm_group *group = jm_map_get(&groups->by_place, &place, KEY_SIZE);
    if (group) {
        if (place.size > group->place.size)
            group->place.size = place.size;
        return group;
    }
    if (!(group = malloc(sizeof *group)))
        return NULL;
    *group = (struct jm_group){.place = place, .counted = jm_amounts_unknown()};
    clear_news(group);
    struct jm_group **slot = JM_ARRAY_PUSH(groups->items, groups->count);
    if (slot && jm_map_put(&groups->by_place, &group->place, KEY_SIZE, group) == 0)
        return *slot = group;
    groups->count -= slot != NULL;
    free(group);
    return NULL;
}

void jm_group_cover(struct jm_group *group, double first, double last)
{
    if (!(first <= last))
        return;
    group->news.first = fmin(group->news.first, first);
    group->news.last = fmax(group->news.last, last);
}

static struct jm_rank *find_rank(struct jm_group *group, struct jm_profile *profile)
{
    struct jm_rank *rank =
        group->rank_index < profile->rank_count ? &profile->ranks[group->rank_index] : NULL;
    if (rank && jm_place_equal(rank->place, group->place) && rank->place.size >= group->place.size)
        return rank;
    if ((rank = jm_profile_rank(profile, group->place)))
        group->rank_index = (size_t)(rank - profile->ranks);
    return rank;
}

static bool has_news(const struct jm_group *group)
{
    return !isnan(group->news.first) || !isnan(group->news.rise.cpu_seconds);
}

/* When ranks of a launcher further in than `launcher` were alive. */
static struct span inner_span(const struct jm_groups *groups, int32_t launcher)
{
    struct span span = {INFINITY, -INFINITY};
    for (size_t i = 0; i < groups->count; i++) {
        const struct jm_group *group = groups->items[i];
        if (group->place.launcher > launcher && group->news.first < group->news.last) {
            span.first = fmin(span.first, group->news.first);
            span.last = fmax(span.last, group->news.last);
        }
    }
    return span;
}

static struct jm_interval make_interval(const struct jm_group_news *news, double node_stall)
{
    const struct jm_usage *rise = &news->rise.usage;
    struct jm_interval interval = news->interval;
    interval.alive = fmax(0, news->last - news->first);
    interval.cpu = fmax(0, news->rise.cpu_seconds);
    interval.wait = rise->cpu_wait_seconds;
    interval.serial = news->movers <= 1 && interval.unseen_cpu == 0;
    interval.storage_bytes =
        fmax(0, jm_add_known(rise->storage_read_bytes, rise->storage_written_bytes));
    interval.node_stall = node_stall;
    return interval;
}

static void add_activity(struct jm_group *group, struct jm_rank *rank, double node_stall,
                         struct span inner)
{
    const struct jm_group_news *news = &group->news;
    struct jm_interval interval = make_interval(news, node_stall);
    if (isnan(interval.wait) && !isnan(rank->usage.cpu_wait_seconds))
        interval.wait = 0;
    struct jm_activity activity = jm_activity_split(&group->memory, &interval);
    jm_activity_add(&rank->activity, activity);

    double shared = fmin(inner.last, news->last) - fmax(inner.first, news->first);
    bool accompanied = interval.alive > 0 && shared > 0;
    if (accompanied)
        activity = jm_activity_fit(activity, fmax(0, interval.alive - shared));
    jm_activity_add(&rank->alone, activity);
    /* Time that was counted late may belong to an interval in which it was not alone. */
    rank->alone = jm_activity_fit(rank->alone, rank->alone.alive);

    bool matters = !accompanied || inner.last < news->last;
    group->needs_probes = matters && jm_activity_needs_probes(&group->memory, &interval);
    group->was_off_cpu = matters && jm_interval_off_cpu(&interval) > 0.05 * interval.alive;
    group->used_files =
        jm_add_known(news->rise.usage.read_bytes, news->rise.usage.written_bytes) >= FILE_USE_BYTES;
}

static void add_totals(const struct jm_group_news *news, struct jm_rank *rank)
{
    if (!rank->pid)
        rank->pid = news->pid;
    jm_usage_add(&rank->usage, &news->rise.usage);
    rank->peak_rss_bytes = fmax(rank->peak_rss_bytes, fmax(news->rss_bytes, news->peak_rss_bytes));
    rank->start_time = fmin(rank->start_time, news->first);
    rank->end_time = fmax(rank->end_time, news->last);
}

int jm_groups_publish(struct jm_groups *groups, double node_stall, struct jm_profile *profile)
{
    for (size_t i = 0; i < groups->count; i++) {
        struct jm_group *group = groups->items[i];
        group->needs_probes = group->was_off_cpu = false;
        if (!has_news(group))
            continue;
        const struct jm_rank *rank = find_rank(group, profile);
        if (!rank)
            return -ENOMEM;
        /* Time up to `end_time` is accounted for, perhaps by an earlier tracker. */
        group->news.first = fmax(group->news.first, rank->end_time);
    }
    struct span inner = {0};
    const struct jm_group *before = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        struct jm_group *group = groups->items[i];
        if (!has_news(group))
            continue;
        if (!before || before->place.launcher != group->place.launcher)
            inner = inner_span(groups, group->place.launcher);
        before = group;
        add_activity(group, &profile->ranks[group->rank_index], node_stall, inner);
        add_totals(&group->news, &profile->ranks[group->rank_index]);
    }
    for (size_t i = 0; i < groups->count; i++)
        clear_news(groups->items[i]);
    return 0;
}
