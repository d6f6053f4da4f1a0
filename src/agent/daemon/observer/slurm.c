#include "agent/daemon/observer/slurm.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/daemon/observer/claims.h"
#include "agent/daemon/observer/inquiry.h"
#include "agent/daemon/observer/job_gpus.h"
#include "agent/daemon/observer/rise.h"
#include "agent/part_folder.h"
#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/slurm_cgroup.h"
#include "collect/slurm_processes.h"
#include "store/archive.h"

/* Where Slurm has no folder yet, one is looked for at every so many ticks. */
#define TICKS_PER_SEARCH 10
#define TICKS_PER_INQUIRY 4
/* A folder named by a SLUID waits this long for a process that knows the job's id. */
#define TICKS_TO_FIND_ID 20
#define START_DOUBT_SECONDS 1.0

struct jm_slurm_watch {
    struct jm_observer *observer;
    struct jm_slurm_tree tree;
    uint64_t ticks;
    uint64_t space; /* Inode numbers start again at each boot. */
    size_t job_count;
};

/* The part's `kept` has the usage that runs inside the job have measured. */
struct slurm_part {
    struct jm_slurm_cgroup cgroup;
    uint64_t first_tick, seen_tick;
    double seen_time;
    struct jm_usage reading;
    bool was_asked_about; /* And a process of its own answered. */
};

static void name_part(struct jm_followed *part, const struct jm_process_facts *facts)
{
    const struct slurm_part *job = part->state;
    struct jm_identity *identity = &part->profile.identity;
    const char *id = identity->scheduler_id ? identity->scheduler_id : job->cgroup.name;
    char attempt[128];
    /* As `run` spells it, so that both are of one attempt. */
    snprintf(attempt, sizeof attempt, "slurm %s %d", id, facts->restarts);
    snprintf(identity->launch, sizeof identity->launch, "%016" PRIx64, jm_hash_text(attempt, 1));
    if (jm_set_text(&identity->attempt, attempt) < 0 ||
        jm_set_text(&identity->scheduler, "slurm") < 0 ||
        jm_set_text(&identity->node, part->observer->daemon->name) < 0 ||
        jm_set_text(&identity->job_id, id) < 0)
        return;
    identity->id_source = JM_ID_SCHEDULER;
    jm_part_name(identity, jm_hash_text(part->key, 0), part->name);
    part->stage = JM_FOLLOW_NAMED;
    jm_followed_advance_soon(part->observer);
}

static void take_facts(struct jm_followed *part, const struct jm_process_facts *facts,
                       const char *user)
{
    struct slurm_part *job = part->state;
    struct jm_profile *profile = &part->profile;
    if (part->stage > JM_FOLLOW_OPEN)
        return;
    if (facts->uid != JM_NO_OWNER) {
        jm_claim_set_owner(part, facts->uid);
        jm_set_text(&profile->user, user);
    }
    if (!profile->identity.scheduler_id && part->stage == JM_FOLLOW_UNNAMED)
        jm_set_text(&profile->identity.scheduler_id, facts->identity.scheduler_id);
    jm_inquiry_describe(facts, profile);
    jm_job_gpus_allot(part, facts);
    job->was_asked_about = facts->command != NULL;
    if (facts->identity.scheduler) {
        profile->identity.allotted_gpus = facts->identity.allotted_gpus;
        profile->identity.allotted_cpus = facts->identity.allotted_cpus;
        profile->identity.allotted_memory_bytes = facts->identity.allotted_memory_bytes;
    }
    profile->start_time = fmin(profile->start_time, facts->start_time);
    jm_followed_touch(part);
    if (part->stage == JM_FOLLOW_UNNAMED &&
        (profile->identity.scheduler_id || job->seen_tick - job->first_tick > TICKS_TO_FIND_ID))
        name_part(part, facts);
}

static bool is_around(const struct jm_followed *job, const struct jm_followed *run)
{
    const struct jm_identity *outer = &job->profile.identity, *inner = &run->profile.identity;
    return job->kind == &jm_follower_slurm && run->kind == &jm_follower_run &&
           (job->owner == run->owner || job->owner == JM_NO_OWNER) && outer->scheduler_id &&
           inner->scheduler_id && strcmp(outer->scheduler_id, inner->scheduler_id) == 0;
}

/* While a run goes, its usage lags behind the cgroup's, and the difference would pass for the rest
 * of the job. So the rest is counted only between runs. */
static bool has_run_going(struct jm_followed *job)
{
    const struct jm_observer *observer = job->observer;
    bool going = false;
    for (size_t i = 0; i < observer->part_count; i++) {
        const struct jm_followed *run = observer->parts[i];
        if (!is_around(job, run))
            continue;
        going |= run->stage < JM_FOLLOW_ENDING;
        /* The run's report of the job's time is the better one. */
        job->profile.pushes_only |=
            strcmp(run->profile.identity.job_id, job->profile.identity.job_id) == 0;
    }
    return going;
}

