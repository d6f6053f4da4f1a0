/* Which MPI a program would load, and whether the wrapper knows it. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "collect/coverage/libraries.h"
#include "collect/coverage/program.h"
#include "intercept/mpi_abi.h"
#include "job/env.h"

#define MPI4PY_MODULE "mpi4py/MPI.*so"

static bool exports(void *path, const char *symbol)
{
    return jm_program_defines(path, JM_ELF_EXPORTED, symbol);
}

static void describe_library(struct jm_buffer *out, const char *label,
                             const struct jm_library *library)
{
    enum jm_mpi_abi abi = jm_mpi_abi_of(jm_base_name(library->path), library->path, exports);
    if (abi == JM_MPI_UNKNOWN)
        jm_doctor_row(out, label,
                      "unknown MPI, so its calls will not be counted: the wrapper stays out of the "
                      "way, and the job runs as usual. It knows the Open MPI and MPICH ABIs.");
    else
        jm_doctor_row(out, label, "%s ABI, whose calls the wrapper can count",
                      abi == JM_MPI_OPEN_MPI ? "Open MPI" : "MPICH");
    jm_doctor_row(out, "", "%s", library->path);
}

/* Returns how many there are. */
static size_t describe_missing(struct jm_buffer *out, const struct jm_libraries *libraries)
{
    size_t missing = 0;
    for (size_t i = 0; i < libraries->count; i++)
        if (!libraries->items[i].path && !missing++)
            jm_doctor_row(out, "libraries",
                          "%s is not found, so the program will not start unless its "
                          "LD_LIBRARY_PATH differs from this one",
                          libraries->items[i].name);
    if (missing > 1)
        jm_doctor_row(out, "", "%zu more are not found", missing - 1);
    return missing;
}

void jm_doctor_mpi(struct jm_buffer *out, const char *program)
{
    struct jm_libraries libraries;
    jm_libraries_find(program, environ, &libraries);
    const struct jm_library *mpi = jm_libraries_mpi(&libraries);
    size_t missing = describe_missing(out, &libraries);
    if (mpi)
        describe_library(out, "MPI", mpi);
    else if (jm_program_defines(program, JM_ELF_ALL, "MPI_Init"))
        jm_doctor_row(out, "MPI", "statically linked into it, so its calls cannot be counted");
    else if (missing)
        jm_doctor_row(out, "MPI", "cannot be told while a library is missing");
    else
        jm_doctor_row(out, "MPI",
                      "none is linked; one that it loads or starts later is recognised then");
    jm_libraries_free(&libraries);
}

/* `folder` is taken as it is, and `below` as a pattern. */
static bool find_module(const char *folder, size_t length, const char *below, glob_t *found)
{
    struct jm_buffer pattern = {0};
    for (size_t i = 0; i < length; i++)
        jm_buffer_printf(&pattern, "%s%c", strchr("*?[\\", folder[i]) ? "\\" : "", folder[i]);
    jm_buffer_printf(&pattern, "/%s" MPI4PY_MODULE, below);
    bool matched = glob(jm_buffer_text(&pattern), 0, NULL, found) == 0;
    jm_buffer_free(&pattern);
    return matched;
}

/* Where Python usually looks, in its order. Only running it would tell for sure. */
static bool find_mpi4py(const char *python, glob_t *found)
{
    for (const char *at = jm_env_text(environ, "PYTHONPATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length && find_module(at, length, "", found))
            return true;
        at += length;
    }
    char bin[PATH_MAX], venv[PATH_MAX];
    jm_copy_text(bin, sizeof bin, python);
    *strrchr(bin, '/') = '\0';
    const char *home = jm_env_text(environ, "HOME");
    bool in_venv = jm_path(venv, sizeof venv, "%s/../pyvenv.cfg", bin) == 0 && !access(venv, F_OK);
    return (home && !in_venv &&
            find_module(home, strlen(home), ".local/lib/python3*/site-packages/", found)) ||
           find_module(bin, strlen(bin), "../local/lib*/python3*/*-packages/", found) ||
           find_module(bin, strlen(bin), "../lib*/python3*/*-packages/", found);
}

void jm_doctor_mpi4py(struct jm_buffer *out, const char *python)
{
    glob_t found;
    if (!find_mpi4py(python, &found)) {
        jm_doctor_row(out, "MPI",
                      "Python loads it late, and no mpi4py was found; the report will name any "
                      "that it loads");
        return;
    }
    /* A wheel may hold a module for each MPI, and choose as it starts. */
    jm_doctor_row(out, "MPI", "loaded late, if it imports mpi4py");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct jm_libraries libraries;
        jm_libraries_find(found.gl_pathv[i], environ, &libraries);
        const struct jm_library *mpi = jm_libraries_mpi(&libraries);
        if (mpi)
            describe_library(out, "mpi4py", mpi);
        else
            jm_doctor_row(out, "mpi4py", "the MPI library for %s is not found",
                          jm_base_name(found.gl_pathv[i]));
        jm_libraries_free(&libraries);
    }
    globfree(&found);
}
