#include "client/event_place.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "job/env.h"
#include "job/identity.h"
#include "job/launch.h"
#include "job/paths.h"
#include "segment/event_files.h"
#include "segment/origin.h"

/* `list` is like 0,4-7. One with no number in it means the default. */
static bool lists_rank(const char *list, long rank)
{
    bool has_number = false;
    for (const char *at = list; *(at += strcspn(at, "0123456789"));) {
        char *end;
        long first = strtol(at, &end, 10), last = first;
        if (end[0] == '-' && end[1] >= '0' && end[1] <= '9')
            last = strtol(end + 1, &end, 10);
        if (rank >= first && rank <= last)
            return true;
        has_number = true;
        at = end;
    }
    return !has_number && rank == 0;
}

bool jm_rank_logs(void)
{
    int32_t rank = jm_segment_origin_place().rank;
    /* A script that starts its own workers tells them no more than this. */
    if (rank == 0 && jm_env_number(environ, "RANK") > 0 && jm_env_text(environ, "WORLD_SIZE"))
        rank = jm_env_number(environ, "RANK");
    const char *list = jm_env_text(environ, "JOBMETER_LOG_RANKS");
    return list ? strcmp(list, "all") == 0 || lists_rank(list, rank) : rank == 0;
}

bool jm_place_log_in_run(struct jm_event_log *log)
{
    if (jm_segment_origin_part_dir(log->spool_dir, sizeof log->spool_dir) == 0)
        return true;
    log->spool_dir[0] = '\0';
    return false;
}

/* Launchers reuse their ids, so the id gains a mark of this start, which torchrun's own restarts
 * share. */
static int spell_launcher_id(const struct jm_identity *identity, char out[NAME_MAX + 1])
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **env = calloc(count + 1, sizeof *env);
    if (!env)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (!jm_starts_with(environ[i], "TORCHELASTIC_RESTART_COUNT="))
            env[kept++] = environ[i];
    struct jm_launch launch = jm_launch_find(identity->place, env, "/proc");
    free(env);
    char id[sizeof launch.name + 8];
    snprintf(id, sizeof id, "%s-%06" PRIx64, launch.name, launch.key & 0xffffff);
    return jm_archive_spelling(id, out);
}

static int spell_job(const char *job_name, char out[NAME_MAX + 1])
{
    struct jm_identity identity;
    int rc = jm_identity_find(&identity, NULL, environ, "/proc");
    if (rc < 0)
        return rc;
    bool given = jm_env_job_id(environ) || identity.scheduler_id;
    if (!given && job_name && *job_name)
        rc = jm_archive_spelling(job_name, out);
    else if (identity.id_source == JM_ID_LAUNCHER)
        rc = spell_launcher_id(&identity, out);
    else
        rc = jm_archive_spelling(identity.job_id, out);
    jm_identity_free(&identity);
    return rc;
}

/* Otherwise the home folder would have to come from a directory server, which may hang. */
static bool names_state_dir(void)
{
    return jm_env_text(environ, "JOBMETER_STATE_DIR") || jm_env_text(environ, "XDG_STATE_HOME") ||
           jm_env_text(environ, "HOME");
}

bool jm_place_log_in_archive(struct jm_event_log *log, const char *job_name)
{
    log->spool_dir[0] = '\0';
    if (!getauxval(AT_SECURE) && names_state_dir() && spell_job(job_name, log->job) == 0 &&
        jm_state_dir(NULL, log->state_dir, sizeof log->state_dir, NULL) == 0)
        return true;
    log->state_dir[0] = '\0';
    return false;
}
