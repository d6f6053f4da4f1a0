/* Each piece is one rank's flight-recorder dump, as a pickle or as JSON. */
#include <errno.h>

#include "analysis/flight.h"
#include "base/array.h"
#include "formats/flight_dump.h"
#include "formats/pickle.h"
#include "fuzz/targets.h"

void fuzz_pickle(const char *data, size_t size)
{
    struct jm_flight_dump dumps[8];
    size_t count = 0;
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        struct jm_buffer json = {0};
        int rc = jm_pickle_to_json(p.piece, p.size, 1 << 20, &json, NULL);
        jm_buffer_free(&json);
        /* A pickle may stand for 256 MB, which is right but slow. */
        if (rc == -EFBIG || count == JM_COUNT(dumps))
            continue;
        if (jm_flight_dump_read(p.piece, p.size, &dumps[count], NULL) < 0) {
            jm_flight_dump_free(&dumps[count]);
            continue;
        }
        dumps[count].rank = (int32_t)count;
        count++;
    }
    struct jm_findings findings = {0};
    if (count)
        assert_int_equal(jm_flight_diagnose(dumps, count, &findings), 0);
    jm_findings_free(&findings);
    while (count)
        jm_flight_dump_free(&dumps[--count]);
}
