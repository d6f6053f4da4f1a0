/* One rank that is late again and again. */
#include <math.h>

#include "analysis/causes/lateness.h"
#include "analysis/causes/phrases.h"
#include "base/text.h"

/* A smaller share of the time is worth a remark. */
#define THROUGHOUT_SHARE 0.9

static void add_evidence(const struct jm_team *team, struct jm_delay_course course,
                         struct jm_buffer *text)
{
    const struct jm_working_rank *late = &team->workers[0];
    double usual = jm_team_usual_work(team, 1);
    const char *others = team->count == 2 ? "the other" : "the others";
    jm_add_rank_name(text, late->rank, late->host);
    jm_add_longer(text, " worked ", late->work, usual);
    jm_buffer_printf(text, " %s (%s against %s)", others, jm_duration(late->work).text,
                     jm_duration(usual).text);
    if (course.share > 0 && course.share < THROUGHOUT_SHARE)
        jm_buffer_printf(text, ", mostly in %s of the run", jm_percent(course.share).text);
    else if (course.share > 0)
        jm_buffer_add(text, ", all through the run");
    jm_buffer_printf(text, ". It waited %s %s, %s %s.", jm_duration(late->wait).text,
                     team->in_steps ? "in collectives" : "in MPI", others,
                     jm_duration(team->workers[team->count / 2].wait).text);
}

static void add_advice(const struct jm_team *team, struct jm_finding *finding)
{
    const struct jm_working_rank *late = &team->workers[0];
    bool has_company = false;
    for (size_t i = 1; i < team->count; i++)
        has_company |= team->workers[i].host == late->host;
    /* A quota that ranks share does not make one of them late. */
    finding->ruled_out |= (uint32_t)has_company << JM_CAUSE_CPU_THROTTLED;
    if (has_company || !late->host) {
        if (late->host)
            jm_buffer_printf(&finding->evidence, " The rest of %s kept pace.", late->host);
        jm_buffer_printf(&finding->advice,
                         "Give rank %d less work; if it has no more than the others, check its "
                         "core or GPU.",
                         late->rank);
        return;
    }
    jm_buffer_printf(&finding->advice,
                     "Give rank %d less work; if it has no more than the others, avoid its host: "
                     "sbatch --exclude=",
                     late->rank);
    jm_add_shell_word(&finding->advice, late->host);
}

static void judge(const struct jm_case *c, const struct jm_team *team, struct jm_findings *out)
{
    double delay = jm_team_lone_delay(team), others = (double)team->count - 1;
    if (!jm_is_beyond_noise(delay, team->end_time - team->start_time))
        return;
    struct jm_delay_course course = jm_team_course(c, team, delay * others / (others + 1));
    if (course.once || course.stuck)
        return;
    const struct jm_working_rank *late = &team->workers[0];
    struct jm_finding *finding = jm_findings_add(out, JM_CAUSE_STRAGGLER, JM_SCOPE_RANK, delay);
    finding->rank = late->rank;
    jm_finding_set_host(finding, late->host);
    jm_team_mark(team, course, finding);
    jm_add_rank_name(&finding->title, late->rank, late->host);
    if (others == 1)
        jm_buffer_printf(&finding->title, " held up rank %d", late[1].rank);
    else
        jm_buffer_printf(&finding->title, " held up the other %s", jm_amount(others).text);
    add_evidence(team, course, &finding->evidence);
    add_advice(team, finding);
}

void jm_find_straggler(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_team(c, out, judge);
}
