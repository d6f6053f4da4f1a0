#include "intercept/mpi_library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"

/* MPI_MAX_LIBRARY_VERSION_STRING is 8192 in MPICH, and less in Open MPI. */
#define VERSION_SIZE 8192

struct known_mpi {
    struct jm_mpi mpi;
    atomic_bool ready;
    struct known_mpi *next;
};

static _Atomic(struct known_mpi *) known;

static bool defines(void *library, const char *symbol)
{
    return jm_symbol_below(library, symbol) != NULL;
}

/* A program that uses a library's variable holds the copy that counts. */
static void *find_variable(const struct jm_object *library, const char *symbol)
{
    void *own = jm_symbol_below(library, symbol);
    void *global = dlsym(RTLD_DEFAULT, symbol);
    if (!global)
        dlerror();
    return global ? global : own;
}

static bool find_queries(struct jm_mpi *mpi, const struct jm_object *library)
{
    bool complete = true;
#define X(name)                                                     \
    mpi->name = (jm_target)jm_symbol_below(library, "PMPI_" #name); \
    complete = complete && mpi->name;
    JM_MPI_QUERIES(X)
#undef X
    return complete;
}

static bool describe_open_mpi(struct jm_mpi *mpi, const struct jm_object *library)
{
    mpi->world = (jm_word)find_variable(library, "ompi_mpi_comm_world");
    mpi->null_type = (jm_word)find_variable(library, "ompi_mpi_datatype_null");
    if (!jm_object_at((const void *)mpi->world, &mpi->program))
        return false;
    mpi->in_place = 1;
    mpi->root = -4;
    mpi->cartesian = 1;
    jm_target *convert = mpi->from_fortran;
    convert[JM_HANDLE_TYPE] = (jm_target)jm_symbol_below(library, "PMPI_Type_f2c");
    convert[JM_HANDLE_COMM] = (jm_target)jm_symbol_below(library, "PMPI_Comm_f2c");
    convert[JM_HANDLE_REQUEST] = (jm_target)jm_symbol_below(library, "PMPI_Request_f2c");
    return convert[JM_HANDLE_TYPE] && convert[JM_HANDLE_COMM] && convert[JM_HANDLE_REQUEST];
}

static bool describe_mpich(struct jm_mpi *mpi)
{
    mpi->world = 0x44000000;
    mpi->null_type = 0x0c000000;
    mpi->in_place = (jm_word)-1;
    mpi->root = -3;
    mpi->cartesian = 2;
    return true;
}

/* Keeps the start of the library's own account: "Open MPI v4.1.4", "MPICH Version: 4.0.2". */
static void name_from_version(struct jm_mpi *mpi)
{
    char *version = calloc(1, VERSION_SIZE + 1);
    int length;
    if (version && (int)mpi->Get_library_version((jm_word)version, &length) == 0) {
        size_t kept = 0;
        for (const char *at = version; *at && *at != '\n' && *at != ','; at++) {
            bool blank = *at == ' ' || *at == '\t';
            if (!blank || (kept && version[kept - 1] != ' '))
                version[kept++] = (char)(blank ? ' ' : *at);
        }
        version[kept] = '\0';
        if (kept)
            jm_copy_text(mpi->description, sizeof mpi->description, version);
    }
    free(version);
}

static void describe(struct jm_mpi *mpi, struct jm_object *library)
{
    const char *file_name = jm_base_name(library->path);
    bool fits = strlen(library->path) < sizeof mpi->description;
    jm_copy_text(mpi->description, sizeof mpi->description, fits ? library->path : file_name);

    enum jm_mpi_abi abi = jm_mpi_abi_of(file_name, library, defines);
    if (abi == JM_MPI_UNKNOWN || !find_queries(mpi, library))
        return;
    if (!(abi == JM_MPI_OPEN_MPI ? describe_open_mpi(mpi, library) : describe_mpich(mpi)))
        return;
    mpi->abi = abi;
    name_from_version(mpi);
}

/* The target may lie in the Fortran bindings or in a user's tool, with MPI itself further down. A
 * serial stub has nothing below it, and is its own MPI. */
static bool find_library(const void *target, const struct jm_object *caller, struct jm_object *out)
{
    static const char sign[] = "PMPI_Comm_rank";
    if (!jm_object_at(target, out))
        return false;
    void *inside = jm_symbol_below(out, sign);
    /* A preloaded tool need not be linked to MPI. It comes before its callers, as no stub that a
     * plugin brings with it does. */
    if (!inside && (!caller || !caller->path[0] || out->order < caller->order))
        inside = jm_symbol_for(caller, sign);
    return !inside || jm_object_at(inside, out);
}

const struct jm_mpi *jm_mpi_behind(const void *target, const struct jm_object *caller)
{
    struct jm_object library;
    if (!find_library(target, caller, &library))
        return NULL;
    for (const struct known_mpi *at = atomic_load(&known); at; at = at->next)
        if (at->mpi.library.start == library.start)
            return &at->mpi;

    /* Two threads may both get here; their descriptions are equal. */
    struct known_mpi *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    jm_object_pin((const void *)library.start);
    added->mpi.library = library;
    describe(&added->mpi, &library);
    added->next = atomic_load(&known);
    while (!atomic_compare_exchange_weak(&known, &added->next, added))
        continue;
    return &added->mpi;
}

struct jm_sentinel jm_mpi_fortran_in_place(const struct jm_mpi *mpi, enum jm_form form,
                                           const void *target)
{
    struct jm_object bindings;
    if (!jm_object_at(target, &bindings))
        return (struct jm_sentinel){0};
    if (mpi->abi == JM_MPI_OPEN_MPI)
        return (struct jm_sentinel){find_variable(&bindings, "mpi_fortran_in_place_"), false};
    if (form == JM_FORM_FORTRAN)
        return (struct jm_sentinel){find_variable(&bindings, "MPIR_F_MPI_IN_PLACE"), true};
    return (struct jm_sentinel){find_variable(&bindings, "MPIR_F08_MPI_IN_PLACE"), false};
}

bool jm_mpi_is_ready(const struct jm_mpi *mpi)
{
    atomic_bool *ready = &((struct known_mpi *)mpi)->ready;
    if (atomic_load_explicit(ready, memory_order_relaxed))
        return true;
    int initialized = 0;
    mpi->Initialized((jm_word)&initialized);
    atomic_store_explicit(ready, initialized != 0, memory_order_relaxed);
    return initialized;
}
