/* What the simulation does not reach: gauges, histograms, large parcels, notes and bad bytes. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "support/testing.h"
#include "tree/combiner.h"
#include "tree/origin.h"
#include "tree/sums.h"
#include "tree/topology.h"
#include "tree/totals.h"

struct pair {
    struct jm_buffer origin_log, root_log;
    struct jm_origin *origin;
    struct jm_totals *totals;
    struct jm_series_set part;
};

static int keep(void *context, const void *record, size_t size)
{
    jm_wire_put_span(context, (struct jm_span){record, size});
    return 0;
}

static int set_up(void **state)
{
    struct pair *pair = *state = calloc(1, sizeof *pair);
    return !pair ||
           jm_origin_create(7, (struct jm_tree_log){keep, &pair->origin_log}, &pair->origin) ||
           jm_totals_create((struct jm_totals_hooks){.log = {keep, &pair->root_log}},
                            &pair->totals);
}

static int tear_down(void **state)
{
    struct pair *pair = *state;
    jm_origin_destroy(pair->origin);
    jm_totals_destroy(pair->totals);
    jm_buffer_free(&pair->origin_log);
    jm_buffer_free(&pair->root_log);
    jm_series_set_free(&pair->part);
    free(pair);
    return 0;
}

/* Observes the part, and returns the number of parcels that it took. */
static int deliver(struct pair *pair, double time)
{
    assert_int_equal(jm_origin_observe(pair->origin, "job/1", "part", &pair->part), 0);
    int count = 0;
    struct jm_batch batch = {0};
    for (struct jm_stamp stamp; (stamp = jm_origin_parcel(pair->origin, &batch.payload)).sequence;
         count++) {
        struct jm_buffer stamps = {0}, refused = {0};
        jm_stamp_put(&stamps, stamp);
        batch.stamps = jm_span_of(&stamps);
        assert_true(batch.payload.size <= JM_TREE_PAYLOAD_MAX);
        assert_int_equal(jm_totals_apply(pair->totals, &batch, time, &refused), 1);
        assert_int_equal(jm_totals_apply(pair->totals, &batch, time, &refused), -ESTALE);
        jm_origin_settle(pair->origin, stamp.sequence);
        jm_buffer_free(&stamps);
        jm_buffer_free(&refused);
    }
    return count;
}

static struct jm_series *at_root(const struct pair *pair, enum jm_series_kind kind, const char *key)
{
    struct jm_series *series =
        jm_series_find(&jm_totals_job(pair->totals, "job/1")->series, kind, key);
    assert_non_null(series);
    return series;
}

static void test_a_resumed_part_counts_from_the_totals_that_it_was_given(void **state)
{
    struct pair *pair = *state;
    double *total = &jm_series_get(&pair->part, JM_COUNTER, "n_total", NULL)->total;
    const double starts[] = {100, 3, 50};
    for (size_t i = 0; i < 3; i++) {
        *total = starts[i];
        assert_int_equal(jm_origin_resume(pair->origin, "job/1", "part", &pair->part), 0);
        *total += 2;
        assert_int_equal(deliver(pair, 1), 1);
    }
    assert_true(at_root(pair, JM_COUNTER, "n_total")->total == 6);
}

static void test_gauges_and_histograms_arrive_whole_and_only_when_they_change(void **state)
{
    struct pair *pair = *state;
    struct jm_gauge *gauge = &jm_series_get(&pair->part, JM_GAUGE, "loss", "The loss.")->gauge;
    struct jm_histogram *histogram =
        &jm_series_get(&pair->part, JM_HISTOGRAM, "t", NULL)->histogram;
    jm_gauge_observe(gauge, 9, 4e9); /* This node's clock is decades ahead. */
    jm_histogram_add(histogram, INFINITY, 1);
    assert_int_equal(deliver(pair, 100), 1);
    assert_int_equal(deliver(pair, 101), 0);
    jm_gauge_observe(gauge, -0.5, 5);
    jm_histogram_add(histogram, 0.25, 2);
    histogram->sum = -1.5;
    assert_int_equal(deliver(pair, 102), 1);

    const struct jm_series *loss = at_root(pair, JM_GAUGE, "loss");
    assert_memory_equal(&loss->gauge, (&(struct jm_gauge){-0.5, 102, -0.5, 9, 8.5, 2}),
                        sizeof *gauge);
    assert_string_equal(loss->help, "The loss.");
    const struct jm_histogram *times = &at_root(pair, JM_HISTOGRAM, "t")->histogram;
    assert_near(times->sum, -1.5, 0);
    assert_int_equal(times->bucket_count, 2);
    assert_memory_equal(times->buckets, histogram->buckets, 2 * sizeof *times->buckets);
}

