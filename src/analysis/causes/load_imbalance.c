/* A group of ranks that is late, a delay that moves between ranks, or one long wait for one. */
#include <math.h>
#include <stdlib.h>

#include "analysis/causes/lateness.h"
#include "analysis/causes/phrases.h"
#include "base/text.h"

#define NAMED_RANKS 6
/* A group stands apart if the step down to the next rank is this much of its lead. */
#define APART_SHARE 0.5
/* A slow host is slow in every step, which leaves little delay to move. */
#define STEADY_SHARE (1.0 / 3)

static double mean_work(const struct jm_team *team)
{
    double sum = 0;
    for (size_t i = 0; i < team->count; i++)
        sum += team->workers[i].work;
    return sum / (double)team->count;
}

/* What an even share would save, as far as others waited and CPUs were not to blame. */
static double fixed_delay(const struct jm_team *team)
{
    const struct jm_working_rank *first = &team->workers[0];
    double wait = 0, cpu_wait = 0, count = (double)team->count;
    for (size_t i = 0; i < team->count; i++) {
        wait += team->workers[i].wait / count;
        cpu_wait += team->workers[i].cpu_wait / count;
    }
    double delay = fmin(first->work - mean_work(team), wait - first->wait);
    return delay < fabs(first->cpu_wait - cpu_wait) / 2 ? 0 : delay;
}

/* The number of ranks before the widest step in work; 0 if they only slope. */
static size_t late_group(const struct jm_team *team)
{
    const struct jm_working_rank *workers = team->workers;
    size_t late = 1;
    for (size_t i = 2; i < team->count; i++)
        if (workers[i - 1].work - workers[i].work > workers[late - 1].work - workers[late].work)
            late = i;
    double lead = workers[late / 2].work - jm_team_usual_work(team, late);
    return workers[late - 1].work - workers[late].work >= APART_SHARE * lead ? late : 0;
}

/* The host that has all of the late ranks and no others, or NULL. */
static const char *slow_host(const struct jm_team *team, size_t late, double fixed)
{
    const char *host = team->workers[0].host;
    if (late < 2 || 2 * late > team->count || team->may_move_seconds > STEADY_SHARE * fixed)
        return NULL;
    for (size_t i = 0; i < team->count; i++)
        if ((team->workers[i].host == host) != (i < late))
            return NULL;
    return host;
}

