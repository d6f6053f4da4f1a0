#include "agent/hang_watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/channel.h"
#include "agent/hang_survey.h"
#include "analysis/pulse.h"
#include "analysis/stall.h"
#include "base/text.h"
#include "formats/units.h"
#include "loop/worker.h"
#include "store/hang_order.h"
#include "store/spool_copy.h"

/* Profiles are saved this often. */
#define ERRAND_SECONDS 2.0
#define LONGEST_REST_SECONDS 20.0
#define LOCAL_ORDER_SECONDS 2.5
#define LEAST_LIMIT_SECONDS 10.0
/* A node that cannot tell the others ends its own ranks all the same. */
#define POSTING_PATIENCE_NS (2 * JM_NS_PER_SECOND)

/* The worker's, unless it is idle. */
struct errand {
    char state_dir[PATH_MAX], part[NAME_MAX + 1], launch[17];
    char *job_id;
    bool surveys, is_wide;
    struct jm_survey survey;
    struct jm_buffer order;
};

struct jm_hang_watch {
    const struct jm_plan *plan;
    struct jm_keeper *keeper;
    struct jm_pulse_memory memory;
    struct jm_glance glance;
    struct jm_buffer order;
    bool has_told, has_ended_job;

    struct jm_worker *worker;
    struct errand errand;
    bool is_away; /* The errand's result has not been taken. */
    double next_errand_time, next_survey_time;
    struct jm_survey suspicion; /* The first that showed a hang. */
    double suspicion_time;      /* By the wall clock; 0 if there is none. */
};

struct jm_hang_watch *jm_hang_watch_create(const struct jm_plan *plan, struct jm_keeper *keeper)
{
    struct jm_hang_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->plan = plan;
    watch->keeper = keeper;
    if (plan->hang_after_seconds > 0)
        keeper->profile.progress.hang_after_seconds = plan->hang_after_seconds;
    return watch;
}

void jm_hang_watch_destroy(struct jm_hang_watch *watch)
{
    if (!watch || !jm_worker_destroy(watch->worker))
        return;
    jm_pulse_memory_free(&watch->memory);
    free(watch->glance.places);
    jm_buffer_free(&watch->order);
    free(watch->errand.job_id);
    jm_survey_free(&watch->errand.survey);
    jm_buffer_free(&watch->errand.order);
    jm_survey_free(&watch->suspicion);
    free(watch);
}

const struct jm_buffer *jm_hang_watch_order(const struct jm_hang_watch *watch)
{
    return watch && watch->order.size ? &watch->order : NULL;
}

static void run_errand(void *context)
{
    struct errand *errand = context;
    if (jm_hang_order_load(errand->state_dir, errand->job_id, errand->launch, &errand->order) < 0)
        jm_buffer_truncate(&errand->order, 0);
    if (errand->surveys)
        jm_survey_take(errand->state_dir, errand->job_id, errand->is_wide ? NULL : errand->launch,
                       errand->part, &errand->survey);
}

static void post_order(void *context)
{
    const struct errand *errand = context;
    const char *last = "";
    for (size_t i = 0; i < errand->survey.part_count; i++) {
        const char *launch = errand->survey.parts[i].launch;
        if (strcmp(launch, last) != 0)
            jm_hang_order_save(errand->state_dir, errand->job_id, launch, &errand->order);
        last = launch;
    }
}

static void send_errand(struct jm_hang_watch *watch, bool surveys)
{
    const struct jm_identity *identity = &watch->keeper->profile.identity;
    struct errand *errand = &watch->errand;
    if (!watch->worker) {
        jm_copy_text(errand->state_dir, sizeof errand->state_dir, watch->plan->state_dir);
        jm_copy_text(errand->part, sizeof errand->part, jm_archiver_part(watch->keeper->archiver));
        memcpy(errand->launch, identity->launch, sizeof errand->launch);
        if (!errand->state_dir[0] || jm_set_text(&errand->job_id, identity->job_id) < 0 ||
            jm_worker_create(&watch->worker) < 0)
            return;
    }
    errand->surveys = surveys;
    watch->is_away = jm_worker_submit(watch->worker, run_errand, errand) == 0;
}

static void publish(struct jm_hang_watch *watch, bool ends_job)
{
    struct jm_progress *progress = &watch->keeper->profile.progress;
    watch->has_told = true;
    watch->has_ended_job = progress->latest.ended_job = ends_job;
    if (ends_job)
        jm_pulse_keep(progress);
    jm_part_folder_put(watch->keeper->folder, JM_PART_HANG, watch->order.data, watch->order.size,
                       NULL);
}

