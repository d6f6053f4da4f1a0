#include "collect/harvest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/harvest_gaps.h"
#include "collect/harvest_sum.h"

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)
/* A hidden file lasts for a few system calls, unless its writer was killed. */
#define LEFTOVER_SECONDS 60
#define RETIRED_GAP "counts of ended processes"

struct jm_harvest {
    DIR *dir;
    struct jm_steady_clock clock;
    struct jm_retired retired;
    struct jm_harvest_source **sources; /* The segments that are not retired. */
    size_t source_count;
    struct jm_map by_name;
    /* Keeping a file open is cheaper, and outlasts its deletion, but others need descriptors too.
     */
    size_t open_count;
    size_t open_limit;
    bool sampled;
    bool began_empty; /* With neither a file of retired totals nor earlier ones. */
    struct jm_sighting *sightings;
    size_t sighting_count;
    size_t sighting_room;
    struct jm_buffer scratch;
    struct jm_rank_mpi functions;
};

static int load_retired(struct jm_harvest *harvest, const char *dir, const struct jm_tally *earlier)
{
    struct jm_retired *retired = &harvest->retired;
    struct jm_error err;
    int rc = jm_retired_load(retired, dir, &err);
    if (rc == -EBADMSG)
        jm_harvest_gap(retired, RETIRED_GAP, "%s is %s", retired->path, err.message);
    else if (rc != -ENOENT)
        return rc;
    harvest->began_empty = rc == -ENOENT && !earlier;
    if (rc == -ENOENT && earlier && jm_tally_merge(&retired->profile.tally, earlier) < 0)
        return -ENOMEM;
    /* From now on, what a successor is given as `earlier` may include live segments. */
    jm_retired_commit(retired, dirfd(harvest->dir), NULL);
    return 0;
}

int jm_harvest_create(const char *dir, const struct jm_tally *earlier, struct jm_harvest **out)
{
    struct jm_harvest *harvest = calloc(1, sizeof *harvest);
    if (!harvest)
        return -ENOMEM;
    harvest->clock = jm_steady_clock_start();
    struct rlimit files;
    harvest->open_limit = getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur / 4 : 0;
    harvest->dir = opendir(dir);
    int rc = harvest->dir ? load_retired(harvest, dir, earlier) : -errno;
    if (rc < 0) {
        jm_harvest_destroy(harvest);
        return rc;
    }
    *out = harvest;
    return 0;
}

void jm_harvest_destroy(struct jm_harvest *harvest)
{
    if (!harvest)
        return;
    if (harvest->dir)
        closedir(harvest->dir);
    for (size_t i = 0; i < harvest->source_count; i++)
        jm_harvest_source_destroy(harvest->sources[i]);
    free(harvest->sources);
    jm_map_free(&harvest->by_name);
    jm_retired_free(&harvest->retired);
    free(harvest->sightings);
    jm_buffer_free(&harvest->scratch);
    free(harvest->functions.calls);
    free(harvest);
}

static void sweep_leftover(int dir_fd, const char *name)
{
    struct stat status;
    if ((jm_ends_with(name, JM_SEGMENT_DRAFT_SUFFIX) || jm_ends_with(name, ".tmp")) &&
        fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        jm_unix_seconds() - (double)status.st_mtime > LEFTOVER_SECONDS)
        unlinkat(dir_fd, name, 0);
}

static int add_source(struct jm_harvest *harvest, const char *name)
{
    size_t length = strlen(name);
    if (jm_map_get(&harvest->by_name, name, length) || jm_retired_includes(&harvest->retired, name))
        return 0;
    struct jm_harvest_source *source = jm_harvest_source_create(name);
    if (source && JM_ARRAY_PUSH(harvest->sources, harvest->source_count)) {
        harvest->sources[harvest->source_count - 1] = source;
        if (jm_map_put(&harvest->by_name, source->name, length, source) == 0)
            return 0;
        harvest->source_count--;
    }
    jm_harvest_source_destroy(source);
    return -ENOMEM;
}