static void test_a_counter_that_falls_or_is_no_number_adds_nothing(void **state)
{
    struct pair *pair = *state;
    const double totals[] = {0, 5, 3, NAN, INFINITY, 6}, shown[] = {0, 5, 5, 5, 5, 6};
    for (size_t i = 0; i < sizeof totals / sizeof *totals; i++) {
        jm_series_get(&pair->part, JM_COUNTER, "n_total", NULL)->total = totals[i];
        deliver(pair, 1);
        assert_near(at_root(pair, JM_COUNTER, "n_total")->total, shown[i], 0);
    }
}

static void test_a_large_job_takes_several_parcels(void **state)
{
    struct pair *pair = *state;
    char key[600];
    for (int i = 0; i < 5000; i++) {
        snprintf(key, sizeof key, "n_total{a=\"%d\",b=\"%0500d\"}", i, i);
        jm_series_get(&pair->part, JM_COUNTER, key, NULL)->total = i;
    }
    assert_int_equal(deliver(pair, 1), 3);
    assert_int_equal(jm_totals_sum(pair->totals)->count, 5000);
    assert_near(at_root(pair, JM_COUNTER, key)->total, 4999, 0);
}

static void test_a_forgotten_job_stays_in_the_sum_and_starts_anew(void **state)
{
    struct pair *pair = *state;
    struct jm_series *counter = jm_series_get(&pair->part, JM_COUNTER, "n_total", NULL);
    counter->total = 3;
    deliver(pair, 1);
    struct jm_cluster_job first = *jm_totals_job(pair->totals, "job/1");
    assert_int_equal(jm_totals_forget(pair->totals, "job/1"), 0);
    counter->total = 5;
    deliver(pair, 2);

    struct jm_totals *again = NULL;
    assert_int_equal(jm_totals_create((struct jm_totals_hooks){0}, &again), 0);
    for (struct jm_wire log = jm_wire_open(jm_span_of(&pair->root_log)); jm_wire_has_more(&log);) {
        struct jm_span record = jm_wire_span(&log);
        assert_int_equal(jm_totals_replay(again, record.data, record.size), 0);
    }
    const struct jm_cluster_job *second = jm_totals_job(again, "job/1");
    assert_string_equal(second->launch, jm_totals_job(pair->totals, "job/1")->launch);
    assert_string_not_equal(second->launch, first.launch);
    assert_near(second->series.items[0]->total, 2, 0);
    assert_near(jm_totals_sum(again)->items[0]->total, 5, 0);
    jm_totals_destroy(again);
}

static void scribble(struct jm_buffer *copy, struct jm_span whole, uint64_t *seed)
{
    jm_buffer_free(copy);
    jm_buffer_append(copy, whole.data,
                     whole.size - random_below(seed, 2) * random_below(seed, whole.size));
    for (uint64_t i = random_below(seed, 3); i > 0; i--)
        copy->data[random_below(seed, copy->size)] = (char)random_next(seed);
}

