#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static void check_added(void (*add)(struct jm_buffer *, const char *), const char *text,
                        const char *expected)
{
    struct jm_buffer out = {0};
    add(&out, text);
    assert_string_equal(jm_buffer_text(&out), expected);
    jm_buffer_free(&out);
}

static void test_ends_and_copies(void **state)
{
    (void)state;
    assert_true(jm_starts_with("abc", "ab") && jm_starts_with("", ""));
    assert_false(jm_starts_with("ab", "abc"));
    assert_true(jm_ends_with("abc", "bc"));
    assert_false(jm_ends_with("bc", "abc"));
    assert_string_equal(jm_base_name("/a/b.c"), "b.c");
    assert_string_equal(jm_base_name("b"), "b");
    char small[4], *field = NULL;
    jm_copy_text(small, sizeof small, "abcdef");
    assert_string_equal(small, "abc");
    assert_int_equal(jm_set_text(&field, "one"), 0);
    assert_int_equal(jm_set_text(&field, field + 1), 0);
    assert_string_equal(field, "ne");
    assert_int_equal(jm_set_text(&field, NULL), 0);
    assert_null(field);
}

static void test_only_well_formed_utf8_decodes(void **state)
{
    (void)state;
    uint32_t c;
    assert_int_equal(jm_utf8_decode("\xc3\xa9", &c), 2);
    assert_int_equal(c, 0xe9);
    assert_int_equal(jm_utf8_decode("\xe2\x82\xac", &c), 3);
    assert_int_equal(c, 0x20ac);
    assert_int_equal(jm_utf8_decode("\xf4\x8f\xbf\xbf", &c), 4);
    assert_int_equal(c, 0x10ffff);
    const char *bad[] = {"",         "\x80", "\xc0\x80",     "\xe0\x9f\xbf",
                         "\xe2\x82", "\xff", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                         NULL};
    for (const char **text = bad; *text; text++)
        assert_int_equal(jm_utf8_decode(*text, &c), 0);
    check_added(jm_add_utf8, "\xc3\xa9\xc3-", "\xc3\xa9\xef\xbf\xbd-");
}

static void test_a_terminal_gets_nothing_to_obey(void **state)
{
    (void)state;
    check_added(jm_add_printable, "caf\xc3\xa9 \\", "caf\xc3\xa9 \\");
    check_added(jm_add_printable, "\x1b[2J\n\t\r\x7f\xff", "\\x1b[2J\\n\\t\\x0d\\x7f\\xff");
    check_added(jm_add_printable, "\xc2\x9b", "\\xc2\\x9b");
    const char right_to_left[] = {(char)0xe2, (char)0x80, (char)0xae, 0};
    check_added(jm_add_printable, right_to_left, "\\xe2\\x80\\xae");
}

static void test_bash_reads_any_word_back(void **state)
{
    check_added(jm_add_shell_word, "./a-b=1", "./a-b=1");
    check_added(jm_add_shell_word, "", "''");
    static const char awkward[] = "'\"\\$`!*~# \n\tab0";
    uint64_t seed = 1;
    struct jm_buffer script = {0}, expected = {0};
    jm_buffer_add(&script, "printf '%s\\0'");
    for (int round = 0; round < 500; round++) {
        char word[8] = "";
        for (size_t i = random_below(&seed, sizeof word); i-- > 0;)
            word[i] =
                (char)(random_below(&seed, 8) ? awkward[random_below(&seed, sizeof awkward - 1)]
                                              : (int)(1 + random_below(&seed, 255)));
        jm_buffer_add_char(&script, ' ');
        jm_add_shell_word(&script, word);
        jm_buffer_append(&expected, word, strlen(word) + 1);
    }
    put_file(*state, "script", script.data);
    char text[256];
    jm_path(text, sizeof text, "cd %s && bash script > out", (char *)*state);
    assert_int_equal(system(text), 0);
    jm_path(text, sizeof text, "%s/out", (char *)*state);
    assert_int_equal(jm_read_file(text, 1 << 20, &script, NULL), 0);
    assert_int_equal(script.size, expected.size);
    assert_memory_equal(script.data, expected.data, expected.size);
    jm_buffer_free(&script);
    jm_buffer_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_ends_and_copies),
        scratch_test(test_only_well_formed_utf8_decodes),
        scratch_test(test_a_terminal_gets_nothing_to_obey),
        scratch_test(test_bash_reads_any_word_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
