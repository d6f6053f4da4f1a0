#include "agent/daemon/config.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "support/testing.h"

static int no_ftp(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    (void)line;
    return strncmp(value->text, "ftp", 3) == 0 ? jm_fail(err, -EINVAL, "no FTP") : 0;
}

static const struct jm_setting settings[] = {
    {"name", JM_SETTING_TEXT, .fixed = true},
    {"period", JM_SETTING_DURATION, .fallback = "0.5", .min = 0.01, .max = 3600},
    {"max-size", JM_SETTING_BYTES, .fallback = "1MB"},
    {"max-jobs", JM_SETTING_COUNT, .help = ""},
    {"insecure", JM_SETTING_SWITCH, .help = ""},
    {"scrape", JM_SETTING_LIST, .check = no_ftp},
    {"rules", JM_SETTING_TREE, .help = ""},
    {0},
};
static const struct jm_setting *const lists[] = {settings, NULL};

static struct jm_error err;

static int load(const char *dir, const char *text, struct jm_config_source source,
                const struct jm_config *running, struct jm_config **out)
{
    char path[PATH_MAX];
    put_file(dir, "c.yaml", text);
    assert_int_equal(jm_path(path, sizeof path, "%s/c.yaml", dir), 0);
    source.lists = lists;
    source.path = path;
    return jm_config_load(&source, running, out, &err);
}

static struct jm_config *good(const char *dir, const char *text, const struct jm_config *running)
{
    struct jm_config *config = NULL;
    if (load(dir, text, (struct jm_config_source){0}, running, &config) < 0)
        fail_msg("%s", err.message);
    return config;
}

static void test_an_empty_file_gives_the_defaults(void **state)
{
    const char *texts[] = {"", "# nothing\n", "---\n", "period:\nname: ~\n", "{}"};
    for (size_t i = 0; i < JM_COUNT(texts); i++) {
        struct jm_config *config = good(*state, texts[i], NULL);
        assert_near(jm_config_number(config, "period"), 0.5, 0);
        assert_null(jm_config_text(config, "name"));
        assert_true(isnan(jm_config_number(config, "max-jobs")));
        assert_false(jm_config_switch(config, "insecure"));
        assert_int_equal(jm_config_tree(config, "scrape")->count, 0);
        jm_config_destroy(config);
    }
}

static void test_other_spellings_read_alike(void **state)
{
    const char *texts[] = {
        "period: 90\nmax-size: 2048\nmax-jobs: 5000\ninsecure: true\nscrape:\n  - a\n",
        ("\xef\xbb\xbfperiod: 1m30s\r\n\r\nmax_size: 2 KiB\r\nMax-Jobs: 5_000\r\ninsecure: Yes\r\n"
         "scrape: a"),
        ("---\n{period: '1.5m', max-size: 2.048kb, max-jobs: 5e3, insecure: on, name: &n a, "
         "scrape: [*n]}\n---\n"),
    };
    for (size_t i = 0; i < JM_COUNT(texts); i++) {
        struct jm_config *config = good(*state, texts[i], NULL);
        assert_near(jm_config_number(config, "period"), 90, 0);
        assert_near(jm_config_number(config, "max-size"), 2048, 0);
        assert_near(jm_config_number(config, "max-jobs"), 5000, 0);
        assert_true(jm_config_switch(config, "insecure"));
        assert_int_equal(jm_config_tree(config, "scrape")->count, 1);
        assert_string_equal(jm_config_tree(config, "scrape")->items[0].text, "a");
        jm_config_destroy(config);
    }
}

