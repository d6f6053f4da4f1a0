#include "collect/coverage/advice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/coverage/libraries.h"
#include "collect/coverage/program.h"
#include "job/command.h"
#include "job/paths.h"

/* What every image with glibc has, by the name before ".so". */
#define SYSTEM_LIBRARIES "libc libm libdl libpthread librt libgcc_s"

struct writer {
    struct jm_setup setup;
    const struct jm_command_line *line;
    char self[PATH_MAX];
    struct jm_buffer out;
    size_t copied; /* Words of the line that are written or skipped. */
};

static void add_word(struct jm_buffer *out, const char *word)
{
    if (out->size)
        jm_buffer_add_char(out, ' ');
    jm_add_shell_word(out, word);
}

static void add_words(struct jm_buffer *out, char *const *words, size_t count)
{
    if (out->size && count)
        jm_buffer_add_char(out, ' ');
    jm_add_command(out, words, count);
}

static void copy_to(struct writer *writer, size_t end)
{
    if (end <= writer->copied)
        return;
    add_words(&writer->out, writer->line->words + writer->copied, end - writer->copied);
    writer->copied = end;
}

static void leave_out(struct writer *writer, size_t word)
{
    copy_to(writer, word);
    writer->copied++;
}

static bool is_on_path(const char *self)
{
    char path[PATH_MAX], real[PATH_MAX];
    return jm_program_locate("jobmeter", environ, path) == 0 && realpath(path, real) &&
           strcmp(real, self) == 0;
}

static bool is_default_state_dir(const char *state_dir)
{
    char path[PATH_MAX];
    return jm_state_dir(NULL, path, sizeof path, NULL) == 0 && strcmp(path, state_dir) == 0;
}

/* `bare` is for a place that the user's PATH and variables do not reach. */
static void add_run(const struct writer *writer, bool bare, struct jm_buffer *out)
{
    const char *state_dir = writer->setup.state_dir;
    add_word(out, !bare && is_on_path(writer->self) ? "jobmeter" : writer->self);
    add_word(out, "run");
    if (state_dir && (bare || !is_default_state_dir(state_dir))) {
        add_word(out, "--state-dir");
        add_word(out, state_dir);
    }
    add_word(out, "--");
}

static void add_mount(struct jm_buffer *mounts, const char *path)
{
    if (path) {
        jm_buffer_printf(mounts, "%s:%s", path, path);
        jm_buffer_add_char(mounts, '\0');
    }
}

/* Each ends with a NUL. Files go one by one, since a folder such as /usr/bin would hide the
 * image's own. */
static struct jm_buffer list_mounts(const struct writer *writer)
{
    struct jm_buffer mounts = {0};
    struct jm_libraries libraries;
    add_mount(&mounts, writer->self);
    add_mount(&mounts, writer->setup.mpi_wrapper);
    jm_libraries_find(writer->self, environ, &libraries);
    for (size_t i = 1; i < libraries.count && libraries.items[i].parent == 0; i++) {
        const char *name = libraries.items[i].name;
        if (jm_starts_with(name, "lib") && !jm_list_has(SYSTEM_LIBRARIES, name, strcspn(name, ".")))
            add_mount(&mounts, libraries.items[i].path);
    }
    jm_libraries_free(&libraries);
    add_mount(&mounts, writer->setup.state_dir);
    return mounts;
}

/* Pyxis takes one list, so the user's own is extended. */
static void add_slurm_mounts(struct writer *writer)
{
    const struct jm_command_line *line = writer->line;
    struct jm_buffer mounts = list_mounts(writer), word = {0};
    if (line->mounts_value)
        leave_out(writer, line->mounts_value);
    else
        copy_to(writer, line->image_option);
    jm_buffer_add(&word, line->mounts_value ? line->words[line->mounts_value] : "");
    for (size_t at = 0; at < mounts.size; at += strlen(mounts.data + at) + 1)
        jm_buffer_printf(&word, "%s%s", word.size ? "," : "--container-mounts=", mounts.data + at);
    add_word(&writer->out, jm_buffer_text(&word));
    writer->out.failed |= mounts.failed || word.failed;
    jm_buffer_free(&mounts);
    jm_buffer_free(&word);
}

static void add_mount_options(struct writer *writer, const char *flag)
{
    struct jm_buffer mounts = list_mounts(writer);
    for (size_t at = 0; at < mounts.size; at += strlen(mounts.data + at) + 1) {
        add_word(&writer->out, flag);
        add_word(&writer->out, mounts.data + at);
    }
    writer->out.failed |= mounts.failed;
    jm_buffer_free(&mounts);
}

