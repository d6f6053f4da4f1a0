#include "collect/process/discover.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define MAX_DEPTH 64

enum kinship {
    KIN,
    HELPER,
    STRANGER,
    UNDECIDED, /* The next sample may know. */
    VANISHED,
};

static enum kinship judge_root(const struct jm_member *anchor, const struct jm_stat *stat)
{
    if (jm_is_helper_name(stat->name))
        return HELPER;
    /* A copy of the supervisor may yet become either the command or a helper. */
    return stat->forked && strcmp(stat->name, anchor->stat.name) == 0 ? UNDECIDED : KIN;
}

static bool contains(struct jm_pids pids, int32_t pid)
{
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] == pid)
            return true;
    return false;
}

static void close_tree(struct jm_forest *forest, struct jm_process_tree *tree)
{
    tree->closed = true;
    jm_procfs_close(&forest->fs, &tree->children_file);
    if (jm_forest_find(forest, tree->anchor->pid) == tree->anchor)
        jm_map_remove(&forest->by_pid, &tree->anchor->pid, sizeof tree->anchor->pid);
}

/* Closes the tree unless the supervisor's pid is still its own. */
static int check_supervisor(struct jm_forest *forest, struct jm_process_tree *tree)
{
    struct jm_member *anchor = tree->anchor;
    struct jm_stat stat;
    if (tree->children_file.open)
        return 0;
    int rc = tree->supervisor.space == forest->space && anchor->pid > 0
                 ? jm_stat_read(&forest->fs, anchor->pid, 0, NULL, &stat)
                 : -ESRCH;
    if (rc == -ESRCH || (rc == 0 && stat.start_ticks != tree->supervisor.start_ticks))
        close_tree(forest, tree);
    else if (rc == 0)
        memcpy(anchor->stat.name, stat.name, sizeof stat.name);
    return tree->closed ? 0 : jm_map_put(&forest->by_pid, &anchor->pid, sizeof anchor->pid, anchor);
}

static int add_root(struct jm_forest *forest, struct jm_process_tree *tree, int32_t pid)
{
    struct jm_stat stat;
    enum kinship kinship = KIN;
    if (jm_stat_read(&forest->fs, pid, 0, NULL, &stat) == 0)
        kinship = judge_root(tree->anchor, &stat);
    if (kinship == KIN)
        return jm_forest_add(forest, pid, tree->anchor) ? 0 : -ENOMEM;
    int32_t *helper =
        kinship == HELPER ? JM_ARRAY_PUSH(tree->helpers.items, tree->helpers.count) : NULL;
    if (helper)
        *helper = pid;
    return 0;
}

static int list_roots(struct jm_forest *forest, struct jm_process_tree *tree)
{
    struct jm_pids *found = &forest->found;
    int32_t pid = tree->anchor->pid;
    found->count = 0;
    int rc = jm_procfs_children(&forest->fs, pid, pid, &tree->children_file, found);
    if (rc < 0)
        return rc == -ENOMEM ? rc : 0;
    for (size_t i = tree->helpers.count; i-- > 0;)
        if (!contains(*found, tree->helpers.items[i]))
            tree->helpers.items[i] = tree->helpers.items[--tree->helpers.count];
    for (size_t i = 0; rc == 0 && i < found->count; i++)
        if (!jm_forest_find(forest, found->items[i]) && !contains(tree->helpers, found->items[i]))
            rc = add_root(forest, tree, found->items[i]);
    return rc;
}

/* Walks up from `pid`. If that leads to a member or an anchor, adds the processes on the way, and
 * sets `*out` to the one for `pid`. Returns an enum kinship or -ENOMEM. */
