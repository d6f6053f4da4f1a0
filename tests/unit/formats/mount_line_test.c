#include "support/testing.h"

#include <string.h>

#include "formats/mount_line.h"

#define LINE \
    "36 35 98:0 /a\\134b /my\\040-\\040files rw,noatime master:1 shared:2 - nfs4 srv:/x rw,hard"

static void test_fields_are_found_past_tags_and_unescaped(void **state)
{
    (void)state;
    char line[] = LINE;
    struct jm_mount mount;
    assert_true(jm_mount_parse(line, &mount));
    assert_string_equal(mount.device, "98:0");
    assert_string_equal(mount.root, "/a\\b");
    assert_string_equal(mount.point, "/my - files");
    assert_string_equal(mount.options, "rw,noatime");
    assert_string_equal(mount.type, "nfs4");
    assert_string_equal(mount.super_options, "rw,hard");
}

static void test_a_line_cut_before_its_last_field_is_refused(void **state)
{
    (void)state;
    for (size_t length = 0; length < strlen(LINE) - strlen("rw,hard"); length++) {
        char line[] = LINE;
        struct jm_mount mount;
        line[length] = '\0';
        assert_false(jm_mount_parse(line, &mount));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields_are_found_past_tags_and_unescaped),
        cmocka_unit_test(test_a_line_cut_before_its_last_field_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
