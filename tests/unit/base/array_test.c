#include "support/testing.h"

#include <stdlib.h>

#include "base/array.h"

static void test_items_survive_growth_and_any_lowering_of_the_count(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t *items = NULL, count = 0;
    for (int round = 0; round < 5000; round++) {
        if (random_below(&seed, 100) == 0)
            count = random_below(&seed, count + 1);
        size_t *item = JM_ARRAY_PUSH(items, count);
        assert_ptr_equal(item, &items[count - 1]);
        assert_int_equal(*item, 0);
        *item = count;
        for (size_t i = 0; i < count; i++)
            assert_int_equal(items[i], i + 1);
    }
    free(items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_items_survive_growth_and_any_lowering_of_the_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
