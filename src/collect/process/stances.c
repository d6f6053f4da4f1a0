#include "collect/process/stances.h"

#include <string.h>

#include "base/array.h"

static bool is_stopped(char state)
{
    return state == 'T' || state == 't';
}

static enum jm_doing doing_of(const struct jm_member *member)
{
    return is_stopped(member->stat.state) ? JM_DOING_STOPPED
           : member->blocked              ? JM_DOING_STORAGE
                                          : JM_DOING_SLEEP;
}

/* A rank's own program has used more CPU than the script around it, and its loaders are forks. */
static bool tells_more(const struct jm_member *a, const struct jm_member *b)
{
    if (doing_of(a) != doing_of(b))
        return doing_of(a) > doing_of(b);
    if (a->stat.forked != b->stat.forked)
        return b->stat.forked;
    return a->cpu_ns > b->cpu_ns;
}

/* It is asked again only once the process has run. */
static bool is_on_lock(struct jm_member *member, struct jm_procfs *fs)
{
    if (member->lock_cpu_ns != member->cpu_ns) {
        member->lock_cpu_ns = member->cpu_ns;
        member->is_on_lock =
            jm_procfs_read(fs, (struct jm_proc_name){member->pid, 0, "wchan"}, NULL) == 0 &&
            strstr(jm_buffer_text(&fs->text), "futex");
    }
    return member->is_on_lock;
}

static bool are_runs_stopped(struct jm_forest *forest)
{
    bool any = false;
    for (size_t i = 0; i < forest->tree_count; i++) {
        const struct jm_process_tree *tree = forest->trees[i];
        struct jm_stat stat;
        if (!tree->supervisor.pid || tree->closed ||
            jm_stat_read(&forest->fs, tree->supervisor.pid, 0, NULL, &stat) < 0)
            continue;
        if (!is_stopped(stat.state))
            return false;
        any = true;
    }
    return any;
}

void jm_stances_find(struct jm_forest *forest, bool is_stalled, int32_t pacer_pid,
                     struct jm_glance *glance)
{
    glance->pacer_lives = false;
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i], **shown;
        if (!member->group || !jm_member_is_alive(member))
            continue;
        glance->pacer_lives |= member->pid == pacer_pid;
        shown = &member->group->shown;
        *shown = !*shown || tells_more(member, *shown) ? member : *shown;
    }
    bool has_stopped = false;
    glance->place_count = 0;
    for (size_t i = 0; i < forest->groups.count; i++) {
        struct jm_group *group = forest->groups.items[i];
        struct jm_member *member = group->shown;
        group->shown = NULL;
        struct jm_stance *stance =
            member ? JM_ARRAY_PUSH(glance->places, glance->place_count) : NULL;
        if (!stance)
            continue;
        *stance = (struct jm_stance){group->place, doing_of(member), .pid = member->pid};
        memcpy(stance->name, member->stat.name, sizeof stance->name);
        if (is_stalled && stance->doing == JM_DOING_SLEEP && member->stat.state == 'S' &&
            is_on_lock(member, &forest->fs))
            stance->doing = JM_DOING_LOCK;
        has_stopped |= stance->doing == JM_DOING_STOPPED;
    }
    glance->is_paused = has_stopped && are_runs_stopped(forest);
}
