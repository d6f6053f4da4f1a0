#include "store/journal_file.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#define TITLE_START "jobmeter journal 1, records "
#define LONGEST_ENDING ".18446744073709551615." JM_JOURNAL_SNAPSHOT JM_JOURNAL_DAMAGED

struct head {
    uint32_t size;
    uint32_t size_check;
    uint64_t checksum;
};
_Static_assert(sizeof(struct head) == JM_FRAME_HEAD_BYTES, "a head has no padding");

static uint32_t size_check(const struct head *head)
{
    return htole32((uint32_t)jm_hash(&head->size, sizeof head->size, 0));
}

void jm_frame_put_head(char *to, const void *record, size_t size)
{
    struct head head = {htole32((uint32_t)size), 0, htole64(jm_hash(record, size, 0))};
    head.size_check = size_check(&head);
    memcpy(to, &head, sizeof head);
}

enum jm_frame_state jm_frame_check(const char *bytes, size_t size, size_t *record_size)
{
    struct head head;
    if (size < sizeof head)
        return JM_FRAME_CUT;
    memcpy(&head, bytes, sizeof head);
    if (head.size_check != size_check(&head))
        return JM_FRAME_BAD;
    *record_size = le32toh(head.size);
    if (*record_size > size - sizeof head)
        return JM_FRAME_CUT;
    bool whole = le64toh(head.checksum) == jm_hash(bytes + sizeof head, *record_size, 0);
    return whole ? JM_FRAME_WHOLE : JM_FRAME_BAD;
}

size_t jm_journal_title(const struct jm_journal_spec *spec, char title[JM_JOURNAL_TITLE_MAX])
{
    return (size_t)snprintf(title, JM_JOURNAL_TITLE_MAX, TITLE_START "%u", spec->version);
}

bool jm_journal_title_is_newer(const struct jm_journal_spec *spec, const char *title, size_t size)
{
    char text[JM_JOURNAL_TITLE_MAX] = "";
    memcpy(text, title, size < sizeof text ? size : sizeof text - 1);
    if (!jm_starts_with(text, TITLE_START))
        return true;
    return strtoul(text + strlen(TITLE_START), NULL, 10) > spec->version;
}

static void file_name(const struct jm_journal_spec *spec, struct jm_journal_file file,
                      char name[NAME_MAX + 1])
{
    snprintf(name, NAME_MAX + 1, "%s.%" PRIu64 ".%s%s", spec->name, file.generation,
             file.snapshot ? JM_JOURNAL_SNAPSHOT : JM_JOURNAL_LOG,
             file.damaged ? JM_JOURNAL_DAMAGED : "");
}

void jm_journal_path(const struct jm_journal_spec *spec, struct jm_journal_file file,
                     char path[PATH_MAX])
{
    char name[NAME_MAX + 1];
    file_name(spec, file, name);
    jm_path(path, PATH_MAX, "%s/%s", spec->folder, name);
}

static bool read_name(const struct jm_journal_spec *spec, const char *name,
                      struct jm_journal_file *out)
{
    const char *number = name + strcspn(name, ".");
    char *ending, spelt[NAME_MAX + 1];
    if (*number == '\0')
        return false;
    out->generation = strtoull(number + 1, &ending, 10);
    out->snapshot = jm_starts_with(ending, "." JM_JOURNAL_SNAPSHOT);
    out->damaged = jm_ends_with(ending, JM_JOURNAL_DAMAGED);
    file_name(spec, *out, spelt);
    return out->generation > 0 && strcmp(name, spelt) == 0;
}

static int by_replay_order(const void *left, const void *right)
{
    const struct jm_journal_file *a = left, *b = right;
    if (a->generation != b->generation)
        return a->generation < b->generation ? -1 : 1;
    return a->snapshot != b->snapshot ? b->snapshot - a->snapshot : b->damaged - a->damaged;
}

int jm_journal_list(const struct jm_journal_spec *spec, struct jm_journal_file **files,
                    size_t *count, struct jm_error *err)
{
    *files = NULL;
    *count = 0;
    char longest[PATH_MAX];
    if (jm_path(longest, sizeof longest, "%s/%s" LONGEST_ENDING, spec->folder, spec->name) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the path of the state folder is too long");
    DIR *folder = opendir(spec->folder);
    if (!folder)
        return jm_fail_errno(err, "cannot read %s", spec->folder);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        struct jm_journal_file file, *added;
        if (!read_name(spec, entry->d_name, &file))
            continue;
        if (!(added = JM_ARRAY_PUSH(*files, *count)))
            break;
        *added = file;
    }
    int rc = errno ? jm_fail_errno(err, "cannot read %s", spec->folder) : 0;
    closedir(folder);
    if (*count > 1)
        qsort(*files, *count, sizeof **files, by_replay_order);
    return rc;
}

