#include "support/testing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/array.h"
#include "formats/trace_file.h"
#include "formats/trace_number.h"
#include "support/profiles.h"

static size_t round_trip(double number, double base)
{
    unsigned char bytes[JM_TRACE_NUMBER_BYTES];
    struct jm_trace_cursor cursor = {bytes, jm_trace_put_double(bytes, number, base), false};
    double back = jm_trace_get_double(&cursor, base);
    assert_true(!cursor.bad && cursor.at == cursor.end);
    if (isnan(number))
        assert_true(isnan(back));
    else
        assert_memory_equal(&back, &number, sizeof number);
    return (size_t)(cursor.end - bytes);
}

static void test_numbers_come_back_exactly(void **state)
{
    (void)state;
    const double edges[] = {0,      -0.0,  1,     -1,     0.1,      0x1p52 + 1, 0x1p53 - 1,
                            0x1p53, -9e15, 1e308, 5e-324, INFINITY, -INFINITY,  NAN};
    for (size_t i = 0; i < JM_COUNT(edges); i++)
        for (size_t k = 0; k < JM_COUNT(edges); k++)
            assert_true(round_trip(edges[i], edges[k]) <= 9);
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        double base = random_double(&seed);
        assert_true(round_trip(random_double(&seed), base) <= 9);
    }
    assert_int_equal(round_trip(1e12 + 5, 1e12), 1);
    assert_int_equal(round_trip(86400.37, 86400.01), 2);
}

static void change(struct jm_trace_columns *columns, struct jm_trace_sample *sample, uint64_t *seed)
{
    for (uint64_t n = random_below(seed, 6); n > 0; n--) {
        char name[32];
        bool is_gauge = random_below(seed, 2);
        int size = snprintf(name, sizeof name, "%cs{n=\"%d\"}", is_gauge ? 'g' : 'c',
                            (int)random_below(seed, 120));
        size_t column = (size_t)jm_trace_column(columns, name, (size_t)size);
        assert_int_equal(jm_trace_sample_grow(sample, columns->count), 0);
        struct jm_trace_value *value = &sample->values[column];
        *value = jm_trace_value_of(random_below(seed, 10) ? random_double(seed) : NAN, 0);
        if (is_gauge && random_below(seed, 2))
            value->max += 1 + fabs(random_double(seed));
    }
    sample->start_ms = sample->time_ms + (int64_t)random_below(seed, 2) * 5000;
    sample->time_ms = sample->start_ms + (int64_t)random_below(seed, 2000);
}

static void assert_same(const struct jm_trace_sample *a, const struct jm_trace_sample *b)
{
    assert_int_equal(a->start_ms, b->start_ms);
    assert_int_equal(a->time_ms, b->time_ms);
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        const struct jm_trace_value *x = &a->values[i], *y = &b->values[i];
        assert_true(isnan(x->value) ? isnan(y->value)
                                    : x->value == y->value && x->min == y->min &&
                                          (x->max == y->max || isnan(x->max)));
    }
}

/* Also feeds a second decoder frames that are wrong inside, as a checksum could miss. */
static void test_samples_come_back_and_no_payload_is_unsafe(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct jm_trace_columns columns = {.max_bytes = SIZE_MAX}, read = columns;
    struct jm_trace_columns wild = {.max_bytes = 5000};
    struct jm_trace_sample sample = {.time_ms = 1000};
    struct jm_trace_encoder encoder = {.grid = {1000, 2000}};
    struct jm_trace_decoder decoder = {0}, wild_decoder = {0};
    struct jm_buffer out = {0};
    size_t keys = 0, refused = 0;
    for (int i = 0; i < 3000; i++) {
        struct jm_trace_frame frame;
        change(&columns, &sample, &seed);
        jm_buffer_truncate(&out, 0);
        assert_int_equal(jm_trace_encode(&encoder, &columns, &sample, &out), 0);
        assert_int_equal(jm_trace_frame_parse(out.data, out.size, &frame), JM_TRACE_WHOLE);
        assert_true(frame.size <= columns.bytes + 4 * JM_TRACE_NUMBER_BYTES);
        assert_int_equal(jm_trace_decode(&decoder, &read, &frame), 0);
        assert_same(&sample, &decoder.sample);
        keys += frame.flags & JM_TRACE_KEY;

        for (uint64_t n = random_below(&seed, 3); n > 0; n--)
            out.data[JM_TRACE_HEAD_BYTES + random_below(&seed, frame.size)] =
                (char)random_next(&seed);
        int rc = jm_trace_decode(&wild_decoder, &wild, &frame);
        assert_true(rc == 0 || rc == -EBADMSG || rc == -ENOENT);
        refused += rc == -EBADMSG;
    }
    assert_in_range(keys, 20, 300);
    assert_true(refused > 20);
    for (size_t i = 0; i < columns.count; i++)
        assert_string_equal(read.items[i]->name, columns.items[i]->name);
    jm_trace_columns_free(&columns);
    jm_trace_columns_free(&read);
    jm_trace_columns_free(&wild);
    jm_trace_sample_free(&sample);
    jm_trace_encoder_free(&encoder);
    jm_trace_decoder_free(&decoder);
    jm_trace_decoder_free(&wild_decoder);
    jm_buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_come_back_exactly),
        cmocka_unit_test(test_samples_come_back_and_no_payload_is_unsafe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
