#include "collect/process/forest.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static struct jm_process_tree *add_tree(struct jm_forest *forest, struct jm_process_id supervisor)
{
    struct jm_process_tree *tree = calloc(1, sizeof *tree);
    struct jm_member *anchor = jm_member_create(supervisor.pid);
    struct jm_process_tree **slot =
        tree && anchor ? JM_ARRAY_PUSH(forest->trees, forest->tree_count) : NULL;
    if (!slot) {
        free(tree);
        jm_member_destroy(anchor, &forest->fs);
        return NULL;
    }
    *tree = (struct jm_process_tree){
        .anchor = anchor, .supervisor = supervisor, .credited = jm_amounts_unknown()};
    anchor->tree = tree;
    return *slot = tree;
}

int jm_forest_init(struct jm_forest *forest, const char *proc, struct jm_tracker_hooks hooks)
{
    *forest = (struct jm_forest){.hooks = hooks, .space = jm_process_self().space, .now = NAN};
    jm_procfs_init(&forest->fs, proc);
    struct jm_process_tree *outsiders = add_tree(forest, (struct jm_process_id){0});
    if (!outsiders)
        return -ENOMEM;
    outsiders->closed = true;
    return 0;
}

void jm_forest_free(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->member_count; i++)
        jm_member_destroy(forest->members[i], &forest->fs);
    for (size_t i = 0; i < forest->tree_count; i++) {
        struct jm_process_tree *tree = forest->trees[i];
        jm_member_destroy(tree->anchor, &forest->fs);
        jm_procfs_close(&forest->fs, &tree->children_file);
        free(tree->helpers.items);
        free(tree);
    }
    free((void *)forest->members);
    free((void *)forest->trees);
    free(forest->found.items);
    free(forest->strangers.items);
    jm_map_free(&forest->by_pid);
    jm_groups_free(&forest->groups);
    jm_procfs_free(&forest->fs);
}

static struct jm_process_tree *find_tree(const struct jm_forest *forest,
                                         struct jm_process_id supervisor, size_t likely)
{
    size_t count = forest->tree_count - 1;
    for (size_t i = 0; i < count; i++) {
        struct jm_process_tree *tree = forest->trees[1 + (likely + i) % count];
        if (jm_process_equal(tree->supervisor, supervisor))
            return tree;
    }
    return NULL;
}

int jm_forest_plant(struct jm_forest *forest, const struct jm_profile *profile)
{
    for (size_t i = 0; i < forest->tree_count; i++)
        forest->trees[i]->run = NULL;
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        if (run->nested)
            continue;
        struct jm_process_tree *tree = find_tree(forest, run->supervisor, i);
        if (!tree && !(tree = add_tree(forest, run->supervisor)))
            return -ENOMEM;
        tree->run = run;
        tree->anchor->env_place = run->place;
        if (jm_forest_join(forest, tree->anchor, run->place) < 0)
            return -ENOMEM;
    }
    return 0;
}

struct jm_member *jm_forest_find(const struct jm_forest *forest, int32_t pid)
{
    struct jm_member *member = jm_map_get(&forest->by_pid, &pid, sizeof pid);
    return member && !member->gone_sample ? member : NULL;
}

struct jm_member *jm_forest_identify(const struct jm_forest *forest, struct jm_process_id id)
{
    struct jm_member *member = jm_map_get(&forest->by_pid, &id.pid, sizeof id.pid);
    bool same = member && member->parent && id.space == forest->space &&
                member->stat.start_ticks == id.start_ticks;
    return same ? member : NULL;
}

struct jm_member *jm_forest_add(struct jm_forest *forest, int32_t pid, struct jm_member *parent)
{
    struct jm_member *member = jm_member_create(pid);
    struct jm_member **slot = member ? JM_ARRAY_PUSH(forest->members, forest->member_count) : NULL;
    if (!slot) {
        jm_member_destroy(member, &forest->fs);
        return NULL;
    }
    /* A process that is found only after its end must not hide the pid's next owner. */
    if (!jm_forest_find(forest, pid) &&
        jm_map_put(&forest->by_pid, &member->pid, sizeof pid, member) < 0) {
        forest->member_count--;
        jm_member_destroy(member, &forest->fs);
        return NULL;
    }
    member->serial = ++forest->last_serial;
    member->tree = parent->tree;
    member->parent = parent;
    member->follows_parent = true;
    parent->has_children = true;
    return *slot = member;
}

