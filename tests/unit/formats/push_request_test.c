#include "formats/push_request.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "formats/prometheus/media.h"
#include "support/testing.h"

static void test_paths(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"job/t", "job=t;"},
        {"job/t/", "job=t;"},
        {"job/t/z/1/a/", "a=;job=t;z=1;"},
        {"job/t/a/1/a/2/job/other", "a=2;job=t;"},
        {"job@base64/YS9i/p@base64/=/q@base64/w6k_Pg==", "job=a/b;p=;q=é?>;"},
        {"job/a+b c", "job=a+b c;"},
        {"job/t/a", "odd number"},
        {"job/t/a/b/", "odd number"},
        {"job@base64/=", "job name is required"},
        {"job/t/__a/b", "improper label name \"__a\""},
        {"job/t/1a/b", "improper label name"},
        {"job/t/a@base64/w6k/Pg", "odd number"},
        {"job/t/a@base64/w6k+", "base64"},
        {"job/t/a@base64/YWJjZ", "base64"},
        {"job/t/a@base64/YQ=a", "base64"},
        {"job/t/a@base64/YQBi", "base64"},
        {"job/t/a@base64/_w", "not UTF-8"},
        {"job/t\xc3", "not UTF-8"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer path = {0}, labels = {0};
        struct jm_group_key key;
        struct jm_error err;
        jm_buffer_add(&path, cases[i][0]);
        int rc = jm_group_key_parse(path.data, &key, &err);
        assert_int_equal(rc, strchr(cases[i][1], ';') ? 0 : -EBADMSG);
        for (size_t at = 0; rc == 0 && at < key.count; at++)
            jm_buffer_printf(&labels, "%s=%s;", key.labels[at].name, key.labels[at].value);
        if (rc == 0)
            assert_string_equal(labels.data, cases[i][1]);
        else
            assert_contains(err.message, cases[i][1]);
        jm_buffer_free(&path);
        jm_buffer_free(&labels);
    }
}

static void test_the_limit_on_labels(void **state)
{
    (void)state;
    for (int count = JM_LABELS_MAX; count <= JM_LABELS_MAX + 1; count++) {
        struct jm_buffer path = {0};
        struct jm_group_key key;
        jm_buffer_add(&path, "job/t");
        for (int i = 1; i < count; i++)
            jm_buffer_printf(&path, "/a%d/x", i);
        assert_int_equal(jm_group_key_parse(path.data, &key, NULL),
                         count > JM_LABELS_MAX ? -E2BIG : 0);
        jm_buffer_free(&path);
    }
}

#define PROTO "proto=io.prometheus.client.MetricFamily"

static void test_content_types(void **state)
{
    (void)state;
    static const char *const protobuf[] = {
        "application/vnd.google.protobuf; " PROTO "; encoding=delimited",
        "Application/VND.google.protobuf ;Encoding=\"delimited\";" PROTO,
    };
    static const char *const text[] = {
        NULL,
        "",
        "application/x-www-form-urlencoded",
        "application/vnd.google.protobuf; " PROTO,
        "application/vnd.google.protobuf; " PROTO "; encoding=delimitedly",
        "application/vnd.google.protobuf; " PROTO "; encoding",
        "application/vnd.google.protobuf2; " PROTO "; encoding=delimited",
    };
    for (size_t i = 0; i < JM_COUNT(protobuf); i++)
        assert_int_equal(jm_wire_from_content_type(protobuf[i]), JM_WIRE_PROTOBUF);
    for (size_t i = 0; i < JM_COUNT(text); i++)
        assert_int_equal(jm_wire_from_content_type(text[i]), JM_WIRE_TEXT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_paths),
        cmocka_unit_test(test_the_limit_on_labels),
        cmocka_unit_test(test_content_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
