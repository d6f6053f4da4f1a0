/* How much of a command `run` would see, told without starting it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "collect/coverage.h"
#include "collect/coverage/program.h"
#include "job/command.h"

static bool refuse(struct jm_buffer *out, const char *label, const char *name, int code)
{
    jm_doctor_row(out, label, "FAILED: %s: %s", name,
                  code == -EACCES ? "not an executable file" : "not found");
    return false;
}

/* The program that a script's first line names, behind env too. */
static bool find_interpreter(const char *script, char path[PATH_MAX])
{
    char text[256], *words[8] = {NULL}, *rest = NULL;
    if (jm_read_text(script[0] == '/' ? "" : ".", script, text, sizeof text, NULL) < 0 ||
        !jm_starts_with(text, "#!"))
        return false;
    text[strcspn(text, "\n")] = '\0';
    for (size_t i = 0; i < 7 && (words[i] = strtok_r(i ? NULL : text + 2, " \t", &rest)); i++)
        continue;
    struct jm_command_line line;
    jm_command_line_split(words, &line);
    return jm_section_locate(&line, &line.sections[0], environ, path) == 0;
}

static void describe_file(struct jm_buffer *out, const char *path)
{
    char interpreter[PATH_MAX];
    enum jm_program_kind kind = jm_program_kind(path);
    jm_doctor_row(out, "program", "%s is %s", path, jm_program_kind_text(kind));
    if (kind == JM_PROGRAM_DYNAMIC && jm_is_python(path))
        jm_doctor_mpi4py(out, path);
    else if (kind == JM_PROGRAM_DYNAMIC)
        jm_doctor_mpi(out, path);
    else if (kind == JM_PROGRAM_SCRIPT && find_interpreter(path, interpreter) &&
             jm_is_python(interpreter))
        jm_doctor_mpi4py(out, interpreter);
    else if (!jm_program_is_sealed(kind))
        jm_doctor_row(out, "MPI", "depends on what it starts; ask again with that command");
}

static bool describe_section(struct jm_buffer *out, const struct jm_command_line *line,
                             const struct jm_section *section)
{
    char path[PATH_MAX];
    if (section->gate)
        jm_doctor_row(out, section->gate->kind == JM_STARTER_CONTAINER ? "container" : "sent by",
                      "%s", line->words[section->gate_name]);
    if (section->program == section->end || line->programs_hidden ||
        (section->gate && section->gate->kind == JM_STARTER_SUBMITTER))
        return true;
    const char *name = line->words[section->program];
    int rc = jm_section_locate(line, section, environ, path);
    if (rc == -ENODATA)
        jm_doctor_row(out, "program", "%s (%s)", name,
                      line->runs_python ? "run by Python" : "it cannot be examined from here");
    else if (rc < 0)
        return refuse(out, "program", name, rc);
    else
        describe_file(out, path);
    return true;
}

static bool describe_launcher(struct jm_buffer *out, const struct jm_command_line *line)
{
    char path[PATH_MAX];
    const char *name = line->words[line->launcher_name];
    int rc = jm_program_locate(name, environ, path), ranks = jm_command_line_ranks(line, environ);
    if (rc < 0)
        return refuse(out, "launcher", name, rc);
    if (ranks)
        jm_doctor_row(out, "launcher", "%s, %d rank%s", path, ranks, ranks == 1 ? "" : "s");
    else
        jm_doctor_row(out, "launcher", "%s, which chooses the number of ranks", path);
    return true;
}

static void describe_gaps(struct jm_buffer *out, const struct jm_command_line *line,
                          const struct jm_profile *profile)
{
    bool leaves =
        line->launcher && profile->inside_command && jm_command_line_may_leave(line, environ);
    bool advised = false;
    for (size_t i = 0; i < profile->gap_count; i++) {
        const struct jm_gap *gap = &profile->gaps[i];
        jm_doctor_row(out, "not measured", "%s: %s%s", gap->what, gap->why,
                      gap->command ? ". To see it all:" : "");
        if (gap->command)
            jm_doctor_paste(out, gap->command);
        advised |= leaves && gap->command && strcmp(gap->command, profile->inside_command) == 0;
    }
    if (leaves && !advised) {
        jm_doctor_row(out, "not measured", "ranks on other nodes%s. To see it all:",
                      line->launcher->detached ? ", and those here that make no MPI call" : "");
        jm_doctor_paste(out, profile->inside_command);
    }
    if (!leaves && !profile->gap_count)
        jm_doctor_row(out, "measured", "CPU, memory and I/O of every process that it starts here");
}

/* With nothing counted, the conclusion is what `run` would say at worst. */
static void foretell(struct jm_buffer *out, const struct jm_command_line *line,
                     struct jm_setup setup)
{
    struct jm_coverage *coverage;
    struct jm_profile profile;
    if (jm_coverage_create(JM_SYSTEM_ROOTS, line->words, setup.mpi_wrapper, setup.state_dir,
                           &coverage) < 0) {
        out->failed = true;
        return;
    }
    jm_profile_init(&profile);
    jm_coverage_check_command(coverage, &profile);
    jm_coverage_conclude(coverage, &profile);
    describe_gaps(out, line, &profile);
    jm_profile_free(&profile);
    jm_coverage_destroy(coverage);
}

bool jm_doctor_command(struct jm_buffer *out, char *const *command, struct jm_setup setup)
{
    struct jm_command_line line;
    struct jm_buffer shown = {0};
    jm_command_line_split(command, &line);
    jm_add_command(&shown, command, line.count);
    jm_doctor_heading(out, "The command");
    jm_doctor_row(out, "line", "%s", jm_buffer_text(&shown));
    jm_buffer_free(&shown);

    char path[PATH_MAX];
    int rc = jm_program_locate(command[0], environ, path);
    bool found = rc == 0 || refuse(out, "command", command[0], rc);
    if (line.launcher && (found || line.launcher_name))
        found &= describe_launcher(out, &line);
    for (size_t i = 0; i < line.section_count; i++)
        if (rc == 0 || line.sections[i].program)
            found &= describe_section(out, &line, &line.sections[i]);
    if (found || line.launcher || line.sections[0].gate)
        foretell(out, &line, setup);
    return found;
}
