/* Each piece is the segment of a process that has ended. */
#include <stdlib.h>

#include "base/file.h"
#include "fuzz/targets.h"
#include "segment/file.h"
#include "segment/header.h"
#include "support/counting.h"

/* No search would hit on the checksum. */
static void seal(void *bytes, size_t size)
{
    struct jm_segment_header *header = bytes;
    if (size >= sizeof *header && header->size >= sizeof *header && header->size <= size)
        header->checksum = jm_segment_checksum(header);
}

void fuzz_segment(const char *data, size_t size)
{
    void *dir;
    assert_int_equal(scratch_setup(&dir), 0);
    struct reaping r = start_reaping(dir);
    int count = 0;
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        char path[PATH_MAX];
        seal(p.piece, p.size);
        jm_path(path, sizeof path, "%s/%d" JM_SEGMENT_SUFFIX, (char *)dir, count++);
        assert_int_equal(jm_replace_file(path, p.piece, p.size, 0600, NULL), 0);
        reap(&r);
    }
    for (size_t i = 0; i < r.profile.tally.series.count; i++) {
        const struct jm_series *series = r.profile.tally.series.items[i];
        assert_true(series->kind != JM_COUNTER || series->total >= 0);
    }
    stop_reaping(&r);
    assert_int_equal(scratch_teardown(&dir), 0);
}
