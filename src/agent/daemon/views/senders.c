/* Whether a user of this machine may write to a job that only the archive knows. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/views/table.h"
#include "net/local_user.h"
#include "store/event_append.h"

struct check {
    struct jm_views *views;
    uid_t sender;
    bool allowed, is_owner;
    void (*done)(void *context, bool allowed);
    void *context;
    char job_id[];
};

bool jm_user_is_confined(uid_t user)
{
    return user != JM_NO_OWNER && user != 0 && user != geteuid();
}

static void ask_archive(void *context)
{
    struct check *check = context;
    struct jm_event_lines none = {check->views->daemon->state_dir, check->job_id, .text = ""};
    check->allowed = jm_event_check_sender(&none, check->sender) != -EPERM;
    check->is_owner = check->allowed && jm_event_check_sender(&none, JM_DEPARTED_USER) == -EPERM;
}

static void on_checked(void *context)
{
    struct check *check = context;
    check->done(check->context, check->allowed);
    /* Once the job is in memory, the archive is not asked again. */
    struct jm_viewed_job *job = jm_table_find(check->views, check->job_id);
    if (job && check->is_owner && job->view.owner == JM_NO_OWNER)
        job->view.owner = check->sender;
    free(check);
}

int jm_views_check_sender(struct jm_views *views, const char *job_id, uid_t sender,
                          void (*done)(void *context, bool allowed), void *context)
{
    size_t size = strlen(job_id) + 1;
    struct check *check = malloc(sizeof *check + size);
    if (!check)
        return -ENOMEM;
    *check = (struct check){views, sender, .done = done, .context = context};
    memcpy(check->job_id, job_id, size);
    int rc = jm_queue_submit(views->ledgers, ask_archive, on_checked, check);
    if (rc < 0)
        free(check);
    return rc;
}
