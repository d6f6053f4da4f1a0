#include "agent/hang_survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/archive.h"

struct taking {
    struct jm_survey *survey;
    const char *launch, *own_part;
};

void jm_survey_free(struct jm_survey *survey)
{
    for (size_t i = 0; i < survey->part_count; i++)
        free(survey->parts[i].pulse.stances);
    free(survey->parts);
    free(survey->runs);
    *survey = (struct jm_survey){0};
}

static size_t count_ranks(const struct jm_profile *profile)
{
    size_t count = 0;
    int32_t inner = JM_LAUNCHER_NONE + 1;
    for (size_t i = 0; i < profile->rank_count; i++) {
        int32_t launcher = profile->ranks[i].place.launcher;
        count = launcher > inner ? 1 : count + (launcher == inner);
        inner = launcher > inner ? launcher : inner;
    }
    return count;
}

static int take_part(void *context, const char *name, const struct jm_profile *profile)
{
    const struct taking *taking = context;
    struct jm_survey *survey = taking->survey;
    if (profile->pushes_only || strcmp(name, taking->own_part) == 0)
        return 0;
    enum jm_part_state state = jm_profile_state(profile, jm_unix_seconds(), NULL);
    if (state == JM_PART_ENDED && taking->launch)
        survey->ended_ranks += count_ranks(profile);
    if (state != JM_PART_RUNNING)
        return 0;
    struct jm_surveyed_part *part = JM_ARRAY_PUSH(survey->parts, survey->part_count);
    if (!part)
        return -ENOMEM;
    jm_copy_text(part->name, sizeof part->name, name);
    jm_copy_text(part->host, sizeof part->host,
                 profile->identity.node ? profile->identity.node : "");
    memcpy(part->launch, profile->identity.launch, sizeof part->launch);
    part->beat_time = jm_add_known(profile->progress.latest.time, profile->clock_step_seconds);
    for (size_t i = 0; i < profile->run_count; i++) {
        if (profile->runs[i].end != JM_RUN_GOING)
            continue;
        if (!JM_ARRAY_PUSH(survey->runs, survey->run_count))
            return -ENOMEM;
        survey->runs[survey->run_count - 1] = profile->runs[i].supervisor;
    }
    return jm_pulse_copy(&part->pulse, &profile->progress.latest);
}

static void note_damage(void *context, const char *path, const char *why)
{
    (void)path;
    (void)why;
    ((struct taking *)context)->survey->is_complete = false;
}

void jm_survey_take(const char *state_dir, const char *job_id, const char *launch,
                    const char *own_part, struct jm_survey *out)
{
    jm_survey_free(out);
    out->is_complete = true;
    struct taking taking = {out, launch, own_part};
    struct jm_archive_visitor visitor = {take_part, note_damage, .context = &taking};
    if (jm_archive_read(state_dir, job_id, launch, &visitor, NULL) < 0)
        out->is_complete = false;
}

bool jm_survey_is_fresh(const struct jm_survey *survey, const struct jm_survey *earlier,
                        double time)
{
    if (!survey->is_complete || survey->part_count != earlier->part_count)
        return false;
    for (size_t i = 0; i < survey->part_count; i++) {
        const struct jm_surveyed_part *now = &survey->parts[i], *then = &earlier->parts[i];
        if (strcmp(now->name, then->name) != 0 || now->pulse.time <= then->pulse.time ||
            now->pulse.progress_time != then->pulse.progress_time || now->beat_time <= time)
            return false;
    }
    return true;
}
