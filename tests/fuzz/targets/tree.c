/* Each piece is a message between daemons, or a record of their journals. */
#include "fuzz/targets.h"
#include "tree/origin.h"
#include "tree/totals.h"

static int drop_record(void *context, const void *record, size_t size)
{
    (void)context, (void)record, (void)size;
    return 0;
}

static void receive(struct jm_totals *totals, struct jm_span message)
{
    struct jm_batch batch;
    struct jm_verdict verdict;
    struct jm_join join;
    struct jm_placement placement;
    if (jm_batch_decode(JM_TREE_SUMS, message, &batch, NULL) == 0) {
        struct jm_buffer refused = {0};
        if (jm_totals_apply(totals, &batch, 1, &refused) == 1)
            assert_int_not_equal(jm_totals_apply(totals, &batch, 2, &refused), 1);
        jm_buffer_free(&refused);
    }
    jm_batch_decode(JM_TREE_NOTES, message, &batch, NULL);
    jm_verdict_decode(message, &verdict, NULL);
    jm_join_decode(message, &join, NULL);
    jm_placement_decode(message, &placement, NULL);
}

void fuzz_tree(const char *data, size_t size)
{
    struct jm_tree_log log = {drop_record, NULL};
    struct jm_totals *totals;
    struct jm_origin *origin;
    assert_int_equal(jm_totals_create((struct jm_totals_hooks){.log = log}, &totals), 0);
    assert_int_equal(jm_origin_create(1, log, &origin), 0);
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        receive(totals, (struct jm_span){p.piece, p.size});
        jm_totals_replay(totals, p.piece, p.size);
        jm_origin_replay(origin, p.piece, p.size);
    }
    struct jm_span sums;
    jm_origin_parcel(origin, &sums);
    assert_int_equal(jm_totals_snapshot(totals, log), 0);
    assert_int_equal(jm_origin_snapshot(origin, log), 0);
    jm_origin_destroy(origin);
    jm_totals_destroy(totals);
}
