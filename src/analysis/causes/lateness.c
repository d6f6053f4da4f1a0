#include "analysis/causes/lateness.h"

#include <math.h>

#include "base/array.h"

#define MPI_SECONDS "jobmeter_mpi_seconds_total"
#define MPI_CALLS "jobmeter_mpi_calls_total"
#define STEP_WAIT "jobmeter_step_wait_seconds_total"
#define STEP_COMPUTE "jobmeter_step_compute_seconds_total"

/* One rank stands alone if its lead over the next is this much of its lead over the median. */
#define LONE_SHARE 0.7
/* Among this many ranks, those that agree so closely show that the lead is no chance. */
#define ENOUGH_WITNESSES 4
#define CLOSE_SHARE 0.2
/* One wait is the story if it has this share of the delay, */
#define ONCE_SHARE 0.75
/* and takes at most this share of the time; or less, if the trace is too coarse to show it. */
#define ONCE_SPAN 0.75
#define ONCE_UNSEEN_SPAN 0.4

double jm_team_usual_work(const struct jm_team *team, size_t late)
{
    size_t count = team->count - late;
    const struct jm_working_rank *rest = team->workers + late;
    return (rest[(count - 1) / 2].work + rest[count / 2].work) / 2;
}

double jm_team_lone_delay(const struct jm_team *team)
{
    const struct jm_working_rank *first = &team->workers[0],
                                 *usual = &team->workers[team->count / 2];
    double lead = first->work - jm_team_usual_work(team, 1);
    double others_spread = first[1].work - team->workers[team->count - 1].work;
    bool is_no_chance = lead >= team->may_move_seconds ||
                        (team->count >= ENOUGH_WITNESSES && others_spread <= CLOSE_SHARE * lead);
    /* A wait for a CPU is an estimate, so a lead that is small beside it may be part of it. */
    if (first->work - first[1].work < LONE_SHARE * lead || !is_no_chance ||
        lead < fabs(first->cpu_wait - usual->cpu_wait) / 2)
        return 0;
    /* Work that nobody waited for, as after MPI_Finalize, delayed nobody. */
    return fmax(0, fmin(lead, usual->wait - first->wait));
}

static double rise_at(const struct jm_trace_curve *curve, size_t i)
{
    return i < curve->count ? fmax(0, curve->points[i].value - curve->points[i - 1].value) : 0;
}

/* The points from `first` to `last` hold the team's intervals, each of which ends at its point. */
struct stretch {
    const struct jm_trace_curve *waits, *progress;
    size_t first, last;
    double usual_rate; /* Of waiting, without the delay. */
};

static double length_at(struct stretch stretch, size_t i)
{
    return stretch.waits->points[i].time - stretch.waits->points[i - 1].time;
}

static double excess_at(struct stretch stretch, size_t i)
{
    return rise_at(stretch.waits, i) - stretch.usual_rate * length_at(stretch, i);
}

/* One wait spans the intervals in which nothing else happened, and one on either side. */
static void find_one_wait(struct stretch stretch, double delay, double seconds,
                          struct jm_delay_course *course)
{
    for (size_t from = stretch.first, to; from < stretch.last; from = to) {
        double excess = excess_at(stretch, from), span = length_at(stretch, from), still = 0;
        for (to = from + 1;; to++) {
            excess += excess_at(stretch, to);
            span += length_at(stretch, to);
            if (rise_at(stretch.progress, to) > 0 || to == stretch.last)
                break;
            still += length_at(stretch, to);
        }
        if (excess < ONCE_SHARE * delay)
            continue;
        course->once |=
            still > 0 ? still <= ONCE_SPAN * seconds - 1 : span <= ONCE_UNSEEN_SPAN * seconds;
        course->stuck |= still > 0 && to + 1 >= stretch.last;
    }
}

static void find_course(struct stretch stretch, double delay, double seconds,
                        struct jm_delay_course *course)
{
    course->share = 0;
    for (size_t i = stretch.first; i <= stretch.last; i++) {
        if (excess_at(stretch, i) < delay / seconds * length_at(stretch, i) / 3)
            continue;
        course->start_time = fmin(course->start_time, stretch.waits->points[i - 1].time);
        course->end_time = stretch.waits->points[i].time;
        course->share = fmin(1, course->share + length_at(stretch, i) / seconds);
    }
    if (stretch.progress->count == stretch.waits->count)
        find_one_wait(stretch, delay, seconds, course);
}

/* Every rank is in MPI_Init at once, which would pass for one long wait. */
static void take_off_init(const struct jm_case *c, struct jm_trace_curve *waits)
{
    static const char *const keys[] = {MPI_SECONDS "{function=\"MPI_Init\"}",
                                       MPI_SECONDS "{function=\"MPI_Init_thread\"}"};
    for (size_t k = 0; k < JM_COUNT(keys); k++) {
        struct jm_trace_curve init;
        if (!jm_case_trace(c, keys[k], &init))
            continue;
        for (size_t i = 0; i < waits->count && init.count == waits->count; i++)
            waits->points[i].value -= fmax(init.points[i].value, 0);
        jm_trace_curve_free(&init);
    }
}

struct jm_delay_course jm_team_course(const struct jm_case *c, const struct jm_team *team,
                                      double delay_seconds)
{
    struct jm_delay_course course = {NAN, NAN, NAN, false, false};
    struct jm_trace_curve waits, progress;
    if (!jm_case_trace(c, team->in_steps ? STEP_WAIT : MPI_SECONDS, &waits))
        return course;
    jm_case_trace(c, team->in_steps ? STEP_COMPUTE : MPI_CALLS, &progress);
    if (!team->in_steps)
        take_off_init(c, &waits);
    struct stretch stretch = {.waits = &waits, .progress = &progress};
    double waited = 0, seconds = 0, delay = delay_seconds * (double)team->count;
    for (size_t i = 1; i < waits.count; i++) {
        if (waits.points[i].time <= team->start_time || waits.points[i - 1].time >= team->end_time)
            continue;
        /* What comes before the first step or call, such as imports, is no keeping pace. */
        if (!stretch.first && rise_at(&waits, i) == 0 && rise_at(&progress, i) == 0)
            continue;
        stretch.first = stretch.first ? stretch.first : i;
        stretch.last = i;
        waited += rise_at(&waits, i);
        seconds += length_at(stretch, i);
    }
    if (waited > 0 && seconds > 0) {
        stretch.usual_rate = fmax(0, waited - delay) / seconds;
        find_course(stretch, fmin(delay, waited), seconds, &course);
    }
    course.stuck &= !team->completed && !team->in_steps;
    jm_trace_curve_free(&waits);
    jm_trace_curve_free(&progress);
    return course;
}

void jm_team_mark(const struct jm_team *team, struct jm_delay_course course,
                  struct jm_finding *finding)
{
    finding->start_time = fmax(course.start_time, team->start_time);
    finding->end_time = fmin(course.end_time, team->end_time);
    jm_finding_add_series(finding, team->in_steps ? STEP_WAIT : MPI_SECONDS);
}
