#include "support/testing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "formats/json.h"
#include "formats/prometheus/media.h"
#include "support/pages.h"

#define BYTES(text) text, sizeof(text) - 1

static struct jm_buffer read_public(const char *name)
{
    char path[4096];
    struct jm_buffer text = {0};
    snprintf(path, sizeof path, JM_SOURCE_DIR "/../shared/public/prometheus/%s", name);
    if (jm_read_file(path, 1 << 24, &text, NULL) < 0)
        skip_without("../shared/public");
    return text;
}

static void check_refused(enum jm_wire_format format, const char *body, size_t size, int code,
                          const char *message)
{
    struct jm_families families;
    struct jm_error err = {""};
    int rc = jm_families_parse(format, body, size, &families, &err);
    jm_families_free(&families);
    assert_contains(err.message, message);
    assert_int_equal(rc, code);
}

static void test_the_openmetrics_cases(void **state)
{
    (void)state;
    struct jm_buffer file = read_public("openmetrics-parser-cases.jsonl");
    int count = 0;
    for (char *rest = file.data, *line; (line = strtok_r(rest, "\n", &rest)); count++) {
        struct json_object *test = json_tokener_parse(line), *text = jm_json_get(test, "text");
        struct jm_families families;
        struct jm_error err = {"accepted"};
        int rc = jm_families_parse(JM_WIRE_OPENMETRICS, json_object_get_string(text),
                                   (size_t)json_object_get_string_len(text), &families, &err);
        if (json_object_get_boolean(jm_json_get(test, "should_parse")) != (rc == 0))
            fail_msg("%s: %s", jm_json_text(test, "name"), err.message);
        assert_true(rc == 0 || (rc == -EBADMSG && strncmp(err.message, "line ", 5) == 0));
        jm_families_free(&families);
        json_object_put(test);
    }
    assert_int_equal(count, 211);
    jm_buffer_free(&file);
}

/* The number of sample lines, and the sum of their values that are small enough to add exactly. */
static size_t count_samples(const char *text, long long *sum)
{
    size_t count = 0;
    *sum = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        if (*text == '#' || text == end)
            continue;
        double value = strtod(memrchr(text, ' ', (size_t)(end - text)), NULL);
        *sum += value > -1e12 && value < 1e12 ? (long long)(value * 1000) : 0;
        count++;
    }
    return count;
}

static void test_real_scrapes_keep_every_sample(void **state)
{
    (void)state;
    static const char *const names[] = {
        "scrapes/node_exporter-1.5.0.prom", "scrapes/prometheus-2.42.0.prom",
        "scrapes/pushgateway-1.5.1.prom", "scrapes/victoriametrics-1.79.5.prom"};
    for (size_t i = 0; i < JM_COUNT(names); i++) {
        struct jm_buffer file = read_public(names[i]);
        struct jm_families families = page_parse(JM_WIRE_TEXT, file.data, file.size);
        struct jm_buffer binary = page_write(JM_WIRE_PROTOBUF, &families);
        const char *text = page_as_text(JM_WIRE_PROTOBUF, binary.data, binary.size);
        long long sum, expected_sum;
        size_t expected = count_samples(file.data, &expected_sum);
        assert_true(expected > 50);
        assert_int_equal(count_samples(text, &sum), expected);
        assert_int_equal(sum, expected_sum);
        jm_buffer_free(&binary);
        jm_families_free(&families);
        jm_buffer_free(&file);
    }
}

static void test_untidy_text_reads_like_tidy(void **state)
{
    (void)state;
    const char *text = page_as_text(
        JM_WIRE_TEXT, BYTES("\xef\xbb\xbf# a comment\r\n\r\n"
                            "  #\tTYPE  h  HISTOGRAM \r\n# HELP h Two\\nlines, \\\\ \"quoted\"\r\n"
                            "# TYPE unused gauge\nh_bucket{le=\"1e6\"} 3\n"
                            "g { z = \"\\\"\\n\xc3\xa9\" , a=\"\", }\t1.50 \r\n"
                            "h_count 4\nh_bucket{le=\".5\"}1\ng{} -inf 17"));
    assert_string_equal(text, "# HELP h Two\\nlines, \\\\ \"quoted\"\n# TYPE h histogram\n"
                              "h_bucket{le=\"0.5\"} 1\nh_bucket{le=\"1e+06\"} 3\n"
                              "h_bucket{le=\"+Inf\"} 4\nh_count 4\n# TYPE g untyped\n"
                              "g{a=\"\",z=\"\\\"\\n\xc3\xa9\"} 1.5\ng -Inf\n");
}

