#include "support/testing.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/fitting.h"

static void test_shortened_texts_fit_and_stay_distinct_and_valid(void **state)
{
    (void)state;
    for (size_t limit = 32; limit < 140; limit++) {
        struct jm_buffer texts[2] = {0};
        for (size_t i = 0; i < JM_COUNT(texts); i++) {
            jm_buffer_add(&texts[i], "before");
            for (int n = 0; n < 12; n++)
                jm_buffer_add(&texts[i], "aé€😀");
            jm_buffer_printf(&texts[i], "%zu", i);
            size_t start = strlen("before"), whole = texts[i].size - start;
            jm_shorten(&texts[i], start, limit);
            assert_in_range(texts[i].size - start, whole <= limit ? whole : limit - 3, limit);
            uint32_t code_point = 0;
            for (size_t at = 0, size = 0; at < texts[i].size; at += size)
                assert_true((size = jm_utf8_decode(texts[i].data + at, &code_point)) > 0);
        }
        assert_string_not_equal(texts[0].data, texts[1].data);
        jm_buffer_free(&texts[0]);
        jm_buffer_free(&texts[1]);
    }
}

static void test_label_names_stay_distinct(void **state)
{
    (void)state;
    static const struct jm_label labels[] = {
        {"UUID", ""}, {"uuid", ""}, {"Gpu", ""}, {"GPU", ""},    {"_x", ""},
        {"_X", ""},   {"_y", ""},   {"Own", ""}, {"key__y", ""},
    };
    struct jm_buffer names[JM_COUNT(labels)] = {0};
    for (size_t i = 0; i < JM_COUNT(labels); i++) {
        jm_fit_label_name(labels, JM_COUNT(labels), i, &names[i]);
        assert_in_range(names[i].data[0], 'a', 'z');
        assert_int_equal(strspn(names[i].data, "abcdefghijklmnopqrstuvwxyz0123456789_"),
                         names[i].size);
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_string_not_equal(names[i].data, names[earlier].data);
    }
    assert_string_equal(names[1].data, "uuid");
    assert_string_equal(names[7].data, "own");
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_buffer_free(&names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shortened_texts_fit_and_stay_distinct_and_valid),
        cmocka_unit_test(test_label_names_stay_distinct),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
