#include "agent/daemon/observer/mirror_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/observer/folders.h"
#include "agent/daemon/observer/rise.h"
#include "agent/handover.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "segment/spool.h"

#define MAX_ENTRIES 65536
#define MAX_SPOOLS 1024

bool jm_mirror_is_handed_over(const struct jm_mirror *mirror)
{
    return jm_starts_with(jm_base_name(mirror->path), JM_HANDOVER_PREFIX);
}

bool jm_mirror_is_gone(const struct jm_mirror *mirror)
{
    struct stat status;
    return fstat(mirror->fd, &status) < 0 || status.st_nlink == 0;
}

bool jm_mirror_has_changed(const struct jm_mirror *mirror, const char *name,
                           const struct jm_file_version *version)
{
    struct stat status;
    return fstatat(mirror->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_ino != version->inode || status.st_ctim.tv_sec != version->changed.tv_sec ||
            status.st_ctim.tv_nsec != version->changed.tv_nsec);
}

static int decode_file(int fd, size_t size, struct jm_profile *out)
{
    struct jm_buffer bytes = {0};
    int rc = jm_read_fd(fd, size, &bytes);
    if (rc == 0)
        rc = jm_profile_decode(jm_buffer_text(&bytes), bytes.size, out, NULL);
    jm_buffer_free(&bytes);
    return rc;
}

int jm_mirror_read_profile(struct jm_mirror *mirror, const char *name,
                           struct jm_file_version *version, struct jm_profile *out)
{
    if (!jm_mirror_has_changed(mirror, name, version))
        return -EALREADY;
    struct stat status;
    int fd = jm_open_users_file(mirror->fd, name, mirror->account->uid, &status);
    if (fd < 0)
        return fd;
    double size = (double)status.st_size;
    int rc = size > mirror->account->all->limits[JM_QUOTA_FILE_BYTES] ? -EFBIG : -EDQUOT;
    if (jm_account_take(mirror->account, JM_QUOTA_FILE_BYTES, size - version->charged_bytes)) {
        *version = (struct jm_file_version){status.st_ino, status.st_ctim, size};
        rc = decode_file(fd, (size_t)status.st_size, out);
    }
    close(fd);
    return rc;
}

void jm_mirror_forget(struct jm_mirror *mirror, struct jm_file_version *version)
{
    jm_account_give(mirror->account, JM_QUOTA_FILE_BYTES, version->charged_bytes);
    *version = (struct jm_file_version){0};
}

static bool is_part_name(const char *name)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-%+";
    size_t length = strlen(name);
    return strspn(name, "0123456789abcdef") == 16 && name[16] == '.' && length <= 128 &&
           strspn(name, plain) == length;
}

bool jm_mirror_read_destination(const struct jm_mirror *mirror, const char *state_dir,
                                char name[NAME_MAX + 1], bool *saves_there)
{
    char text[NAME_MAX + PATH_MAX + 2] = "";
    struct stat status;
    int fd = jm_open_users_file(mirror->fd, JM_PART_DESTINATION, mirror->account->uid, &status);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 2);
    close(fd);
    if (size <= 0 || !is_part_name(text))
        return false;
    jm_copy_text(name, NAME_MAX + 1, text);
    /* By its spelling alone: to look a user's path up might hang. */
    *saves_there = strcmp(text + strlen(text) + 1, state_dir) == 0;
    return true;
}

bool jm_mirror_is_forsaken(const struct jm_mirror *mirror)
{
    struct stat status;
    return jm_mirror_is_handed_over(mirror) && fstat(mirror->fd, &status) == 0 &&
           jm_unix_seconds() - (double)status.st_mtime > JM_HANDOVER_SECONDS;
}