/* An unknown total stays so. */
static double less(double total, double amount)
{
    return amount > total ? 0 : total - jm_add_known(amount, 0);
}

static void subtract(struct jm_usage *from, const struct jm_usage *amounts)
{
#define X(field, key, help) from->field = less(from->field, amounts->field);
    JM_USAGE_FIELDS(X)
#undef X
}

/* A listing may fail, as for want of descriptors, and a job that was taken for ended would then be
 * counted anew. */
static bool is_present(const struct jm_followed *part)
{
    const struct slurm_part *job = part->state;
    const struct jm_slurm_watch *watch = part->observer->slurm;
    char folder[PATH_MAX];
    struct stat status;
    return job->seen_tick == watch->ticks ||
           (job->seen_tick && jm_slurm_cgroup_folder(&watch->tree, &job->cgroup, folder) == 0 &&
            stat(folder, &status) == 0 && status.st_ino == job->cgroup.inode);
}

static bool update(struct jm_followed *part)
{
    struct slurm_part *job = part->state;
    bool waits = has_run_going(part), going = is_present(part) || (waits && job->seen_tick);
    if (!waits) {
        struct jm_usage rest = job->reading;
        subtract(&rest, &part->kept.usage);
        jm_rise_usage(part, &rest, JM_RISE_NEW);
    }
    jm_job_gpus_settle(part, waits);
    jm_followed_beat(part, job->seen_time, going);
    return going;
}

static void list_pids(const struct jm_followed *part, struct jm_pid_list *pids)
{
    const struct slurm_part *job = part->state;
    char folder[PATH_MAX];
    if (job->seen_tick &&
        jm_slurm_cgroup_folder(&part->observer->slurm->tree, &job->cgroup, folder) == 0)
        jm_slurm_processes_list(folder, pids);
}

static bool is_done(struct jm_followed *part)
{
    if (!is_present(part))
        return true;
    jm_followed_reopen(part);
    return false;
}

/* What the archive has of the job's runs on this node. */
struct stored_runs {
    const char *job_id, *part; /* While they are read. */
    struct stored_run {
        double start_time;
        struct jm_usage usage;
    } * items;
    size_t count;
};

/* Names are LAUNCH.NODE.HASH. */
static bool is_of_same_node(const char *a, const char *b)
{
    const char *a_node = strchr(a, '.'), *b_node = strchr(b, '.');
    return a_node && b_node && strlen(a_node) == strlen(b_node) &&
           memcmp(a_node, b_node, (size_t)(strrchr(a, '.') - a_node)) == 0;
}

static int add_stored_run(void *context, const char *name, const struct jm_profile *profile)
{
    struct stored_runs *runs = context;
    const char *id = profile->identity.scheduler_id;
    bool is_run = profile->run_count > 0 && profile->runs[0].supervisor.pid != 0;
    if (is_run && id && strcmp(id, runs->job_id) == 0 && is_of_same_node(name, runs->part) &&
        JM_ARRAY_PUSH(runs->items, runs->count))
        runs->items[runs->count - 1] = (struct stored_run){profile->start_time, profile->usage};
    return 0;
}

static void *load(const char *state_dir, const char *job_id, const char *part)
{
    struct stored_runs *runs = malloc(sizeof *runs);
    if (!runs)
        return NULL;
    *runs = (struct stored_runs){.job_id = job_id, .part = part};
    struct jm_archive_visitor visitor = {.part = add_stored_run, .context = runs};
    jm_archive_read(state_dir, job_id, NULL, &visitor, NULL);
    return runs;
}

static void discard(void *runs)
{
    if (runs)
        free(((struct stored_runs *)runs)->items);
    free(runs);
}

/* Runs may have come and gone while no daemon was there. Those from before this cgroup was made are
 * of an earlier attempt. */
static void resume(struct jm_followed *part, void *loaded)
{
    const struct stored_runs *runs = loaded;
    struct jm_usage usage = jm_usage_unknown();
    for (size_t i = 0; runs && i < runs->count; i++) {
        const struct stored_run *run = &runs->items[i];
        if (run->start_time >= part->profile.start_time - START_DOUBT_SECONDS && is_present(part)) {
            jm_usage_add(&usage, &run->usage);
            part->profile.pushes_only = true;
        }
    }
    jm_usage_raise(&part->kept.usage, &usage);
    discard(loaded);
}

static int restore(struct jm_followed *part)
{
    struct slurm_part *job = part->state;
    job->reading = jm_usage_unknown();
    job->seen_time = NAN;
    part->shows_node_series = true;
    part->observer->slurm->job_count++;
    if (part->profile.identity.job_id)
        part->stage = JM_FOLLOW_NAMED;
    return 0;
}

