/* One line of the kernel's mountinfo, and questions about its fields. */
#ifndef JM_FORMATS_MOUNT_LINE_H
#define JM_FORMATS_MOUNT_LINE_H

#include <stdbool.h>

struct jm_mount {
    const char *device; /* "major:minor": the same for all mounts of one file system. */
    const char *root;   /* The folder of the file system that is mounted. */
    const char *point;
    const char *options;
    const char *type;
    const char *super_options;
};

/* Cuts `line` up, and points `mount` into it. False if it is no such line. */
bool jm_mount_parse(char *line, struct jm_mount *mount);

/* Whether `word` is in a list with commas between. */
bool jm_has_option(const char *options, const char *word);

/* The rest of `path` if it lies in `dir`: "" or "/a/b". Otherwise NULL. */
const char *jm_path_below(const char *path, const char *dir);

#endif
