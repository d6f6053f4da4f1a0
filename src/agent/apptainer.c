#include "agent/apptainer.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/wrappers.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/command_line.h"
#include "job/env.h"
#include "loop/child.h"

#define SCRIPT "apptainer.sh"
/* The engine reads these in order, and sets the variables that it was given in 99-base.sh. */
#define SCRIPT_BEFORE "/.singularity.d/env/98-jobmeter.sh"
#define SCRIPT_AFTER "/.singularity.d/env/99-zz-jobmeter.sh"
/* Not at their own paths: the engine fails if one lies in a folder that it has replaced, as
 * --contain does /dev/shm. */
#define INSIDE_LIB "/.jobmeter/lib"
#define INSIDE_RUNTIME "/.jobmeter/runtime"
#define INSIDE_STATE "/.jobmeter/state"
#define STATE_PATIENCE_MS 2000

/* The engine refuses to bind what is missing, so on another node this drops those from $0. */
static const char guard[] =
    "set -f; IFS=,; kept=; for bind in $0; do [ -e \"${bind%%:*}\" ] && kept=$kept,$bind; done; "
    "for word do shift; [ \"$word\" = \"$0\" ] && word=${kept#,}; set -- \"$@\" \"$word\"; done; "
    "exec \"$@\"";

/* Either name may be either engine, and Apptainer complains unless the two agree. */
static const char *const prefixes[] = {"APPTAINERENV_", "SINGULARITYENV_"};

static bool is_switched_on(const char *name)
{
    static const char *const engines[] = {"APPTAINER", "SINGULARITY"};
    for (size_t i = 0; i < JM_COUNT(engines); i++) {
        char variable[64];
        jm_path(variable, sizeof variable, "%s_%s", engines[i], name);
        const char *value = jm_env_text(environ, variable);
        if (value && strchr("1tT", value[0]))
            return true;
    }
    return false;
}

static const char *given_for_inside(const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < JM_COUNT(prefixes) && !value; i++) {
        char variable[256];
        jm_path(variable, sizeof variable, "%s%s", prefixes[i], name);
        value = getenv(variable);
    }
    return value;
}

/* What the user has set for the inside stays. */
static void set_inside(const struct jm_section *section, const char *name, const char *value)
{
    if (!value || given_for_inside(name))
        return;
    bool evaluated =
        !section->engine.literal_env && !is_switched_on("NO_EVAL") && !is_switched_on("COMPAT");
    struct jm_buffer text = {0};
    for (const char *at = value; *at; at++) {
        if (evaluated && strchr("$`\\", *at))
            jm_buffer_add_char(&text, '\\');
        jm_buffer_add_char(&text, *at);
    }
    for (size_t i = 0; i < JM_COUNT(prefixes) && !text.failed; i++) {
        char variable[256];
        if (jm_path(variable, sizeof variable, "%s%s", prefixes[i], name) == 0)
            setenv(variable, jm_buffer_text(&text), 1);
    }
    jm_buffer_free(&text);
}

/* Puts `item` in front of the list `name`, in place of the host's `outside`. By default the rest is
 * the host's too, unless the engine would have dropped it; the script puts the image's own list in
 * place of a default. */
static void carry_list(const struct jm_section *section, const char *name, const char *outside,
                       const char *item)
{
    bool clean = section->engine.clean_env || is_switched_on("CLEANENV") ||
                 is_switched_on("CONTAINALL") || is_switched_on("COMPAT");
    const char *hosts = clean ? NULL : getenv(name), *rest = hosts ? hosts : "";
    if (jm_starts_with(rest, outside))
        rest += strlen(outside) + (rest[strlen(outside)] == ':');
    struct jm_buffer list = {0};
    jm_buffer_printf(&list, "%s%s%s", item, *rest ? ":" : "", rest);
    char variable[64];
    jm_path(variable, sizeof variable, "JOBMETER_ADD_%s", name);
    set_inside(section, variable, item);
    jm_path(variable, sizeof variable, "JOBMETER_DEFAULT_%s", name);
    if (!given_for_inside(name))
        set_inside(section, variable, jm_buffer_text(&list));
    /* Apptainer complains if an option sets it too. The script sets it in any case. */
    if (!section->engine.sets_env)
        set_inside(section, name, jm_buffer_text(&list));
    jm_buffer_free(&list);
}

static void carry_wrappers(const struct jm_plan *plan, const struct jm_section *section)
{
    const char *const wrappers[] = {plan->mpi_wrapper, plan->io_wrapper};
    struct jm_buffer outside = {0}, inside = {0};
    for (size_t i = 0; i < JM_COUNT(wrappers); i++) {
        const char *path = wrappers[i], *name = jm_base_name(path), *colon = inside.size ? ":" : "";
        if (!path[0])
            continue;
        /* A wrapper whose path has a space is preloaded by its name. */
        jm_buffer_printf(&outside, "%s%s", colon, strchr(path, ' ') ? name : path);
        jm_buffer_printf(&inside, "%s" INSIDE_LIB "/%s", colon, name);
    }
    if (inside.size)
        carry_list(section, "LD_PRELOAD", jm_buffer_text(&outside), inside.data);
    jm_buffer_free(&outside);
    jm_buffer_free(&inside);
}

