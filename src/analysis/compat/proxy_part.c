#include "analysis/compat/proxy_part.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/compat/proxy_names.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/command.h"

#define MPI_PREFIX "jobmeter_mpi_"

static double total_of(const struct jm_proxy_profile *from, const char *name, double otherwise)
{
    const struct jm_series *series = jm_series_find(&from->series, JM_COUNTER, name);
    return series ? series->total : otherwise;
}

/* The proxy keeps no exit status, but counts the processes that reached their end. */
static bool completed(const struct jm_proxy_profile *from)
{
    return total_of(from, "has_finished", 0) >= total_of(from, "has_started", 0);
}

/* The proxy joined the words with spaces. Splitting them again lets secrets be masked. */
static int set_command(char **field, const char *line)
{
    char *copy = strdup(line), **words = calloc(strlen(line) + 1, sizeof *words);
    struct jm_buffer command = {.failed = !copy || !words};
    size_t count = 0;
    for (char *rest = copy, *word; words && (word = strsep(&rest, " "));)
        if (*word)
            words[count++] = word;
    jm_add_command(&command, words, count);
    int rc = command.failed ? -ENOMEM : jm_set_text(field, command.size ? command.data : NULL);
    jm_buffer_free(&command);
    free(words);
    free(copy);
    return rc;
}

static int set_known(char **field, const char *text)
{
    return jm_set_text(field, text && *text ? text : NULL);
}

int jm_proxy_part_outline(const struct jm_proxy_profile *from, const char *host,
                          struct jm_profile *out)
{
    struct jm_identity *identity = &out->identity;
    snprintf(identity->launch, sizeof identity->launch, "%016" PRIx64,
             jm_hash_text(from->job_id, (uint64_t)llround(from->start_time * 1000)));
    out->imported = true;
    out->expected_size = from->size;
    out->start_time = from->start_time;
    out->beat_time = isnan(from->end_time) ? from->last_time : from->end_time;
    if (completed(from)) {
        struct jm_run *run = jm_profile_run(out, (struct jm_process_id){0});
        if (!run)
            return -ENOMEM;
        run->start_time = out->start_time;
        run->end_time = out->beat_time;
        run->end = JM_RUN_EXITED;
        run->status = JM_STATUS_UNKNOWN;
    }
    bool ok = set_known(&identity->job_id, from->job_id) == 0 &&
              set_known(&identity->attempt, identity->launch) == 0 &&
              set_known(&identity->node, host) == 0 &&
              set_known(&identity->partition, from->partition) == 0 &&
              set_known(&identity->cluster, from->cluster) == 0 &&
              set_known(&out->run_dir, from->run_dir) == 0;
    return ok ? set_command(&out->command, from->command) : -ENOMEM;
}

static int add_to_mean_rank(struct jm_tally *tally, const char *key, double mean)
{
    struct jm_call call = {.bytes = NAN};
    const char *function = strchr(key, '"') + 1;
    snprintf(call.name, sizeof call.name, "%.*s", (int)strcspn(function, "\""), function);
    if (jm_starts_with(key, MPI_PREFIX "calls"))
        call.calls = mean;
    else if (jm_starts_with(key, MPI_PREFIX "seconds"))
        call.seconds = mean;
    else
        call.bytes = mean;
    struct jm_rank_mpi *rank = jm_tally_rank(tally, (struct jm_place){0});
    if (!rank)
        return -ENOMEM;
    rank->time = (struct jm_call_time){NAN, NAN, NAN, NAN};
    return jm_rank_mpi_add_call(rank, &call);
}

/* Whether the native series that were added so far give this one back. */
static bool follows(const struct jm_series *series, const struct jm_tally *tally)
{
    double value = jm_proxy_value(&(struct jm_proxy_view){.series = &tally->series}, series->key);
    return fabs(value - series->total) <= 1e-9 * fabs(series->total);
}

/* The figures of each MPI function take native names. The rest keep theirs, since the proxy's
 * figures of a node are not what jobmeter's are. */
static int add_series(const struct jm_proxy_profile *from, bool functions, struct jm_tally *tally)
{
    for (size_t i = 0; i < from->series.count; i++) {
        const struct jm_series *series = from->series.items[i];
        struct jm_proxy_formula formula;
        bool is_named = series->kind == JM_COUNTER && jm_proxy_formula_of(series->key, &formula);
        bool is_mpi = is_named && jm_starts_with(formula.sources[0], MPI_PREFIX);
        bool is_syscall = is_named && jm_starts_with(series->key, "strace___");
        bool is_function = is_mpi && strchr(formula.sources[0], '{');
        if (is_function != functions || (is_mpi && !is_function && follows(series, tally)))
            continue;
        const char *key = is_function || is_syscall ? formula.sources[0] : series->key;
        struct jm_series *copy = jm_series_get(&tally->series, series->kind, key, series->help);
        if (!copy || jm_series_merge(copy, series) < 0 ||
            (is_function && add_to_mean_rank(tally, key, series->total / fmax(from->size, 1)) < 0))
            return -ENOMEM;
    }
    return 0;
}

int jm_proxy_part_totals(const struct jm_proxy_profile *from, struct jm_profile *out)
{
    const struct {
        bool applies;
        const char *what, *why;
    } gaps[] = {
        {true, "CPU, memory and exit status", "the job was imported from the Metric Proxy"},
        {isnan(from->end_time), "the time of its end", "its last count stands for it"},
        {!completed(from), "how it ended", "fewer processes finished than started"},
    };
    for (size_t i = 0; i < JM_COUNT(gaps); i++)
        if (gaps[i].applies && jm_profile_add_gap(out, gaps[i].what, gaps[i].why, NULL) < 0)
            return -ENOMEM;
    out->usage.read_bytes = total_of(from, "total___strace___size___read", NAN);
    out->usage.written_bytes = total_of(from, "total___strace___size___write", NAN);
    int rc = add_series(from, true, &out->tally);
    return rc < 0 ? rc : add_series(from, false, &out->tally);
}