static int find_sources(struct jm_harvest *harvest)
{
    rewinddir(harvest->dir);
    for (const struct dirent *entry; (entry = readdir(harvest->dir));) {
        if (entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN)
            continue;
        if (entry->d_name[0] == '.')
            sweep_leftover(dirfd(harvest->dir), entry->d_name);
        else if (jm_ends_with(entry->d_name, JM_SEGMENT_SUFFIX) &&
                 add_source(harvest, entry->d_name) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void close_source(struct jm_harvest *harvest, struct jm_harvest_source *source)
{
    if (source->fd < 0)
        return;
    close(source->fd);
    source->fd = -1;
    harvest->open_count--;
}

/* Out of descriptors: makes do with half as many from now on. */
static void shed_descriptors(struct jm_harvest *harvest)
{
    harvest->open_limit = harvest->open_count / 2;
    for (size_t i = 0; i < harvest->source_count && harvest->open_count > harvest->open_limit; i++)
        if (harvest->sources[i])
            close_source(harvest, harvest->sources[i]);
}

static int open_source(struct jm_harvest *harvest, struct jm_harvest_source *source)
{
    source->fd = openat(dirfd(harvest->dir), source->name, OPEN_FLAGS);
    if (source->fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        shed_descriptors(harvest);
        source->fd = openat(dirfd(harvest->dir), source->name, OPEN_FLAGS);
    }
    if (source->fd < 0)
        return -errno;
    harvest->open_count++;
    return 0;
}

static void read_source(struct jm_harvest *harvest, struct jm_harvest_source *source,
                        int64_t now_ns)
{
    if (source->foreign || source->ended)
        return;
    struct jm_error err;
    int rc = source->fd < 0 ? open_source(harvest, source) : 0;
    if (rc == -ENOENT) {
        source->ended = true;
        jm_harvest_damage(&harvest->retired, source, "it was deleted");
    } else if (rc < 0) {
        jm_harvest_gap(&harvest->retired, "the latest counts", "cannot open the segment %s: %s",
                       source->name, strerror(-rc));
    } else if (jm_harvest_source_scan(source, now_ns, &harvest->scratch, &err) < 0) {
        jm_harvest_damage(&harvest->retired, source, err.message);
    }
    jm_harvest_news(&harvest->retired, source);
    if (source->ended || source->foreign || harvest->open_count > harvest->open_limit)
        close_source(harvest, source);
}

static void add_sighting(struct jm_harvest *harvest, const struct jm_harvest_source *source)
{
    if (source->inspected && (harvest->sighting_count < harvest->sighting_room ||
                              JM_ARRAY_PUSH(harvest->sightings, harvest->sighting_room)))
        harvest->sightings[harvest->sighting_count++] = source->sighting;
}

static int add_to(struct jm_harvest *harvest, struct jm_tally *tally,
                  struct jm_harvest_source *source)
{
    int rc = jm_sum_add_source(tally, source, harvest->clock);
    if (rc == -E2BIG)
        jm_harvest_gap(&harvest->retired, "further metrics", "a job keeps at most %d series a node",
                       JM_HARVEST_SERIES_MAX);
    else if (rc < 0)
        jm_harvest_damage(&harvest->retired, source, "there is no memory to count it");
    return rc == -E2BIG ? 0 : rc;
}

/* Retires each ended segment as soon as it is read, so that thousands cost little memory. */
static void read_sources(struct jm_harvest *harvest, int64_t now_ns)
{
    size_t kept = 0;
    harvest->sighting_count = 0;
    for (size_t i = 0; i < harvest->source_count; i++) {
        struct jm_harvest_source *source = harvest->sources[i];
        read_source(harvest, source, now_ns);
        add_sighting(harvest, source);
        harvest->sources[i] = NULL;
        if (source->ended && jm_retired_add_name(&harvest->retired, source->name) == 0) {
            add_to(harvest, &harvest->retired.profile.tally, source);
            jm_map_remove(&harvest->by_name, source->name, strlen(source->name));
            jm_harvest_source_destroy(source);
        } else {
            harvest->sources[kept++] = source;
        }
    }
    harvest->source_count = kept;
}

static void commit(struct jm_harvest *harvest)
{
    struct jm_error err;
    int rc = jm_retired_commit(&harvest->retired, dirfd(harvest->dir), &err);
    if (rc == -EMFILE || rc == -ENFILE) {
        shed_descriptors(harvest);
        rc = jm_retired_commit(&harvest->retired, dirfd(harvest->dir), &err);
    }
    /* Nothing that was read is lost, but new processes can make no segments there either. */
    if (rc == -ENOSPC || rc == -EDQUOT || rc == -ENOENT)
        jm_harvest_gap(&harvest->retired, "counts of new processes", "%s", err.message);
}

static int sum(struct jm_harvest *harvest, struct jm_tally *tally)
{
    jm_sum_clear(tally);
    int rc = jm_sum_add_tally(tally, &harvest->retired.profile.tally);
    for (size_t i = 0; rc == 0 && i < harvest->source_count; i++)
        rc = add_to(harvest, tally, harvest->sources[i]);
    return rc < 0 ? rc : jm_sum_finish(tally, &harvest->functions);
}

/* A predecessor's tally may have series that no file has any longer. */
static void drop_inherited(struct jm_harvest *harvest, struct jm_tally *tally)
{
    if (harvest->began_empty && tally->series.count)
        jm_harvest_gap(&harvest->retired, RETIRED_GAP, "%s was deleted", harvest->retired.path);
    jm_tally_free(tally);
}

int jm_harvest_sample(struct jm_harvest *harvest, int64_t now_ns, struct jm_profile *profile)
{
    if (!harvest->sampled)
        drop_inherited(harvest, &profile->tally);
    harvest->sampled = true;
    int found = find_sources(harvest);
    read_sources(harvest, now_ns);
    commit(harvest);
    int summed = sum(harvest, &profile->tally);
    int told = jm_harvest_pass_on(&harvest->retired, profile);
    return found < 0 ? found : summed < 0 ? summed : told;
}

const struct jm_sighting *jm_harvest_sightings(const struct jm_harvest *harvest, size_t *count)
{
    *count = harvest->sighting_count;
    return harvest->sightings;
}
