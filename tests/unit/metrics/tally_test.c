#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "metrics/tally.h"
#include "support/profiles.h"

/* Eighths add without rounding, so any difference is the merge's own. Few values make many ties. */
static double eighths(uint64_t *seed)
{
    return ((double)random_below(seed, 17) - 8) / 8;
}

static void add_random_series(uint64_t *seed, struct jm_series_set *set)
{
    char key[] = {(char)('a' + random_below(seed, 3)), 0};
    struct jm_series *series = jm_series_get(set, random_below(seed, 3), key, NULL);
    if (series->kind == JM_COUNTER) {
        series->total += eighths(seed);
    } else if (series->kind == JM_HISTOGRAM) {
        series->histogram.sum += eighths(seed);
        jm_histogram_add(&series->histogram, eighths(seed), (double)random_below(seed, 9));
    } else if (random_below(seed, 4)) {
        jm_gauge_observe(&series->gauge, eighths(seed), (double)random_below(seed, 3));
    }
}

static void add_random_call(uint64_t *seed, struct jm_tally *tally)
{
    struct jm_place place = {10 * (int32_t)random_below(seed, 2), (int32_t)random_below(seed, 2),
                             (int32_t)random_below(seed, 4)};
    struct jm_rank_mpi *rank = jm_tally_rank(tally, place);
    rank->time = (struct jm_call_time){eighths(seed), eighths(seed), eighths(seed), eighths(seed)};
    struct jm_call call = {{(char)('A' + random_below(seed, 3))}, 1, eighths(seed), NAN};
    if (random_below(seed, 2))
        call.bytes = eighths(seed);
    jm_rank_mpi_add_call(rank, &call);
}

static struct jm_tally random_tally(uint64_t *seed)
{
    struct jm_tally tally = {0};
    for (uint64_t i = random_below(seed, 12); i > 0; i--) {
        add_random_series(seed, &tally.series);
        add_random_call(seed, &tally);
    }
    return tally;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The order of items is no part of a tally's value. */
static void describe_sorted(const struct jm_tally *tally, struct jm_buffer *out)
{
    struct jm_profile profile;
    struct jm_buffer text = {0};
    jm_profile_init(&profile);
    profile.tally = *tally;
    describe_profile(&profile, &text);
    char *lines[64];
    size_t count = 0;
    for (char *rest = text.data, *line; count < JM_COUNT(lines) && (line = strsep(&rest, "\n"));)
        lines[count++] = line;
    assert_true(count < JM_COUNT(lines));
    qsort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++)
        jm_buffer_printf(out, "%s\n", lines[i]);
    jm_buffer_free(&text);
}

static struct jm_tally merged(const struct jm_tally *a, const struct jm_tally *b)
{
    struct jm_tally sum = {0};
    assert_int_equal(jm_tally_merge(&sum, a), 0);
    assert_int_equal(jm_tally_merge(&sum, b), 0);
    return sum;
}

static void check_equal(const struct jm_tally *a, const struct jm_tally *b)
{
    struct jm_buffer left = {0}, right = {0};
    describe_sorted(a, &left);
    describe_sorted(b, &right);
    assert_string_equal(left.data, right.data);
    jm_buffer_free(&left);
    jm_buffer_free(&right);
}

static void test_merging_is_associative_and_commutative(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        struct jm_tally a = random_tally(&seed), b = random_tally(&seed), c = random_tally(&seed);
        struct jm_tally ab = merged(&a, &b), ba = merged(&b, &a), bc = merged(&b, &c);
        struct jm_tally ab_c = merged(&ab, &c), a_bc = merged(&a, &bc);
        struct jm_tally a_alone = merged(&a, &(struct jm_tally){0});
        check_equal(&ab, &ba);
        check_equal(&ab_c, &a_bc);
        check_equal(&a_alone, &a);
        struct jm_tally *all[] = {&a, &b, &c, &ab, &ba, &bc, &ab_c, &a_bc, &a_alone};
        for (size_t i = 0; i < JM_COUNT(all); i++)
            jm_tally_free(all[i]);
    }
}

static void test_calls_add_by_rank_and_name(void **state)
{
    (void)state;
    struct jm_tally a = {0}, b = {0};
    struct jm_rank_mpi *rank = jm_tally_rank(&a, (struct jm_place){JM_LAUNCHER_PMI, 1, 0});
    rank->time.mpi_seconds = 1;
    jm_rank_mpi_add_call(rank, &(struct jm_call){"MPI_Send", 2, 0.5, 100});
    jm_rank_mpi_add_call(rank, &(struct jm_call){"MPI_Barrier", 1, 0.5, NAN});
    rank = jm_tally_rank(&b, (struct jm_place){JM_LAUNCHER_PMI, 1, 4});
    snprintf(rank->last_call, sizeof rank->last_call, "MPI_Finalize");
    jm_series_get(&a.series, JM_COUNTER, "n", NULL)->total = 3;
    assert_int_equal(jm_tally_merge(&b, &a), 0);
    assert_int_equal(jm_tally_merge(&b, &a), 0);
    assert_int_equal(b.rank_count, 1);
    assert_int_equal(rank->place.size, 4);
    assert_string_equal(rank->last_call, "MPI_Finalize");
    assert_near(rank->time.mpi_seconds, 2, 0);
    assert_near(rank->calls[0].calls, 4, 0);
    assert_near(rank->calls[0].seconds, 1, 0);
    assert_near(rank->calls[0].bytes, 200, 0);
    assert_true(isnan(rank->calls[1].bytes));
    assert_near(jm_series_find(&b.series, JM_COUNTER, "n")->total, 6, 0);
    jm_tally_free(&a);
    jm_tally_free(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_merging_is_associative_and_commutative),
        cmocka_unit_test(test_calls_add_by_rank_and_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