static void test_a_sample_knows_its_place(void **state)
{
    (void)state;
    struct jm_families families = page_parse(JM_WIRE_TEXT, BYTES("\xef\xbb\xbf\na 1.25 5\r\nb 2"));
    const struct jm_metric *a = families.items[0].metrics, *b = families.items[1].metrics;
    assert_true(a->line == 2 && a->value.offset == 6 && a->value.size == 4 && a->has_timestamp);
    assert_true(b->line == 3 && b->value.offset == 16 && b->value.size == 1 && !b->has_timestamp);
    jm_families_free(&families);
}

static void test_bad_text_names_line_and_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a 1\n\nb x\n", "line 3: expected a number, found \"x\""},
        {"a\n", "line 1: expected a number, found nothing"},
        {"# HELP a x\ra 1\r", "line 1: lines must end in LF or CRLF"},
        {"a-b 1\n", "line 1: expected a metric name"},
        {"a{b=1} 1\n", "in double quotes"},
        {"a{b=\"1} 1\n", "closing quote"},
        {"a{b=\"\\t\"} 1\n", "escapes"},
        {"a{b=\"\xff\"} 1\n", "label b is not UTF-8"},
        {"a{b=\"1\",b=\"2\"} 1\n", "label b is given twice"},
        {"a{__name__=\"b\"} 1\n", "reserved"},
        {"a 1 # {id=\"x\"} 1\n", "expected a timestamp or the end"},
        {"a \033[2J\n", "found \"\\x1b[2J\""},
        {"a{b=\"1\"} 1\na{c=\"\",b=\"1\"} 2\n", "line 2: a{b=\"1\"} repeats a sample"},
        {"a 1\n# TYPE a gauge\n", "line 2: the TYPE of a comes after its samples"},
        {"# TYPE a gauge\n# TYPE a gauge\n", "line 2: the TYPE of a comes twice"},
        {"# HELP a x\n# HELP a y\n", "line 2: the HELP of a comes twice"},
        {"# TYPE a meter\n", "found \"meter\""},
        {"# TYPE a summary\na 1\n", "line 2: the sample's type needs the label quantile"},
        {"# TYPE a histogram\na_bucket{le=\"x\"} 1\n", "expected a number as le"},
        {"# TYPE a histogram\na_bucket{le=\"1\"} 1\na_bucket{le=\"1.0\"} 1\n", "the same le twice"},
        {"a_sum 1\n# TYPE a summary\na_count 1\n", "line 2: the summary a clashes with a_sum"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        check_refused(JM_WIRE_TEXT, cases[i][0], strlen(cases[i][0]), -EBADMSG, cases[i][1]);
    check_refused(JM_WIRE_TEXT, BYTES("a{b=\"\0\"} 1\n"), -EBADMSG, "NUL");
}

/* Accepts `limit` pieces between `before` and `after`, and refuses one more. */
static void check_limit(const char *before, const char *piece, int limit, const char *after)
{
    for (int count = limit; count <= limit + 1; count++) {
        struct jm_buffer body = {0};
        jm_buffer_add(&body, before);
        for (int i = 0; i < count; i++) {
            jm_buffer_add(&body, piece);
            if (*piece == 'l')
                jm_buffer_printf(&body, "%d=\"x\",", i);
        }
        jm_buffer_add(&body, after);
        if (count == limit)
            assert_contains(page_as_text(JM_WIRE_TEXT, body.data, body.size), " 1\n");
        else
            check_refused(JM_WIRE_TEXT, body.data, body.size, -E2BIG, "than the limit of");
        jm_buffer_free(&body);
    }
}

static void test_limits(void **state)
{
    (void)state;
    check_limit("", "a", JM_NAME_BYTES_MAX, " 1\n");
    check_limit("a{b=\"", "x", JM_LABEL_VALUE_BYTES_MAX, "\"} 1\n");
    check_limit("# HELP a ", "x", JM_LABEL_VALUE_BYTES_MAX, "\na 1\n");
    check_limit("a{", "l", JM_LABELS_MAX, "} 1\n");
    check_limit("# TYPE a histogram\na_bucket{le=\"1\",", "l", JM_LABELS_MAX, "} 1\n");
    struct jm_families families;
    struct jm_error err;
    assert_int_equal(jm_families_parse_within(JM_WIRE_TEXT,
                                              BYTES("a 1\na{b=\"1\"} 1\na{b=\"2\"} 1"), 2,
                                              &families, &err),
                     -E2BIG);
    assert_string_equal(err.message, "line 3: more series than the limit of 2");
    jm_families_free(&families);
}

