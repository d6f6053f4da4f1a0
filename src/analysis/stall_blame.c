/* Tells the ranks that never arrived from those that wait for them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/rank_list.h"
#include "analysis/stall.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/units.h"

#define MAX_CULPRITS 8
#define MAX_DESCRIBED_KINDS 5
#define MAX_LISTED_RANKS 256

struct suspect {
    const struct jm_stance *stance;
    const char *host;
    bool is_culprit, is_described;
};

struct lineup {
    const struct jm_stall *stall;
    enum jm_stall_question question;
    struct suspect *ranks; /* By rank. */
    size_t count, culprits;
};

static const struct {
    const char *key, *words;
} doings[] = {
    [JM_DOING_SLEEP] = {"sleeping", "asleep"},
    [JM_DOING_LOCK] = {"waiting", "waiting on a lock or a collective"},
    [JM_DOING_COMPUTE] = {"running", "busy on a CPU"},
    [JM_DOING_MPI] = {"in_mpi", "waiting"},
    [JM_DOING_STORAGE] = {"blocked", "waiting for storage"},
    [JM_DOING_STOPPED] = {"stopped", "stopped"},
    [JM_DOING_EXITED] = {"exited", "gone"},
};

static int by_rank(const void *left, const void *right)
{
    int32_t a = ((const struct suspect *)left)->stance->place.rank;
    int32_t b = ((const struct suspect *)right)->stance->place.rank;
    return (a > b) - (a < b);
}

static bool line_up(struct lineup *lineup)
{
    const struct jm_stall *stall = lineup->stall;
    if (!stall->seen || !(lineup->ranks = calloc(stall->seen, sizeof *lineup->ranks)))
        return false;
    for (const struct jm_stall_part *part = stall->parts; part < stall->parts + stall->part_count;
         part++)
        for (size_t i = 0; i < part->pulse->stance_count; i++)
            if (part->pulse->stances[i].place.launcher == stall->launcher)
                lineup->ranks[lineup->count++] =
                    (struct suspect){&part->pulse->stances[i], .host = part->host};
    qsort(lineup->ranks, lineup->count, sizeof *lineup->ranks, by_rank);
    return lineup->count > 0;
}

/* Accuses those whose `doing` is, or is not, this; but nobody if they are more than `most`. */
static bool accuse(struct lineup *lineup, enum jm_doing doing, bool equal, size_t most)
{
    size_t alike = lineup->stall->doing[doing], count = equal ? alike : lineup->count - alike;
    if (count == 0 || count > most)
        return false;
    for (size_t i = 0; i < lineup->count; i++)
        lineup->ranks[i].is_culprit = (lineup->ranks[i].stance->doing == doing) == equal;
    lineup->culprits = count;
    return true;
}

static bool is_collective(const char *function)
{
    static const char *const starts[] = {"MPI_All",    "MPI_Barrier", "MPI_Bcast", "MPI_Reduce",
                                         "MPI_Gather", "MPI_Scatter", "MPI_Scan",  "MPI_Exscan"};
    for (size_t i = 0; i < JM_COUNT(starts); i++)
        if (jm_starts_with(function, starts[i]))
            return true;
    return false;
}

/* All are inside MPI: those that are not in the collective in which most wait never came to it. */
static void accuse_strays(struct lineup *lineup)
{
    const char *usual = "";
    size_t lead = 0, strays = 0, finalizing = 0;
    for (size_t i = 0; i < lineup->count; i++) {
        const char *call = lineup->ranks[i].stance->last_call;
        bool is_final = strcmp(call, "MPI_Finalize") == 0;
        finalizing += is_final;
        if (!is_collective(call))
            continue;
        usual = lead == 0 ? call : usual;
        lead = strcmp(call, usual) == 0 ? lead + 1 : lead - 1;
    }
    if (!usual[0] && 2 * finalizing > lineup->count)
        usual = "MPI_Finalize";
    for (size_t i = 0; i < lineup->count; i++)
        strays += strcmp(lineup->ranks[i].stance->last_call, usual) != 0;
    /* In a tie either side may be wrong, unless one has left for good. */
    if (2 * strays > lineup->count || (2 * strays == lineup->count && finalizing != strays))
        return;
    for (size_t i = 0; i < lineup->count; i++)
        lineup->ranks[i].is_culprit = strcmp(lineup->ranks[i].stance->last_call, usual) != 0;
    lineup->culprits = strays;
}

