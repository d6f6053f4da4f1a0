#include "collect/process/accounts.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The CPU rate that is assumed of a sleeping process, when a tail is shared out. */
#define MIN_HEIR_WEIGHT 0.01

/* Ages count samples. A process may be reaped just after its reaper was read, so a debt or a claim
 * stands for one more sample. */
struct jm_dues {
    union jm_amounts arrived; /* In its counters of reaped children, in this interval. */
    union jm_amounts debt;    /* Due to arrive, and credited already. */
    union jm_amounts claim;
    union jm_amounts final;
    unsigned debt_age;
    unsigned claim_age;
    double weight;       /* As an heir: its part in what arrives beyond the debt. */
    double heirs_weight; /* As a reaper. */
};

static struct jm_dues *dues_of(struct jm_member *member)
{
    if (!member->dues && (member->dues = malloc(sizeof *member->dues))) {
        union jm_amounts none = jm_amounts_unknown();
        *member->dues = (struct jm_dues){none, none, none, none, .debt_age = 1, .claim_age = 1};
    }
    return member->dues;
}

static bool is_any(const union jm_amounts *amounts)
{
    for (size_t i = 0; i < JM_AMOUNT_COUNT; i++)
        if (amounts->field[i] > 0)
            return true;
    return false;
}

static void add_claim(struct jm_dues *dues, const union jm_amounts *amounts, double share)
{
    for (size_t i = 0; i < JM_AMOUNT_COUNT; i++)
        dues->claim.field[i] = jm_add_known(dues->claim.field[i], amounts->field[i] * share);
    dues->claim_age = 0;
}

/* Takes from each as much as the other has. */
static void cancel(union jm_amounts *a, union jm_amounts *b)
{
    union jm_amounts rest = jm_amounts_excess(a, b);
    *b = jm_amounts_excess(b, a);
    *a = rest;
}

static void credit(struct jm_member *member, const union jm_amounts *amounts)
{
    const struct jm_usage *usage = &amounts->usage;
    jm_amounts_add(&member->group->news.rise, amounts);
    member->cpu_rise += fmax(0, amounts->cpu_seconds);
    member->storage_bytes +=
        fmax(0, jm_add_known(usage->storage_read_bytes, usage->storage_written_bytes));
}

static void credit_unseen(struct jm_member *member, const union jm_amounts *amounts)
{
    credit(member, amounts);
    member->group->news.interval.unseen_cpu += fmax(0, amounts->cpu_seconds);
    member->group->news.interval.unseen_wait += fmax(0, amounts->usage.cpu_wait_seconds);
}

int jm_accounts_resume(struct jm_forest *forest, const struct jm_profile *profile)
{
    struct jm_process_tree *outsiders = forest->trees[0];
    outsiders->credited = jm_amounts_of(&profile->usage);
    for (size_t i = 1; i < forest->tree_count; i++) {
        struct jm_process_tree *tree = forest->trees[i];
        tree->credited = jm_amounts_of(&tree->run->usage);
        tree->resumed = !isnan(tree->credited.cpu_seconds);
        outsiders->credited = jm_amounts_excess(&outsiders->credited, &tree->credited);
    }
    outsiders->resumed = !isnan(outsiders->credited.cpu_seconds);
    for (size_t i = 0; i < profile->rank_count; i++) {
        struct jm_group *group = jm_groups_get(&forest->groups, profile->ranks[i].place);
        if (!group)
            return -ENOMEM;
        group->rank_index = i;
        group->counted = jm_amounts_of(&profile->ranks[i].usage);
        jm_activity_resume(&group->memory, profile->ranks[i].activity);
    }
    return 0;
}

/* After a takeover, a process's whole life is new to this tracker, but not to the profile. */
static int claim_uncounted(struct jm_member *member, union jm_amounts amounts)
{
    if (!dues_of(member))
        return -ENOMEM;
    cancel(&amounts, &member->group->counted);
    add_claim(member->dues, &amounts, 1);
    return 0;
}

int jm_accounts_book(struct jm_member *member, const struct jm_member_change *change)
{
    if (member->tree->resumed) {
        /* A launcher's reaped children are mostly other groups'. */
        bool is_rank = member->group->place.launcher != JM_LAUNCHER_NONE;
        return claim_uncounted(member, is_rank ? jm_member_total(member) : member->own);
    }
    credit(member, &change->own);
    jm_amounts_add(&member->tree->credited, &change->own);
    struct jm_interval *interval = &member->group->news.interval;
    interval->delay = jm_add_known(interval->delay, change->delay_seconds);
    if (!is_any(&change->reaped))
        return 0;
    if (!dues_of(member))
        return -ENOMEM;
    member->dues->arrived = change->reaped;
    return 0;
}

