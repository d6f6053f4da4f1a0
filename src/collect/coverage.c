#include "collect/coverage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "collect/coverage/judge.h"
#include "job/env.h"

#define MAX_WORDS_BYTES (2 << 20)
/* These bound the work and the memory for a job that starts programs without end. */
#define MAX_PROGRAMS 4096
#define MAX_STARTERS 256
#define MAX_LOOKS 4

struct program {
    struct file_id {
        uint64_t device, inode;
    } id;
    enum jm_program_kind kind;
    int looks[2]; /* At its processes: those that are no rank, and ranks. */
    struct program *next;
};

struct jm_coverage {
    struct jm_roots roots;
    char *const *command;
    struct jm_judge judge;
    struct jm_map programs;
    struct program *newest;
    int starters_seen;
};

/* A file of /proc whose words end with NULs, in the shape of argv. */
struct words {
    struct jm_buffer bytes;
    char **items;
    size_t count;
};

int jm_coverage_create(struct jm_roots roots, char *const *command, const char *mpi_wrapper,
                       const char *state_dir, struct jm_coverage **out)
{
    if (!(*out = malloc(sizeof **out)))
        return -ENOMEM;
    if (state_dir && !*state_dir)
        state_dir = NULL;
    **out = (struct jm_coverage){roots, command, .judge.setup = {mpi_wrapper, state_dir}};
    return 0;
}

void jm_coverage_destroy(struct jm_coverage *coverage)
{
    if (!coverage)
        return;
    for (struct program *program; (program = coverage->newest);) {
        coverage->newest = program->next;
        free(program);
    }
    jm_map_free(&coverage->programs);
    jm_judge_free(&coverage->judge);
    free(coverage);
}

void jm_coverage_check_command(struct jm_coverage *coverage, struct jm_profile *profile)
{
    struct jm_command_line line;
    jm_command_line_split(coverage->command, &line);
    for (size_t i = 0; i < line.section_count; i++)
        coverage->judge.enters_apptainer |= jm_section_takes_binds(&line.sections[i]);
    jm_judge_reach(&coverage->judge, &line, environ, profile);
    jm_judge_programs(&coverage->judge, &line, environ, profile);
}

void jm_coverage_conclude(struct jm_coverage *coverage, struct jm_profile *profile)
{
    jm_judge_conclude(&coverage->judge, profile);
}

/* Free `out` even if this fails. */
static bool read_words(const struct jm_coverage *coverage, int32_t pid, const char *file,
                       struct words *out)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%d/%s", coverage->roots.proc, pid, file) < 0 ||
        jm_read_file(path, MAX_WORDS_BYTES, &out->bytes, NULL) < 0)
        return false;
    for (size_t at = 0;; at += strlen(out->bytes.data + at) + 1) {
        char **item = JM_ARRAY_PUSH(out->items, out->count);
        if (!item || at >= out->bytes.size)
            return item != NULL;
        *item = out->bytes.data + at;
    }
}

static void free_words(struct words *words)
{
    jm_buffer_free(&words->bytes);
    free(words->items);
}

/* A launcher may be a script, whose line starts with its interpreter. */
static char *const *skip_interpreter(char *const *words, const char *name)
{
    for (size_t i = 0; i < 3 && words[i]; i++)
        if (strcmp(jm_base_name(words[i]), name) == 0)
            return words + i;
    return words;
}

static void check_starter(struct jm_coverage *coverage, int32_t pid, const char *name,
                          struct jm_profile *profile)
{
    struct words words = {0}, env = {0};
    if (read_words(coverage, pid, "cmdline", &words) &&
        read_words(coverage, pid, "environ", &env)) {
        struct jm_command_line line;
        jm_command_line_split(skip_interpreter(words.items, name), &line);
        /* Its relative paths start from its own folder. Its ranks are judged as they appear. */
        line.changes_folder = true;
        jm_judge_reach(&coverage->judge, &line, env.items, profile);
        jm_judge_programs(&coverage->judge, &line, env.items, profile);
    }
    free_words(&words);
    free_words(&env);
}

static struct program *find_program(struct jm_coverage *coverage, const char *exe)
{
    struct stat status;
    if (stat(exe, &status) < 0)
        return NULL;
    struct file_id id = {status.st_dev, status.st_ino};
    struct program *program = jm_map_get(&coverage->programs, &id, sizeof id);
    if (program || coverage->programs.count >= MAX_PROGRAMS)
        return program;
    enum jm_program_kind kind = jm_program_kind(exe);
    /* A process that has moved on meanwhile must not mark the file that it left. */
    if (stat(exe, &status) < 0 || status.st_ino != id.inode || !(program = malloc(sizeof *program)))
        return NULL;
    *program = (struct program){id, kind, .next = coverage->newest};
    coverage->newest = program;
    jm_map_put(&coverage->programs, &program->id, sizeof id, program);
    return program;
}

