#include "support/testing.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "net/url.h"

static void test_urls_are_completed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"node:9100", "http://node:9100/metrics"},
        {"HTTPS://[::1]:1/", "https://[::1]:1/metrics"},
        {"me:p@ss@node?a=b#c", "http://me:p@ss@node/metrics?a=b"},
        {"node/probe?target=http://x", "http://node/probe?target=http://x"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer url = {0};
        assert_int_equal(jm_url_complete(cases[i][0], "/metrics", &url, NULL), 0);
        assert_string_equal(jm_buffer_text(&url), cases[i][1]);
        jm_buffer_free(&url);
    }
}

static void test_bad_urls_are_refused_without_their_password(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "ftp://me:secret@node",
        "me:secret@",
        "me:secret/x@node",
        "node:0",
        "node:65536",
        "node/a b",
        "node/\r\nX:",
        "http://[::1",
        "::1:80",
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_url url;
        struct jm_error err;
        assert_int_equal(jm_url_parse(cases[i], &url, &err), -EINVAL);
        assert_null(strstr(err.message, "secret"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_urls_are_completed),
        cmocka_unit_test(test_bad_urls_are_refused_without_their_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
