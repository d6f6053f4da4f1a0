#include "analysis/flight.h"

#include <math.h>
#include <string.h>

#include "analysis/flight/waits.h"
#include "analysis/rank_list.h"

static void add_op(struct jm_buffer *out, const struct jm_flight_op *op,
                   const struct jm_flight_team *team)
{
    const struct jm_flight_group *config = team->config;
    jm_buffer_printf(out, "%s #%lld of process group %s", op->name, (long long)op->sequence,
                     config->name);
    if (config->description[0] && strcmp(config->description, "undefined") != 0)
        jm_buffer_printf(out, " (%s)", config->description);
}

static void add_call(struct jm_buffer *out, const struct jm_flight_op *op)
{
    jm_buffer_printf(out, "%s%s%s%s%s", op->name, op->shape[0] ? " on " : "", op->shape,
                     op->caller[0] ? " at " : "", op->caller);
}

static size_t count_blocked(const struct jm_flight_waits *waits)
{
    size_t count = 0;
    for (size_t i = 0; i < waits->size; i++)
        count += waits->ranks[i].oldest != NULL;
    return count;
}

static double first_wait_time(const struct jm_flight_waits *waits)
{
    double time = NAN;
    for (size_t i = 0; i < waits->size; i++)
        time = waits->ranks[i].oldest ? fmin(time, waits->ranks[i].oldest->time) : time;
    return time;
}

static struct jm_finding *add_hang(const struct jm_flight_waits *waits, enum jm_scope scope,
                                   struct jm_findings *out)
{
    struct jm_finding *finding = jm_findings_add(out, JM_CAUSE_HANG, scope, NAN);
    finding->start_time = first_wait_time(waits);
    return finding;
}

/* Those who have the operation open that shows the culprit's lapse. */
static void add_waiters(const struct jm_flight_waits *waits, int32_t culprit, struct jm_buffer *out)
{
    const struct jm_flight_rank *rank = &waits->ranks[culprit];
    struct jm_rank_list list = {0};
    for (size_t i = 0; i < rank->team->member_count; i++) {
        int32_t member = rank->team->members[i];
        const struct jm_flight_group *seat = jm_flight_seat(waits, rank->team, member);
        bool has_it = seat && !rank->op->is_transfer && jm_flight_op_at(seat, rank->op->sequence);
        for (size_t j = 0; seat && j < seat->open_count; j++)
            has_it |= &seat->open[j] == rank->op || rank->lapse == JM_LAPSE_UNFINISHED;
        if (member != culprit && has_it && waits->ranks[member].lapse != JM_LAPSE_MISMATCH)
            jm_rank_list_add(&list, member);
    }
    if (!list.count)
        return;
    jm_buffer_add_char(out, ' ');
    jm_rank_list_write(&list, true, out);
    jm_buffer_printf(out, " wait%s for it%s%s.", list.count == 1 ? "s" : "",
                     rank->op->caller[0] ? " at " : "", rank->op->caller);
}

#define LOOK_AT_THE_RANK                                                                         \
    "Look at what that rank was doing, with its log or py-spy dump: stuck loading data, on a "   \
    "lock or the GIL, or on a branch that skips the call. The waiting ranks' timeouts are only " \
    "symptoms."
#define LOOK_AT_THE_GPU "Check that rank's GPU and network adapter, and its node's kernel log."
#define LOOK_FOR_ITS_END                                                                          \
    "It probably died or froze: read its log, and its node's kernel log for an OOM kill or Xid. " \
    "If its dump was only left behind, add it and ask again."
#define MATCH_THE_CALLS                                                                           \
    "Make every rank issue the same collectives in the same order, with equal sizes; look for a " \
    "branch on the rank or the data. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call."