static void list_segment(struct jm_mirror *mirror, const char *name)
{
    struct jm_read_segment *segment = jm_map_get(&mirror->segments_by_name, name, strlen(name));
    if (segment) {
        segment->is_listed = true;
        return;
    }
    struct stat status;
    struct jm_segment_info info;
    int fd = jm_open_users_file(mirror->fd, name, mirror->account->uid, &status);
    if (fd < 0)
        return;
    if (jm_segment_inspect(fd, &info, NULL) == 0)
        segment = jm_segments_add(&mirror->segments, mirror->part, name, status.st_ino, &info);
    if (segment)
        segment->is_listed =
            jm_map_put(&mirror->segments_by_name, segment->path, strlen(name), segment) == 0;
    close(fd);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void list_folder(struct jm_mirror *mirror, struct jm_names *spools)
{
    DIR *listing = jm_list_folder(mirror->fd);
    if (!listing)
        return;
    /* The last checkpoint has all that the segments had. */
    bool wants_segments = !jm_mirror_is_handed_over(mirror);
    const struct dirent *entry;
    for (size_t i = 0; i < MAX_ENTRIES && (entry = readdir(listing)); i++) {
        const char *name = entry->d_name;
        if (name[0] == '.')
            continue;
        if (wants_segments && jm_ends_with(name, JM_SEGMENT_SUFFIX))
            list_segment(mirror, name);
        else if (strstr(name, JM_SPOOL_SUFFIX) && spools->count < MAX_SPOOLS &&
                 JM_ARRAY_PUSH(spools->items, spools->count) &&
                 !(spools->items[spools->count - 1] = strdup(name)))
            spools->count--;
    }
    closedir(listing);
    if (spools->count > 0)
        qsort(spools->items, spools->count, sizeof *spools->items, by_name);
}

/* Returns whether it has changed. */
static bool read_retired(struct jm_mirror *mirror)
{
    struct jm_retired retired = {0};
    jm_profile_init(&retired.profile);
    int rc =
        jm_mirror_read_profile(mirror, JM_RETIRED_FILE, &mirror->retired_version, &retired.profile);
    for (size_t i = 0; i < retired.profile.param_count && rc == 0; i++) {
        char *name = retired.profile.params[i].name;
        rc = jm_map_put(&retired.names, name, strlen(name), name);
    }
    jm_retired_free(rc == 0 ? &mirror->retired : &retired);
    if (rc == 0)
        mirror->retired = retired;
    return rc == 0;
}

/* The retired totals are read after the segments. A segment that they include is then either named
 * in them or deleted, so the sum may miss one for a tick, but never has one twice. */
bool jm_mirror_read_segments(struct jm_mirror *mirror, struct jm_names *spools)
{
    struct jm_segments *segments = &mirror->segments;
    list_folder(mirror, spools);
    for (size_t i = 0; i < segments->count; i++)
        jm_segments_read(segments, mirror->part, segments->items[i], mirror->fd);
    bool has_retired_more = read_retired(mirror), is_live = false, has_dropped = false;
    for (size_t i = segments->count; i-- > 0;) {
        struct jm_read_segment *segment = segments->items[i];
        if (segment->is_listed && !jm_retired_includes(&mirror->retired, segment->path) &&
            (!has_retired_more ||
             faccessat(mirror->fd, segment->path, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)) {
            segment->is_listed = false;
            is_live |= !segment->source->ended;
            continue;
        }
        jm_map_remove(&mirror->segments_by_name, segment->path, strlen(segment->path));
        jm_segments_remove(segments, mirror->part, i);
        has_dropped = true;
    }
    if (has_dropped || has_retired_more)
        jm_segments_drop_sum(segments);
    if (segments->count > 0 || has_retired_more)
        jm_rise_series(mirror->part,
                       jm_segments_sum(segments, mirror->part->observer->clock,
                                       &mirror->retired.profile.tally, false),
                       JM_RISE_NEW);
    return is_live;
}

void jm_mirror_drop_segments(struct jm_mirror *mirror)
{
    jm_segments_free(&mirror->segments, mirror->part);
    jm_map_free(&mirror->segments_by_name);
    jm_retired_free(&mirror->retired);
    jm_mirror_forget(mirror, &mirror->retired_version);
}
