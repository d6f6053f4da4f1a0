/* This process's mounts, from mountinfo. Reading them touches none of them. */
#ifndef JM_COLLECT_NODE_MOUNTINFO_H
#define JM_COLLECT_NODE_MOUNTINFO_H

#include "collect/node/collector.h"

struct jm_mount {
    const char *device; /* "major:minor": the same for all mounts of one file system. */
    const char *root;   /* The folder of the file system that is mounted. */
    const char *point;
    const char *options;
    const char *type;
    const char *super_options;
};

struct jm_mountinfo {
    struct jm_mount *items; /* A later one lies over an earlier one at the same point. */
    size_t count;
    struct jm_buffer text;
};

/* Free `mounts` whether this fails or not. */
int jm_mountinfo_read(struct jm_sampler *sampler, struct jm_mountinfo *mounts);
void jm_mountinfo_free(struct jm_mountinfo *mounts);

/* Whether `word` is in a list with commas between. */
bool jm_has_option(const char *options, const char *word);

/* The rest of `path` if it lies in `dir`: "" or "/a/b". Otherwise NULL. */
const char *jm_path_below(const char *path, const char *dir);

#endif
