/* Reading and parsing the kernel's files cheaply. Failures are described in `sampler->err`. */
#ifndef JM_COLLECT_NODE_SOURCE_H
#define JM_COLLECT_NODE_SOURCE_H

#include "collect/node/collector.h"

/* A file that is kept open between samples. All zeroes is a closed one. */
struct jm_source {
    int fd;
    bool open;
};

void jm_source_close(struct jm_source *source);

/* Reads dir/name into `sampler->text`. With a NULL `source` the file is closed again. Its lines
 * must be shorter than 1 KiB, unless the kernel makes it all at once. */
int jm_source_read(struct jm_sampling *sampler, struct jm_source *source, const char *dir,
                   const char *name);

/* The same for a file that holds one whole number. */
int jm_source_number(struct jm_sampling *sampler, struct jm_source *source, const char *dir,
                     const char *name, uint64_t *number);

/* Reads the first line of dir/name into `line`, and is false if there is none. */
bool jm_read_line(const char *dir, const char *name, char *line, size_t size);

/* Calls `visit` for each entry of `dir` that starts with `prefix`, in natural order. */
int jm_list(struct jm_sampling *sampler, const char *dir, const char *prefix,
            void (*visit)(void *state, struct jm_sampling *, const char *path, const char *name),
            void *state);

/* Describes dir/name as garbled, and returns -EBADMSG. */
int jm_garbled(struct jm_sampling *sampler, const char *dir, const char *name);

/* These skip blanks, take what is followed by a blank or the end, and move `*at` past it. */
bool jm_take_number(const char **at, uint64_t *number);
bool jm_take_numbers(const char **at, uint64_t *numbers, size_t count);
bool jm_take_decimal(const char **at, double *number);

/* The start of the next line, or the final NUL. */
const char *jm_next_line(const char *at);

/* The number after `key` on the first line that starts with it. */
bool jm_find_number(const char *text, const char *key, uint64_t *number);

#endif
