/* One part's folder, as another user's daemon may read it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_MIRROR_FOLDER_H
#define JM_AGENT_DAEMON_OBSERVER_MIRROR_FOLDER_H

#include "agent/daemon/observer/segments.h"
#include "store/archive_folder.h"

/* The version of a file that was last read. Such files are replaced by rename. */
struct jm_file_version {
    ino_t inode;
    struct timespec changed;
    double charged_bytes;
};

struct jm_mirror {
    struct {
        uint64_t device, inode;
    } key;
    char *path; /* Changes when it is handed over. */
    int fd;
    struct jm_account *account;
    struct jm_followed *part; /* NULL until it has a checkpoint, and its part no other folder. */
    bool is_newer;            /* Its checkpoint has a format that this jobmeter does not read. */
    bool is_inherited; /* This member may have delivered some of it, and then lost its files. */
    struct jm_file_version checkpoint;
    int64_t checkpoint_ns; /* When the daemon saw it change. */

    struct jm_file_version retired_version;
    struct jm_retired retired;
    struct jm_segments segments;
    struct jm_map segments_by_name;
};

bool jm_mirror_is_handed_over(const struct jm_mirror *mirror);
bool jm_mirror_is_gone(const struct jm_mirror *mirror);
bool jm_mirror_has_changed(const struct jm_mirror *mirror, const char *name,
                           const struct jm_file_version *version);

/* Fills an empty profile, and charges the user for it in place of the last version. -EALREADY if
 * the file has not changed, -EDQUOT if there is no room for it now, and -EFBIG if there never is.
 */
int jm_mirror_read_profile(struct jm_mirror *mirror, const char *name,
                           struct jm_file_version *version, struct jm_profile *out);
void jm_mirror_forget(struct jm_mirror *mirror, struct jm_file_version *version);

/* Sets the part's name, and whether `run` saves it in `state_dir`. False if the folder is silent.
 */
bool jm_mirror_read_destination(const struct jm_mirror *mirror, const char *state_dir,
                                char name[NAME_MAX + 1], bool *saves_there);

/* Whether it was handed over so long ago that no daemon is coming for it. */
bool jm_mirror_is_forsaken(const struct jm_mirror *mirror);

/* Raises the part by its segments, and lists its spool files, sorted. Returns whether any process
 * may still count. */
bool jm_mirror_read_segments(struct jm_mirror *mirror, struct jm_names *spools);
void jm_mirror_drop_segments(struct jm_mirror *mirror);

#endif