int jm_forest_join(struct jm_forest *forest, struct jm_member *member, struct jm_place place)
{
    struct jm_group *group = member->group;
    if (group && jm_place_equal(group->place, place) && place.size <= group->place.size)
        return 0;
    if (!(group = jm_groups_get(&forest->groups, place)))
        return -ENOMEM;
    if (member->group && member->group != group)
        member->since = fmax(member->since, forest->previous);
    member->group = group;
    return 0;
}

int jm_forest_join_parent(struct jm_forest *forest, struct jm_member *member)
{
    const struct jm_member *parent = member->parent;
    bool has_place = parent->parent || parent->tree->run;
    return jm_forest_join(forest, member, has_place ? parent->group->place : (struct jm_place){0});
}

static void orphan(struct jm_member *member, struct jm_member *adopter)
{
    member->parent = adopter;
    member->follows_parent = false;
    member->inherited_bytes = 0;
}

static void check_parent(const struct jm_forest *forest, struct jm_member *member)
{
    if (member->hidden || member->stat.parent_pid == member->parent->pid)
        return;
    struct jm_member *parent = jm_forest_find(forest, member->stat.parent_pid);
    if (!parent || parent->tree != member->tree || parent->serial >= member->serial)
        parent = member->tree->anchor;
    if (parent != member->parent)
        orphan(member, parent);
}

/* A program that finds the same rank in its environment as its parent did, or none, stays where it
 * is: a sighting may have put the parent elsewhere. */
static int read_place(struct jm_forest *forest, struct jm_member *member)
{
    bool is_copy = member->stat.forked && member->parent->parent;
    struct jm_place place = is_copy ? member->env_place : jm_member_read_place(member, &forest->fs);
    if (place.launcher == JM_LAUNCHER_NONE || jm_place_equal(place, member->env_place))
        return 0;
    member->env_place = place;
    member->follows_parent = false;
    return member->sighted ? 0 : jm_forest_join(forest, member, place);
}

int jm_forest_place(struct jm_forest *forest, struct jm_member *member)
{
    if (member->reads == 1) {
        member->env_place = member->parent->env_place;
        member->since = member->hidden ? fmin(forest->previous, forest->now)
                                       : jm_forest_start_time(forest, member->stat.start_ticks);
    }
    /* The environment is behind the process's memory lock, which a page fault may hold for long. */
    bool may_hang = member->stat.state == 'D' && member->stat.own.major_faults > 0;
    bool started = member->stat.program != member->program && jm_member_is_alive(member) &&
                   (!may_hang || member->deferrals++ > 3);
    if (started && read_place(forest, member) < 0)
        return -ENOMEM;
    if (member->follows_parent && jm_forest_join_parent(forest, member) < 0)
        return -ENOMEM;
    if (member->moved)
        check_parent(forest, member);
    if (started) {
        member->program = member->stat.program;
        forest->saw_srun |= strcmp(member->stat.name, "srun") == 0;
        if (forest->hooks.program)
            forest->hooks.program(forest->hooks.context, member->pid, member->stat.name,
                                  member->group->place);
    }
    return 0;
}

static void forget(struct jm_forest *forest, struct jm_member *member)
{
    if (jm_map_get(&forest->by_pid, &member->pid, sizeof member->pid) == member)
        jm_map_remove(&forest->by_pid, &member->pid, sizeof member->pid);
    jm_member_destroy(member, &forest->fs);
}

void jm_forest_prune(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        if (jm_member_is_alive(member->parent))
            continue;
        if (member->gone_sample) {
            member->parent = member->parent->parent;
        } else {
            orphan(member, member->tree->anchor);
            member->stale = true;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        /* Its reaper's counters, or its last sighting, may come one sample after its end. */
        if (member->gone_sample && member->gone_sample < forest->sample &&
            member->sighted_sample < forest->sample)
            forget(forest, member);
        else
            forest->members[kept++] = member;
    }
    forest->member_count = kept;
}

double jm_forest_start_time(const struct jm_forest *forest, uint64_t start_ticks)
{
    return forest->boot_time + (double)start_ticks * forest->fs.tick_seconds;
}

double jm_process_tree_end_time(const struct jm_process_tree *tree)
{
    const struct jm_run *run = tree->run;
    return run && (run->end == JM_RUN_EXITED || run->end == JM_RUN_SIGNALLED) ? run->end_time : NAN;
}

bool jm_is_helper_name(const char *name)
{
    return strcmp(name, JM_WITNESS_NAME) == 0 || strcmp(name, JM_RECORDER_NAME) == 0;
}
