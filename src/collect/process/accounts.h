/* Turns the kernel's counters into what each group used, with nothing lost or counted twice.
 *
 * What a living process is seen to use is credited to its group at once. What it used unseen comes
 * to light in its reaper's counters. So at each sample, a tree's counters may hold more than has
 * been credited, and that difference alone pays the claims that say whose it was. A wrong claim can
 * thus move usage between groups, but cannot change the total. */
#ifndef JM_COLLECT_PROCESS_ACCOUNTS_H
#define JM_COLLECT_PROCESS_ACCOUNTS_H

#include "collect/process/forest.h"

/* Within a sample they are called in this order. Those that return int give 0 or -ENOMEM. */

/* For the first sample only: carries on from what an earlier tracker left in the profile. */
int jm_accounts_resume(struct jm_forest *forest, const struct jm_profile *profile);

int jm_accounts_book(struct jm_member *member, const struct jm_member_change *change);

/* What a member that has just gone wrote down at `time`, with its reaped children's. */
int jm_accounts_final(struct jm_member *member, const struct jm_usage *usage, double time);

int jm_accounts_settle(struct jm_forest *forest);

#endif