static const struct {
    const char *title, *evidence, *advice;
} wordings[] = {
    [JM_LAPSE_NO_DUMP] = {"left no dump", "left no readable dump, and belongs to",
                          LOOK_FOR_ITS_END},
    [JM_LAPSE_LATER] = {"stopped issuing collectives",
                        "did not issue the later collectives that the others did, after",
                        LOOK_AT_THE_RANK},
    [JM_LAPSE_ONLY_NO_DUMP] = {"left no dump",
                               "left no readable dump, and every rank that did has entered",
                               LOOK_FOR_ITS_END},
    [JM_LAPSE_UNSTARTED] = {"never started a collective", "issued but never started",
                            LOOK_AT_THE_GPU},
    [JM_LAPSE_UNFINISHED] = {"never finished a collective", "is left behind in", LOOK_AT_THE_GPU},
    [JM_LAPSE_NO_TRANSFER] = {"never arrived", "never posted its side of", LOOK_AT_THE_RANK},
    [JM_LAPSE_ABSENT] = {"never arrived", "never entered", LOOK_AT_THE_RANK},
    [JM_LAPSE_MISMATCH] = {"issued a mismatched collective", "does not match the others at",
                           MATCH_THE_CALLS},
};

static void blame(const struct jm_flight_waits *waits, int32_t culprit, struct jm_findings *out)
{
    const struct jm_flight_rank *rank = &waits->ranks[culprit];
    struct jm_finding *finding = add_hang(waits, JM_SCOPE_RANK, out);
    struct jm_buffer *evidence = &finding->evidence;
    finding->rank = culprit;
    jm_buffer_printf(&finding->title, "Rank %d %s", culprit, wordings[rank->lapse].title);
    jm_buffer_printf(evidence, "Rank %d %s ", culprit, wordings[rank->lapse].evidence);
    add_op(evidence, rank->op, rank->team);
    const struct jm_flight_op *own =
        jm_flight_op_at(jm_flight_seat(waits, rank->team, culprit), rank->op->sequence);
    if (rank->lapse == JM_LAPSE_MISMATCH && own) {
        jm_buffer_add(evidence, ": it called ");
        add_call(evidence, own);
        jm_buffer_add(evidence, ", and they ");
        add_call(evidence, rank->op);
    }
    jm_buffer_add_char(evidence, '.');
    add_waiters(waits, culprit, evidence);
    if (rank->dump && !rank->oldest) {
        jm_buffer_add(evidence, " It has nothing open itself.");
    } else if (rank->oldest && rank->oldest_team != rank->team) {
        jm_buffer_add(evidence, " It is in ");
        add_op(evidence, rank->oldest, rank->oldest_team);
        jm_buffer_add(evidence, " instead.");
    }
    jm_buffer_printf(evidence, " In all, %zu of %zu ranks are blocked.", count_blocked(waits),
                     waits->size);
    jm_buffer_add(&finding->advice,
                  rank->waits_for_another ? MATCH_THE_CALLS : wordings[rank->lapse].advice);
}

/* A rank that is stuck in one collective, with all its members, did not choose to miss another. */
static bool is_root(const struct jm_flight_rank *rank)
{
    if (rank->lapse == JM_LAPSE_MISMATCH)
        return true;
    if (rank->waits_for_another)
        return false;
    return !rank->oldest || rank->lapse < JM_LAPSE_NO_TRANSFER;
}

/* Where many ranks left no dump, they more likely were not collected. */
static void blame_roots(const struct jm_flight_waits *waits, enum jm_lapse weakest, size_t dumps,
                        struct jm_findings *out)
{
    for (size_t i = 0; i < waits->size; i++) {
        const struct jm_flight_rank *rank = &waits->ranks[i];
        if (rank->lapse >= weakest && is_root(rank) && (rank->dump || 2 * dumps >= waits->size))
            blame(waits, (int32_t)i, out);
    }
}

/* In a circle of waits, the rank that most wait for is the one that went another way. */
static void blame_odd_one(const struct jm_flight_waits *waits, struct jm_findings *out)
{
    size_t odd = 0, runner_up = 0;
    for (size_t i = 1; i < waits->size; i++) {
        size_t lesser = waits->ranks[i].blocks > waits->ranks[odd].blocks ? odd : i;
        runner_up =
            waits->ranks[lesser].blocks > runner_up ? waits->ranks[lesser].blocks : runner_up;
        odd = lesser == odd ? i : odd;
    }
    const struct jm_flight_rank *rank = &waits->ranks[odd];
    if (rank->dump && rank->blocks >= 2 && rank->blocks > runner_up)
        blame(waits, (int32_t)odd, out);
}

