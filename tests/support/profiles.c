#include "support/profiles.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "support/testing.h"

double random_double(uint64_t *seed)
{
    uint64_t bits = random_next(seed);
    double any;
    memcpy(&any, &bits, sizeof any);
    switch (random_below(seed, 6)) {
    case 0:
        return (double)(bits >> random_below(seed, 64));
    case 1:
        return (double)(bits % 2000000) / 1000 - 1000;
    case 2:
        return 1.8e9 + (double)(bits >> 40) / 1e9;
    case 3:
        return ldexp((double)(bits >> 11), -(int)random_below(seed, 80));
    case 4:
        return bits % 2 ? 0 : INFINITY;
    default:
        return isnan(any) ? -0.0 : any;
    }
}

static double perhaps(uint64_t *seed)
{
    return random_below(seed, 5) ? random_double(seed) : NAN;
}

static int32_t below(uint64_t *seed, uint64_t limit)
{
    return (int32_t)random_below(seed, limit);
}

/* Valid until the next call. */
static const char *random_text(uint64_t *seed)
{
    static const char awkward[] = "@%\t\n\r =\\\",:";
    static char text[40];
    size_t length = random_below(seed, sizeof text);
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)('a' + below(seed, 26));
        if (below(seed, 8) == 0)
            text[i] = awkward[below(seed, sizeof awkward - 1)];
        else if (below(seed, 16) == 0)
            text[i] = (char)(1 + below(seed, 255));
    }
    text[length] = '\0';
    return text;
}

static struct jm_place random_place(uint64_t *seed)
{
    return (struct jm_place){10 * below(seed, 9), below(seed, 3), below(seed, 3) * 1000};
}

static struct jm_usage random_usage(uint64_t *seed)
{
    struct jm_usage usage;
#define X(field, series, help) usage.field = perhaps(seed);
    JM_USAGE_FIELDS(X)
#undef X
    return usage;
}

static struct jm_activity random_activity(uint64_t *seed)
{
    return (struct jm_activity){perhaps(seed), perhaps(seed), perhaps(seed), perhaps(seed)};
}

static void add_random_series(uint64_t *seed, struct jm_series_set *set)
{
    char key[64];
    jm_copy_text(key, sizeof key, random_text(seed));
    struct jm_series *series = jm_series_get(set, below(seed, 3), key, random_text(seed));
    if (series->kind == JM_COUNTER) {
        series->total = perhaps(seed);
    } else if (series->kind == JM_GAUGE) {
        series->gauge = (struct jm_gauge){perhaps(seed), perhaps(seed), perhaps(seed),
                                          perhaps(seed), perhaps(seed), below(seed, 4)};
    } else {
        series->histogram.sum = perhaps(seed);
        for (int i = below(seed, 5); i > 0; i--)
            jm_histogram_add(&series->histogram, random_double(seed), below(seed, 1000));
    }
}

static void add_random_run(uint64_t *seed, struct jm_profile *profile)
{
    struct jm_process_id id = {random_next(seed), random_next(seed), (int32_t)random_next(seed),
                               below(seed, 2)};
    struct jm_run *run = jm_profile_run(profile, id);
    run->place = random_place(seed);
    run->nested = below(seed, 2);
    run->start_time = perhaps(seed);
    run->end_time = perhaps(seed);
    run->end = below(seed, 4);
    run->status = below(seed, 256);
    run->reaped = random_usage(seed);
    run->reaped_peak_rss_bytes = perhaps(seed);
    run->usage = random_usage(seed);
}

