/* The first two lines, which should be enough: how the job ended, and what it did. */
#include <math.h>
#include <string.h>

#include "analysis/names.h"
#include "base/array.h"
#include "report/text_goodput.h"
#include "report/watched.h"

#define SHORTEST_JUDGED_SECONDS 1.0
#define HEALTHY_COMPUTE_SHARE 0.85
#define HEALTHY_GOODPUT_PERCENT 85
#define UNEVEN_SPREAD 0.10
/* Less than this share of the wall time is not worth a word. */
#define NOTABLE_SHARE 0.05
#define HOSTS_WIDTH 20
/* The hosts give way to this much of the command; those of a serial job sooner. */
#define PARALLEL_COMMAND_WIDTH 16
#define SERIAL_COMMAND_WIDTH 40

static void add_ending(struct jm_buffer *out, struct json_object *job)
{
    struct jm_figure wall = jm_duration(jm_json_number(job, "wall_seconds"));
    if (jm_json_number(job, "attempts") == 0) {
        jm_buffer_add(out, " has no run on record");
        return;
    }
    if (jm_says(job, "state", "completed"))
        jm_buffer_printf(out, " completed in %s", wall.text);
    else if (jm_json_get(job, "pending"))
        jm_buffer_add(out, " waits for its pods");
    else if (jm_says(job, "state", "running"))
        jm_buffer_printf(out, " has been running for %s", wall.text);
    else if (jm_says(job, "state", "failed") && !jm_json_get(job, "exit_code"))
        jm_buffer_printf(out, " failed after %s", wall.text);
    else if (jm_says(job, "state", "failed"))
        jm_buffer_printf(out, " failed with exit code %s after %s",
                         jm_amount(jm_json_number(job, "exit_code")).text, wall.text);
    else if (jm_json_get(job, "signal") && jm_json_get(job, "exit_code"))
        jm_buffer_printf(out, " hung, and was ended after %s", wall.text);
    else if (jm_json_get(job, "signal"))
        jm_buffer_printf(out, " was killed by %s after %s",
                         jm_signal_name(jm_json_number(job, "signal")).text, wall.text);
    else if (jm_says(job, "state", "killed") && jm_says(job, "end_reason", "cancelled"))
        jm_buffer_printf(out, " was cancelled after %s", wall.text);
    else if (jm_says(job, "state", "killed"))
        jm_buffer_printf(out, " was killed or lost after %s", wall.text);
    else if (jm_json_get(job, "wall_seconds"))
        jm_buffer_printf(out, " ran for %s", wall.text);
    else
        jm_buffer_add(out, " has no run on record");
}

/* The hosts are those that were measured, so they say nothing of ranks that were not. */
static void add_place(struct jm_buffer *out, struct json_object *job, struct json_object *goodput,
                      bool with_hosts)
{
    double size = jm_json_number(job, "size");
    struct json_object *hosts = jm_json_get(job, "hosts");
    with_hosts = with_hosts && hosts && !(jm_json_number(job, "measured_ranks") < fmax(size, 1));
    if (!(size > 1) && !with_hosts && !goodput)
        return;
    jm_buffer_add(out, " (");
    if (goodput) {
        jm_add_step_count(out, goodput);
        jm_buffer_add(out, size > 1 ? ", " : with_hosts ? " " : "");
    }
    if (size > 1)
        jm_buffer_printf(out, "%s ranks%s", jm_amount(size).text, with_hosts ? " " : "");
    if (with_hosts) {
        jm_buffer_add(out, "on ");
        jm_add_hosts(out, hosts, HOSTS_WIDTH);
    }
    jm_buffer_add_char(out, ')');
}

