#include "fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

#define CUT "\n~~\n"

fuzz_target *fuzz_find(const char *wanted)
{
#define X(name)                     \
    if (strcmp(wanted, #name) == 0) \
        return fuzz_##name;
    FUZZ_TARGETS(X)
#undef X
    return NULL;
}

bool pieces_next(struct pieces *pieces)
{
    free(pieces->piece);
    pieces->piece = NULL;
    if (pieces->at >= pieces->end)
        return false;
    const char *cut = memmem(pieces->at, (size_t)(pieces->end - pieces->at), CUT, strlen(CUT));
    pieces->size = (size_t)((cut ? cut : pieces->end) - pieces->at);
    pieces->piece = malloc(pieces->size ? pieces->size : 1);
    if (!pieces->piece)
        abort();
    memcpy(pieces->piece, pieces->at, pieces->size);
    pieces->at = cut ? cut + strlen(CUT) : pieces->end;
    return true;
}

char *fuzz_text(const char *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    if (!text)
        abort();
    return memcpy(text, data, size);
}

void fuzz_close_ledger(struct jm_ledger *ledger)
{
    struct jm_goodput goodput;
    if (jm_ledger_summarize(ledger, JM_WHOLE_JOB, &goodput, NULL) == 0) {
        double sum = goodput.productive_seconds;
        for (int i = 0; i < JM_BADPUT_COUNT; i++) {
            assert_true(goodput.badput_seconds[i] >= 0);
            sum += goodput.badput_seconds[i];
        }
        assert_true(goodput.productive_seconds >= 0);
        assert_near(sum, goodput.elapsed_seconds, 1e-3 + 1e-9 * goodput.elapsed_seconds);
    }
    jm_ledger_destroy(ledger);
}
