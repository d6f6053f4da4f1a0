/* The totals of ended segments, kept in their folder so that another harvester can take over.
 *
 * The file is a profile. Its parameters name the segments that it includes but that may still
 * exist. It is replaced before they are deleted, so each counts once wherever a harvester dies. */
#ifndef JM_COLLECT_HARVEST_RETIRED_H
#define JM_COLLECT_HARVEST_RETIRED_H

#include "base/error.h"
#include "metrics/profile.h"

#define JM_RETIRED_FILE "retired.totals"

struct jm_retired {
    struct jm_profile profile; /* Has the tally, the MPI library and the harvest's gaps. */
    struct jm_map names;       /* Of the profile's parameters. */
    bool unsaved;
    char *path;
};

/* Reads the file in `dir`. Fails with -ENOENT if there is none, or -EBADMSG with what was whole;
 * after those two `out` is ready for use. It must be freed in any case. */
int jm_retired_load(struct jm_retired *out, const char *dir, struct jm_error *err);
void jm_retired_free(struct jm_retired *retired);

/* Call it as the segment's values are added to the tally. 0 or -ENOMEM. */
int jm_retired_add_name(struct jm_retired *retired, const char *name);
bool jm_retired_includes(const struct jm_retired *retired, const char *name);

/* If anything is unsaved, writes the file and then deletes its segments from the folder. */
int jm_retired_commit(struct jm_retired *retired, int dir_fd, struct jm_error *err);

#endif