static void add_outcome(struct jm_buffer *out, struct json_object *job, struct json_object *goodput)
{
    static const char prefix[] = "jobmeter: ";
    struct jm_buffer line = {0}, rest = {0};
    const char *name = jm_json_text_or(job, "command", jm_json_text_or(job, "id", "the job"));
    size_t used = 0,
           wanted = jm_json_number(job, "size") > 1 ? PARALLEL_COMMAND_WIDTH : SERIAL_COMMAND_WIDTH;
    for (int with_hosts = 1; with_hosts >= 0; with_hosts--) {
        jm_buffer_truncate(&rest, 0);
        add_ending(&rest, job);
        add_place(&rest, job, goodput, with_hosts);
        used = strlen(prefix) + jm_width(jm_buffer_text(&rest));
        if (used + wanted <= JM_COLUMNS || used + jm_width(name) <= JM_COLUMNS)
            break;
    }

    jm_add_short_command(&line, name, used + 4 < JM_COLUMNS ? JM_COLUMNS - used : 4);
    jm_buffer_add(&line, jm_buffer_text(&rest));
    jm_add_wrapped(out, prefix, 0, &line, 1);
    jm_drop_scratch(out, &rest);
}

static double spread_seconds(struct json_object *spread)
{
    return jm_json_number(jm_json_get(spread, "most"), "compute_seconds") -
           jm_json_number(jm_json_get(spread, "least"), "compute_seconds");
}

double jm_rank_spread(struct json_object *report)
{
    struct json_object *spread = jm_json_get(report, "spread");
    double most = jm_json_number(jm_json_get(spread, "most"), "compute_seconds");
    return most == 0 ? 0 : spread_seconds(spread) / most;
}

static bool ranks_were_uneven(struct json_object *report)
{
    struct json_object *spread = jm_json_get(report, "spread");
    /* Ranks that spin in MPI unseen pass for ranks that compute. */
    return !jm_gap_about(report, JM_GAP_MPI_CALLS) && jm_rank_spread(report) >= UNEVEN_SPREAD &&
           spread_seconds(spread) >= NOTABLE_SHARE * jm_json_number(spread, "wall_seconds");
}

/* Starts a sentence, after any that came before. */
static struct jm_buffer *next(struct jm_buffer *verdict)
{
    if (verdict->size > 0)
        jm_buffer_add_char(verdict, ' ');
    return verdict;
}

static const char *unseen_work(struct json_object *report)
{
    static const char *const gaps[] = {JM_GAPS_OUT_OF_SIGHT};
    for (size_t i = 0; i < JM_COUNT(gaps); i++)
        if (jm_gap_about(report, gaps[i]))
            return gaps[i];
    return NULL;
}

static void add_coverage(struct jm_buffer *verdict, struct json_object *report)
{
    struct json_object *ranks = jm_gap_with(report, "measured_ranks");
    struct json_object *nodes = jm_gap_with(report, "measured_nodes");
    if (ranks)
        jm_buffer_printf(verdict, "Incomplete: measured %.0f of %.0f ranks.",
                         jm_json_number(ranks, "measured_ranks"), jm_json_number(ranks, "size"));
    else if (unseen_work(report))
        jm_buffer_printf(verdict, "Incomplete: did not measure %s.", unseen_work(report));
    else if (nodes)
        jm_buffer_printf(verdict, "Incomplete: measured %.0f of %.0f nodes.",
                         jm_json_number(nodes, "measured_nodes"), jm_json_number(nodes, "nodes"));
    else if (jm_gap_with(report, "file"))
        jm_buffer_add(verdict, "Part of the record is damaged.");
}

static void add_failure(struct jm_buffer *verdict, struct json_object *report)
{
    struct json_object *job = jm_json_get(report, "job"),
                       *first = jm_json_get(job, "first_failure");
    struct json_object *attempts = jm_json_get(report, "attempts");
    struct json_object *latest = jm_json_at(attempts, jm_json_length(attempts) - 1);
    if (jm_says(job, "end_reason", "lost")) {
        jm_buffer_add(next(verdict), "jobmeter was killed, and did not see the end.");
    } else if (first && !jm_says(job, "end_reason", "silent") && jm_json_number(job, "size") > 1) {
        jm_buffer_printf(next(verdict), "Rank %.0f on ", jm_json_number(first, "rank"));
        jm_add_cut(verdict, jm_json_text_or(first, "host", "?"), HOSTS_WIDTH, JM_CUT_END);
        jm_buffer_add(verdict, " failed first.");
    }
    if (jm_json_get(latest, "missing_hosts")) {
        jm_buffer_add(next(verdict),
                      jm_says(job, "end_reason", "lost") ? "" : "The end is missing: ");
        jm_add_hosts(verdict, jm_json_get(latest, "missing_hosts"), HOSTS_WIDTH);
        jm_buffer_add(verdict, " went silent.");
    }
    if (jm_json_number(jm_json_get(report, "resources"), "oom_kills") > 0)
        jm_buffer_add(next(verdict), "Memory ran out.");
}

