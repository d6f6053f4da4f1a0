#include "collect/coverage/libraries.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/coverage/program.h"
#include "formats/loader_cache.h"
#include "job/env.h"

#define LOADER_CACHE "/etc/ld.so.cache"
#define MAX_CACHE_BYTES (16 << 20)
#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib"

struct search {
    struct jm_libraries *found;
    const char *library_path;
    struct jm_buffer cache;
};

/* Like the loader, passes over a file for another architecture. */
static bool try_path(struct jm_library *library, const char *path)
{
    if (jm_program_read(path, &library->elf) == 0 && library->elf.linkage != JM_ELF_FOREIGN &&
        jm_set_text(&library->path, path) == 0)
        return true;
    jm_elf_free(&library->elf);
    return false;
}

/* `owner` is the file whose folder $ORIGIN stands for. */
static bool try_folders(struct jm_library *library, const char *folders, const char *owner)
{
    for (const char *at = folders; at && *at; at += *at != '\0') {
        const char *end = at + strcspn(at, ":;");
        size_t token = jm_starts_with(at, "$ORIGIN") ? 7 : jm_starts_with(at, "${ORIGIN}") ? 9 : 0;
        int origin = token ? (int)(jm_base_name(owner) - owner) - 1 : 0;
        char path[PATH_MAX];
        if (jm_path(path, sizeof path, "%.*s%.*s%s/%s", origin, owner, (int)(end - at - token),
                    at + token, end == at ? "." : "", library->name) == 0 &&
            try_path(library, path))
            return true;
        at = end;
    }
    return false;
}

static bool try_rpaths(const struct search *search, struct jm_library *library)
{
    const struct jm_library *items = search->found->items;
    if (items[library->parent].elf.runpath.size)
        return false;
    for (size_t i = library->parent;; i = items[i].parent) {
        if (try_folders(library, items[i].elf.rpath.data, items[i].path))
            return true;
        if (i == 0)
            return false;
    }
}

static bool try_cache(const struct search *search, struct jm_library *library)
{
    size_t cursor = 0;
    for (const char *path; (path = jm_loader_cache_next(&search->cache, library->name, &cursor));)
        if (try_path(library, path))
            return true;
    return false;
}

static bool locate(const struct search *search, struct jm_library *library)
{
    const struct jm_library *items = search->found->items, *parent = &items[library->parent];
    if (strchr(library->name, '/'))
        return try_path(library, library->name);
    return try_rpaths(search, library) ||
           try_folders(library, search->library_path, items[0].path) ||
           try_folders(library, parent->elf.runpath.data, parent->path) ||
           try_cache(search, library) || try_folders(library, DEFAULT_FOLDERS, parent->path);
}

static int add_library(const struct search *search, size_t parent, const char *name)
{
    struct jm_libraries *found = search->found;
    for (size_t i = 1; i < found->count; i++)
        if (strcmp(found->items[i].name, name) == 0)
            return 0;
    struct jm_library *library = JM_ARRAY_PUSH(found->items, found->count);
    if (!library || jm_set_text(&library->name, name) < 0)
        return -ENOMEM;
    library->parent = parent;
    locate(search, library);
    return 0;
}

int jm_libraries_find(const char *program, char *const *env, struct jm_libraries *out)
{
    *out = (struct jm_libraries){0};
    struct jm_library *first = JM_ARRAY_PUSH(out->items, out->count);
    if (!first)
        return -ENOMEM;
    /* A program's $ORIGIN is where it really lies. */
    if (!(first->path = realpath(program, NULL)))
        return -ENOENT;
    int rc = jm_program_read(first->path, &first->elf);
    struct search search = {out, jm_env_text(env, "LD_LIBRARY_PATH"), {0}};
    jm_read_file(LOADER_CACHE, MAX_CACHE_BYTES, &search.cache, NULL);
    for (size_t i = 0; rc == 0 && i < out->count; i++) {
        struct jm_buffer needed = out->items[i].elf.needed;
        for (size_t at = 0; rc == 0 && at < needed.size && out->count < JM_MAX_LIBRARIES;
             at += strlen(needed.data + at) + 1)
            rc = add_library(&search, i, needed.data + at);
    }
    jm_buffer_free(&search.cache);
    if (rc < 0)
        jm_libraries_free(out);
    return rc;
}

void jm_libraries_free(struct jm_libraries *libraries)
{
    for (size_t i = 0; i < libraries->count; i++) {
        free(libraries->items[i].name);
        free(libraries->items[i].path);
        jm_elf_free(&libraries->items[i].elf);
    }
    free(libraries->items);
    *libraries = (struct jm_libraries){0};
}

const struct jm_library *jm_libraries_mpi(const struct jm_libraries *libraries)
{
    const struct jm_library *wrapping = NULL;
    for (size_t i = 1; i < libraries->count; i++) {
        const struct jm_library *library = &libraries->items[i];
        if (!library->path || !jm_program_defines(library->path, JM_ELF_EXPORTED, "MPI_Init"))
            continue;
        if (jm_program_defines(library->path, JM_ELF_EXPORTED, "PMPI_Init"))
            return library;
        if (!wrapping)
            wrapping = library;
    }
    return wrapping;
}
