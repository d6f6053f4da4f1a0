/* The reader's side of segment/file.h. */
#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "segment/file.h"
#include "segment/header.h"

union header_bytes {
    struct jm_segment_header header;
    char bytes[JM_SEGMENT_HEADER_MAX];
};

static int read_header(int fd, union header_bytes *copy, struct jm_error *err)
{
    const struct jm_segment_header *header = &copy->header;
    ssize_t length = pread(fd, copy, sizeof *copy, 0);
    if (length < 0)
        return jm_fail(err, -EBADMSG, "cannot read its header: %s", strerror(errno));
    if ((size_t)length < sizeof *header)
        return jm_fail(err, -EBADMSG, "it is cut short in its header");
    if (memcmp(header->magic, JM_SEGMENT_MAGIC, sizeof header->magic) != 0 ||
        header->size < sizeof *header || header->size > (size_t)length ||
        header->checksum != jm_segment_checksum(header))
        return jm_fail(err, -EBADMSG, "its header is damaged");
    if (header->version > JM_SEGMENT_VERSION)
        return jm_fail(err, -ENOTSUP, "it has format %u, from a newer jobmeter; this one reads %d",
                       header->version, JM_SEGMENT_VERSION);
    return 0;
}

int jm_segment_inspect(int fd, struct jm_segment_info *out, struct jm_error *err)
{
    union header_bytes copy;
    int rc = read_header(fd, &copy, err);
    if (rc < 0)
        return rc;
    const struct jm_segment_header *header = &copy.header;
    if (header->kind < JM_SEGMENT_VALUES || header->kind > JM_SEGMENT_IO)
        return jm_fail(err, -ENOTSUP, "it is of kind %u, from a newer jobmeter", header->kind);
    if (header->body_size > JM_SEGMENT_BODY_MAX ||
        header->job_size > header->size - sizeof *header || header->place.rank < 0 ||
        header->place.size < 0)
        return jm_fail(err, -EBADMSG, "its header is damaged");
    *out = (struct jm_segment_info){
        .kind = (enum jm_segment_kind)header->kind,
        .process = header->process,
        .place = header->place,
        .created_ns = header->created_ns,
        .job_offset = sizeof *header,
        .job_size = header->job_size,
        .body_offset = header->size,
        .body_size = header->body_size,
    };
    return 0;
}

static bool outlives_its_lock(int fd)
{
    union header_bytes copy;
    struct jm_process_id found = {0};
    return read_header(fd, &copy, NULL) == 0 && (copy.header.flags & JM_SEGMENT_FRAIL_LOCK) &&
           jm_process_find(copy.header.process.pid, &found) == 0 &&
           jm_process_equal(found, copy.header.process);
}

bool jm_segment_is_live(int fd)
{
    /* Shared, so that two agents who ask at once do not take each other for the writer. */
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return true;
    flock(fd, LOCK_UN);
    return outlives_its_lock(fd);
}