static int attach(struct jm_forest *forest, int32_t pid, int depth, struct jm_member **out)
{
    if ((*out = jm_forest_find(forest, pid)))
        return KIN;
    if (pid <= 1 || depth > MAX_DEPTH)
        return STRANGER;
    struct jm_stat stat;
    if (jm_stat_read(&forest->fs, pid, 0, NULL, &stat) < 0)
        return depth == 0 && jm_procfs_cpu_ns(&forest->fs, pid) < 0 ? VANISHED : STRANGER;
    struct jm_member *parent;
    int kinship = attach(forest, stat.parent_pid, depth + 1, &parent);
    /* Its run may be about to appear in the profile. */
    if (kinship == STRANGER && depth > 0 && strcmp(stat.name, "jobmeter") == 0 &&
        jm_forest_start_time(forest, stat.start_ticks) > forest->now - 2)
        return UNDECIDED;
    if (kinship == KIN && !parent->parent)
        kinship = judge_root(parent, &stat);
    if (kinship != KIN)
        return kinship;
    if (!(*out = jm_forest_add(forest, pid, parent)))
        return -ENOMEM;
    (*out)->stat.start_ticks = stat.start_ticks;
    return KIN;
}

/* Looks only at pids that the last scan did not turn down. */
static int scan_all(struct jm_forest *forest)
{
    struct jm_pids all = forest->found, *before = &forest->strangers;
    all.count = 0;
    int rc = jm_procfs_list(&forest->fs, (struct jm_proc_name){.name = ""}, SIZE_MAX, &all);
    jm_pids_sort(all);
    size_t kept = 0;
    for (size_t i = 0, at = 0; rc != -ENOMEM && i < all.count; i++) {
        int32_t pid = all.items[i];
        while (at < before->count && before->items[at] < pid)
            at++;
        struct jm_member *member;
        bool known = at < before->count && before->items[at] == pid;
        rc = known ? STRANGER : attach(forest, pid, 0, &member);
        if (rc == STRANGER || rc == HELPER)
            all.items[kept++] = pid;
    }
    all.count = kept;
    forest->found = *before;
    *before = all;
    return rc == -ENOMEM ? rc : 0;
}

int jm_discover_roots(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->tree_count; i++) {
        struct jm_process_tree *tree = forest->trees[i];
        if (tree->closed || !tree->run)
            continue;
        /* Strangers may turn out to lie below a new run. */
        if (!tree->anchor->stat.name[0])
            forest->strangers.count = 0;
        if (check_supervisor(forest, tree) < 0 ||
            (!tree->closed && forest->fs.has_children && list_roots(forest, tree) < 0))
            return -ENOMEM;
    }
    int rc = forest->fs.has_children ? 0 : scan_all(forest);
    /* A run that has ended was looked at once more, for what its command left behind. */
    for (size_t i = 0; i < forest->tree_count; i++) {
        struct jm_process_tree *tree = forest->trees[i];
        if (!tree->closed && tree->run && tree->run->end != JM_RUN_GOING)
            close_tree(forest, tree);
    }
    return rc;
}

int jm_discover_children(struct jm_forest *forest, struct jm_member *parent)
{
    for (size_t i = 0; i < forest->found.count; i++) {
        int32_t pid = forest->found.items[i];
        if (!jm_forest_find(forest, pid) && !jm_forest_add(forest, pid, parent))
            return -ENOMEM;
    }
    return 0;
}

static bool is_started_by_daemon(int32_t launcher)
{
    return launcher == JM_LAUNCHER_SLURM || launcher == JM_LAUNCHER_FLUX ||
           launcher == JM_LAUNCHER_PALS || launcher == JM_LAUNCHER_JSRUN;
}

/* The anchor for a process that ended unseen, as did its parent. A run's totals bound what its
 * processes can claim, so a wrong guess for a run counts nothing twice. */
static struct jm_member *guess_anchor(const struct jm_forest *forest, struct jm_place place)
{
    struct jm_member *guess = forest->trees[0]->anchor;
    for (size_t i = forest->tree_count; i-- > 1;) {
        const struct jm_run *run = forest->trees[i]->run;
        if (!run || run->end_time < forest->previous - 1)
            continue;
        if (jm_place_equal(run->place, place))
            return forest->trees[i]->anchor;
        if (run->place.launcher == place.launcher ||
            (!is_started_by_daemon(place.launcher) && !forest->saw_srun))
            guess = forest->trees[i]->anchor;
    }
    return guess;
}

