#include "support/testing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

static void test_bytes_are_kept_and_always_end_with_a_nul(void **state)
{
    (void)state;
    struct jm_buffer buffer = {0};
    assert_string_equal(jm_buffer_text(&buffer), "");
    jm_buffer_add(&buffer, "ab");
    jm_buffer_append(&buffer, "\0c", 2);
    jm_buffer_append(&buffer, NULL, 0);
    jm_buffer_add_char(&buffer, 'd');
    assert_int_equal(buffer.size, 5);
    assert_memory_equal(buffer.data, "ab\0cd", 6);
    jm_buffer_truncate(&buffer, 100);
    assert_int_equal(buffer.size, 5);
    jm_buffer_truncate(&buffer, 1);
    assert_string_equal(buffer.data, "a");
    jm_buffer_free(&buffer);
}

static void test_printf_fits_at_every_boundary(void **state)
{
    (void)state;
    for (int width = 1; width < 300; width++) {
        struct jm_buffer buffer = {0};
        jm_buffer_printf(&buffer, "%*d", width, 1);
        jm_buffer_printf(&buffer, "%*d", width, 2);
        assert_int_equal(buffer.size, 2 * width);
        assert_int_equal(strlen(buffer.data), 2 * width);
        assert_int_equal(buffer.data[width - 1], '1');
        assert_int_equal(buffer.data[2 * width - 1], '2');
        jm_buffer_free(&buffer);
    }
}

static void test_failure_sticks_until_the_buffer_is_emptied(void **state)
{
    (void)state;
    struct jm_buffer buffer = {0};
    jm_buffer_add(&buffer, "kept");
    assert_null(jm_buffer_reserve(&buffer, SIZE_MAX));
    jm_buffer_add(&buffer, "dropped");
    jm_buffer_printf(&buffer, "%d", 1);
    assert_int_equal(jm_buffer_status(&buffer), -ENOMEM);
    assert_string_equal(buffer.data, "kept");
    jm_buffer_truncate(&buffer, 0);
    assert_int_equal(jm_buffer_status(&buffer), 0);
    assert_null(jm_buffer_reserve(&buffer, SIZE_MAX));
    assert_null(jm_buffer_take(&buffer));
}

static void test_take_hands_over_even_an_empty_text(void **state)
{
    (void)state;
    struct jm_buffer buffer = {0};
    for (const char *const *text = (const char *[]){"text", "", NULL}; *text; text++) {
        if (**text)
            jm_buffer_add(&buffer, *text);
        char *taken = jm_buffer_take(&buffer);
        assert_string_equal(taken, *text);
        assert_null(buffer.data);
        free(taken);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bytes_are_kept_and_always_end_with_a_nul),
        cmocka_unit_test(test_printf_fits_at_every_boundary),
        cmocka_unit_test(test_failure_sticks_until_the_buffer_is_emptied),
        cmocka_unit_test(test_take_hands_over_even_an_empty_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
