#include "support/testing.h"

#include <errno.h>

#include "formats/gzip.h"

static void zip(const struct jm_buffer *plain, size_t room, struct jm_buffer *out)
{
    struct jm_zipper *zipper = jm_zipper_create(jm_buffer_text(plain), plain->size);
    while (!jm_zipper_done(zipper))
        jm_buffer_commit(out, jm_zipper_read(zipper, jm_buffer_reserve(out, room), room));
    jm_zipper_destroy(zipper);
}

static void test_members_come_back_whole_up_to_the_limit(void **state)
{
    (void)state;
    uint64_t seed = 4;
    struct jm_buffer plain = {0}, zipped = {0}, back = {0};
    while (plain.size < 600000)
        jm_buffer_add_char(&plain, (char)random_below(&seed, 1 + plain.size / 4000));
    zip(&plain, 7, &zipped);
    zip(&back, 100, &zipped);
    zip(&plain, 1 << 20, &zipped);
    assert_int_equal(jm_gunzip(zipped.data, zipped.size, 2 * plain.size, &back, NULL), 0);
    assert_int_equal(back.size, 2 * plain.size);
    assert_memory_equal(back.data, plain.data, plain.size);
    assert_memory_equal(back.data + plain.size, plain.data, plain.size);
    assert_int_equal(jm_gunzip(zipped.data, zipped.size, 2 * plain.size - 1, &back, NULL), -EFBIG);
    jm_buffer_free(&plain);
    jm_buffer_free(&zipped);
    jm_buffer_free(&back);
}

static void test_a_cut_anywhere_is_refused(void **state)
{
    (void)state;
    struct jm_buffer plain = {0}, zipped = {0};
    jm_buffer_add(&plain, "up 1\n");
    zip(&plain, 100, &zipped);
    for (size_t size = 0; size < zipped.size; size++)
        assert_int_equal(jm_gunzip(zipped.data, size, 100, &plain, NULL), -EBADMSG);
    jm_buffer_free(&plain);
    jm_buffer_free(&zipped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_come_back_whole_up_to_the_limit),
        cmocka_unit_test(test_a_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
