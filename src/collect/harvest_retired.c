#include "collect/harvest_retired.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "segment/file.h"

#define MAX_BYTES ((size_t)256 << 20)

/* Stops at the first hole: we write none, and one may be of any size. */
static int read_written_part(int fd, struct jm_buffer *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -EBADMSG;
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    size_t size = (size_t)(hole < 0 ? status.st_size : hole);
    if (size > MAX_BYTES)
        return -EBADMSG;
    char *room = jm_buffer_reserve(out, size);
    if (!room)
        return -ENOMEM;
    ssize_t length = pread(fd, room, size, 0);
    jm_buffer_commit(out, length < 0 ? 0 : (size_t)length);
    return 0;
}

static int read_profile(struct jm_retired *retired, struct jm_error *err)
{
    int fd = open(retired->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        bool not_ours = errno == ELOOP || errno == ENXIO || errno == EACCES;
        int rc = jm_fail_errno(err, "unreadable");
        return not_ours ? -EBADMSG : rc;
    }
    struct jm_buffer bytes = {0};
    int rc = read_written_part(fd, &bytes);
    close(fd);
    if (rc == 0)
        rc = jm_profile_decode(jm_buffer_text(&bytes), bytes.size, &retired->profile, err);
    else
        jm_error_set(err, "not a file that jobmeter wrote");
    jm_buffer_free(&bytes);
    return rc == -ENOTSUP ? -EBADMSG : rc;
}

static int index_name(struct jm_retired *retired, char *name)
{
    retired->unsaved = true;
    return jm_map_put(&retired->names, name, strlen(name), name);
}

int jm_retired_load(struct jm_retired *out, const char *dir, struct jm_error *err)
{
    *out = (struct jm_retired){0};
    jm_profile_init(&out->profile);
    if (asprintf(&out->path, "%s/" JM_RETIRED_FILE, dir) < 0) {
        out->path = NULL;
        return -ENOMEM;
    }
    int rc = read_profile(out, err);
    out->unsaved = rc < 0;
    for (size_t i = 0; i < out->profile.param_count; i++)
        if (index_name(out, out->profile.params[i].name) < 0)
            return -ENOMEM;
    return rc;
}

void jm_retired_free(struct jm_retired *retired)
{
    jm_profile_free(&retired->profile);
    jm_map_free(&retired->names);
    free(retired->path);
    retired->path = NULL;
}

int jm_retired_add_name(struct jm_retired *retired, const char *name)
{
    struct jm_profile *profile = &retired->profile;
    struct jm_param *param = JM_ARRAY_PUSH(profile->params, profile->param_count);
    if (!param)
        return -ENOMEM;
    if (jm_set_text(&param->name, name) == 0 && index_name(retired, param->name) == 0)
        return 0;
    free(param->name);
    profile->param_count--;
    return -ENOMEM;
}

bool jm_retired_includes(const struct jm_retired *retired, const char *name)
{
    return jm_map_get(&retired->names, name, strlen(name)) != NULL;
}

/* True once nothing of that name can be read as a segment. The name may come from the file. */
static bool delete_segment(int dir_fd, const char *name)
{
    return strchr(name, '/') || !jm_ends_with(name, JM_SEGMENT_SUFFIX) ||
           unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT || errno == EISDIR;
}

static void delete_segments(struct jm_retired *retired, int dir_fd)
{
    struct jm_profile *profile = &retired->profile;
    size_t kept = 0;
    for (size_t i = 0; i < profile->param_count; i++) {
        struct jm_param param = profile->params[i];
        if (delete_segment(dir_fd, param.name)) {
            jm_map_remove(&retired->names, param.name, strlen(param.name));
            free(param.name);
            free(param.value);
        } else {
            profile->params[kept++] = param;
        }
    }
    profile->param_count = kept;
}

int jm_retired_commit(struct jm_retired *retired, int dir_fd, struct jm_error *err)
{
    if (!retired->unsaved)
        return 0;
    struct jm_buffer bytes = {0};
    jm_profile_encode(&retired->profile, &bytes);
    int rc = jm_buffer_status(&bytes) < 0
                 ? jm_fail(err, -ENOMEM, "no memory to write %s", retired->path)
                 : jm_replace_file(retired->path, bytes.data, bytes.size, 0600, err);
    jm_buffer_free(&bytes);
    if (rc < 0)
        return rc;
    retired->unsaved = false;
    delete_segments(retired, dir_fd);
    return 0;
}