static void find_culprits(struct lineup *lineup)
{
    const struct jm_stall *stall = lineup->stall;
    const size_t *doing = stall->doing;
    size_t count = lineup->count, half = count / 2;
    if (count == 1 && stall->size <= 1) {
        lineup->ranks[0].is_culprit = true;
        lineup->culprits = 1;
        return;
    }
    if (accuse(lineup, JM_DOING_STOPPED, true, stall->is_whole ? count - 1 : count) ||
        !stall->is_whole || accuse(lineup, JM_DOING_STORAGE, true, half) ||
        accuse(lineup, JM_DOING_EXITED, true, half))
        return;
    if (doing[JM_DOING_MPI] == count) {
        accuse_strays(lineup);
        return;
    }
    if (doing[JM_DOING_MPI]) {
        accuse(lineup, JM_DOING_MPI, false, half);
        return;
    }
    /* A rank that waits for its GPU's collective spins, and one that waits in Gloo sleeps. */
    accuse(lineup, stall->gpu_is_busy ? JM_DOING_COMPUTE : JM_DOING_LOCK, false, half);
}

static void add_doing(struct jm_buffer *out, const struct jm_stance *stance)
{
    jm_buffer_add(out, doings[stance->doing].words);
    if (stance->last_call[0])
        jm_buffer_printf(out, stance->doing == JM_DOING_MPI ? " in %s" : " (last MPI call: %s)",
                         stance->last_call);
}

static bool are_alike(const struct jm_stance *a, const struct jm_stance *b)
{
    return a->doing == b->doing && strcmp(a->last_call, b->last_call) == 0;
}

static const char *verb(const struct lineup *lineup, size_t count)
{
    if (lineup->question == JM_STALL_TELL)
        return count == 1 ? "is" : "are";
    return count == 1 ? "was" : "were";
}

static void describe_others(struct lineup *lineup, struct jm_buffer *out)
{
    for (size_t i = 0; i < lineup->count; i++)
        lineup->ranks[i].is_described = lineup->ranks[i].is_culprit;
    for (size_t i = 0, kinds = 0; i < lineup->count && kinds < MAX_DESCRIBED_KINDS; i++) {
        if (lineup->ranks[i].is_described)
            continue;
        kinds++;
        struct jm_rank_list list = {0};
        for (struct suspect *rank = &lineup->ranks[i]; rank < lineup->ranks + lineup->count; rank++)
            if (!rank->is_described && are_alike(rank->stance, lineup->ranks[i].stance)) {
                rank->is_described = true;
                jm_rank_list_add(&list, rank->stance->place.rank);
            }
        jm_buffer_add_char(out, ' ');
        jm_rank_list_write(&list, true, out);
        jm_buffer_printf(out, " %s ", verb(lineup, list.count));
        add_doing(out, lineup->ranks[i].stance);
        jm_buffer_add_char(out, '.');
    }
}

static void put_rank(struct json_object *list, const struct suspect *rank)
{
    struct json_object *value = jm_json_put_object(list, NULL);
    const struct jm_stance *stance = rank->stance;
    jm_json_put_number(value, "rank", stance->place.rank);
    jm_json_put_text(value, "host", rank->host);
    jm_json_put_text(value, "state", doings[stance->doing].key);
    jm_json_put_text(value, "last_mpi_call", stance->last_call[0] ? stance->last_call : NULL);
    jm_json_put_number(value, "pid", stance->pid > 0 ? (double)stance->pid : NAN);
}