static void test_damage_is_refused_or_harmless(void **state)
{
    struct pair *pair = *state;
    jm_series_get(&pair->part, JM_COUNTER, "n_total{a=\"1\"}", "Help.")->total = 0.1;
    jm_gauge_observe(&jm_series_get(&pair->part, JM_GAUGE, "n_level", NULL)->gauge, 2, 1);
    jm_histogram_add(&jm_series_get(&pair->part, JM_HISTOGRAM, "t", NULL)->histogram, 1, 1);
    deliver(pair, 1);
    jm_origin_snapshot(pair->origin, (struct jm_tree_log){keep, &pair->origin_log});
    jm_totals_snapshot(pair->totals, (struct jm_tree_log){keep, &pair->origin_log});
    struct jm_buffer sums = {0}, message = {0}, copy = {0};
    jm_series_set_encode(&pair->part, "job", &sums);
    jm_batch_encode(&(struct jm_batch){1, {"\1\1", 2}, jm_span_of(&sums), 1}, &message);

    uint64_t seed = 1;
    int refusals = 0;
    for (int i = 0; i < 2000; i++) {
        struct jm_batch batch;
        struct jm_sums added = {0};
        scribble(&copy, jm_span_of(&message), &seed);
        if (jm_batch_decode(JM_TREE_SUMS, jm_span_of(&copy), &batch, NULL) < 0)
            refusals++;
        else
            assert_int_equal(jm_sums_add(&added, batch.payload), 0);
        jm_sums_free(&added);
        for (struct jm_wire log = jm_wire_open(jm_span_of(&pair->origin_log));
             i < 300 && jm_wire_has_more(&log);) {
            scribble(&copy, jm_wire_span(&log), &seed);
            jm_origin_replay(pair->origin, copy.data, copy.size);
            jm_totals_replay(pair->totals, copy.data, copy.size);
        }
    }
    assert_in_range(refusals, 1000, 1900);

    struct jm_error err;
    message.data[2]++;
    assert_int_equal(
        jm_batch_decode(JM_TREE_SUMS, jm_span_of(&message), &(struct jm_batch){0}, &err), -ENOTSUP);
    assert_contains(err.message, "version 2");
    jm_buffer_free(&sums);
    jm_buffer_free(&message);
    jm_buffer_free(&copy);
}

struct heard {
    struct jm_buffer sent;
    uint64_t flight;
    int outcomes[3];
};

static void on_send(void *context, uint64_t flight, const struct jm_batch *batch)
{
    struct heard *heard = context;
    heard->flight = flight;
    jm_buffer_append(&heard->sent, batch->payload.data, batch->payload.size);
}

static void on_answer(void *context, void *asker, const struct jm_verdict *verdict)
{
    (void)asker;
    ((struct heard *)context)->outcomes[verdict->outcome]++;
}

static void test_notes_travel_together_and_every_batch_is_answered(void **state)
{
    (void)state;
    struct heard heard = {0};
    struct jm_combiner *combiner = NULL;
    assert_int_equal(jm_combiner_create(JM_TREE_NOTES, JM_NS_PER_SECOND,
                                        (struct jm_combiner_hooks){on_send, on_answer, &heard},
                                        &combiner),
                     0);
    struct jm_batch batch = {0, {"\1\0", 2}, {"\1a", 2}, 1};
    for (int i = 0; i < 2; i++)
        assert_int_equal(jm_combiner_take(combiner, 0, &batch, NULL, NULL), 0);
    int64_t due_ns = jm_combiner_advance(combiner, 0, true);
    assert_int_equal(heard.flight, 0);
    jm_combiner_advance(combiner, due_ns, true);
    assert_string_equal(heard.sent.data, "\1a\1a");
    jm_combiner_settle(combiner, heard.flight, &(struct jm_verdict){.outcome = JM_BATCH_APPLIED});
    assert_int_equal(heard.outcomes[JM_BATCH_APPLIED], 2);

    assert_int_equal(jm_combiner_take(combiner, 0, &batch, NULL, NULL), 0);
    assert_true(jm_combiner_advance(combiner, JM_TREE_PATIENCE_NS, false) == INT64_MAX);
    assert_int_equal(heard.outcomes[JM_BATCH_UNKNOWN], 1);
    batch.hops = 64;
    assert_int_equal(jm_combiner_take(combiner, 0, &batch, NULL, NULL), -ELOOP);
    jm_combiner_destroy(combiner);
    jm_buffer_free(&heard.sent);
}

