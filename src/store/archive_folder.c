#include "store/archive_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "job/paths.h"

bool jm_folder_is_of(const char *name, const char *job_id)
{
    struct jm_buffer expected = {0};
    jm_add_file_name(&expected, job_id, JM_FOLDER_NAME_MAX);
    bool same = strcmp(jm_buffer_text(&expected), name) == 0;
    jm_buffer_free(&expected);
    return same;
}

bool jm_folder_is_shortened(const char *name)
{
    const char *plus = strchr(name, '+');
    return plus && name[0] != '.' && !strchr(name, '/') && strlen(plus + 1) == 16 &&
           strspn(plus + 1, "0123456789abcdef") == 16;
}

bool jm_is_part_file(const char *name, const char *suffix)
{
    return name[0] != '.' && jm_ends_with(name, suffix);
}

void jm_names_free(struct jm_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct jm_names){0};
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A file that is replaced during the listing may be listed twice. */
static void sort_unique(struct jm_names *names)
{
    if (names->count < 2)
        return;
    qsort(names->items, names->count, sizeof *names->items, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++) {
        if (strcmp(names->items[i], names->items[kept - 1]) == 0)
            free(names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

static int add_names(DIR *folder, struct jm_names *out)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return -errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char **name = JM_ARRAY_PUSH(out->items, out->count);
        if (!name || jm_set_text(name, entry->d_name) < 0)
            return -ENOMEM;
    }
}

int jm_folder_read(int at, const char *path, int flags, struct jm_names *out)
{
    *out = (struct jm_names){0};
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    if (fd < 0)
        return -errno;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        int rc = -errno;
        close(fd);
        return rc;
    }
    int rc = add_names(folder, out);
    if (rc == 0 && (rc = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        rc = -errno;
    closedir(folder);
    if (rc < 0)
        jm_names_free(out);
    sort_unique(out);
    return rc;
}
