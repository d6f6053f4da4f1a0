/* This calls the kernel directly: libc's functions lead back into the wrapper, and some are
 * cancellation points. */
#include "intercept/io_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/array.h"
#include "intercept/io_record.h"

#define MOUNT_ID 0x1000U /* STATX_MNT_ID, from Linux 5.8. */
#define NO_ID UINT64_MAX

struct place {
    uint64_t id;
    dev_t device;
};

static struct {
    struct place place;
    bool counted;
    struct jm_io_mount names;
} mounts[JM_IO_MAX_MOUNTS];
static _Atomic unsigned mount_count = 1;
static _Atomic unsigned highest_fd;

_Atomic uint8_t jm_io_fds[JM_IO_MAX_FDS];

static bool is_file(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode) || S_ISLNK(mode);
}

static bool stores_data(const char *type)
{
    static const char *const views[] = {"proc",    "sysfs",   "cgroup",     "cgroup2",
                                        "debugfs", "tracefs", "securityfs", "devpts"};
    for (size_t i = 0; i < JM_COUNT(views); i++)
        if (strcmp(type, views[i]) == 0)
            return false;
    return true;
}

/* Reads mountinfo a byte at a time, since a line may be longer than a handler's stack. */
struct line {
    unsigned field, dash_field;
    uint64_t numbers[3]; /* The id, major and minor. */
    bool in_minor;
    size_t length;
    unsigned digits_left, escaped;
    struct jm_io_mount names;
};

static void add_byte(struct line *line, char *text, size_t size, char c)
{
    if (c == '\\') {
        line->digits_left = 3;
        line->escaped = 0;
        return;
    }
    if (line->digits_left) {
        line->escaped = line->escaped * 8 + (unsigned)(c - '0');
        if (--line->digits_left)
            return;
        c = (char)line->escaped;
    }
    if (line->length + 1 < size)
        text[line->length++] = c;
}

static void take_byte(struct line *line, char c)
{
    if (c == ' ') {
        line->field++;
        line->length = 0;
    } else if (line->field == 2 && c == ':') {
        line->in_minor = true;
    } else if (line->field == 0 || line->field == 2) {
        uint64_t *number = &line->numbers[line->field / 2 + line->in_minor];
        *number = *number * 10 + (uint64_t)(c - '0');
    } else if (line->field == 4) {
        add_byte(line, line->names.point, sizeof line->names.point, c);
    } else if (line->field > 5 && !line->dash_field && c == '-') {
        line->dash_field = line->field;
    } else if (line->dash_field && line->field == line->dash_field + 1) {
        add_byte(line, line->names.type, sizeof line->names.type, c);
    }
}

static bool describes(const struct line *line, struct place place)
{
    return place.id != NO_ID ? line->numbers[0] == place.id
                             : makedev(line->numbers[1], line->numbers[2]) == place.device;
}

static bool find_names(struct place place, struct jm_io_mount *out)
{
    static char bytes[1024];
    static struct line line;
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = false;
    line = (struct line){0};
    for (long size; !found && (size = syscall(SYS_read, fd, bytes, sizeof bytes)) > 0;) {
        for (long i = 0; i < size && !found; i++) {
            if (bytes[i] != '\n')
                take_byte(&line, bytes[i]);
            else if (!(found = describes(&line, place)))
                line = (struct line){0};
        }
    }
    syscall(SYS_close, fd);
    if (found)
        *out = line.names;
    return found;
}

/* 0 if it is not among those met so far. */
static unsigned search(struct place place)
{
    /* Pairs with the release in add_mount(). */
    unsigned count = atomic_load_explicit(&mount_count, memory_order_acquire);
    for (unsigned i = 1; i < count; i++)
        if (mounts[i].place.device == place.device &&
            (place.id == NO_ID || mounts[i].place.id == place.id))
            return mounts[i].counted ? i : JM_IO_NO_FILE;
    return 0;
}

static unsigned add_mount(struct place place)
{
    struct jm_io_turn turn;
    if (mount_count == JM_IO_MAX_MOUNTS || !jm_io_take_turn(&turn))
        return JM_IO_UNKNOWN_MOUNT;
    unsigned count = mount_count;
    if (!search(place) && count < JM_IO_MAX_MOUNTS) {
        mounts[count].place = place;
        mounts[count].counted =
            !find_names(place, &mounts[count].names) || stores_data(mounts[count].names.type);
        atomic_store_explicit(&mount_count, count + 1, memory_order_release);
    }
    jm_io_end_turn(&turn);
    return search(place);
}

/* False for what is no file. statx, unlike fstat, does not make a network file system ask its
 * servers for the size. */
static bool locate(int folder, const char *path, struct place *out)
{
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    union {
        struct statx status;
        uint64_t words[32]; /* Older headers have no name for the mount's id. */
        struct stat old;
    } got;
    if (syscall(SYS_statx, folder, path, flags | AT_STATX_DONT_SYNC, STATX_TYPE | MOUNT_ID, &got) ==
        0) {
        *out = (struct place){got.status.stx_mask & MOUNT_ID ? got.words[18] : NO_ID,
                              makedev(got.status.stx_dev_major, got.status.stx_dev_minor)};
        return is_file(got.status.stx_mode);
    }
    if (errno == EBADF || syscall(SYS_newfstatat, folder, path, &got, flags) < 0)
        return false;
    *out = (struct place){NO_ID, got.old.st_dev};
    return is_file(got.old.st_mode);
}

unsigned jm_io_look_up(int fd)
{
    if (fd < 0 || !jm_io_is_counting())
        return JM_IO_NO_FILE;
    int saved_errno = errno;
    errno = 0;
    struct place place;
    unsigned mount = locate(fd, "", &place) ? search(place) : JM_IO_NO_FILE;
    bool is_open = errno != EBADF;
    if (!mount)
        mount = add_mount(place);
    if (is_open && (unsigned)fd < JM_IO_MAX_FDS) {
        for (unsigned highest = highest_fd; (unsigned)fd > highest;)
            if (atomic_compare_exchange_weak(&highest_fd, &highest, (unsigned)fd))
                break;
        atomic_store_explicit(&jm_io_fds[fd], (uint8_t)(mount + 1), memory_order_relaxed);
    }
    errno = saved_errno;
    return mount;
}

unsigned jm_io_forget(int fd)
{
    unsigned known = jm_io_known(fd);
    if (!known)
        return JM_IO_NO_FILE;
    atomic_store_explicit(&jm_io_fds[fd], 0, memory_order_relaxed);
    return known - 1;
}

void jm_io_forget_range(unsigned first, unsigned last)
{
    for (unsigned fd = first, highest = highest_fd; fd <= last && fd <= highest; fd++)
        jm_io_forget((int)fd);
}

unsigned jm_io_mount_at(int folder, const char *path, dev_t device, mode_t mode)
{
    if (!is_file(mode) || !jm_io_is_counting())
        return JM_IO_NO_FILE;
    struct place place = {NO_ID, device}, exact;
    unsigned mount = search(place);
    if (mount || mount_count == JM_IO_MAX_MOUNTS)
        return mount;
    int saved_errno = errno;
    mount = add_mount(locate(folder, path, &exact) && exact.device == device ? exact : place);
    errno = saved_errno;
    return mount;
}

const struct jm_io_mount *jm_io_mount_names(unsigned mount)
{
    return &mounts[mount].names;
}
