#include "collect/process/probes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"

/* A long spell needs fewer looks a second for the same precision. */
#define MIN_PERIOD_NS (40 * JM_NS_PER_MS)
#define MAX_PERIOD_NS (200 * JM_NS_PER_MS)
#define LOOKS_PER_SPELL 100

#define MAX_TARGETS_PER_GROUP 12
#define MAX_READS_PER_LOOK 24
#define MAX_READS_PER_ROUND 48
#define MAX_DESCENT 4

/* The higher hides the lower. */
enum look {
    NOBODY,
    ASLEEP,
    BLOCKED,
    RUNNABLE,
};

struct jm_probe_target {
    struct jm_member *member;
    struct jm_thread *thread;
    int priority;
    bool forks; /* It may start children that end before the next sample. */
};

void jm_state_probes_free(struct jm_state_probes *probes)
{
    free(probes->targets);
}

static void schedule(struct jm_state_probes *probes, int64_t now_ns)
{
    int64_t period_ns = (now_ns - probes->since_ns) / LOOKS_PER_SPELL;
    period_ns = period_ns < MIN_PERIOD_NS ? MIN_PERIOD_NS : period_ns;
    period_ns = period_ns > MAX_PERIOD_NS ? MAX_PERIOD_NS : period_ns;
    /* Jitter keeps the looks out of step with a periodic job. */
    uint64_t noise = jm_hash(&now_ns, sizeof now_ns, probes->rounds++);
    probes->next_ns = now_ns + period_ns / 2 + (int64_t)(noise % (uint64_t)period_ns);
}

static int compare_targets(const void *a, const void *b)
{
    const struct jm_probe_target *x = a, *y = b;
    size_t x_group = x->member->group->rank_index, y_group = y->member->group->rank_index;
    if (x_group != y_group)
        return x_group < y_group ? -1 : 1;
    return y->priority - x->priority;
}

static int add_target(struct jm_state_probes *probes, struct jm_member *member,
                      struct jm_thread *thread)
{
    bool is_main = thread->tid == member->pid;
    bool blocked = thread->blocked || (is_main && member->blocked);
    bool forks = member->stat.reaped.minor_faults > 0 || member->has_children;
    if (!thread->moved && !blocked && !is_main)
        return 0;
    struct jm_probe_target *target = JM_ARRAY_PUSH(probes->targets, probes->count);
    if (!target)
        return -ENOMEM;
    bool active = member->moved && thread->moved;
    *target = (struct jm_probe_target){
        member, thread, 8 * blocked + 4 * (member->storage_bytes > 0) + 2 * active + forks, forks};
    return 0;
}

static void keep_best(struct jm_state_probes *probes)
{
    qsort(probes->targets, probes->count, sizeof *probes->targets, compare_targets);
    const struct jm_group *group = NULL;
    size_t kept = 0, in_group = 0;
    for (size_t i = 0; i < probes->count; i++) {
        in_group = probes->targets[i].member->group == group ? in_group + 1 : 0;
        group = probes->targets[i].member->group;
        if (in_group < MAX_TARGETS_PER_GROUP)
            probes->targets[kept++] = probes->targets[i];
    }
    probes->count = kept;
}

int jm_state_probes_plan(struct jm_state_probes *probes, struct jm_forest *forest, int64_t now_ns)
{
    probes->count = probes->next_target = 0;
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        if (!jm_member_is_alive(member) || !member->group->needs_probes)
            continue;
        for (size_t k = 0; k < member->threads.count; k++) {
            if (add_target(probes, member, &member->threads.items[k]) < 0) {
                probes->count = 0;
                return -ENOMEM;
            }
        }
    }
    if (probes->count == 0) {
        probes->since_ns = 0;
        return 0;
    }
    keep_best(probes);
    if (!probes->since_ns) {
        probes->since_ns = now_ns;
        schedule(probes, now_ns);
    }
    return 0;
}

static enum look look_at_task(struct jm_procfs *fs, int32_t pid, int32_t tid,
                              struct jm_proc_file *file, int *reads_left)
{
    struct jm_stat stat;
    --*reads_left;
    if (jm_stat_read(fs, pid, tid, file, &stat) < 0 || stat.state == 'Z')
        return NOBODY;
    if (stat.state == 'R')
        return RUNNABLE;
    return jm_state_is_blocked(fs, pid, tid, stat.state) ? BLOCKED : ASLEEP;
}

static enum look higher(enum look a, enum look b)
{
    return a > b ? a : b;
}

/* At the descendants that no sample has seen. */
static enum look look_below(struct jm_forest *forest, int32_t pid, int32_t tid,
                            struct jm_proc_file *file, int depth, int *reads_left)
{
    struct jm_pids *found = &forest->found;
    size_t first = found->count;
    enum look look = NOBODY;
    if (forest->fs.has_children && depth < MAX_DESCENT && (*reads_left)-- > 0)
        jm_procfs_children(&forest->fs, pid, tid, file, found);
    for (size_t i = found->count; i-- > first && look != RUNNABLE && *reads_left > 0;) {
        int32_t child = found->items[i];
        if (jm_forest_find(forest, child))
            continue;
        enum look own = look_at_task(&forest->fs, child, child, NULL, reads_left);
        /* A child that ended just now was running, and has woken its parent. */
        look = higher(look, own == NOBODY ? RUNNABLE : own);
        if (own == ASLEEP)
            look = higher(look, look_below(forest, child, child, NULL, depth + 1, reads_left));
    }
    found->count = first;
    return look;
}

static enum look look_at_target(struct jm_forest *forest, const struct jm_probe_target *target,
                                int *reads_left)
{
    struct jm_thread *thread = target->thread;
    int32_t pid = target->member->pid;
    enum look look = look_at_task(&forest->fs, pid, thread->tid, &thread->stat_file, reads_left);
    thread->blocked = look == BLOCKED;
    if (look != ASLEEP || !target->forks)
        return look;
    forest->found.count = 0;
    return higher(look,
                  look_below(forest, pid, thread->tid, &thread->children_file, 0, reads_left));
}

/* Looks at the next group, and returns the reads that it took. */
static int look_at_group(struct jm_state_probes *probes, struct jm_forest *forest)
{
    size_t at = probes->next_target;
    struct jm_group *group = probes->targets[at].member->group;
    int reads_left = MAX_READS_PER_LOOK;
    enum look look = NOBODY;
    for (; at < probes->count && probes->targets[at].member->group == group; at++)
        if (look != RUNNABLE && reads_left > 0)
            look = higher(look, look_at_target(forest, &probes->targets[at], &reads_left));
    probes->next_target = at % probes->count;

    struct jm_look_counts *looks = &group->news.interval.looks;
    looks->runnable += look == RUNNABLE;
    looks->blocked += look == BLOCKED;
    looks->asleep += look == ASLEEP;
    return MAX_READS_PER_LOOK - reads_left;
}

void jm_state_probes_look(struct jm_state_probes *probes, struct jm_forest *forest, int64_t now_ns)
{
    if (probes->count == 0)
        return;
    size_t first = probes->next_target;
    int reads = 0;
    do
        reads += look_at_group(probes, forest);
    while (probes->next_target != first && reads < MAX_READS_PER_ROUND);
    schedule(probes, now_ns);
}
