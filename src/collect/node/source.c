#include "collect/node/source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define PAGE_BYTES 4096
#define LINE_BYTES 1024
#define MAX_FILE_BYTES (8 << 20)

void jm_source_close(struct jm_source *source)
{
    if (source->open)
        close(source->fd);
    source->open = false;
}

/* The kernel hands out a table a page of whole lines at a time. A read that had room for one more
 * line has therefore reached the end, which saves the read that would say so. */
static int read_all(int fd, struct jm_buffer *text)
{
    jm_buffer_truncate(text, 0);
    while (text->size <= MAX_FILE_BYTES) {
        char *room = jm_buffer_reserve(text, PAGE_BYTES);
        if (!room)
            return -ENOMEM;
        ssize_t length = pread(fd, room, text->capacity - text->size - 1, (off_t)text->size);
        if (length < 0)
            return -errno;
        jm_buffer_commit(text, (size_t)length);
        if (length < PAGE_BYTES - LINE_BYTES)
            return 0;
    }
    return -EFBIG;
}

static int open_source(struct jm_source *source, const char *dir, const char *name)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/%s", dir, name) < 0)
        return -ENAMETOOLONG;
    source->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    source->open = source->fd >= 0;
    return source->open ? 0 : -errno;
}

int jm_source_read(struct jm_sampling *sampler, struct jm_source *source, const char *dir,
                   const char *name)
{
    struct jm_source once = {0};
    if (!source)
        source = &once;
    int rc = source->open ? 0 : open_source(source, dir, name);
    if (rc == 0)
        rc = read_all(source->fd, &sampler->text);
    /* A device that comes back has new files. */
    if (rc < 0 || source == &once)
        jm_source_close(source);
    return rc < 0 ? jm_fail(&sampler->err, rc, "%s/%s: %s", dir, name, strerror(-rc)) : 0;
}

int jm_source_number(struct jm_sampling *sampler, struct jm_source *source, const char *dir,
                     const char *name, uint64_t *number)
{
    int rc = jm_source_read(sampler, source, dir, name);
    const char *at = sampler->text.data;
    return rc < 0 || jm_take_number(&at, number) ? rc : jm_garbled(sampler, dir, name);
}

bool jm_read_line(const char *dir, const char *name, char *line, size_t size)
{
    jm_read_text(dir, name, line, size, NULL);
    line[strcspn(line, "\n")] = '\0';
    return line[0] != '\0';
}

int jm_list(struct jm_sampling *sampler, const char *dir, const char *prefix,
            void (*visit)(void *state, struct jm_sampling *, const char *path, const char *name),
            void *state)
{
    struct dirent **entries;
    int count = scandir(dir, &entries, NULL, versionsort);
    if (count < 0)
        return jm_fail_errno(&sampler->err, "%s", dir);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        const char *name = entries[i]->d_name;
        if (name[0] != '.' && jm_starts_with(name, prefix) &&
            jm_path(path, sizeof path, "%s/%s", dir, name) == 0)
            visit(state, sampler, path, name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

int jm_garbled(struct jm_sampling *sampler, const char *dir, const char *name)
{
    return jm_fail(&sampler->err, -EBADMSG, "%s/%s: not in the kernel's format", dir, name);
}

static bool ends_word(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\0';
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *take_digits(const char *at, uint64_t *number)
{
    while (*at == ' ' || *at == '\t')
        at++;
    const char *start = at;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(*at - '0'), &value))
            return NULL;
    *number = value;
    return at > start ? at : NULL;
}

bool jm_take_number(const char **at, uint64_t *number)
{
    const char *end = take_digits(*at, number);
    if (!end || !ends_word(*end))
        return false;
    *at = end;
    return true;
}

bool jm_take_numbers(const char **at, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!jm_take_number(at, &numbers[i]))
            return false;
    return true;
}

bool jm_take_decimal(const char **at, double *number)
{
    uint64_t whole;
    const char *end = take_digits(*at, &whole);
    if (!end)
        return false;
    double digits = (double)whole, divisor = 1;
    if (*end == '.') {
        for (end++; *end >= '0' && *end <= '9' && divisor < 1e18; end++) {
            digits = 10 * digits + (*end - '0');
            divisor *= 10;
        }
    }
    if (!ends_word(*end))
        return false;
    *number = digits / divisor;
    *at = end;
    return true;
}

const char *jm_next_line(const char *at)
{
    while (*at && *at++ != '\n')
        continue;
    return at;
}

bool jm_find_number(const char *text, const char *key, uint64_t *number)
{
    for (const char *line = text; *line; line = jm_next_line(line)) {
        const char *at = line, *wanted = key;
        while (*wanted && *at == *wanted)
            at++, wanted++;
        if (!*wanted && ends_word(*at))
            return jm_take_number(&at, number);
    }
    return false;
}
