/* The fast path for protobuf, against the parser. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#include "formats/prometheus/protobuf.h"
#include "support/gateways.h"
#include "support/pages.h"

static void encode(double n, struct jm_buffer *out)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text,
                     "# HELP c C\n# TYPE c counter\nc{k=\"b\"} %g\nc{k=\"a\"} 2\nu %g\n"
                     "# TYPE h histogram\nh_bucket{le=\"1\"} %g\nh_sum 4\nh_count %g\n"
                     "# TYPE s summary\ns{quantile=\"0.5\"} %g\ns_sum %g\ns_count 3\n",
                     n, -n, n, 2 * n, n / 2, 3 * n);
    struct jm_families families;
    assert_int_equal(jm_families_parse(JM_WIRE_TEXT, text.data, text.size, &families, NULL), 0);
    for (size_t i = 0; i < families.count; i++)
        page_write_family(JM_WIRE_PROTOBUF, &families.items[i], out);
    jm_families_free(&families);
    jm_buffer_free(&text);
}

static int push(struct rig *rig, struct jm_buffer body)
{
    return rig_push_as(rig, JM_PUSH_REPLACE_GROUP, "job=a", JM_WIRE_PROTOBUF, body.data, body.size);
}

static void test_counts_of_any_length_leave_one_skeleton(void **state)
{
    (void)state;
    struct jm_buffer bodies[2] = {0}, skeletons[2] = {0}, numbers = {0};
    for (size_t i = 0; i < 2; i++) {
        encode(i ? 100000 : 1, &bodies[i]);
        assert_true(jm_protobuf_split(bodies[i].data, bodies[i].size, &skeletons[i], &numbers));
    }
    assert_true(bodies[0].size < bodies[1].size);
    assert_int_equal(skeletons[0].size, skeletons[1].size);
    assert_memory_equal(skeletons[0].data, skeletons[1].data, skeletons[0].size);
    for (size_t i = 0; i < 2; i++) {
        jm_buffer_free(&bodies[i]);
        jm_buffer_free(&skeletons[i]);
    }
    jm_buffer_free(&numbers);
}

static void test_a_known_form_changes_no_outcome(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        struct jm_buffer first = {0}, second = {0};
        encode(1, &first);
        encode((double)random_below(&seed, 100000), &second);
        for (size_t flaws = random_below(&seed, 3); second.data && flaws > 0; flaws--)
            second.data[random_below(&seed, second.size)] =
                (char)random_below(&seed, round % 2 ? 256 : 64);
        struct rig primed, fresh;
        rig_open(&primed);
        rig_open(&fresh);
        assert_int_equal(push(&primed, first), 0);
        assert_int_equal(push(&fresh, (struct jm_buffer){0}), 0);
        int rc = push(&primed, second);
        assert_int_equal(rc, push(&fresh, second));
        if (rc == 0)
            assert_string_equal(rig_scrape(&primed), rig_scrape(&fresh));
        accepted += rc == 0;
        rig_close(&primed);
        rig_close(&fresh);
        jm_buffer_free(&first);
        jm_buffer_free(&second);
    }
    assert_in_range(accepted, 2000, 4500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counts_of_any_length_leave_one_skeleton),
        cmocka_unit_test(test_a_known_form_changes_no_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
