#include "store/trace_budget.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "store/archive.h"
#include "store/trace_compact.h"

/* Of the space that other files leave. As much again is for drafts, since all writers may compact
 * at once, and the rest for what they append between two listings. */
#define TRACE_FRACTION 0.45
#define BLOCK_BYTES 4096.0
#define ABANDONED_DRAFT_SECONDS 600.0

enum {
    /* A stat is a round trip on a shared file system. Of more files, a sample stands for all. */
    MAX_STATS = 256,
    MAX_COMPACTIONS = 16,
};

struct neighbour {
    char *name;
    double bytes;
    double written_time;
    bool is_live;
};

/* The parts of one launch are alike, so its own files are only counted. */
struct survey {
    double launch_parts;
    double other_bytes;           /* All but traces. */
    struct neighbour *neighbours; /* The traces of other launches. */
    size_t neighbour_count;
    double scale; /* How many each neighbour stands for. */
};

static double on_disk(double bytes)
{
    return BLOCK_BYTES * (double)(uint64_t)((bytes + BLOCK_BYTES - 1) / BLOCK_BYTES);
}

static bool is_of_launch(const char *name, const char *part)
{
    return strncmp(name, part, strcspn(part, ".") + 1) == 0;
}

/* Returns how many files are of other launches, or of none. */
static size_t count_files(DIR *dir, const char *part, struct survey *survey)
{
    size_t others = 0, part_size = strlen(part);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        const char *name = entry->d_name;
        size_t size = jm_trace_part_size(name);
        if (size == part_size && strncmp(name, part, size) == 0)
            continue;
        if (is_of_launch(name, part))
            survey->launch_parts += size > 0;
        else
            others++;
    }
    return others;
}

static void measure_file(DIR *dir, const char *name, double now, struct survey *survey)
{
    struct stat status;
    if (fstatat(dirfd(dir), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    double bytes = on_disk((double)status.st_size), written_time = (double)status.st_mtime;
    if (name[0] == '.' && jm_ends_with(name, JM_TRACE_DRAFT_SUFFIX)) {
        if (now - (double)status.st_ctime > ABANDONED_DRAFT_SECONDS)
            unlinkat(dirfd(dir), name, 0);
        return;
    }
    char *copy = jm_trace_part_size(name) ? strdup(name) : NULL;
    struct neighbour *added =
        copy ? JM_ARRAY_PUSH(survey->neighbours, survey->neighbour_count) : NULL;
    if (added) {
        bool is_recent = now - written_time < JM_SILENCE_SECONDS;
        *added = (struct neighbour){copy, bytes, written_time, is_recent};
    } else {
        free(copy);
        survey->other_bytes += bytes * survey->scale;
    }
}

static void take_survey(const char *path, const struct jm_trace_claim *claim, struct survey *survey)
{
    *survey = (struct survey){.launch_parts = 1, .scale = 1};
    DIR *dir = opendir(path);
    size_t stride = dir ? count_files(dir, claim->part, survey) / MAX_STATS + 1 : 1;
    if (survey->launch_parts < claim->node_count)
        survey->launch_parts = claim->node_count;
    if (!dir)
        return;
    survey->scale = (double)stride;
    rewinddir(dir);
    double now = jm_unix_seconds();
    uint64_t seed = stride > 1 ? jm_unique_bits() : 0;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        const char *name = entry->d_name;
        if (!is_of_launch(name, claim->part) && strcmp(name, "..") != 0 &&
            jm_hash_text(name, seed) % stride == 0)
            measure_file(dir, name, now, survey);
    }
    char profile[NAME_MAX + 1];
    struct stat status;
    /* Twice, for its draft. */
    if (jm_path(profile, sizeof profile, "%s" JM_PROFILE_SUFFIX, claim->part) == 0 &&
        fstatat(dirfd(dir), profile, &status, 0) == 0)
        survey->other_bytes += 2 * survey->launch_parts * on_disk((double)status.st_size);
    closedir(dir);
}

static int by_size(const void *a, const void *b)
{
    double x = ((const struct neighbour *)a)->bytes, y = ((const struct neighbour *)b)->bytes;
    return (x > y) - (x < y);
}

/* Equal shares, after the traces that have ended below theirs have given back the rest. */
static double fair_share(const struct survey *survey, double pool)
{
    double takers = survey->launch_parts + survey->scale * (double)survey->neighbour_count;
    for (size_t i = 0; i < survey->neighbour_count; i++) {
        const struct neighbour *neighbour = &survey->neighbours[i];
        if (!neighbour->is_live && neighbour->bytes <= pool / takers) {
            pool -= survey->scale * neighbour->bytes;
            takers -= survey->scale;
        }
    }
    return pool / takers;
}

static size_t in_whole_blocks(double share)
{
    return (size_t)BLOCK_BYTES * (share < BLOCK_BYTES ? 1 : (size_t)(share / BLOCK_BYTES));
}

/* Compacts the largest until all take no more than `goal`. Returns what they take then. */
static double make_room(const struct jm_trace_home *home, const struct survey *survey, size_t share,
                        double goal)
{
    double bytes = 0;
    for (size_t i = 0; i < survey->neighbour_count; i++)
        bytes += survey->scale * survey->neighbours[i].bytes;
    size_t tries = 0;
    for (size_t i = survey->neighbour_count; i-- > 0 && bytes > goal && tries < MAX_COMPACTIONS;) {
        const struct neighbour *neighbour = &survey->neighbours[i];
        if (neighbour->bytes <= (double)share)
            break;
        char path[PATH_MAX];
        struct jm_trace_compaction compaction = {.share_bytes = share, .is_last = true};
        tries++;
        if (!jm_trace_is_live(home, neighbour->name, neighbour->written_time) &&
            jm_path(path, sizeof path, "%s/%s", home->dir, neighbour->name) == 0 &&
            jm_trace_compact(path, &compaction, NULL) == 0)
            bytes -= survey->scale * (neighbour->bytes - on_disk((double)compaction.size));
    }
    return bytes;
}

struct jm_trace_share jm_trace_budget(const struct jm_trace_home *home,
                                      const struct jm_trace_claim *claim)
{
    struct survey survey;
    take_survey(home->dir, claim, &survey);
    if (survey.neighbour_count)
        qsort(survey.neighbours, survey.neighbour_count, sizeof *survey.neighbours, by_size);
    double job_bytes = (double)claim->job_bytes, space = job_bytes - survey.other_bytes;
    /* Profiles that fill the budget by themselves do not leave the job without a trace. */
    double pool = TRACE_FRACTION * (space > job_bytes / 8 ? space : job_bytes / 8);
    double share = fair_share(&survey, pool);

    /* Others keep their detail until this launch is about to need the room. */
    double soon = (double)claim->own_bytes + share / 4;
    double goal = pool - survey.launch_parts * (soon < share ? soon : share);
    double taken = make_room(home, &survey, in_whole_blocks(share), goal);

    /* Those that are still too large come out of this launch's share, until they have shrunk. */
    double left = (2 * pool - taken) / 2 / survey.launch_parts;
    if (left < share)
        share = left > share / 4 ? left : share / 4;

    double parts = survey.launch_parts + survey.scale * (double)survey.neighbour_count;
    for (size_t i = 0; i < survey.neighbour_count; i++)
        free(survey.neighbours[i].name);
    free(survey.neighbours);
    return (struct jm_trace_share){in_whole_blocks(share), (size_t)parts};
}
