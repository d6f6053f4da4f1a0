#include "collect/node/mountinfo.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "collect/node/source.h"

#define MAX_MOUNTINFO_BYTES (16 << 20)

/* Blanks and backslashes stand as three octal digits. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

static bool parse_mount(char *line, struct jm_mount *mount)
{
    char *tail = strstr(line, " - "), *words[6];
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < JM_COUNT(words); i++)
        if (!(words[i] = strsep(&line, " ")))
            return false;
    *mount = (struct jm_mount){.device = words[2],
                               .root = unescape(words[3]),
                               .point = unescape(words[4]),
                               .options = words[5],
                               .type = strsep(&tail, " ")};
    strsep(&tail, " "); /* The source. */
    mount->super_options = tail;
    return tail && mount->point[0] == '/';
}

int jm_mountinfo_read(struct jm_sampler *sampler, struct jm_mountinfo *mounts)
{
    char path[PATH_MAX];
    *mounts = (struct jm_mountinfo){0};
    jm_path(path, sizeof path, "%s/self/mountinfo", sampler->roots.proc);
    int rc = jm_read_file(path, MAX_MOUNTINFO_BYTES, &mounts->text, &sampler->err);
    if (rc < 0)
        return rc;
    for (char *rest = mounts->text.data, *line; (line = strsep(&rest, "\n"));) {
        struct jm_mount mount;
        if (!parse_mount(line, &mount))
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

bool jm_has_option(const char *options, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = options; *at; at += *at == ',') {
        const char *end = strchrnul(at, ',');
        if ((size_t)(end - at) == length && memcmp(at, word, length) == 0)
            return true;
        at = end;
    }
    return false;
}

const char *jm_path_below(const char *path, const char *dir)
{
    size_t length = strcmp(dir, "/") == 0 ? 0 : strlen(dir);
    if (strncmp(path, dir, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}
