#include "job/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/env.h"
#include "job/launch.h"
#include "job/scheduler.h"

#define LAUNCH_DIGITS 16

#define TEXT_FIELDS(X) \
    X(job_id) X(attempt) X(node) X(scheduler) X(scheduler_id) X(step) X(partition) X(cluster)

static void add_generated_id(struct jm_buffer *id)
{
    char stamp[32] = "job";
    time_t now = time(NULL);
    struct tm utc;
    if (gmtime_r(&now, &utc))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &utc);
    jm_buffer_printf(id, "%s-%06x", stamp, (unsigned)(jm_unique_bits() & 0xffffff));
}

int jm_node_name(char **name, char *const *env)
{
    struct utsname host;
    const char *node = jm_env_text(env, "JOBMETER_NODE");
    if (!node)
        node = uname(&host) == 0 ? host.nodename : "localhost";
    return jm_set_text(name, node);
}

/* The export is LAUNCH:JOB_HASH:ATTEMPT. The hash tells a run with a -j of its own to stand apart.
 */
char *jm_identity_export(const struct jm_identity *identity)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%s:%016" PRIx64 ":%s", identity->launch,
                     jm_hash_text(identity->job_id, 0), identity->attempt);
    return jm_buffer_take(&text);
}

/* Returns the attempt, or NULL if there is no launch to inherit. */
static const char *inherit_launch(struct jm_identity *identity, const char *exported)
{
    char job[LAUNCH_DIGITS + 3];
    snprintf(job, sizeof job, ":%016" PRIx64 ":", jm_hash_text(identity->job_id, 0));
    if (!exported || strspn(exported, "0123456789abcdef") != LAUNCH_DIGITS ||
        !jm_starts_with(exported + LAUNCH_DIGITS, job))
        return NULL;
    jm_copy_text(identity->launch, sizeof identity->launch, exported);
    identity->shared = identity->inherited = true;
    return exported + LAUNCH_DIGITS + strlen(job);
}

static int find_job_id(struct jm_identity *identity, const char *given, struct jm_buffer *scheduled,
                       struct jm_launch *launch)
{
    struct jm_buffer id = {0};
    if (given) {
        identity->id_source = JM_ID_USER;
        jm_buffer_add(&id, given);
    } else if (scheduled->size) {
        identity->id_source = JM_ID_SCHEDULER;
        jm_buffer_add(&id, scheduled->data);
    } else if (launch->name[0]) {
        identity->id_source = launch->named_by_user ? JM_ID_USER : JM_ID_LAUNCHER;
        jm_buffer_add(&id, launch->name);
    } else {
        identity->id_source = JM_ID_GENERATED;
        add_generated_id(&id);
    }
    return (identity->job_id = jm_buffer_take(&id)) ? 0 : -ENOMEM;
}

static int find_attempt(struct jm_identity *identity, char *const *env,
                        const struct jm_launch *launch)
{
    const char *inherited = inherit_launch(identity, jm_env_text(env, JM_ENV_LAUNCH));
    if (inherited)
        return jm_set_text(&identity->attempt, inherited);

    struct jm_buffer attempt = {0};
    if (identity->scheduler_id)
        jm_buffer_printf(&attempt, "%s %s %d", identity->scheduler, identity->scheduler_id,
                         jm_scheduler_restarts(env));
    /* A lone task, such as the shell of `srun --pty`, may start many runs, each its own launch. */
    identity->shared = identity->place.launcher != JM_LAUNCHER_NONE && identity->place.size != 1;
    uint64_t key = identity->shared ? launch->key : jm_unique_bits();
    snprintf(identity->launch, sizeof identity->launch, "%016" PRIx64,
             jm_hash_text(jm_buffer_text(&attempt), key));
    if (!attempt.size)
        jm_buffer_add(&attempt, identity->launch);
    if (launch->restarts > 0)
        jm_buffer_printf(&attempt, " restart %d", launch->restarts);
    return (identity->attempt = jm_buffer_take(&attempt)) ? 0 : -ENOMEM;
}

int jm_identity_find(struct jm_identity *out, const char *job_id, char *const *env,
                     const char *proc)
{
    *out = (struct jm_identity){.place = jm_place_from_env(env)};
    struct jm_launch launch = jm_launch_find(out->place, env, proc);
    out->node_count = launch.node_count;
    struct jm_buffer scheduled = {0};
    int rc = jm_scheduler_find(env, out, &scheduled);
    if (rc == 0)
        rc = jm_node_name(&out->node, env);
    if (rc == 0)
        rc = find_job_id(out, job_id ? job_id : jm_env_job_id(env), &scheduled, &launch);
    if (rc == 0)
        rc = find_attempt(out, env, &launch);
    jm_buffer_free(&scheduled);
    if (rc < 0)
        jm_identity_free(out);
    return rc;
}

int jm_identity_copy(struct jm_identity *to, const struct jm_identity *from)
{
    int rc = 0;
    *to = *from;
#define X(field)                                  \
    to->field = NULL;                             \
    if (jm_set_text(&to->field, from->field) < 0) \
        rc = -ENOMEM;
    TEXT_FIELDS(X)
#undef X
    if (rc < 0)
        jm_identity_free(to);
    return rc;
}

void jm_identity_free(struct jm_identity *identity)
{
#define X(field) free(identity->field);
    TEXT_FIELDS(X)
#undef X
    *identity = (struct jm_identity){0};
}