/* What keeps a job that mostly computed from a clean bill of health, or NULL. */
static const char *reservation(struct json_object *report, double wall)
{
    struct json_object *resources = jm_json_get(report, "resources");
    struct json_object *allotted = jm_json_get(report, "allotted");
    if (jm_gpu_reservation(report))
        return jm_gpu_reservation(report);
    if (jm_json_number(resources, "throttled_seconds") >= NOTABLE_SHARE * wall)
        return "it ran into its CPU limit";
    if (jm_cores_used(report) < 0.7 * jm_json_number(allotted, "cpus"))
        return "allotted cores went unused";
    if (jm_json_number(resources, "peak_rss_bytes") >
        0.95 * jm_json_number(allotted, "memory_bytes"))
        return "memory was nearly full";
    if (jm_gap_about(report, JM_GAP_MPI_CALLS))
        return "time in MPI was not seen";
    return NULL;
}

/* Whether it went well so far, and no rule found anything. */
static bool is_cleared(struct json_object *report)
{
    struct json_object *job = jm_json_get(report, "job");
    return (jm_says(job, "state", "completed") || jm_says(job, "state", "running")) &&
           !jm_json_get(job, "missing_hosts") &&
           jm_json_length(jm_json_get(report, "findings")) == 0;
}

static const char *all_clear(struct json_object *report, bool healthy)
{
    if (jm_says(jm_json_get(report, "job"), "state", "running"))
        return healthy ? "Nothing to fix so far" : "No fault found so far";
    return healthy ? "Nothing to fix" : "No fault found";
}

static bool is_healthy(struct json_object *report, double wall)
{
    double compute = jm_use_seconds(report, JM_USE_COMPUTE),
           mpi = jm_use_seconds(report, JM_USE_MPI);
    return compute + fmin(mpi, compute) >= HEALTHY_COMPUTE_SHARE * wall &&
           !ranks_were_uneven(report) && !reservation(report, wall) &&
           (!jm_json_get(jm_json_get(report, "allotted"), "gpus") ||
            jm_json_get(jm_json_get(report, "resources"), "gpu_used_seconds"));
}

static enum jm_use largest_use(struct json_object *report, enum jm_use except)
{
    enum jm_use largest = except == JM_USE_COMPUTE ? JM_USE_MPI : JM_USE_COMPUTE;
    for (enum jm_use use = 0; use < JM_USE_COUNT; use++)
        if (use != except && jm_use_seconds(report, use) > jm_use_seconds(report, largest))
            largest = use;
    return largest;
}

static double gpu_use(struct json_object *report)
{
    struct json_object *resources = jm_json_get(report, "resources");
    double used = jm_json_number(resources, "gpu_used_seconds");
    return used / (used + jm_json_number(resources, "gpu_idle_seconds"));
}

