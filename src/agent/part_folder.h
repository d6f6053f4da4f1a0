/* A part's folder in the runtime folder, where its runs meet and its processes put their segments.
 *
 * Every recorder that is present holds a shared lock on the folder, so one that nobody locks is
 * finished or abandoned. One of them, the holder, also has the lock that allows sampling and
 * saving. */
#ifndef JM_AGENT_PART_FOLDER_H
#define JM_AGENT_PART_FOLDER_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "metrics/profile.h"

#define JM_PART_PREFIX "part-"
/* The part's profile, as its holder last saved it. */
#define JM_PART_CHECKPOINT "checkpoint"
/* Its profile from before this folder was made, if runs had come and gone. */
#define JM_PART_EARLIER "earlier"
/* The part's name, a NUL, and the state folder. */
#define JM_PART_DESTINATION "destination"
/* Why the holder cannot write the archive. */
#define JM_PART_TROUBLE "warning"
/* The holder's word to the other runs that the job hangs: see store/hang_order.h. */
#define JM_PART_HANG "hang"

struct jm_part_folder {
    char path[PATH_MAX];
    int fd; /* -1 if there is no folder; a lone run then works from memory. */
    int holder_fd;
};

#define JM_NO_PART_FOLDER ((struct jm_part_folder){.fd = -1, .holder_fd = -1})

/* The part's name in the archive. Runs that cannot see each other's processes differ in `space`. */
void jm_part_name(const struct jm_identity *identity, uint64_t space, char name[NAME_MAX + 1]);

/* Makes the folders if need be, and becomes present. */
int jm_part_folder_join(const char *runtime_dir, const char *job_id, const char *part,
                        struct jm_part_folder *out, struct jm_error *err);

/* Whether `name` is one of this user's part folders with nobody present. If so it is now the
 * caller's alone, until jm_part_folder_leave(). */
bool jm_part_folder_adopt(const char *runtime_dir, const char *name, struct jm_part_folder *out);

/* The last to leave removes the folder or hands it to a daemon, unless it has runs or events that
 * nobody has saved and not `force`. */
void jm_part_folder_leave(struct jm_part_folder *folder, bool force);

/* A descriptor of a folder of this user's that is no link, or -1. */
int jm_part_folder_open_own(int parent_fd, const char *name);

/* Empties the open folder and removes it, following no link. Returns whether it is gone. */
bool jm_part_folder_remove(int fd, int parent_fd, const char *name);

bool jm_part_folder_hold(struct jm_part_folder *folder, bool wait);
void jm_part_folder_release(struct jm_part_folder *folder);

/* Small files in the folder, replaced whole. Without a folder, -ENOENT. */
int jm_part_folder_put(const struct jm_part_folder *folder, const char *name, const void *bytes,
                       size_t size, struct jm_error *err);
int jm_part_folder_get(const struct jm_part_folder *folder, const char *name,
                       struct jm_buffer *out);
int jm_part_folder_get_profile(const struct jm_part_folder *folder, const char *name,
                               struct jm_profile *out);

/* Calls `visit` with each name that ends in `suffix`, if it is not NULL. Returns their number. */
size_t jm_part_folder_each(const struct jm_part_folder *folder, const char *suffix,
                           void (*visit)(void *context, const char *name), void *context);

/* A run's record has the first suffix while it goes, and the second once it has ended. */
#define JM_GOING_SUFFIX ".going.run"
#define JM_ENDED_SUFFIX ".ended.run"

#endif