static void tell_dispute(const struct jm_flight_waits *waits, struct jm_findings *out)
{
    struct jm_finding *finding = add_hang(waits, JM_SCOPE_JOB, out);
    jm_buffer_add(&finding->title, "Ranks issued mismatched collectives");
    jm_buffer_printf(&finding->evidence, "At collective #%lld of process group %s",
                     (long long)waits->dispute[0]->sequence, waits->dispute_team->config->name);
    for (size_t i = 0; i < 2; i++) {
        jm_buffer_printf(&finding->evidence, "%s rank %d called ", i ? " and" : ",",
                         waits->disputers[i]);
        add_call(&finding->evidence, waits->dispute[i]);
    }
    jm_buffer_add(&finding->evidence, ". Neither has a majority, so no single rank is to blame.");
    jm_buffer_add(&finding->advice, MATCH_THE_CALLS);
}

static void tell_standstill(const struct jm_flight_waits *waits, size_t dumps,
                            struct jm_findings *out)
{
    const struct jm_flight_rank *first = NULL;
    bool is_circle = dumps == waits->size;
    for (size_t i = 0; i < waits->size; i++) {
        const struct jm_flight_rank *rank = &waits->ranks[i];
        if (!rank->oldest)
            continue;
        is_circle &= rank->waits_for_another;
        if (!first || first->waits_for_another > rank->waits_for_another)
            first = rank;
    }
    if (!first)
        return;
    struct jm_finding *finding =
        add_hang(waits, dumps == waits->size ? JM_SCOPE_JOB : JM_SCOPE_UNKNOWN, out);
    jm_buffer_add(&finding->title,
                  is_circle ? "Ranks wait for each other" : "Ranks are stuck in a collective");
    jm_buffer_printf(&finding->evidence, "%zu of %zu ranks are blocked, rank %d in ",
                     count_blocked(waits), waits->size, first->dump->rank);
    add_op(&finding->evidence, first->oldest, first->oldest_team);
    if (is_circle) {
        jm_buffer_add(&finding->evidence, ". Each waits for one that is in another operation, so "
                                          "no single rank is to blame.");
        jm_buffer_add(&finding->advice, MATCH_THE_CALLS);
    } else if (dumps < waits->size) {
        jm_buffer_add(&finding->evidence, ". Too many dumps are missing to say who is to blame.");
        jm_buffer_add(&finding->advice, "Collect the dumps from every node, and ask again.");
    } else {
        jm_buffer_add(&finding->evidence, ". All its members entered it, so no single rank or "
                                          "host is to blame.");
        jm_buffer_add(&finding->advice,
                      "Suspect the network or a GPU: check link errors and the kernel's logs, and "
                      "run with NCCL_DEBUG=WARN. Dumps of a running job may only have caught it "
                      "in mid-call.");
    }
}

static void note_missing(const struct jm_flight_waits *waits, struct jm_findings *out)
{
    struct jm_rank_list list = {0};
    for (size_t i = 0; i < waits->size; i++)
        if (!waits->ranks[i].dump)
            jm_rank_list_add(&list, (int32_t)i);
    struct jm_buffer what = {0};
    jm_rank_list_write(&list, false, &what);
    if (list.count)
        jm_findings_add_unchecked(out, jm_buffer_text(&what), "no readable dump");
    jm_buffer_free(&what);
}

int jm_flight_diagnose(const struct jm_flight_dump *dumps, size_t count, struct jm_findings *out)
{
    struct jm_flight_waits waits;
    int rc = jm_flight_teams_find(dumps, count, &waits);
    if (rc == 0) {
        jm_flight_waits_find(&waits);
        blame_roots(&waits, JM_LAPSE_ONLY_NO_DUMP, count, out);
        if (waits.dispute_team)
            tell_dispute(&waits, out);
        if (!out->count)
            blame_roots(&waits, JM_LAPSE_NO_DUMP, count, out);
        if (!out->count)
            blame_odd_one(&waits, out);
        if (!out->count)
            tell_standstill(&waits, count, out);
        note_missing(&waits, out);
    }
    jm_flight_waits_free(&waits);
    return rc < 0 ? rc : jm_findings_status(out);
}
