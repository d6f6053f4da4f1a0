/* Follows symptoms down to their roots, so that no second is priced twice. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/causes.h"

#define MIN_LOST_SECONDS 0.5
#define MIN_LOST_SHARE 0.05
/* In a long job, a smaller share is beyond doubt and worth an hour's work. */
#define LONG_LOSS_SECONDS 600.0
#define MIN_LONG_LOSS_SHARE 0.02
#define NOISE_SHARE 0.08
#define MAX_NOISE_SECONDS 60.0
/* A root that explains this much of a symptom is the whole story. */
#define FOLDING_SHARE 0.5

#define BIT(cause) (UINT32_C(1) << JM_CAUSE_##cause)
#define UNUSED (BIT(GPU_IDLE) | BIT(CPU_UNDERUSED))
#define LATENESS (BIT(STRAGGLER) | BIT(LOAD_IMBALANCE) | UNUSED)
#define DEATH (BIT(RANK_FAILED) | BIT(NODE_LOST))

/* What each cause can bring about. A root stands before its symptoms in JM_CAUSES. */
static const uint32_t symptoms_of[JM_CAUSE_COUNT] = {
    [JM_CAUSE_OUT_OF_MEMORY] = DEATH | BIT(MEMORY_PRESSURE),
    [JM_CAUSE_GPU_FAULT] = BIT(RANK_FAILED) | BIT(HANG) | UNUSED,
    [JM_CAUSE_GPU_MEMORY_EXHAUSTED] = BIT(RANK_FAILED),
    [JM_CAUSE_PREEMPTED] = DEATH,
    [JM_CAUSE_TIME_LIMIT] = DEATH,
    [JM_CAUSE_NODE_LOST] = BIT(RANK_FAILED) | BIT(HANG) | LATENESS,
    [JM_CAUSE_HANG] = BIT(CPU_CONTENTION) | BIT(DATA_LOADING) | BIT(IO_BOUND) | LATENESS,
    [JM_CAUSE_MEMORY_PRESSURE] = BIT(DATA_LOADING) | BIT(IO_BOUND) | LATENESS,
    [JM_CAUSE_CPU_THROTTLED] = BIT(CPU_CONTENTION) | BIT(DATA_LOADING) | LATENESS,
    /* Lateness is measured net of waits for a CPU. */
    [JM_CAUSE_CPU_CONTENTION] = BIT(DATA_LOADING) | UNUSED,
    [JM_CAUSE_GPU_THROTTLED] = LATENESS,
    [JM_CAUSE_GPU_CONTENTION] = LATENESS,
    [JM_CAUSE_DATA_LOADING] = BIT(SMALL_IO) | BIT(IO_BOUND) | LATENESS,
    [JM_CAUSE_SMALL_IO] = BIT(IO_BOUND) | LATENESS,
    [JM_CAUSE_IO_BOUND] = LATENESS,
    [JM_CAUSE_STRAGGLER] = UNUSED,
    [JM_CAUSE_LOAD_IMBALANCE] = UNUSED,
    [JM_CAUSE_GPU_IDLE] = BIT(CPU_UNDERUSED),
};

bool jm_is_costly(double lost_seconds, double wall_seconds)
{
    double share = lost_seconds >= LONG_LOSS_SECONDS ? MIN_LONG_LOSS_SHARE : MIN_LOST_SHARE;
    return lost_seconds >= MIN_LOST_SECONDS && lost_seconds >= share * wall_seconds;
}

bool jm_is_beyond_noise(double lost_seconds, double wall_seconds)
{
    return jm_is_costly(lost_seconds, wall_seconds) &&
           lost_seconds >= fmin(NOISE_SHARE * wall_seconds, MAX_NOISE_SECONDS);
}

static bool is_worth_telling(const struct jm_finding *finding, double wall_seconds)
{
    return finding->decisive || finding->grave || jm_is_costly(finding->lost_seconds, wall_seconds);
}

