#include "agent/daemon/views/past.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "job/identity.h"

static void drop(struct jm_past *past, struct jm_past_part *part)
{
    free(part->name);
    jm_series_set_free(&part->series);
    *part = past->parts[--past->part_count];
}

void jm_past_free(struct jm_past *past)
{
    while (past->part_count > 0)
        drop(past, &past->parts[past->part_count - 1]);
    free(past->parts);
    jm_series_set_free(&past->older[false]);
    jm_series_set_free(&past->older[true]);
    *past = (struct jm_past){0};
}

static struct jm_past_part *find(const struct jm_past *past, const char *name)
{
    for (size_t i = 0; i < past->part_count; i++)
        if (strcmp(past->parts[i].name, name) == 0)
            return &past->parts[i];
    return NULL;
}

int jm_past_add(struct jm_past *past, const char *name, bool pushed, double time,
                struct jm_series_set *series)
{
    if (find(past, name)) {
        jm_series_set_free(series);
        return 0;
    }
    char *copy = strdup(name);
    struct jm_past_part *part = copy ? JM_ARRAY_PUSH(past->parts, past->part_count) : NULL;
    if (!part) {
        free(copy);
        jm_series_set_free(series);
        return -ENOMEM;
    }
    *part = (struct jm_past_part){copy, pushed, time, *series};
    *series = (struct jm_series_set){0};
    return 0;
}

void jm_past_remove(struct jm_past *past, const char *name)
{
    struct jm_past_part *part = find(past, name);
    if (part)
        drop(past, part);
}

/* Programs outside `run` open their job's part again whenever they come. */
static double folding_time(const struct jm_past_part *part)
{
    return jm_starts_with(part->name, JM_LOOSE_LAUNCH) ? INFINITY : part->time;
}

int jm_past_fold(struct jm_past *past)
{
    int rc = 0;
    while (past->part_count > JM_PAST_PARTS_APART && rc == 0) {
        struct jm_past_part *oldest = past->parts;
        for (size_t i = 1; i < past->part_count; i++)
            if (folding_time(&past->parts[i]) < folding_time(oldest))
                oldest = &past->parts[i];
        rc = jm_series_set_merge(&past->older[oldest->pushed], &oldest->series);
        drop(past, oldest);
    }
    return rc;
}

int jm_past_add_series(const struct jm_past *past, bool with_pushed, struct jm_series_set *into)
{
    int rc = jm_series_set_merge(into, &past->older[false]);
    if (rc == 0 && with_pushed)
        rc = jm_series_set_merge(into, &past->older[true]);
    for (size_t i = 0; i < past->part_count && rc == 0; i++)
        if (with_pushed || !past->parts[i].pushed)
            rc = jm_series_set_merge(into, &past->parts[i].series);
    return rc;
}

size_t jm_past_series_count(const struct jm_past *past)
{
    size_t count = past->older[false].count + past->older[true].count;
    for (size_t i = 0; i < past->part_count; i++)
        count += past->parts[i].series.count;
    return count;
}