int jm_accounts_final(struct jm_member *member, const struct jm_usage *usage, double time)
{
    if (!dues_of(member))
        return -ENOMEM;
    union jm_amounts final = jm_amounts_of(usage);
    jm_amounts_raise(&member->dues->final, &final);
    if (!(time < member->last_alive))
        member->final_time = fmax(member->final_time, time);
    return 0;
}

static int book_supervisor(struct jm_process_tree *tree)
{
    struct jm_member *anchor = tree->anchor;
    union jm_amounts reaped = jm_amounts_of(&tree->run->reaped);
    union jm_amounts arrived = jm_amounts_excess(&reaped, &anchor->reaped);
    jm_amounts_raise(&anchor->reaped, &reaped);
    if (tree->resumed || !is_any(&arrived))
        return 0;
    if (!dues_of(anchor))
        return -ENOMEM;
    anchor->dues->arrived = arrived;
    return 0;
}

static struct jm_member *reaper_of(const struct jm_member *member)
{
    struct jm_member *reaper = member->parent;
    while (!jm_member_is_alive(reaper))
        reaper = reaper->parent;
    return reaper;
}

/* A process's counters show neither its children's context switches nor their wait, so these are
 * handed on here. Where the supervisor may have reaped the process, its record has the switches,
 * and the main thread's wait. */
static void keep_unshown(struct jm_member *member, union jm_amounts *total)
{
    struct jm_member *parent = member->parent;
    double wait = member->threads.wait_seconds;
    if (parent->parent && jm_member_is_alive(parent)) {
        union jm_amounts switches = jm_amounts_unknown();
        switches.usage.voluntary_switches = total->usage.voluntary_switches;
        switches.usage.involuntary_switches = total->usage.involuntary_switches;
        jm_amounts_add(&parent->reaped, &switches);
        *total = jm_amounts_excess(total, &switches);
    } else {
        wait -= member->threads.main_wait_seconds;
    }
    if (member->tree->run)
        member->tree->departed_wait_seconds += fmax(0, wait);
}

/* What its last sighting adds to what was known of a member and its children. */
static int claim_tail(struct jm_member *member, const union jm_amounts *known)
{
    if (member->tree->resumed)
        return claim_uncounted(member, member->dues->final);
    union jm_amounts tail = jm_amounts_excess(&member->dues->final, known);
    /* No reaper will show this part. */
    union jm_amounts wait = jm_amounts_unknown();
    wait.usage.cpu_wait_seconds = tail.usage.cpu_wait_seconds;
    credit_unseen(member, &wait);
    jm_amounts_add(&member->tree->credited, &wait);
    tail.usage.cpu_wait_seconds = NAN;
    add_claim(member->dues, &tail, 1);
    return 0;
}

static int depart(struct jm_member *member)
{
    struct jm_member *parent = member->parent;
    struct jm_dues *dues = dues_of(member);
    if (!dues || !dues_of(parent))
        return -ENOMEM;
    union jm_amounts total = jm_member_total(member);
    jm_amounts_add(&total, &dues->debt);
    if (claim_tail(member, &total) < 0)
        return -ENOMEM;
    jm_amounts_raise(&total, &dues->final);
    keep_unshown(member, &total);

    if (parent->parent || member->tree->run) {
        jm_amounts_add(&parent->dues->debt, &total);
        parent->dues->debt_age = 0;
    } else {
        jm_amounts_add(&parent->reaped, &total);
    }
    /* A zombie's counters were final. */
    if (isnan(member->final_time) && !member->ended && member->group != reaper_of(member)->group)
        dues->weight = member->cpu_rate + MIN_HEIR_WEIGHT;
    return 0;
}

/* Its reaper's dues, if it is an heir and children have arrived there. */
static struct jm_dues *estate_of(const struct jm_member *member)
{
    if (!member->dues || member->dues->weight <= 0)
        return NULL;
    struct jm_dues *estate = reaper_of(member)->dues;
    return estate && estate->arrived.usage.minor_faults > 0 ? estate : NULL;
}

