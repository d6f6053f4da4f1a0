#include "collect/process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"

/* Each open file holds a page of kernel memory, which is charged to the job's cgroup. */
#define MAX_KEPT 4096
#define MAX_FILE_BYTES ((size_t)4 << 20)
#define FIRST_READ_BYTES 4000

static int make_path(const struct jm_procfs *fs, struct jm_proc_name name, char path[PATH_MAX])
{
    if (name.tid)
        return jm_path(path, PATH_MAX, "%s/%d/task/%d/%s", fs->root, name.pid, name.tid, name.name);
    if (name.pid)
        return jm_path(path, PATH_MAX, "%s/%d/%s", fs->root, name.pid, name.name);
    return jm_path(path, PATH_MAX, "%s/%s", fs->root, name.name);
}

static int open_name(struct jm_procfs *fs, struct jm_proc_name name)
{
    char path[PATH_MAX];
    if (make_path(fs, name, path) < 0)
        return -ENAMETOOLONG;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        /* Files beyond the new limit are closed as they are next read. */
        fs->max_kept = fs->kept / 2;
        if (fs->spare >= 0)
            close(fs->spare);
        fs->spare = -1;
        fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (fd >= 0)
        return fd;
    return errno == ENOENT ? -ESRCH : -errno;
}

static bool exists(const struct jm_procfs *fs, const char *name)
{
    char path[PATH_MAX];
    return make_path(fs, (struct jm_proc_name){.name = name}, path) == 0 && access(path, F_OK) == 0;
}

void jm_procfs_init(struct jm_procfs *fs, const char *root)
{
    *fs = (struct jm_procfs){.root = root,
                             .spare = open("/", O_PATH | O_CLOEXEC),
                             .tick_seconds = 1.0 / (double)sysconf(_SC_CLK_TCK),
                             .page_bytes = (double)sysconf(_SC_PAGESIZE)};
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        fs->max_kept = limit.rlim_cur / 2 < MAX_KEPT ? (int)(limit.rlim_cur / 2) : MAX_KEPT;
    fs->has_clocks = jm_procfs_read_link(fs, (struct jm_proc_name){.name = "self"}) == 0 &&
                     jm_procfs_value(fs, "") == getpid();
    fs->has_children = exists(fs, "thread-self/children");
    fs->has_schedstat = exists(fs, "thread-self/schedstat");
    struct jm_proc_name delays = {.name = "sys/kernel/task_delayacct"};
    fs->has_delays = jm_procfs_read(fs, delays, NULL) == 0 && jm_procfs_value(fs, "") == 1;
}

void jm_procfs_free(struct jm_procfs *fs)
{
    if (fs->spare >= 0)
        close(fs->spare);
    jm_buffer_free(&fs->text);
}

/* Saves the second read that would only find the end. */
static int read_piece(int fd, struct jm_buffer *text)
{
    jm_buffer_truncate(text, 0);
    char *room = jm_buffer_reserve(text, FIRST_READ_BYTES);
    if (!room)
        return -ENOMEM;
    ssize_t length = pread(fd, room, FIRST_READ_BYTES, 0);
    if (length < 0)
        return -errno;
    jm_buffer_commit(text, (size_t)length);
    return length < FIRST_READ_BYTES ? 0 : jm_read_fd(fd, MAX_FILE_BYTES, text);
}

static int read_name(struct jm_procfs *fs, struct jm_proc_name name, struct jm_proc_file *file,
                     bool in_one_piece)
{
    struct jm_proc_file once = {0};
    if (!file)
        file = &once;
    if (!file->open) {
        if ((file->fd = open_name(fs, name)) < 0)
            return file->fd;
        file->open = true;
        fs->kept++;
    }
    if (fs->text.failed)
        jm_buffer_free(&fs->text);
    int rc = in_one_piece ? read_piece(file->fd, &fs->text)
                          : jm_read_fd(file->fd, MAX_FILE_BYTES, &fs->text);
    /* Most processes of a large job sleep, and are read only once. */
    if (rc < 0 || !file->read_before || fs->kept > fs->max_kept)
        jm_procfs_close(fs, file);
    file->read_before = true;
    return rc == -ENOENT ? -ESRCH : rc;
}