static void test_openmetrics_is_read_into_the_older_model(void **state)
{
    (void)state;
    const char *text = page_as_text(
        JM_WIRE_OPENMETRICS,
        BYTES("\xef\xbb\xbf# TYPE c counter\r\nc_total 1 # {id=\"x\"} 1\r\nc_created 17\n"
              "# TYPE b info\nb_info{v=\"1\"} 1\n# TYPE g gauge\ng 1 10\ng 2 11\n"
              "# TYPE s summary\ns{quantile=\"0.5\"} 1 10\ns{quantile=\"0.5\"} 2 11\n# EOF"));
    assert_string_equal(text, "# TYPE c_total counter\nc_total 1\n"
                              "# TYPE c_created gauge\nc_created 17\n"
                              "# TYPE b_info gauge\nb_info{v=\"1\"} 1\n# TYPE g gauge\ng 2\n"
                              "# TYPE s summary\ns{quantile=\"0.5\"} 2\n");
}

#define TWO "\0\0\0\0\0\0\0\x40"
/* A histogram h with a count of 3, a sum of 2, schema 3, and one span of `length` over 2 deltas. */
#define NATIVE(length)                                                                            \
    "\x20\x0a\x01h\x18\x04\x22\x19\x3a\x17\x08\x03\x11" TWO "\x28\x06\x62\x04\x08\x00\x10" length \
    "\x6a\x02\x02\x02"

static void test_protobuf(void **state)
{
    (void)state;
    /* Fields out of order, an unknown one, and a family that comes twice. */
    const char *text = page_as_text(JM_WIRE_PROTOBUF,
                                    BYTES("\x07\x0a\x01g\x22\x02\x1a\x00"
                                          "\x1c\x22\x13\x12\x09\x09" TWO
                                          "\x0a\x06\x12\x01y\x0a\x01x\x78\x01\x18\x01\x0a\x01g"));
    assert_string_equal(text, "# TYPE g gauge\ng{x=\"y\"} 2\n");
    check_refused(JM_WIRE_PROTOBUF, BYTES("\x07\x0a\x01g\x22\x02\x12\x00"), -EBADMSG,
                  "family 1: a metric of g has no counter value");
    check_refused(JM_WIRE_PROTOBUF, BYTES("\x03\x0a\x01g\x09\x0a"), -EBADMSG,
                  "family 2: the protobuf is damaged or cut short at byte 4");
    check_refused(JM_WIRE_PROTOBUF, BYTES("\x05\x0a\x01g\x18\x09"), -EBADMSG, "unknown type");
}

static void test_a_native_histogram_passes_through(void **state)
{
    (void)state;
    struct jm_families families = page_parse(JM_WIRE_PROTOBUF, BYTES(NATIVE("\x02")));
    struct jm_buffer out = page_write(JM_WIRE_PROTOBUF, &families);
    assert_int_equal(out.size, sizeof NATIVE("\x02") - 1);
    assert_memory_equal(out.data, NATIVE("\x02"), out.size);
    assert_string_equal(page_as_text(JM_WIRE_PROTOBUF, out.data, out.size),
                        "# TYPE h histogram\nh_bucket{le=\"+Inf\"} 3\nh_sum 2\nh_count 3\n");
    check_refused(JM_WIRE_PROTOBUF, BYTES(NATIVE("\x03")), -EBADMSG, "spans do not match");
    jm_buffer_free(&out);
    jm_families_free(&families);
}

static void test_forms_by_header(void **state)
{
    (void)state;
    static const struct {
        const char *header;
        enum jm_wire_format format;
    } cases[] = {
        {NULL, JM_WIRE_TEXT},
        {"text/html,*/*;q=0.8", JM_WIRE_TEXT},
        {"*/*, Application/OpenMetrics-Text", JM_WIRE_OPENMETRICS},
        {"application/openmetrics-text;q=0", JM_WIRE_TEXT},
        {"application/openmetrics-text; q=0.3, text/plain; q=0.4", JM_WIRE_TEXT},
        {"application/vnd.google.protobuf;encoding=text,application/openmetrics-text;q=.5",
         JM_WIRE_OPENMETRICS},
        {"text/plain;q=0.3,application/vnd.google.protobuf; encoding=delimited;"
         "proto=\"io.prometheus.client.MetricFamily\";q=0.7",
         JM_WIRE_PROTOBUF},
        {",;=;q,\"", JM_WIRE_TEXT},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_int_equal(jm_wire_from_accept(cases[i].header), cases[i].format);
    for (enum jm_wire_format format = 0; format <= JM_WIRE_PROTOBUF; format++)
        assert_int_equal(jm_wire_from_content_type(jm_wire_content_type(format)), format);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_openmetrics_cases),
        cmocka_unit_test(test_real_scrapes_keep_every_sample),
        cmocka_unit_test(test_untidy_text_reads_like_tidy),
        cmocka_unit_test(test_a_sample_knows_its_place),
        cmocka_unit_test(test_bad_text_names_line_and_reason),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_openmetrics_is_read_into_the_older_model),
        cmocka_unit_test(test_protobuf),
        cmocka_unit_test(test_a_native_histogram_passes_through),
        cmocka_unit_test(test_forms_by_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
