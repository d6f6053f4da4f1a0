#include "formats/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "job/env.h"

#define DIGITS "0123456789"
#define PRELOAD "LD_PRELOAD"
#define MAX_RANKS 100000000

struct reader {
    struct jm_command_line *line;
    size_t at;
    size_t end;
    const struct jm_starter *starter;
    const char *starter_name;
    struct jm_engine_options engine;
};

struct option {
    size_t word;
    const char *name;
    size_t length;
    const char *value;  /* Or NULL. */
    const char *second; /* Of a pair, or NULL. */
};

static const char *peek(const struct reader *reader)
{
    return reader->at < reader->end ? reader->line->words[reader->at] : NULL;
}

static const char *take(struct reader *reader)
{
    const char *word = peek(reader);
    reader->at += word != NULL;
    return word;
}

static bool next_is(const struct reader *reader, const char *word)
{
    const char *next = peek(reader);
    return next && strcmp(next, word) == 0;
}

static bool is_number(const char *text)
{
    return text && *text && !text[strspn(text, DIGITS)];
}

static int count_from(const char *text)
{
    long number = is_number(text) ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= MAX_RANKS ? (int)number : -1;
}

static bool is_in(const char *list, const struct option *option)
{
    return jm_list_has(list, option->name, option->length);
}

static bool takes_value(const struct jm_starter *s, const struct option *o)
{
    if (s->switches)
        return !is_in(s->switches, o);
    return is_in(s->valued, o) || is_in(s->pairs, o) || is_in(s->ranks, o) ||
           is_in(s->ranks_per_node, o) || is_in(s->nodes, o) || is_in(s->hosts, o) ||
           is_in(s->folder, o) || is_in(s->program_file, o) || is_in(s->sets_env, o);
}

static void change_preload(struct reader *reader, const char *value, bool with_all_else)
{
    reader->line->preload_changer = reader->starter_name;
    reader->line->new_preload = value;
    reader->line->clears_env |= with_all_else;
}

/* Slurm's --export list passes the rest of the environment on only if it holds ALL. */
static void note_export(struct reader *reader, const char *list)
{
    const char *set = strstr(list, PRELOAD "=");
    bool all = jm_starts_with(list, "ALL") || strstr(list, ",ALL");
    if (set)
        change_preload(reader, set + strlen(PRELOAD "="), !all);
    else if (!all)
        change_preload(reader, "", true);
}

static void note_environment(struct reader *reader, const struct option *option)
{
    bool env = jm_starter_is(reader->starter, "env");
    if (is_in(env ? "i ignore-environment" : "genvnone envnone genvlist envlist", option))
        change_preload(reader, "", true);
    if (!option->value || !is_in(reader->starter->sets_env, option))
        return;
    if (is_in("export", option))
        note_export(reader, option->value);
    else if (jm_starts_with(option->value, PRELOAD "="))
        change_preload(reader, option->value + strlen(PRELOAD "="), false);
    else if (strcmp(option->value, PRELOAD) == 0 && (env || option->second))
        change_preload(reader, env ? "" : option->second, false);
}

static void note_option(struct reader *reader, const struct option *option)
{
    const struct jm_starter *starter = reader->starter;
    struct jm_command_line *line = reader->line;
    if (is_in(starter->ranks, option))
        line->ranks = count_from(option->value);
    if (is_in(starter->ranks_per_node, option))
        line->ranks_per_node = count_from(option->value);
    if (is_in(starter->nodes, option))
        line->nodes = count_from(option->value);
    line->names_hosts |= is_in(starter->hosts, option);
    line->changes_folder |= is_in(starter->folder, option);
    line->programs_hidden |= is_in(starter->program_file, option) || is_in("multi-prog", option);
    if (starter->kind == JM_STARTER_PREFIX || starter->kind == JM_STARTER_LAUNCHER)
        note_environment(reader, option);
    if (jm_starter_is(starter, "apptainer")) {
        reader->engine.clean_env |= is_in("e cleanenv C containall compat", option);
        reader->engine.literal_env |= is_in("no-eval compat", option);
        reader->engine.sets_env |= is_in("env env-file", option);
        reader->engine.writable |= is_in("w writable", option);
    }
    if (jm_starter_is(starter, "srun") && is_in("container-image container-name", option))
        line->image_option = option->word;
    if (jm_starter_is(starter, "srun") && is_in("container-mounts", option))
        line->mounts_value = reader->at - 1;
    if (jm_starter_is(starter, "torchrun") && is_in("m module", option))
        line->module_option = option->word;
    if (jm_starter_is(starter, "torchrun") && is_in("no-python", option))
        line->runs_python = false;
}