/* Sets `*out` to the parent for a process that has ended, or to NULL if it is too early to say. */
static int find_reaper(struct jm_forest *forest, const struct jm_sighting *sighting,
                       struct jm_member **out)
{
    for (size_t i = 1; i < forest->tree_count; i++)
        if ((*out = forest->trees[i]->anchor)->pid == sighting->process.parent_pid)
            return 0;
    int kinship = attach(forest, sighting->process.parent_pid, 0, out);
    if (kinship == STRANGER)
        *out = forest->trees[0]->anchor;
    else if (kinship == VANISHED)
        *out = guess_anchor(forest, sighting->place);
    return kinship < 0 ? kinship : 0;
}

/* Leaves `*out` NULL for a process that is not to be followed. */
static int add_sighted(struct jm_forest *forest, struct jm_steady_clock clock,
                       const struct jm_sighting *sighting, struct jm_member **out)
{
    struct jm_process_id id = sighting->process;
    double start = jm_forest_start_time(forest, id.start_ticks);
    struct jm_member *parent = NULL;
    struct jm_stat stat;
    int rc = 0;
    if (jm_stat_read(&forest->fs, id.pid, 0, NULL, &stat) == 0 &&
        stat.start_ticks == id.start_ticks) {
        if ((rc = attach(forest, id.pid, 0, out)) == STRANGER)
            parent = forest->trees[0]->anchor;
        else if (*out && !(*out)->parent)
            *out = NULL;
    } else if (!(fmax(start, jm_steady_seconds(clock, sighting->usage_ns)) <= forest->previous)) {
        rc = find_reaper(forest, sighting, &parent);
    }
    if (rc < 0 || (parent && !(*out = jm_forest_add(forest, id.pid, parent))))
        return -ENOMEM;
    if (*out && !(*out)->reads) {
        (*out)->stat.start_ticks = id.start_ticks;
        (*out)->since = (*out)->last_alive = fmin(start, forest->now);
    }
    return 0;
}

static int note_sighting(struct jm_forest *forest, struct jm_member *member,
                         const struct jm_sighting *sighting)
{
    member->sighted_sample = forest->sample;
    member->peak_rss_bytes =
        fmax(member->peak_rss_bytes, sighting->usage_ns ? sighting->peak_rss_bytes : NAN);
    if (sighting->place.launcher == JM_LAUNCHER_NONE)
        return 0;
    member->sighted = true;
    member->follows_parent = false;
    return jm_forest_join(forest, member, sighting->place);
}

static int compare_ages(const void *a, const void *b)
{
    const struct jm_sighting *x = a, *y = b;
    if (x->process.start_ticks != y->process.start_ticks)
        return x->process.start_ticks < y->process.start_ticks ? -1 : 1;
    return (x->process.pid > y->process.pid) - (x->process.pid < y->process.pid);
}

int jm_discover_sighted(struct jm_forest *forest, struct jm_steady_clock clock,
                        struct jm_sighting *sightings, size_t count)
{
    /* Parents must join before their children. */
    size_t known = 0;
    while (known < count && jm_forest_identify(forest, sightings[known].process))
        known++;
    if (known < count)
        qsort(sightings + known, count - known, sizeof *sightings, compare_ages);

    for (size_t i = 0; i < count; i++) {
        if (sightings[i].process.space != forest->space || sightings[i].process.pid <= 0)
            continue;
        struct jm_member *member = jm_forest_identify(forest, sightings[i].process);
        if ((!member && add_sighted(forest, clock, &sightings[i], &member) < 0) ||
            (member && note_sighting(forest, member, &sightings[i]) < 0))
            return -ENOMEM;
    }
    return 0;
}
