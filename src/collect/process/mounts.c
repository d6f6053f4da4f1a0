#include "collect/process/mounts.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/mount_line.h"

#define MAX_PROCESSES_PER_SAMPLE 8
#define MAX_FILES_PER_PROCESS 128
#define MAX_BACKOFF_SHIFT 4

struct jm_mount_point {
    char *path;
    char type[32];
    bool remote;
};

static bool is_remote(const char *type)
{
    static const char *const types[] = {
        "nfs",   "nfs4", "lustre", "gpfs",   "beegfs",   "ceph",   "cifs", "smb3",
        "9p",    "afs",  "panfs",  "wekafs", "virtiofs", "pvfs2",  "dvs",  "orangefs",
        "ocfs2", "gfs2", "coda",   "vboxsf", "fuse",     "fuseblk"};
    for (size_t i = 0; i < JM_COUNT(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    /* lxcfs stands in for files of /proc. */
    return jm_starts_with(type, "fuse.") && strcmp(type, "fuse.lxcfs") != 0;
}

static void clear_table(struct jm_mount_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->items[i].path);
    free(table->items);
    *table = (struct jm_mount_table){0};
}

void jm_mounts_free(struct jm_mounts *mounts, struct jm_procfs *fs)
{
    clear_table(&mounts->own);
    jm_procfs_close(fs, &mounts->own_file);
}

/* The mount that holds `path`: the deepest, and of equals the last. */
static const struct jm_mount_point *find_mount(const struct jm_mount_table *table, const char *path)
{
    const struct jm_mount_point *best = NULL;
    size_t best_length = 0;
    for (size_t i = 0; path[0] == '/' && i < table->count; i++) {
        const char *folder = table->items[i].path;
        size_t length = strlen(folder);
        if (length >= best_length && jm_path_below(path, folder)) {
            best = &table->items[i];
            best_length = length;
        }
    }
    return best;
}

static int add_line(struct jm_mount_table *table, char *line)
{
    struct jm_mount parsed;
    if (!jm_mount_parse(line, &parsed))
        return 0;
    struct jm_mount_point mount = {.remote = is_remote(parsed.type)}, *added = NULL;
    jm_copy_text(mount.type, sizeof mount.type, parsed.type);
    if (!(mount.path = strdup(parsed.point)) ||
        !(added = JM_ARRAY_PUSH(table->items, table->count))) {
        free(mount.path);
        return -ENOMEM;
    }
    *added = mount;
    return 0;
}

/* Leaves the table empty if nothing in it is remote. */
static int read_table(struct jm_mount_table *table, struct jm_procfs *fs, struct jm_proc_name name,
                      struct jm_proc_file *file)
{
    clear_table(table);
    if (jm_procfs_read_long(fs, name, file) < 0)
        return 0;
    int rc = 0;
    for (char *rest = fs->text.data, *line; rc == 0 && (line = strsep(&rest, "\n"));)
        rc = add_line(table, line);
    for (size_t i = 0; rc == 0 && i < table->count; i++)
        if (table->items[i].remote)
            return 0;
    clear_table(table);
    return rc;
}

static int refresh_own(struct jm_mounts *mounts, struct jm_procfs *fs)
{
    /* The kernel signals POLLPRI when the mounts have changed. */
    struct pollfd changed = {.fd = mounts->own_file.fd, .events = POLLPRI};
    if (mounts->own_file.open && poll(&changed, 1, 0) == 0)
        return 0;
    if (jm_procfs_read_link(fs, (struct jm_proc_name){.name = "self/ns/mnt"}) == 0)
        jm_copy_text(mounts->own_namespace, sizeof mounts->own_namespace, fs->text.data);
    mounts->own_file.read_before = true;
    return read_table(&mounts->own, fs, (struct jm_proc_name){.name = "self/mountinfo"},
                      &mounts->own_file);
}

static const struct jm_mount_point *remote_link(const struct jm_mount_table *table,
                                                struct jm_procfs *fs, int32_t pid, const char *name)
{
    if (jm_procfs_read_link(fs, (struct jm_proc_name){pid, 0, name}) < 0)
        return NULL;
    const struct jm_mount_point *mount = find_mount(table, fs->text.data);
    return mount && mount->remote ? mount : NULL;
}

static const struct jm_mount_point *find_use(const struct jm_mount_table *table,
                                             struct jm_forest *forest,
                                             const struct jm_member *member)
{
    struct jm_pids *fds = &forest->found;
    const struct jm_mount_point *mount = NULL;
    fds->count = 0;
    jm_procfs_list(&forest->fs, (struct jm_proc_name){member->pid, 0, "fd"}, MAX_FILES_PER_PROCESS,
                   fds);
    for (size_t i = 0; !mount && i < fds->count; i++) {
        char name[16];
        snprintf(name, sizeof name, "fd/%d", fds->items[i]);
        mount = remote_link(table, &forest->fs, member->pid, name);
    }
    /* Files that are open only for moments are most likely in the working folder. */
    if (!mount && member->group->used_files)
        mount = remote_link(table, &forest->fs, member->pid, "cwd");
    return mount;
}

static int report(const struct jm_mount_point *mount, struct jm_profile *profile)
{
    struct jm_buffer why = {0};
    jm_buffer_printf(&why, "waiting for files on %s (%s) can look like sleep", mount->path,
                     mount->type);
    int rc = jm_buffer_status(&why);
    if (rc == 0)
        rc = jm_profile_add_gap(profile, JM_GAP_NETWORK_IO, why.data, NULL);
    jm_buffer_free(&why);
    return rc;
}

static int check_member(struct jm_mounts *mounts, struct jm_forest *forest,
                        const struct jm_member *member, struct jm_profile *profile)
{
    struct jm_procfs *fs = &forest->fs;
    /* Another namespace's file is not kept open: that would keep its mounts alive. */
    struct jm_mount_table foreign = {0}, *table = &mounts->own;
    int rc = 0;
    if (jm_procfs_read_link(fs, (struct jm_proc_name){member->pid, 0, "ns/mnt"}) == 0 &&
        strcmp(fs->text.data, mounts->own_namespace) != 0) {
        table = &foreign;
        rc = read_table(table, fs, (struct jm_proc_name){member->pid, 0, "mountinfo"}, NULL);
    }
    const struct jm_mount_point *mount = table->count ? find_use(table, forest, member) : NULL;
    if (mount) {
        rc = report(mount, profile);
        mounts->reported = rc == 0;
    }
    clear_table(&foreign);
    return rc;
}

int jm_mounts_check(struct jm_mounts *mounts, struct jm_forest *forest, struct jm_profile *profile)
{
    int checked = 0, rc = 0;
    /* The youngest first: shells and launchers come before the programs that do the work. */
    for (size_t i = forest->member_count; i-- > 0 && rc == 0 && !mounts->reported;) {
        struct jm_member *member = forest->members[i];
        if (!jm_member_is_alive(member) || !member->group->was_off_cpu ||
            forest->sample < member->next_file_scan)
            continue;
        if (checked == MAX_PROCESSES_PER_SAMPLE ||
            (!checked++ && refresh_own(mounts, &forest->fs) < 0))
            break;
        /* Most programs open their files early. */
        unsigned shift = member->file_scans++ / 2;
        member->next_file_scan =
            forest->sample + (1U << (shift < MAX_BACKOFF_SHIFT ? shift : MAX_BACKOFF_SHIFT));
        rc = check_member(mounts, forest, member, profile);
    }
    return rc;
}
