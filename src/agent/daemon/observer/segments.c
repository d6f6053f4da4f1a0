#include "agent/daemon/observer/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/harvest_gaps.h"
#include "collect/harvest_sum.h"

int jm_open_users_file(int folder, const char *name, uid_t owner, struct stat *status)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return errno == ELOOP || errno == ENXIO ? -ENOENT : -errno;
    /* A second link may be another user's way to have a file counted twice. */
    if (fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_nlink <= 1 &&
        (owner == JM_NO_OWNER || status->st_uid == owner))
        return fd;
    close(fd);
    return -ENOENT;
}

struct jm_read_segment *jm_segments_add(struct jm_segments *segments, struct jm_followed *part,
                                        const char *path, ino_t inode,
                                        const struct jm_segment_info *info)
{
    double bytes = info ? (double)info->body_size : 0;
    if (!info)
        jm_account_give(part->account, JM_QUOTA_SEGMENTS, -1);
    else if (!jm_account_take_one(part->account, JM_QUOTA_SEGMENTS, bytes))
        return NULL;
    size_t size = strlen(path) + 1;
    struct jm_read_segment *segment = calloc(1, sizeof *segment + size);
    struct jm_harvest_source *source = info ? jm_harvest_source_create(jm_base_name(path)) : NULL;
    if (!segment || (info && !source) || !JM_ARRAY_PUSH(segments->items, segments->count)) {
        jm_account_give(part->account, JM_QUOTA_SEGMENTS, 1);
        jm_account_give(part->account, JM_QUOTA_FILE_BYTES, bytes);
        jm_harvest_source_destroy(source);
        free(segment);
        return NULL;
    }
    if (info) {
        source->info = *info;
        source->inspected = true;
    }
    *segment = (struct jm_read_segment){.source = source, .inode = inode, .charged_bytes = bytes};
    memcpy(segment->path, path, size);
    return segments->items[segments->count - 1] = segment;
}

void jm_segments_read(struct jm_segments *segments, struct jm_followed *part,
                      struct jm_read_segment *segment, int folder)
{
    struct jm_harvest_source *source = segment->source;
    if (!source || source->ended)
        return;
    struct stat status = {0};
    struct jm_error err;
    int fd = folder < 0 ? -ENOENT : jm_open_users_file(folder, source->name, part->owner, &status);
    if (fd < 0) {
        source->ended = fd == -ENOENT;
        return;
    }
    source->fd = fd;
    if (status.st_ino != segment->inode) {
        source->ended = true;
    } else if (jm_harvest_source_scan(source, jm_monotonic_ns(), &part->observer->scratch, &err) <
               0) {
        part->observer->damaged_files += !source->damaged;
        jm_harvest_damage(&segments->notes, source, err.message);
    }
    jm_harvest_news(&segments->notes, source);
    segment->was_live |= !source->ended;
    close(fd);
    source->fd = -1;
}

struct jm_series_set *jm_segments_sum(struct jm_segments *segments, struct jm_steady_clock clock,
                                      const struct jm_tally *earlier, bool only_ended)
{
    /* Without memory the sum is too low, which a part that only rises takes no harm from. */
    jm_sum_clear(&segments->sum);
    if (earlier)
        jm_sum_add_tally(&segments->sum, earlier);
    for (size_t i = 0; i < segments->count; i++) {
        struct jm_harvest_source *source = segments->items[i]->source;
        if (source && (source->ended || !only_ended))
            jm_sum_add_source(&segments->sum, source, clock);
    }
    jm_sum_finish(&segments->sum, &segments->functions);
    return &segments->sum.series;
}

void jm_segments_drop_sum(struct jm_segments *segments)
{
    jm_tally_free(&segments->sum);
    free(segments->functions.calls);
    segments->functions = (struct jm_rank_mpi){0};
}

void jm_segments_empty(struct jm_followed *part, struct jm_read_segment *segment)
{
    jm_harvest_source_destroy(segment->source);
    segment->source = NULL;
    jm_account_give(part->account, JM_QUOTA_FILE_BYTES, segment->charged_bytes);
    segment->charged_bytes = 0;
}

void jm_segments_remove(struct jm_segments *segments, struct jm_followed *part, size_t index)
{
    jm_segments_empty(part, segments->items[index]);
    jm_account_give(part->account, JM_QUOTA_SEGMENTS, 1);
    free(segments->items[index]);
    segments->items[index] = segments->items[--segments->count];
}

void jm_segments_free(struct jm_segments *segments, struct jm_followed *part)
{
    while (segments->count > 0)
        jm_segments_remove(segments, part, segments->count - 1);
    free(segments->items);
    jm_segments_drop_sum(segments);
    jm_retired_free(&segments->notes);
    *segments = (struct jm_segments){0};
}
