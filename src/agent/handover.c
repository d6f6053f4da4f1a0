#include "agent/handover.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/watcher.h"

/* By one run, whose end waits for it. */
#define MAX_SWEPT 20

/* A name is PREFIX TIME-UNIQUE-UID-BYTES, so that a listing alone shows what a user has left. */
struct label {
    double time;
    uint64_t bytes;
};

static bool read_own_label(const char *name, struct label *out)
{
    if (!jm_starts_with(name, JM_HANDOVER_PREFIX))
        return false;
    uint64_t fields[4];
    char *at = (char *)name + strlen(JM_HANDOVER_PREFIX);
    for (size_t i = 0; i < 4; i++)
        fields[i] = strtoull(at + (*at == '-'), &at, 16);
    *out = (struct label){(double)fields[0] / 1e6, fields[3]};
    return fields[2] == geteuid();
}

static bool has_room(DIR *list)
{
    size_t count = 0;
    double bytes = 0;
    struct label label;
    for (const struct dirent *entry; (entry = readdir(list));) {
        if (read_own_label(entry->d_name, &label)) {
            count++;
            bytes += (double)label.bytes;
        }
    }
    return count < JM_HANDOVER_MAX_FOLDERS && bytes < JM_HANDOVER_MAX_BYTES;
}

struct weighing {
    int fd;
    uint64_t bytes;
};

static void weigh(void *context, const char *name)
{
    struct weighing *weighing = context;
    struct stat status;
    if (fstatat(weighing->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
        weighing->bytes += (uint64_t)status.st_size;
}

bool jm_handover_give(const struct jm_part_folder *folder)
{
    char runtime_dir[PATH_MAX], name[NAME_MAX + 1];
    const char *old_name = jm_base_name(folder->path);
    if (!jm_part_is_watched(folder->fd) || faccessat(folder->fd, JM_PART_CHECKPOINT, F_OK, 0) < 0 ||
        jm_path(runtime_dir, sizeof runtime_dir, "%.*s", (int)(old_name - folder->path),
                folder->path) < 0)
        return false;
    DIR *list = opendir(runtime_dir);
    if (!list)
        return false;
    struct weighing weighing = {.fd = folder->fd};
    jm_part_folder_each(folder, "", weigh, &weighing);
    snprintf(name, sizeof name, JM_HANDOVER_PREFIX "%014" PRIx64 "-%08" PRIx32 "-%x-%" PRIx64,
             (uint64_t)(jm_unix_seconds() * 1e6), (uint32_t)jm_unique_bits(), (unsigned)geteuid(),
             weighing.bytes);
    bool given = has_room(list) && renameat(dirfd(list), old_name, dirfd(list), name) == 0;
    closedir(list);
    return given;
}

void jm_handover_sweep(const char *runtime_dir)
{
    DIR *list = opendir(runtime_dir);
    if (!list)
        return;
    bool is_wanted = jm_watcher_is_present(dirfd(list));
    struct label label;
    size_t left = is_wanted ? 0 : MAX_SWEPT;
    for (const struct dirent *entry; left > 0 && (entry = readdir(list));) {
        if (!read_own_label(entry->d_name, &label) ||
            jm_unix_seconds() - label.time < JM_HANDOVER_SECONDS)
            continue;
        left--;
        int fd = jm_part_folder_open_own(dirfd(list), entry->d_name);
        if (fd >= 0) {
            jm_part_folder_remove(fd, dirfd(list), entry->d_name);
            close(fd);
        }
    }
    closedir(list);
}
