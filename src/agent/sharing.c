#include "agent/sharing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "agent/channel.h"
#include "store/archive.h"
#include "store/file_system.h"

#define PATIENCE_NS JM_NS_PER_SECOND

/* It lives on the heap, and is left there if its worker gets stuck. */
struct look {
    const struct jm_plan *plan;
    const char *job_id, *part;
    bool seen_own, seen_other, on_server;
};

static int note_part(void *context, const char *part, const struct jm_profile *profile)
{
    (void)profile;
    struct look *look = context;
    *(strcmp(part, look->part) == 0 ? &look->seen_own : &look->seen_other) = true;
    return look->seen_other ? -ECANCELED : 0;
}

static void look_around(void *context)
{
    struct look *look = context;
    const struct jm_plan *plan = look->plan;
    struct statfs status;
    look->on_server = statfs(plan->state_dir, &status) == 0 && jm_file_system_of(&status).shared;
    if (!look->on_server)
        jm_archive_read(plan->state_dir, look->job_id, plan->known.identity.launch,
                        &(struct jm_archive_visitor){.part = note_part, .context = look}, NULL);
}

enum jm_sharing jm_sharing_look(const struct jm_plan *plan, struct jm_archiver *archiver,
                                const char *part)
{
    if (!plan->known.identity.shared || plan->known.identity.node_count < 2 || !plan->state_dir[0])
        return JM_SHARING_FINE;
    struct look *look = malloc(sizeof *look);
    if (!look)
        return JM_SHARING_UNKNOWN;
    *look = (struct look){plan, jm_archiver_job_id(archiver), .part = part};
    if (!jm_archiver_call(archiver, look_around, look, PATIENCE_NS))
        return JM_SHARING_UNKNOWN; /* NOLINT(clang-analyzer-unix.Malloc) */
    enum jm_sharing sharing = look->on_server || look->seen_other ? JM_SHARING_FINE
                              : look->seen_own                    ? JM_SHARING_ALONE
                                                                  : JM_SHARING_EMPTY;
    free(look);
    return sharing;
}

void jm_sharing_warn(const struct jm_plan *plan, int channel)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text,
                     "the state folder %s is not shared: it is local to %s, and no other node has "
                     "written there. The report covers this node only. Set JOBMETER_STATE_DIR to a "
                     "folder that every node mounts",
                     plan->state_dir, plan->known.identity.node);
    jm_channel_say(channel, JM_MESSAGE_WARNING, jm_buffer_text(&text));
    jm_buffer_free(&text);
}