static void finish_option(struct reader *reader, struct option *option)
{
    /* No program is called 4, so a number is a value even after an option that is not known. */
    bool numeric = reader->starter->kind == JM_STARTER_LAUNCHER && is_number(peek(reader));
    if (!option->value && (numeric || takes_value(reader->starter, option)))
        option->value = take(reader);
    if (option->value && is_in(reader->starter->pairs, option) && !strchr(option->value, '='))
        option->second = take(reader);
    note_option(reader, option);
}

static void read_option(struct reader *reader, const char *word)
{
    struct option option = {.word = reader->at++, .name = word + 1, .length = 1};
    if (word[1] == '-' || reader->starter->whole_words) {
        option.name += word[1] == '-';
        option.length = strcspn(option.name, "=");
        if (option.name[option.length])
            option.value = option.name + option.length + 1;
        else if (word[1] == 'n' && is_number(word + 2))
            option = (struct option){option.word, word + 1, 1, word + 2, NULL};
    } else {
        for (; option.name[1] && !takes_value(reader->starter, &option); option.name++)
            note_option(reader, &option);
        if (option.name[1])
            option.value = option.name + 1 + (option.name[1] == '=');
    }
    finish_option(reader, &option);
}

static void read_options(struct reader *reader)
{
    for (const char *word; (word = peek(reader)) && word[0] == '-';) {
        if (!word[1]) { /* env's short form of -i. */
            change_preload(reader, "", true);
            reader->at++;
        } else if (strcmp(word, "--") == 0) {
            reader->at++;
            return;
        } else {
            read_option(reader, word);
        }
    }
}

static void read_arguments(struct reader *reader)
{
    const struct jm_starter *starter = reader->starter;
    read_options(reader);
    for (int i = 0; i < starter->operands; i++)
        take(reader);
    /* These two take options after their operand as well. */
    if (jm_starter_is(starter, "ssh") || jm_starter_is(starter, "ch-run"))
        read_options(reader);
    if (starter->clears_env)
        change_preload(reader, "", true);
    bool assigns = starter->clears_env || jm_starter_is(starter, "env");
    for (const char *word; assigns && (word = peek(reader)) && strchr(word, '='); reader->at++)
        if (jm_starts_with(word, PRELOAD "="))
            change_preload(reader, word + strlen(PRELOAD "="), false);
}

/* Steps over the name and verb of the starter that comes next. False if none does. */
static bool enter_starter(struct reader *reader)
{
    struct reader ahead = *reader;
    const char *name = take(&ahead);
    if (name && jm_is_python(name) && next_is(&ahead, "-m")) {
        take(&ahead);
        name = take(&ahead);
        if (name && !jm_starts_with(name, "torch."))
            return false;
    }
    if (!name || !(ahead.starter = jm_starter_find(jm_base_name(name), NULL)))
        return false;
    ahead.starter_name = jm_base_name(name);
    if (ahead.starter->verbs) {
        read_options(&ahead);
        if (next_is(&ahead, "container") || next_is(&ahead, "mini"))
            take(&ahead);
        const char *verb = take(&ahead);
        if (!verb || !(ahead.starter = jm_starter_find(ahead.starter_name, verb)))
            return false;
    }
    *reader = ahead;
    return true;
}

/* Moves over prefixes and one gate, and stops at the program or at a launcher. */
static struct jm_section read_section(struct reader reader)
{
    struct jm_section section = {.program = reader.at, .end = reader.end};
    while (!section.gate && enter_starter(&reader) && reader.starter->kind != JM_STARTER_LAUNCHER) {
        if (reader.starter->kind != JM_STARTER_PREFIX) {
            section.gate = reader.starter;
            section.gate_name = section.program;
            section.gate_options = reader.at;
        }
        reader.engine = (struct jm_engine_options){0};
        read_arguments(&reader);
        section.engine = reader.engine;
        if (!section.gate && reader.at == reader.end)
            break; /* A bare `env` is the program. */
        section.program = reader.at;
    }
    return section;
}

static size_t section_end(const struct reader *reader)
{
    const struct jm_command_line *line = reader->line;
    size_t end = reader->at;
    while (end < line->count &&
           !(line->launcher->has_sections && strcmp(line->words[end], ":") == 0))
        end++;
    return end;
}

static void read_launch(struct reader reader)
{
    struct jm_command_line *line = reader.line;
    int total = 0;
    line->runs_python = jm_starter_is(line->launcher, "torchrun");
    for (line->section_count = 0; line->section_count < JM_MAX_SECTIONS; line->ranks = 0) {
        reader.end = section_end(&reader);
        read_options(&reader);
        bool known = total >= 0 && line->ranks > 0 && total <= MAX_RANKS;
        bool single = line->section_count == 0 && reader.end == line->count;
        total = single ? line->ranks : known ? total + line->ranks : -1;
        line->sections[line->section_count++] =
            line->runs_python ? (struct jm_section){.program = reader.at, .end = reader.end}
                              : read_section(reader);
        if (reader.end == line->count) {
            line->ranks = total;
            return;
        }
        reader.at = reader.end + 1;
    }
    line->ranks = -1;
    line->programs_hidden = true;
}

