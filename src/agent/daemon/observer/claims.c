#include "agent/daemon/observer/claims.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "loop/log.h"
#include "store/archive.h"

struct jm_claim {
    uid_t owner;
    bool confirmed; /* The archive knows of no other owner. */
    size_t parts;
    char job_id[];
};

/* The part stays while it is JM_FOLLOW_CLAIMING. */
struct check {
    struct jm_followed *part;
    const struct jm_follower *kind;
    const char *state_dir;
    uid_t owner;
    bool saved_elsewhere;
    bool is_foreign;
    void *loaded;
    char name[NAME_MAX + 1];
    char user[JM_USER_NAME_SIZE];
    char job_id[];
};

void jm_user_name(uid_t uid, char name[JM_USER_NAME_SIZE])
{
    char room[4096];
    struct passwd entry, *found = NULL;
    if (getpwuid_r(uid, &entry, room, sizeof room, &found) == 0 && found)
        jm_copy_text(name, JM_USER_NAME_SIZE, found->pw_name);
    else
        snprintf(name, JM_USER_NAME_SIZE, "%u", (unsigned)uid);
}

/* A `run` may name its user otherwise than the daemon does. */
static bool is_saved_by_run(const struct check *check, const char *name)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat status;
    return check->saved_elsewhere &&
           jm_archive_job_dir(check->state_dir, check->job_id, folder, sizeof folder) == 0 &&
           jm_path(path, sizeof path, "%s/%s" JM_PROFILE_SUFFIX, folder, name) == 0 &&
           lstat(path, &status) == 0 && status.st_uid == check->owner;
}

static int judge_stored_part(void *context, const char *name, const struct jm_profile *profile)
{
    struct check *check = context;
    if (!profile->user)
        return 0;
    if (is_saved_by_run(check, name))
        return -ECANCELED;
    char number[16];
    snprintf(number, sizeof number, "%u", (unsigned)check->owner);
    check->is_foreign =
        strcmp(profile->user, check->user) != 0 && strcmp(profile->user, number) != 0;
    return -ECANCELED;
}

static void ask_archive(void *context)
{
    struct check *check = context;
    if (check->owner != JM_NO_OWNER) {
        jm_user_name(check->owner, check->user);
        struct jm_archive_visitor visitor = {.part = judge_stored_part, .context = check};
        if (!check->is_foreign)
            jm_archive_read(check->state_dir, check->job_id, NULL, &visitor, NULL);
    }
    if (!check->is_foreign && check->kind->load)
        check->loaded = check->kind->load(check->state_dir, check->job_id, check->name);
}

static void divert(struct jm_followed *part, const char *user)
{
    struct jm_buffer id = {0};
    jm_buffer_printf(&id, "%s@%s", part->profile.identity.job_id, user);
    jm_log_rarely("the job %.200s is another user's, so what %s counts for it goes to %.200s",
                  part->profile.identity.job_id, user, jm_buffer_text(&id));
    if (!id.failed)
        jm_set_text(&part->profile.identity.job_id, id.data);
    jm_buffer_free(&id);
    jm_claim_drop(part);
    part->observer->diverted_parts++;
    part->saved_elsewhere = false;
    part->stage = JM_FOLLOW_NAMED;
}

static bool are_rivals(uid_t a, uid_t b)
{
    return a != b && a != JM_NO_OWNER && b != JM_NO_OWNER;
}

static void take_answer(void *context)
{
    struct check *check = context;
    struct jm_followed *part = check->part;
    if (check->user[0])
        jm_set_text(&part->profile.user, check->user);
    if (check->is_foreign || are_rivals(part->claim->owner, check->owner)) {
        if (check->loaded)
            part->kind->discard(check->loaded);
        divert(part, check->user);
    } else {
        jm_claim_set_owner(part, part->owner);
        part->claim->confirmed = true;
        part->stage = JM_FOLLOW_CLAIMED;
        if (part->kind->resume)
            part->kind->resume(part, check->loaded);
    }
    jm_followed_advance_soon(part->observer);
    free(check);
}

static struct jm_claim *add_claim(struct jm_map *claims, const char *job_id, uid_t owner)
{
    size_t length = strlen(job_id);
    struct jm_claim *claim = calloc(1, sizeof *claim + length + 1);
    if (!claim)
        return NULL;
    claim->owner = owner;
    memcpy(claim->job_id, job_id, length + 1);
    if (jm_map_put(claims, claim->job_id, length, claim) == 0)
        return claim;
    free(claim);
    return NULL;
}

void jm_claim_start(struct jm_followed *part)
{
    struct jm_observer *observer = part->observer;
    const char *job_id = part->profile.identity.job_id;
    struct jm_claim *claim = jm_map_get(&observer->claims, job_id, strlen(job_id));
    bool is_foreign = claim && are_rivals(claim->owner, part->owner);
    /* The other may yet turn out to be the intruder. */
    if (is_foreign && !claim->confirmed)
        return;
    size_t size = strlen(job_id) + 1;
    struct check *check = malloc(sizeof *check + size);
    if (!check || (!claim && !(claim = add_claim(&observer->claims, job_id, part->owner)))) {
        free(check);
        return;
    }
    *check = (struct check){.part = part,
                            .kind = part->kind,
                            .state_dir = observer->daemon->state_dir,
                            .owner = part->owner,
                            .saved_elsewhere = part->saved_elsewhere,
                            .is_foreign = is_foreign};
    memcpy(check->name, part->name, sizeof check->name);
    memcpy(check->job_id, job_id, size);
    if (!is_foreign) {
        claim->parts++;
        part->claim = claim;
    }
    if (jm_queue_submit(observer->archive_queue, ask_archive, take_answer, check) == 0) {
        part->stage = JM_FOLLOW_CLAIMING;
        return;
    }
    jm_claim_drop(part);
    free(check);
}

void jm_claim_drop(struct jm_followed *part)
{
    struct jm_claim *claim = part->claim;
    part->claim = NULL;
    if (!claim || --claim->parts > 0)
        return;
    jm_map_remove(&part->observer->claims, claim->job_id, strlen(claim->job_id));
    free(claim);
}

void jm_claim_set_owner(struct jm_followed *part, uid_t owner)
{
    part->owner = owner;
    if (part->claim && part->claim->owner == JM_NO_OWNER)
        part->claim->owner = owner;
}

bool jm_claim_is_shared(const struct jm_followed *part)
{
    return part->claim && part->claim->parts > 1;
}
