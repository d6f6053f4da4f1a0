#include "formats/snappy.h"

#include <errno.h>
#include <string.h>

#include "formats/tfrecord.h"
#include "support/testing.h"

static void add_chunk(struct jm_buffer *stream, int type, const char *plain)
{
    uint32_t checksum = jm_masked_crc32c(plain, strlen(plain));
    struct jm_buffer data = {0};
    for (int shift = 0; shift < 32; shift += 8)
        jm_buffer_add_char(&data, (char)(checksum >> shift));
    if (type == 0)
        assert_int_equal(jm_snappy_compress(plain, strlen(plain), &data, NULL), 0);
    else
        jm_buffer_add(&data, plain);
    jm_buffer_append(stream, (char[]){(char)type, (char)data.size, 0, 0}, 4);
    jm_buffer_append(stream, data.data, data.size);
    jm_buffer_free(&data);
}

static struct jm_buffer make_stream(int last_type)
{
    struct jm_buffer stream = {0};
    jm_buffer_append(&stream, "\xff\x06\0\0sNaPpY", 10);
    add_chunk(&stream, 0, "aaaaaaaaaaaaaaaaaaaaaaaa");
    add_chunk(&stream, 0xfe, "padding");
    jm_buffer_append(&stream, "\xff\x06\0\0sNaPpY", 10);
    add_chunk(&stream, last_type, " 1\n");
    return stream;
}

static int expand(struct jm_buffer input, size_t max_bytes, const char *expected)
{
    struct jm_buffer out = {0};
    jm_buffer_add(&out, "[");
    int rc = jm_snappy_expand(input.data, input.size, max_bytes, &out, NULL);
    if (rc == 0)
        assert_string_equal(out.data + 1, expected);
    jm_buffer_free(&out);
    jm_buffer_free(&input);
    return rc;
}

static void test_a_stream_is_read_up_to_the_limit(void **state)
{
    (void)state;
    assert_int_equal(expand(make_stream(1), 27, "aaaaaaaaaaaaaaaaaaaaaaaa 1\n"), 0);
    assert_int_equal(expand(make_stream(0), SIZE_MAX, "aaaaaaaaaaaaaaaaaaaaaaaa 1\n"), 0);
    assert_int_equal(expand(make_stream(1), 26, ""), -E2BIG);
    assert_int_equal(expand(make_stream(0), 26, ""), -E2BIG);
    assert_int_equal(expand((struct jm_buffer){0}, 0, ""), 0);
}

static void test_a_bad_stream_is_refused(void **state)
{
    (void)state;
    assert_int_equal(expand(make_stream(0x7f), 100, ""), -EBADMSG);
    for (size_t back = 1; back < 11; back++) {
        struct jm_buffer cut = make_stream(1), changed = make_stream(1);
        cut.size -= back;
        changed.data[changed.size - back] ^= 1;
        assert_int_equal(expand(cut, 100, ""), -EBADMSG);
        assert_int_equal(expand(changed, 100, ""), -EBADMSG);
    }
}

static void test_a_block_is_read_and_its_claimed_size_is_not_trusted(void **state)
{
    (void)state;
    struct jm_buffer block = {0}, huge = {0}, text = {0};
    assert_int_equal(jm_snappy_compress("up 1\n", 5, &block, NULL), 0);
    assert_int_equal(expand(block, 5, "up 1\n"), 0);
    jm_buffer_add(&huge, "\xff\xff\xff\xff\x0f");
    assert_int_equal(expand(huge, 1 << 20, ""), -E2BIG);
    jm_buffer_add(&text, "up 1\n");
    assert_int_equal(expand(text, 1 << 20, ""), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stream_is_read_up_to_the_limit),
        cmocka_unit_test(test_a_bad_stream_is_refused),
        cmocka_unit_test(test_a_block_is_read_and_its_claimed_size_is_not_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
