#include "collect/harvest_source.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

struct jm_harvest_source *jm_harvest_source_create(const char *name)
{
    size_t size = strlen(name) + 1;
    struct jm_harvest_source *source = calloc(1, sizeof *source + size);
    if (!source)
        return NULL;
    source->fd = -1;
    memcpy(source->name, name, size);
    return source;
}

void jm_harvest_source_destroy(struct jm_harvest_source *source)
{
    if (!source)
        return;
    if (source->fd >= 0)
        close(source->fd);
    jm_values_free(&source->values);
    jm_io_reading_free(&source->io);
    jm_calls_free(&source->calls);
    free(source->mpi.calls);
    free(source);
}

static double count_calls(const struct jm_call *calls, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += calls[i].calls;
    return total;
}

static int keep_calls(struct jm_harvest_source *source)
{
    const struct jm_calls *calls = &source->calls;
    struct jm_rank_mpi *mpi = &source->mpi;
    while (mpi->call_count < calls->call_count)
        if (!JM_ARRAY_PUSH(mpi->calls, mpi->call_count))
            return -ENOMEM;
    if (calls->call_count)
        memcpy(mpi->calls, calls->calls, calls->call_count * sizeof *calls->calls);
    mpi->call_count = calls->call_count;
    mpi->place = calls->place;
    mpi->time = calls->time;
    memcpy(mpi->last_call, calls->last_call, sizeof mpi->last_call);
    source->sighting = (struct jm_sighting){source->info.process, calls->place, calls->usage_ns,
                                            calls->usage, calls->peak_rss_bytes};
    return 0;
}

static int read_calls(struct jm_harvest_source *source, int64_t now_ns, struct jm_error *err)
{
    int rc = jm_calls_read(source->fd, &source->info, now_ns, &source->calls, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : -EBADMSG;
    /* Only counts must rise: seconds include estimates, which a later read may correct. */
    double count = count_calls(source->calls.calls, source->calls.call_count);
    if (!(count >= count_calls(source->mpi.calls, source->mpi.call_count) && count < 0x1p53))
        return jm_fail(err, -EBADMSG, "its count of MPI calls is impossible");
    if (keep_calls(source) == 0)
        return 0;
    source->mpi.call_count = 0;
    return jm_fail(err, -ENOMEM, "there is no memory to read it");
}

static int inspect(struct jm_harvest_source *source, struct jm_error *err)
{
    int rc = jm_segment_inspect(source->fd, &source->info, err);
    source->foreign = rc == -ENOTSUP;
    source->inspected = rc == 0;
    /* With no place, so that it never overrules what MPI says of the same process. */
    source->sighting = (struct jm_sighting){
        .process = source->info.process, .usage = jm_usage_unknown(), .peak_rss_bytes = NAN};
    return rc;
}

int jm_harvest_source_scan(struct jm_harvest_source *source, int64_t now_ns,
                           struct jm_buffer *scratch, struct jm_error *err)
{
    bool final = !jm_segment_is_live(source->fd);
    int rc = source->inspected ? 0 : inspect(source, err);
    if (rc == 0 && source->info.kind == JM_SEGMENT_CALLS)
        rc = read_calls(source, now_ns, err);
    else if (rc == 0 && source->info.kind == JM_SEGMENT_IO)
        rc = jm_io_read(source->fd, &source->info, scratch, &source->io, err);
    else if (rc == 0)
        rc = jm_values_read(source->fd, &source->info, final, scratch, &source->values, err);
    source->ended = final && rc != -ENOMEM && !source->foreign;
    return rc;
}
