#include "agent/daemon/observer/inquiry.h"

#include <stdlib.h>
#include <string.h>

#include "agent/daemon/observer/claims.h"
#include "base/text.h"
#include "collect/slurm_processes.h"

struct jm_inquiry {
    struct jm_followed *part; /* The loop's. NULL once nobody waits. */
    jm_inquiry_answer *answer;
    const char *proc;
    struct jm_process_id process;
    uid_t owner;
    struct jm_process_facts facts;
    char user[JM_USER_NAME_SIZE];
    char cgroup[]; /* Empty to ask about `process`. */
};

static void ask(void *context)
{
    struct jm_inquiry *inquiry = context;
    struct jm_process_facts *facts = &inquiry->facts;
    if (inquiry->cgroup[0]) {
        jm_slurm_processes_read(inquiry->proc, inquiry->cgroup, inquiry->owner, facts);
        if (facts->uid != JM_NO_OWNER)
            jm_user_name(facts->uid, inquiry->user);
    } else if (jm_process_facts_read(inquiry->proc, inquiry->process.pid, facts) == 0 &&
               facts->start_ticks != inquiry->process.start_ticks) {
        jm_process_facts_free(facts);
    }
}

static void deliver(void *context)
{
    struct jm_inquiry *inquiry = context;
    if (inquiry->part) {
        inquiry->part->inquiry = NULL;
        inquiry->answer(inquiry->part, &inquiry->facts, inquiry->user);
    }
    jm_process_facts_free(&inquiry->facts);
    free(inquiry);
}

static bool submit(struct jm_followed *part, const struct jm_inquiry *question, const char *cgroup)
{
    size_t size = strlen(cgroup) + 1;
    struct jm_inquiry *inquiry = part->inquiry ? NULL : malloc(sizeof *inquiry + size);
    if (!inquiry)
        return false;
    *inquiry = *question;
    inquiry->part = part;
    inquiry->proc = part->observer->proc_root;
    memcpy(inquiry->cgroup, cgroup, size);
    if (jm_queue_submit(part->observer->process_queue, ask, deliver, inquiry) < 0) {
        free(inquiry);
        return false;
    }
    part->inquiry = inquiry;
    return true;
}

bool jm_inquire_process(struct jm_followed *part, struct jm_process_id process,
                        jm_inquiry_answer *answer)
{
    return submit(part, &(struct jm_inquiry){.answer = answer, .process = process}, "");
}

bool jm_inquire_cgroup(struct jm_followed *part, const char *folder, uid_t owner,
                       jm_inquiry_answer *answer)
{
    return submit(part, &(struct jm_inquiry){.answer = answer, .owner = owner}, folder);
}

void jm_inquiry_cancel(struct jm_followed *part)
{
    if (part->inquiry)
        part->inquiry->part = NULL;
    part->inquiry = NULL;
}

static void copy_known(char **field, const char *text)
{
    if (text)
        jm_set_text(field, text);
}

void jm_inquiry_describe(const struct jm_process_facts *facts, struct jm_profile *profile)
{
    copy_known(&profile->command, facts->command);
    copy_known(&profile->run_dir, facts->run_dir);
    copy_known(&profile->identity.partition, facts->identity.partition);
    copy_known(&profile->identity.cluster, facts->identity.cluster);
}
