#include "collect/node/mountinfo.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "collect/node/source.h"

#define MAX_MOUNTINFO_BYTES (16 << 20)

int jm_mountinfo_read(struct jm_sampling *sampler, struct jm_mountinfo *mounts)
{
    char path[PATH_MAX];
    *mounts = (struct jm_mountinfo){0};
    jm_path(path, sizeof path, "%s/self/mountinfo", sampler->roots.proc);
    int rc = jm_read_file(path, MAX_MOUNTINFO_BYTES, &mounts->text, &sampler->err);
    if (rc < 0)
        return rc;
    for (char *rest = mounts->text.data, *line; (line = strsep(&rest, "\n"));) {
        struct jm_mount mount;
        if (!jm_mount_parse(line, &mount))
            continue;
        if (!JM_ARRAY_PUSH(mounts->items, mounts->count))
            return jm_fail(&sampler->err, -ENOMEM, "no memory for %s", path);
        mounts->items[mounts->count - 1] = mount;
    }
    return mounts->count ? 0 : jm_garbled(sampler, sampler->roots.proc, "self/mountinfo");
}

void jm_mountinfo_free(struct jm_mountinfo *mounts)
{
    free(mounts->items);
    jm_buffer_free(&mounts->text);
}