static void add_random_rank(uint64_t *seed, struct jm_profile *profile)
{
    struct jm_rank *rank = jm_profile_rank(profile, random_place(seed));
    rank->pid = below(seed, 1 << 22);
    rank->start_time = perhaps(seed);
    rank->end_time = perhaps(seed);
    rank->usage = random_usage(seed);
    rank->peak_rss_bytes = perhaps(seed);
    rank->activity = random_activity(seed);
    rank->alone = random_activity(seed);

    struct jm_rank_mpi *mpi = jm_tally_rank(&profile->tally, random_place(seed));
    mpi->time = (struct jm_call_time){perhaps(seed), perhaps(seed), perhaps(seed), perhaps(seed)};
    jm_copy_text(mpi->last_call, sizeof mpi->last_call, random_text(seed));
    for (int i = below(seed, 4); i > 0; i--) {
        struct jm_call call = {"", below(seed, 1000), perhaps(seed), perhaps(seed)};
        snprintf(call.name, sizeof call.name, "MPI_%s", random_text(seed));
        jm_rank_mpi_add_call(mpi, &call);
    }
}

static void set_random_facts(uint64_t *seed, struct jm_profile *out)
{
    struct jm_identity *id = &out->identity;
    char **texts[] = {&id->job_id,         &id->attempt,   &id->node,         &id->scheduler,
                      &id->step,           &id->partition, &id->scheduler_id, &id->cluster,
                      &out->user,          &out->command,  &out->run_dir,     &out->mpi_library,
                      &out->inside_command};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        jm_set_text(texts[i], below(seed, 6) ? random_text(seed) : NULL);
    id->id_source = below(seed, 4);
    snprintf(id->launch, sizeof id->launch, "%016" PRIx64, random_next(seed));
    id->node_count = below(seed, 3);
    id->allotted_cpus = below(seed, 3) / 2.0;
    id->allotted_memory_bytes = below(seed, 3) * 1e9;
    id->allotted_gpus = below(seed, 3);
    out->pushes_only = below(seed, 2);
    out->expected_size = below(seed, 3);
    out->start_time = perhaps(seed);
    out->beat_time = perhaps(seed);
    out->clock_step_seconds = perhaps(seed);
    out->usable_cpus = perhaps(seed);
    out->node_memory_bytes = perhaps(seed);
    out->usage = random_usage(seed);
    out->peak_rss_bytes = perhaps(seed);
    out->io_method = below(seed, 3);
}

void random_profile(uint64_t *seed, struct jm_profile *out)
{
    jm_profile_init(out);
    set_random_facts(seed, out);
    for (int i = 1 + below(seed, 2); i > 0; i--) {
        char name[64];
        jm_copy_text(name, sizeof name, random_text(seed));
        jm_profile_set_param(out, name, random_text(seed));
        jm_profile_add_gap(out, name, random_text(seed), below(seed, 2) ? name : NULL);
        add_random_run(seed, out);
        add_random_rank(seed, out);
    }
    for (int i = 4 + below(seed, 8); i > 0; i--) {
        add_random_series(seed, &out->tally.series);
        add_random_series(seed, &out->node);
    }
}

static void text(struct jm_buffer *out, const char *value)
{
    jm_buffer_add(out, value ? " " : " (null)");
    if (value)
        jm_add_shell_word(out, value);
}

static void numbers(struct jm_buffer *out, const void *doubles, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(double)) {
        double value;
        memcpy(&value, (const char *)doubles + at, sizeof value);
        jm_buffer_printf(out, " %a", isnan(value) ? NAN : value);
    }
}

/* A double, or a struct that holds only doubles. */
#define NUMBERS(value) numbers(out, &(value), sizeof(value))
#define LIST(...) numbers(out, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}))

static void describe_series(const struct jm_series *series, struct jm_buffer *out)
{
    LIST(series->kind);
    text(out, series->key);
    text(out, series->help);
    if (series->kind == JM_COUNTER) {
        NUMBERS(series->total);
    } else if (series->kind == JM_GAUGE) {
        NUMBERS(series->gauge);
    } else {
        NUMBERS(series->histogram.sum);
        for (size_t i = 0; i < series->histogram.bucket_count; i++)
            NUMBERS(series->histogram.buckets[i]);
    }
}