static bool same_text(const struct jm_buffer *a, const struct jm_buffer *b)
{
    return strcmp(jm_buffer_text(a), jm_buffer_text(b)) == 0;
}

static bool texts_agree(const struct jm_buffer *a, const struct jm_buffer *b)
{
    return a->size == 0 || b->size == 0 || same_text(a, b);
}

static bool is_unused(const struct jm_finding *finding)
{
    return UNUSED >> finding->cause & 1;
}

static bool may_explain(const struct jm_finding *root, const struct jm_finding *symptom)
{
    if (!(symptoms_of[root->cause] >> symptom->cause & 1) || symptom->ruled_out >> root->cause & 1)
        return false;
    /* Whatever holds up one rank leaves all the others idle, and in a hang they all wait. */
    if (is_unused(symptom) || root->cause == JM_CAUSE_HANG)
        return true;
    return texts_agree(&root->host, &symptom->host) && texts_agree(&root->gpu, &symptom->gpu) &&
           (root->rank < 0 || symptom->rank < 0 || root->rank == symptom->rank) &&
           !(root->start_time > symptom->end_time) && !(symptom->start_time > root->end_time);
}

/* A note reads from what was seen down to why. */
static void prepend(struct jm_buffer *text, struct jm_buffer *before)
{
    jm_buffer_printf(before, "%s%s", before->size && text->size ? " " : "", jm_buffer_text(text));
    struct jm_buffer old = *text;
    *text = *before;
    *before = old;
}

static void fold(struct jm_finding *root, struct jm_finding *symptom)
{
    if (is_unused(symptom) || root->cause == JM_CAUSE_HANG)
        return;
    if (root->priced_by_symptom || isnan(root->lost_seconds) || symptom->decisive)
        root->lost_seconds = fmax(root->lost_seconds, symptom->lost_seconds);
    root->priced_by_symptom = false;
    root->decisive |= symptom->decisive;
    root->grave |= symptom->grave;
    /* A root that is everywhere is not one rank's. */
    bool has_place = root->host.size > 0 || root->gpu.size > 0 || root->rank >= 0;
    if (!has_place || symptom->rank < 0)
        return;
    root->rank = symptom->rank;
    if (root->host.size == 0)
        jm_finding_set_host(root, jm_buffer_text(&symptom->host));
    prepend(&root->evidence, &symptom->evidence);
    for (size_t i = 0; i < JM_FINDING_SERIES_MAX && symptom->series[i]; i++)
        jm_finding_add_series(root, symptom->series[i]);
}

/* Returns whether the symptom is gone. Its roots have been settled. */
static bool give_way(struct jm_findings *findings, size_t index, double wall_seconds)
{
    struct jm_finding *symptom = findings->items[index], *best = NULL;
    double explained = 0, most = -1;
    for (size_t i = 0; i < index; i++) {
        struct jm_finding *root = findings->items[i];
        bool borrows = root->priced_by_symptom && !is_unused(symptom);
        if (!may_explain(root, symptom) || !(borrows || is_worth_telling(root, wall_seconds)))
            continue;
        double share = borrows || isnan(root->lost_seconds) ? INFINITY : root->lost_seconds;
        /* What ended a job explains the whole of that, and nothing less does. */
        if (symptom->decisive)
            share = root->decisive || root->grave ? INFINITY : 0;
        explained += share;
        if (share > most) {
            most = share;
            best = root;
        }
    }
    if (!best || explained == 0)
        return false;
    /* Ranks that spin in a hang crowd each other, but for no longer than it lasts. */
    bool outlasts = best->cause == JM_CAUSE_HANG && symptom->cause == JM_CAUSE_CPU_CONTENTION;
    if (explained < (outlasts ? 1 : FOLDING_SHARE) * symptom->lost_seconds) {
        symptom->lost_seconds -= explained;
        return false;
    }
    fold(best, symptom);
    return true;
}

