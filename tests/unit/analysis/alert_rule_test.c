#include <errno.h>
#include <stdio.h>

#include "analysis/alerts/rule.h"
#include "base/array.h"
#include "support/testing.h"

static void test_selectors_match_names_and_labels(void **state)
{
    (void)state;
    static const struct {
        const char *selector, *key;
        bool matches;
    } cases[] = {
        {"x", "x", true},
        {" x { } ", "x{a=\"1\"}", true},
        {"x", "xy", false},
        {"xy", "x", false},
        {"x{b='2', a = \"1\",}", "x{a=\"1\",b=\"2\",c=\"3\"}", true},
        {"x{a=\"1\"}", "x{a=\"11\"}", false},
        {"x{a=\"1\"}", "x{aa=\"1\"}", false},
        {"x{a!=\"1\"}", "x{a=\"1\"}", false},
        {"x{a!=\"1\"}", "x", true},
        {"x{a=\"\"}", "x{b=\"1\"}", true},
        {"x{a!=\"\"}", "x{b=\"1\"}", false},
        {"x{b=\"1\"}", "x{a=\"\\\",b=\\\"1\"}", false},
        {"x{a='\"\\\\\\n}'}", "x{a=\"\\\"\\\\\\n}\"}", true},
        {"x{b=\"1\"}", "x{a=\"cut\\", false},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_selector selector;
        assert_int_equal(jm_selector_parse(cases[i].selector, &selector, NULL), 0);
        if (jm_selector_matches(&selector, cases[i].key) != cases[i].matches)
            fail_msg("%s on %s", cases[i].selector, cases[i].key);
        jm_selector_free(&selector);
    }
}

static void test_a_selector_that_is_cut_is_refused(void **state)
{
    (void)state;
    static const char whole[] = "x{a != \"1\\\"\", b='2'}";
    for (int size = 2; size < (int)sizeof whole - 1; size++) {
        char text[sizeof whole];
        snprintf(text, sizeof text, "%.*s", size, whole);
        struct jm_selector selector;
        assert_int_equal(jm_selector_parse(text, &selector, NULL), -EINVAL);
        jm_selector_free(&selector);
    }
}

static void test_mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"'abov': 1", "abov", "a rule has no key abov"},
        {"'below': 2", "below", "only one of"},
        {"'above': 'nan'", "above", "must be a number"},
        {"'above': [1]", "above", "a single value"},
        {"'above': null", "", "needs a threshold"},
        {"'name': null", "", "needs a name"},
        {"'name': ''", "name", "1 to 256 bytes"},
        {"'name': 'a\\u0000b'", "name", "NUL"},
        {"'name': '\xff'", "name", "UTF-8"},
        {"'series': 'x > 5'", "series", "but found > 5"},
        {"'series': 'x{a=~\"1\"}'", "series", "not with a pattern"},
        {"'breaches': 6, 'samples': 5", "breaches", "from 1 to 5"},
        {"'samples': 65", "samples", "from 1 to 64"},
        {"'clean': 1.5", "clean", "whole number"},
        {"'interval': -1", "interval", "like 10s"},
        {"'interval': '2d'", "interval", "at most 1d"},
        {"'rate': 'maybe'", "rate", "true or false"},
        {"'severity': 'bad'", "severity", "info, warning or critical"},
        {"'scope': 'node', 'job': 'j'", "job", "does not go with"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "{'name': 'R', 'series': 'x', 'above': 1, %s}", cases[i][0]);
        struct json_object *value = json_tokener_parse(text);
        struct jm_rule *rule = NULL;
        const char *key = NULL;
        struct jm_error err;
        assert_int_equal(jm_rule_parse(value, JM_RULE_API, &rule, &key, &err), -EINVAL);
        assert_contains(err.message, cases[i][2]);
        assert_string_equal(key ? key : "", cases[i][1]);
        json_object_put(value);
    }
}

static void test_a_rule_reads_back_the_same(void **state)
{
    (void)state;
    struct json_object *value = json_tokener_parse(
        "{'name': 'R', 'series': 'x', 'below': '1e-7', 'rate': 'Yes', 'job': 'main',"
        " 'breaches': '3', 'interval': '1m30s', 'severity': 'Info', 'summary': 'Slow'}");
    struct jm_rule *rule = NULL, *again = NULL;
    assert_int_equal(jm_rule_parse(value, JM_RULE_API, &rule, NULL, NULL), 0);
    assert_string_equal(rule->condition, "rate(x) < 1e-07");
    assert_int_equal(rule->scope, JM_ALERT_MAIN);
    assert_int_equal(rule->samples, 3);
    assert_int_equal(rule->clean, 3);
    assert_near(rule->interval_seconds, 90, 0);
    json_object_put(value);
    value = jm_rule_json(rule);
    assert_int_equal(jm_rule_parse(value, JM_RULE_API, &again, NULL, NULL), 0);
    assert_true(jm_rules_equal(rule, again));
    again->clean++;
    assert_false(jm_rules_equal(rule, again));
    json_object_put(value);
    jm_rule_destroy(rule);
    jm_rule_destroy(again);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_selectors_match_names_and_labels),
        cmocka_unit_test(test_a_selector_that_is_cut_is_refused),
        cmocka_unit_test(test_mistakes_are_named),
        cmocka_unit_test(test_a_rule_reads_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
