/* One segment as the harvest knows it: its last good values, of any kind. */
#ifndef JM_COLLECT_HARVEST_SOURCE_H
#define JM_COLLECT_HARVEST_SOURCE_H

#include "collect/harvest_io.h"
#include "collect/sighting.h"
#include "metrics/tally.h"
#include "segment/values_reader.h"

struct jm_harvest_source {
    int fd;         /* -1 while the file is not open. */
    bool inspected; /* `info` and `sighting` are set. */
    bool ended;
    bool damaged; /* The user has been told. */
    bool foreign; /* A newer jobmeter's: neither read nor deleted. */
    struct jm_segment_info info;
    struct jm_sighting sighting;
    struct jm_values values;
    struct jm_io_reading io;
    struct jm_calls calls; /* The latest read, good or not. */
    struct jm_rank_mpi mpi;
    size_t rank_hint; /* Where `mpi` last went in a tally. */
    char name[];
};

/* NULL without memory. */
struct jm_harvest_source *jm_harvest_source_create(const char *name);
void jm_harvest_source_destroy(struct jm_harvest_source *source);

/* Reads the open file, and sets `ended` if that read was the last. Fails with -EBADMSG, -ENOTSUP or
 * -ENOMEM, and then keeps what was good. */
int jm_harvest_source_scan(struct jm_harvest_source *source, int64_t now_ns,
                           struct jm_buffer *scratch, struct jm_error *err);

#endif
