#include "collect/harvest_gaps.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DAMAGE "some counts"
#define MORE "; other segments too"

static struct jm_gap *find_gap(const struct jm_profile *profile, const char *what)
{
    for (size_t i = 0; i < profile->gap_count; i++)
        if (strcmp(profile->gaps[i].what, what) == 0)
            return &profile->gaps[i];
    return NULL;
}

void jm_harvest_gap(struct jm_retired *retired, const char *what, const char *format, ...)
{
    if (find_gap(&retired->profile, what))
        return;
    char why[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(why, sizeof why, format, args);
    va_end(args);
    jm_profile_add_gap(&retired->profile, what, why, NULL);
    retired->unsaved = true;
}

void jm_harvest_damage(struct jm_retired *retired, struct jm_harvest_source *source,
                       const char *why)
{
    if (source->damaged)
        return;
    source->damaged = true;
    struct jm_gap *gap = find_gap(&retired->profile, DAMAGE);
    if (!gap) {
        jm_harvest_gap(retired, DAMAGE, "the segment %s is %s: %s", source->name,
                       source->foreign ? "not read" : "damaged", why);
    } else if (gap->why && !strstr(gap->why, source->name) && !jm_ends_with(gap->why, MORE)) {
        /* A second is named too. A thousand would not fit the report. */
        char longer[1400];
        if (strstr(gap->why, "; also "))
            snprintf(longer, sizeof longer, "%.1024s" MORE, gap->why);
        else
            snprintf(longer, sizeof longer, "%.1024s; also %.255s", gap->why, source->name);
        jm_set_text(&gap->why, longer);
        retired->unsaved = true;
    }
}

void jm_harvest_news(struct jm_retired *retired, const struct jm_harvest_source *source)
{
    const char *library = source->calls.library;
    if (*library && !retired->profile.mpi_library)
        jm_set_text(&retired->profile.mpi_library, library);
    if (source->calls.unknown_abi)
        jm_harvest_gap(retired, "MPI calls",
                       "the job's MPI (%s) has neither the Open MPI nor the MPICH interface",
                       *library ? library : "unknown");
    if (source->values.note)
        jm_harvest_gap(retired, "a metric", "%s", source->values.note);
    if (source->io.overflowed)
        jm_harvest_gap(retired, "some file I/O", "process %d used too many file systems",
                       (int)source->info.process.pid);
    if (source->values.overflowed)
        jm_harvest_gap(retired, "some metrics",
                       "process %d could not make another segment in the runtime folder",
                       (int)source->info.process.pid);
}

int jm_harvest_pass_on(const struct jm_retired *retired, struct jm_profile *profile)
{
    const struct jm_profile *from = &retired->profile;
    for (size_t i = 0; i < from->gap_count; i++)
        if (jm_profile_add_gap(profile, from->gaps[i].what, from->gaps[i].why, NULL) < 0)
            return -ENOMEM;
    /* This one grows as more is found. */
    struct jm_gap *damage = find_gap(from, DAMAGE), *told = find_gap(profile, DAMAGE);
    if (damage && damage->why && (!told->why || strcmp(told->why, damage->why) != 0))
        jm_set_text(&told->why, damage->why);
    return profile->mpi_library ? 0 : jm_set_text(&profile->mpi_library, from->mpi_library);
}