static void carry_variables(const struct jm_plan *plan, const struct jm_section *section,
                            const char *binds)
{
    static const char *const names[] = {
        "JOBMETER_JOB",  "JOBMETER_LAUNCH",    "JOBMETER_PART",
        "JOBMETER_NODE", "JOBMETER_LOG_RANKS", "JOBMETER_PYTHON_HOOKS",
    };
    for (size_t i = 0; i < JM_COUNT(names); i++)
        if (getenv(names[i]))
            set_inside(section, names[i], getenv(names[i]));
    if (strstr(binds, ":" INSIDE_RUNTIME))
        set_inside(section, "JOBMETER_RUNTIME_DIR", INSIDE_RUNTIME);
    if (strstr(binds, ":" INSIDE_STATE))
        set_inside(section, "JOBMETER_STATE_DIR", INSIDE_STATE);
    carry_wrappers(plan, section);
    char shim[PATH_MAX];
    if (getenv("JOBMETER_PYTHON_HOOKS") &&
        jm_wrapper_find_file("python/shim", shim, sizeof shim, NULL) == 0)
        carry_list(section, "PYTHONPATH", shim, INSIDE_LIB "/python/shim");
}

static void make_state_dir(int fd, void *path)
{
    if (jm_make_dirs(path, 0700, NULL) == 0 && access(path, X_OK) == 0)
        jm_write_all(fd, "+", 1);
}

/* The engine would hang on a folder that does, and so is given only one that answers. */
static bool state_dir_answers(const struct jm_plan *plan)
{
    struct jm_child child;
    if (!plan->state_dir[0] ||
        jm_child_start("jm-probe", false, make_state_dir, (void *)plan->state_dir, &child) < 0)
        return false;
    char mark;
    bool ended = poll(&(struct pollfd){child.fd, POLLIN, 0}, 1, STATE_PATIENCE_MS) == 1;
    bool usable = ended && read(child.fd, &mark, 1) == 1;
    jm_child_end(&child, ended ? JM_CHILD_AWAIT : JM_CHILD_ABANDON);
    return usable;
}

static void add_bind(struct jm_buffer *binds, const char *source, const char *target,
                     const char *options)
{
    /* A list of binds cannot spell these. */
    if (source[0] && !strpbrk(source, ",:\"\\\n"))
        jm_buffer_printf(binds, "%s%s:%s%s", binds->size ? "," : "", source, target, options);
}

static void list_binds(const struct jm_plan *plan, struct jm_buffer *binds)
{
    char script[PATH_MAX], folder[PATH_MAX];
    if (jm_wrapper_find_file(SCRIPT, script, sizeof script, NULL) < 0)
        return;
    jm_copy_text(folder, sizeof folder, script);
    *strrchr(folder, '/') = '\0';
    add_bind(binds, script, SCRIPT_BEFORE, ":ro");
    add_bind(binds, script, SCRIPT_AFTER, ":ro");
    if (!binds->size)
        return;
    add_bind(binds, folder, INSIDE_LIB, ":ro");
    add_bind(binds, plan->runtime_dir, INSIDE_RUNTIME, "");
    if (state_dir_answers(plan))
        add_bind(binds, plan->state_dir, INSIDE_STATE, "");
}

static bool is_enterable(const struct jm_section *section)
{
    return jm_section_takes_binds(section) && !is_switched_on("WRITABLE");
}

static char **rewrite(const struct jm_command_line *line, const struct jm_buffer *binds)
{
    enum {
        ADDED_WORDS = 6
    };
    size_t most = line->count + ADDED_WORDS * line->section_count + 1, count = 0;
    char **block = malloc(most * sizeof *block + binds->size + 1);
    if (!block)
        return NULL;
    const char **words = (const char **)block;
    const char *list = memcpy(block + most, binds->data, binds->size + 1);
    bool elsewhere = jm_command_line_may_leave(line, environ);
    for (size_t at = 0; at <= line->count; at++) {
        for (size_t i = 0; i < line->section_count; i++) {
            const struct jm_section *section = &line->sections[i];
            if (is_enterable(section) && at == section->gate_name && elsewhere) {
                words[count++] = "/bin/sh";
                words[count++] = "-c";
                words[count++] = guard;
                words[count++] = list;
            }
            if (is_enterable(section) && at == section->gate_options) {
                words[count++] = "--bind";
                words[count++] = list;
            }
        }
        words[count++] = line->words[at];
    }
    return block;
}

char **jm_apptainer_carry(const struct jm_plan *plan)
{
    struct jm_command_line line;
    jm_command_line_split(plan->command, &line);
    const struct jm_section *section = line.sections, *end = section + line.section_count;
    while (section < end && !is_enterable(section))
        section++;
    if (section == end)
        return NULL;
    struct jm_buffer binds = {0};
    list_binds(plan, &binds);
    char **words = binds.size && !binds.failed ? rewrite(&line, &binds) : NULL;
    if (words)
        carry_variables(plan, section, binds.data);
    jm_buffer_free(&binds);
    return words;
}
