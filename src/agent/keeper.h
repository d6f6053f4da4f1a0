/* A part's totals in the hands of its holder: taken over from whoever held them before, brought up
 * to date from the part's folder and its processes, and saved. A holder that hands over, one that
 * was killed and a folder found abandoned are all continued the same way. */
#ifndef JM_AGENT_KEEPER_H
#define JM_AGENT_KEEPER_H

#include <stdbool.h>

#include "agent/archiver.h"
#include "agent/part_folder.h"
#include "collect/harvest.h"
#include "collect/tracker.h"
#include "metrics/profile.h"

struct jm_keeper {
    const struct jm_part_folder *folder;
    struct jm_archiver *archiver;
    struct jm_steady_clock clock;
    struct jm_profile profile; /* Its job id is NULL if the part is new. */
    struct jm_harvest *harvest;
    struct jm_tracker *tracker;
    struct jm_buffer bytes;
    bool has_unsaved_end;
    bool has_events; /* Some process of the part has logged one. */
    bool loses_events;
};

/* The caller holds the folder. `may_be_stored` is whether the part may be in the archive already,
 * from runs that came and went. Whatever this returns, close the keeper. */
int jm_keeper_open(struct jm_keeper *keeper, const struct jm_part_folder *folder,
                   struct jm_archiver *archiver, struct jm_steady_clock clock,
                   struct jm_tracker_hooks hooks, bool may_be_stored);
void jm_keeper_close(struct jm_keeper *keeper);

/* `check_runs` also looks for runs that were killed, which costs a few reads for each. */
void jm_keeper_update(struct jm_keeper *keeper, int64_t now_ns, bool check_runs);

/* Takes `trace` if the archive can be written now. `last` is as for jm_archiver_save(). */
void jm_keeper_save(struct jm_keeper *keeper, struct jm_buffer *trace, bool last);

/* Fills an empty profile with the one last saved in the folder. Returns as jm_profile_decode()
 * does, or -ENOENT if the part has had no holder there. */
int jm_keeper_read_checkpoint(const struct jm_part_folder *folder, struct jm_profile *out);

#endif
