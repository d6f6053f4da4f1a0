#include "support/testing.h"

#include <stdbool.h>

#include "base/map.h"

enum {
    KEYS = 300
};

static void test_agrees_with_an_array_under_random_use(void **state)
{
    (void)state;
    uint64_t seed = 1, keys[KEYS];
    bool present[KEYS] = {false};
    struct jm_map map = {0};
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = i;
    for (int round = 0; round < 2000; round++) {
        uint64_t *key = &keys[random_below(&seed, KEYS)];
        present[*key] = random_below(&seed, 2);
        if (present[*key])
            assert_int_equal(jm_map_put(&map, key, sizeof *key, key), 0);
        else
            jm_map_remove(&map, key, sizeof *key);
        size_t count = 0;
        for (uint64_t i = 0; i < KEYS; i++) {
            assert_ptr_equal(jm_map_get(&map, &i, sizeof i), present[i] ? &keys[i] : NULL);
            count += present[i];
        }
        assert_int_equal(map.count, count);
    }
    jm_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_agrees_with_an_array_under_random_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