static void write_container(struct writer *writer, const struct jm_section *section)
{
    const struct jm_starter *engine = section->gate;
    const char *verb = writer->line->words[section->gate_options - 1];
    bool apptainer = jm_starter_is(engine, "apptainer");
    /* `apptainer run` gives its words to the image's own script. */
    bool runscript = apptainer && strcmp(verb, "run") == 0;
    bool running = !apptainer && strcmp(verb, "exec") == 0;
    if (runscript) {
        leave_out(writer, section->gate_options - 1);
        add_word(&writer->out, "exec");
    }
    copy_to(writer, section->gate_options);
    /* In a read-only image, Charliecloud cannot make the mount points. */
    if (jm_starter_is(engine, "ch-run"))
        add_word(&writer->out, "--write-fake");
    if (engine->mount && !running)
        add_mount_options(writer, engine->mount);
    copy_to(writer, section->program);
    add_run(writer, true, &writer->out);
    if (runscript)
        add_word(&writer->out, "/.singularity.d/runscript");
    else if (section->program == section->end)
        add_word(&writer->out, "COMMAND");
}

/* ssh joins its words for a shell on the other side, so they may hold a whole script. */
static void write_ssh(struct writer *writer, const struct jm_section *section)
{
    struct jm_buffer script = {0}, remote = {0};
    for (size_t i = section->program; i < section->end; i++)
        jm_buffer_printf(&script, "%s%s", script.size ? " " : "", writer->line->words[i]);
    add_run(writer, true, &remote);
    char *shell[] = {"sh", "-c", script.data};
    add_words(&remote, shell, 3);
    copy_to(writer, section->program);
    add_word(&writer->out, jm_buffer_text(&remote));
    writer->copied = section->end;
    writer->out.failed |= script.failed || remote.failed;
    jm_buffer_free(&script);
    jm_buffer_free(&remote);
}

/* The Python that torchrun would have started is the one that it lies beside. */
static void add_python(struct writer *writer)
{
    const char *launcher = writer->line->words[writer->line->launcher_name];
    char torchrun[PATH_MAX], python[PATH_MAX];
    bool beside = jm_program_locate(launcher, environ, torchrun) == 0 &&
                  jm_path(python, sizeof python, "%.*spython3",
                          (int)(jm_base_name(torchrun) - torchrun), torchrun) == 0 &&
                  access(python, X_OK) == 0;
    add_word(&writer->out, jm_is_python(launcher) ? launcher : beside ? python : "python3");
    add_word(&writer->out, "-u");
    if (writer->line->module_option)
        add_word(&writer->out, "-m");
}

static void write_section(struct writer *writer, const struct jm_section *section)
{
    const struct jm_command_line *line = writer->line;
    if (section->gate && section->gate->kind == JM_STARTER_CONTAINER) {
        write_container(writer, section);
    } else if (jm_starter_is(section->gate, "ssh")) {
        write_ssh(writer, section);
    } else {
        copy_to(writer, section->program);
        add_run(writer, line->clears_env || line->image_option, &writer->out);
        if (line->runs_python)
            add_python(writer);
    }
}

static void start(struct writer *writer, struct jm_setup setup, const struct jm_command_line *line)
{
    *writer = (struct writer){.setup = setup, .line = line};
    if (!realpath("/proc/self/exe", writer->self))
        jm_copy_text(writer->self, sizeof writer->self, "jobmeter");
}

static char *finish(struct writer *writer)
{
    copy_to(writer, writer->line->count);
    return jm_buffer_take(&writer->out);
}

static bool has_place(const struct jm_section *section)
{
    enum jm_starter_kind kind = section->gate ? section->gate->kind : JM_STARTER_PREFIX;
    return kind == JM_STARTER_CONTAINER ||
           (kind != JM_STARTER_SUBMITTER && section->program < section->end);
}

char *jm_advise_inside(struct jm_setup setup, const struct jm_command_line *line)
{
    for (size_t i = 0; i < line->section_count; i++)
        if (line->programs_hidden || !has_place(&line->sections[i]))
            return NULL;
    struct writer writer;
    start(&writer, setup, line);
    if (line->runs_python) {
        copy_to(&writer, line->launcher_options);
        add_word(&writer.out, "--no-python");
        if (line->module_option)
            leave_out(&writer, line->module_option);
    }
    if (line->image_option && line->section_count == 1)
        add_slurm_mounts(&writer);
    for (size_t i = 0; i < line->section_count; i++)
        write_section(&writer, &line->sections[i]);
    return finish(&writer);
}

char *jm_advise_around(struct jm_setup setup, const struct jm_command_line *line)
{
    struct writer writer;
    start(&writer, setup, line);
    add_run(&writer, false, &writer.out);
    return finish(&writer);
}

bool jm_is_measured_inside(const struct jm_command_line *line)
{
    for (size_t i = 0; i < line->section_count; i++) {
        const struct jm_section *section = &line->sections[i];
        if (section->program == section->end ||
            strcmp(jm_base_name(line->words[section->program]), "jobmeter") != 0)
            return false;
    }
    return true;
}