/* `others` is NULL, or the errand's survey. */
static void give_order(struct jm_hang_watch *watch, const struct jm_stall *stall, bool ends_job,
                       const struct jm_survey *others)
{
    struct jm_findings findings = {0};
    jm_stall_blame(stall, JM_STALL_TELL, &findings);
    struct jm_error message;
    jm_error_set(&message, "no progress for %s%s. %s", jm_duration(stall->seconds).text,
                 ends_job ? ", so ending the job" : "",
                 findings.count ? jm_buffer_text(&findings.items[0]->title) : "");
    jm_findings_free(&findings);
    jm_hang_order_begin(&watch->order, message.message,
                        jm_unix_seconds() + (others ? JM_HANG_ORDER_SECONDS : LOCAL_ORDER_SECONDS));
    const struct jm_profile *profile = &watch->keeper->profile;
    for (size_t i = 0; i < profile->run_count && ends_job; i++)
        jm_hang_order_add(&watch->order, profile->runs[i].supervisor);
    if (ends_job && others) {
        for (size_t i = 0; i < others->run_count; i++)
            jm_hang_order_add(&watch->order, others->runs[i]);
        jm_buffer_truncate(&watch->errand.order, 0);
        jm_buffer_append(&watch->errand.order, watch->order.data, watch->order.size);
        if (jm_worker_submit(watch->worker, post_order, &watch->errand) == 0)
            jm_worker_wait(watch->worker, POSTING_PATIENCE_NS);
    }
    publish(watch, ends_job);
}

/* Each part must show the same stall in two readings, with a new write between them. */
static bool is_confirmed(struct jm_hang_watch *watch)
{
    struct jm_survey *survey = &watch->errand.survey;
    double waited = jm_unix_seconds() - watch->suspicion_time;
    if (watch->suspicion_time > 0 && waited < JM_SILENCE_SECONDS + LONGEST_REST_SECONDS)
        return jm_survey_is_fresh(survey, &watch->suspicion, watch->suspicion_time);
    jm_survey_free(&watch->suspicion);
    watch->suspicion = *survey;
    *survey = (struct jm_survey){0};
    watch->suspicion_time = jm_unix_seconds();
    return false;
}

static bool decide(struct jm_hang_watch *watch, const struct jm_stall *stall,
                   const struct jm_survey *others)
{
    bool is_due = watch->plan->kills_hung && jm_stall_is_hang(stall, JM_STALL_KILL);
    if (!is_due && others)
        watch->suspicion_time = 0;
    bool ends_job = is_due && (!others || is_confirmed(watch));
    if (!ends_job && (is_due || watch->has_told || !jm_stall_is_hang(stall, JM_STALL_TELL)))
        return false;
    give_order(watch, stall, ends_job, others);
    return true;
}

/* The node with the first rank looks often. The others only stand in for it, so that reads grow
 * with nodes and not with their square. */
static double rest_seconds(const struct jm_hang_watch *watch, const struct jm_stall *stall)
{
    const struct jm_pulse *own = &watch->keeper->profile.progress.latest;
    bool leads = false;
    for (size_t i = 0; i < own->stance_count; i++)
        leads |= own->stances[i].place.rank == 0;
    bool is_for_kill = watch->has_told && watch->plan->kills_hung;
    double left = jm_stall_limit(stall, is_for_kill ? JM_STALL_KILL : JM_STALL_TELL);
    left = fmin(left - stall->seconds, LONGEST_REST_SECONDS);
    if (watch->suspicion_time > 0)
        return 0;
    return leads ? left : fmax(left, ERRAND_SECONDS * (double)stall->part_count);
}

