#include "analysis/flight/waits.h"

#include <string.h>

/* One team at a time. */
struct look {
    struct jm_flight_waits *waits;
    const struct jm_flight_team *team;
    int64_t least_entered, most_entered; /* Among the members that have a dump. */
};

static const struct jm_flight_group *seat_of(const struct look *look, size_t member)
{
    return jm_flight_seat(look->waits, look->team, look->team->members[member]);
}

static struct jm_flight_rank *rank_of(const struct look *look, size_t member)
{
    return &look->waits->ranks[look->team->members[member]];
}

static int64_t entered(const struct look *look, size_t member)
{
    const struct jm_flight_group *seat = seat_of(look, member);
    return seat ? seat->entered : 0;
}

static struct look look_at(struct jm_flight_waits *waits, const struct jm_flight_team *team)
{
    struct look look = {waits, team, INT64_MAX, 0};
    for (size_t i = 0; i < team->member_count; i++) {
        int64_t sequence = entered(&look, i);
        if (rank_of(&look, i)->dump && sequence < look.least_entered)
            look.least_entered = sequence;
        look.most_entered = sequence > look.most_entered ? sequence : look.most_entered;
    }
    return look;
}

/* A collective that another member stopped just short of cannot have finished. */
static const struct jm_flight_op *first_collective(const struct look *look, size_t member)
{
    const struct jm_flight_group *seat = seat_of(look, member);
    for (size_t i = 0; seat && i < seat->open_count; i++)
        if (!seat->open[i].is_transfer)
            return &seat->open[i];
    return seat && seat->doubtful.sequence - 1 == look->least_entered ? &seat->doubtful : NULL;
}

static void note_oldest(const struct look *look)
{
    for (size_t i = 0; i < look->team->member_count; i++) {
        const struct jm_flight_group *seat = seat_of(look, i);
        const struct jm_flight_op *op =
            seat && seat->open_count ? seat->open : first_collective(look, i);
        struct jm_flight_rank *rank = rank_of(look, i);
        if (op && (!rank->oldest || op->order < rank->oldest->order)) {
            rank->oldest = op;
            rank->oldest_team = look->team;
        }
    }
}

/* Of equal lapses, the earliest tells most. */
static void accuse(const struct look *look, size_t member, enum jm_lapse lapse,
                   const struct jm_flight_op *op)
{
    struct jm_flight_rank *rank = rank_of(look, member);
    if (lapse < rank->lapse || (lapse == rank->lapse && !(op->time < rank->op->time)))
        return;
    rank->lapse = lapse;
    rank->team = look->team;
    rank->op = op;
}

static bool agree(const struct jm_flight_op *a, const struct jm_flight_op *b)
{
    return strcmp(a->name, b->name) == 0 &&
           (!a->shape[0] || !b->shape[0] || strcmp(a->shape, b->shape) == 0);
}

/* Returns whether the members disagree about what the collective is. */
static bool find_mismatch(const struct look *look, int64_t sequence)
{
    const struct jm_flight_team *team = look->team;
    const struct jm_flight_op *usual = NULL, *op;
    size_t lead = 0, usual_member = 0, odd_member = 0, votes = 0, odd = 0;
    /* Boyer and Moore's vote leaves the majority's, if there is one. */
    for (size_t i = 0; i < team->member_count; i++) {
        if (!(op = jm_flight_op_at(seat_of(look, i), sequence)))
            continue;
        if (lead == 0) {
            usual = op;
            usual_member = i;
        }
        lead = agree(usual, op) ? lead + 1 : lead - 1;
        votes++;
    }
    for (size_t i = 0; usual && i < team->member_count; i++)
        if ((op = jm_flight_op_at(seat_of(look, i), sequence)) && !agree(usual, op) && !odd++)
            odd_member = i;
    if (odd && 2 * odd >= votes && !look->waits->dispute_team) {
        look->waits->dispute_team = team;
        look->waits->dispute[0] = usual;
        look->waits->dispute[1] = jm_flight_op_at(seat_of(look, odd_member), sequence);
        look->waits->disputers[0] = team->members[usual_member];
        look->waits->disputers[1] = team->members[odd_member];
    }
    for (size_t i = 0; odd && 2 * odd < votes && i < team->member_count; i++)
        if ((op = jm_flight_op_at(seat_of(look, i), sequence)) && !agree(usual, op))
            accuse(look, i, JM_LAPSE_MISMATCH, usual);
    return odd > 0;
}