static bool same_culprit(const struct jm_finding *a, const struct jm_finding *b)
{
    return a->cause == b->cause && a->scope == b->scope && a->rank == b->rank && a->pid == b->pid &&
           same_text(&a->host, &b->host) && same_text(&a->gpu, &b->gpu);
}

/* Launches that run side by side lose the same seconds to one culprit. The earlier is the costlier.
 */
static void take_off_overlap(const struct jm_findings *findings, size_t index)
{
    struct jm_finding *later = findings->items[index];
    double seconds = later->end_time - later->start_time, overlap = 0;
    if (later->decisive || later->grave || !(seconds > 0))
        return;
    for (size_t i = 0; i < index; i++) {
        const struct jm_finding *earlier = findings->items[i];
        if (earlier->end_time > earlier->start_time && same_culprit(earlier, later))
            overlap = fmax(overlap, fmin(earlier->end_time, later->end_time) -
                                        fmax(earlier->start_time, later->start_time));
    }
    later->lost_seconds *= 1 - overlap / seconds;
}

/* The earlier is the costlier, and keeps its words. */
static bool join_earlier(struct jm_findings *findings, size_t index)
{
    const struct jm_finding *later = findings->items[index];
    for (size_t i = 0; i < index; i++) {
        struct jm_finding *earlier = findings->items[i];
        if (!same_culprit(earlier, later))
            continue;
        if (later->lost_seconds > 0 && !earlier->joined)
            jm_buffer_add(&earlier->evidence,
                          " The cost includes the other times that it happened.");
        earlier->joined |= later->lost_seconds > 0;
        earlier->lost_seconds = jm_add_known(earlier->lost_seconds, later->lost_seconds);
        earlier->start_time = fmin(earlier->start_time, later->start_time);
        earlier->end_time = fmax(earlier->end_time, later->end_time);
        earlier->grave |= later->grave;
        return true;
    }
    return false;
}

static int by_cost(const void *left, const void *right)
{
    const struct jm_finding *a = *(struct jm_finding *const *)left,
                            *b = *(struct jm_finding *const *)right;
    double a_lost = fmax(a->lost_seconds, 0), b_lost = fmax(b->lost_seconds, 0);
    if (a->decisive != b->decisive)
        return a->decisive ? -1 : 1;
    if (a_lost != b_lost)
        return a_lost > b_lost ? -1 : 1;
    if (a->cause != b->cause)
        return a->cause < b->cause ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return strcmp(jm_buffer_text(&a->host), jm_buffer_text(&b->host));
}

static int roots_first(const void *left, const void *right)
{
    enum jm_cause a = (*(struct jm_finding *const *)left)->cause,
                  b = (*(struct jm_finding *const *)right)->cause;
    return a != b ? (a < b ? -1 : 1) : by_cost(left, right);
}

static void sort(struct jm_findings *findings, int (*order)(const void *, const void *))
{
    if (findings->count > 1)
        qsort(findings->items, findings->count, sizeof(struct jm_finding *), order);
}

void jm_findings_settle(struct jm_findings *findings, double wall_seconds)
{
    sort(findings, roots_first);
    for (size_t i = 0; i < findings->count; i++)
        take_off_overlap(findings, i);
    for (size_t i = 0; i < findings->count;) {
        if (join_earlier(findings, i))
            jm_findings_remove(findings, i);
        else
            i++;
    }
    for (size_t i = 0; i < findings->count;) {
        if (give_way(findings, i, wall_seconds))
            jm_findings_remove(findings, i);
        else
            i++;
    }
    sort(findings, by_cost);
    double left = wall_seconds > 0 ? wall_seconds : INFINITY;
    for (size_t i = 0; i < findings->count;) {
        struct jm_finding *finding = findings->items[i];
        if (finding->lost_seconds > left)
            finding->lost_seconds = left;
        if (is_worth_telling(finding, wall_seconds)) {
            left -= fmax(finding->lost_seconds, 0);
            i++;
        } else {
            jm_findings_remove(findings, i);
        }
    }
}
