/* A training log in any format. Each piece is one of its files, and arrives in two parts. */
#include <math.h>

#include "formats/training_log.h"
#include "fuzz/targets.h"

void fuzz_log(const char *data, size_t size)
{
    struct jm_ledger *ledger = jm_ledger_create();
    struct jm_log_options options = {.sink = jm_ledger_sink(ledger)};
    struct jm_log_reader *reader;
    assert_int_equal(jm_log_reader_create(&options, &reader, NULL), 0);
    double arrival = size % 2 ? NAN : 1.7e9;
    int rc = 0;
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        size_t half = p.size / 2;
        if (rc == 0)
            rc = jm_log_reader_feed(reader, p.piece, half, arrival++, NULL);
        if (rc == 0)
            rc = jm_log_reader_feed(reader, p.piece + half, p.size - half, arrival++, NULL);
        if (rc == 0 && p.at < p.end)
            rc = jm_log_reader_next_file(reader, NULL);
    }
    if (rc == 0)
        jm_log_reader_finish(reader, NULL);
    jm_log_reader_destroy(reader);
    fuzz_close_ledger(ledger);
}
