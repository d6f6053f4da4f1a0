#include "formats/tensorboard_writer.h"

#include "support/testing.h"

/* TensorBoard's server and its Python reader both accept these bytes. */
static void test_a_file_is_byte_for_byte_what_tensorboard_reads(void **state)
{
    (void)state;
    struct jm_buffer out = {0}, hex = {0};
    jm_tensorboard_add_version(&out, 1700000000);
    jm_tensorboard_add_scalar(&out, "goodput", 1700000000, 1, 0.5);
    for (size_t i = 0; i < out.size; i++)
        jm_buffer_printf(&hex, "%02x", (unsigned char)out.data[i]);
    assert_string_equal(
        jm_buffer_text(&hex),
        "1800000000000000a37f4b220900000040fc54d9411a0d627261696e2e4576656e743a32eced8f9d"
        "1d00000000000000602fdf230900000040fc54d94110012a100a0e0a07676f6f64707574150000003f"
        "0517e68b");
    jm_buffer_free(&out);
    jm_buffer_free(&hex);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_is_byte_for_byte_what_tensorboard_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
