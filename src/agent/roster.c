#include "agent/roster.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/profile_file.h"

#define NAME_SIZE 64
#define MAX_ANCESTORS 256

static const char *record_name(char name[NAME_SIZE], struct jm_process_id supervisor,
                               const char *suffix)
{
    snprintf(name, NAME_SIZE, "%" PRId32 "-%" PRIu64 "%s", supervisor.pid, supervisor.start_ticks,
             suffix);
    return name;
}

int jm_roster_post(const struct jm_part_folder *folder, const struct jm_run *run,
                   const struct jm_profile *known, struct jm_error *err)
{
    struct jm_profile record;
    jm_profile_init(&record);
    jm_roster_enter(&record, run, known);
    struct jm_buffer bytes = {0};
    jm_profile_encode(&record, &bytes);
    char name[NAME_SIZE];
    record_name(name, run->supervisor,
                run->end == JM_RUN_GOING ? JM_GOING_SUFFIX : JM_ENDED_SUFFIX);
    int rc = jm_part_folder_put(folder, name, bytes.data, bytes.size, err);
    jm_buffer_free(&bytes);
    jm_profile_free(&record);
    return rc;
}

bool jm_roster_has_ancestor(const struct jm_part_folder *folder, struct jm_process_id supervisor)
{
    char name[NAME_SIZE];
    struct jm_process_id id = supervisor;
    for (int depth = 0; depth < MAX_ANCESTORS && jm_process_find(id.parent_pid, &id) == 0; depth++)
        if (faccessat(folder->fd, record_name(name, id, JM_GOING_SUFFIX), F_OK, 0) == 0)
            return true;
    return false;
}

bool jm_roster_enter(struct jm_profile *profile, const struct jm_run *run,
                     const struct jm_profile *known)
{
    struct jm_run *entry = jm_profile_run(profile, run->supervisor);
    /* Word from the run itself revises a guess that it was lost, and nothing else. */
    if (!entry || (entry->end != JM_RUN_GOING && (entry->end != JM_RUN_LOST || !run->end)))
        return false;
    if (isnan(entry->start_time))
        for (size_t i = 0; i < known->param_count; i++)
            jm_profile_set_param(profile, known->params[i].name, known->params[i].value);
    bool ends = entry->end != run->end;
    struct jm_usage usage = entry->usage;
    *entry = *run;
    entry->usage = usage;
    profile->start_time = fmin(profile->start_time, run->start_time);
    return ends;
}

struct reading {
    const struct jm_part_folder *folder;
    struct jm_profile *profile;
    bool learnt_an_end;
};

static struct jm_process_id supervisor_of(const char *name)
{
    char *rest;
    struct jm_process_id id = {.pid = (int32_t)strtol(name, &rest, 10)};
    id.start_ticks = strtoull(rest + (*rest == '-'), NULL, 10);
    return id;
}

static bool is_known(const struct jm_profile *profile, const char *name)
{
    struct jm_process_id named = supervisor_of(name);
    for (size_t i = 0; i < profile->run_count; i++) {
        struct jm_process_id id = profile->runs[i].supervisor;
        if (id.pid == named.pid && id.start_ticks == named.start_ticks)
            return true;
    }
    return false;
}

static void read_record(void *context, const char *name)
{
    struct reading *reading = context;
    if (jm_ends_with(name, JM_GOING_SUFFIX) && is_known(reading->profile, name))
        return;
    struct jm_profile record;
    jm_profile_init(&record);
    jm_part_folder_get_profile(reading->folder, name, &record);
    if (record.run_count == 1)
        reading->learnt_an_end |= jm_roster_enter(reading->profile, record.runs, &record);
    else
        unlinkat(reading->folder->fd, name, 0);
    jm_profile_free(&record);
}

bool jm_roster_read(const struct jm_part_folder *folder, struct jm_profile *profile)
{
    struct reading reading = {folder, profile, false};
    jm_part_folder_each(folder, ".run", read_record, &reading);
    return reading.learnt_an_end;
}

bool jm_roster_mark_lost(struct jm_profile *profile)
{
    bool any = false;
    for (size_t i = 0; i < profile->run_count; i++) {
        struct jm_run *run = &profile->runs[i];
        if (run->end == JM_RUN_GOING && jm_process_is_gone(run->supervisor)) {
            run->end = JM_RUN_LOST;
            run->end_time = fmax(run->start_time, profile->beat_time);
            any = true;
        }
    }
    return any;
}

struct search {
    const struct jm_part_folder *folder;
    uint64_t space;
    bool found;
};

static void check_going(void *context, const char *name)
{
    struct search *search = context;
    if (search->found)
        return;
    char ended[NAME_SIZE];
    struct jm_process_id id = supervisor_of(name);
    id.space = search->space;
    record_name(ended, id, JM_ENDED_SUFFIX);
    search->found = faccessat(search->folder->fd, ended, F_OK, 0) < 0 && !jm_process_is_gone(id) &&
                    faccessat(search->folder->fd, name, F_OK, 0) == 0;
}

bool jm_roster_has_going_run(const struct jm_part_folder *folder, uint64_t space)
{
    struct search search = {folder, space, false};
    jm_part_folder_each(folder, JM_GOING_SUFFIX, check_going, &search);
    return search.found;
}

bool jm_roster_has_unsaved_end(const struct jm_part_folder *folder)
{
    return jm_part_folder_each(folder, JM_ENDED_SUFFIX, NULL, NULL) > 0;
}

void jm_roster_clear(const struct jm_part_folder *folder, const struct jm_profile *saved)
{
    char name[NAME_SIZE];
    for (size_t i = 0; i < saved->run_count && folder->fd >= 0; i++) {
        const struct jm_run *run = &saved->runs[i];
        if (run->end == JM_RUN_GOING)
            continue;
        unlinkat(folder->fd, record_name(name, run->supervisor, JM_GOING_SUFFIX), 0);
        unlinkat(folder->fd, record_name(name, run->supervisor, JM_ENDED_SUFFIX), 0);
    }
}
