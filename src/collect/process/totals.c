#include "collect/process/totals.h"

#include <errno.h>
#include <stdlib.h>

static void point_supervisor(const struct jm_forest *forest, const struct jm_run *run,
                             struct jm_usage *sum)
{
    struct jm_member *supervisor = run->nested ? jm_forest_identify(forest, run->supervisor) : NULL;
    if (supervisor)
        supervisor->nested_usage = sum;
}

static void add_to_nests(const struct jm_member *member)
{
    if (member->gone_sample || jm_is_helper_name(member->stat.name))
        return;
    union jm_amounts total = jm_member_total(member);
    for (const struct jm_member *above = member->parent; above; above = above->parent)
        if (above->nested_usage)
            jm_usage_add(above->nested_usage, &total.usage);
}

/* A nested run has no accounts of its own: it has what it reaped, and what lives below it. */
static int publish_nested(const struct jm_forest *forest, struct jm_profile *profile)
{
    struct jm_usage *sums = calloc(profile->run_count, sizeof *sums);
    if (!sums)
        return -ENOMEM;
    for (size_t i = 0; i < profile->run_count; i++) {
        sums[i] = profile->runs[i].reaped;
        point_supervisor(forest, &profile->runs[i], &sums[i]);
    }
    for (size_t i = 0; i < forest->member_count; i++)
        add_to_nests(forest->members[i]);
    for (size_t i = 0; i < profile->run_count; i++) {
        if (profile->runs[i].nested)
            jm_usage_raise(&profile->runs[i].usage, &sums[i]);
        point_supervisor(forest, &profile->runs[i], NULL);
    }
    free(sums);
    return 0;
}

int jm_totals_publish(struct jm_forest *forest, struct jm_profile *profile)
{
    struct jm_usage total = jm_usage_unknown();
    for (size_t i = 0; i < forest->tree_count; i++) {
        const struct jm_process_tree *tree = forest->trees[i];
        jm_usage_add(&total, &tree->credited.usage);
        if (tree->run)
            jm_usage_raise(&profile->runs[tree->run - profile->runs].usage, &tree->credited.usage);
    }
    jm_usage_raise(&profile->usage, &total);
    for (size_t i = 0; i < profile->run_count; i++)
        if (profile->runs[i].nested)
            return publish_nested(forest, profile);
    return 0;
}