/* The team's earliest open collective, and how its members stand towards it. */
struct front {
    const struct jm_flight_op *op;
    size_t inside, started, beyond, unknown, short_of_last;
    size_t blocked_here; /* Of those inside, the ones that have nothing older open. */
};

static struct front find_front(const struct look *look)
{
    struct front front = {0};
    for (size_t i = 0; i < look->team->member_count; i++) {
        const struct jm_flight_op *op = first_collective(look, i);
        if (op && (!front.op || op->sequence < front.op->sequence))
            front.op = op;
    }
    for (size_t i = 0; front.op && i < look->team->member_count; i++) {
        const struct jm_flight_op *op = first_collective(look, i);
        bool is_inside = op && op->sequence == front.op->sequence;
        front.unknown += !rank_of(look, i)->dump;
        front.inside += is_inside;
        front.started += is_inside && op->started;
        front.beyond += op && !is_inside;
        front.blocked_here += is_inside && op == rank_of(look, i)->oldest;
        front.short_of_last += is_inside && entered(look, i) < look->most_entered;
    }
    return front;
}

static enum jm_lapse judge_member(const struct look *look, const struct front *front, size_t member)
{
    bool all_entered = look->least_entered >= front->op->sequence;
    const struct jm_flight_op *op = first_collective(look, member);
    if (!rank_of(look, member)->dump)
        return all_entered && front->blocked_here == front->inside ? JM_LAPSE_ONLY_NO_DUMP
                                                                   : JM_LAPSE_NO_DUMP;
    if (entered(look, member) < front->op->sequence)
        return JM_LAPSE_ABSENT;
    if (!all_entered || front->unknown || !op || op->sequence != front->op->sequence)
        return JM_LAPSE_NONE;
    if (front->beyond >= front->inside)
        return JM_LAPSE_UNFINISHED;
    if (!op->started && 2 * front->started >= front->inside)
        return JM_LAPSE_UNSTARTED;
    bool is_short = entered(look, member) < look->most_entered;
    return is_short && 2 * front->short_of_last <= front->inside ? JM_LAPSE_LATER : JM_LAPSE_NONE;
}

static void judge_collectives(const struct look *look)
{
    struct front front = find_front(look);
    if (!front.op)
        return;
    bool disputed = find_mismatch(look, front.op->sequence), explained = disputed;
    for (size_t i = 0; i < look->team->member_count && !disputed; i++) {
        enum jm_lapse lapse = judge_member(look, &front, i);
        if (lapse)
            accuse(look, i, lapse, front.op);
        if (lapse == JM_LAPSE_ABSENT)
            rank_of(look, i)->blocks += front.blocked_here;
        explained |= lapse > JM_LAPSE_LATER || lapse == JM_LAPSE_NO_DUMP;
    }
    for (size_t i = 0; i < look->team->member_count && explained; i++)
        if (first_collective(look, i) && (disputed || !judge_member(look, &front, i)))
            rank_of(look, i)->waits_for_another = true;
}

static bool has_counterpart(const struct jm_flight_group *seat, const struct jm_flight_op *op,
                            size_t member)
{
    for (size_t i = 0; seat && i < seat->open_count; i++)
        if (seat->open[i].peer == (int32_t)member && strcmp(seat->open[i].name, op->name) != 0)
            return true;
    return false;
}

static void judge_transfers(const struct look *look, size_t member)
{
    const struct jm_flight_group *seat = seat_of(look, member);
    for (size_t i = 0; seat && i < seat->open_count; i++) {
        const struct jm_flight_op *op = &seat->open[i];
        size_t peer = (size_t)op->peer;
        if (op->peer < 0 || peer >= look->team->member_count || peer == member ||
            has_counterpart(seat_of(look, peer), op, member))
            continue;
        rank_of(look, member)->waits_for_another = true;
        rank_of(look, peer)->blocks += op == rank_of(look, member)->oldest;
        accuse(look, peer, rank_of(look, peer)->dump ? JM_LAPSE_NO_TRANSFER : JM_LAPSE_NO_DUMP, op);
    }
}

void jm_flight_waits_find(struct jm_flight_waits *waits)
{
    for (size_t i = 0; i < waits->team_count; i++) {
        struct look look = look_at(waits, waits->teams[i]);
        note_oldest(&look);
    }
    for (size_t i = 0; i < waits->team_count; i++) {
        struct look look = look_at(waits, waits->teams[i]);
        judge_collectives(&look);
        for (size_t j = 0; j < look.team->member_count && !look.team->is_guessed; j++)
            judge_transfers(&look, j);
    }
}
