#include "support/testing.h"

#include "formats/profile_file.h"
#include "support/profiles.h"

static void test_random_profiles_come_back_exactly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct jm_profile a, b;
        struct jm_buffer bytes = {0}, x = {0}, y = {0};
        random_profile(&seed, &a);
        jm_profile_init(&b);
        jm_profile_encode(&a, &bytes);
        assert_int_equal(jm_profile_decode(bytes.data, bytes.size, &b, NULL), 0);
        describe_profile(&a, &x);
        describe_profile(&b, &y);
        assert_string_equal(x.data, y.data);
        jm_profile_free(&a);
        jm_profile_free(&b);
        jm_buffer_free(&bytes);
        jm_buffer_free(&x);
        jm_buffer_free(&y);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_profiles_come_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
