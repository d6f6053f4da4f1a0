#include "collect/coverage/judge.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/names.h"
#include "base/text.h"
#include "collect/coverage/libraries.h"

#define GAP_CONTAINER_MPI "MPI calls in the container"

#define ONLY_USAGE "only its CPU, memory and I/O are measured"

/* What mpirun starts through srun, to start ranks in turn. */
#define HELPERS "orted prted hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy"

JM_PRINTF(4)
static void add_gap(struct jm_profile *profile, const char *what, const char *command,
                    const char *format, ...)
{
    char why[512];
    va_list args;
    va_start(args, format);
    vsnprintf(why, sizeof why, format, args);
    va_end(args);
    jm_profile_add_gap(profile, what, why, command);
}

static const char *name_at(const struct jm_command_line *line, size_t word)
{
    return word < line->count ? jm_base_name(line->words[word]) : "";
}

static void judge_gate(const struct jm_command_line *line, const struct jm_section *section,
                       const char *advice, struct jm_profile *profile)
{
    const char *name = name_at(line, section->gate_name);
    if (section->gate->kind == JM_STARTER_SUBMITTER)
        add_gap(profile, JM_GAP_ELSEWHERE, NULL,
                "%s only queues the job; put `jobmeter run --` before the program in its script",
                name);
    else if (section->gate->kind == JM_STARTER_REMOTE && advice)
        add_gap(profile, JM_GAP_ELSEWHERE, advice, "only %s itself runs here", name);
    else if (section->gate->kind == JM_STARTER_CONTAINER && section->gate->detached)
        add_gap(profile, JM_GAP_CONTAINER, advice,
                "a daemon runs them, so only the %s command itself is measured", name);
    else if (section->gate->kind == JM_STARTER_CONTAINER)
        add_gap(profile, GAP_CONTAINER_MPI, advice,
                "jobmeter's wrapper is not in %s's container, so " ONLY_USAGE, name);
}

static void judge_launcher(struct jm_judge *judge, const struct jm_command_line *line,
                           char *const *env, const char *advice, struct jm_profile *profile)
{
    const char *name = name_at(line, line->launcher_name);
    bool may_leave = jm_command_line_may_leave(line, env);
    /* Local ranks tell their size themselves, and one too brief to be sampled is not missing. */
    int size = may_leave ? jm_command_line_ranks(line, env) : 0;
    bool first_to_leave = may_leave && !judge->ranks_may_leave;
    judge->ranks_may_leave |= may_leave;
    if (advice && (!profile->inside_command || first_to_leave || size > profile->expected_size))
        jm_set_text(&profile->inside_command, advice);
    if (size > profile->expected_size)
        profile->expected_size = size;
    if (line->programs_hidden)
        add_gap(profile, JM_GAP_RANKS, NULL,
                "%s may start them out of sight; put `jobmeter run --` before each program", name);
    else if (line->image_option)
        add_gap(profile, JM_GAP_CONTAINER, advice,
                "Slurm runs them, so only srun itself is measured");
    else if (may_leave && size == 0)
        add_gap(profile, JM_GAP_RANKS, advice, "%s starts them out of sight, and none is measured",
                name);
}

void jm_judge_reach(struct jm_judge *judge, const struct jm_command_line *line, char *const *env,
                    struct jm_profile *profile)
{
    const struct jm_section *first = &line->sections[0];
    const char *program = name_at(line, first->program);
    bool starts_ranks =
        line->launcher && (first->program < first->end || first->gate || line->programs_hidden);
    if ((!starts_ranks && !first->gate) || jm_list_has(HELPERS, program, strlen(program)) ||
        jm_is_measured_inside(line))
        return;
    char *advice = jm_advise_inside(judge->setup, line);
    if (starts_ranks)
        judge_launcher(judge, line, env, advice, profile);
    for (size_t i = 0; i < line->section_count; i++)
        if (line->sections[i].gate &&
            !(judge->enters_apptainer && jm_section_takes_binds(&line->sections[i])))
            judge_gate(line, &line->sections[i], advice, profile);
    free(advice);
}

void jm_judge_sealed(const char *name, enum jm_program_kind kind, const char *command,
                     struct jm_profile *profile)
{
    const char *remedy = kind == JM_PROGRAM_STATIC   ? "relink it without -static"
                         : kind == JM_PROGRAM_SETUID ? "use a copy without that bit"
                                                     : "rebuild it for this machine";
    /* The kernel keeps a setuid process's I/O counts from its caller. */
    add_gap(profile, JM_GAP_MPI_CALLS, command, "%.200s is %s, so %s; %s", name,
            jm_program_kind_text(kind),
            kind == JM_PROGRAM_SETUID ? "only its CPU and memory are measured" : ONLY_USAGE,
            remedy);
}

void jm_judge_contained(const char *name, char *command, struct jm_profile *profile)
{
    add_gap(profile, GAP_CONTAINER_MPI, command,
            "%.200s cannot reach jobmeter's files, so " ONLY_USAGE
            "; mount them, and start it through jobmeter in the container",
            name);
    free(command);
}

void jm_judge_suspect(struct jm_judge *judge, const char *path, const char *lost_by, char *command,
                      bool mpi_launched, struct jm_place place)
{
    struct jm_suspect suspect = {.command = command, .mpi_launched = mpi_launched, .place = place};
    /* Half of the room is kept for the likelier kind. */
    size_t room = lost_by ? JM_MAX_SUSPECTS : JM_MAX_SUSPECTS / 2;
    if (judge->suspect_count < room && jm_set_text(&suspect.path, path) == 0 &&
        jm_set_text(&suspect.lost_by, lost_by) == 0) {
        judge->suspects[judge->suspect_count++] = suspect;
        return;
    }
    free(suspect.path);
    free(command);
}