static void test_who_may_join_and_who_may_be_a_parent(void **state)
{
    (void)state;
    struct jm_topology *topology = NULL;
    struct jm_placement place;
    assert_int_equal(jm_topology_create("root", 2, &topology), 0);
    const struct {
        struct jm_join join;
        int code;
        const char *parent;
    } cases[] = {
        {{1, "hidden", "", "", 0}, 0, "root"},
        {{2, "a", "a:1", "", 0}, 0, "root"},
        {{3, "b", "b:1", "", 0}, 0, "a"},
        {{3, "b", "b:1", "a", 0}, 0, "root"},
        {{4, "root", "c:1", "", 0}, -EEXIST, NULL},
        {{4, "a", "c:1", "", 0}, -EEXIST, NULL},
        {{2, "clone", "c:1", "", 0}, -EEXIST, NULL},
        {{5, "a", "a:1", "", 0}, 0, "root"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(jm_topology_join(topology, 1, &cases[i].join, &place, NULL),
                         cases[i].code);
        if (cases[i].parent)
            assert_string_equal(place.parent, cases[i].parent);
    }
    assert_false(jm_topology_heard(topology, 1, 2));
    assert_true(jm_topology_heard(topology, 1, 5));
    jm_topology_destroy(topology);
}

static void test_jobs_past_the_limit_of_those_waiting_reach_only_the_sum(void **state)
{
    struct pair *pair = *state;
    jm_series_get(&pair->part, JM_COUNTER, "n_total", NULL)->total = 1;
    for (int i = 0; i < 5 * JM_ORIGIN_JOBS_MAX; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", i);
        assert_int_equal(jm_origin_observe(pair->origin, id, "part", &pair->part), 0);
    }
    deliver(pair, 1);
    assert_non_null(jm_totals_job(pair->totals, "19999"));
    assert_null(jm_totals_job(pair->totals, "20000"));
    assert_near(jm_series_find(jm_totals_sum(pair->totals), JM_COUNTER, "n_total")->total,
                5 * JM_ORIGIN_JOBS_MAX + 1, 0);
}

static void test_nodes_past_the_limit_are_refused(void **state)
{
    (void)state;
    struct jm_topology *topology = NULL;
    struct jm_placement place;
    assert_int_equal(jm_topology_create("root", 16, &topology), 0);
    for (int i = 1; i < 2 * JM_TREE_NODES_MAX; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d:1", i);
        struct jm_join join = {(uint64_t)i, name, name, "", 0};
        assert_int_equal(jm_topology_join(topology, 1, &join, &place, NULL),
                         i < JM_TREE_NODES_MAX ? 0 : -EDQUOT);
    }
    jm_topology_destroy(topology);
}

static struct jm_span stored_message(const char *name, struct jm_buffer *bytes)
{
    char path[PATH_MAX];
    jm_path(path, sizeof path, JM_SOURCE_DIR "/tests/fixtures/messages-1/%s", name);
    assert_int_equal(jm_read_file(path, JM_TREE_MESSAGE_MAX, bytes, NULL), 0);
    return jm_span_of(bytes);
}

static void test_a_root_of_version_1_is_understood(void **state)
{
    (void)state;
    struct jm_buffer bytes = {0};
    struct jm_placement place;
    assert_int_equal(jm_placement_decode(stored_message("00.join.reply", &bytes), &place, NULL), 0);
    assert_string_equal(place.parent, "root");
    assert_string_equal(place.address, "");
    struct jm_verdict verdict;
    assert_int_equal(jm_verdict_decode(stored_message("06.sums.reply", &bytes), &verdict, NULL), 0);
    assert_int_equal(verdict.outcome, JM_BATCH_APPLIED);
    assert_int_equal(verdict.period_ns, JM_NS_PER_SECOND / 20);
    jm_buffer_free(&bytes);
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(test_gauges_and_histograms_arrive_whole_and_only_when_they_change),
        pair_test(test_a_counter_that_falls_or_is_no_number_adds_nothing),
        pair_test(test_a_resumed_part_counts_from_the_totals_that_it_was_given),
        pair_test(test_a_large_job_takes_several_parcels),
        pair_test(test_a_forgotten_job_stays_in_the_sum_and_starts_anew),
        pair_test(test_damage_is_refused_or_harmless),
        cmocka_unit_test(test_notes_travel_together_and_every_batch_is_answered),
        cmocka_unit_test(test_a_root_of_version_1_is_understood),
        pair_test(test_jobs_past_the_limit_of_those_waiting_reach_only_the_sum),
        cmocka_unit_test(test_nodes_past_the_limit_are_refused),
        cmocka_unit_test(test_who_may_join_and_who_may_be_a_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
