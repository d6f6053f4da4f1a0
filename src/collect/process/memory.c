#include "collect/process/memory.h"

#include <math.h>

#define MIB 1048576.0
#define MIN_WALK_BYTES (16 * MIB)
#define MAX_WALKED_BYTES (1024 * MIB)
#define WALK_BYTES_PER_SAMPLE (8 * MIB)

void jm_memory_budget_renew(struct jm_memory_budget *budget)
{
    budget->walked_bytes = fmax(0, budget->walked_bytes - WALK_BYTES_PER_SAMPLE);
}

static double find_inherited(const struct jm_member *member, struct jm_procfs *fs,
                             struct jm_memory_budget *budget, double rss_bytes)
{
    double inherited = fmin(rss_bytes, (double)member->parent->stat.rss_pages * fs->page_bytes);
    /* The parent may have grown since the fork. */
    if (inherited < MIN_WALK_BYTES || budget->walked_bytes + rss_bytes > MAX_WALKED_BYTES ||
        member->stat.state == 'D' ||
        jm_procfs_read(fs, (struct jm_proc_name){member->pid, 0, "smaps_rollup"}, NULL) < 0)
        return inherited;
    budget->walked_bytes += rss_bytes;
    return fmin(inherited, 1024 * (jm_procfs_value(fs, "\nShared_Clean:") +
                                   jm_procfs_value(fs, "\nShared_Dirty:")));
}

double jm_memory_of(struct jm_member *member, struct jm_procfs *fs, struct jm_memory_budget *budget)
{
    if (member->hidden)
        return NAN;
    double rss_bytes = (double)member->stat.rss_pages * fs->page_bytes;
    member->peak_rss_bytes = fmax(member->peak_rss_bytes, rss_bytes);
    if (!member->stat.forked || !member->parent->parent)
        return rss_bytes;
    if (isnan(member->inherited_bytes))
        member->inherited_bytes = find_inherited(member, fs, budget, rss_bytes);
    /* Pages that the parent has since freed, or left by exec, are the child's alone. */
    double shared =
        fmin(member->inherited_bytes, (double)member->parent->stat.rss_pages * fs->page_bytes);
    /* Writing to an inherited page costs a fault and makes a copy, but adds nothing to the RSS. */
    double touched = (double)member->stat.own.minor_faults * fs->page_bytes;
    return fmin(rss_bytes, fmax(rss_bytes - shared, touched));
}
