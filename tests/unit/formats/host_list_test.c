#include "formats/host_list.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "support/testing.h"

static void test_lists(void **state)
{
    (void)state;
    static const struct {
        const char *list;
        int result;
        const char *hosts;
    } cases[] = {
        {"", 0, ""},
        {"a, b", 2, "a b "},
        {"n[08-10,7],gpu1", 5, "n08 n09 n10 n7 gpu1 "},
        {"r[1-2]n[9-10].x", 4, "r1n9.x r1n10.x r2n9.x r2n10.x "},
        {"n[1-999999999]", -E2BIG, NULL},
        {"n[1-", -EBADMSG, NULL},
        {"n[]", -EBADMSG, NULL},
        {"n[2-1]", -EBADMSG, NULL},
        {"n[1,]", -EBADMSG, NULL},
        {"n[1x]", -EBADMSG, NULL},
        {"n[1234567890]", -EBADMSG, NULL},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer out = {0};
        assert_int_equal(jm_host_list_expand(cases[i].list, 5, &out), cases[i].result);
        for (size_t at = 0; at < out.size; at++)
            if (!out.data[at])
                out.data[at] = ' ';
        if (cases[i].hosts)
            assert_string_equal(jm_buffer_text(&out), cases[i].hosts);
        jm_buffer_free(&out);
    }
}

static void test_a_name_longer_than_any_host_has(void **state)
{
    (void)state;
    char list[1000] = "";
    memset(list, 'n', sizeof list - 1);
    struct jm_buffer out = {0};
    assert_int_equal(jm_host_list_expand(list, 5, &out), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists),
        cmocka_unit_test(test_a_name_longer_than_any_host_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