/* Whether it is the job's or a rank's own process, rather than a tool that a script calls. */
static bool is_topmost(const struct jm_coverage *coverage, int32_t pid, struct jm_place place,
                       const struct jm_profile *profile)
{
    struct jm_process_id id;
    if (jm_process_find(pid, &id) < 0)
        return false;
    for (size_t i = 0; i < profile->run_count; i++)
        if (profile->runs[i].supervisor.pid == id.parent_pid)
            return true;
    struct words env = {0};
    bool topmost = place.launcher != JM_LAUNCHER_NONE &&
                   read_words(coverage, id.parent_pid, "environ", &env) &&
                   !jm_place_equal(jm_place_from_env(env.items), place);
    free_words(&env);
    return topmost;
}

static char *advise_again(const struct jm_coverage *coverage)
{
    struct jm_command_line line;
    jm_command_line_split(coverage->command, &line);
    return jm_advise_around(coverage->judge.setup, &line);
}

/* Whatever dropped LD_PRELOAD may have dropped PATH too. */
static char *advise_in_place(const struct jm_coverage *coverage, char *const *words)
{
    struct jm_command_line line;
    jm_command_line_split(words, &line);
    line.clears_env = true;
    return jm_advise_inside(coverage->judge.setup, &line);
}

static void check_sealed(struct jm_coverage *coverage, int32_t pid, const char *path,
                         enum jm_program_kind kind, struct jm_place place,
                         struct jm_profile *profile)
{
    if (!is_topmost(coverage, pid, place, profile) &&
        !jm_program_defines(path, JM_ELF_ALL, "MPI_Init"))
        return;
    char *command = advise_again(coverage);
    jm_judge_sealed(jm_base_name(path), kind, command, profile);
    free(command);
}

/* Whether the process would find something else at `path`, or nothing. */
static bool is_hidden_from(const struct jm_coverage *coverage, int32_t pid, const char *path)
{
    char root[PATH_MAX], theirs[PATH_MAX];
    struct stat own, other;
    if (!path || jm_path(root, sizeof root, "%s/%d/root", coverage->roots.proc, pid) < 0 ||
        jm_path(theirs, sizeof theirs, "%s%s", root, path) < 0 || stat(path, &own) < 0)
        return false;
    if (stat(theirs, &other) == 0)
        return S_ISDIR(own.st_mode) && (own.st_dev != other.st_dev || own.st_ino != other.st_ino);
    return errno == ENOENT && stat(root, &other) == 0;
}

/* The environment is empty until an exec is complete, but then so is the command line. */
static void check_dynamic(struct jm_coverage *coverage, int32_t pid, const char *path,
                          struct jm_place place, struct jm_profile *profile)
{
    struct jm_judge *judge = &coverage->judge;
    struct words words = {0}, env = {0};
    if (read_words(coverage, pid, "cmdline", &words) && words.items[0] &&
        read_words(coverage, pid, "environ", &env)) {
        const char *preload = jm_env_text(env.items, "LD_PRELOAD");
        bool mpi_launched =
            place.launcher == JM_LAUNCHER_OPEN_MPI || place.launcher == JM_LAUNCHER_PMI;
        if ((!judge->enters_apptainer && is_hidden_from(coverage, pid, judge->setup.mpi_wrapper)) ||
            is_hidden_from(coverage, pid, jm_env_text(env.items, "JOBMETER_RUNTIME_DIR")))
            jm_judge_contained(jm_base_name(path), advise_in_place(coverage, words.items), profile);
        else if (!preload || !strstr(preload, jm_base_name(judge->setup.mpi_wrapper)))
            jm_judge_suspect(judge, path, "", advise_in_place(coverage, words.items), mpi_launched,
                             place);
        else if (place.launcher != JM_LAUNCHER_NONE)
            jm_judge_suspect(judge, path, NULL, advise_again(coverage), false, place);
    }
    free_words(&words);
    free_words(&env);
}

void jm_coverage_check_process(struct jm_coverage *coverage, int32_t pid, const char *name,
                               struct jm_place place, struct jm_profile *profile)
{
    /* Scripts and launchers use ssh and sbatch for all sorts of things, so those are let be. */
    const struct jm_starter *starter = jm_starter_find(name, NULL);
    if (starter) {
        bool hides = starter->kind == JM_STARTER_LAUNCHER || starter->kind == JM_STARTER_CONTAINER;
        if (hides && coverage->starters_seen < MAX_STARTERS) {
            coverage->starters_seen++;
            check_starter(coverage, pid, name, profile);
        }
        return;
    }
    char exe[PATH_MAX], path[PATH_MAX];
    if (!coverage->judge.setup.mpi_wrapper ||
        jm_path(exe, sizeof exe, "%s/%d/exe", coverage->roots.proc, pid) < 0)
        return;
    struct program *program = find_program(coverage, exe);
    int *looks = program ? &program->looks[place.launcher != JM_LAUNCHER_NONE] : NULL;
    if (!looks || *looks >= (jm_program_is_sealed(program->kind) ? MAX_LOOKS : 1))
        return;
    ssize_t length = readlink(exe, path, sizeof path - 1);
    if (length < 0)
        return;
    path[length] = '\0';
    ++*looks;
    if (jm_program_is_sealed(program->kind))
        check_sealed(coverage, pid, path, program->kind, place, profile);
    else if (program->kind == JM_PROGRAM_DYNAMIC)
        check_dynamic(coverage, pid, path, place, profile);
}