static void test_mistakes_are_named_by_line(void **state)
{
    const char *cases[][2] = {
        {"name: a\nperoid: 1\n", "line 2: there is no setting peroid; did you mean period?"},
        {"colour: red\n", "line 1: there is no setting colour; see"},
        {"\n\nperiod: fast\n", "line 3: period: \"fast\" is not a duration"},
        {"period: 0\n", "line 1: period: 0 is too little; the least is 0.01 s"},
        {"period: 2h\n", "line 1: period: 2h is too much"},
        {"period: nan\n", "line 1: period:"},
        {"period: [1]\n", "line 1: period: this takes a single value"},
        {"max-size: 3 apples\n", "line 1: max-size: \"3 apples\" is not a size"},
        {"max-jobs: 1.5\n", "is not a whole number"},
        {"max-jobs: -1\n", "is not a whole number"},
        {"insecure: maybe\n", "neither true nor false"},
        {"scrape:\n  - a\n  - ftp://b\n", "line 3: scrape: no FTP"},
        {"scrape:\n  - url: a\n", "line 2: scrape: this takes a list of texts"},
        {"name: a\nname: b\n", "line 2: name is given twice"},
        {"max-jobs: 1\nmax_jobs: 2\n", "line 2: max_jobs is given twice"},
        {"name: a\n\tperiod: 1\n", "line 2: "},
        {"name: a\nperiod: \"1\n", "from line 2"},
        {"name: a\nperiod: \xff\n", "line 2: "},
        {"name: \"a\\0b\"\n", "line 1: a text holds a NUL"},
        {"name: *a\n", "line 1: this alias has no anchor"},
        {"- a\n", "line 1: expected settings"},
        {"name: a\n---\nname: b\n", "line 3: a second document"},
        {"rules: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[",
         "line 1: this is nested deeper than the limit of 32 levels"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_config *config = NULL;
        assert_int_equal(load(*state, cases[i][0], (struct jm_config_source){0}, NULL, &config),
                         -EBADMSG);
        assert_contains(err.message, "c.yaml: ");
        assert_contains(err.message, cases[i][1]);
    }
}

static void test_aliases_cannot_fill_memory(void **state)
{
    struct jm_buffer text = {0};
    jm_buffer_add(&text, "rules:\n  - &a0 [x, x]\n");
    for (int i = 1; i < 60; i++)
        jm_buffer_printf(&text, "  - &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    struct jm_config *config = NULL;
    assert_int_equal(load(*state, text.data, (struct jm_config_source){0}, NULL, &config),
                     -EBADMSG);
    assert_contains(err.message, "too many anchors and aliases");
    jm_buffer_free(&text);
}

static void test_flags_win_over_the_file(void **state)
{
    struct jm_given_setting flags[] = {
        {"scrape", "x"}, {"period", "1"}, {"scrape", "y"}, {"period", "2"}, {"insecure", ""}};
    struct jm_config_source source = {.flags = flags, .flag_count = JM_COUNT(flags)};
    struct jm_config *config = NULL;
    assert_int_equal(load(*state, "period: 9\nscrape: [a]\nname: n\n", source, NULL, &config), 0);
    assert_near(jm_config_number(config, "period"), 2, 0);
    assert_int_equal(jm_config_tree(config, "scrape")->count, 2);
    assert_string_equal(jm_config_tree(config, "scrape")->items[0].text, "x");
    assert_string_equal(jm_config_text(config, "name"), "n");
    assert_true(jm_config_switch(config, "insecure"));
    jm_config_destroy(config);

    flags[0].text = "ftp://x";
    assert_int_equal(load(*state, "", source, NULL, &config), -EINVAL);
    assert_string_equal(err.message, "--scrape: no FTP");
}

static void test_a_reload_keeps_what_is_fixed(void **state)
{
    struct jm_config *first = good(*state, "name: a\nperiod: 1\n", NULL);
    struct jm_config *second = good(*state, "name: b\nperiod: 2\n", first);
    jm_config_destroy(first);
    assert_string_equal(jm_config_text(second, "name"), "a");
    assert_near(jm_config_number(second, "period"), 2, 0);
    jm_config_destroy(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_an_empty_file_gives_the_defaults),
        scratch_test(test_other_spellings_read_alike),
        scratch_test(test_mistakes_are_named_by_line),
        scratch_test(test_aliases_cannot_fill_memory),
        scratch_test(test_flags_win_over_the_file),
        scratch_test(test_a_reload_keeps_what_is_fixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