static bool judge_survey(struct jm_hang_watch *watch, struct jm_stall_part own)
{
    struct errand *errand = &watch->errand;
    struct jm_stall stall = {.parts = calloc(errand->survey.part_count + 1, sizeof *stall.parts),
                             .ended_ranks = errand->survey.ended_ranks,
                             .hang_after_seconds = watch->plan->hang_after_seconds};
    if (!stall.parts)
        return false;
    stall.parts[stall.part_count++] = own;
    for (size_t i = 0; i < errand->survey.part_count; i++)
        stall.parts[stall.part_count++] =
            (struct jm_stall_part){errand->survey.parts[i].host, &errand->survey.parts[i].pulse};
    jm_stall_measure(&stall);
    /* The other ranks are in other launches of the job, as with `run -- torchrun` on each node. */
    bool widens = !errand->is_wide && !stall.is_whole && !errand->survey.part_count &&
                  !watch->plan->known.identity.shared;
    errand->is_wide |= widens;
    bool has_order = !widens && decide(watch, &stall, &errand->survey);
    watch->next_survey_time = own.pulse->time + (widens ? 0 : rest_seconds(watch, &stall));
    free(stall.parts);
    return has_order;
}

static bool obey(struct jm_hang_watch *watch)
{
    const struct jm_buffer *order = &watch->errand.order;
    if (!watch->plan->kills_hung || !jm_hang_order_names(order, watch->plan->supervisor))
        return false;
    jm_buffer_truncate(&watch->order, 0);
    jm_buffer_append(&watch->order, order->data, order->size);
    publish(watch, true);
    return true;
}

static bool consult_others(struct jm_hang_watch *watch, struct jm_stall_part own)
{
    if (watch->worker && !jm_worker_wait(watch->worker, 0))
        return false;
    bool is_back = watch->is_away;
    watch->is_away = false;
    if (is_back && (obey(watch) || (watch->errand.surveys && judge_survey(watch, own))))
        return true;
    double now = own.pulse->time, given = watch->plan->hang_after_seconds;
    bool surveys = now >= watch->next_survey_time &&
                   now - own.pulse->progress_time >= (given > 0 ? given : LEAST_LIMIT_SECONDS);
    if (surveys || (watch->plan->kills_hung && now >= watch->next_errand_time)) {
        watch->next_errand_time = now + ERRAND_SECONDS / 2;
        send_errand(watch, surveys);
    }
    return false;
}

static bool judge(struct jm_hang_watch *watch)
{
    const struct jm_profile *profile = &watch->keeper->profile;
    struct jm_stall_part own = {profile->identity.node, &profile->progress.latest};
    if (!own.pulse->stance_count) {
        watch->suspicion_time = 0;
        return false;
    }
    struct jm_stall stall = {&own, 1, .hang_after_seconds = watch->plan->hang_after_seconds};
    jm_stall_measure(&stall);
    return stall.is_whole ? decide(watch, &stall, NULL) : consult_others(watch, own);
}

bool jm_hang_watch_tick(struct jm_hang_watch *watch)
{
    if (!watch || watch->has_ended_job)
        return false;
    struct jm_keeper *keeper = watch->keeper;
    if (keeper->has_events)
        jm_spool_glance(keeper->folder->path, &watch->glance.event_mark, &watch->glance.new_steps);
    watch->glance.loses_events = keeper->loses_events;
    const struct jm_pulse *latest = &keeper->profile.progress.latest;
    jm_tracker_glance(keeper->tracker, latest->progress_time < latest->time,
                      watch->memory.pacer_pid, &watch->glance);
    jm_pulse_take(&watch->memory, &watch->glance, &keeper->profile);
    bool has_more_to_say = watch->plan->kills_hung || !watch->has_told;
    return watch->plan->watches_hangs && has_more_to_say && judge(watch);
}

bool jm_hang_was_ordered(const struct jm_plan *plan, const struct jm_part_folder *folder,
                         const char *job_id)
{
    struct errand *errand = calloc(1, sizeof *errand);
    if (!errand)
        return false;
    jm_part_folder_get(folder, JM_PART_HANG, &errand->order);
    jm_copy_text(errand->state_dir, sizeof errand->state_dir, plan->state_dir);
    memcpy(errand->launch, plan->known.identity.launch, sizeof errand->launch);
    struct jm_worker *worker = NULL;
    if (!jm_hang_order_names(&errand->order, plan->supervisor) && plan->state_dir[0] &&
        jm_set_text(&errand->job_id, job_id) == 0 && jm_worker_create(&worker) == 0 &&
        jm_worker_submit(worker, run_errand, errand) == 0)
        jm_worker_wait(worker, POSTING_PATIENCE_NS / 4);
    if (!jm_worker_destroy(worker))
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the worker still has it. */
    bool is_named = jm_hang_order_names(&errand->order, plan->supervisor);
    jm_buffer_free(&errand->order);
    free(errand->job_id);
    free(errand);
    return is_named;
}