static struct json_object *list_ranks(const struct lineup *lineup)
{
    struct json_object *details = json_object_new_object();
    struct json_object *list = jm_json_put_array(details, "rank_states");
    for (size_t i = 0; i < lineup->count; i++)
        if (i < MAX_LISTED_RANKS ||
            (lineup->ranks[i].is_culprit && jm_json_length(list) < 2 * (size_t)MAX_LISTED_RANKS))
            put_rank(list, &lineup->ranks[i]);
    return details;
}

static bool was_ended(const struct jm_stall *stall)
{
    for (size_t i = 0; i < stall->part_count; i++)
        if (stall->parts[i].pulse->ended_job)
            return true;
    return false;
}

static struct jm_finding *add_hang(const struct lineup *lineup, enum jm_scope scope, size_t shares,
                                   struct jm_findings *out)
{
    const struct jm_stall *stall = lineup->stall;
    /* It began, and if it is over ended, half a sample outside the samples that saw it. */
    double seconds =
        stall->seconds + (lineup->question == JM_STALL_TELL || was_ended(stall) ? 0.5 : 1);
    struct jm_finding *finding =
        jm_findings_add(out, JM_CAUSE_HANG, scope, seconds / (double)shares);
    finding->grave = true;
    finding->start_time = stall->start_time;
    finding->end_time = stall->end_time;
    finding->details = list_ranks(lineup);
    jm_finding_add_series(finding, stall->doing[JM_DOING_MPI] ? "jobmeter_mpi_calls_total"
                                                              : "jobmeter_cpu_seconds_total");
    jm_buffer_printf(&finding->evidence, "The job %s no progress for %s",
                     lineup->question == JM_STALL_TELL ? "has made" : "made",
                     jm_duration(seconds).text);
    if (stall->hang_after_seconds > 0)
        jm_buffer_printf(&finding->evidence, ", where --hang-after allows %s",
                         jm_duration(stall->hang_after_seconds).text);
    else if (stall->longest_gap_seconds > 0)
        jm_buffer_printf(&finding->evidence, ", where it had never paused for over %s",
                         jm_duration(stall->longest_gap_seconds).text);
    jm_buffer_add(&finding->evidence, was_ended(stall) ? ", so jobmeter ended it."
                                      : lineup->question == JM_STALL_RECOVERED ? ", then went on."
                                                                               : ".");
    return finding;
}

static void close_hang(struct lineup *lineup, struct jm_finding *finding)
{
    const struct jm_stall *stall = lineup->stall;
    if (stall->gpu_is_busy)
        jm_buffer_add(&finding->evidence, " Its GPUs only looked busy.");
    if (!stall->is_whole && stall->size > stall->seen)
        jm_buffer_printf(&finding->evidence, " Only %zu of its %zu ranks could be seen.",
                         stall->seen, stall->size);
    if (lineup->question != JM_STALL_RECOVERED && !was_ended(stall))
        jm_buffer_add(&finding->advice, " With run --on-hang kill, such a job ends by itself.");
}

static void advise(const struct jm_stance *stance, bool is_alone, bool lasts, struct jm_buffer *out)
{
    if (stance->doing == JM_DOING_STOPPED) {
        jm_buffer_add(out, "Find the signal or debugger that stopped it.");
        if (lasts)
            jm_buffer_printf(out, " kill -CONT %d lets it go on.", stance->pid);
    } else if (stance->doing == JM_DOING_STORAGE) {
        jm_buffer_add(out, "Check the file systems that it uses, and its host's kernel log.");
    } else if (stance->doing == JM_DOING_EXITED) {
        jm_buffer_add(out, "Read its output to see why it ended before the others.");
    } else if (stance->doing == JM_DOING_MPI && !is_alone) {
        jm_buffer_add(out, "Look for a branch on which this rank skips or adds an MPI call.");
    } else {
        jm_buffer_printf(out,
                         "%s, with gdb -p or py-spy dump. If such pauses are normal, give run a "
                         "longer --hang-after.",
                         lasts ? "Take its stack now"
                               : "Read its last output, and take its stack when it next hangs");
    }
}