/* What arrived beyond the debt is the tail of ranks that just left, or else the reaper's own. */
static void claim_arrivals(struct jm_member *member)
{
    struct jm_dues *dues = member->dues;
    if (!dues || !is_any(&dues->arrived))
        return;
    cancel(&dues->arrived, &dues->debt);
    if (dues->heirs_weight <= 0)
        add_claim(dues, &dues->arrived, 1);
}

static void make_claims(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        struct jm_dues *estate = estate_of(member);
        if (estate)
            estate->heirs_weight += member->dues->weight;
    }
    for (size_t i = 0; i < forest->tree_count; i++)
        claim_arrivals(forest->trees[i]->anchor);
    for (size_t i = 0; i < forest->member_count; i++) {
        struct jm_member *member = forest->members[i];
        claim_arrivals(member);
        if (!member->dues || member->dues->weight <= 0)
            continue;
        const struct jm_dues *estate = reaper_of(member)->dues;
        if (estate && estate->heirs_weight > 0) {
            add_claim(member->dues, &estate->arrived, member->dues->weight / estate->heirs_weight);
            member->dues->weight = 0;
        }
    }
}

static void sum_member(const struct jm_member *member)
{
    struct jm_process_tree *tree = member->tree;
    if (!member->gone_sample) {
        jm_amounts_add(&tree->held, &member->own);
        jm_amounts_add(&tree->held, &member->reaped);
    }
    if (member->dues)
        jm_amounts_add(&tree->claimed, &member->dues->claim);
}

static void sum_trees(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->tree_count; i++) {
        struct jm_process_tree *tree = forest->trees[i];
        tree->held = tree->claimed = jm_amounts_unknown();
        if (tree->departed_wait_seconds > 0)
            tree->held.usage.cpu_wait_seconds = tree->departed_wait_seconds;
        sum_member(tree->anchor);
    }
    for (size_t i = 0; i < forest->member_count; i++)
        sum_member(forest->members[i]);
}

static void pay_claim(struct jm_member *member)
{
    const struct jm_process_tree *tree = member->tree;
    union jm_amounts payment = jm_amounts_excess(&tree->held, &tree->credited);
    for (size_t i = 0; i < JM_AMOUNT_COUNT; i++) {
        double claim = member->dues->claim.field[i], funds = payment.field[i];
        double claimed = tree->claimed.field[i];
        payment.field[i] = funds >= claimed ? claim : claim * (funds / claimed);
    }
    credit_unseen(member, &payment);
    member->dues->claim = jm_amounts_excess(&member->dues->claim, &payment);
}

static void close_dues(struct jm_member *member)
{
    struct jm_dues *dues = member->dues;
    if (!dues)
        return;
    pay_claim(member);
    dues->arrived = jm_amounts_unknown();
    dues->heirs_weight = 0;
    if (++dues->debt_age > 1)
        dues->debt = jm_amounts_unknown();
    if (++dues->claim_age > 1)
        dues->claim = jm_amounts_unknown();
    if (dues->debt_age > 1 && dues->claim_age > 1) {
        free(dues);
        member->dues = NULL;
    }
}

static void close_tree(struct jm_process_tree *tree)
{
    close_dues(tree->anchor);
    union jm_amounts funds = jm_amounts_excess(&tree->held, &tree->credited);
    union jm_amounts unclaimed = jm_amounts_excess(&funds, &tree->claimed);
    if (tree->anchor->group && is_any(&unclaimed))
        credit_unseen(tree->anchor, &unclaimed);
    /* No record holds the outsiders that ended before a takeover. */
    if (tree->resumed && !tree->run) {
        union jm_amounts ended = jm_amounts_excess(&tree->credited, &tree->held);
        jm_amounts_add(&tree->anchor->reaped, &ended);
    }
    jm_amounts_raise(&tree->credited, &tree->held);
    tree->resumed = false;
}

int jm_accounts_settle(struct jm_forest *forest)
{
    for (size_t i = 0; i < forest->tree_count; i++)
        if (forest->trees[i]->run && book_supervisor(forest->trees[i]) < 0)
            return -ENOMEM;
    /* Children first, since a parent's final usage includes theirs. */
    for (size_t i = forest->member_count; i-- > 0;)
        if (forest->members[i]->gone_sample == forest->sample && depart(forest->members[i]) < 0)
            return -ENOMEM;
    make_claims(forest);
    sum_trees(forest);
    for (size_t i = 0; i < forest->member_count; i++)
        close_dues(forest->members[i]);
    for (size_t i = 0; i < forest->tree_count; i++)
        close_tree(forest->trees[i]);
    return 0;
}
