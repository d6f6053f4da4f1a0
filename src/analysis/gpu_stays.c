#include "analysis/gpu_stays.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct jm_gpu_stay {
    struct jm_series *series;
    double amount, start_time, end_time;
    bool is_share; /* No other part has counted any of it. */
};

/* Every launch that holds a GPU with nothing on it counts that GPU's energy. */
static bool is_share(const struct jm_series_set *node, const char *key)
{
    static const char energy[] = JM_SERIES_JOB_GPU "energy_joules_total";
    if (!jm_starts_with(key, energy))
        return jm_starts_with(key, JM_SERIES_JOB_GPU "used_seconds_total");
    char processes_key[JM_SERIES_KEY_MAX];
    snprintf(processes_key, sizeof processes_key, JM_SERIES_JOB_GPU "processes%s",
             key + strlen(energy));
    const struct jm_series *processes = jm_series_find(node, JM_GAUGE, processes_key);
    return processes && processes->gauge.max > 0;
}

int jm_gpu_stays_add(struct jm_gpu_stays *stays, const struct jm_profile *part, double start_time,
                     double end_time, struct jm_series_set *into)
{
    /* The daemon counts only while no run does. */
    bool is_apart = part->run_count == 0 || part->runs[0].supervisor.pid == 0 || isnan(start_time);
    for (size_t i = 0; i < part->node.count; i++) {
        const struct jm_series *from = part->node.items[i];
        if (!jm_is_job_gpu_series(from))
            continue;
        struct jm_series *series = jm_series_get(into, from->kind, from->key, from->help);
        if (!series)
            return -ENOMEM;
        if (from->kind != JM_COUNTER || is_apart) {
            if (jm_series_merge(series, from) < 0)
                return -ENOMEM;
        } else if (from->total > 0) {
            struct jm_gpu_stay *stay = JM_ARRAY_PUSH(stays->items, stays->count);
            if (!stay)
                return -ENOMEM;
            *stay = (struct jm_gpu_stay){series, from->total, start_time, end_time,
                                         is_share(&part->node, from->key)};
        }
    }
    return 0;
}

static int by_series_then_start(const void *left, const void *right)
{
    const struct jm_gpu_stay *a = left, *b = right;
    if (a->series != b->series)
        return strcmp(a->series->key, b->series->key);
    if (a->start_time != b->start_time)
        return a->start_time < b->start_time ? -1 : 1;
    return (a->end_time < b->end_time) - (a->end_time > b->end_time);
}

/* Settles the stays that overlap, from the first on, and returns the one after them. */
static const struct jm_gpu_stay *settle_overlap(const struct jm_gpu_stay *first,
                                                const struct jm_gpu_stay *end)
{
    double shares = first->is_share ? first->amount : 0, spread = first->amount, most = spread;
    double covered_until = first->end_time;
    const struct jm_gpu_stay *stay = first + 1;
    for (; stay < end && stay->series == first->series && stay->start_time < covered_until;
         stay++) {
        if (stay->end_time > covered_until)
            spread += stay->amount * (stay->end_time - covered_until) /
                      (stay->end_time - stay->start_time);
        shares += stay->is_share ? stay->amount : 0;
        most = fmax(most, stay->amount);
        covered_until = fmax(covered_until, stay->end_time);
    }
    /* There is no such thing as half an error. */
    first->series->total += fmax(fmax(shares, most), most == floor(most) ? round(spread) : spread);
    return stay;
}

void jm_gpu_stays_settle(struct jm_gpu_stays *stays)
{
    if (stays->count == 0)
        return;
    qsort(stays->items, stays->count, sizeof *stays->items, by_series_then_start);
    for (const struct jm_gpu_stay *at = stays->items, *end = at + stays->count; at < end;)
        at = settle_overlap(at, end);
}

void jm_gpu_stays_free(struct jm_gpu_stays *stays)
{
    free(stays->items);
    *stays = (struct jm_gpu_stays){0};
}
