#include "support/testing.h"

#include "base/hash.h"

/* Stored checksums and file names depend on these. */
static void test_values_never_change(void **state)
{
    (void)state;
    assert_int_equal(jm_hash_text("", 0), 0xfd29c408bcfbabebU);
    assert_int_equal(jm_hash_text("a", 0), 0xf82e7146de5ad1c5U);
    assert_int_equal(jm_hash_text("a", 1), 0xbd3bf5e00286bfcaU);
    assert_int_equal(jm_hash_text("12345678", 0), 0xe6fe26b121eae796U);
    assert_int_equal(jm_hash_text("jobmeter-profile\xff\x80", 0), 0xecdd9622d7c1b110U);
}

static void test_every_bit_and_the_length_reach_the_low_half(void **state)
{
    (void)state;
    unsigned char bytes[41] = {0};
    for (size_t size = 1; size <= sizeof bytes; size++) {
        uint32_t plain = (uint32_t)jm_hash(bytes, size, 0);
        assert_int_not_equal(plain, (uint32_t)jm_hash(bytes, size - 1, 0));
        for (size_t bit = 0; bit < 8 * size; bit++) {
            bytes[bit / 8] = (unsigned char)(1U << bit % 8);
            assert_int_not_equal(plain, (uint32_t)jm_hash(bytes, size, 0));
            bytes[bit / 8] = 0;
        }
    }
}

static void test_unique_bits_differ(void **state)
{
    (void)state;
    uint64_t first = jm_unique_bits();
    assert_int_not_equal(first, jm_unique_bits());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_never_change),
        cmocka_unit_test(test_every_bit_and_the_length_reach_the_low_half),
        cmocka_unit_test(test_unique_bits_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