int jm_procfs_read(struct jm_procfs *fs, struct jm_proc_name name, struct jm_proc_file *file)
{
    return read_name(fs, name, file, true);
}

int jm_procfs_read_long(struct jm_procfs *fs, struct jm_proc_name name, struct jm_proc_file *file)
{
    return read_name(fs, name, file, false);
}

int jm_procfs_read_link(struct jm_procfs *fs, struct jm_proc_name name)
{
    char path[PATH_MAX];
    jm_buffer_truncate(&fs->text, 0);
    char *room = jm_buffer_reserve(&fs->text, PATH_MAX);
    if (!room)
        return -ENOMEM;
    if (make_path(fs, name, path) < 0)
        return -ENAMETOOLONG;
    ssize_t length = readlink(path, room, PATH_MAX);
    if (length < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    jm_buffer_commit(&fs->text, (size_t)length);
    return 0;
}

void jm_procfs_close(struct jm_procfs *fs, struct jm_proc_file *file)
{
    if (file->open) {
        close(file->fd);
        fs->kept--;
    }
    file->open = false;
}

static int add_pid(struct jm_pids *pids, uint64_t number)
{
    if (number > INT32_MAX)
        return 0;
    int32_t *item = JM_ARRAY_PUSH(pids->items, pids->count);
    if (!item)
        return -ENOMEM;
    *item = (int32_t)number;
    return 0;
}

static int compare_pids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

void jm_pids_sort(struct jm_pids pids)
{
    if (pids.count > 1)
        qsort(pids.items, pids.count, sizeof *pids.items, compare_pids);
}

int jm_procfs_list(struct jm_procfs *fs, struct jm_proc_name name, size_t limit,
                   struct jm_pids *out)
{
    int fd = open_name(fs, name);
    if (fd < 0)
        return fd;
    DIR *dir = fdopendir(fd);
    if (!dir) {
        close(fd);
        return -EIO;
    }
    int rc = 0;
    for (const struct dirent *entry; rc == 0 && out->count < limit && (entry = readdir(dir));) {
        const char *at = entry->d_name;
        uint64_t number;
        if (jm_procfs_number(&at, &number) && !*at)
            rc = add_pid(out, number);
    }
    closedir(dir);
    return rc;
}

int jm_procfs_children(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_proc_file *file,
                       struct jm_pids *out)
{
    int rc = jm_procfs_read(fs, (struct jm_proc_name){pid, tid, "children"}, file);
    const char *at = jm_buffer_text(&fs->text);
    for (uint64_t child; rc == 0 && jm_procfs_number(&at, &child);)
        rc = add_pid(out, child);
    return rc;
}

int64_t jm_procfs_cpu_ns(const struct jm_procfs *fs, int32_t pid)
{
    /* The id that clock_getcpuclockid() gives, without its system call. */
    clockid_t clock = (clockid_t)(~(uint32_t)pid << 3 | 2);
    struct timespec time;
    if (!fs->has_clocks || clock_gettime(clock, &time) < 0)
        return -1;
    return time.tv_sec * JM_NS_PER_SECOND + time.tv_nsec;
}

double jm_procfs_value(const struct jm_procfs *fs, const char *key)
{
    const char *at = strstr(jm_buffer_text(&fs->text), key);
    uint64_t number;
    if (!at)
        return NAN;
    at += strlen(key);
    return jm_procfs_number(&at, &number) ? (double)number : NAN;
}

bool jm_procfs_number(const char **at, uint64_t *out)
{
    while (**at == ' ' || **at == '\t')
        ++*at;
    const char *first = *at;
    for (*out = 0; **at >= '0' && **at <= '9'; ++*at)
        *out = *out * 10 + (uint64_t)(**at - '0');
    return *at != first;
}