static char *advise_again(struct jm_setup setup, const struct jm_command_line *line,
                          char *const *env)
{
    bool inside = line->preload_changer || jm_command_line_may_leave(line, env);
    return inside ? jm_advise_inside(setup, line) : jm_advise_around(setup, line);
}

void jm_judge_programs(struct jm_judge *judge, const struct jm_command_line *line, char *const *env,
                       struct jm_profile *profile)
{
    const char *wrapper = judge->setup.mpi_wrapper;
    if (!wrapper || jm_is_measured_inside(line))
        return;
    bool lost = line->preload_changer && !strstr(line->new_preload, jm_base_name(wrapper));
    bool mpirun = jm_starter_is(line->launcher, "mpirun");
    for (size_t i = 0; i < line->section_count; i++) {
        char path[PATH_MAX];
        const struct jm_section *section = &line->sections[i];
        if (jm_section_locate(line, section, env, path) < 0) {
            if (lost && mpirun && line->changes_folder && section->program < section->end)
                jm_judge_suspect(judge, line->words[section->program], line->preload_changer,
                                 advise_again(judge->setup, line, env), true, (struct jm_place){0});
            continue;
        }
        enum jm_program_kind kind = jm_program_kind(path);
        const char *name = jm_base_name(path);
        /* An engine's own command, as in `docker ps`, is no program to relink. */
        if (jm_program_is_sealed(kind) && !jm_starter_find(name, NULL)) {
            char *command = advise_again(judge->setup, line, env);
            jm_judge_sealed(name, kind, command, profile);
            free(command);
        } else if (lost || line->launcher) {
            jm_judge_suspect(judge, path, lost ? line->preload_changer : NULL,
                             advise_again(judge->setup, line, env), mpirun, (struct jm_place){0});
        }
    }
}

/* Without a place, any process's calls count. */
static bool has_calls(const struct jm_tally *tally, struct jm_place place)
{
    for (size_t i = 0; i < tally->rank_count; i++)
        if (tally->ranks[i].call_count &&
            (place.launcher == JM_LAUNCHER_NONE || tally->ranks[i].place.rank == place.rank))
            return true;
    return false;
}

static bool links_mpi(const char *path)
{
    struct jm_libraries libraries;
    jm_libraries_find(path, environ, &libraries);
    bool found = jm_libraries_mpi(&libraries) != NULL;
    jm_libraries_free(&libraries);
    return found;
}

static void follow_up(const struct jm_suspect *suspect, struct jm_profile *profile)
{
    const char *name = jm_base_name(suspect->path);
    if (jm_program_defines(suspect->path, JM_ELF_ALL, "MPI_Init") && !links_mpi(suspect->path))
        add_gap(profile, JM_GAP_MPI_CALLS, suspect->command,
                "MPI is statically linked into %.200s, so " ONLY_USAGE
                "; relink it with the shared MPI library",
                name);
    else if (!suspect->lost_by || !(suspect->mpi_launched || links_mpi(suspect->path)))
        return;
    else if (!*suspect->lost_by)
        add_gap(profile, JM_GAP_MPI_CALLS, suspect->command,
                "%.200s started without jobmeter's wrapper in LD_PRELOAD; change the line that "
                "starts it",
                name);
    else
        add_gap(profile, JM_GAP_MPI_CALLS, suspect->command,
                "%.100s takes jobmeter's wrapper out of LD_PRELOAD before %.200s starts",
                suspect->lost_by, name);
}

static void settle_ranks(const struct jm_judge *judge, struct jm_profile *profile)
{
    int32_t seen = 0, size = 0;
    for (size_t i = 0; i < profile->rank_count; i++) {
        seen += profile->ranks[i].place.launcher != JM_LAUNCHER_NONE;
        size = profile->ranks[i].place.size > size ? profile->ranks[i].place.size : size;
    }
    /* Given a size, the report counts the missing ranks itself. */
    if (size > 0 && (seen >= size || profile->inside_command))
        jm_profile_remove_gap(profile, JM_GAP_RANKS);
    /* Local ranks that ended between two samples are in the totals all the same. */
    if (seen == 0 && !judge->ranks_may_leave)
        jm_set_text(&profile->inside_command, NULL);
}

static bool has_gap(const struct jm_profile *profile, const char *what)
{
    for (size_t i = 0; i < profile->gap_count; i++)
        if (strcmp(profile->gaps[i].what, what) == 0)
            return true;
    return false;
}

void jm_judge_conclude(const struct jm_judge *judge, struct jm_profile *profile)
{
    settle_ranks(judge, profile);
    if (has_calls(&profile->tally, (struct jm_place){0}))
        jm_profile_remove_gap(profile, GAP_CONTAINER_MPI);
    /* A container explains a lost LD_PRELOAD already, and has the better advice. */
    if (has_gap(profile, JM_GAP_CONTAINER) || has_gap(profile, GAP_CONTAINER_MPI))
        return;
    for (size_t i = 0; i < judge->suspect_count; i++)
        if (!has_calls(&profile->tally, judge->suspects[i].place))
            follow_up(&judge->suspects[i], profile);
}

void jm_judge_free(struct jm_judge *judge)
{
    for (size_t i = 0; i < judge->suspect_count; i++) {
        free(judge->suspects[i].path);
        free(judge->suspects[i].lost_by);
        free(judge->suspects[i].command);
    }
    judge->suspect_count = 0;
}
