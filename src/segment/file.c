/* Making a segment. */
#include "segment/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "segment/header.h"
#include "segment/origin.h"

#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW)
#define READ_WRITE (PROT_READ | PROT_WRITE)
/* Clear of the numbers that programs and shells pick for themselves. */
#define HIGH_FD 700

/* Growing a file past the limit raises SIGXFSZ, which kills. */
static bool within_file_size_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

/* Touching a hole in a file on a full tmpfs raises SIGBUS. */
static bool allocate(int fd, size_t size)
{
    int rc = EINTR;
    for (int tries = 0; rc == EINTR && tries < 100; tries++)
        rc = posix_fallocate(fd, 0, (off_t)size);
    return rc == 0;
}

/* The mapping keeps the open file, and so its lock, after the descriptor is closed. */
static void *map_new_file(int folder, const char *name, size_t size)
{
    int fd = openat(folder, name, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return MAP_FAILED;
    fchmod(fd, 0600); /* The job's umask could shut its own agent out. */
    void *mapping = MAP_FAILED;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && allocate(fd, size))
        mapping = mmap(NULL, size, READ_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return mapping;
}

/* overlayfs maps the file beneath the one that was locked, so there the lock went with the
 * descriptor, and one has to stay open. */
static bool secure_lock(int folder, const char *name, struct jm_segment *segment)
{
    int fd = openat(folder, name, OPEN_FLAGS);
    if (fd < 0)
        return false;
    struct stat status;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) < 0;
    if (!locked && fstat(fd, &status) == 0) {
        int kept = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_FD);
        if (kept < 0)
            kept = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        locked = kept >= 0;
        segment->lock_fd = locked ? kept : 0;
        segment->lock_device = status.st_dev;
        segment->lock_inode = status.st_ino;
    }
    close(fd);
    return locked;
}

/* The job may have closed the descriptor, and opened a file of its own under that number. */
static void drop_lock_fd(struct jm_segment *segment)
{
    struct stat status;
    if (segment->lock_fd && fstat(segment->lock_fd, &status) == 0 &&
        status.st_dev == segment->lock_device && status.st_ino == segment->lock_inode)
        close(segment->lock_fd);
    segment->lock_fd = 0;
}

static struct jm_segment_header describe(enum jm_segment_kind kind, size_t body_size,
                                         const struct jm_segment_origin *origin)
{
    size_t job_size = strlen(origin->job);
    if (job_size > JM_SEGMENT_JOB_MAX)
        job_size = 0;
    struct jm_segment_header header = {
        .version = JM_SEGMENT_VERSION,
        .size = (uint32_t)((sizeof header + job_size + 63) / 64 * 64),
        .kind = kind,
        .body_size = body_size,
        .created_ns = jm_monotonic_ns(),
        .process = jm_process_self(),
        .place = origin->place,
        .job_size = (uint32_t)job_size,
    };
    memcpy(header.magic, JM_SEGMENT_MAGIC, sizeof header.magic);
    return header;
}

static void write_header(struct jm_segment *segment, const struct jm_segment_header *header,
                         const char *job)
{
    struct jm_segment_header *stored = segment->mapping;
    *stored = *header;
    memcpy(stored + 1, job, header->job_size);
    stored->flags = segment->lock_fd ? JM_SEGMENT_FRAIL_LOCK : 0;
    stored->checksum = jm_segment_checksum(stored);
    segment->body = (char *)stored + header->size;
    segment->body_size = header->body_size;
}

static bool create_in(int folder, const struct jm_segment_header *header, const char *job,
                      struct jm_segment *out)
{
    size_t size = header->size + header->body_size;
    if (!within_file_size_limit(size))
        return false;
    char draft[64], name[64];
    uint64_t unique = jm_unique_bits();
    snprintf(draft, sizeof draft, ".%016" PRIx64 JM_SEGMENT_DRAFT_SUFFIX, unique);
    snprintf(name, sizeof name, "%" PRId32 "-%016" PRIx64 JM_SEGMENT_SUFFIX, header->process.pid,
             unique);
    *out = (struct jm_segment){
        .shared = true, .mapping = map_new_file(folder, draft, size), .mapping_size = size};
    if (out->mapping != MAP_FAILED) {
        if (secure_lock(folder, draft, out)) {
            write_header(out, header, job);
            if (renameat(folder, draft, folder, name) == 0)
                return true;
        }
        drop_lock_fd(out);
        munmap(out->mapping, size);
    }
    unlinkat(folder, draft, 0);
    return false;
}

static bool create_shared(enum jm_segment_kind kind, size_t body_size, struct jm_segment *out)
{
    struct jm_segment_origin origin;
    int folder = jm_segment_origin_open(&origin);
    if (folder < 0)
        return false;
    struct jm_segment_header header = describe(kind, body_size, &origin);
    bool created = create_in(folder, &header, origin.job, out);
    close(folder);
    return created;
}

static int create_private(size_t body_size, struct jm_segment *out)
{
    *out = (struct jm_segment){0};
    size_t size = body_size ? body_size : 1;
    void *mapping = mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return -ENOMEM;
    *out = (struct jm_segment){
        .body = mapping, .body_size = body_size, .mapping = mapping, .mapping_size = size};
    return 0;
}

int jm_segment_create(enum jm_segment_kind kind, size_t body_size, struct jm_segment *out)
{
    int saved_errno = errno, cancel_state, rc = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (body_size > JM_SEGMENT_BODY_MAX || !create_shared(kind, body_size, out))
        rc = create_private(body_size, out);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return rc;
}

void jm_segment_detach(struct jm_segment *segment)
{
    if (!segment->mapping)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* Replacing a whole mapping needs no new address space, and nothing is reserved for it. */
    (void)mmap(segment->mapping, segment->mapping_size, READ_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    drop_lock_fd(segment);
    segment->shared = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