static void blame_rank(struct lineup *lineup, const struct suspect *rank, struct jm_findings *out)
{
    const struct jm_stance *stance = rank->stance;
    bool is_alone = lineup->count == 1 && lineup->stall->size <= 1;
    struct jm_finding *finding =
        add_hang(lineup, is_alone ? JM_SCOPE_JOB : JM_SCOPE_RANK, lineup->culprits, out);
    struct jm_buffer *evidence = &finding->evidence;
    jm_finding_set_host(finding, rank->host);
    if (stance->pid > 0)
        jm_finding_set_process(finding, stance->pid, stance->name);
    if (is_alone) {
        jm_buffer_add(&finding->title, stance->doing == JM_DOING_STOPPED
                                           ? "A stopped process holds up the job"
                                           : "The job stopped making progress");
        jm_buffer_add(evidence, " Its process");
    } else {
        finding->rank = stance->place.rank;
        jm_buffer_printf(&finding->title, "Rank %d%s%s never arrived", finding->rank,
                         rank->host ? " on " : "", rank->host ? rank->host : "");
        jm_buffer_printf(evidence, " Rank %d%s%s", finding->rank, rank->host ? " on " : "",
                         rank->host ? rank->host : "");
    }
    if (stance->pid > 0)
        jm_buffer_printf(evidence, " (pid %d, %s)", stance->pid, stance->name);
    jm_buffer_printf(evidence, " %s ", verb(lineup, 1));
    add_doing(evidence, stance);
    jm_buffer_add_char(evidence, '.');
    describe_others(lineup, evidence);
    advise(stance, is_alone, lineup->question == JM_STALL_TELL, &finding->advice);
    close_hang(lineup, finding);
}

/* For more culprits than a reader would go through, or none. */
static void blame_together(struct lineup *lineup, struct jm_findings *out)
{
    struct jm_rank_list list = {0};
    const char *host = NULL;
    for (struct suspect *rank = lineup->ranks; rank < lineup->ranks + lineup->count; rank++) {
        if (!rank->is_culprit)
            continue;
        host = !list.count || (host && rank->host && !strcmp(host, rank->host)) ? rank->host : NULL;
        jm_rank_list_add(&list, rank->stance->place.rank);
    }
    enum jm_scope scope = lineup->stall->is_whole ? JM_SCOPE_JOB : JM_SCOPE_UNKNOWN;
    struct jm_finding *finding = add_hang(lineup, host ? JM_SCOPE_HOST : scope, 1, out);
    jm_finding_set_host(finding, host);
    for (size_t i = 0; i < lineup->count; i++)
        lineup->ranks[i].is_culprit = false;
    describe_others(lineup, &finding->evidence);
    bool is_deadlock = lineup->stall->kind == JM_STALL_DEADLOCK;
    if (list.count) {
        jm_rank_list_write(&list, true, &finding->title);
        jm_buffer_printf(&finding->title, "%s%s never arrived", host ? " on " : "",
                         host ? host : "");
    } else {
        jm_buffer_add(&finding->title, is_deadlock ? "Every rank waits inside MPI"
                                                   : "The job stopped making progress");
        jm_buffer_add(&finding->evidence, " No single host or rank stands out.");
    }
    jm_buffer_add(&finding->advice,
                  is_deadlock ? "Look for ranks that each wait for the other, as in two blocking "
                                "receives or collectives in a different order; else suspect the "
                                "network."
                              : "Compare the ranks' stacks, with gdb or py-spy dump. For PyTorch, "
                                "give its flight-recorder dumps to jobmeter diagnose.");
    close_hang(lineup, finding);
}

void jm_stall_blame(const struct jm_stall *stall, enum jm_stall_question question,
                    struct jm_findings *out)
{
    struct lineup lineup = {stall, .question = question};
    if (line_up(&lineup)) {
        find_culprits(&lineup);
        if (lineup.culprits == 0 || lineup.culprits > MAX_CULPRITS)
            blame_together(&lineup, out);
        for (size_t i = 0; i < lineup.count; i++)
            if (lineup.ranks[i].is_culprit)
                blame_rank(&lineup, &lineup.ranks[i], out);
    } else {
        out->failed |= stall->seen > 0;
    }
    free(lineup.ranks);
}