static void free_job(struct jm_followed *part)
{
    part->observer->slurm->job_count--;
}

const struct jm_follower jm_follower_slurm = {
    .name = "slurm",
    .state_size = sizeof(struct slurm_part),
    .restore = restore,
    .load = load,
    .resume = resume,
    .discard = discard,
    .update = update,
    .list_pids = list_pids,
    .is_done = is_done,
    .free = free_job,
};

static struct jm_followed *add_job(struct jm_slurm_watch *watch, const char *key,
                                   const struct jm_slurm_cgroup *cgroup)
{
    struct jm_followed *part =
        jm_followed_add(watch->observer, &jm_follower_slurm, key, cgroup->owner);
    if (!part)
        return NULL;
    restore(part);
    ((struct slurm_part *)part->state)->first_tick = watch->ticks;
    part->profile.start_time = fmin(cgroup->changed_time, jm_unix_seconds());
    if (!cgroup->is_sluid)
        jm_set_text(&part->profile.identity.scheduler_id, cgroup->name);
    return part;
}

static void look_at_job(void *context, const struct jm_slurm_cgroup *cgroup)
{
    struct jm_slurm_watch *watch = context;
    char key[128], folder[PATH_MAX];
    snprintf(key, sizeof key, "slurm %s %" PRIx64 " %" PRIu64, cgroup->name, watch->space,
             cgroup->inode);
    struct jm_followed *part = jm_followed_find(watch->observer, key);
    if (!part && !(part = add_job(watch, key, cgroup)))
        return;
    struct slurm_part *job = part->state;
    job->cgroup = *cgroup;
    job->seen_tick = watch->ticks;
    job->seen_time = jm_steady_now(watch->observer->clock);
    if (part->stage == JM_FOLLOW_ENDING)
        return;
    jm_slurm_cgroup_read(&watch->tree, cgroup, job->seen_time, &job->reading, &part->profile);
    jm_followed_touch(part);
    bool is_due =
        !job->was_asked_about && (watch->ticks - job->first_tick) % TICKS_PER_INQUIRY == 0;
    if ((part->stage == JM_FOLLOW_UNNAMED || is_due) &&
        jm_slurm_cgroup_folder(&watch->tree, cgroup, folder) == 0)
        jm_inquire_cgroup(part, folder, cgroup->owner, take_facts);
}

/* A job that went before anything was learnt of it still has its totals. */
static void name_departed(struct jm_slurm_watch *watch)
{
    const struct jm_observer *observer = watch->observer;
    for (size_t i = 0; i < observer->part_count; i++) {
        struct jm_followed *part = observer->parts[i];
        if (part->kind != &jm_follower_slurm || part->stage != JM_FOLLOW_UNNAMED)
            continue;
        const struct slurm_part *job = part->state;
        if (job->seen_tick == 0)
            part->stage = JM_FOLLOW_ENDED;
        else if (job->seen_tick != watch->ticks ||
                 job->seen_tick - job->first_tick > 2 * (uint64_t)TICKS_TO_FIND_ID)
            name_part(part, &(struct jm_process_facts){0});
    }
}

void jm_slurm_look(struct jm_slurm_watch *watch)
{
    if (watch->ticks++ % TICKS_PER_SEARCH == 0)
        jm_slurm_tree_search(&watch->tree);
    jm_slurm_tree_each(&watch->tree, look_at_job, watch);
    if (watch->job_count > 0)
        name_departed(watch);
}

void jm_slurm_note_run(const struct jm_followed *run, const struct jm_usage *before)
{
    const struct jm_observer *observer = run->observer;
    struct jm_usage rise = run->profile.usage;
    subtract(&rise, before);
    for (size_t i = 0; i < observer->part_count && observer->slurm->job_count > 0; i++)
        if (is_around(observer->parts[i], run))
            jm_usage_add(&observer->parts[i]->kept.usage, &rise);
}

int jm_slurm_watch_open(struct jm_observer *observer)
{
    struct jm_slurm_watch *watch = observer->slurm = calloc(1, sizeof *watch);
    if (!watch)
        return -ENOMEM;
    watch->observer = observer;
    char boot[64];
    jm_read_text(observer->proc_root, "sys/kernel/random/boot_id", boot, sizeof boot, NULL);
    watch->space = jm_hash_text(boot, 0);
    return jm_set_text(&watch->tree.root, jm_config_text(observer->daemon->config, "cgroup-root"));
}

void jm_slurm_watch_destroy(struct jm_slurm_watch *watch)
{
    if (watch)
        jm_slurm_tree_free(&watch->tree);
    free(watch);
}