static int by_number(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

/* "Ranks 6 and 7", or "32 ranks, from 64 to 126,". */
static void add_group(struct jm_buffer *text, const struct jm_team *team, size_t late)
{
    int32_t ranks[NAMED_RANKS], low = INT32_MAX, high = 0;
    for (size_t i = 0; i < late; i++) {
        int32_t rank = ranks[i % NAMED_RANKS] = team->workers[i].rank;
        low = rank < low ? rank : low;
        high = rank > high ? rank : high;
    }
    if (late > NAMED_RANKS) {
        jm_buffer_printf(text, "%s ranks, from %d to %d,", jm_amount((double)late).text, low, high);
        return;
    }
    qsort(ranks, late, sizeof *ranks, by_number);
    jm_buffer_printf(text, "Rank%s", jm_plural((double)late));
    for (size_t i = 0; i < late; i++)
        jm_buffer_printf(text, "%s%d", i == 0 ? " " : i + 1 < late ? ", " : " and ", ranks[i]);
}

static void describe_group(const struct jm_team *team, size_t late, struct jm_buffer *text)
{
    const struct jm_working_rank *first = &team->workers[0],
                                 *last = &team->workers[team->count - 1];
    if (late == 0) {
        jm_buffer_printf(text, "Ranks worked for %s (rank %d) to %s (rank %d), %s on average.",
                         jm_duration(last->work).text, last->rank, jm_duration(first->work).text,
                         first->rank, jm_duration(mean_work(team)).text);
        return;
    }
    double work = first[late / 2].work, usual = jm_team_usual_work(team, late);
    add_group(text, team, late);
    jm_add_longer(text, " worked ", work, usual);
    jm_buffer_printf(text, " the other %s (%s against %s).",
                     jm_amount((double)(team->count - late)).text, jm_duration(work).text,
                     jm_duration(usual).text);
}

static void blame_host(const struct jm_team *team, size_t late, const char *host,
                       struct jm_finding *finding)
{
    finding->scope = JM_SCOPE_HOST;
    finding->lost_seconds = team->workers[0].work - jm_team_usual_work(team, late);
    jm_finding_set_host(finding, host);
    jm_buffer_printf(&finding->title, "The ranks on %s held up the others", host);
    describe_group(team, late, &finding->evidence);
    jm_buffer_printf(&finding->evidence, " They are all of the ranks on %s, and no others.", host);
    jm_buffer_add(&finding->advice,
                  "Unless they have more work than the others, avoid that host: sbatch --exclude=");
    jm_add_shell_word(&finding->advice, host);
}

static void blame_work(const struct jm_team *team, double fixed, struct jm_finding *finding)
{
    struct jm_buffer *evidence = &finding->evidence;
    double moving = team->likely_move_seconds;
    if (!jm_is_beyond_noise(moving, team->end_time - team->start_time))
        moving = team->moving_seconds;
    bool moves = moving > fixed;
    finding->lost_seconds = fixed + moving;
    jm_buffer_add(&finding->title, moves ? "A delay moved from rank to rank"
                                         : "The work was spread unevenly over the ranks");
    if (fixed > moving / 3)
        describe_group(team, late_group(team), evidence);
    if (moving > 0)
        jm_buffer_printf(evidence,
                         "%sEach rank waited at least %s for others, so the last to arrive was "
                         "not always the same.",
                         evidence->size ? " " : "", jm_duration(moving).text);
    jm_buffer_add(evidence, " Nothing points to a host.");
    if (team->in_steps)
        jm_buffer_add(&finding->advice,
                      moves ? "Even out each step: batch samples of like length, and collect "
                              "garbage on all ranks at the same step."
                            : "Move layers or samples from the busiest ranks to the others.");
    else
        jm_buffer_add(&finding->advice, moves ? "Even out the work within each step, or "
                                                "synchronise less often."
                                              : "Move work from the busiest ranks to the others.");
}

static void blame_one_wait(const struct jm_team *team, double delay, struct jm_finding *finding)
{
    int32_t rank = team->workers[0].rank;
    finding->scope = JM_SCOPE_RANK;
    finding->rank = rank;
    jm_buffer_printf(&finding->title, "Rank %d worked alone for a while", rank);
    jm_buffer_printf(&finding->evidence,
                     "The others waited %s for rank %d at one stretch; otherwise it kept pace.",
                     jm_duration(delay).text, rank);
    jm_buffer_add(&finding->advice, "Share that work among the ranks, or do it before the job.");
}

static void judge(const struct jm_case *c, const struct jm_team *team, struct jm_findings *out)
{
    double seconds = team->end_time - team->start_time, lone = jm_team_lone_delay(team);
    double fixed = fixed_delay(team);
    bool has_straggler = jm_is_beyond_noise(lone, seconds);
    if (!has_straggler && !jm_is_beyond_noise(fixed + team->moving_seconds, seconds))
        return;
    struct jm_delay_course course = jm_team_course(c, team, fixed + team->moving_seconds);
    if (course.stuck)
        return;
    if (has_straggler && !course.once)
        fixed = 0;
    if (!jm_is_beyond_noise(fixed + team->moving_seconds, seconds))
        return;
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_LOAD_IMBALANCE, JM_SCOPE_JOB, fixed + team->moving_seconds);
    jm_team_mark(team, course, finding);
    size_t late = late_group(team);
    const char *host = fixed > 0 && !course.once ? slow_host(team, late, fixed) : NULL;
    if (has_straggler && course.once)
        blame_one_wait(team, lone, finding);
    else if (host)
        blame_host(team, late, host, finding);
    else
        blame_work(team, fixed, finding);
}

void jm_find_load_imbalance(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_team(c, out, judge);
}
