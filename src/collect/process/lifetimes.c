#include "collect/process/lifetimes.h"

#include <math.h>

/* Below this many CPUs in use, CPU time says little about elapsed time. */
#define BUSY_RATE 0.2

/* For a process that ended at some point in this interval. */
static double guess_end(const struct jm_forest *forest, const struct jm_member *member)
{
    if (!isnan(member->final_time))
        return member->final_time;
    double end = jm_process_tree_end_time(member->tree),
           seen = fmax(member->last_alive, member->since);
    if (!isnan(end))
        return end;
    if (member->cpu_rate >= BUSY_RATE)
        return seen + member->cpu_rise / member->cpu_rate;
    return fmax((seen + forest->now) / 2, seen + member->cpu_rise);
}

static void note_living(const struct jm_forest *forest, struct jm_member *member)
{
    struct jm_group_news *news = &member->group->news;
    double elapsed = forest->now - fmax(member->last_alive, member->since);
    if (elapsed > 0)
        member->cpu_rate = member->cpu_rise / elapsed;
    member->last_alive = forest->now;
    news->interval.ends_blocked |= member->blocked;
}

static void note_member(const struct jm_forest *forest, struct jm_member *member)
{
    struct jm_process_tree *tree = member->tree;
    struct jm_group *group = member->group;
    double last = forest->now;
    if (jm_member_is_alive(member)) {
        note_living(forest, member);
    } else {
        last = fmin(last, guess_end(forest, member));
        member->ended = true;
    }
    /* What a command leaves running uses resources, but does not make the job longer. */
    double first = fmax(member->since, tree->run ? tree->run->start_time : NAN);
    if (!isnan(member->since))
        jm_group_cover(group, first, fmin(last, jm_process_tree_end_time(tree)));
    if (member->moved)
        group->news.movers += member->hidden ? 2 : member->threads.moved_count;
    if (!group->news.pid)
        group->news.pid = member->pid;
    tree->has_other_places |= group != tree->anchor->group;
}

void jm_lifetimes_note(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->member_count; i++)
        if (!forest->members[i]->ended)
            note_member(forest, forest->members[i]);
    for (size_t i = 0; i < forest->tree_count; i++) {
        const struct jm_process_tree *tree = forest->trees[i];
        const struct jm_run *run = tree->run;
        if (run)
            jm_group_cover(tree->anchor->group, run->start_time,
                           run->end == JM_RUN_GOING ? forest->now : run->end_time);
    }
}