/* `detail` runs from 0, for one share alone, to 2, for two shares and a remark. */
static void add_shares(struct jm_buffer *verdict, struct json_object *report, double wall,
                       int detail)
{
    enum jm_use first = largest_use(report, JM_USE_COUNT), second = largest_use(report, first);
    jm_buffer_printf(verdict, "%s of the time was %s",
                     jm_percent(jm_use_seconds(report, first) / wall).text,
                     jm_use_names(report, first).phrase);
    const char *remark = first == JM_USE_COMPUTE ? reservation(report, wall) : NULL;
    bool uneven = ranks_were_uneven(report);
    double share = jm_use_seconds(report, second) / wall;
    bool two = detail >= (uneven || remark ? 2 : 1) && share >= 2 * NOTABLE_SHARE;
    if (two)
        jm_buffer_printf(verdict, " and %s %s", jm_percent(share).text,
                         jm_use_names(report, second).phrase);
    if (detail >= 1 && first == JM_USE_IDLE && gpu_use(report) >= 0.5)
        jm_buffer_printf(verdict, ", while its GPUs were %s used",
                         jm_percent(gpu_use(report)).text);
    else if (detail >= 1 && uneven)
        jm_buffer_printf(verdict, "%s the ranks were uneven", two ? ";" : ", and");
    else if (detail >= 1 && remark)
        jm_buffer_printf(verdict, ", but %s", remark);
    else if (detail >= 2 && !jm_gap_about(report, JM_GAP_MPI_CALLS) &&
             jm_rank_spread(report) < UNEVEN_SPREAD &&
             jm_use_seconds(report, JM_USE_COMPUTE) >= NOTABLE_SHARE * wall)
        jm_buffer_printf(verdict, "%s the ranks were even", two ? ";" : ", and");
    jm_buffer_add_char(verdict, '.');
}

static const char *why_unjudged(double wall)
{
    if (isnan(wall))
        return "It holds only pushed metrics.";
    return wall < SHORTEST_JUDGED_SECONDS ? "Too short to judge." : "Its processes were not seen.";
}

static void add_description(struct jm_buffer *verdict, struct json_object *report)
{
    double wall = jm_json_number(jm_json_get(report, "resources"), "wall_seconds");
    bool remarkable = verdict->size > 0;
    if (!(wall >= SHORTEST_JUDGED_SECONDS) ||
        largest_use(report, JM_USE_COUNT) == JM_USE_UNMEASURED) {
        if (!remarkable)
            jm_buffer_add(verdict, why_unjudged(wall));
        return;
    }
    size_t said = verdict->size;
    bool has_remark = ranks_were_uneven(report) || reservation(report, wall) ||
                      jm_gap_about(report, JM_GAP_NETWORK_IO);
    for (int detail = 2; detail >= 0; detail--) {
        if (!remarkable && is_cleared(report) && (is_healthy(report, wall) || !has_remark))
            jm_buffer_printf(verdict, "%s:", all_clear(report, is_healthy(report, wall)));
        add_shares(next(verdict), report, wall, detail);
        if (jm_width(jm_buffer_text(verdict)) <= JM_COLUMNS)
            return;
        jm_buffer_truncate(verdict, said);
    }
}

static void add_training(struct jm_buffer *verdict, struct json_object *report,
                         struct json_object *goodput)
{
    bool remarkable = verdict->size > 0;
    jm_add_goodput_share(next(verdict), goodput);
    if (jm_add_savings(verdict, report))
        return;
    size_t said = verdict->size;
    jm_add_largest_loss(verdict, goodput, false);
    if (remarkable || !is_cleared(report) || jm_gpu_reservation(report) ||
        !(jm_json_number(goodput, "goodput_percent") >= HEALTHY_GOODPUT_PERCENT) ||
        jm_json_number(goodput, "disruptions") > 0)
        return;
    jm_buffer_truncate(verdict, said);
    jm_buffer_printf(verdict, " %s.", all_clear(report, true));
}

void jm_text_headline(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *goodput = jm_training_of(report);
    add_outcome(out, jm_json_get(report, "job"), goodput);
    struct jm_buffer verdict = {0};
    add_coverage(&verdict, report);
    size_t covered = verdict.size;
    add_failure(&verdict, report);
    struct json_object *decisive = jm_decisive_finding(report);
    /* The first line has told of a plain failure. */
    if (decisive && verdict.size == covered && !jm_says(decisive, "cause", "rank_failed"))
        jm_buffer_printf(next(&verdict), "%s.", jm_json_text_or(decisive, "title", "See below"));
    if (goodput)
        add_training(&verdict, report, goodput);
    else if (jm_is_seen_from_outside(report))
        jm_add_watched_verdict(next(&verdict), jm_json_get(report, "goodput"));
    else if (!jm_add_savings(&verdict, report))
        add_description(&verdict, report);
    jm_add_wrapped(out, "", 0, &verdict, 2);
}
