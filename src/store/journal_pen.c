#include "store/journal_pen.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/journal_file.h"

#define PATIENCE_NS (2 * JM_NS_PER_SECOND)
#define KEPT_BYTES 65536
#define ZFS_MAGIC 0x2fc12fc1

void jm_journal_pen_init(struct jm_journal_pen *pen, const struct jm_journal_spec *spec)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, ZFS_MAGIC,       OVERLAYFS_SUPER_MAGIC,
                                     TMPFS_MAGIC};
    struct statfs disk;
    bool known = statfs(spec->folder, &disk) == 0;
    *pen = (struct jm_journal_pen){.spec = spec, .may_hang = true};
    for (size_t i = 0; known && i < JM_COUNT(local); i++)
        pen->may_hang &= (uint32_t)disk.f_type != local[i];
}

static void add_frame(struct jm_buffer *out, const void *record, size_t size)
{
    char head[JM_FRAME_HEAD_BYTES];
    jm_frame_put_head(head, record, size);
    jm_buffer_append(out, head, sizeof head);
    jm_buffer_append(out, record, size);
}

static void write_frames(void *context)
{
    struct jm_journal_pen *pen = context;
    pen->rc = 0;
    for (size_t done = 0; pen->rc == 0 && done < pen->frames.size;) {
        ssize_t written = pwrite(pen->fd, pen->frames.data + done, pen->frames.size - done,
                                 (off_t)(pen->offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            pen->rc = written == 0 ? -EIO : -errno;
    }
    if (pen->rc < 0 && ftruncate(pen->fd, (off_t)pen->offset) < 0)
        pen->rc = -EIO;
}

static int write_on_worker(struct jm_journal_pen *pen)
{
    if (!pen->worker && jm_worker_create(&pen->worker) < 0)
        return -ENOMEM;
    if (jm_worker_submit(pen->worker, write_frames, pen) < 0 ||
        !jm_worker_wait(pen->worker, PATIENCE_NS))
        return -ETIMEDOUT;
    return pen->rc;
}

int jm_journal_pen_write(struct jm_journal_pen *pen, int fd, size_t *log_bytes, const void *record,
                         size_t size)
{
    jm_buffer_truncate(&pen->frames, 0);
    if (*log_bytes == 0) {
        char title[JM_JOURNAL_TITLE_MAX];
        add_frame(&pen->frames, title, jm_journal_title(pen->spec, title));
    }
    add_frame(&pen->frames, record, size);
    pen->fd = fd;
    pen->offset = *log_bytes;
    int rc = size > UINT32_MAX ? -EFBIG : jm_buffer_status(&pen->frames);
    if (rc == 0 && pen->may_hang) {
        rc = write_on_worker(pen);
    } else if (rc == 0) {
        write_frames(pen);
        rc = pen->rc;
    }
    if (rc == 0)
        *log_bytes += pen->frames.size;
    if (rc != -ETIMEDOUT && (pen->frames.failed || pen->frames.capacity > KEPT_BYTES))
        jm_buffer_free(&pen->frames);
    return rc;
}

bool jm_journal_pen_is_idle(const struct jm_journal_pen *pen)
{
    return !pen->worker || jm_worker_wait(pen->worker, 0);
}

void jm_journal_pen_free(struct jm_journal_pen *pen)
{
    jm_worker_destroy(pen->worker);
    jm_buffer_free(&pen->frames);
}
