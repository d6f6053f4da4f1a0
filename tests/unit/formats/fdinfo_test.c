#include "formats/fdinfo.h"

#include <math.h>
#include <stdio.h>

#include "support/testing.h"

static struct jm_drm_client client(double video_ns)
{
    char text[256];
    struct jm_drm_client out;
    snprintf(text, sizeof text,
             "drm-client-id:\t7\ndrm-pdev:\t0000:0a:00.0\ndrm-engine-render:\t5 ns\n"
             "drm-engine-video:\t%.0f ns\ndrm-engine-capacity-video:\t2\n",
             video_ns);
    assert_true(jm_drm_client_parse(text, &out));
    return out;
}

static void test_use_is_of_the_busiest_engine_and_a_dip_counts_nothing_twice(void **state)
{
    (void)state;
    struct jm_drm_client first = client(1e9), dipped = client(0), last = client(2e9);
    assert_true(isnan(first.memory_bytes));
    assert_near(jm_drm_client_use(&dipped, &first, 1), 0, 0);
    assert_near(jm_drm_client_use(&last, &dipped, 2), 0.25, 0);
    assert_true(isnan(jm_drm_client_use(&last, &dipped, 0)));
}

static void test_other_descriptors_are_no_clients(void **state)
{
    (void)state;
    const char *texts[] = {"", "pos:\t0\nflags:\t02\n", "drm-client-id:\n4\ndrm-pdev: a",
                           ":::\n\n:", "drm-client-id: 3"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_false(jm_drm_client_parse(texts[i], &(struct jm_drm_client){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_use_is_of_the_busiest_engine_and_a_dip_counts_nothing_twice),
        cmocka_unit_test(test_other_descriptors_are_no_clients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
