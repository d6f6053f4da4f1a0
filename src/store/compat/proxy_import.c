#include "store/compat/proxy_import.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/compat/proxy_part.h"
#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/host_list.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "store/archive_folder.h"

#define MAX_FILE_BYTES ((size_t)64000000)
#define MAX_HOSTS 20000

/* Two files of one run would otherwise replace each other at every import. */
struct run_seen {
    char launch[17];
    uint64_t hash;
    char path[];
};

struct importing {
    struct jm_import *import;
    struct jm_map index;
    struct run_seen **runs;
    size_t run_count;
};

static int claim_run(struct importing *importing, const char *launch, const struct jm_buffer *bytes,
                     const char *path, struct jm_error *err)
{
    uint64_t hash = jm_hash(bytes->data, bytes->size, 0);
    struct run_seen *run = jm_map_get(&importing->index, launch, strlen(launch));
    if (run)
        return run->hash == hash
                   ? 0
                   : jm_fail(err, -EEXIST, "%.300s has other figures for the same run", run->path);
    struct run_seen **slot = JM_ARRAY_PUSH(importing->runs, importing->run_count);
    if (!slot || !(run = *slot = malloc(sizeof *run + strlen(path) + 1)))
        return -ENOMEM;
    jm_copy_text(run->launch, sizeof run->launch, launch);
    run->hash = hash;
    memcpy(run->path, path, strlen(path) + 1);
    return jm_map_put(&importing->index, run->launch, strlen(launch), run);
}

/* Returns 1, or 0 if the archive has these very bytes. */
static int save(const char *state_dir, const struct jm_identity *identity, int number,
                const struct jm_buffer *bytes, struct jm_error *err)
{
    char part[64], dir[PATH_MAX], path[PATH_MAX];
    snprintf(part, sizeof part, "%s.imported.%d", identity->launch, number);
    struct jm_buffer old = {0};
    bool same = jm_archive_job_dir(state_dir, identity->job_id, dir, sizeof dir) == 0 &&
                jm_path(path, sizeof path, "%s/%s" JM_PROFILE_SUFFIX, dir, part) == 0 &&
                jm_read_file(path, bytes->size, &old, NULL) == 0 && old.size == bytes->size &&
                memcmp(old.data, bytes->data, old.size) == 0;
    jm_buffer_free(&old);
    if (same)
        return 0;
    int rc = jm_archive_save(state_dir, identity->job_id, part, bytes->data, bytes->size, err);
    return rc < 0 ? rc : 1;
}

/* Each host has a part, and the first holds the totals. Returns as save() does. */
static int import_part(struct importing *importing, const struct jm_proxy_profile *from,
                       const char *path, const char *host, int number, struct jm_error *err)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    int rc = jm_proxy_part_outline(from, host, &profile);
    if (rc == 0 && number == 0)
        rc = jm_proxy_part_totals(from, &profile);
    if (rc == 0) {
        jm_profile_encode(&profile, &bytes);
        rc = jm_buffer_status(&bytes);
    }
    if (rc == 0 && number == 0)
        rc = claim_run(importing, profile.identity.launch, &bytes, path, err);
    if (rc == 0)
        rc = save(importing->import->state_dir, &profile.identity, number, &bytes, err);
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory") : rc;
}

static int import_run(struct importing *importing, const struct jm_proxy_profile *from,
                      const char *path, struct jm_error *err)
{
    struct jm_buffer hosts = {0};
    int count = jm_host_list_expand(from->node_list, MAX_HOSTS, &hosts), rc = 0, saved = 0;
    /* A list that cannot be expanded stands as one name. */
    const char *host = count > 0 ? hosts.data : from->node_list;
    for (int i = 0; rc >= 0 && (i == 0 || i < count); i++, host += strlen(host) + 1)
        saved |= rc = import_part(importing, from, path, host, i, err);
    jm_buffer_free(&hosts);
    return rc < 0 ? rc : saved;
}

static void import_file(struct importing *importing, const char *path)
{
    struct jm_import *import = importing->import;
    struct jm_buffer text = {0};
    struct jm_proxy_profile profile = {0};
    struct jm_error err;
    int rc = jm_read_file(path, MAX_FILE_BYTES, &text, NULL);
    if (rc == -EFBIG)
        jm_error_set(&err, "it is larger than the limit of %zu MB", MAX_FILE_BYTES / 1000000);
    else if (rc < 0)
        jm_error_set(&err, "%s", strerror(-rc));
    else if ((rc = jm_proxy_profile_parse(jm_buffer_text(&text), text.size, &profile, &err)) == 0)
        rc = import_run(importing, &profile, path, &err);
    if (rc < 0)
        import->refused(path, err.message);
    ++*(rc < 0 ? &import->failed : rc ? &import->imported : &import->present);
    jm_proxy_profile_free(&profile);
    jm_buffer_free(&text);
}

static int import_folder(struct importing *importing, const char *folder, struct jm_error *err)
{
    struct jm_names names;
    int fd = jm_folder_read(AT_FDCWD, folder, 0, &names), rc = 0;
    if (fd < 0)
        return jm_fail(err, fd, "cannot read %s: %s", folder, strerror(-fd));
    close(fd);
    for (size_t i = 0; i < names.count && rc == 0; i++) {
        char path[PATH_MAX];
        /* macOS leaves a ._NAME beside each file that it copies. */
        if (!jm_ends_with(names.items[i], ".profile") || jm_starts_with(names.items[i], "._") ||
            strcmp(names.items[i], ".profile") == 0)
            continue;
        const char *slash = jm_ends_with(folder, "/") ? "" : "/";
        if (jm_path(path, sizeof path, "%s%s%s", folder, slash, names.items[i]) == 0)
            import_file(importing, path);
        else
            rc = jm_fail(err, -ENAMETOOLONG, "path too long: %s", folder);
    }
    jm_names_free(&names);
    return rc;
}

int jm_proxy_import(struct jm_import *import, const char *path, struct jm_error *err)
{
    struct importing importing = {.import = import};
    char inner[PATH_MAX];
    struct stat status;
    int rc = 0;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        import_file(&importing, path);
    else if (jm_path(inner, sizeof inner, "%s/profiles", path) == 0 && stat(inner, &status) == 0 &&
             S_ISDIR(status.st_mode))
        rc = import_folder(&importing, inner, err);
    else
        rc = import_folder(&importing, path, err);
    for (size_t i = 0; i < importing.run_count; i++)
        free(importing.runs[i]);
    free(importing.runs);
    jm_map_free(&importing.index);
    if (rc == 0 && import->imported + import->present + import->failed == 0)
        return jm_fail(err, -ENOENT, "there is no *.profile in %s; try ~/.proxyprofiles", path);
    return rc;
}