static void describe_facts(const struct jm_profile *profile, struct jm_buffer *out)
{
    const struct jm_identity *id = &profile->identity;
    const char *job[] = {id->job_id, id->attempt,   id->scheduler, id->scheduler_id,
                         id->step,   id->partition, id->cluster,   profile->user};
    jm_buffer_printf(out, "job %d", id->id_source);
    for (size_t i = 0; i < sizeof job / sizeof *job; i++)
        text(out, job[i]);
    jm_buffer_printf(out, "\npart %s", id->launch);
    text(out, id->node);
    LIST(id->node_count, profile->pushes_only, profile->start_time, profile->beat_time,
         profile->clock_step_seconds, id->allotted_cpus, id->allotted_memory_bytes,
         id->allotted_gpus, profile->usable_cpus, profile->node_memory_bytes);
    jm_buffer_printf(out, "\ncommand %d", profile->expected_size);
    text(out, profile->command);
    text(out, profile->run_dir);
    text(out, profile->mpi_library);
    text(out, profile->inside_command);
    jm_buffer_printf(out, "\nusage %d", profile->io_method);
    NUMBERS(profile->usage);
    NUMBERS(profile->peak_rss_bytes);
}

static void describe_processes(const struct jm_profile *profile, struct jm_buffer *out)
{
    for (size_t i = 0; i < profile->run_count; i++) {
        const struct jm_run *run = &profile->runs[i];
        jm_buffer_printf(out, "\nrun %" PRIu64 " %" PRIu64, run->supervisor.space,
                         run->supervisor.start_ticks);
        LIST(run->supervisor.pid, run->supervisor.parent_pid, run->place.launcher, run->place.rank,
             run->place.size, run->nested, run->start_time, run->end_time, run->end, run->status,
             run->reaped_peak_rss_bytes);
        NUMBERS(run->reaped);
        NUMBERS(run->usage);
    }
    for (size_t i = 0; i < profile->rank_count; i++) {
        const struct jm_rank *rank = &profile->ranks[i];
        jm_buffer_add(out, "\nrank");
        LIST(rank->place.launcher, rank->place.rank, rank->place.size, rank->pid, rank->start_time,
             rank->end_time, rank->peak_rss_bytes);
        NUMBERS(rank->usage);
        NUMBERS(rank->activity);
        NUMBERS(rank->alone);
    }
}

static void describe_mpi(const struct jm_rank_mpi *rank, struct jm_buffer *out)
{
    struct jm_place place = rank->place;
    jm_buffer_printf(out, "\nmpi %d %d %d", place.launcher, place.rank, place.size);
    NUMBERS(rank->time);
    text(out, rank->last_call);
    for (size_t i = 0; i < rank->call_count; i++) {
        jm_buffer_printf(out, "\ncall %d %d", place.launcher, place.rank);
        text(out, rank->calls[i].name);
        LIST(rank->calls[i].calls, rank->calls[i].seconds, rank->calls[i].bytes);
    }
}

static void describe_set(const char *name, const struct jm_series_set *set, struct jm_buffer *out)
{
    for (size_t i = 0; i < set->count; i++) {
        jm_buffer_printf(out, "\n%s", name);
        describe_series(set->items[i], out);
    }
}

void describe_profile(const struct jm_profile *profile, struct jm_buffer *out)
{
    jm_buffer_add_char(out, '\n');
    describe_facts(profile, out);
    describe_processes(profile, out);
    for (size_t i = 0; i < profile->tally.rank_count; i++)
        describe_mpi(&profile->tally.ranks[i], out);
    for (size_t i = 0; i < profile->param_count; i++) {
        jm_buffer_add(out, "\nparam");
        text(out, profile->params[i].name);
        text(out, profile->params[i].value);
    }
    for (size_t i = 0; i < profile->gap_count; i++) {
        jm_buffer_add(out, "\ngap");
        text(out, profile->gaps[i].what);
        text(out, profile->gaps[i].why);
        text(out, profile->gaps[i].command);
    }
    describe_set("series", &profile->tally.series, out);
    describe_set("node", &profile->node, out);
    jm_buffer_add_char(out, '\n');
}
