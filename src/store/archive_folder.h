/* The names and contents of the archive's folders, for the archive's own files to share. */
#ifndef JM_STORE_ARCHIVE_FOLDER_H
#define JM_STORE_ARCHIVE_FOLDER_H

#include <stdbool.h>
#include <stddef.h>

#include "job/paths.h"

/* Whether `name` is that of the folder of `job_id`. */
bool jm_folder_is_of(const char *name, const char *job_id);

/* Whether the name was cut, and ends in a hash of the id. */
bool jm_folder_is_shortened(const char *name);

/* Whether a name in a job's folder is that of a part's file with this suffix. */
bool jm_is_part_file(const char *name, const char *suffix);

struct jm_names {
    char **items;
    size_t count;
};

/* Opens a folder as openat() does, and lists it, sorted and without "." and "..". Returns a
 * descriptor, for the caller to close, or a negative errno with no names. */
int jm_folder_read(int at, const char *path, int flags, struct jm_names *out);
void jm_names_free(struct jm_names *names);

#endif