static int create(const char *path, int flags, struct jm_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
    return fd < 0 ? jm_fail_errno(err, "cannot write %s", path) : fd;
}

int jm_journal_open_log(const struct jm_journal_spec *spec, uint64_t generation,
                        struct jm_error *err)
{
    char path[PATH_MAX];
    jm_journal_path(spec, (struct jm_journal_file){.generation = generation}, path);
    int rc = jm_make_dirs(spec->folder, 0700, err);
    return rc < 0 ? rc : create(path, 0, err);
}

int jm_journal_sync_folder(const struct jm_journal_spec *spec, struct jm_error *err)
{
    int fd = open(spec->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: this file system has no such thing. */
    bool failed = fd < 0 || (fsync(fd) < 0 && errno != EINVAL);
    int rc = failed ? jm_fail_errno(err, "cannot sync %s", spec->folder) : 0;
    if (fd >= 0)
        close(fd);
    return rc;
}

/* Mapped, since malloc() would keep much of a snapshot's memory for good. */
static int grow_image(struct jm_journal_image *image, size_t needed)
{
    size_t capacity = image->capacity ? image->capacity : (size_t)1 << 20;
    while (capacity < needed)
        capacity *= 2;
    void *bytes = image->bytes ? mremap(image->bytes, image->capacity, capacity, MREMAP_MAYMOVE)
                               : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return -ENOMEM;
    image->bytes = bytes;
    image->capacity = capacity;
    return 0;
}

/* Leaves only the size in the head, so that the checksum costs the loop nothing. */
static int add_to_image(void *context, const void *record, size_t size)
{
    struct jm_journal_image *image = context;
    size_t end = image->size + JM_FRAME_HEAD_BYTES + size;
    if (size > UINT32_MAX || (end > image->capacity && grow_image(image, end) < 0))
        return -ENOMEM;
    memcpy(image->bytes + image->size, &size, sizeof size);
    memcpy(image->bytes + end - size, record, size);
    image->size = end;
    return 0;
}

int jm_journal_image_take(const struct jm_journal_spec *spec, struct jm_journal_image *image)
{
    char title[JM_JOURNAL_TITLE_MAX];
    int rc = add_to_image(image, title, jm_journal_title(spec, title));
    if (rc == 0)
        rc = spec->snapshot(spec->context, add_to_image, image);
    return rc < 0 ? rc : add_to_image(image, "", 0);
}

static int write_image(struct jm_journal_image *image, const char *path, struct jm_error *err)
{
    for (size_t at = 0, size; at < image->size; at += JM_FRAME_HEAD_BYTES + size) {
        memcpy(&size, image->bytes + at, sizeof size);
        jm_frame_put_head(image->bytes + at, image->bytes + at + JM_FRAME_HEAD_BYTES, size);
    }
    int fd = create(path, O_TRUNC, err);
    if (fd < 0)
        return fd;
    int rc = jm_write_all(fd, image->bytes, image->size);
    if (rc == 0 && fdatasync(fd) < 0)
        rc = -errno;
    close(fd);
    return rc < 0 ? jm_fail(err, rc, "cannot write %s: %s", path, strerror(-rc)) : 0;
}

/* What stays is not read again, and goes with the next fold. */
static void remove_before(const struct jm_journal_spec *spec, uint64_t generation)
{
    struct jm_journal_file *files;
    size_t count;
    jm_journal_list(spec, &files, &count, NULL);
    for (size_t i = 0; i < count && files[i].generation < generation; i++) {
        char path[PATH_MAX];
        jm_journal_path(spec, files[i], path);
        if (!files[i].damaged)
            unlink(path);
    }
    free(files);
}

int jm_journal_image_store(const struct jm_journal_spec *spec, struct jm_journal_image *image,
                           uint64_t generation, struct jm_error *err)
{
    char path[PATH_MAX], draft[PATH_MAX];
    jm_journal_path(spec, (struct jm_journal_file){generation, .snapshot = true}, path);
    jm_path(draft, sizeof draft, "%s/%s.new", spec->folder, spec->name);
    int rc = write_image(image, draft, err);
    if (rc == 0 && rename(draft, path) < 0)
        rc = jm_fail_errno(err, "cannot write %s", path);
    if (rc < 0)
        unlink(draft);
    else if ((rc = jm_journal_sync_folder(spec, err)) == 0)
        remove_before(spec, generation);
    return rc;
}

void jm_journal_image_free(struct jm_journal_image *image)
{
    if (image->bytes)
        munmap(image->bytes, image->capacity);
    *image = (struct jm_journal_image){0};
}
