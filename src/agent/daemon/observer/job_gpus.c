#include "agent/daemon/observer/job_gpus.h"

#include <stdlib.h>

#include "agent/daemon/gpus.h"
#include "agent/daemon/observer/rise.h"
#include "base/text.h"
#include "collect/gpu/account.h"

struct jm_job_gpus {
    struct jm_gpu_account *account; /* NULL in a run's part. */
    struct jm_series_set waiting;
    double charged_series, charged_bytes;
};

static struct jm_job_gpus *gpus_of(struct jm_followed *part)
{
    return part->gpus ? part->gpus : (part->gpus = calloc(1, sizeof *part->gpus));
}

static struct jm_gpu_account *account_of(struct jm_followed *part)
{
    struct jm_job_gpus *gpus = gpus_of(part);
    if (gpus && !gpus->account)
        jm_gpu_account_create(part->observer->daemon->name, NULL, &gpus->account);
    return gpus ? gpus->account : NULL;
}

void jm_job_gpus_take(void *context, const struct jm_gpu_sample *sample)
{
    const struct jm_observer *observer = context;
    for (size_t i = 0; i < observer->part_count; i++) {
        struct jm_followed *part = observer->parts[i];
        if (!part->kind->list_pids || part->stage > JM_FOLLOW_OPEN || !account_of(part))
            continue;
        struct jm_pid_list pids = {0};
        if (sample->head.process_count > 0)
            part->kind->list_pids(part, &pids);
        jm_gpu_account_add(part->gpus->account, sample, pids, &part->gpus->waiting);
        free(pids.items);
    }
}

void jm_job_gpus_allot(struct jm_followed *part, const struct jm_process_facts *facts)
{
    if (facts->gpus.count > 0 && jm_gpus_are_watched(part->observer->daemon->gpus) &&
        account_of(part))
        jm_gpu_account_allot(part->gpus->account, &facts->gpus);
}

/* Or an alert on the time before a `run` began would stay open throughout it. */
static void end_disuse(struct jm_followed *part)
{
    for (size_t i = 0; i < part->profile.node.count; i++) {
        struct jm_series *series = part->profile.node.items[i];
        if (series->kind == JM_GAUGE && series->gauge.last > 0 &&
            jm_starts_with(series->key, JM_SERIES_JOB_GPU "unused_seconds")) {
            jm_gauge_observe(&series->gauge, 0, series->gauge.last_time);
            jm_followed_touch(part);
        }
    }
}

void jm_job_gpus_settle(struct jm_followed *part, bool counted_elsewhere)
{
    if (!part->gpus || part->gpus->waiting.count == 0)
        return;
    if (counted_elsewhere) {
        jm_gpu_account_break(part->gpus->account);
        end_disuse(part);
    } else {
        size_t known = part->profile.node.count;
        jm_series_set_merge(&part->profile.node, &part->gpus->waiting);
        if (part->profile.node.count > known)
            jm_job_gpus_admit(part);
        jm_followed_touch(part);
    }
    jm_series_set_free(&part->gpus->waiting);
}

static void give_back(struct jm_followed *part)
{
    jm_account_give(part->account, JM_QUOTA_SERIES, part->gpus->charged_series);
    jm_account_give(part->account, JM_QUOTA_SERIES_BYTES, part->gpus->charged_bytes);
    part->gpus->charged_series = part->gpus->charged_bytes = 0;
}

static bool admit(struct jm_followed *part, const struct jm_series *series)
{
    if (!jm_is_job_gpu_series(series))
        return true;
    if (series->kind == JM_HISTOGRAM || !gpus_of(part))
        return false;
    double bytes = jm_rise_charge(part, series);
    if (bytes > 0) {
        part->gpus->charged_series++;
        part->gpus->charged_bytes += bytes;
    }
    return bytes > 0;
}

void jm_job_gpus_admit(struct jm_followed *part)
{
    struct jm_series_set *node = &part->profile.node, kept = {0};
    if (part->gpus)
        give_back(part);
    size_t first_refused = 0;
    while (first_refused < node->count && admit(part, node->items[first_refused]))
        first_refused++;
    if (first_refused == node->count)
        return;
    for (size_t i = 0; i < node->count; i++) {
        const struct jm_series *series = node->items[i];
        if (i == first_refused || (i > first_refused && !admit(part, series)))
            continue;
        struct jm_series *copy = jm_series_get(&kept, series->kind, series->key, series->help);
        if (copy)
            jm_series_merge(copy, series);
    }
    jm_series_set_free(node);
    *node = kept;
}

void jm_job_gpus_free(struct jm_followed *part)
{
    if (!part->gpus)
        return;
    give_back(part);
    jm_gpu_account_destroy(part->gpus->account);
    jm_series_set_free(&part->gpus->waiting);
    free(part->gpus);
}