void jm_command_line_split(char *const *words, struct jm_command_line *out)
{
    *out = (struct jm_command_line){.words = words, .section_count = 1};
    while (words[out->count])
        out->count++;
    struct reader reader = {.line = out, .end = out->count};
    out->sections[0] = read_section(reader);
    reader.at = out->sections[0].program;
    if (out->sections[0].gate || !enter_starter(&reader) ||
        reader.starter->kind != JM_STARTER_LAUNCHER)
        return;
    out->launcher = reader.starter;
    out->launcher_name = out->sections[0].program;
    out->launcher_options = reader.at;
    read_launch(reader);
}

static int times(int a, int b)
{
    return a > 0 && b > 0 && a <= MAX_RANKS / b ? a * b : 0;
}

/* Where options and the allocation both have a say, Slurm's versions disagree on which wins. */
static int srun_ranks(const struct jm_command_line *line, char *const *env)
{
    int tasks = jm_env_number(env, "SLURM_NTASKS");
    int nodes = jm_env_number(env, "SLURM_JOB_NUM_NODES");
    int per_node = jm_env_number(env, "SLURM_NTASKS_PER_NODE");
    bool overruled = (line->nodes && line->nodes != nodes) ||
                     (line->ranks_per_node && line->ranks_per_node != per_node);
    if (tasks > 0)
        return overruled || line->names_hosts ? 0 : tasks;
    if (line->names_hosts && !line->nodes)
        return 0;
    per_node = line->ranks_per_node ? line->ranks_per_node : per_node > 0 ? per_node : 1;
    return times(line->nodes ? line->nodes : nodes, per_node);
}

int jm_command_line_ranks(const struct jm_command_line *line, char *const *env)
{
    if (!line->launcher || line->ranks < 0)
        return 0;
    if (line->ranks)
        return line->ranks;
    if (jm_starter_is(line->launcher, "srun"))
        return srun_ranks(line, env);
    if (jm_starter_is(line->launcher, "torchrun"))
        return times(line->nodes ? line->nodes : 1,
                     line->ranks_per_node ? line->ranks_per_node : 1);
    return times(line->nodes, line->ranks_per_node);
}

bool jm_command_line_may_leave(const struct jm_command_line *line, char *const *env)
{
    if (!line->launcher)
        return false;
    if (jm_starter_is(line->launcher, "torchrun"))
        return line->nodes != 0 && line->nodes != 1;
    /* In an allocation mpirun finds the hosts by itself, and may start even local ranks through the
     * scheduler. */
    return line->launcher->detached || line->names_hosts || line->programs_hidden ||
           jm_env_text(env, "SLURM_JOB_ID") || jm_env_text(env, "PBS_NODEFILE") ||
           jm_env_text(env, "LSB_JOBID") || jm_env_text(env, "PE_HOSTFILE") ||
           jm_env_text(env, "HYDRA_HOST_FILE") || jm_env_text(env, "I_MPI_HYDRA_HOST_FILE");
}

bool jm_section_takes_binds(const struct jm_section *section)
{
    return jm_starter_is(section->gate, "apptainer") && !section->engine.writable;
}

bool jm_is_python(const char *path)
{
    const char *name = jm_base_name(path);
    if (!jm_starts_with(name, "python"))
        return false;
    name += strlen("python");
    return !name[strspn(name, DIGITS ".")];
}

struct stored_command {
    char text[2048];
    char *words[128];
    struct jm_command_line line;
};

static void split_stored(const char *command, struct stored_command *out)
{
    char *rest = NULL;
    jm_copy_text(out->text, sizeof out->text, command);
    memset((void *)out->words, 0, sizeof out->words);
    for (size_t i = 0; i + 1 < JM_COUNT(out->words); i++)
        if (!(out->words[i] = strtok_r(i == 0 ? out->text : NULL, " ", &rest)))
            break;
    jm_command_line_split(out->words, &out->line);
}

bool jm_has_launcher(const char *command)
{
    struct stored_command stored;
    split_stored(command, &stored);
    return stored.line.launcher != NULL;
}

const char *jm_program_of(const char *command)
{
    struct stored_command stored;
    split_stored(command, &stored);
    const struct jm_section *first = &stored.line.sections[0];
    bool found = stored.line.launcher && first->program < first->end;
    return found ? command + (stored.words[first->program] - stored.text) : command;
}
